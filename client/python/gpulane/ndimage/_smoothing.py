"""Gaussian and uniform filters."""

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.polynomial.hermite_e import HermiteE

from gpulane._rpc.arrays import Array
from gpulane._scipy.call import Input
from gpulane._scipy.recipes import remembered
from gpulane.ndimage._arguments import (
    Axes,
    Modes,
    Origins,
    Sigmas,
    Sizes,
    axes_of,
    boundary_of,
    checked_origin,
    checked_size,
    for_each,
)
from gpulane.ndimage._output import Output, begin, dtype_for
from gpulane.ndimage._sums import Pass, in_passes

# SciPy leaves an axis alone whose sigma is no more than this.
_LEAST_SIGMA = 1e-15


@remembered
def gaussian_filter(
    input: Input,
    sigma: Sigmas,
    order: int | Sequence[int] = 0,
    output: Output = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    truncate: float = 4.0,
    *,
    radius: Sizes | None = None,
    axes: Axes = None,
) -> Any:
    """As `scipy.ndimage.gaussian_filter`."""
    call, x = begin(input, output)
    passes = gaussian_passes(axes_of(x, axes), sigma, order, mode, truncate, radius)
    return call.give(in_passes(x, passes, dtype_for(output, x), cval), output)


@remembered
def gaussian_filter1d(
    input: Input,
    sigma: float,
    axis: int = -1,
    order: int = 0,
    output: Output = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    truncate: float = 4.0,
    *,
    radius: int | None = None,
) -> Any:
    """As `scipy.ndimage.gaussian_filter1d`."""
    call, x = begin(input, output)
    only = Pass(x.axis(axis), _gaussian(float(sigma), order, truncate, radius), boundary_of(mode))
    return call.give(in_passes(x, [only], dtype_for(output, x), cval), output)


@remembered
def uniform_filter(
    input: Input,
    size: Sizes = 3,
    output: Output = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    origin: Origins = 0,
    *,
    axes: Axes = None,
) -> Any:
    """As `scipy.ndimage.uniform_filter`."""
    call, x = begin(input, output)
    axes = axes_of(x, axes)
    each = zip(axes, *(for_each(axes, given) for given in (size, mode, origin)), strict=True)
    passes = [_mean(axis, int(size), *rest) for axis, size, *rest in each if size > 1]
    return call.give(in_passes(x, passes, dtype_for(output, x), cval), output)


@remembered
def uniform_filter1d(
    input: Input,
    size: int,
    axis: int = -1,
    output: Output = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: int = 0,
) -> Any:
    """As `scipy.ndimage.uniform_filter1d`."""
    call, x = begin(input, output)
    only = _mean(x.axis(axis), checked_size(size), mode, origin)
    return call.give(in_passes(x, [only], dtype_for(output, x), cval), output)


def gaussian_passes(
    axes: Sequence[int],
    sigma: Sigmas,
    order: int | Sequence[int],
    mode: Modes,
    truncate: float = 4.0,
    radius: Sizes | None = None,
) -> list[Pass]:
    settings = (for_each(axes, given) for given in (sigma, order, mode, radius))
    return [
        Pass(axis, _gaussian(float(sigma), order, truncate, radius), boundary_of(mode))
        for axis, sigma, order, mode, radius in zip(axes, *settings, strict=True)
        if sigma > _LEAST_SIGMA
    ]


def _gaussian(sigma: float, order: int, truncate: float, radius: int | None) -> Array:
    """The weights with which a correlation gives that derivative of the smoothed signal."""
    if radius is None:
        radius = int(truncate * sigma + 0.5)
    if not isinstance(radius, numbers.Integral) or radius < 0:
        raise ValueError(f"radius must be a nonnegative integer, not {radius}")
    if order < 0:
        raise ValueError(f"order must be non-negative, not {order}")
    positions = np.arange(-radius, radius + 1)
    bell = np.exp(-0.5 / sigma**2 * positions**2)
    weights: Array = bell / bell.sum()
    return weights * HermiteE.basis(order)(positions / sigma) / sigma**order if order else weights


def _mean(axis: int, size: int, mode: str, origin: int) -> Pass:
    return Pass(axis, np.ones(size), boundary_of(mode), checked_origin(origin, size), size)
