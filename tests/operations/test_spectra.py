"""Short-time Fourier transforms, spectrograms and Welch's mean of them."""

from itertools import product

import numpy as np
import pytest
import scipy.signal

from tests.harness.calls import refused
from tests.harness.convolution import floats
from tests.harness.convolve_step import PADS
from tests.harness.data import assert_same, pick, random_array
from tests.harness.dtypes import COMPLEX, EVERY_TYPE
from tests.harness.fourier import BOUNDS
from tests.harness.spectra import KINDS, POWER_BOUNDS, assert_right, check, reference, step
from tests.harness.windows import (
    NOT_FINITE,
    assert_norm_close,
    random_layout,
    run_after_filter,
    run_in_pieces,
    run_repeatedly,
)

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

DETRENDS = ["none", "constant", "linear"]
# For one pass, for a kernel of its own, and for several steps.
LENGTHS = [30, 512, 134]


def random_window(rng, length):
    """It has no symmetry and no zeros, which would hide a sample in the wrong place."""
    return rng.uniform(0.5, 1.5, length)


def any_how(rng, length):
    boundary = pick(rng, [None, None, *PADS])
    return {
        "hop": pick(rng, [None, int(rng.integers(length // 4 + 1, length + 1))]),
        "detrend": pick(rng, DETRENDS),
        "two_sided": bool(rng.integers(2)),
        "boundary": boundary,
        "pad_end": boundary in [None, "zero"] and bool(rng.integers(2)),
        "scale": pick(rng, [1, -0.3]),
    }


@pytest.mark.parametrize("length", [16, 25])
@pytest.mark.parametrize(
    ("boundary", "theirs"),
    [(None, None), ("zero", "zeros"), ("mirror", "even"), ("nearest", "constant")],
)
def test_is_scipys_stft(service, rng, boundary, theirs, length):
    x, window = rng.standard_normal(203), scipy.signal.get_window("hann", length)
    padded = boundary in [None, "zero"]
    how = step("stft", window, boundary=boundary, pad_end=padded, scale=1 / window.sum())
    *_, expected = scipy.signal.stft(x, 1, window, length, boundary=theirs, padded=padded)
    assert_norm_close(service.apply(x, **how), expected.T, BOUNDS)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("fft_length", [20, 33])
@pytest.mark.parametrize("detrend", DETRENDS)
def test_is_scipys_spectrogram_and_welch(service, rng, detrend, fft_length, dtype):
    x, window = random_array(rng, dtype, 203), scipy.signal.get_window("hamming", 20)
    how = {"hop": 7, "fft_length": fft_length, "detrend": detrend, "scale": 1 / (window @ window)}
    arguments = x, 1, window, 20, 13, fft_length, detrend != "none" and detrend, dtype == "float64"
    for kind, scipys in [("power", scipy.signal.spectrogram), ("welch", scipy.signal.welch)]:
        result = service.apply(x, **step(kind, window, **how))
        assert_norm_close(result, scipys(*arguments)[-1].T, POWER_BOUNDS, kind)


@pytest.mark.parametrize("dtype", ["int16", "float32", "float64", *COMPLEX])
@pytest.mark.parametrize("kind", KINDS)
def test_any_axis_batches_and_options(service, rng, kind, dtype):
    for _ in range(30):
        shape, (axis,) = random_layout(rng, 1, 60)
        length = int(rng.integers(1, shape[axis] + 1))
        how = any_how(rng, length) | {"fft_length": length + pick(rng, [0, 0, 1, 20])}
        x = random_array(rng, dtype, shape)
        check(service, x, kind, random_window(rng, length), axis=axis, **how)


@pytest.mark.parametrize("dtype", EVERY_TYPE)
def test_the_precision_is_that_of_the_signal(service, rng, dtype):
    x = random_array(rng, dtype, 300)
    windows = [random_window(rng, 16), floats(rng, 67), rng.integers(1, 9, 9)]
    for kind, window in product(KINDS, windows):
        check(service, x, kind, window)


@pytest.mark.parametrize("dtype", ["float32", "float64", *COMPLEX])
@pytest.mark.parametrize(
    "n",
    [
        1,
        2,
        61,
        64,
        67,
        122,
        128,
        134,
        135,
        256,
        270,
        400,
        512,
        1024,
        1029,
        1050,
        2048,
        2058,
        4096,
        4116,
        8192,
    ],
)
def test_transforms_either_side_of_one_pass(service, rng, n, dtype):
    for kind in KINDS:
        length = pick(rng, [n, n, int(rng.integers(n // 2 + 1, n + 1))])
        x = random_array(rng, dtype, 3 * n + 50)
        how = any_how(rng, length) | {"fft_length": n}
        for two_sided in [False, True]:
            check(service, x, kind, random_window(rng, length), **how | {"two_sided": two_sided})


@pytest.mark.parametrize("n", [512, 1024, 2048, 4096])
@pytest.mark.parametrize("detrend", DETRENDS)
def test_lengths_with_kernels_of_their_own(service, rng, detrend, n):
    for kind, (shape, axis) in product(KINDS, [((2, 2 * n + 1), 1), ((2 * n, 3), 0)]):
        x = floats(rng, *shape) + np.linspace(-3, 9, np.prod(shape), dtype="f4").reshape(shape)
        how = {"hop": pick(rng, [n // 2, n // 3]), "detrend": detrend, "axis": axis}
        check(service, x, kind, random_window(rng, n), **how)


@pytest.mark.parametrize("boundary", [None, *PADS])
@pytest.mark.parametrize("length", [4, 5])
def test_every_short_signal_and_hop(service, rng, length, boundary):
    window = random_window(rng, length)
    ends = [False, True] if boundary in [None, "zero"] else [False]
    for n, hop, pad_end in product(range(1, 14), [1, 3, length, length + 3], ends):
        check(service, floats(rng, n), "stft", window, hop=hop, boundary=boundary, pad_end=pad_end)


@pytest.mark.parametrize("length", LENGTHS)
@pytest.mark.parametrize("kind", KINDS)
def test_hops_longer_than_a_segment(service, rng, kind, length):
    x, window = floats(rng, 2, 9 * length), random_window(rng, length)
    for hop in [length + 1, 3 * length, 2**40]:
        check(service, x, kind, window, hop=hop)


@pytest.mark.parametrize("count", [1, 2, 31, 32, 33, 257, 4097])
def test_the_mean_of_any_number_of_segments(service, rng, count):
    for shape in [(count + 7,), (3, count + 7)]:
        check(service, floats(rng, *shape), "welch", random_window(rng, 8), hop=1)


def test_the_mean_of_many_equal_segments_does_not_drift(service, rng):
    check(service, np.full(60_000, 0.1, np.float32), "welch", random_window(rng, 4), hop=1)


@pytest.mark.parametrize("length", LENGTHS)
@pytest.mark.parametrize("value", NOT_FINITE)
def test_nan_and_infinity_touch_only_their_segments(service, rng, value, length):
    x, window = floats(rng, 2, 6 * length), random_window(rng, length - 3)
    x[0, 3 * length - 2] = value
    how = {"hop": length // 2, "fft_length": length}
    for kind in KINDS:
        result = service.apply(x, **step(kind, window, **how))
        expected = reference(x, kind, window, **how)
        clean = np.isfinite(expected)
        assert_same(np.isfinite(result), clean)
        assert_norm_close(result[clean], expected[clean], POWER_BOUNDS)


@pytest.mark.parametrize("length", LENGTHS)
def test_a_loud_segment_does_not_leak_into_a_quiet_one(service, rng, length):
    x, window = floats(rng, 4, length), random_window(rng, length)
    x[::2] *= 1e20
    result = service.apply(x.ravel(), **step("stft", window, hop=length))
    assert_right(result[1::2], x[1::2].ravel(), "stft", window, hop=length)


@pytest.mark.parametrize("length", LENGTHS)
@pytest.mark.parametrize("kind", KINDS)
def test_the_same_request_gives_the_same_bits(service, rng, kind, length):
    x, window = floats(rng, 2, 6000), random_window(rng, length)
    assert_right(run_repeatedly(service, x, step(kind, window)), x, kind, window)


@pytest.mark.parametrize("length", LENGTHS)
@pytest.mark.parametrize("kind", KINDS)
def test_a_length_that_depends_on_the_data(service, rng, kind, length):
    x, window = floats(rng, 3 * length + 5, 2), random_window(rng, length)
    for axis in [0, 1]:
        how = any_how(rng, length) | {"axis": 0}
        result = run_after_filter(service, rng, x, step(kind, window, **how), axis, spare=40)
        assert_right(result, x, kind, window, **how)


@pytest.mark.parametrize("length", LENGTHS)
def test_empty_and_short_inputs(service, rng, length):
    window = random_window(rng, length)
    for kind in KINDS:
        check(service, floats(rng, 0, length), kind, window)
    for shape in [(0,), (2, length - 1)]:
        x = floats(rng, *shape)
        check(service, x, "stft", window)
        check(service, x, "power", window)
        with refused("segment"):
            service.apply(x, **step("welch", window))
    with refused("steps[2]", "segment"):
        run_after_filter(service, rng, floats(rng, length - 1), step("welch", window))


@pytest.mark.large
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("shape", "axis", "length"),
    [((1_400_003,), 0, 1024), ((700_001, 2), 0, 400), ((5, 300_001), 1, 5000)],
)
def test_large_inputs_that_arrive_in_pieces(service, rng, shape, axis, length, kind):
    x, window = floats(rng, *shape), random_window(rng, length)
    how = any_how(rng, length) | {"axis": axis}
    assert_right(run_in_pieces(service, x, step(kind, window, **how)), x, kind, window, **how)


@pytest.mark.parametrize("kind", ["stft", "welch"])
@pytest.mark.parametrize(
    ("how", "words"),
    [
        ({"window": None}, "window"),
        ({"window": np.ones(0)}, "window"),
        ({"window": np.ones((2, 2))}, "window"),
        ({"window": np.ones(4, np.complex64)}, "window"),
        ({"hop": 0}, "hop is 0"),
        ({"hop": -1}, "hop is -1"),
        ({"fft_length": 3}, "fft_length is 3"),
        ({"fft_length": 2**62}, "fft_length"),
        ({"axis": 1}, "axis is 1"),
        ({"pad_end": True, "boundary": "reflect"}, "pad_end"),
    ],
)
def test_refusals(service, kind, how, words):
    with refused(words):
        service.apply(np.ones(20), **step(kind, **{"window": np.ones(4)} | how))


@pytest.mark.parametrize("boundary", list(PADS))
def test_an_empty_signal_is_not_extended(service, boundary):
    assert service.apply(np.ones(0), **step("stft", np.ones(4), boundary=boundary)).shape == (0, 3)


def test_the_frequencies_need_an_axis_to_spare(service):
    with refused("axes"):
        service.apply(np.ones((1,) * 7 + (8,)), **step("stft", np.ones(4)))
