"""Median filters."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gpulane._scipy.call import Call, Input
from gpulane._scipy.data import Data
from gpulane._scipy.library import warn
from gpulane._scipy.recipes import remembered

# SciPy's medfilt2d leaves the other types to its medfilt, with that one's errors and warning.
_TYPES_OF_PLANES = (np.uint8, np.float32, np.float64)


@remembered
def medfilt(volume: Input, kernel_size: ArrayLike | None = None) -> Any:
    """As `scipy.signal.medfilt`."""
    call = Call(volume)
    return call.give(_of_volume(call.take(volume), kernel_size))


@remembered
def medfilt2d(input: Input, kernel_size: ArrayLike | None = 3) -> Any:
    """As `scipy.signal.medfilt2d`."""
    call = Call(input)
    if (x := call.take(input)).dtype not in _TYPES_OF_PLANES:
        return call.give(_of_volume(x, kernel_size))
    if x.ndim != 2:
        raise ValueError(f"the input must be a 2-D array, but has {x.ndim} axes")
    return call.give(_medians(x, _sizes(x, kernel_size)))


def _of_volume(x: Data, kernel_size: ArrayLike | None) -> Data:
    if x.dtype.kind not in "iu" and x.dtype not in (np.float32, np.float64):
        raise ValueError(f"dtype={x.dtype} is not supported by medfilt")
    if x.ndim == 0:
        x = Data(x[None], x.dtype, [1])
    sizes = _sizes(x, kernel_size)
    if any(n is not None and size > n for size, n in zip(sizes, x.shape, strict=True)):
        warn("kernel_size exceeds volume extent: the volume will be zero-padded.")
    return _medians(x, sizes)


def _sizes(x: Data, kernel_size: ArrayLike | None) -> list[int]:
    given = np.asarray(3 if kernel_size is None else kernel_size)
    if given.shape not in ((), (x.ndim,)):
        raise ValueError(f"kernel_size must be one size or {x.ndim}, but is {given}")
    if np.any(given % 2 != 1):
        raise ValueError("Each element of kernel_size should be odd.")
    return [*map(int, np.broadcast_to(given, x.ndim))]


def _medians(x: Data, sizes: list[int]) -> Data:
    return x.like(x.median_filter(sizes, boundary="zero"))
