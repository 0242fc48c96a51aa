"""Has a sort find only the end that the program reads, as in `sort(x)[:10]`."""

import dataclasses
import math

from gpulane._expr.graph import Result, Step
from gpulane._expr.steps import step
from gpulane._rpc.contract import Message, message
from gpulane.array._graph import Node


def top_of(sort: Step, result: Node, name: str) -> Result | None:
    """A shorter value from which the readers of a sort's result take the same, if there is one.

    Nothing else may need that result.
    """
    settings = _parsed("Sort", sort)
    ndim, readers = len(result.shape), [each.step for each in result.readers.alive()]
    if not readers or any(each.operation != "slice" for each in readers):
        return None
    axis = settings.axis % ndim
    items = [_item_along(axis, ndim, each) for each in readers]

    def first(count: float, *, descending: bool) -> Result:
        settings.top, settings.descending = count, descending
        return Result(dataclasses.replace(sort, settings=settings.SerializeToString()), name)

    if (count := max(map(_reach_from_start, items))) < result.shape[axis]:
        return first(count, descending=settings.descending)
    # From the other end, NaN and ties would come in another order. Equal integers cannot show that.
    alike = name == "sorted" and result.dtype.kind in "biu"
    if alike and (count := max(map(_reach_from_end, items))) < result.shape[axis]:
        return Result(step("reverse", first(count, descending=not settings.descending), axis=axis))
    return None


def _parsed(kind: str, of: Step) -> Message:
    return message(kind).FromString(of.settings)


def _item_along(axis: int, ndim: int, slicing: Step) -> Message:
    items = [each for each in _parsed("Slice", slicing).items if not each.new_axis]
    at = next((i for i, each in enumerate(items) if each.ellipsis), len(items))
    before, after = items[:at], items[at + 1 :]
    return [*before, *[message("SliceItem")] * (ndim - len(before) - len(after)), *after][axis]


def _reach_from_start(item: Message) -> float:
    """How many elements it needs, if it takes the same from an axis of any greater length."""
    if item.HasField("index"):
        return item.index + 1 if item.index >= 0 else math.inf
    return item.stop if item.step >= 0 and item.start >= 0 and item.stop > 0 else math.inf


def _reach_from_end(item: Message) -> float:
    if item.HasField("index"):
        return -item.index if item.index < 0 else math.inf
    to_end = item.stop < 0 or not item.HasField("stop")
    return -item.start if item.step >= 0 and item.start < 0 and to_end else math.inf
