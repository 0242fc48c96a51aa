"""Weighted sums over windows, in the precision that SciPy's results need."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gpulane._expr.steps import Boundary
from gpulane._rpc.arrays import Array, Dtype
from gpulane._scipy.convolution import DIRECT, convolve
from gpulane._scipy.data import Data, is_inexact, precision_of, promoted
from gpulane.ndimage._arguments import check_cval
from gpulane.ndimage._output import converted

_INT64, _FLOAT64 = np.dtype(np.int64), np.dtype(np.float64)


class Pass(NamedTuple):
    """A correlation along one axis."""

    axis: int
    weights: Array
    boundary: Boundary
    origin: int = 0
    # It is apart from the weights so that a mean of integers is cut off only if it is a fraction.
    divisor: int = 1


def weighted_sums(
    x: Data,
    mask: Data,
    axes: Sequence[int],
    dtype: Dtype,
    boundary: Boundary,
    cval: complex,
    **settings: Any,
) -> Data:
    """Not yet in `dtype`, but fit to be converted to it."""
    constant = complex(cval) if boundary == "zero" else 0j
    check_cval(x, constant)
    if is_inexact(dtype):
        work = promoted(x.dtype, dtype)
    else:
        exact = not is_inexact(x.dtype) and _is_whole(mask) and _is_whole(Data.of(constant.real))
        work = _INT64 if exact else _FLOAT64
    how = {"boundary": boundary, "constant": constant, "algorithm": DIRECT, **settings}
    return convolve(x, mask, axes, work, **how)


def in_passes(x: Data, passes: Sequence[Pass], dtype: Dtype, cval: complex) -> Data:
    """Each pass gives `dtype`. For floats and one boundary, all are a single step."""
    if is_inexact(dtype):
        passes = [each._replace(weights=each.weights / each.divisor, divisor=1) for each in passes]
        if len(passes) > 1 and len({each.boundary for each in passes}) == 1 and not cval.imag:
            return _separable(x, passes, dtype, cval.real).astype(dtype)
    for axis, weights, boundary, origin, divisor in passes:
        how = {"origins": [origin], "correlate": True}
        sums = weighted_sums(x, Data.of(weights), [axis], dtype, boundary, cval, **how)
        x = converted(sums if divisor == 1 else sums.like(sums / divisor, _FLOAT64), dtype)
    return converted(x, dtype)


def _separable(x: Data, passes: Sequence[Pass], dtype: Dtype, cval: float) -> Data:
    precision, boundary = precision_of(promoted(x.dtype, dtype)), passes[0].boundary
    sums = x.convolve_separable(
        [each.weights.astype(precision) for each in passes],
        boundary=boundary,
        constant=cval if boundary == "zero" else 0,
        axes=[each.axis for each in passes],
        origin=[each.origin for each in passes],
        correlate=True,
        algorithm=DIRECT,
    )
    return x.like(sums, promoted(x.dtype, precision))


def _is_whole(numbers: Data) -> bool:
    if not is_inexact(numbers.dtype):
        return True
    if (known := numbers.on_host) is None:
        return False
    return bool(np.all((known == np.trunc(known)) & (np.abs(known.astype(float)) < 2**53)))
