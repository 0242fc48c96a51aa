"""The standard's reductions, running totals and differences."""

from __future__ import annotations

import math
import operator

from numpy.typing import DTypeLike

from gpulane._expr.shapes import integers
from gpulane._expr.steps import Reduction, Running
from gpulane._rpc.errors import InvalidArgumentError
from gpulane.array._array import Array, Input, client_for, lazy_of
from gpulane.array._axes import Axes, along, axes_in, axis_in, only_axis
from gpulane.array._indexing import read
from gpulane.array._lazy import Lazy, apply, concatenate, transform


def sum(
    x: Input, /, *, axis: Axes | None = None, dtype: DTypeLike | None = None, keepdims: bool = False
) -> Array:
    """By default, integers give int64, or uint64 if unsigned."""
    return Array(_as(dtype, _reduce("sum", _as(dtype, lazy_of(x)), axis, keepdims)))


def prod(
    x: Input, /, *, axis: Axes | None = None, dtype: DTypeLike | None = None, keepdims: bool = False
) -> Array:
    """Types as `sum`."""
    return Array(_as(dtype, _reduce("prod", _as(dtype, lazy_of(x)), axis, keepdims)))


def min(x: Input, /, *, axis: Axes | None = None, keepdims: bool = False) -> Array:
    return Array(_reduce("min", lazy_of(x), axis, keepdims))


def max(x: Input, /, *, axis: Axes | None = None, keepdims: bool = False) -> Array:
    return Array(_reduce("max", lazy_of(x), axis, keepdims))


def argmin(x: Input, /, *, axis: int | None = None, keepdims: bool = False) -> Array:
    return Array(_reduce("argmin", lazy_of(x), axis, keepdims))


def argmax(x: Input, /, *, axis: int | None = None, keepdims: bool = False) -> Array:
    return Array(_reduce("argmax", lazy_of(x), axis, keepdims))


def count_nonzero(x: Input, /, *, axis: Axes | None = None, keepdims: bool = False) -> Array:
    return Array(_reduce("count_nonzero", lazy_of(x), axis, keepdims))


def all(x: Input, /, *, axis: Axes | None = None, keepdims: bool = False) -> Array:
    return Array(_reduce("all", lazy_of(x), axis, keepdims))


def any(x: Input, /, *, axis: Axes | None = None, keepdims: bool = False) -> Array:
    return Array(_reduce("any", lazy_of(x), axis, keepdims))


def mean(x: Input, /, *, axis: Axes | None = None, keepdims: bool = False) -> Array:
    return Array(_reduce("mean", lazy_of(x), axis, keepdims))


def var(
    x: Input, /, *, axis: Axes | None = None, correction: float = 0.0, keepdims: bool = False
) -> Array:
    """The divisor is the count less `correction`. If that is not positive, the result is NaN."""
    return Array(_spread("var", lazy_of(x), axis, correction, keepdims))


def std(
    x: Input, /, *, axis: Axes | None = None, correction: float = 0.0, keepdims: bool = False
) -> Array:
    """The square root of `var`."""
    return Array(_spread("std", lazy_of(x), axis, correction, keepdims))


def cumulative_sum(
    x: Input,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
) -> Array:
    """Types as `sum`. With `include_initial`, a 0 comes first."""
    return _scan("sum", lazy_of(x), axis, dtype, 0 if include_initial else None)


def cumulative_prod(
    x: Input,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
) -> Array:
    """Types as `sum`. With `include_initial`, a 1 comes first."""
    return _scan("prod", lazy_of(x), axis, dtype, 1 if include_initial else None)


def diff(
    x: Input,
    /,
    *,
    axis: int = -1,
    n: int = 1,
    prepend: Input | None = None,
    append: Input | None = None,
) -> Array:
    """Each element less the one before it, `n` times over. For bool, whether the two differ."""
    if operator.index(n) < 0:
        raise InvalidArgumentError(f"n is {n} but must be 0 or more")
    client = client_for(None, x, prepend, append)
    whole = lazy_of(x, client)
    axis = axis_in(whole.ndim, axis)
    if prepend is not None or append is not None:
        given = [prepend, Array(whole), append]
        parts = [lazy_of(each, client) for each in given if each is not None]
        layer = (*whole.shape[:axis], 1, *whole.shape[axis + 1 :])
        whole = concatenate([p if p.ndim else p.broadcast_to(layer) for p in parts], axis)
    for _ in range(n):
        pair = (read(whole, along(axis, part)) for part in (slice(1, None), slice(-1)))
        whole = transform("not_equal" if whole.dtype.kind == "b" else "subtract", *pair)
    return Array(whole)


def _as(dtype: DTypeLike | None, x: Lazy) -> Lazy:
    return x if dtype is None else x.astype(dtype)


def _reduce(op: Reduction, x: Lazy, axis: Axes | None, keepdims: bool, ddof: int = 0) -> Lazy:
    if axis is not None and not integers(axis):
        # Over no axes, each element is reduced by itself.
        return _reduce(op, x.reshape((x.size, 1)), 1, False, ddof).reshape(x.shape)
    axes = None if axis is None else axes_in(x.ndim, axis)
    return apply(lambda chain: chain.reduce(op, axes, keepdims=keepdims, ddof=ddof), x)


def _spread(op: Reduction, x: Lazy, axis: Axes | None, correction: float, keepdims: bool) -> Lazy:
    if correction == 0:
        return _reduce(op, x, axis, keepdims)
    count = x.size if axis is None else math.prod(x.shape[i] for i in axes_in(x.ndim, axis))
    if 0 < correction < count and correction == int(correction):
        return _reduce(op, x, axis, keepdims, int(correction))
    scale = float(count / (count - correction)) if count > correction else math.nan
    plain = _reduce(op, x, axis, keepdims)
    return transform("multiply", plain, scale if op == "var" else math.sqrt(scale))


def _scan(
    op: Running, x: Lazy, axis: int | None, dtype: DTypeLike | None, initial: int | None
) -> Array:
    at = only_axis(x.ndim, axis)
    totals = _as(dtype, apply(lambda chain: chain.scan(op, at), _as(dtype, x)))
    if initial is None:
        return Array(totals)
    return Array(apply(lambda chain: chain.pad((1, 0), axes=at, constant=initial), totals))
