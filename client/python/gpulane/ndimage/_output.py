"""The type of a result, and how numbers get into it."""

from typing import Any, TypeAlias, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpulane._expr.chain import where
from gpulane._gpu.device_array import tensor_of
from gpulane._gpu.tensor import TensorLike
from gpulane._rpc.arrays import Dtype, dtype_from
from gpulane._scipy.call import Call, Input
from gpulane._scipy.data import Data, is_inexact, promoted
from gpulane._scipy.library import warn
from gpulane.array._array import Array

Output: TypeAlias = Array | NDArray[Any] | TensorLike | DTypeLike | None


def begin(input: Input, output: Output, *others: object) -> tuple[Call, Data]:
    call = Call(input, output, *others)
    return call, call.take(input)


def is_array(output: Output) -> bool:
    return isinstance(output, np.ndarray | Array) or tensor_of(output) is not None


def dtype_for(output: Output, x: Data, *, complex_weights: bool = False) -> Dtype:
    is_complex = x.is_complex or complex_weights
    if output is None:
        return promoted(x.dtype, np.complex64) if is_complex else x.dtype
    array = output if isinstance(output, np.ndarray | Array) else tensor_of(output)
    if array is not None:
        # A chain has no array for its output, and is refused with its own error.
        if None not in x.shape and array.shape != x.shape:
            raise RuntimeError(f"output shape not correct: it is {array.shape}, not {x.shape}")
        dtype = dtype_from(array.dtype)
    else:
        dtype = dtype_from(cast("DTypeLike", output))
    if not is_complex or dtype.kind == "c":
        return dtype
    if is_array(output) or isinstance(output, str):
        raise RuntimeError(f"output must have complex dtype, not {dtype}")
    warn("promoting specified output dtype to complex")
    return promoted(dtype, np.complex64)


def converted(x: Data, dtype: Dtype) -> Data:
    """As SciPy stores a result: fractions are cut off, and integers wrap where a cast saturates."""
    if dtype.kind == "b" and x.dtype != dtype:
        # Its bools are bytes.
        x = converted(x, np.dtype(np.uint8))
    if is_inexact(dtype) or not is_inexact(x.dtype):
        return x.astype(dtype)
    whole = x.astype(np.int64).astype(dtype)
    return whole.like(where(x < 0, whole, x.astype(dtype))) if dtype == np.uint64 else whole
