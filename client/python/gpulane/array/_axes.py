"""Axes as the standard names them, for functions that must find them before any step does."""

import operator
from typing import TypeAlias

from gpulane._expr.shapes import Integers, integers
from gpulane._rpc.errors import InvalidArgumentError

Axes: TypeAlias = int | tuple[int, ...]


class AxisError(InvalidArgumentError, IndexError):
    """As NumPy's, it is both a ValueError and an IndexError."""


def axis_in(ndim: int, axis: int) -> int:
    """Counted from the start."""
    if not -ndim <= operator.index(axis) < ndim:
        raise AxisError(f"axis is {axis} but the array has {ndim} axes")
    return operator.index(axis) % ndim


def axes_in(ndim: int, axes: Integers) -> list[int]:
    found = [axis_in(ndim, each) for each in integers(axes)]
    if len(set(found)) < len(found):
        raise AxisError(f"the axes {axes} name one twice")
    return found


def only_axis(ndim: int, axis: int | None) -> int:
    """For the functions whose axis may be left out only if there is no choice."""
    if axis is None and ndim != 1:
        raise InvalidArgumentError(f"the array has {ndim} axes, so name one with axis=")
    return axis_in(ndim, axis or 0)


def along(axis: int, part: int | slice) -> tuple[int | slice, ...]:
    """The index of a part of one axis, which is counted from the start."""
    return (*[slice(None)] * axis, part)
