"""The standard's functions that move elements."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import SupportsIndex

import numpy as np

from gpulane._expr.chain import Chain
from gpulane._expr.shapes import integers
from gpulane._rpc.arrays import Shape, ShapeLike, format_spec, shape_from
from gpulane._rpc.errors import InvalidArgumentError
from gpulane.array._array import Array, Input, client_for, indices_of, lazies_of, lazy_of
from gpulane.array._axes import Axes, along, axes_in, axis_in, only_axis
from gpulane.array._indexing import read
from gpulane.array._lazy import Lazy, apply, concatenate, sequence


def broadcast_shapes(*shapes: Shape) -> Shape:
    return np.broadcast_shapes(*shapes)


def broadcast_to(x: Input, /, shape: ShapeLike) -> Array:
    return Array(lazy_of(x).broadcast_to(shape_from(shape)))


def broadcast_arrays(*arrays: Input) -> tuple[Array, ...]:
    given = lazies_of(*arrays) if arrays else []
    shape = broadcast_shapes(*(each.shape for each in given))
    return tuple(Array(each.broadcast_to(shape)) for each in given)


def concat(arrays: Sequence[Input], /, *, axis: int | None = 0) -> Array:
    """Any number of arrays end to end. With no axis, each is flattened first."""
    parts = lazies_of(*arrays)
    if axis is None:
        return Array(concatenate([each.flatten() for each in parts], 0))
    return Array(concatenate(parts, axis))


def stack(arrays: Sequence[Input], /, *, axis: int = 0) -> Array:
    """Arrays of one shape, along a new axis."""
    return Array(concatenate([_expanded(each, axis) for each in lazies_of(*arrays)], axis))


def unstack(x: Input, /, *, axis: int = 0) -> tuple[Array, ...]:
    whole = lazy_of(x)
    axis = axis_in(whole.ndim, axis)
    return tuple(Array(read(whole, along(axis, i))) for i in range(whole.shape[axis]))


def expand_dims(x: Input, /, axis: Axes = 0) -> Array:
    """With an axis of length 1 at each of these positions of the result."""
    return Array(_expanded(lazy_of(x), axis))


def squeeze(x: Input, /, axis: Axes) -> Array:
    """Without these axes, which must have length 1."""
    whole = lazy_of(x)
    axes = axes_in(whole.ndim, axis)
    if any(whole.shape[each] != 1 for each in axes):
        raise InvalidArgumentError(
            f"axis is {axis} but only axes of length 1 can be taken from "
            f"{format_spec(whole.dtype, whole.shape)}"
        )
    return Array(whole.reshape(tuple(n for i, n in enumerate(whole.shape) if i not in axes)))


def reshape(x: Input, /, shape: ShapeLike, *, copy: bool | None = None) -> Array:
    """The same elements in C order. One length may be -1. `copy` makes no difference."""
    return Array(lazy_of(x).reshape(tuple(integers(shape))))


def permute_dims(x: Input, /, axes: tuple[int, ...]) -> Array:
    return Array(lazy_of(x).transpose(integers(axes)))


def moveaxis(x: Input, source: Axes, destination: Axes, /) -> Array:
    whole = lazy_of(x)
    sources, destinations = axes_in(whole.ndim, source), axes_in(whole.ndim, destination)
    if len(sources) != len(destinations):
        raise InvalidArgumentError(f"the axes {source} cannot move to {destination}")
    moved = dict(zip(destinations, sources, strict=True))
    others = (axis for axis in range(whole.ndim) if axis not in sources)
    return Array(
        whole.transpose([moved[i] if i in moved else next(others) for i in range(whole.ndim)])
    )


def flip(x: Input, /, *, axis: Axes | None = None) -> Array:
    whole = lazy_of(x)
    axes = range(whole.ndim) if axis is None else axes_in(whole.ndim, axis)
    key = tuple(slice(None, None, -1 if each in axes else 1) for each in range(whole.ndim))
    return Array(apply(lambda chain: chain[key], whole))


def roll(x: Input, /, shift: Axes, *, axis: Axes | None = None) -> Array:
    """Shifted round along some axes, or with none in C order."""
    whole, shifts = lazy_of(x), integers(shift)
    axes = None if axis is None else tuple(integers(axis))
    if axes == ():
        return Array(whole)
    return Array(apply(lambda chain: chain.roll(shifts, axes), whole, settings=(len(shifts), axes)))


def repeat(x: Input, repeats: int | Input, /, *, axis: int | None = None) -> Array:
    """Each element so many times. An array of counts is computed at once, for their total."""
    client = client_for(None, x, repeats)
    whole = lazy_of(x, client)
    if isinstance(repeats, int | np.integer):
        return Array(apply(lambda chain: chain.repeat(int(repeats), axis), whole))
    length = whole.size if axis is None else whole.shape[axis_in(whole.ndim, axis)]
    counts = indices_of(repeats, client)
    if counts.dtype.kind not in "iu":
        raise InvalidArgumentError(f"repeats is {counts.dtype} but must be integers")
    counts = counts.astype(np.int64).broadcast_to((length,))
    if length and (least := apply(Chain.min, counts).fetch()) < 0:
        raise InvalidArgumentError(f"repeats has {least} but must be 0 or more")
    outputs = sequence(client, (int(apply(Chain.sum, counts).fetch()),))
    ends = apply(Chain.scan, counts)
    return Array(whole.take(apply(lambda a, b: a.searchsorted(b, "right"), ends, outputs), axis))


def tile(x: Input, repetitions: Sequence[SupportsIndex], /) -> Array:
    """The whole array, so many times along each of the last axes."""
    tiled, counts = lazy_of(x), shape_from(repetitions)
    shape = [*[1] * (len(counts) - tiled.ndim), *tiled.shape]
    # An axis at a time, since all at once would take twice as many axes.
    for axis, count in enumerate(counts, len(shape) - len(counts)):
        if count != 1:
            before, after = math.prod(shape[:axis]), math.prod(shape[axis:])
            tiled = tiled.reshape((before, 1, after)).broadcast_to((before, count, after))
            shape[axis] *= count
    return Array(tiled.reshape(tuple(shape)))


def take(x: Input, indices: Input, /, *, axis: int | None = None) -> Array:
    client = client_for(None, x, indices)
    whole = lazy_of(x, client)
    return Array(whole.take(indices_of(indices, client), only_axis(whole.ndim, axis)))


def take_along_axis(x: Input, indices: Input, /, *, axis: int = -1) -> Array:
    return Array(apply(lambda a, at: a.take_along_axis(at, axis), *lazies_of(x, indices)))


def _expanded(x: Lazy, axis: Axes) -> Lazy:
    ndim = x.ndim + len(integers(axis))
    axes, lengths = axes_in(ndim, axis), iter(x.shape)
    return x.reshape(tuple(1 if each in axes else next(lengths) for each in range(ndim)))
