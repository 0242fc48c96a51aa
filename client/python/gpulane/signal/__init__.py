"""The filters and spectra of `scipy.signal`, under its signatures, computed by a daemon.

NumPy's arrays give NumPy's arrays, those of `gpulane.array` give such arrays, and chains give
chains. The client is that of the operands, or else the one that `gpulane.set_default` describes.
Filter designs and windows come from SciPy, which the extra `gpulane[scipy]` installs.
"""

import typing as _typing

from gpulane._scipy import library as _library
from gpulane.signal._convolve import (
    convolve,
    convolve2d,
    correlate,
    correlate2d,
    fftconvolve,
    oaconvolve,
)
from gpulane.signal._densities import csd, periodogram, welch
from gpulane.signal._hilbert import hilbert
from gpulane.signal._istft import istft
from gpulane.signal._median import medfilt, medfilt2d
from gpulane.signal._recursive import lfilter, sosfilt
from gpulane.signal._resample import decimate, resample_poly, upfirdn
from gpulane.signal._stft import spectrogram, stft
from gpulane.signal._zero_phase import filtfilt, sosfiltfilt

__all__ = [
    "convolve",
    "convolve2d",
    "correlate",
    "correlate2d",
    "csd",
    "decimate",
    "fftconvolve",
    "filtfilt",
    "hilbert",
    "istft",
    "lfilter",
    "medfilt",
    "medfilt2d",
    "oaconvolve",
    "periodogram",
    "resample_poly",
    "sosfilt",
    "sosfiltfilt",
    "spectrogram",
    "stft",
    "upfirdn",
    "welch",
]

# A type checker would take it to mean that every name exists.
if not _typing.TYPE_CHECKING:

    def __getattr__(name: str) -> _typing.NoReturn:
        raise _library.lacking("signal", name)
