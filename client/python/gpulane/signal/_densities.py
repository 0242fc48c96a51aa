"""Spectra that are averaged over time."""

from typing import Any

import numpy as np

from gpulane._expr.chain import Chain
from gpulane._rpc.arrays import Array
from gpulane._scipy.call import Call, Input
from gpulane._scipy.data import Data, precision_of, promoted
from gpulane._scipy.recipes import remembered
from gpulane.signal._segments import (
    Segments,
    checked_length,
    spectrum_dtype,
    weights_of,
    window_for,
)

# Programs filter SciPy's warnings by their words.
_TOO_SHORT = "nperseg={0} is greater than signal length max(len(x), len(y)) = {1}"


@remembered
def periodogram(
    x: Input,
    fs: float = 1.0,
    window: Any = "boxcar",
    nfft: int | None = None,
    detrend: Any = "constant",
    return_onesided: bool = True,
    scaling: str = "density",
    axis: int = -1,
) -> tuple[Array, Any]:
    """As `scipy.signal.periodogram`."""
    call = Call(x)
    if (signal := call.take(x)).is_empty:
        return _of_nothing(call, signal.lengths())
    axis = signal.axis(int(axis))
    if nfft is not None and nfft < signal.length(axis):
        signal = signal.part(axis, 0, checked_length(nfft))
    weights = weights_of("boxcar" if window is None else window, signal.length(axis))
    if len(weights) != signal.length(axis):
        raise ValueError(
            "the size of the window must be the same size of the input on the specified axis"
        )
    two_sided = signal.is_complex or not return_onesided
    segments = Segments.of(weights, 0, nfft, detrend, two_sided, fs, scaling)
    return segments.frequencies(), call.give(segments.mean_power(signal, axis))


@remembered
def welch(
    x: Input,
    fs: float = 1.0,
    window: Any = "hann",
    nperseg: int | None = None,
    noverlap: int | None = None,
    nfft: int | None = None,
    detrend: Any = "constant",
    return_onesided: bool = True,
    scaling: str = "density",
    axis: int = -1,
    average: str = "mean",
) -> tuple[Array, Any]:
    """As `scipy.signal.welch`."""
    return csd(
        x, x, fs, window, nperseg, noverlap, nfft, detrend, return_onesided, scaling, axis, average
    )


@remembered
def csd(
    x: Input,
    y: Input,
    fs: float = 1.0,
    window: Any = "hann",
    nperseg: int | None = None,
    noverlap: int | None = None,
    nfft: int | None = None,
    detrend: Any = "constant",
    return_onesided: bool = True,
    scaling: str = "density",
    axis: int = -1,
    average: str = "mean",
) -> tuple[Array, Any]:
    """As `scipy.signal.csd`."""
    if average not in ("mean", "median"):
        raise ValueError(f"average must be 'median' or 'mean', not {average!r}")
    call = Call(x, y)
    first = call.take(x)
    first, second, axis = _aligned(first, first if y is x else call.take(y), int(axis))
    shape = _broadcast(first, second, axis)
    if first.is_empty or second.is_empty:
        shape[axis] = min(first.length(axis), second.length(axis))
        return _of_nothing(call, shape)
    first, second = _as_long(first, second, axis)
    weights = window_for(window, nperseg, first.shape[axis], _TOO_SHORT)
    two_sided = first.is_complex or second.is_complex or not return_onesided
    segments = Segments.of(weights, noverlap, nfft, detrend, two_sided, fs, scaling)
    if y is not x:
        density = _averaged(_cross_spectra(segments, first, second, axis, shape), axis, average)
    elif average == "median":
        density = _averaged(segments.spectra(first, axis, power=True), axis, average)
    else:
        density = segments.mean_power(first, axis)
    return segments.frequencies(), call.give(density)


def _aligned(x: Data, y: Data, axis: int) -> tuple[Data, Data, int]:
    """With as many axes as each other, and the signals along the same one."""
    ndim = max(x.ndim, y.ndim)
    place = (x if x.ndim == ndim else y).axis(axis)

    def widened(z: Data) -> Data:
        if not (missing := ndim - z.ndim):
            return z
        wide = Data(z[(None,) * missing], z.dtype, (*[1] * missing, *z.shape))
        return wide.moved(missing + z.axis(axis), place)

    return widened(x), widened(y), place


def _broadcast(x: Data, y: Data, axis: int) -> list[Any]:
    pairs = list(zip(x.shape, y.shape, strict=True))
    if any(n != k and 1 not in (n, k) for i, (n, k) in enumerate(pairs) if i != axis):
        raise ValueError(f"x and y cannot be broadcast together: they are {x.shape} and {y.shape}")
    return [k if n == 1 else n for n, k in pairs]


def _as_long(x: Data, y: Data, axis: int) -> tuple[Data, Data]:
    """The shorter is padded with zeros."""
    if x.shape[axis] == y.shape[axis]:
        return x, y
    length = max(x.length(axis), y.length(axis))

    def padded(z: Data) -> Data:
        return z.resized(z.pad((0, length - z.length(axis)), axes=axis), axis, lambda _: length)

    return padded(x), padded(y)


def _cross_spectra(segments: Segments, x: Data, y: Data, axis: int, shape: list[Any]) -> Data:
    dtype = spectrum_dtype(x, y)
    precision = precision_of(dtype)
    first, second = (
        segments.spectra(each.astype(promoted(each.dtype, precision)), axis) for each in (x, y)
    )
    products = first.conj() * second
    if not segments.two_sided:
        # Most frequencies stand for their negative twins too.
        bins = np.arange(first.length(-1))
        products = products * np.where(2 * bins % segments.fft_length, 2, 1).astype(precision)
    lengths = [first.shape[axis] if each == axis else n for each, n in enumerate(shape)]
    return Data(products, dtype, (*lengths, first.shape[-1]))


def _averaged(spectra: Data, axis: int, average: str) -> Data:
    """Over the segments, whose axis the frequencies then take."""
    result: Chain
    if average == "mean":
        result = spectra.mean(axis)
    else:
        if spectra.is_complex:
            result = spectra.real().median(axis) + 1j * spectra.imag().median(axis)
        else:
            result = spectra.median(axis)
        result = result / _median_bias(spectra.length(axis))
    shape = [*spectra.shape[:axis], *spectra.shape[axis + 1 :]]
    return Data(result, spectra.dtype, shape).moved(-1, axis)


def _median_bias(count: int) -> float:
    """The expected median of so many powers of noise, as a part of their mean."""
    terms = np.arange(1, count + count % 2)
    return float(np.sum((-1.0) ** (terms + 1) / terms))


def _of_nothing(call: Call, shape: list[int]) -> tuple[Array, Any]:
    return np.empty(shape), call.give(Data.of(np.empty(shape)))
