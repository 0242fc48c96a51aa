"""Convolution and correlation of two arrays."""

import math
import numbers
from collections.abc import Iterable, Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from gpulane._expr.steps import Boundary, Mode
from gpulane._gpu.device_array import to_host
from gpulane._rpc.arrays import Dtype
from gpulane._rpc.halves import computed_dtype
from gpulane._scipy import convolution
from gpulane._scipy.call import Call, Input
from gpulane._scipy.data import Data, in_floats, promoted
from gpulane._scipy.library import scipy_module
from gpulane._scipy.recipes import remembered

_BOUNDARIES: dict[str, Boundary] = {
    "fill": "zero",
    "pad": "zero",
    "wrap": "wrap",
    "circular": "wrap",
    "symm": "reflect",
    "symmetric": "reflect",
}


@remembered
def convolve(in1: Input, in2: Input, mode: str = "full", method: str = "auto") -> Any:
    """As `scipy.signal.convolve`. Unless the method is direct, the daemon takes the quickest."""
    return _over_all_axes(in1, in2, mode, method, correlate=False)


@remembered
def correlate(in1: Input, in2: Input, mode: str = "full", method: str = "auto") -> Any:
    """As `scipy.signal.correlate`. Unless the method is direct, the daemon takes the quickest."""
    return _over_all_axes(in1, in2, mode, method, correlate=True)


@remembered
def fftconvolve(
    in1: Input, in2: Input, mode: str = "full", axes: int | Iterable[int] | None = None
) -> Any:
    """As `scipy.signal.fftconvolve`. A short mask takes a direct sum, where that is quicker."""
    call, x, y = _begin(in1, in2)
    if x.ndim == 0:
        return _give_number(call, _product(x, y))
    if x.is_empty or y.is_empty:
        return call.give(Data.of([]))
    return call.give(_over_axes(x, y, _checked_mode(mode), _checked_axes(x, axes)))


@remembered
def oaconvolve(
    in1: Input, in2: Input, mode: str = "full", axes: int | Iterable[int] | None = None
) -> Any:
    """As `scipy.signal.oaconvolve`. The daemon's FFT works in blocks, so this is `fftconvolve`."""
    return fftconvolve(in1, in2, mode, axes)


@remembered
def convolve2d(
    in1: Input, in2: Input, mode: str = "full", boundary: str = "fill", fillvalue: ArrayLike = 0
) -> Any:
    """As `scipy.signal.convolve2d`."""
    return _in_a_plane(in1, in2, mode, boundary, fillvalue, correlate=False)


@remembered
def correlate2d(
    in1: Input, in2: Input, mode: str = "full", boundary: str = "fill", fillvalue: ArrayLike = 0
) -> Any:
    """As `scipy.signal.correlate2d`."""
    return _in_a_plane(in1, in2, mode, boundary, fillvalue, correlate=True)


def _begin(in1: Input, in2: Input) -> tuple[Call, Data, Data]:
    call = Call(in1, in2)
    x, y = call.take(in1), call.take(in2)
    if x.ndim != y.ndim:
        raise ValueError(
            f"in1 and in2 should have the same dimensionality, not {x.ndim} and {y.ndim} axes"
        )
    return call, x, y


def _give_number(call: Call, number: Data) -> Any:
    given = call.give(number)
    return given[()] if isinstance(given, np.ndarray) else given


def _over_all_axes(in1: Input, in2: Input, mode: str, method: str, *, correlate: bool) -> Any:
    call, x, y = _begin(in1, in2)
    if x.ndim == 0:
        return _give_number(call, _product(x, _conjugate(y) if correlate else y))
    if method not in ("auto", "direct", "fft"):
        raise ValueError(f"acceptable method flags are 'auto', 'direct', or 'fft', not {method!r}")
    dtype = promoted(x.dtype, y.dtype)
    if method == "fft" and dtype.kind in "iu":
        # Exact sums take time in proportion to the mask, which is what the caller wants to avoid.
        sums = _sums(x, y, in_floats(dtype), _checked_mode(mode), correlate)
        return call.give(sums.like(sums.cast(np.int64), np.int64).astype(dtype))
    algorithm = "direct" if method == "direct" else "auto"
    sums = _sums(x, y, dtype, _checked_mode(mode), correlate, algorithm=algorithm)
    return call.give(sums.astype(dtype))


def _in_a_plane(
    in1: Input, in2: Input, mode: str, boundary: str, fillvalue: ArrayLike, *, correlate: bool
) -> Any:
    call, x, y = _begin(in1, in2)
    if x.ndim != 2:
        raise ValueError(f"the inputs must both be 2-D arrays, but have {x.ndim} axes")
    if boundary not in _BOUNDARIES:
        raise ValueError(f"acceptable boundary flags are {[*_BOUNDARIES]}, not {boundary!r}")
    dtype = promoted(x.dtype, y.dtype)
    settings: dict[str, Any] = {}
    if _BOUNDARIES[boundary] != "zero":
        settings["boundary"] = _BOUNDARIES[boundary]
    elif constant := _fill(fillvalue, dtype):
        settings["constant"] = constant
    if correlate and mode == "same":
        # This alone centres an even mask one sample earlier.
        settings["origins"] = [length % 2 - 1 for length in y.lengths()]
    sums = _sums(x, y, dtype, _checked_mode(mode), correlate, **settings).astype(dtype)
    # Unlike its correlate, SciPy's correlate2d then conjugates the first input and not the second.
    swapped = correlate and mode == "valid" and _second_is_signal(x, y, "valid", [0, 1])
    return call.give(_conjugate(sums) if swapped else sums)


