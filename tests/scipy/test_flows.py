"""The functions on signals that arrive block by block, against SciPy on the whole."""

import numpy as np
import pytest
import scipy.ndimage
import scipy.signal

import gpulane
from gpulane import ndimage, signal
from tests.harness.data import random_array
from tests.scipy.comparison import assert_close

SOS = scipy.signal.butter(4, 0.2, output="sos")
B, A = scipy.signal.butter(2, 0.3)
TAPS = scipy.signal.firwin(31, 0.2)
STATE = np.arange(6.0).reshape(2, 3)

OF_SIGNALS = {
    "convolve": lambda module, x: module.convolve(TAPS[:, None], x),
    "correlate": lambda module, x: module.correlate(x, STATE, "valid"),
    "channels": lambda module, x: module.fftconvolve(x, STATE, "same", axes=0),
    "convolve2d": lambda module, x: module.convolve2d(x, STATE, "same", "symm"),
    "fir": lambda module, x: module.lfilter(TAPS, 1, x, 0),
    "lfilter": lambda module, x: module.lfilter(B, A, x, 0, zi=STATE)[0],
    "complex": lambda module, x: module.lfilter([1], [1, 0.5j], x, 0),
    "sosfilt": lambda module, x: module.sosfilt(SOS, x, 0),
    "upfirdn": lambda module, x: module.upfirdn(TAPS, x, 3, 2, 0, "reflect"),
    "resample_poly": lambda module, x: module.resample_poly(x, 160, 147),
    "decimate": lambda module, x: module.decimate(x, 3, axis=0, zero_phase=False),
    "decimate fir": lambda module, x: module.decimate(x, 3, ftype="fir", axis=0),
    "medfilt": lambda module, x: module.medfilt(x, [5, 1]),
    "hilbert across": lambda module, x: module.hilbert(x),
    "welch": lambda module, x: module.welch(x, axis=0)[1],
    "csd": lambda module, x: module.csd(x, module.sosfilt(SOS, x, 0), axis=0)[1],
    "composed": lambda module, x: module.resample_poly(abs(module.sosfilt(SOS, x * 2, 0)), 1, 4),
}
OF_IMAGES = {
    "correlate": lambda module, x: module.correlate(x, STATE, mode="constant", cval=1),
    "gaussian": lambda module, x: module.gaussian_filter(x, 2),
    "gradient": lambda module, x: module.gaussian_gradient_magnitude(x, 1),
    "sobel": lambda module, x: module.sobel(x, 0, mode=["mirror", "wrap"]),
    "median": lambda module, x: module.median_filter(x, (4, 3), origin=(1, 0)),
    "structure": lambda module, x: module.white_tophat(x, structure=STATE),
    "binary": lambda module, x: module.binary_closing(x > 1, iterations=2),
}


@pytest.fixture
def x(rng):
    return random_array(rng, "float64", (1500, 3))


def blocks_of(rng, x):
    return np.split(x, np.sort(rng.integers(1, len(x), 9)))


def flowed(gpu, rng, function, x):
    return np.concatenate([*gpu.flow(function, blocks_of(rng, x))])


@pytest.mark.parametrize("name", OF_SIGNALS)
def test_signals(gpu, rng, x, name):
    actual = flowed(gpu, rng, lambda rows: OF_SIGNALS[name](signal, rows), x)
    assert_close(actual, OF_SIGNALS[name](scipy.signal, x))


@pytest.mark.parametrize("name", OF_IMAGES)
def test_images(gpu, rng, x, name):
    actual = flowed(gpu, rng, lambda rows: OF_IMAGES[name](ndimage, rows), x)
    assert_close(actual, OF_IMAGES[name](scipy.ndimage, x))


@pytest.mark.parametrize("name", ["stft", "spectrogram"])
def test_spectra_flow_with_time_as_their_first_axis(gpu, rng, x, name):
    def spectra(rows):
        return getattr(signal, name)(rows, 100, nperseg=64, axis=0)[1:]

    found = [*gpu.flow(spectra, blocks_of(rng, x))]
    times, actual = (np.concatenate([rows for i, rows in found if i == k]) for k in (0, 1))
    _, expected_times, expected = getattr(scipy.signal, name)(x, 100, nperseg=64, axis=0)
    assert_close(times, expected_times)
    assert_close(actual, expected.T)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: signal.hilbert(x, axis=0),
        lambda x: signal.periodogram(x, axis=0)[1],
        lambda x: signal.upfirdn(TAPS, x, axis=0, mode="line"),
    ],
)
def test_what_needs_the_length_says_so(gpu, rng, x, function):
    with pytest.raises(NotImplementedError, match="needs the length of axis 0"):
        flowed(gpu, rng, function, x)


@pytest.mark.parametrize(
    "function",
    [lambda x: signal.sosfiltfilt(SOS, x, 0), lambda x: ndimage.median_filter(x, 3, mode="wrap")],
)
def test_what_needs_the_end_before_the_start_cannot_flow(gpu, rng, x, function):
    with pytest.raises(gpulane.InvalidArgumentError) as caught:
        flowed(gpu, rng, function, x)
    assert caught.value.reason == "cannot-flow"
