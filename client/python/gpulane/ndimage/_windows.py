"""Windows from which an element is picked by its rank: boxes, footprints and structures."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gpulane._expr.chain import Chain
from gpulane._expr.steps import Boundary
from gpulane._gpu.device_array import to_host
from gpulane._rpc.arrays import Array, Dtype, accept
from gpulane._rpc.halves import computed_dtype
from gpulane._scipy.data import Data, is_inexact, promoted
from gpulane._scipy.library import warn
from gpulane.ndimage._arguments import (
    Axes,
    Modes,
    Origins,
    Sizes,
    axes_of,
    boundary_of,
    check_real,
    checked_origin,
    for_each,
    placed,
)

LEAST, GREATEST = 0, -1


@dataclass(frozen=True)
class Window:
    """A box with a size, an origin and a boundary for each of its axes."""

    axes: Sequence[int]
    sizes: Sequence[int]
    origins: Sequence[int]
    boundaries: Sequence[Boundary]
    cval: float
    # Which of its elements count, if not all. The boundaries are then all the same.
    footprint: Array | None = None
    # What a dilation adds to each element and an erosion subtracts, if anything.
    heights: Array | None = None

    @property
    def count(self) -> int:
        return math.prod(self.sizes) if self.footprint is None else int(self.footprint.sum())

    def mirrored(self) -> Window:
        """Turned about the position that it belongs to, as for a dilation."""
        pairs = zip(self.origins, self.sizes, strict=True)
        return replace(
            self,
            origins=[size % 2 - 1 - origin for origin, size in pairs],
            footprint=None if self.footprint is None else np.flip(self.footprint),
            heights=None if self.heights is None else np.flip(self.heights),
        )


def window_of(
    x: Data,
    size: Sizes | None,
    footprint: ArrayLike | None,
    structure: ArrayLike | None,
    mode: Modes,
    cval: float,
    origin: Origins,
    axes: Axes,
) -> Window:
    """By the rules of SciPy's minimum filter."""
    check_real(x)
    warn_if_both(size, footprint)
    members = None if footprint is None else np.asarray(to_host(footprint), bool)
    if structure is not None:
        heights = accept(to_host(structure)).astype(float)
        if members is not None and members.shape != heights.shape:
            raise RuntimeError(f"structure is {heights.shape} but footprint is {members.shape}")
        members = np.ones(heights.shape, bool) if members is None else members
        return replace(shaped(x, members, mode, cval, origin, axes), heights=heights)
    if members is not None and not (members.all() and members.size):
        return shaped(x, members, mode, cval, origin, axes)
    if members is None and size is None:
        raise RuntimeError("no footprint or filter size provided")
    return box(axes_of(x, axes), size if members is None else members.shape, mode, cval, origin)


def box(axes: Sequence[int], size: Any, mode: Modes, cval: float, origin: Origins) -> Window:
    """The sizes, the modes and the origins are in the order of the axes."""
    each = zip(axes, *(for_each(axes, given) for given in (size, origin, mode)), strict=True)
    rows = [
        (axis, int(size), checked_origin(origin, int(size)), boundary_of(mode))
        for axis, size, origin, mode in each
        if size > 1
    ]
    axes, sizes, origins, boundaries = zip(*rows, strict=True) if rows else [()] * 4
    return Window(axes, sizes, origins, boundaries, cval)


def shaped(
    x: Data, footprint: Array, mode: Modes, cval: float, origin: Origins, axes: Axes
) -> Window:
    if not footprint.any():
        raise ValueError("All-zero footprint is not supported.")
    axes, origins = placed("footprint", footprint.shape, x, axes, origin)
    return Window(axes, footprint.shape, origins, [boundary_of(mode)] * len(axes), cval, footprint)


def warn_if_both(size: Sizes | None, footprint: ArrayLike | None) -> None:
    if size is not None and footprint is not None:
        warn("ignoring size because footprint is set")


def pick(x: Data, rank: int, window: Window) -> Data:
    """The element of that rank in each window, in the input's type or one that holds it."""
    if window.heights is not None:
        return _with_heights(x, rank, window, window.heights)
    cval = _as_element(window.cval, x.dtype)
    separable = window.footprint is None and rank in (LEAST, GREATEST)
    if separable and "zero" in window.boundaries and cval != window.cval:
        # Only these filters of SciPy's compare with cval as it is given.
        x, cval = x.astype(x.dtype if is_inexact(x.dtype) else np.float64), window.cval
    # The fewer axes a window has, the quicker are the daemon's kernels.
    long = [i for i, size in enumerate(window.sizes) if size > 1]
    for boundary, group in itertools.groupby(long, lambda i: window.boundaries[i]):
        chosen = list(group)
        result = _step_for(x, rank)(
            [window.sizes[i] for i in chosen] if window.footprint is None else None,
            footprint=None if window.footprint is None else window.footprint.squeeze(),
            axes=[window.axes[i] for i in chosen],
            origin=[window.origins[i] for i in chosen],
            boundary=boundary,
            constant=float(cval) if boundary == "zero" else 0,
        )
        x = x.like(result)
    return x


def _step_for(x: Data, rank: int) -> Callable[..., Chain]:
    """The daemon's own minimum and maximum take any box, and let NaN win."""
    if rank in (LEAST, GREATEST):
        return x.minimum_filter if rank == LEAST else x.maximum_filter
    return functools.partial(x.rank_filter, rank)


def _with_heights(x: Data, rank: int, window: Window, heights: Array) -> Data:
    """A flat filter for each distinct height, of the input shifted by that."""
    assert window.footprint is not None
    x = x.astype(np.uint8 if x.dtype == bool else computed_dtype(x.dtype))
    cval, shifts = _as_element(window.cval, x.dtype), -heights if rank == LEAST else heights
    rest = window.footprint.copy()

    def term(source: Data, members: Array, shift: Array) -> Data:
        flat = replace(window, footprint=members, heights=None, cval=np.add(cval, shift))
        return pick(source.like(source + shift) if shift else source, rank, flat)

    terms, first = [], np.flatnonzero(rest)[0]
    if not is_inexact(x.dtype) and shifts.flat[first]:
        # SciPy shifts by the first height in float64, and by the others in the input's type.
        rest.flat[first] = False
        terms.append(term(x.astype(np.float64), window.footprint ^ rest, shifts.flat[first]))
    shifts = _as_element(shifts, x.dtype)
    terms += [term(x, rest & (shifts == each), each) for each in np.unique(shifts[rest])]

    def better(a: Data, b: Data) -> Data:
        return a.like(a.minimum(b) if rank == LEAST else a.maximum(b), promoted(a.dtype, b.dtype))

    return functools.reduce(better, terms)


def _as_element(numbers: ArrayLike, dtype: Dtype) -> Any:
    """Converted as `converted` would on the device."""
    with np.errstate(invalid="ignore", over="ignore"):
        given = np.asarray(to_host(numbers))
        return (given if is_inexact(dtype) else given.astype(np.int64)).astype(dtype)