def _sums(x: Data, y: Data, dtype: Dtype, mode: Mode, correlate: bool, **settings: Any) -> Data:
    if x.is_empty or y.is_empty:
        raise ValueError(f"the inputs cannot be empty, but are {x.shape} and {y.shape}")
    axes = range(x.ndim)
    # An extension by anything but zeros belongs to the first input.
    extended = mode != "valid" and ("boundary" in settings or "constant" in settings)
    if not extended and _second_is_signal(x, y, mode, axes):
        x, y, correlate = _conjugate(y.like(y.flip())) if correlate else y, x, False
    return convolution.convolve(x, y, axes, dtype, mode, correlate=correlate, **settings)


def _second_is_signal(x: Data, y: Data, mode: Mode, axes: Sequence[int]) -> bool:
    """Whether the two had better change places, as the mask should be the smaller."""
    first, second = ([n or math.inf for n in each.shape] for each in (x, y))
    if mode != "valid":
        return mode == "full" and math.prod(second) > math.prod(first)
    if all(first[axis] >= second[axis] for axis in axes):
        return False
    if all(first[axis] <= second[axis] for axis in axes):
        return True
    raise ValueError(
        "For 'valid' mode, one must be at least as large as the other in every dimension, but they "
        f"are {x.shape} and {y.shape}"
    )


def _over_axes(x: Data, y: Data, mode: Mode, axes: Sequence[int]) -> Data:
    """Along the other axes, and any on which one of the two has length 1, they are broadcast."""
    spread = [axis for axis in range(x.ndim) if 1 in (x.shape[axis], y.shape[axis])]
    summed = sorted(set(axes) - set(spread))
    paired = sorted(set(range(x.ndim)) - {*summed, *spread})
    if any(x.shape[axis] != y.shape[axis] for axis in paired):
        raise ValueError(f"incompatible shapes for in1 and in2: {x.shape} and {y.shape}")
    if not summed:
        return _centre(_product(x, y), x, mode)
    if _second_is_signal(x, y, mode, summed):
        x, y = y, x
    dtype = promoted(in_floats(x.dtype), in_floats(y.dtype))
    if len(paired) > 1 or any(y.shape[axis] != 1 for axis in spread):
        return _centre(_by_transforms(x, y, summed, dtype, mode), x, mode)
    order = sorted(summed + spread)
    mask, channel_axis = y.arranged(order + paired), next(iter(paired), None)
    return convolution.convolve(x, mask, order, dtype, mode, channel_axis=channel_axis)


def _by_transforms(x: Data, y: Data, axes: Sequence[int], dtype: Dtype, mode: Mode) -> Data:
    """For masks that differ along more than one axis of channels. Mode same gives all of full."""
    real, fast_length = dtype.kind != "c", scipy_module("fft").next_fast_len
    lengths = [fast_length(x.length(axis) + y.length(axis) - 1, real) for axis in axes]
    first, second = (each.astype(dtype).fft(axes, lengths=lengths, real=real) for each in (x, y))
    shape = _broadcast(x, y)
    for axis, length in zip(axes, lengths, strict=True):
        shape[axis] = length
    sums = Data((first * second).fft(axes, lengths=lengths, real=real, inverse=True), dtype, shape)
    for axis in axes:
        n, k = x.length(axis), y.length(axis)
        sums = sums.part(axis, k - 1, n) if mode == "valid" else sums.part(axis, 0, n + k - 1)
    return sums


def _centre(sums: Data, x: Data, mode: Mode) -> Data:
    """For mode same, the middle that has the shape of `x`."""
    for axis in range(x.ndim if mode == "same" else 0):
        if sums.shape[axis] != x.shape[axis]:
            start = (sums.length(axis) - x.length(axis)) // 2
            sums = sums.part(axis, start, start + x.length(axis))
    return sums


def _product(x: Data, y: Data) -> Data:
    dtype = promoted(x.dtype, y.dtype)
    product = x.astype(dtype) * y.astype(dtype)
    return Data(product, computed_dtype(dtype), _broadcast(x, y)).astype(dtype)


def _broadcast(x: Data, y: Data) -> list[int | None]:
    return [k if n == 1 else n for n, k in zip(x.shape, y.shape, strict=True)]


def _conjugate(x: Data) -> Data:
    return x.like(x.conj()) if x.is_complex else x


def _fill(fillvalue: ArrayLike, dtype: Dtype) -> complex:
    given = np.asarray(to_host(fillvalue))
    if given.size != 1:
        raise ValueError("`fillvalue` must be scalar or an array with one element")
    if given.dtype.kind == "c" and dtype.kind != "c":
        raise ValueError(f"could not cast `fillvalue` directly to the output type, {dtype}")
    return complex(given.astype(dtype).item())


def _checked_mode(mode: str) -> Mode:
    if mode not in ("valid", "same", "full"):
        raise ValueError(f"acceptable mode flags are 'valid', 'same', or 'full', not {mode!r}")
    return cast("Mode", mode)


def _checked_axes(x: Data, axes: int | Iterable[int] | None) -> list[int]:
    if axes is None:
        return list(range(x.ndim))
    given = list(axes) if isinstance(axes, Iterable) else [axes]
    if not all(isinstance(axis, numbers.Integral) for axis in given):
        raise ValueError(f"axes must be a scalar or iterable of integers, not {axes}")
    if not given:
        raise ValueError("when provided, axes cannot be empty")
    if not all(-x.ndim <= axis < x.ndim for axis in given):
        raise ValueError(f"axes exceeds dimensionality of input, which has {x.ndim}")
    if len(found := {int(axis) % x.ndim for axis in given}) < len(given):
        raise ValueError(f"all axes must be unique, but are {given}")
    return sorted(found)
