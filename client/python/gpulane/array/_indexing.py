"""Reads and replaces parts of a value, by NumPy's rules for what goes between brackets."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from types import EllipsisType
from typing import TypeAlias

import numpy as np

from gpulane._expr.chain import Chain
from gpulane._rpc.arrays import Shape, format_spec
from gpulane.array._lazy import Lazy, apply, capture, sequence, transform

Item: TypeAlias = int | slice | EllipsisType | Lazy | None
Key: TypeAlias = Sequence[Item]


def read(x: Lazy, key: Key) -> Lazy:
    if not _has_arrays(key):
        return _read_basic(x, key)
    if (mask := _only_mask(x, key)) is not None and mask.ndim == x.ndim:
        return apply(Chain.filter, x, mask)
    return _read_by_arrays(x, key)


def replace(x: Lazy, key: Key, value: Lazy) -> Lazy:
    """A copy of `x` with the value, which has its type, in the places that the key names."""
    if all(item is ... or (isinstance(item, slice) and item == slice(None)) for item in key):
        return _fitted(value, _basic_shape(x.shape, key))
    if (mask := _only_mask(x, key)) is not None and value.ndim == 0:
        column = mask.reshape(mask.shape + (1,) * (x.ndim - mask.ndim))
        return transform("where", column, value, x)
    positions = _positions(x, key)
    return x.scatter(positions, value if value.ndim == 0 else _fitted(value, positions.shape))


def _read_basic(x: Lazy, key: Key) -> Lazy:
    if (part := x.part_in_client(tuple(key))) is not None:
        return part
    # Or a loop over rows would ask the daemon about each.
    shape = _basic_shape(x.shape, key)
    return apply(lambda whole: whole[tuple(key)], x, settings=shape)


def _read_by_arrays(x: Lazy, key: Key) -> Lazy:
    """Slices first. The axes that arrays index then become one, for a single gather."""
    sliced: list[Item] = []
    # For each array, the axes of the sliced value that it indexes, and its positions within those.
    picks: list[tuple[range, Lazy]] = []
    for item, lengths in _spread(x.shape, key):
        if isinstance(item, int):
            item = capture(x.client, _position(item, lengths[0]))
        if not isinstance(item, Lazy):
            sliced.append(item)
            continue
        if _is_mask(item):
            _check_mask(item, lengths)
            item = item.nonzero_positions()
        first = len(sliced)
        # A mask of no axes picks from a new axis.
        sliced += [slice(None)] * len(lengths) or [None]
        picks.append((range(first, len(sliced)), item))
    if any(item != slice(None) for item in sliced):
        x = _read_basic(x, sliced)

    picked = [axis for axes, _ in picks for axis in axes]
    others = [axis for axis in range(x.ndim) if axis not in picked]
    # The indices' axes stay in place if nothing stands between the arrays, and else come first.
    places = [i for i, item in enumerate(key) if isinstance(item, int | Lazy)]
    at = picked[0] if places[-1] - places[0] < len(places) else 0
    lengths = tuple(math.prod(x.shape[axis] for axis in axes) for axes, _ in picks)
    kept = [x.shape[axis] for axis in others]
    x = x.transpose([*others[:at], *picked, *others[at:]])
    x = x.reshape((*kept[:at], math.prod(lengths), *kept[at:]))
    return x.take(_combined([indices for _, indices in picks], lengths), at)


def _combined(indices: Sequence[Lazy], lengths: Shape) -> Lazy:
    """Indices into several axes, as positions in C order."""
    if len(indices) == 1:
        return indices[0]
    try:
        np.broadcast_shapes(*(each.shape for each in indices))
    except ValueError:
        shapes = ", ".join(format_spec(each.dtype, each.shape) for each in indices)
        raise IndexError(f"the indices {shapes} cannot be broadcast together") from None
    # A gather checks each index against its own axis, and counts negative ones from the end.
    offsets = (
        sequence(each.client, (length,), step=stride).take(each)
        for each, length, stride in zip(indices, lengths, _strides(lengths), strict=True)
    )
    return functools.reduce(functools.partial(transform, "add"), offsets)


def _positions(x: Lazy, key: Key) -> Lazy:
    """Where in C order the elements of `x[key]` lie."""
    if (mask := _only_mask(x, key)) is not None and mask.ndim == x.ndim:
        return mask.nonzero_positions()
    if x.ndim == len(key) == 1 and isinstance(key[0], Lazy) and not _is_mask(key[0]):
        return key[0]
    if _has_arrays(key):
        return _read_by_arrays(sequence(x.client, x.shape), key)

    shape = _basic_shape(x.shape, key)
    strides, first, axis = iter(_strides(x.shape)), 0, 0
    offsets = []
    for item, lengths in _spread(x.shape, key):
        if isinstance(item, int):
            first += item % lengths[0] * next(strides)
            continue
        if isinstance(item, slice):
            start, _, step = item.indices(lengths[0])
            stride = next(strides)
            first += start * stride
            if shape[axis] != 1:
                column = (shape[axis], *[1] * (len(shape) - axis - 1))
                offsets.append(sequence(x.client, column, step=step * stride * bool(shape[axis])))
        axis += 1
    total = functools.reduce(functools.partial(transform, "add"), offsets, capture(x.client, first))
    return total.reshape(shape)


def _spread(shape: Shape, key: Key) -> list[tuple[Item, Shape]]:
    """Each item with the lengths of its axes, and a whole slice for each axis that has none."""

    def count(item: Item) -> int:
        if isinstance(item, Lazy) and _is_mask(item):
            return item.ndim
        return 0 if item is None or item is ... else 1

    used, items = sum(map(count, key)), list(key)
    if used > len(shape):
        raise IndexError(f"the index is of {used} axes but the array has {len(shape)}")
    if items.count(...) > 1:
        raise IndexError("an index can have only one ellipsis")
    at = items.index(...) if ... in items else len(items)
    items[at : at + 1] = [slice(None)] * (len(shape) - used)
    lengths = iter(shape)
    return [(item, tuple(next(lengths) for _ in range(count(item)))) for item in items]


def _basic_shape(shape: Shape, key: Key) -> Shape:
    result = []
    for item, lengths in _spread(shape, key):
        if isinstance(item, int):
            _position(item, lengths[0])
        else:
            result.append(len(range(lengths[0])[item]) if isinstance(item, slice) else 1)
    return tuple(result)


def _position(index: int, length: int) -> int:
    if not -length <= index < length:
        raise IndexError(f"index {index} is outside an axis of length {length}")
    return index % length


def _strides(shape: Shape) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def _fitted(value: Lazy, shape: Shape) -> Lazy:
    """As in NumPy, the value may have further first axes of length 1."""
    extra = value.ndim - len(shape)
    if extra > 0 and set(value.shape[:extra]) == {1}:
        value = value.reshape(value.shape[extra:])
    return value.broadcast_to(shape)


def _has_arrays(key: Key) -> bool:
    return any(isinstance(item, Lazy) for item in key)


def _is_mask(index: Lazy) -> bool:
    return index.dtype.kind == "b"


def _only_mask(x: Lazy, key: Key) -> Lazy | None:
    if len(key) == 1 and isinstance(mask := key[0], Lazy) and _is_mask(mask):
        return mask if mask.shape == x.shape[: mask.ndim] else None
    return None


def _check_mask(mask: Lazy, lengths: Shape) -> None:
    """The standard lets an axis of length 0 stand for one of any length."""
    if any(own not in (0, length) for own, length in zip(mask.shape, lengths, strict=True)):
        raise IndexError(f"the mask has the shape {mask.shape} but its axes have {lengths}")
