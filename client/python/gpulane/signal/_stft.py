"""Spectra over time."""

import math
from typing import Any

import numpy as np

from gpulane._expr.chain import sequence
from gpulane._rpc.arrays import Array
from gpulane._scipy.call import Call, Input, flows
from gpulane._scipy.data import Data, precision_of, promoted
from gpulane._scipy.library import warn
from gpulane._scipy.recipes import remembered
from gpulane.signal._extension import BOUNDARIES, PAD_TYPES, extended
from gpulane.signal._segments import Segments, scaling_of_stft, window_for

_WAYS = {**PAD_TYPES, "zeros": "constant"}
_MODES = ["psd", "complex", "magnitude", "angle", "phase"]
# Programs filter SciPy's warnings by their words.
_TOO_SHORT = "nperseg = {0} is greater than input length  = {1}"


@remembered
def stft(
    x: Input,
    fs: float = 1.0,
    window: Any = "hann",
    nperseg: int | None = 256,
    noverlap: int | None = None,
    nfft: int | None = None,
    detrend: Any = False,
    return_onesided: bool = True,
    boundary: str | None = "zeros",
    padded: bool = True,
    axis: int = -1,
    scaling: str = "spectrum",
) -> tuple[Array, Any, Any]:
    """As `scipy.signal.stft`.

    For a signal that flows, the first axis runs over the times and the last over the frequencies,
    and the times are a chain.
    """
    scaling = scaling_of_stft(scaling)
    if boundary is not None and boundary not in _WAYS:
        raise ValueError(f"Unknown boundary option {boundary!r}, must be one of: {[*_WAYS, None]}")
    call = Call(x)
    if (signal := call.take(x)).is_empty:
        return _of_nothing(call, signal)
    axis, two_sided = signal.axis(int(axis)), _is_two_sided(signal, return_onesided)
    weights = window_for(window, nperseg, signal.shape[axis], _TOO_SHORT)
    segments = Segments.of(weights, noverlap, nfft, detrend, two_sided, fs, scaling)
    spectra = _with_ends(segments, signal, axis, boundary and _WAYS[boundary], padded)
    return _give(call, segments, spectra, axis, first_time=0 if boundary else len(weights) / 2)


@remembered
def spectrogram(
    x: Input,
    fs: float = 1.0,
    window: Any = ("tukey", 0.25),
    nperseg: int | None = None,
    noverlap: int | None = None,
    nfft: int | None = None,
    detrend: Any = "constant",
    return_onesided: bool = True,
    scaling: str = "density",
    axis: int = -1,
    mode: str = "psd",
) -> tuple[Array, Any, Any]:
    """As `scipy.signal.spectrogram`. A signal that flows is treated as by `stft`."""
    if mode not in _MODES:
        raise ValueError(f"unknown value for mode {mode}, must be one of {_MODES}")
    call = Call(x)
    if (signal := call.take(x)).is_empty:
        return _of_nothing(call, signal)
    axis, two_sided = signal.axis(int(axis)), _is_two_sided(signal, return_onesided)
    weights = window_for(window, nperseg, signal.shape[axis], _TOO_SHORT)
    overlap = len(weights) // 8 if noverlap is None else noverlap
    segments = Segments.of(weights, overlap, nfft, detrend, two_sided, fs, scaling)
    spectra = segments.spectra(signal, axis, power=mode == "psd")
    if mode == "magnitude":
        spectra = spectra.like(abs(spectra), precision_of(spectra.dtype))
    elif mode in ("angle", "phase"):
        angles = spectra.like(spectra.imag().atan2(spectra.real()), precision_of(spectra.dtype))
        spectra = _unwrapped(angles) if mode == "phase" else angles
    return _give(call, segments, spectra, axis, first_time=len(weights) / 2)


def _is_two_sided(x: Data, return_onesided: bool) -> bool:
    if return_onesided and x.is_complex:
        warn("Input data is complex, switching to return_onesided=False")
    return x.is_complex or not return_onesided


def _with_ends(segments: Segments, x: Data, axis: int, way: str | None, padded: bool) -> Data:
    """The step extends the signal itself where it can, since only then does it flow."""
    length, hop = len(segments.window), segments.hop
    own_ends = hop <= length or not padded
    if own_ends and (way is None or way == "constant" or (way in BOUNDARIES and not padded)):
        return segments.spectra(x, axis, boundary=way and BOUNDARIES[way], pad_end=padded)
    x = x.astype(promoted(x.dtype, np.float32))
    if way is not None:
        x = extended(x, axis, length // 2, way)
    missing = (length - x.length(axis)) % hop % length if padded else 0
    longer = x.resized(x.pad((0, missing), axes=axis), axis, lambda samples: samples + missing)
    return segments.spectra(longer, axis)


def _unwrapped(angles: Data) -> Data:
    """Along the last axis."""
    rise = angles - angles.pad((1, 0), "nearest", axes=-1)[..., :-1]
    turns = (rise < -math.pi).astype(angles.dtype) - (rise > math.pi)
    return angles.like(angles + math.tau * turns.scan("sum", -1))


def _give(
    call: Call, segments: Segments, spectra: Data, axis: int, first_time: float
) -> tuple[Array, Any, Any]:
    """The first time is in samples."""
    times: Any
    if (count := spectra.shape[axis]) is not None:
        times = (first_time + segments.hop * np.arange(count)) / segments.fs
    else:
        one_line = spectra[tuple(slice(None) if i == axis else 0 for i in range(spectra.ndim))]
        times = sequence(one_line, first_time, segments.hop, float) / segments.fs
    if count is not None or not flows(spectra):
        order = list(range(spectra.ndim))
        order[axis], order[-1] = order[-1], order[axis]
        spectra = spectra.arranged(order)
    return segments.frequencies(), times, call.give(spectra)


def _of_nothing(call: Call, x: Data) -> tuple[Array, Any, Any]:
    return np.empty(x.lengths()), np.empty(x.lengths()), call.give(Data.of(np.empty(x.lengths())))
