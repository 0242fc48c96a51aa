"""From spectra over time back to a signal."""

import math
from typing import Any

import numpy as np

from gpulane._expr.chain import chain, where
from gpulane._rpc.arrays import Array
from gpulane._scipy.call import Call, Input
from gpulane._scipy.data import Data, in_floats, precision_of, promoted
from gpulane._scipy.library import warn
from gpulane._scipy.recipes import remembered
from gpulane.signal._segments import (
    checked_length,
    fft_length_for,
    gain_of,
    hop_for,
    scaling_of_stft,
    weights_of,
)

# A sample is lost where the squares of the windows over it sum to no more than this.
_LEAST_COVER = 1e-10


@remembered
def istft(
    Zxx: Input,
    fs: float = 1.0,
    window: Any = "hann",
    nperseg: int | None = None,
    noverlap: int | None = None,
    nfft: int | None = None,
    input_onesided: bool = True,
    boundary: bool = True,
    time_axis: int = -1,
    freq_axis: int = -2,
    scaling: str = "spectrum",
) -> tuple[Array, Any]:
    """As `scipy.signal.istft`."""
    call = Call(Zxx)
    spectra, axis = _by_segment(call.take(Zxx), int(time_axis), int(freq_axis))
    length, fft_length = _lengths(spectra.length(-1), nperseg, nfft, input_onesided)
    hop, weights = hop_for(length, noverlap), weights_of(window, length)
    if len(weights) != length:
        raise ValueError(f"window must have length of {length}, not {len(weights)}")
    gain = math.sqrt(gain_of(weights, fs, scaling_of_stft(scaling)))
    count, margin = spectra.length(-2), length // 2 if boundary else 0
    if not _covers(weights, hop, count, margin):
        hint = "" if boundary else " Possibly due to missing boundary"
        warn(f"NOLA condition failed, STFT may not be invertible.{hint}")

    precision, shape = precision_of(spectra.dtype), (*spectra.shape[:-1], length)
    pieces = spectra.fft(lengths=fft_length, inverse=True, real=bool(input_onesided))[..., :length]
    weighted = pieces * (gain * weights).astype(precision)
    sums = _overlapped(Data(weighted, precision if input_onesided else spectra.dtype, shape), hop)
    squares = chain(np.square(weights).astype(precision)).broadcast_to((count, length))
    cover = _overlapped(Data(squares, precision, (count, length)), hop)
    signal = sums.like(sums / where(cover > _LEAST_COVER, cover, 1))
    signal = signal.part(-1, margin, -margin or None).moved(-1, axis)
    return np.arange(signal.length(0)) / fs, call.give(signal)


def _by_segment(spectra: Data, time_axis: int, freq_axis: int) -> tuple[Data, int]:
    """Complex, and with the times and the frequencies last. Also the axis of the signals."""
    if spectra.ndim < 2:
        raise ValueError("Input stft must be at least 2d!")
    last = [spectra.axis(time_axis), spectra.axis(freq_axis)]
    if last[0] == last[1]:
        raise ValueError("Must specify differing time and frequency axes!")
    arranged = spectra.arranged([axis for axis in range(spectra.ndim) if axis not in last] + last)
    dtype = promoted(in_floats(spectra.dtype), np.complex64)
    return arranged.astype(dtype), last[0] - (last[1] < last[0])


def _lengths(bins: int, nperseg: int | None, nfft: int | None, one_sided: bool) -> tuple[int, int]:
    """That of a segment, and that of its transform."""
    implied = 2 * (bins - 1) if one_sided else bins
    length = checked_length(implied if nperseg is None else nperseg)
    if nfft is None:
        nfft = length if one_sided and length == implied + 1 else implied
    return length, fft_length_for(length, nfft)


def _overlapped(pieces: Data, hop: int) -> Data:
    """The sum of the pieces along the last two axes, each a hop later than the one before."""
    *batch, count, length = pieces.lengths()
    layers = math.ceil(length / hop)
    span = (count + layers - 1) * hop
    # Layer i has hop i of every piece. Read back in rows a hop shorter, it moves on by i hops.
    hops = pieces.pad([(0, layers), (0, layers * hop - length)], axes=[-2, -1])
    first = len(batch)
    stacked = hops.reshape([*batch, count + layers, layers, hop]).transpose(
        [*range(first), first + 1, first, first + 2]
    )
    skewed = stacked.reshape([*batch, layers * (span + hop)])[..., : layers * span]
    sums = Data(skewed.reshape([*batch, layers, span]).sum(-2), pieces.dtype, (*batch, span))
    return sums.part(-1, 0, (count - 1) * hop + length)


def _covers(window: Array, hop: int, count: int, margin: int) -> bool:
    """Whether so many windows cover every sample. More than a few only repeat the pattern."""
    count = min(count, 2 * math.ceil(len(window) / hop) + 1)
    cover = np.zeros(max(count - 1, 0) * hop + len(window))
    for start in range(0, count * hop, hop):
        cover[start : start + len(window)] += np.square(window)
    return bool(np.all(cover[margin : len(cover) - margin] > _LEAST_COVER))
