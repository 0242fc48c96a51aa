"""Filters that find edges."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpulane._rpc.arrays import Dtype
from gpulane._rpc.halves import computed_dtype
from gpulane._scipy.call import Input
from gpulane._scipy.data import Data, promoted
from gpulane._scipy.recipes import remembered
from gpulane.ndimage._arguments import Axes, Modes, Sigmas, axes_of, boundary_of, for_each
from gpulane.ndimage._output import Output, begin, converted, dtype_for
from gpulane.ndimage._smoothing import gaussian_passes
from gpulane.ndimage._sums import Pass, in_passes

_FIRST_DIFFERENCE = np.array([-1, 0, 1])
_SECOND_DIFFERENCE = np.array([1, -2, 1])


@remembered
def sobel(
    input: Input,
    axis: int = -1,
    output: Output = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
) -> Any:
    """As `scipy.ndimage.sobel`."""
    return _smoothed_difference(input, axis, output, mode, cval, [1, 2, 1])


@remembered
def prewitt(
    input: Input,
    axis: int = -1,
    output: Output = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
) -> Any:
    """As `scipy.ndimage.prewitt`."""
    return _smoothed_difference(input, axis, output, mode, cval, [1, 1, 1])


@remembered
def laplace(
    input: Input,
    output: Output = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    *,
    axes: Axes = None,
) -> Any:
    """As `scipy.ndimage.laplace`."""
    call, x = begin(input, output)
    dtype, axes = dtype_for(output, x), axes_of(x, axes)
    terms = [
        in_passes(x, [Pass(axis, _SECOND_DIFFERENCE, boundary_of(each))], dtype, cval)
        for axis, each in zip(axes, for_each(axes, mode), strict=True)
    ]
    return call.give(converted(_total(terms) if terms else x, dtype), output)


@remembered
def gaussian_laplace(
    input: Input,
    sigma: Sigmas,
    output: Output = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    *,
    axes: Axes = None,
    **kwargs: Any,
) -> Any:
    """As `scipy.ndimage.gaussian_laplace`. The other keywords are those of `gaussian_filter`."""
    call, x = begin(input, output)
    dtype, axes = dtype_for(output, x), axes_of(x, axes)
    by_axis = dict(zip(axes, for_each(axes, sigma), strict=True))
    sigmas = [by_axis.get(axis, 0) for axis in range(x.ndim)]
    terms = _gaussian_derivatives(x, 2, axes, sigmas, dtype, mode, cval, **kwargs)
    return call.give(converted(_total(terms) if terms else x, dtype), output)


@remembered
def gaussian_gradient_magnitude(
    input: Input,
    sigma: Sigmas,
    output: Output = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    *,
    axes: Axes = None,
    **kwargs: Any,
) -> Any:
    """As `scipy.ndimage.gaussian_gradient_magnitude`, which smooths along the other axes too."""
    call, x = begin(input, output)
    dtype = dtype_for(output, x)
    if terms := _gaussian_derivatives(x, 1, axes_of(x, axes), sigma, dtype, mode, cval, **kwargs):
        squares = _total([each.like(each * each, computed_dtype(dtype)) for each in terms])
        x = x.like(squares.sqrt(), promoted(dtype, np.float32))
    return call.give(converted(x, dtype), output)


def _smoothed_difference(
    input: Input, axis: int, output: Output, mode: Modes, cval: complex, smoothing: Sequence[int]
) -> Any:
    call, x = begin(input, output)
    axis, boundaries = x.axis(axis), [*map(boundary_of, for_each(range(x.ndim), mode))]
    across = [Pass(i, np.array(smoothing), boundaries[i]) for i in range(x.ndim) if i != axis]
    passes = [Pass(axis, _FIRST_DIFFERENCE, boundaries[axis]), *across]
    return call.give(in_passes(x, passes, dtype_for(output, x), cval), output)


def _gaussian_derivatives(
    x: Data,
    order: int,
    axes: Sequence[int],
    sigma: Sigmas,
    dtype: Dtype,
    mode: Modes,
    cval: complex,
    **extent: Any,
) -> list[Data]:
    """One for each of the axes. As in SciPy, each has that axis's mode along all axes."""
    every, derivatives = range(x.ndim), []
    for axis, its_mode in zip(axes, for_each(axes, mode), strict=True):
        orders = [order if each == axis else 0 for each in every]
        passes = gaussian_passes(every, sigma, orders, its_mode, **extent)
        derivatives.append(in_passes(x, passes, dtype, cval))
    return derivatives


def _total(terms: Sequence[Data]) -> Data:
    return functools.reduce(lambda a, b: a.like(a + b, computed_dtype(a.dtype)), terms)
