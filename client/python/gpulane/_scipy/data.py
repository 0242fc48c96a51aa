"""Chains whose type and shape are known, as SciPy's rules need them to be."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from gpulane._expr.chain import Chain, value_of
from gpulane._expr.graph import GpuInput, HostArray
from gpulane._gpu.device_array import tensor_of
from gpulane._gpu.tensor import Tensor
from gpulane._rpc.arrays import Array, Dtype, accept, dtype_from
from gpulane._rpc.halves import FLOAT32, is_bfloat16, kind_of

# None stands for the rows of a flow, and for a length that depends on the data.
Lengths: TypeAlias = tuple[int | None, ...]

# NumPy 1.24 has it at its top.
_AxisError = getattr(np, "exceptions", np).AxisError


class Data(Chain):
    """A chain with its type and shape. The methods that it inherits give plain chains."""

    __slots__ = ("dtype", "shape")

    def __init__(self, chain: Chain, dtype: DTypeLike, shape: Sequence[int | None]) -> None:
        super().__init__(value_of(chain))
        self.dtype: Dtype = dtype_from(dtype)
        self.shape: Lengths = tuple(shape)

    @staticmethod
    def of(given: object) -> Data:
        """Host data or a tensor. Unlike in other chains, float16 stays and no number is weak."""
        if (tensor := given if isinstance(given, Tensor) else tensor_of(given)) is not None:
            return Data(Chain(GpuInput(tensor)), tensor.dtype, tensor.shape)
        array = accept(given)
        return Data(Chain(HostArray(array)), array.dtype, array.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def is_complex(self) -> bool:
        return self.dtype.kind == "c"

    @property
    def is_empty(self) -> bool:
        return 0 in self.shape

    @property
    def on_host(self) -> Array | None:
        """Its elements, if no step leads up to them."""
        value = value_of(self)
        return value.array if isinstance(value, HostArray) else None

    def axis(self, axis: int) -> int:
        """Counted from the start."""
        if not -self.ndim <= operator.index(axis) < self.ndim:
            raise _AxisError(axis, self.ndim)
        return operator.index(axis) % self.ndim

    def length(self, axis: int) -> int:
        if (length := self.shape[axis]) is None:
            raise NotImplementedError(
                f"this call needs the length of axis {axis}, but the chain flows along that axis "
                "or its length depends on the data"
            )
        return length

    def lengths(self) -> list[int]:
        return [*map(self.length, range(self.ndim))]

    def like(self, chain: Chain, dtype: DTypeLike | None = None) -> Data:
        """A chain that has this one's shape, and by default its type."""
        return Data(chain, self.dtype if dtype is None else dtype, self.shape)

    def resized(self, chain: Chain, axis: int, rule: Callable[[int], int]) -> Data:
        """A chain that differs from this one in one length, which the rule gives from the old."""
        shape = list(self.shape)
        shape[axis] = None if (length := shape[axis]) is None else rule(length)
        return Data(chain, self.dtype, shape)

    def astype(self, dtype: DTypeLike) -> Data:
        return self if dtype_from(dtype) == self.dtype else self.like(super().astype(dtype), dtype)

    def part(
        self, axis: int, start: int | None = None, stop: int | None = None, step: int | None = None
    ) -> Data:
        """A slice of one axis."""
        if not start and stop is None and step in (None, 1):
            return self
        taken = slice(start, stop, step)
        chain = self[(*[slice(None)] * self.axis(axis), taken)]
        return self.resized(chain, axis, lambda length: len(range(length)[taken]))

    def arranged(self, order: Sequence[int]) -> Data:
        """With its axes in that order."""
        if list(order) == list(range(self.ndim)):
            return self
        return Data(self.transpose(order), self.dtype, [self.shape[axis] for axis in order])

    def moved(self, axis: int, place: int) -> Data:
        """As `numpy.moveaxis`."""
        order = list(range(self.ndim))
        order.insert(self.axis(place), order.pop(axis))
        return self.arranged(order)


def is_inexact(dtype: Dtype) -> bool:
    return kind_of(dtype) in "fc"


@functools.cache
def promoted(*types: DTypeLike) -> Dtype:
    """As `numpy.result_type`, which cannot mix bfloat16 with most types."""
    distinct = set(map(dtype_from, types))
    if len(distinct) == 1:
        return distinct.pop()
    return np.result_type(*(FLOAT32 if is_bfloat16(each) else each for each in distinct))


@functools.cache
def in_floats(dtype: Dtype) -> Dtype:
    """The type in which SciPy's transforms take data of this one."""
    return promoted(dtype, np.float32) if is_inexact(dtype) else np.dtype(np.float64)


@functools.cache
def precision_of(dtype: Dtype) -> Dtype:
    """float32 or float64, whichever a mask or a window needs to give results of this type."""
    return np.finfo(in_floats(dtype)).dtype
