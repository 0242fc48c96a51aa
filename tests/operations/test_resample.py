"""Polyphase resampling."""

from itertools import product

import numpy as np
import pytest
import scipy.signal

from tests.harness.calls import refused
from tests.harness.convolution import floats
from tests.harness.convolve_step import PADS
from tests.harness.data import assert_same, pick, random_array, sprinkle
from tests.harness.dtypes import COMPLEX, EVERY_TYPE
from tests.harness.resample import MODES, assert_right, check, reference, step
from tests.harness.windows import (
    NOT_FINITE,
    assert_norm_close,
    assert_sums_close,
    random_boundary,
    random_layout,
    run_after_filter,
    run_in_pieces,
    run_repeatedly,
)

RATES = [(1, 1), (1, 2), (1, 10), (2, 1), (7, 1), (3, 2), (2, 3), (4, 6), (160, 147), (147, 160)]


def any_how(rng):
    return {"mode": pick(rng, MODES)} | random_boundary(rng)


@pytest.mark.parametrize("boundary", list(PADS))
def test_full_is_upfirdn(service, rng, boundary):
    constant = 0.5 * (boundary == "zero")
    for (up, down), length in product(RATES, [1, 4, 25]):
        x, taps = rng.standard_normal(60), rng.standard_normal(length)
        result = service.apply(x, **step(taps, None, boundary, up=up, down=down, constant=constant))
        expected = scipy.signal.upfirdn(taps, x, up, down, mode=PADS[boundary], cval=constant)
        assert_sums_close(result, expected, x, taps, context=(up, down, length))


@pytest.mark.parametrize(("up", "down"), [(1, 3), (3, 1), (3, 2), (160, 147)])
def test_same_is_resample_poly(service, rng, up, down):
    x, taps = (
        rng.standard_normal(301),
        scipy.signal.firwin(20 * max(up, down) + 1, 1 / max(up, down)),
    )
    result = service.apply(x, **step(up * taps, "same", up=up, down=down))
    assert_sums_close(result, scipy.signal.resample_poly(x, up, down, window=taps), x, up * taps)


def test_causal_is_lfilter_less_the_dropped_outputs(service, rng):
    x, taps = rng.standard_normal(200), rng.standard_normal(12)
    result = service.apply(x, **step(taps, "causal", down=3))
    assert_sums_close(result, scipy.signal.lfilter(taps, 1, x)[::3], x, taps)


def test_defaults(service):
    result = service.apply(np.float32([[1, 2, 3]]), resample={"taps": {"values": [1, 10]}})
    assert_same(result, np.float32([[1, 12, 23, 30]]))


@pytest.mark.parametrize("dtype", ["int16", "float32", "float64", *COMPLEX])
def test_any_axis_batches_rates_modes_and_boundaries(service, rng, dtype):
    for _ in range(80):
        shape, (axis,) = random_layout(rng, 1, 50)
        x = random_array(rng, dtype, shape)
        taps = random_array(rng, pick(rng, ["float32", dtype]), rng.integers(1, 40))
        up, down = rng.integers(1, 9, 2).tolist()
        check(service, x, taps, up=up, down=down, axis=axis, **any_how(rng))


@pytest.mark.parametrize("dtype", EVERY_TYPE)
def test_result_types(service, rng, dtype):
    x = random_array(rng, dtype, 30)
    for taps_dtype in ["bool", "uint8", "uint32", "float16", "float32", "float64", *COMPLEX]:
        check(service, x, random_array(rng, taps_dtype, 7), up=3, down=2)


