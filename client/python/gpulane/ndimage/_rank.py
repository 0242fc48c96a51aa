"""Rank filters, with the median, the minimum and the maximum among them."""

import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gpulane._gpu.device_array import to_host
from gpulane._scipy.call import Input
from gpulane._scipy.data import Data
from gpulane._scipy.recipes import remembered
from gpulane.ndimage._arguments import (
    Axes,
    Modes,
    Origins,
    Sizes,
    axes_of,
    boundary_of,
    check_real,
    checked_origin,
    checked_size,
    for_each,
    placed,
)
from gpulane.ndimage._output import Output, begin, converted, dtype_for
from gpulane.ndimage._windows import (
    GREATEST,
    LEAST,
    Window,
    box,
    pick,
    shaped,
    warn_if_both,
    window_of,
)


@remembered
def rank_filter(
    input: Input,
    rank: int,
    size: Sizes | None = None,
    footprint: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Origins = 0,
    *,
    axes: Axes = None,
) -> Any:
    """As `scipy.ndimage.rank_filter`."""
    rank = operator.index(rank)
    return _by_rank(lambda _: rank, input, size, footprint, output, mode, cval, origin, axes)


@remembered
def median_filter(
    input: Input,
    size: Sizes | None = None,
    footprint: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Origins = 0,
    *,
    axes: Axes = None,
) -> Any:
    """As `scipy.ndimage.median_filter`."""
    return _by_rank(lambda n: n // 2, input, size, footprint, output, mode, cval, origin, axes)


@remembered
def percentile_filter(
    input: Input,
    percentile: float,
    size: Sizes | None = None,
    footprint: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Origins = 0,
    *,
    axes: Axes = None,
) -> Any:
    """As `scipy.ndimage.percentile_filter`."""
    if not -100 <= percentile <= 100:
        raise RuntimeError(f"invalid percentile {percentile}: it must be from -100 to 100")
    share = percentile + 100.0 if percentile < 0 else percentile

    def rank(count: int) -> int:
        return min(int(float(count) * share / 100), count - 1)

    return _by_rank(rank, input, size, footprint, output, mode, cval, origin, axes)


@remembered
def minimum_filter(
    input: Input,
    size: Sizes | None = None,
    footprint: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Origins = 0,
    *,
    axes: Axes = None,
) -> Any:
    """As `scipy.ndimage.minimum_filter`."""
    call, x = begin(input, output)
    least = pick(x, LEAST, window_of(x, size, footprint, None, mode, cval, origin, axes))
    return call.give(converted(least, dtype_for(output, x)), output)


@remembered
def maximum_filter(
    input: Input,
    size: Sizes | None = None,
    footprint: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Origins = 0,
    *,
    axes: Axes = None,
) -> Any:
    """As `scipy.ndimage.maximum_filter`."""
    call, x = begin(input, output)
    greatest = pick(x, GREATEST, window_of(x, size, footprint, None, mode, cval, origin, axes))
    return call.give(converted(greatest, dtype_for(output, x)), output)


@remembered
def minimum_filter1d(
    input: Input,
    size: int,
    axis: int = -1,
    output: Output = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: int = 0,
) -> Any:
    """As `scipy.ndimage.minimum_filter1d`."""
    return _along_line(LEAST, input, size, axis, output, mode, cval, origin)


@remembered
def maximum_filter1d(
    input: Input,
    size: int,
    axis: int = -1,
    output: Output = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: int = 0,
) -> Any:
    """As `scipy.ndimage.maximum_filter1d`."""
    return _along_line(GREATEST, input, size, axis, output, mode, cval, origin)


def _along_line(
    rank: int,
    input: Input,
    size: int,
    axis: int,
    output: Output,
    mode: str,
    cval: float,
    origin: int,
) -> Any:
    call, x = begin(input, output)
    check_real(x)
    axis, size = x.axis(axis), checked_size(size)
    window = Window([axis], [size], [checked_origin(origin, size)], [boundary_of(mode)], cval)
    return call.give(converted(pick(x, rank, window), dtype_for(output, x)), output)


def _by_rank(
    rank_among: Callable[[int], int],
    input: Input,
    size: Sizes | None,
    footprint: ArrayLike | None,
    output: Output,
    mode: Modes,
    cval: float,
    origin: Origins,
    axes: Axes,
) -> Any:
    call, x = begin(input, output)
    window = _window(x, size, footprint, mode, cval, origin, axes_of(x, axes))
    rank, count = rank_among(window.count), window.count
    if not -count <= rank < count:
        raise RuntimeError(f"rank not within filter footprint size: it is {rank} of {count}")
    rank = GREATEST if rank == count - 1 else LEAST if rank == -count else rank
    if rank not in (LEAST, GREATEST):
        # A median of medians is no median, so there is one boundary for all axes.
        window = replace(window, boundaries=[boundary_of(mode)] * len(window.axes))
    return call.give(converted(pick(x, rank, window), dtype_for(output, x)), output)


def _window(
    x: Data,
    size: Sizes | None,
    footprint: ArrayLike | None,
    mode: Modes,
    cval: float,
    origin: Origins,
    axes: list[int],
) -> Window:
    """Unlike for a minimum filter, even the sizes of a box are in the order of the input's axes."""
    check_real(x)
    warn_if_both(size, footprint)
    if footprint is not None:
        members = np.asarray(to_host(footprint), bool)
        if not members.any():
            raise RuntimeError("rank not within filter footprint size, which is 0")
        if not members.all():
            return shaped(x, members, mode, cval, origin, axes)
        sizes = list(members.shape)
    elif size is not None:
        sizes = [*map(operator.index, for_each(axes, size))]
        if min(sizes, default=0) < 0:
            raise ValueError(f"the sizes {sizes} must not be negative")
    else:
        raise RuntimeError("no footprint or filter size provided")
    in_order, origins = placed("footprint", sizes, x, axes, origin)
    modes = dict(zip(axes, for_each(axes, mode), strict=True))
    return box(in_order, sizes, [modes[axis] for axis in in_order], cval, origins)
