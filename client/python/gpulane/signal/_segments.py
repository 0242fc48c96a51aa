"""How SciPy's spectra cut a signal into segments, as the settings of the daemon's steps."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpulane._expr.steps import Detrend
from gpulane._gpu.device_array import to_host
from gpulane._rpc.arrays import Array, Dtype, accept
from gpulane._scipy.data import Data, precision_of, promoted
from gpulane._scipy.library import scipy_module, warn

_USUAL_LENGTH = 256

_DETRENDS: dict[str, Detrend] = {
    "constant": "constant",
    "c": "constant",
    "linear": "linear",
    "l": "linear",
}


@dataclass(frozen=True)
class Segments:
    window: Array
    hop: int
    fft_length: int
    detrend: Detrend
    two_sided: bool
    fs: float
    # What squared magnitudes are multiplied by.
    power_scale: float

    @staticmethod
    def of(
        window: Array,
        noverlap: int | None,
        nfft: int | None,
        detrend: Any,
        two_sided: bool,
        fs: float,
        scaling: str,
    ) -> Segments:
        fft_length, hop = fft_length_for(len(window), nfft), hop_for(len(window), noverlap)
        scale = 1 / gain_of(window, fs, scaling)
        return Segments(window, hop, fft_length, _detrend(detrend), two_sided, fs, scale)

    def frequencies(self) -> Array:
        listed = np.fft.fftfreq if self.two_sided else np.fft.rfftfreq
        return listed(self.fft_length, 1 / self.fs)

    def count(self, samples: int) -> int:
        return max((samples - len(self.window)) // self.hop + 1, 0)

    def spectra(self, x: Data, axis: int, *, power: bool = False, **ends: Any) -> Data:
        """`axis` runs over the segments, and a new last one over the frequencies.

        `ends` are the step's `boundary` and `pad_end`.
        """
        scale = self.power_scale if power else math.sqrt(self.power_scale)
        chain = x.stft(scale=scale, power=power, **self._settings(x, axis), **ends)
        added = len(self.window) // 2 * 2 if ends.get("boundary") else 0
        added += self.hop - 1 if ends.get("pad_end") else 0
        shape = x.resized(chain, axis, lambda length: self.count(length + added)).shape
        dtype = spectrum_dtype(x)
        return Data(chain, precision_of(dtype) if power else dtype, (*shape, self._bins))

    def mean_power(self, x: Data, axis: int) -> Data:
        """`axis` runs over the frequencies."""
        chain = x.welch(scale=self.power_scale, **self._settings(x, axis))
        shape = [self._bins if each == axis else n for each, n in enumerate(x.shape)]
        return Data(chain, precision_of(spectrum_dtype(x)), shape)

    @property
    def _bins(self) -> int:
        return self.fft_length if self.two_sided else self.fft_length // 2 + 1

    def _settings(self, x: Data, axis: int) -> dict[str, Any]:
        return {
            "window": self.window.astype(precision_of(spectrum_dtype(x))),
            "hop": self.hop,
            "fft_length": self.fft_length,
            "axis": axis,
            "detrend": self.detrend,
            "two_sided": self.two_sided,
        }


def spectrum_dtype(*signals: Data) -> Dtype:
    return promoted(np.complex64, *(each.dtype for each in signals))


def window_for(window: Any, nperseg: int | None, samples: int | None, warning: str) -> Array:
    """One that is named shrinks to fit the signal, with a warning that has both lengths."""
    length = None if nperseg is None else checked_length(nperseg)
    if _is_named(window):
        length = length or _USUAL_LENGTH
        if samples is not None and length > samples:
            warn(f"{warning.format(length, samples)}, using nperseg = {samples}")
            length = samples
    weights = weights_of(window, length)
    if samples is not None and len(weights) > samples:
        raise ValueError(f"window is longer than input signal: {len(weights)} against {samples}")
    if length not in (None, len(weights)):
        raise ValueError("value specified for nperseg is different from length of window")
    return weights


def weights_of(window: Any, length: int | None) -> Array:
    """The length is only for a window that is named."""
    if _is_named(window):
        window = scipy_module("signal").get_window(window, length)
    weights = accept(to_host(window))
    if weights.ndim != 1:
        raise ValueError(f"window must be 1-D, but has {weights.ndim} axes")
    if weights.imag.any():
        raise NotImplementedError("gpulane's windows are real, and this one is complex")
    return weights.real.astype(float)


def checked_length(nperseg: int) -> int:
    if int(nperseg) < 1:
        raise ValueError(f"Parameter nperseg={nperseg}: nperseg must be a positive integer")
    return int(nperseg)


def fft_length_for(length: int, nfft: int | None) -> int:
    if nfft is not None and nfft < length:
        raise ValueError(f"nfft must be greater than or equal to nperseg, which is {length}")
    return length if nfft is None else int(nfft)


def hop_for(length: int, noverlap: int | None) -> int:
    overlap = length // 2 if noverlap is None else int(noverlap)
    if overlap >= length:
        raise ValueError(f"noverlap must be less than nperseg, which is {length}")
    return length - overlap


def gain_of(window: Array, fs: float, scaling: str) -> float:
    """The factor by which the window raises a power spectrum, or a density."""
    if scaling not in ("spectrum", "density"):
        raise ValueError(f"scaling must be 'spectrum' or 'density', not {scaling!r}")
    if not fs > 0:
        raise ValueError(f"the sampling frequency fs={fs} must be positive")
    gain: float = window.sum() ** 2 if scaling == "spectrum" else fs * np.square(window).sum()
    return gain


def scaling_of_stft(scaling: str) -> str:
    """By the name that the other functions have for it."""
    if scaling not in ("spectrum", "psd"):
        raise ValueError(f"Parameter scaling={scaling!r} not in ['spectrum', 'psd']!")
    return "density" if scaling == "psd" else scaling


def _is_named(window: object) -> bool:
    return isinstance(window, str | tuple)


def _detrend(detrend: Any) -> Detrend:
    if callable(detrend):
        raise NotImplementedError(
            "the daemon cannot call a Python function; use 'constant', 'linear' or False"
        )
    if detrend and detrend not in _DETRENDS:
        raise ValueError(f"detrend must be 'constant', 'linear' or False, not {detrend!r}")
    return _DETRENDS[detrend] if detrend else "none"
