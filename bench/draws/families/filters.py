"""Convolutions, rank filters, resampling and recursive filters."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from bench import designs
from bench.draws.case import Case, Routine, SciPy, Torch
from bench.draws.dice import NUMBERS, REALS, Dice, along, by, float_type

# The sides of a mask and of a rank filter's window, by the number of their axes.
MASK_SIDES = {
    1: [3, 5, 9, 15, 31, 63, 127, 255, 1023, 10_001],
    2: [3, 5, 7, 11, 15, 31, 63, 127],
    3: [3, 5, 7, 15],
}
MEDIAN_SIDES = {1: [3, 5, 9, 31, 101], 2: [3, 5, 7], 3: [3]}
EXTREME_SIDES = {1: [3, 9, 31, 301], 2: [3, 5, 15, 31], 3: [3, 5, 9]}
RATES = [(1, 2), (1, 4), (1, 10), (2, 1), (3, 2), (2, 3), (160, 147)]
# Sums of such integers stay exact through an FFT in doubles.
CONVOLVED_BITS = 16
# SciPy and CuPy compare integers as doubles.
RANKED_BITS = 52
SHORTEST_AXIS = 8


def windowed(
    dice: Dice, types: Sequence[str], sides: dict[int, list[int]], bits: int
) -> tuple[Any, tuple[int, ...], list[int]]:
    """Data, the axes along which a window slides, and its odd sides, which fit those."""
    count = dice.pick([1, 1, 2, 2, 3])
    x = dice.data(types, axes=count, length=SHORTEST_AXIS, bits=bits)
    axes, side = dice.axes(x, count, SHORTEST_AXIS), dice.pick(sides[count])
    fits = [max(each for each in sides[count] if each <= x.shape[axis]) for axis in axes]
    return x, axes, [min(side, each) for each in fits]


def on_all_axes(x: Any, axes: Sequence[int], sides: Sequence[int]) -> list[int]:
    return [sides[axes.index(axis)] if axis in axes else 1 for axis in range(x.ndim)]


def as_batch(x: Any, axes: Sequence[int], routine: Callable[[Any], Any]) -> Any:
    """PyTorch's layers take a batch of one channel, and work along the last axes."""
    last = tuple(range(-len(axes), 0))
    x = x.movedim(axes, last)
    return routine(x.reshape(-1, 1, *x.shape[last[0] :])).reshape(x.shape).movedim(last, axes)


def with_nan_confined(linear: Routine) -> Routine:
    """An FFT, or taps that are padded with zeros, would spread NaN past its windows."""

    def reference(on: SciPy, x: Any, taps: Any) -> Any:
        xp = on.xp
        if x.dtype.kind in "iu" or not (missing := xp.isnan(x)).any():
            return linear(on, x, taps)
        real = on._replace(dtype=np.dtype(np.float64))
        reached = linear(real, missing.astype(np.float64), xp.ones(taps.shape)) > 0.5
        return xp.where(reached, np.nan, linear(on, xp.where(missing, 0, x), taps))

    return reference


