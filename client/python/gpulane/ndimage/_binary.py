"""Morphology of sets. `brute_force` has no effect on results, and is ignored."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gpulane._expr.chain import full, where
from gpulane._gpu.device_array import to_host
from gpulane._rpc.arrays import Array
from gpulane._scipy.call import Call, Input
from gpulane._scipy.data import Data
from gpulane._scipy.recipes import remembered
from gpulane.ndimage._arguments import Axes, Origins, axes_of, check_real, placed
from gpulane.ndimage._output import Output, begin, dtype_for, is_array
from gpulane.ndimage._windows import GREATEST, LEAST, Window, pick

# When iterating until nothing changes, so many run between two looks at that.
_ITERATIONS_IN_A_ROUND = 16


@remembered
def binary_erosion(
    input: Input,
    structure: ArrayLike | None = None,
    iterations: int = 1,
    mask: Input | None = None,
    output: Output = None,
    border_value: int = 0,
    origin: Origins = 0,
    brute_force: bool = False,
    *,
    axes: Axes = None,
) -> Any:
    """As `scipy.ndimage.binary_erosion`."""
    return _apply([LEAST], input, structure, iterations, mask, output, border_value, origin, axes)


@remembered
def binary_dilation(
    input: Input,
    structure: ArrayLike | None = None,
    iterations: int = 1,
    mask: Input | None = None,
    output: Output = None,
    border_value: int = 0,
    origin: Origins = 0,
    brute_force: bool = False,
    *,
    axes: Axes = None,
) -> Any:
    """As `scipy.ndimage.binary_dilation`."""
    return _apply(
        [GREATEST], input, structure, iterations, mask, output, border_value, origin, axes
    )


@remembered
def binary_opening(
    input: Input,
    structure: ArrayLike | None = None,
    iterations: int = 1,
    output: Output = None,
    origin: Origins = 0,
    mask: Input | None = None,
    border_value: int = 0,
    brute_force: bool = False,
    *,
    axes: Axes = None,
) -> Any:
    """As `scipy.ndimage.binary_opening`."""
    return _apply(
        [LEAST, GREATEST], input, structure, iterations, mask, output, border_value, origin, axes
    )


@remembered
def binary_closing(
    input: Input,
    structure: ArrayLike | None = None,
    iterations: int = 1,
    output: Output = None,
    origin: Origins = 0,
    mask: Input | None = None,
    border_value: int = 0,
    brute_force: bool = False,
    *,
    axes: Axes = None,
) -> Any:
    """As `scipy.ndimage.binary_closing`."""
    return _apply(
        [GREATEST, LEAST], input, structure, iterations, mask, output, border_value, origin, axes
    )


def _apply(
    ranks: Sequence[int],
    input: Input,
    structure: ArrayLike | None,
    iterations: int,
    mask: Input | None,
    output: Output,
    border_value: int,
    origin: Origins,
    axes: Axes,
) -> Any:
    """An erosion for each rank that is LEAST, and a dilation for each that is GREATEST."""
    try:
        iterations = operator.index(iterations)
    except TypeError:
        raise TypeError(f"iterations should be an integer, not {iterations!r}") from None
    call, x = begin(input, output, mask)
    check_real(x)
    # SciPy ignores an output that is only a type.
    dtype = dtype_for(output if is_array(output) else bool, x)
    if dtype.kind == "c":
        raise TypeError("Complex output type not supported")
    window = _window(x, structure, bool(border_value), origin, axes_of(x, axes))
    free = None if mask is None else call.take(mask).astype(bool)
    if free is not None and free.shape != x.shape:
        raise RuntimeError(f"mask and input must have equal sizes, not {free.shape} and {x.shape}")
    if free is not None and iterations < 1:
        free = call.hold(free)

    x = x.astype(bool)
    for rank in ranks:
        once = functools.partial(_once, rank, window if rank == LEAST else window.mirrored(), free)
        x = _repeated(once, x, iterations) if iterations > 0 else _until_unchanged(call, once, x)
    return call.give(x.astype(dtype), output)


def _window(
    x: Data, structure: ArrayLike | None, border: bool, origin: Origins, axes: list[int]
) -> Window:
    members = _cross(len(axes)) if structure is None else np.asarray(to_host(structure), bool)
    axes, origins = placed("structure", members.shape, x, axes, origin)
    return Window(axes, members.shape, origins, ["zero"] * len(axes), border, members)


def _cross(ndim: int) -> Array:
    """An element and those that share a face with it."""
    return np.asarray(np.abs(np.indices([3] * ndim) - 1).sum(axis=0) <= 1)


def _once(rank: int, window: Window, free: Data | None, x: Data) -> Data:
    # Of no elements, all are true and none is.
    result = pick(x, rank, window) if window.count else full(x, rank == LEAST, bool)
    return x.like(result if free is None else where(free, result, x))


def _repeated(once: Callable[[Data], Data], x: Data, times: int) -> Data:
    for _ in range(times):
        x = once(x)
    return x


def _until_unchanged(call: Call, once: Callable[[Data], Data], x: Data) -> Data:
    while True:
        before = call.hold(_repeated(once, x, _ITERATIONS_IN_A_ROUND - 1))
        x = call.hold(once(before))
        if not call.is_true((x != before).any()):
            return x
