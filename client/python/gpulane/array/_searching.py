"""The standard's functions that sort, search and find distinct elements."""

from __future__ import annotations

import math
from typing import NamedTuple

from gpulane._expr.steps import Side
from gpulane._rpc.errors import InvalidArgumentError
from gpulane._rpc.halves import kind_of
from gpulane.array._array import Array, Input, client_for, elementwise, lazy_of
from gpulane.array._creation import asarray
from gpulane.array._dtypes import iinfo
from gpulane.array._lazy import Lazy, apply, apply_all, concatenate, transform


class UniqueAll(NamedTuple):
    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCounts(NamedTuple):
    values: Array
    counts: Array


class UniqueInverse(NamedTuple):
    values: Array
    inverse_indices: Array


def sort(x: Input, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Array:
    """It is always stable, and NaN is last in both directions."""
    return Array(apply(lambda chain: chain.sort(axis, descending=descending), lazy_of(x)))


def argsort(x: Input, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Array:
    """The positions that the results of `sort` have in `x`."""
    return Array(apply(lambda chain: chain.argsort(axis, descending=descending), lazy_of(x)))


def where(condition: Input, x1: Input, x2: Input, /) -> Array:
    """`x1` where the condition is true, and otherwise `x2`."""
    return elementwise("where", condition, x1, x2)


def nonzero(x: Input, /) -> tuple[Array, ...]:
    """For each axis, the indices of the elements that are not 0, in C order."""
    whole = lazy_of(x)
    if whole.ndim == 0:
        raise InvalidArgumentError("nonzero needs an array with at least one axis")
    positions, indices = whole.nonzero_positions(), []
    for axis, length in enumerate(whole.shape):
        stride = math.prod(whole.shape[axis + 1 :])
        index = positions if stride == 1 else transform("floor_divide", positions, stride)
        indices.append(Array(transform("remainder", index, length) if axis else index))
    return tuple(indices)


def searchsorted(
    x1: Input, x2: Input, /, *, side: Side = "left", sorter: Input | None = None
) -> Array:
    """Where each of `x2` would go in `x1`, which is sorted, or is so in the order of `sorter`."""
    ordered, values = _beside_each_other(x1, x2, sorter)
    if sorter is not None:
        ordered = ordered.take(lazy_of(sorter, ordered.client), 0)
    return Array(apply(lambda a, b: a.searchsorted(b, side), ordered, values))


def isin(x1: Input, x2: Input, /, *, invert: bool = False) -> Array:
    """Whether each element of `x1` equals any of `x2`."""
    values, members = _beside_each_other(x1, x2)
    if members.size == 0:
        return Array(lazy_of(bool(invert), values.client).broadcast_to(values.shape))
    if "c" in (values.dtype.kind, members.dtype.kind):
        found = _among_unordered(values, members)
        return Array(transform("logical_not", found) if invert else found)
    ordered = apply(lambda chain: chain.sort(), members.flatten())
    places = apply(lambda a, b: a.searchsorted(b), ordered, values)
    nearest = ordered.take(transform("minimum", places, members.size - 1))
    return Array(transform("not_equal" if invert else "equal", nearest, values))


def unique_all(x: Input, /) -> UniqueAll:
    """The distinct elements, sorted, with each NaN as one of its own.

    With them come the first position of each in C order, the place of each element of `x` among
    them, and how often each occurs. Results that the program drops are not computed.
    """
    results = apply_all(lambda chain: chain.unique_all(equal_nan=False), lazy_of(x))
    return UniqueAll(*map(Array, results))


def unique_counts(x: Input, /) -> UniqueCounts:
    values, _, _, counts = unique_all(x)
    return UniqueCounts(values, counts)


def unique_inverse(x: Input, /) -> UniqueInverse:
    values, _, inverse, _ = unique_all(x)
    return UniqueInverse(values, inverse)


def unique_values(x: Input, /) -> Array:
    return unique_all(x).values


def _among_unordered(values: Lazy, members: Lazy) -> Lazy:
    """Complex numbers cannot be searched, so this numbers the distinct ones of both."""
    both = concatenate([values.flatten(), members.flatten()], 0)
    numbers = unique_inverse(Array(both)).inverse_indices
    is_member = lazy_of(False, both.client).broadcast_to(both.shape)
    is_member = is_member.scatter(lazy_of(numbers[values.size :]), True)
    return is_member.take(lazy_of(numbers[: values.size])).reshape(values.shape)


def _beside_each_other(x1: Input, x2: Input, *others: object) -> tuple[Lazy, Lazy]:
    """A Python number takes the other's type if it can, which a search would not give it."""
    client = client_for(None, x1, x2, *others)
    first, second = (asarray(each, device=client) for each in (x1, x2))
    if _adopts(x2, first):
        second = asarray(x2, dtype=first.dtype, device=client)
    elif _adopts(x1, second):
        first = asarray(x1, dtype=second.dtype, device=client)
    return lazy_of(first), lazy_of(second)


def _adopts(number: object, array: Array) -> bool:
    if type(number) is int and array.dtype.kind in "iu":
        return iinfo(array).min <= number <= iinfo(array).max
    if type(number) is complex:
        return array.dtype.kind == "c"
    return type(number) in (int, float) and kind_of(array.dtype) in "fc"
