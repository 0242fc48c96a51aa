"""Short-time spectra, and their reference from the definition.

The `kind` of a spectrum is "stft", "power" for its squared magnitudes, or "welch" for their mean.
"""

import numpy as np
import scipy.signal

from tests.harness import fourier
from tests.harness.windows import assert_norm_close, enums, extended, in_double, packed

KINDS = ["stft", "power", "welch"]
# A square has twice the relative error.
POWER_BOUNDS = {bits: 2 * bound for bits, bound in fourier.BOUNDS.items()}


def step(kind, window, detrend=None, boundary=None, **fields):
    segments = {"window": packed(window)} | enums(detrend=detrend, boundary=boundary) | fields
    if kind == "welch":
        return {"welch": {"segments": segments}}
    return {"stft": {"segments": segments, "power": kind == "power"}}


def segments_of(x, length, hop, boundary, pad_end):
    """Of the last axis, which then runs over them."""
    if boundary:
        x = extended(x, {-1: (length // 2, length // 2)}, boundary)
    starts = np.arange(0, x.shape[-1] - length + 1, hop)
    covered = starts[-1] + length if starts.size else 0
    if pad_end and covered < x.shape[-1]:
        starts = np.append(starts, starts.size * hop)
    return extended(x, {-1: (0, length + hop * pad_end)}, "zero")[
        ..., np.add.outer(starts, np.arange(length))
    ]


def reference(
    x,
    kind,
    window,
    hop=None,
    fft_length=None,
    axis=-1,
    detrend="none",
    two_sided=False,
    boundary=None,
    pad_end=False,
    scale=1,
):
    axis, n = axis % x.ndim, fft_length or window.size
    signals = np.moveaxis(in_double(x), axis, -1)
    segments = segments_of(signals, window.size, hop or (window.size + 1) // 2, boundary, pad_end)
    if detrend != "none" and segments.size:
        segments = scipy.signal.detrend(segments, type=detrend)
    spectra = np.fft.fft(segments * in_double(window), n)
    if kind != "stft":
        spectra = abs(spectra) ** 2
    if x.dtype.kind != "c" and not two_sided:
        if kind != "stft":
            spectra[..., 1 : (n + 1) // 2] *= 2
        spectra = spectra[..., : n // 2 + 1]
    if kind == "welch":
        return scale * np.moveaxis(spectra.mean(-2), -1, axis)
    return scale * np.moveaxis(spectra, -2, axis)


def assert_right(actual, x, kind, window, **how):
    context = x.dtype, x.shape, kind, window.size, how
    assert actual.dtype == fourier.result_type(x, kind != "stft"), context
    expected = reference(x, kind, window, **how)
    # A segment may be all trend, and then only rounding errors remain of it.
    with_trend = reference(x, kind, window, **how | {"detrend": "none"})
    scale = max(expected, with_trend, key=np.linalg.norm)
    bounds = fourier.BOUNDS if kind == "stft" else POWER_BOUNDS
    assert_norm_close(actual, expected, bounds, context, scale)


def check(service, x, kind, window, **how):
    assert_right(service.apply(x, **step(kind, window, **how)), x, kind, window, **how)