@pytest.mark.parametrize(
    ("dtype", "expected"),
    [("int16", "f4"), ("int32", "f8"), ("float16", "f4"), ("float32", "f4"), ("complex64", "c8")],
)
def test_weak_taps_keep_the_precision_of_the_data(service, dtype, expected):
    result = service.apply(np.ones(2, dtype), resample={"taps": {"values": [0.5, 2]}, "up": 2})
    assert_same(result, np.array([0.5, 2] * 2, expected))


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64"])
@pytest.mark.parametrize(("up", "down"), RATES)
def test_signals_of_several_tiles(service, rng, up, down, dtype):
    for outputs in [255, 1024, 4097]:
        x = random_array(rng, dtype, (2, outputs * down // up))
        taps = floats(rng, rng.integers(1, 21) * max(up, down) + 1)
        check(service, x, taps, up=up, down=down, **any_how(rng))


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_signals_about_as_long_as_their_taps(service, rng, dtype):
    for length, boundary in product([48, 49, 115, 300], PADS):
        x = random_array(rng, dtype, (5, length, pick(rng, [1, 3])))
        check(service, x, floats(rng, 81), down=4, axis=1, mode="full", boundary=boundary)


@pytest.mark.parametrize(("up", "down"), [(1, 4), (3, 2)])
def test_taps_either_side_of_those_that_share_samples(service, rng, up, down):
    x = random_array(rng, "float32", 3000)
    for strides, more in product([2, 3, 7, 14, 119], [-1, 0, 1]):
        taps = floats(rng, strides * down * up + more)
        check(service, x, taps, up=up, down=down, **any_how(rng))


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("taps", [1023, 1024, 1025, 40_000])
def test_few_outputs_of_many_taps(service, rng, taps, dtype):
    for up in [1, 3]:
        x = random_array(rng, dtype, (2, 50_000))
        check(service, x, floats(rng, taps * up - up // 2), up=up, down=5000, **any_how(rng))


@pytest.mark.parametrize("channels", [2, 3, 4, 7, 8, 9, 33])
def test_interleaved_channels(service, rng, channels):
    for up, down in [(1, 4), (3, 2), (160, 147)]:
        x, taps = floats(rng, 2, 600, channels), floats(rng, 6 * max(up, down) + 1)
        check(service, x, taps, up=up, down=down, axis=1, **any_how(rng))


@pytest.mark.parametrize(("up", "down"), [(1, 2), (2, 1), (2, 3)])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_many_channels_in_runs(service, rng, up, down, dtype):
    # From 2^17 outputs, a thread takes seven of one channel.
    x = sprinkle(rng, random_array(rng, dtype, (2, 151, 1001)), [np.nan], 1e-4)
    check(service, x, floats(rng, 10 * max(up, down) + 1), up=up, down=down, axis=1, **any_how(rng))


@pytest.mark.parametrize(
    ("length", "taps", "up", "down"),
    [
        (20_000, 801, 1, 40),
        (30_000, 2001, 1, 100),
        (50_000, 5, 1, 1000),
        (300, 13_000, 1, 50),
        (3000, 70_001, 500, 441),
        (10, 3, 1000, 1),
        (40, 2500, 1000, 3),
        (100, 50, 1, 2**24),
        (100, 50, 2**24, 2**24),
        (900, 5000, 2**24, 2**24 - 1),
        (900, 5000, 2**24 - 1, 2**24),
    ],
)
def test_rates_and_taps_that_fit_no_tile(service, rng, length, taps, up, down):
    for mode in MODES:
        how = any_how(rng) | {"mode": mode}
        check(service, floats(rng, length), floats(rng, taps), up=up, down=down, **how)


@pytest.mark.parametrize("boundary", list(PADS))
def test_taps_far_longer_than_the_input(service, rng, boundary):
    for length, mode, (up, down) in product([1, 2, 3], MODES, [(1, 2), (3, 2)]):
        x, taps = floats(rng, length), floats(rng, 100)
        check(service, x, taps, up=up, down=down, mode=mode, boundary=boundary)


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64"])
@pytest.mark.parametrize(("up", "down"), RATES)
def test_nan_and_infinity_touch_only_their_windows(service, rng, up, down, dtype):
    x = random_array(rng, dtype, (2, 900))
    x[1] = sprinkle(rng, x[1], NOT_FINITE, 0.01)
    # Some phases have a tap fewer than others, or none.
    for length in [3 * up + 1, max(up - 1, 1), 23]:
        taps = sprinkle(rng, floats(rng, length), [0], 0.2)
        check(service, x, taps, up=up, down=down, **any_how(rng))


@pytest.mark.parametrize(("dtype", "bound"), [("float32", 1e-6), ("float64", 1e-14)])
def test_relative_error_on_random_data(service, rng, dtype, bound):
    x, taps = random_array(rng, dtype, 4000), random_array(rng, dtype, 1000)
    exact = reference(x, taps, down=5)
    error = service.apply(x, **step(taps, down=5)) - exact
    assert np.linalg.norm(error) < bound * np.linalg.norm(exact)


@pytest.mark.parametrize("length", [2000, 200_000])
def test_a_long_sum_of_equal_terms_does_not_drift(service, length):
    x, taps = np.float32([0.1] * 4), np.full(length, 0.7, np.float32)
    result = service.apply(x, **step(taps, "same", "nearest"))
    exact = np.full(4, float(x[0]) * taps.sum(dtype=np.float64))
    assert_norm_close(result, exact, {32: 1e-5})


def test_the_same_request_gives_the_same_bits(service, rng):
    x, taps = floats(rng, 3, 3000), floats(rng, 61)
    assert_right(run_repeatedly(service, x, step(taps, up=3, down=2)), x, taps, up=3, down=2)


@pytest.mark.parametrize("mode", MODES)
def test_a_length_that_depends_on_the_data(service, rng, mode):
    for (up, down), axis in product([(1, 3), (5, 2)], [0, 1]):
        x, taps = floats(rng, 41, 2), floats(rng, 11)
        how = any_how(rng) | {"up": up, "down": down, "axis": 0, "mode": mode}
        assert_right(run_after_filter(service, rng, x, step(taps, **how), axis), x, taps, **how)


def test_empty_inputs(service, rng):
    for shape, mode, up in product([(0,), (2, 0), (0, 5), (2, 0, 3)], MODES, [1, 2, 9]):
        check(service, floats(rng, *shape), floats(rng, 6), up=up, down=2, mode=mode, constant=3)


@pytest.mark.large
@pytest.mark.parametrize(
    ("shape", "axis", "up", "down", "taps"),
    [
        ((1_400_003,), 0, 1, 10, 101),
        ((700_001, 2), 0, 160, 147, 1601),
        ((5, 300_001), 1, 3, 2, 13),
        ((3000, 500), 0, 2, 3, 21),
    ],
)
def test_large_inputs_that_arrive_in_pieces(service, rng, shape, axis, up, down, taps):
    x, taps = floats(rng, *shape), floats(rng, taps)
    for boundary in ["reflect", "wrap"]:
        how = {"up": up, "down": down, "axis": axis, "mode": pick(rng, MODES), "boundary": boundary}
        assert_right(run_in_pieces(service, x, step(taps, **how)), x, taps, **how)


@pytest.mark.gpu_only
@pytest.mark.parametrize(
    ("channels", "taps", "expected"), [(8, 21, "tiled"), (9, 21, "basic"), (1, 200_000, "basic")]
)
def test_the_algorithm(service, rng, channels, taps, expected):
    how = step(floats(rng, taps), "same", down=2, axis=0)
    assert service.run({"x": floats(rng, 500, channels)}, how).algorithm == expected


@pytest.mark.parametrize(
    ("shape", "how", "words"),
    [
        ((4,), {"taps": None}, "taps"),
        ((4,), {"taps": np.ones(0)}, "taps"),
        ((4,), {"taps": np.ones((2, 2))}, "taps"),
        ((4,), {"up": 0}, "up is 0"),
        ((4,), {"down": -1}, "down is -1"),
        ((4,), {"up": 2**24 + 1}, "up is 16777217"),
        ((4,), {"down": 2**24 + 1}, "down is 16777217"),
        ((4,), {"mode": "valid"}, "valid"),
        ((4,), {"axis": 1}, "axis is 1"),
        ((), {}, "axis"),
        ((4,), {"boundary": "mirror", "constant": 1}, "boundary zero"),
        ((0,), {"boundary": "mirror"}, "only boundary zero"),
    ],
)
def test_refusals(service, shape, how, words):
    with refused(words):
        service.apply(np.ones(shape), **step(**{"taps": np.ones(3)} | how))
