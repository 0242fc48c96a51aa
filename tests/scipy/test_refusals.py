"""The refusals of what the daemon cannot do, and the errors and warnings that are SciPy's."""

import numpy as np
import pytest
import scipy.ndimage
import scipy.signal

import gpulane
from gpulane import ndimage, signal

X = np.arange(60.0).reshape(2, 30)


@pytest.mark.parametrize(
    ("error", "words", "call"),
    [
        (TypeError, "no float128 arrays", lambda: signal.convolve(X.astype("g"), X)),
        (TypeError, "no float128 arrays", lambda: signal.lfilter(np.ones(2, "g"), 1, X)),
        (TypeError, "no float128 arrays", lambda: ndimage.sobel(X, output=np.longdouble)),
        (TypeError, "no object arrays", lambda: signal.sosfilt([1, 0, 0, 1, 0, 0], X.astype("O"))),
        (TypeError, "no masked arrays", lambda: ndimage.laplace(np.ma.masked_less(X, 3))),
        (NotImplementedError, "Python function", lambda: signal.csd(X, X, nperseg=8, detrend=abs)),
        (NotImplementedError, "is complex", lambda: signal.stft(X, 1, np.full(8, 1j), 8)),
        (NotImplementedError, "order 129", lambda: signal.lfilter([1], np.ones(130), X)),
        (
            NotImplementedError,
            "depend on its data",
            lambda: ndimage.binary_dilation(gpulane.chain(X), iterations=0),
        ),
        (
            TypeError,
            "a chain has no elements",
            lambda: ndimage.median_filter(X, footprint=gpulane.chain(X) > 0),
        ),
    ],
)
def test_what_the_daemon_cannot_do(gpu, error, words, call):
    with pytest.raises(error, match=words):
        call()


@pytest.mark.parametrize(
    ("error", "words", "call"),
    [
        (RuntimeError, "mode not supported", lambda m: m.gaussian_filter(X, 1, mode="edge")),
        (RuntimeError, "equal to input rank", lambda m: m.uniform_filter(X, (1, 2, 3))),
        (RuntimeError, "output shape", lambda m: m.sobel(X, output=np.empty(3))),
        (RuntimeError, "sequence of modes", lambda m: m.median_filter(X, 3, mode=["wrap"] * 2)),
        (RuntimeError, "rank not within", lambda m: m.rank_filter(X, 9, 3)),
        (RuntimeError, "invalid percentile", lambda m: m.percentile_filter(X, 101, 3)),
        (RuntimeError, "equal sizes", lambda m: m.binary_erosion(X, mask=X[0])),
        (ValueError, "invalid origin", lambda m: m.maximum_filter(X, 4, origin=2)),
        (ValueError, "All-zero footprint", lambda m: m.grey_erosion(X, footprint=[[0]])),
        (TypeError, "Complex type", lambda m: m.median_filter(X * 1j, 3)),
        (np.exceptions.AxisError, "axis 2", lambda m: m.prewitt(X, 2)),
    ],
)
def test_the_errors_of_ndimage_are_scipys(gpu, error, words, call):
    for module in [scipy.ndimage, ndimage]:
        with pytest.raises(error, match=words):
            call(module)


@pytest.mark.parametrize(
    ("error", "words", "call"),
    [
        (ValueError, "at least as large", lambda m: m.convolve(X, X.T, "valid")),
        (ValueError, "greater than padlen", lambda m: m.filtfilt(np.ones(10), 1, X)),
        (ValueError, "Invalid zi shape", lambda m: m.sosfilt([1, 0, 0, 1, 0, 0], X, zi=X)),
        (ValueError, "up and down must be", lambda m: m.upfirdn([1], X, 0)),
        (ValueError, "should be odd", lambda m: m.medfilt2d(X, 2)),
        (ValueError, "less than nperseg", lambda m: m.welch(X, nperseg=8, noverlap=8)),
        (ValueError, "fs=-1 must be positive", lambda m: m.welch(X, -1, nperseg=8)),
        (NotImplementedError, "not supported", lambda m: m.lfilter([1], [1, 1], [1, 2])),
    ],
)
def test_the_errors_of_signal_are_scipys(gpu, error, words, call):
    for module in [scipy.signal, signal]:
        with pytest.raises(error, match=words):
            call(module)


@pytest.mark.parametrize(
    ("words", "call"),
    [
        ("ignoring size", lambda: ndimage.grey_opening(X, 3, np.eye(2))),
        ("promoting specified output", lambda: ndimage.convolve(X, [[1j]], float)),
        ("exceeds volume extent", lambda: signal.medfilt(X)),
        ("using nperseg = 30", lambda: signal.welch(X)),
        ("Input data is complex", lambda: signal.spectrogram(X * 1j, nperseg=8)),
        ("NOLA condition failed", lambda: signal.istft(X.T, noverlap=0)),
    ],
)
def test_a_warning_names_the_callers_line(gpu, words, call):
    with pytest.warns(UserWarning, match=words) as caught:
        call()
    assert [(each.filename, each.lineno) for each in caught] == [
        (call.__code__.co_filename, call.__code__.co_firstlineno)
    ]


@pytest.mark.parametrize(("module", "name"), [(signal, "butter"), (ndimage, "label")])
def test_a_function_that_only_scipy_has_is_pointed_to(module, name):
    original = module.__name__.replace("gpulane", "scipy")
    with pytest.raises(AttributeError, match=f"'{name}'.* from {original}"):
        getattr(module, name)
