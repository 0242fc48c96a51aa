"""The arguments that most of the module's functions take, with SciPy's errors."""

import operator
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from gpulane._expr.steps import Boundary
from gpulane._scipy.data import Data

Axes: TypeAlias = int | Iterable[int] | None
# Each of these is one for all axes, or one for each.
Modes: TypeAlias = str | Sequence[str]
Origins: TypeAlias = int | Sequence[int]
Sizes: TypeAlias = int | Sequence[int]
Sigmas: TypeAlias = float | Sequence[float]

_BOUNDARIES: dict[str, Boundary] = {
    "constant": "zero",
    "grid-constant": "zero",
    "nearest": "nearest",
    "reflect": "reflect",
    "grid-mirror": "reflect",
    "mirror": "mirror",
    "wrap": "wrap",
    "grid-wrap": "wrap",
}


def axes_of(x: Data, axes: Axes) -> list[int]:
    """Counted from the start, in the order given."""
    if axes is None:
        return list(range(x.ndim))
    if not np.isscalar(axes) and not isinstance(axes, Iterable):
        raise ValueError("axes must be an integer, iterable of integers, or None")
    given = [*map(operator.index, axes if isinstance(axes, Iterable) else [axes])]
    for axis in given:
        if not -x.ndim <= axis < x.ndim:
            raise ValueError(f"axis {axis} is out of range for an input of {x.ndim} axes")
    found = [axis % x.ndim for axis in given]
    if len(set(found)) < len(found):
        raise ValueError(f"axes must be unique, but are {given}")
    return found


def for_each(axes: Sequence[int], given: Any) -> list[Any]:
    if isinstance(given, str) or not np.iterable(given):
        return [given] * len(axes)
    if len(values := list(given)) != len(axes):
        raise RuntimeError(
            f"sequence argument must have length equal to input rank, which is {len(axes)}"
        )
    return values


def boundary_of(mode: Modes) -> Boundary:
    if not isinstance(mode, str) and isinstance(mode, Iterable):
        raise RuntimeError("a sequence of modes is not supported by a filter that is not separable")
    if mode not in _BOUNDARIES:
        raise RuntimeError(f"boundary mode not supported: {mode!r}")
    return _BOUNDARIES[mode]


def checked_origin(origin: int, length: int) -> int:
    least, most = -(length // 2), (length - 1) // 2
    if not least <= operator.index(origin) <= most:
        raise ValueError(
            f"invalid origin {origin}: for a length of {length}, it must be from {least} to {most}"
        )
    return operator.index(origin)


def checked_size(size: int) -> int:
    if size < 1:
        raise RuntimeError(f"incorrect filter size {size}: it must be 1 or more")
    return operator.index(size)


def placed(
    name: str, shape: Sequence[int], x: Data, axes: Axes, origin: Origins
) -> tuple[list[int], list[int]]:
    """The axis and the origin for each axis of a mask or a footprint.

    As in SciPy, its axes keep the input's order whatever that of `axes`, and the origins follow
    `axes` only if that leaves some out.
    """
    given = axes_of(x, axes)
    origins = for_each(given, origin)
    if len(shape) != len(given):
        raise RuntimeError(f"{name}.ndim ({len(shape)}) must match len(axes) ({len(given)})")
    if 0 in shape:
        raise RuntimeError(f"{name} must not be empty")
    if len(given) < x.ndim:
        origins = [origins[given.index(axis)] for axis in sorted(given)]
    return sorted(given), [*map(checked_origin, origins, shape)]


def check_cval(x: Data, cval: complex) -> None:
    if cval.imag and not x.is_complex:
        raise ValueError("cval cannot be complex when the input is real")


def check_real(x: Data) -> None:
    if x.is_complex:
        raise TypeError("Complex type not supported, since complex numbers have no order")
