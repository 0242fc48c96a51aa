"""Turns NumPy's ways to name parts, axes and widths into the settings of steps."""

import operator
from collections.abc import Iterable, Sequence
from types import EllipsisType
from typing import SupportsIndex, TypeAlias

import numpy as np

from gpulane._rpc.errors import InvalidArgumentError

Integers: TypeAlias = SupportsIndex | Iterable[SupportsIndex]
IndexItem: TypeAlias = SupportsIndex | slice | EllipsisType | None
Index: TypeAlias = IndexItem | tuple[IndexItem, ...]
PadWidths: TypeAlias = int | Sequence[int] | Sequence[Sequence[int]]

_LIMIT = 2**63 - 1


def is_sequence(given: Integers) -> bool:
    return isinstance(given, Iterable) and getattr(given, "ndim", 1) > 0


def integers(given: Integers) -> list[int]:
    many = is_sequence(given)
    return list(map(operator.index, given if many else [given]))  # type: ignore[arg-type]


def axes_from(given: Integers | None) -> list[int] | None:
    """To the daemon, an empty list means the default."""
    axes = None if given is None else integers(given)
    if axes == []:
        raise InvalidArgumentError("the axes are an empty sequence; for the default, give None")
    return axes


def slice_items(index: Index) -> list[dict[str, object]]:
    return [_item(each) for each in (index if isinstance(index, tuple) else (index,))]


def pad_widths(widths: PadWidths) -> list[dict[str, int]]:
    """As `numpy.pad` takes them."""
    pairs = np.atleast_2d(widths)
    if pairs.dtype.kind not in "iu" or pairs.ndim > 2 or pairs.shape[1] not in (1, 2):
        raise InvalidArgumentError(
            "the widths must be an integer, (before, after), or such a pair for each axis"
        )
    return [{"before": pair[0], "after": pair[-1]} for pair in pairs.tolist()]


def _item(item: IndexItem) -> dict[str, object]:
    if item is None:
        return {"new_axis": True}
    if isinstance(item, EllipsisType):
        return {"ellipsis": True}
    if isinstance(item, slice):
        parts = {"start": item.start, "stop": item.stop, "step": item.step}
        return {name: _position(each) for name, each in parts.items() if each is not None}
    if (
        isinstance(item, bool)
        or not isinstance(item, SupportsIndex)
        or getattr(item, "shape", ()) != ()
    ):
        raise TypeError(
            "an index is an integer, a slice, ... or None; use take or filter for arrays"
        )
    return {"index": _position(item)}


def _position(number: SupportsIndex) -> int:
    return min(max(operator.index(number), -_LIMIT), _LIMIT)
