"""gpulane.signal against SciPy, on random types, shapes and settings."""

import numpy as np
import pytest
import scipy.signal

from gpulane import signal
from tests.harness.data import pick, random_array
from tests.scipy.comparison import Operand, check

FLOATS = ["float32", "float64", "complex64", "complex128"]
MODES = ["full", "same", "valid"]
EXTENSIONS = ["constant", "edge", "symmetric", "reflect", "wrap"]
EXTENSIONS += ["antireflect", "antisymmetric", "smooth", "line"]
ROUNDS = 20


def data(rng, shape, dtypes=(*FLOATS, "int16")):
    return Operand(random_array(rng, pick(rng, dtypes), shape))


def signals(rng, length, dtypes=(*FLOATS, "int16")):
    """Some of that length, and their axis."""
    shape = rng.integers(1, 4, rng.integers(1, 4))
    axis = int(rng.integers(-len(shape), len(shape)))
    shape[axis] = length
    return data(rng, shape, dtypes), axis


def state_for(rng, x, axis, order, batch=()):
    shape = list(x.array.shape)
    shape[axis] = order
    return data(rng, (*batch, *shape), FLOATS)


def shifted(polynomial):
    """The same filter about another frequency, which makes it complex."""
    return polynomial * np.exp(0.7j * np.arange(polynomial.shape[-1]))


@pytest.mark.parametrize("name", ["convolve", "correlate", "convolve2d", "correlate2d"])
def test_convolutions(gpu, rng, name):
    for _ in range(2 * ROUNDS):
        ndim, mode = 2 if "2d" in name else rng.integers(1, 4), pick(rng, MODES)
        shapes = rng.integers(1, 7, (2, ndim))
        if mode == "valid":
            shapes = rng.permutation(np.sort(shapes, axis=0))
        how = {"boundary": pick(rng, ["fill", "wrap", "symm"]), "fillvalue": pick(rng, [0, 2])}
        operands = [data(rng, shape, [*FLOATS, "int16", "uint8"]) for shape in shapes]
        check(
            gpu,
            getattr(signal, name),
            *operands,
            mode,
            **how if "2d" in name else {"method": "direct"},
        )


@pytest.mark.parametrize("function", [signal.fftconvolve, signal.oaconvolve])
def test_convolutions_along_some_axes_broadcast_along_the_rest(gpu, rng, function):
    for _ in range(2 * ROUNDS):
        ndim = rng.integers(1, 5)
        axes = rng.permutation(ndim)[: rng.integers(1, ndim + 1)].tolist()
        shapes = np.tile(rng.integers(2, 4, ndim), (2, 1))
        shapes[:, axes] = rng.permutation(np.sort(rng.integers(2, 7, (2, len(axes))), axis=0))
        shapes[rng.random(shapes.shape) < 0.2] = 1
        precise = ["float64", "complex128", "int16"]
        dtypes = pick(rng, [precise, ["float32", "complex64"]])
        check(gpu, function, *(data(rng, each, dtypes) for each in shapes), pick(rng, MODES), axes)


def test_integers_by_fft_are_rounded(gpu, rng):
    x, y = (Operand(rng.integers(-1000, 1000, length)) for length in (3000, 500))
    check(gpu, signal.correlate, x, y, method="fft")


def test_transfer_functions(gpu, rng):
    b, a = scipy.signal.butter(3, 0.3)
    filters = [(2 * b, 2 * a), (b, [3.0]), (rng.standard_normal(200), [1.0]), ([2.0], [4.0])]
    filters += [(shifted(b), shifted(a)), (rng.standard_normal(150), a), (shifted(b), [1.0])]
    for b, a in filters:
        for length in [2, 300]:
            x, axis = signals(rng, length)
            check(gpu, signal.lfilter, b, a, x, axis)
            zi = state_for(rng, x, axis, max(len(b), len(a)) - 1)
            check(gpu, signal.lfilter, b, a, x, axis, zi=zi)


