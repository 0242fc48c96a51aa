"""Convolution and correlation with a caller's weights."""

from typing import Any

import numpy as np

from gpulane._scipy.call import Input
from gpulane._scipy.data import is_inexact, promoted
from gpulane._scipy.recipes import remembered
from gpulane.ndimage._arguments import Axes, Origins, boundary_of, check_cval, placed
from gpulane.ndimage._output import Output, begin, converted, dtype_for
from gpulane.ndimage._sums import weighted_sums


@remembered
def convolve(
    input: Input,
    weights: Input,
    output: Output = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: Origins = 0,
    *,
    axes: Axes = None,
) -> Any:
    """As `scipy.ndimage.convolve`."""
    return _filter(input, weights, output, mode, cval, origin, axes, correlate=False)


@remembered
def correlate(
    input: Input,
    weights: Input,
    output: Output = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: Origins = 0,
    *,
    axes: Axes = None,
) -> Any:
    """As `scipy.ndimage.correlate`."""
    return _filter(input, weights, output, mode, cval, origin, axes, correlate=True)


@remembered
def convolve1d(
    input: Input,
    weights: Input,
    axis: int = -1,
    output: Output = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: int = 0,
) -> Any:
    """As `scipy.ndimage.convolve1d`."""
    return _filter(input, weights, output, mode, cval, origin, axis, correlate=False, line=True)


@remembered
def correlate1d(
    input: Input,
    weights: Input,
    axis: int = -1,
    output: Output = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: int = 0,
) -> Any:
    """As `scipy.ndimage.correlate1d`."""
    return _filter(input, weights, output, mode, cval, origin, axis, correlate=True, line=True)


def _filter(
    input: Input,
    weights: Input,
    output: Output,
    mode: str,
    cval: complex,
    origin: Origins,
    axes: Any,
    *,
    correlate: bool,
    line: bool = False,
) -> Any:
    call, x = begin(input, output, weights)
    check_cval(x, cval)
    mask = call.take(weights)
    dtype, boundary = dtype_for(output, x, complex_weights=mask.is_complex), boundary_of(mode)
    lengths = mask.lengths()
    axes, origins = placed("weights", lengths, x, x.axis(axes) if line else axes, origin)
    if not axes:
        factor = mask.astype(promoted(mask.dtype, np.float64))
        product = x * (factor.conj() if correlate else factor)
        return call.give(converted(x.like(product, promoted(x.dtype, factor.dtype)), dtype), output)
    if not correlate:
        # SciPy centres an even mask one sample later than the daemon does.
        origins = [each + 1 - length % 2 for each, length in zip(origins, lengths, strict=True)]
    # Only SciPy's filters of several axes skip zeros, which matters only to what is not finite.
    skip_zeros = not line and (is_inexact(x.dtype) or not np.isfinite(cval))
    how = {"origins": origins, "correlate": correlate, "skip_zeros": skip_zeros}
    sums = weighted_sums(x, mask, axes, dtype, boundary, cval, **how)
    return call.give(converted(sums, dtype), output)
