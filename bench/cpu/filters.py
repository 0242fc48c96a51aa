"""The CPU device's filters and spectra beside SciPy's, in one process and so on the same cores."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.fft
from scipy import ndimage, signal

from bench import designs
from bench.cpu.operations import COLUMNS, SIDE, compare, random
from bench.report import Table
from tests.harness.convolve_step import step
from tests.harness.service import Array, Fields, pack

COUNT = SIDE * SIDE
IMAGE, VOLUME = (SIDE, SIDE), (64, 256, 256)
# SciPy's rank filters take many seconds on an image of full size.
SMALL_IMAGE, SMALL_VOLUME = (512, 512), (16, 128, 128)
PRIME = 1_000_003
TARGET = 1.0


class Case(NamedTuple):
    name: str
    x: Array
    how: Fields
    peers: dict[str, Callable[[], Array]]
    # The relative L2 difference that rounding explains, ours and the peer's together.
    tolerance: float = 4e-6


def complex_random(*shape: int) -> Array:
    return random((*shape[:-1], 2 * shape[-1])).view(np.complex64)


def by(*lengths: int) -> str:
    return " x ".join(f"{each:,}" for each in lengths)


def convolutions() -> Iterator[Case]:
    volume, radio = random(VOLUME), complex_random(COUNT)
    pairs = [(volume, random((side,) * 3)) for side in [3, 7, 15]]
    pairs += [(radio, complex_random(taps)) for taps in [15, 127]]
    for x, mask in pairs:
        peers: dict[str, Callable[[], Array]] = {
            routine.__name__: partial(routine, x, mask, "same")
            for routine in [signal.fftconvolve, signal.oaconvolve]
        }
        if mask.size <= 27:
            peers["convolve"] = partial(ndimage.convolve, x, mask, mode="constant")
        yield Case(f"convolve {x.dtype}, {by(*mask.shape)}", x, step(mask=pack(mask)), peers)
    blur = partial(ndimage.gaussian_filter, volume, designs.SIGMA)
    yield Case("3-D Gaussian", volume, designs.gaussian_step(3), {"gaussian_filter": blur})


def rank_filter(op: str, x: Array, window: int | Array, called: str = "") -> Case:
    routine = {
        "median": ndimage.median_filter,
        "min": ndimage.minimum_filter,
        "max": ndimage.maximum_filter,
    }[op]
    if isinstance(window, int):
        called, peer = by(*[window] * x.ndim), partial(routine, x, window)
    else:
        peer = partial(routine, x, footprint=window)
    name = f"{op} filter, {called}, on {by(*x.shape)} {x.dtype}"
    return Case(name, x, designs.rank_step(op, window), {routine.__name__: peer}, tolerance=0)


def rank_filters() -> Iterator[Case]:
    line, image, small = random(COUNT), random(IMAGE), random(SMALL_IMAGE)
    counts = np.random.default_rng().integers(0, 1 << 16, SMALL_IMAGE, np.uint16)
    yield from (rank_filter("median", line, size) for size in [3, 9, 101, 10_001])
    yield from (rank_filter("median", small, size) for size in [3, 5, 7])
    yield from (rank_filter("median", counts, size) for size in [3, 15, 31])
    yield rank_filter("median", counts.astype(np.uint8), 3)
    yield rank_filter("median", random(SMALL_VOLUME), 3)
    yield rank_filter("median", small, designs.cross(3), "a cross of 5")
    yield rank_filter("median", small, designs.disk(7), "a disk of radius 7")
    yield from (rank_filter("max", line, size) for size in [3, 1001])
    yield from (rank_filter("max", image, size) for size in [3, 31, 301])
    yield rank_filter("max", random(VOLUME), 5)
    yield rank_filter("min", image, designs.cross(3), "a cross of 5")
    yield rank_filter("min", image, designs.disk(7), "a disk of radius 7")


def resamplings() -> Iterator[Case]:
    sound = random(COUNT)
    for x, up, down in [(sound, 160, 147), (sound, 4, 1), (complex_random(COUNT), 1, 10)]:
        taps = designs.resampling_taps(up, down)
        peer = partial(signal.upfirdn, taps, x, up, down)
        how = designs.resample_step(taps, up, down)
        yield Case(f"resample {x.dtype} by {up}/{down}", x, how, {"upfirdn": peer})


def recursive_filters() -> Iterator[Case]:
    """SciPy computes in float32, and we in float64."""
    line, lines = random(COUNT), random((1024, COUNT // 1024))
    for name, x, order, axis in [
        ("one signal", line, 2, -1),
        ("one signal", line, 8, -1),
        ("1,024 rows", lines, 8, -1),
        ("4,096 columns", lines, 8, 0),
    ]:
        sections = designs.lowpass(order)
        how, peer = (
            designs.iir_step(sections, axis=axis),
            partial(signal.sosfilt, sections, x, axis),
        )
        yield Case(f"IIR of order {order}, {name}", x, how, {"sosfilt": peer})
    sections = designs.lowpass(8)
    how = designs.iir_step(sections, zero_phase=True)
    both_ways = {"sosfiltfilt": lambda: signal.sosfiltfilt(sections, line).astype(np.float32)}
    yield Case("IIR of order 8, zero phase", line, how, dict(both_ways))


def transforms() -> Iterator[Case]:
    for routine, x, fields in [
        (scipy.fft.fft, complex_random(COUNT), {}),
        (scipy.fft.fft, complex_random(PRIME), {}),
        (scipy.fft.fft, complex_random(COUNT // 64, 64), {}),
        (scipy.fft.fft, complex_random(COUNT // 1024, 1024), {}),
        (scipy.fft.fft, complex_random(COUNT // 1024, 1000), {}),
        (scipy.fft.fft, complex_random(COUNT // 1024, 1009), {}),
        (scipy.fft.fft2, complex_random(*IMAGE), {"axes": [0, 1]}),
        (scipy.fft.rfft, random(COUNT), {"real": True}),
        (scipy.fft.rfft, random((COUNT // 1024, 1024)), {"real": True}),
        (scipy.fft.rfft2, random(IMAGE), {"real": True, "axes": [0, 1]}),
        (scipy.fft.irfft, complex_random(COUNT // 2 + 1), {"real": True, "inverse": True}),
    ]:
        name = routine.__name__
        yield Case(f"{name}, {by(*x.shape)}", x, {"fft": fields}, {name: partial(routine, x)})


def spectra() -> Iterator[Case]:
    x = random(COUNT)

    def stft(window: Array, hop: int) -> Array:
        cut = {"nperseg": window.size, "noverlap": window.size - hop}
        return np.transpose(signal.stft(x, window=window, boundary=None, padded=False, **cut)[2])

    def welch(window: Array) -> Array:
        return np.asarray(signal.welch(x, window=window)[1])

    for length in [64, 1024, 4096]:
        window, hop = designs.hann(length), length // 4
        name = f"STFT, {length:,} by hops of {hop:,}"
        yield Case(name, x, designs.stft_step(window, hop), {"stft": partial(stft, window, hop)})
        # SciPy adds the segments up in float32.
        peers: dict[str, Callable[[], Array]] = {"welch": partial(welch, window)}
        yield Case(f"Welch, {length:,}", x, designs.welch_step(window), peers, tolerance=1e-4)


def run() -> bool:
    """Tells whether the targets were met."""
    cores = len(os.sched_getaffinity(0))
    print(f"\nThe CPU device on {cores} cores. Milliseconds for {COUNT:,} elements, unless stated.")
    table = Table(*COLUMNS, words=3)
    kinds = [convolutions, rank_filters, resamplings, recursive_filters, transforms, spectra]
    with scipy.fft.set_workers(cores):
        for name, x, how, peers, tolerance in (case for kind in kinds for case in kind()):
            compare(table, name, x, how, peers, TARGET, tolerance)
    return table.all_met