def test_sections(gpu, rng):
    sos = scipy.signal.ellip(5, 1, 40, 0.3, output="sos")
    many = np.tile([0.9, 0.1, 0, 1, -0.1, 0.1], (70, 1))
    for each in [sos, sos.astype("float32"), shifted(sos.reshape(-1, 2, 3)).reshape(-1, 6), many]:
        x, axis = signals(rng, 300)
        check(gpu, signal.sosfilt, each, x, axis)
        if each is not many:
            check(gpu, signal.sosfilt, each, x, axis, zi=state_for(rng, x, axis, 2, [len(each)]))


@pytest.mark.parametrize("padtype", ["odd", "even", "constant", None])
@pytest.mark.parametrize("padlen", [None, 0, 40])
def test_both_ways(gpu, rng, padtype, padlen):
    # SciPy extends a signal in its own type, with its rounding and its overflow.
    x, axis = signals(rng, 500, ["float64", "complex128"])
    b, a = scipy.signal.butter(3, 0.3)
    for design in [(b, a), (shifted(b), shifted(a)), (scipy.signal.firwin(140, 0.2), 1)]:
        check(gpu, signal.filtfilt, *design, x, axis, padtype, padlen)
    check(gpu, signal.sosfiltfilt, scipy.signal.tf2sos(b, a), x, axis, padtype, padlen)


@pytest.mark.parametrize("irlen", [None, 30, 80])
def test_gustafssons_method(gpu, rng, irlen):
    x, axis = signals(rng, 100, ["float64", "int16"])
    check(gpu, signal.filtfilt, *scipy.signal.butter(3, 0.3), x, axis, method="gust", irlen=irlen)


