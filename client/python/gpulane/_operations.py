"""The client's operations that order, total, transform, move and make arrays."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, SupportsFloat

from numpy.typing import ArrayLike, DTypeLike

from gpulane._expr.chain import Chain, Operand, chain, concatenate, full, sequence
from gpulane._expr.functions import Function
from gpulane._expr.shapes import Integers, PadWidths
from gpulane._expr.steps import (
    Boundary,
    Grouped,
    Interpolation,
    Reduction,
    Running,
    Scalar,
    Side,
)
from gpulane._immediate import Immediate
from gpulane._rpc.arrays import Array, ShapeLike
from gpulane._transport.options import CallOptions, ResultOptions, takes

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Operations(Immediate):
    @takes(ResultOptions)
    def increment(
        self, x: Operand, by: SupportsFloat = 1, **options: Unpack[ResultOptions]
    ) -> Array:
        """`x + by` in the type of `x`. Integers wrap."""
        return self._one(chain(x).increment(by), options)

    @takes(ResultOptions)
    def sort(
        self,
        x: Operand,
        axis: int = -1,
        *,
        descending: bool = False,
        top: int | None = None,
        **options: Unpack[ResultOptions],
    ) -> Array:
        """A stable sort, with NaN last in both directions. `top` keeps that many of each line."""
        return self._one(chain(x).sort(axis, descending=descending, top=top), options)

    @takes(ResultOptions)
    def argsort(
        self,
        x: Operand,
        axis: int = -1,
        *,
        descending: bool = False,
        top: int | None = None,
        **options: Unpack[ResultOptions],
    ) -> Array:
        """The int64 positions that the results of `sort` have in `x`."""
        return self._one(chain(x).argsort(axis, descending=descending, top=top), options)

    @takes(CallOptions)
    def sort_pairs(
        self,
        keys: Operand,
        payload: Operand,
        axis: int = -1,
        *,
        descending: bool = False,
        top: int | None = None,
        **options: Unpack[CallOptions],
    ) -> tuple[Array, Array]:
        """The sorted keys, and in their order a payload of the same shape."""
        pairs = chain(keys).sort_pairs(payload, axis, descending=descending, top=top)
        return self._two(pairs, options)

    @takes(ResultOptions)
    def reduce(
        self,
        x: Operand,
        op: Reduction,
        axis: Integers | None = None,
        *,
        keepdims: bool = False,
        skip_nan: bool = False,
        ddof: int = 0,
        **options: Unpack[ResultOptions],
    ) -> Array:
        """As NumPy's function of the name `op`, or with `skip_nan` as `nansum` and its kin."""
        reduced = chain(x).reduce(op, axis, keepdims=keepdims, skip_nan=skip_nan, ddof=ddof)
        return self._one(reduced, options)

    @takes(ResultOptions)
    def dot(
        self,
        x: Operand,
        other: Operand,
        axis: int | None = None,
        *,
        keepdims: bool = False,
        skip_nan: bool = False,
        **options: Unpack[ResultOptions],
    ) -> Array:
        """`(x * other).sum(axis)` for two arrays of one shape. It is no matrix product."""
        return self._one(chain(x).dot(other, axis, keepdims=keepdims, skip_nan=skip_nan), options)

    @takes(ResultOptions)
    def quantile(
        self,
        x: Operand,
        q: ArrayLike,
        axis: Integers | None = None,
        *,
        method: Interpolation = "linear",
        keepdims: bool = False,
        skip_nan: bool = False,
        **options: Unpack[ResultOptions],
    ) -> Array:
        """As `numpy.quantile`, or with `skip_nan` as `nanquantile`."""
        found = chain(x).quantile(q, axis, method=method, keepdims=keepdims, skip_nan=skip_nan)
        return self._one(found, options)

    @takes(CallOptions)
    def histogram(
        self,
        x: Operand,
        bins: int | Operand = 10,
        range: tuple[float, float] | None = None,
        *,
        weights: Operand | None = None,
        **options: Unpack[CallOptions],
    ) -> tuple[Array, Array]:
        """The counts and the edges, as `numpy.histogram`. `bins` is a number, or the edges."""
        return self._two(chain(x).histogram(bins, range, weights=weights), options)

    @takes(ResultOptions)
    def bincount(
        self,
        x: Operand,
        length: int,
        *,
        weights: Operand | None = None,
        **options: Unpack[ResultOptions],
    ) -> Array:
        """How often each integer from 0 to `length - 1` occurs. Others are left out."""
        return self._one(chain(x).bincount(length, weights=weights), options)

    @takes(CallOptions)
    def reduce_by_key(
        self,
        x: Operand,
        keys: Operand,
        op: Grouped = "sum",
        *,
        skip_nan: bool = False,
        ddof: int = 0,
        **options: Unpack[CallOptions],
    ) -> tuple[Array, Array]:
        """The distinct keys, sorted, and for each the reduction of its elements or rows of `x`."""
        return self._two(chain(x).reduce_by_key(keys, op, skip_nan=skip_nan, ddof=ddof), options)

    @takes(ResultOptions)
    def scan(
        self,
        x: Operand,
        op: Running = "sum",
        axis: int | None = None,
        *,
        exclusive: bool = False,
        **options: Unpack[ResultOptions],
    ) -> Array:
        """Running totals, as `numpy.cumsum`. `exclusive` leaves each element out of its own."""
        return self._one(chain(x).scan(op, axis, exclusive=exclusive), options)

    @takes(ResultOptions)
    def transform(
        self, x: Operand, function: Function, *operands: Operand, **options: Unpack[ResultOptions]
    ) -> Array:
        """The elementwise `function(x, *operands)`, with NumPy's broadcasting."""
        return self._one(chain(x).transform(function, *operands), options)

    @takes(ResultOptions)
    def cast(self, x: Operand, dtype: DTypeLike, **options: Unpack[ResultOptions]) -> Array:
        """Unlike `astype`, it rounds floats to the nearest integer, saturates, and makes NaN 0."""
        return self._one(chain(x).cast(dtype), options)

    @takes(ResultOptions)
    def astype(self, x: Operand, dtype: DTypeLike, **options: Unpack[ResultOptions]) -> Array:
        """As `cast`, but it rounds floats towards 0, as NumPy does."""
        return self._one(chain(x).astype(dtype), options)

    @takes(ResultOptions)
    def take(
        self,
        x: Operand,
        indices: Operand,
        axis: int | None = None,
        **options: Unpack[ResultOptions],
    ) -> Array:
        """As `numpy.take`."""
        return self._one(chain(x).take(indices, axis), options)

    @takes(ResultOptions)
    def take_along_axis(
        self, x: Operand, indices: Operand, axis: int = -1, **options: Unpack[ResultOptions]
    ) -> Array:
        """As `numpy.take_along_axis`."""
        return self._one(chain(x).take_along_axis(indices, axis), options)

    @takes(ResultOptions)
    def scatter(
        self,
        x: Operand,
        indices: Operand,
        values: Operand,
        axis: int | None = None,
        **options: Unpack[ResultOptions],
    ) -> Array:
        """A copy after `numpy.put`, or with an axis `put_along_axis`. The last index wins."""
        return self._one(chain(x).scatter(indices, values, axis), options)

    @takes(ResultOptions)
    def searchsorted(
        self, x: Operand, values: Operand, side: Side = "left", **options: Unpack[ResultOptions]
    ) -> Array:
        """As `numpy.searchsorted`."""
        return self._one(chain(x).searchsorted(values, side), options)

    @takes(ResultOptions)
    def reshape(self, x: Operand, shape: Integers, **options: Unpack[ResultOptions]) -> Array:
        """As `numpy.reshape`."""
        return self._one(chain(x).reshape(shape), options)

    @takes(ResultOptions)
    def transpose(
        self, x: Operand, axes: Integers | None = None, **options: Unpack[ResultOptions]
    ) -> Array:
        """As `numpy.transpose`."""
        return self._one(chain(x).transpose(axes), options)

    @takes(ResultOptions)
    def broadcast_to(self, x: Operand, shape: ShapeLike, **options: Unpack[ResultOptions]) -> Array:
        """As `numpy.broadcast_to`."""
        return self._one(chain(x).broadcast_to(shape), options)

    @takes(ResultOptions)
    def concatenate(
        self, arrays: Iterable[Operand], axis: int = 0, **options: Unpack[ResultOptions]
    ) -> Array:
        """As `numpy.concatenate`."""
        return self._one(concatenate(arrays, axis), options)

    @takes(ResultOptions)
    def pad(
        self,
        x: Operand,
        widths: PadWidths,
        boundary: Boundary = "zero",
        *,
        axes: Integers | None = None,
        constant: float = 0,
        **options: Unpack[ResultOptions],
    ) -> Array:
        """As `numpy.pad`, but with the boundaries of `convolve`, and only on `axes` if given."""
        return self._one(chain(x).pad(widths, boundary, axes=axes, constant=constant), options)

    @takes(ResultOptions)
    def roll(
        self,
        x: Operand,
        shift: Integers,
        axis: Integers | None = None,
        **options: Unpack[ResultOptions],
    ) -> Array:
        """As `numpy.roll`."""
        return self._one(chain(x).roll(shift, axis), options)

    @takes(ResultOptions)
    def repeat(
        self, x: Operand, count: int, axis: int | None = None, **options: Unpack[ResultOptions]
    ) -> Array:
        """As `numpy.repeat`, with one count for all elements."""
        return self._one(chain(x).repeat(count, axis), options)

    @takes(ResultOptions)
    def filter(self, x: Operand, condition: Operand, **options: Unpack[ResultOptions]) -> Array:
        """`x[condition]`, for a bool condition of the same shape."""
        return self._one(chain(x).filter(condition), options)

    @takes(ResultOptions)
    def argfilter(self, x: Operand, condition: Operand, **options: Unpack[ResultOptions]) -> Array:
        """The int64 positions, in C order, that the results of `filter` have in `x`."""
        return self._one(chain(x).argfilter(condition), options)

    @takes(CallOptions)
    def partition(
        self, x: Operand, condition: Operand, **options: Unpack[CallOptions]
    ) -> tuple[Array, Array]:
        """`x[condition]` followed by the other elements, and the number of the former."""
        return self._two(chain(x).partition(condition), options)

    @takes(ResultOptions)
    def unique(self, x: Operand, **options: Unpack[ResultOptions]) -> Array:
        """As `numpy.unique`."""
        return self._one(chain(x).unique(), options)

    @takes(CallOptions)
    def unique_counts(self, x: Operand, **options: Unpack[CallOptions]) -> tuple[Array, Array]:
        """The distinct elements, sorted, and how often each occurs."""
        return self._two(chain(x).unique_counts(), options)

    @takes(CallOptions)
    def unique_all(
        self, x: Operand, *, equal_nan: bool = True, **options: Unpack[CallOptions]
    ) -> tuple[Array, ...]:
        """The values, their first indices, the inverse and the counts, as in `numpy.unique`."""
        return tuple(self._compute(chain(x).unique_all(equal_nan=equal_nan), options))

    @takes(ResultOptions)
    def flip(self, x: Operand, axis: int | None = None, **options: Unpack[ResultOptions]) -> Array:
        """As `numpy.flip`."""
        return self._one(chain(x).flip(axis), options)

    @takes(ResultOptions)
    def full(
        self,
        shape: ShapeLike | Chain,
        fill_value: Scalar,
        dtype: DTypeLike | None = None,
        **options: Unpack[ResultOptions],
    ) -> Array:
        """As `numpy.full`."""
        return self._one(full(shape, fill_value, dtype), options)

    @takes(ResultOptions)
    def sequence(
        self,
        shape: ShapeLike | Chain,
        start: Scalar = 0,
        step: Scalar = 1,
        dtype: DTypeLike | None = None,
        **options: Unpack[ResultOptions],
    ) -> Array:
        """Element i, in C order, is `start + i * step`."""
        return self._one(sequence(shape, start, step, dtype), options)

    @takes(ResultOptions)
    def copy(self, x: Operand, **options: Unpack[ResultOptions]) -> Array:
        """`x`, after a trip to the device and back."""
        return self._one(chain(x).copy(), options)
