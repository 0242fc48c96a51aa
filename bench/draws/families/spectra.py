"""Fourier transforms, and the spectra of segments."""

from typing import Any

import numpy as np

from bench import designs
from bench.draws.case import Case, SciPy, Torch
from bench.draws.checks import TOLERANCES
from bench.draws.dice import COMPLEX, NUMBERS, REALS, Dice, along, float_type

TRANSFORMS = {"fftn": COMPLEX, "ifftn": COMPLEX, "rfftn": REALS, "irfftn": COMPLEX}
SEGMENTS = [64, 256, 400, 1024, 4096]


def fft(dice: Dice) -> Case:
    name, count = dice.pick([*TRANSFORMS, "fftn", "rfftn"]), dice.pick([1, 1, 1, 2, 2, 3])
    x = dice.data(TRANSFORMS[name], axes=count, length=8)
    axes = dice.axes(x, count, 8)
    if name == "irfftn":
        # One frequency past a round length gives a round signal. The libraries differ on the
        # imaginary parts that no real signal's spectrum has, so there are none at the ends.
        x = dice.xp.pad(x, [(0, int(axis == axes[-1])) for axis in range(x.ndim)])
        x[(*[slice(None)] * axes[-1], 0)] = 0
    return Case(
        f"{name} {along(axes)}",
        [x],
        lambda x: x.fft(axes, inverse=name.startswith("i"), real="r" in name),
        {name: lambda on, x: getattr(on.fft, name)(on.cast(x), axes=axes)},
        lambda on, x: getattr(on.torch.fft, name)(on.cast(x), dim=axes),
    )


def stft(dice: Dice, x: Any, axis: int, window: Any) -> Case:
    length, one_sided = window.size, x.dtype.kind != "c"
    hop = length // dice.pick([2, 4])

    def peer(on: SciPy, x: Any, window: Any) -> Any:
        cut = {"nperseg": length, "noverlap": length - hop, "boundary": None, "padded": False}
        rest = {"window": on.cast(window), "return_onesided": one_sided, "axis": axis}
        return on.signal.stft(on.cast(x), **cut, **rest)[2].swapaxes(axis, -1)

    def in_torch(on: Torch, x: Any, window: Any) -> Any:
        x = on.cast(x).movedim(axis, -1)
        how = {"window": on.cast(window), "center": False, "return_complex": True}
        spectra = on.torch.stft(x.reshape(-1, x.shape[-1]), length, hop, **how).mT
        return spectra.reshape(*x.shape[:-1], *spectra.shape[1:]).movedim(-2, axis)

    return Case(
        f"STFT, {length:,} by hops of {hop:,} {along(axis)}",
        [x, window],
        lambda x, window: x.stft(window, hop, axis=axis),
        {"stft": peer},
        in_torch,
    )


def welch(dice: Dice, x: Any, axis: int, window: Any) -> Case:
    # Less its mean, a segment of sorted data is little more than that mean's rounding error.
    detrend = "none" if dice.kind == "sorted" else "constant"
    scale = 1 / float(np.square(designs.hann(window.size, np.float64)).sum())
    # For constant data the right answer is zero, and any other is the power of that rounding error.
    floor = (
        TOLERANCES[window.dtype.name] * abs(x.ravel()[0].item()) ** 2
        if dice.kind == "constant"
        else 0
    )

    def peer(on: SciPy, x: Any, window: Any) -> Any:
        how = {"detrend": detrend != "none" and detrend, "return_onesided": x.dtype.kind != "c"}
        weights = on.cast(window)
        return on.signal.welch(on.cast(x), window=weights, nperseg=window.size, axis=axis, **how)[1]

    return Case(
        f"Welch, {window.size:,} {along(axis)}",
        [x, window],
        lambda x, window: x.welch(window, axis=axis, detrend=detrend, scale=scale),
        {"welch": peer},
        scale=floor,
    )


def spectrum(dice: Dice) -> Case:
    length = dice.pick(SEGMENTS)
    x = dice.data(NUMBERS, length=2 * length)
    window = dice.xp.asarray(designs.hann(length, float_type(x)))
    return dice.pick([stft, welch])(dice, x, dice.axis(x, 2 * length), window)
