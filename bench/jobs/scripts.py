"""Four whole jobs. Each is written once, for gpulane, CuPy and SciPy alike.

NumPy's own functions, such as `np.percentile`, run in the library of the arrays that they get.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.signal

from tests.harness.service import Array

SEED = 0


class Library(NamedTuple):
    xp: Any
    ndimage: Any
    signal: Any
    fetch: Callable[[Any], Array]


class Job(NamedTuple):
    name: str
    # It makes inputs of so many bytes in all.
    inputs: Callable[[int], list[Array]]
    script: Callable[..., list[Any]]
    # The relative L2 error that rounding explains.
    tolerance: float = 1e-4

    def run(self, library: Library, inputs: list[Array]) -> list[Array]:
        results = self.script(library, *map(library.xp.asarray, inputs))
        return [library.fetch(each) for each in results]


def volume_shape(count: int) -> tuple[int, int, int]:
    side = 1 << math.ceil(math.log2(count) / 3)
    return count // side**2, side, side


def stack(size: int) -> list[Array]:
    return [np.random.default_rng(SEED).integers(100, 4096, volume_shape(size // 2), np.uint16)]


def find_spots(on: Library, stack: Any) -> list[Any]:
    denoised = on.ndimage.median_filter(stack[2:-2, 8:-8, 8:-8], 3)
    smooth = on.ndimage.gaussian_filter(on.xp.asarray(denoised, dtype=np.float32), 1.5)
    spots = on.ndimage.white_tophat(smooth, 9)
    return [spots > np.percentile(spots, 99)]


def blurred_volume(size: int) -> list[Array]:
    bell = scipy.signal.windows.gaussian(15, 2.5)
    mask = bell[:, None, None] * bell[:, None] * bell
    volume = 1 + np.random.default_rng(SEED).random(volume_shape(size // 4), np.float32)
    return [volume, (mask / mask.sum()).astype(np.float32)]


def deconvolve(on: Library, observed: Any, mask: Any) -> list[Any]:
    estimate, mirrored = observed, on.xp.flip(mask)
    for _ in range(10):
        ratio = observed / on.signal.fftconvolve(estimate, mask, "same")
        estimate = estimate * on.signal.fftconvolve(ratio, mirrored, "same")
    return [estimate]


# In turns for each sample.
CARRIER, TONE, DEVIATION = 0.1, 0.0005, 0.01
DEEMPHASIS = scipy.signal.butter(1, 0.02, output="sos").astype(np.float32)


def radio_samples(size: int) -> list[Array]:
    """A station that sends one tone, in noise."""
    time = np.arange(size // 8)
    phase = 2 * np.pi * CARRIER * time + DEVIATION / TONE * np.sin(2 * np.pi * TONE * time)
    noise = np.random.default_rng(SEED).standard_normal(size // 4, np.float32).view(np.complex64)
    return [np.exp(1j * phase).astype(np.complex64) + noise / 10]


def receive(on: Library, samples: Any) -> list[Any]:
    xp = on.xp
    # float32 could not count the samples, but it holds what is left of a turn.
    turns = xp.arange(samples.shape[0], dtype=np.float64) * CARRIER % 1
    mixed = samples * xp.exp(xp.asarray(turns, dtype=np.float32) * (-2j * math.pi))
    station = on.signal.decimate(mixed, 10, ftype="fir")
    change = station[1:] * xp.conj(station[:-1])
    sound = on.signal.sosfilt(xp.asarray(DEEMPHASIS), xp.atan2(xp.imag(change), xp.real(change)))
    return [on.signal.welch(sound, nperseg=1024)[1]]


KEYS = 1000


def records(size: int) -> list[Array]:
    random = np.random.default_rng(SEED)
    keys = random.integers(0, KEYS, size // 8, np.int32)
    return [keys, random.standard_normal(size // 8, np.float32) + keys.astype(np.float32) / KEYS]


def summarise(on: Library, keys: Any, values: Any) -> list[Any]:
    sums, counts = (np.histogram(keys, KEYS, (0, KEYS), weights=x)[0] for x in [values, None])
    return [
        np.quantile(values, [0.01, 0.25, 0.5, 0.75, 0.99]),
        np.histogram(values, 256, (-8, 8))[0],
        sums / counts,
        on.xp.sort(values)[-100:],
    ]


JOBS = [
    # Rounding decides a few of the voxels that lie at the threshold.
    Job("Spots in a uint16 stack", stack, find_spots, tolerance=0.02),
    Job("Richardson-Lucy", blurred_volume, deconvolve),
    Job("FM radio", radio_samples, receive),
    Job("Keys and values", records, summarise),
]