def dense(dice: Dice) -> Case:
    """The weights are positive, so that constant data does not cancel."""
    x, axes, sides = windowed(dice, NUMBERS, MASK_SIDES, CONVOLVED_BITS)
    shape, reflects = on_all_axes(x, axes, sides), dice.chance(0.4)
    if x.dtype.kind in "iu" and dice.chance(0.5):
        mask = (1 + dice.below(4, *sides)).astype(x.dtype)
    else:
        own = x.dtype.kind == "c" and dice.chance(0.5)
        mask = dice.array(tuple(sides), x.dtype if own else np.float32, "narrow")

    def by_fft(routine: str, on: SciPy, x: Any, mask: Any) -> Any:
        whole = on.dtype.kind in "iu"
        floats = on._replace(dtype=np.dtype(np.float64)) if whole else on
        x, mask = floats.cast(x), floats.cast(mask).reshape(shape)
        if reflects:
            x = on.xp.pad(x, [(each // 2, each // 2) for each in shape], "symmetric")
        result = getattr(on.signal, routine)(x, mask, "valid" if reflects else "same", axes)
        return on.xp.rint(result) if whole else result

    def directly(on: SciPy, x: Any, mask: Any) -> Any:
        how = {"output": on.dtype, "mode": "reflect" if reflects else "constant"}
        if mask.ndim == 1:
            return on.ndimage.convolve1d(x, mask, axes[0], **how)
        return on.ndimage.convolve(x, mask.reshape(shape), **how)

    def in_torch(on: Torch, x: Any, mask: Any) -> Any:
        layer = getattr(on.torch.nn.functional, f"conv{mask.ndim}d")
        weight = mask.to(on.dtype).flip(list(range(mask.ndim)))[None, None]
        return as_batch(on.cast(x), axes, partial(layer, weight=weight, padding="same"))

    peers: dict[str, Routine] = {x: partial(by_fft, x) for x in ["fftconvolve", "oaconvolve"]}
    is_small = math.prod(sides) <= designs.MAX_DIRECT_TAPS
    boundary = "reflect" if reflects else "zero"
    return Case(
        f"convolve, {by(sides)} {mask.dtype} {along(axes)}, {boundary}",
        [x, mask],
        lambda x, mask: x.convolve(mask, boundary=boundary, axes=axes),
        peers | {"convolve": directly} if is_small else peers,
        in_torch if is_small and not reflects and mask.dtype.kind in "fc" else None,
        reference=with_nan_confined(peers["fftconvolve"]),
    )


def gaussian(dice: Dice) -> Case:
    x, axes, _ = windowed(dice, REALS, MASK_SIDES, CONVOLVED_BITS)
    sigmas = [designs.SIGMA if axis in axes else 0 for axis in range(x.ndim)]
    taps = dice.xp.asarray(designs.gaussian_taps(float_type(x)))
    return Case(
        f"Gaussian, sigma {designs.SIGMA} {along(axes)}",
        [x, taps],
        lambda x, taps: x.convolve_separable([taps] * len(axes), boundary="reflect", axes=axes),
        {"gaussian_filter": lambda on, x, _: on.ndimage.gaussian_filter(x, sigmas, 0, on.dtype)},
    )


def convolution(dice: Dice) -> Case:
    return dense(dice) if dice.chance(0.85) else gaussian(dice)


def rank_filter(dice: Dice) -> Case:
    op = dice.pick(["median", "median", "minimum", "maximum"])
    name = f"{op}_filter"
    x, axes, sides = windowed(
        dice, REALS, MEDIAN_SIDES if op == "median" else EXTREME_SIDES, RANKED_BITS
    )

    def peer(on: SciPy, x: Any) -> Any:
        return getattr(on.ndimage, name)(x, on_all_axes(x, axes, sides))

    def reference(on: SciPy, x: Any) -> Any:
        """The peers leave NaN's rank undefined. To us it is the largest, but wins a minimum."""
        if x.dtype.kind in "iu":
            return peer(on, x)
        extreme = -1e300 if op == "minimum" else 1e300
        result = peer(on, on.xp.where(on.xp.isnan(x), extreme, x))
        return on.xp.where(result == extreme, np.nan, result)

    def by_pooling(on: Torch, x: Any) -> Any:
        """A reflection repeats only what the window has already, so PyTorch's padding agrees."""
        layer = getattr(on.torch.nn.functional, f"max_pool{len(axes)}d")
        pool = partial(layer, kernel_size=sides, stride=1, padding=[n // 2 for n in sides])
        return as_batch(x, axes, pool) if op == "maximum" else as_batch(-x, axes, pool).neg_()

    return Case(
        f"{op} filter, {by(sides)} {along(axes)}",
        [x],
        lambda x: getattr(x, name)(sides, axes=axes),
        {name: peer},
        by_pooling if op != "median" and x.dtype.kind not in "iu" else None,
        reference=reference,
        exact=True,
    )


def resampling(dice: Dice) -> Case:
    x = dice.data(NUMBERS, length=64)
    axis, (up, down) = dice.axis(x, 64), dice.pick(RATES)

    def peer(on: SciPy, x: Any, taps: Any) -> Any:
        return on.signal.upfirdn(taps, on.cast(x), up, down, axis)

    return Case(
        f"resample by {up}/{down} {along(axis)}",
        [x, dice.xp.asarray(designs.resampling_taps(up, down))],
        lambda x, taps: x.resample(taps, up, down, axis=axis),
        {"upfirdn": peer},
        reference=with_nan_confined(peer),
    )


def iir(dice: Dice) -> Case:
    x = dice.data(NUMBERS, length=64)
    axis, order, zero_phase = dice.axis(x, 64), dice.pick([2, 4, 8]), dice.chance(0.25)
    sections, name = designs.lowpass(order), "sosfiltfilt" if zero_phase else "sosfilt"
    return Case(
        f"{name}, order {order} {along(axis)}",
        [x, dice.xp.asarray(sections)],
        lambda x, _: x.iir(sections, axis=axis, zero_phase=zero_phase),
        {name: lambda on, x, sos: getattr(on.signal, name)(sos, on.cast(x), axis)},
    )
