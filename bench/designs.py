"""The filters that the benchmarks of both devices apply, and the steps that ask for them."""

from typing import Any

import numpy as np
import scipy.signal
from numpy.typing import DTypeLike

from tests.harness.service import Array, Fields, pack

SEGMENT, HOP = 1024, 256
SIGMA = 2
# Past this many taps, direct peers take seconds and cannot be the fastest.
MAX_DIRECT_TAPS = 7**3


def gaussian_taps(dtype: DTypeLike = np.float32) -> Array:
    """Those of scipy.ndimage.gaussian_filter, which ends them at four sigmas."""
    taps: Array = scipy.signal.windows.gaussian(8 * SIGMA + 1, SIGMA)
    return np.asarray(taps / taps.sum(), dtype)


def resampling_taps(up: int, down: int) -> Array:
    """Those of scipy.signal.resample_poly."""
    rate = max(up, down)
    taps: Array = scipy.signal.firwin(20 * rate + 1, 1 / rate, window=("kaiser", 5.0))
    return (up * taps).astype(np.float32)


def lowpass(order: int) -> Array:
    """Sections that float32 holds exactly, so that a peer may compute in that type."""
    sections: Array = scipy.signal.butter(order, 0.2, output="sos")
    return sections.astype(np.float32)


def hann(length: int = SEGMENT, dtype: DTypeLike = np.float32) -> Array:
    """Its sum is 1, so that SciPy's stft scales by nothing."""
    window: Array = scipy.signal.get_window("hann", length)
    return np.asarray(window / window.sum(), dtype)


def disk(radius: int) -> Array:
    rows, columns = np.ogrid[-radius : radius + 1, -radius : radius + 1]
    return np.asarray(rows**2 + columns**2 <= radius**2)


def cross(length: int) -> Array:
    middle = np.arange(length) == length // 2
    return np.asarray(middle[:, None] | middle)


def gaussian_step(ndim: int) -> Fields:
    factors = [pack(gaussian_taps())] * ndim
    return {"convolve": {"factors": factors, "boundary": "BOUNDARY_REFLECT"}}


def rank_step(op: str, window: int | Array) -> Fields:
    """The window is a box's length along every axis, or a footprint."""
    if isinstance(window, int):
        fields: Fields = {"sizes": [window]}
    else:
        fields = {"sizes": window.shape, "footprint": window.ravel().tolist()}
    return {"rank_filter": {"op": f"REDUCTION_{op.upper()}", **fields}}


def resample_step(taps: Array, up: int, down: int) -> Fields:
    return {"resample": {"taps": pack(taps), "up": up, "down": down}}


def iir_step(sections: Array, **fields: Any) -> Fields:
    return {"iir": {"sos": sections.ravel().tolist(), **fields}}


def stft_step(window: Array, hop: int) -> Fields:
    return {"stft": {"segments": {"window": pack(window), "hop": hop}}}


def welch_step(window: Array) -> Fields:
    """With the defaults of scipy.signal.welch: a density, of segments less their means."""
    scale = 1 / np.square(window, dtype=np.float64).sum()
    segments = {"window": pack(window), "detrend": "DETREND_CONSTANT", "scale": scale}
    return {"welch": {"segments": segments}}