@pytest.mark.parametrize("mode", EXTENSIONS)
def test_upfirdn(gpu, rng, mode):
    for _ in range(ROUNDS // 2):
        x, axis = signals(rng, rng.integers(4, 30))
        taps, rates = data(rng, rng.integers(1, 8), FLOATS), rng.integers(1, 7, 2)
        check(gpu, signal.upfirdn, taps, x, *rates, axis, mode, pick(rng, [0, 1.5]))


@pytest.mark.parametrize("padtype", [*EXTENSIONS, "mean", "median", "minimum", "maximum"])
def test_resample_poly(gpu, rng, padtype):
    for _ in range(ROUNDS // 4):
        x, axis = signals(rng, rng.integers(70, 99), ["float32", "float64"])
        taps = random_array(rng, x.array.dtype, rng.integers(8, 10))
        window = pick(rng, ["hann", ("kaiser", 5.0), taps, list(taps)])
        check(gpu, signal.resample_poly, x, *rng.integers(1, 7, 2), axis, window, padtype)


@pytest.mark.parametrize("zero_phase", [False, True])
def test_decimate(gpu, rng, zero_phase):
    b, a = scipy.signal.butter(2, 0.2)
    systems = [(b, a), (shifted(b), shifted(a)), (b, 2)]
    for ftype in ["iir", "fir", *(scipy.signal.dlti(*each) for each in systems)]:
        x, axis = signals(rng, 200, ["float64", "complex128"])
        check(
            gpu,
            signal.decimate,
            x,
            rng.integers(2, 6),
            pick(rng, [None, 5]),
            ftype,
            axis,
            zero_phase,
        )
    check(gpu, signal.decimate, data(rng, 200, ["float32"]), 2, zero_phase=zero_phase)


def test_medians(gpu, rng):
    for dtype in ["uint8", "int32", "float32"]:
        check(gpu, signal.medfilt, data(rng, (6, 7, 8), [dtype]), [3, 1, 5])
        check(gpu, signal.medfilt2d, data(rng, (9, 8), [dtype]), 5)


def test_hilbert(gpu, rng):
    for _ in range(ROUNDS):
        x, axis = signals(rng, rng.integers(1, 40), ["float32", "float64", "uint8"])
        check(gpu, signal.hilbert, x, pick(rng, [None, 1, 2, 17, 50]), axis)


def segments(rng, x, axis):
    length = int(rng.integers(4, 40))
    return {
        "fs": pick(rng, [1, 8000.0]),
        "window": pick(rng, ["hamming", ("tukey", 0.3), rng.random(length) + 0.1]),
        "nperseg": length,
        "noverlap": pick(rng, [None, rng.integers(length)]),
        "nfft": pick(rng, [None, length + 5]),
        "detrend": pick(rng, [False, "constant", "linear"]),
        "return_onesided": x.array.dtype.kind != "c" and pick(rng, [False, True]),
        "axis": axis,
    }


@pytest.mark.parametrize("boundary", ["zeros", "even", "odd", "constant", None])
def test_stft(gpu, rng, boundary):
    for _ in range(ROUNDS // 2):
        x, axis = signals(rng, rng.integers(40, 200), FLOATS)
        how = segments(rng, x, axis) | {"scaling": pick(rng, ["spectrum", "psd"])}
        how["noverlap"] = pick(rng, [how["noverlap"], -7])
        check(gpu, signal.stft, x, boundary=boundary, padded=pick(rng, [False, True]), **how)


@pytest.mark.parametrize("mode", ["psd", "complex", "magnitude", "angle", "phase"])
def test_spectrogram(gpu, rng, mode):
    for _ in range(ROUNDS // 4):
        # The angle of a real or a tiny number turns on rounding.
        angles = mode in ["angle", "phase"]
        x, axis = signals(rng, 150, ["complex128"] if angles else [*FLOATS, "int16"])
        how = segments(rng, x, axis) | ({"detrend": False} if angles else {})
        check(gpu, signal.spectrogram, x, mode=mode, **how)


def test_istft(gpu, rng):
    for _ in range(ROUNDS):
        length, one_sided = int(rng.integers(4, 30)), pick(rng, [False, True])
        shape = rng.integers(2, 9, rng.integers(2, 5))
        time_axis, freq_axis = rng.permutation(len(shape))[:2]
        shape[freq_axis] = length // 2 + 1 if one_sided else length
        how = {"noverlap": rng.integers(length), "input_onesided": one_sided, "nperseg": length}
        how |= {"boundary": pick(rng, [False, True]), "scaling": pick(rng, ["spectrum", "psd"])}
        axes = {"time_axis": time_axis, "freq_axis": freq_axis}
        check(gpu, signal.istft, data(rng, shape, FLOATS), 50, "hamming", **how, **axes)


@pytest.mark.parametrize("average", ["mean", "median"])
def test_densities(gpu, rng, average):
    for _ in range(ROUNDS):
        x, axis = signals(rng, rng.integers(40, 200))
        how = segments(rng, x, axis) | {"scaling": pick(rng, ["spectrum", "density"])}
        check(gpu, signal.welch, x, average=average, **how)
        shape = [pick(rng, [1, length]) for length in x.array.shape]
        shape[axis] = pick(rng, [x.array.shape[axis], 100])
        # SciPy detrends each in its own precision.
        y = data(rng, shape, [x.array.dtype, x.array.real.dtype])
        # It cannot both pad and broadcast.
        if shape[axis] == x.array.shape[axis] or len(shape) == 1:
            check(gpu, signal.csd, x, y, average=average, **how)


def test_a_cross_density_of_arrays_with_fewer_and_more_axes(gpu, rng):
    check(gpu, signal.csd, data(rng, 90, ["float64"]), data(rng, (3, 90), ["float64"]), nperseg=16)


def test_periodogram(gpu, rng):
    for nfft in [None, 31, 128]:
        x, axis = signals(rng, 61)
        check(gpu, signal.periodogram, x, 2.0, pick(rng, ["hann", None]), nfft, axis=axis)
