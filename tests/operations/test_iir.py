"""Recursive filters. Lines of 2,048 samples and more may run in parallel, up to the order 32."""

from itertools import product

import numpy as np
import pytest
import scipy.signal

from tests.harness.calls import refused
from tests.harness.data import assert_same, pick, random_array
from tests.harness.dtypes import COMPLEX, EVERY_TYPE
from tests.harness.iir import BOUNDS, assert_right, check, lowpass, reference, state_shape, step
from tests.harness.windows import (
    NOT_FINITE,
    assert_norm_close,
    random_layout,
    run_after_filter,
    run_in_pieces,
    run_repeatedly,
)

pytestmark = pytest.mark.filterwarnings(
    "ignore::RuntimeWarning", "ignore::scipy.signal.BadCoefficients"
)

FLOATS = ["float32", "float64"]
FORMS = ["sos", "ba"]
SHORT_AND_LONG = [300, 9000]


def random_design(rng):
    return lowpass(int(rng.integers(1, 7)), rng.uniform(0.1, 0.4), pick(rng, FORMS))


def check_with_state(service, rng, x, **how):
    """From a random state, which is complex if `x` is."""
    dtype = np.result_type(x, np.float64)
    how["state"] = random_array(rng, dtype, state_shape(x, **how))
    outputs = service.run({"x": x}, step(final_state=True, **how)).outputs
    assert list(outputs) == ["result", "state"]
    assert_right(outputs["result"], x, **how)
    assert outputs["state"].dtype == dtype
    assert_norm_close(outputs["state"], reference(x, **how)[1], BOUNDS, (x.shape, how))


@pytest.mark.parametrize("dtype", ["int16", *FLOATS, *COMPLEX])
def test_any_axis_and_batches(service, rng, dtype):
    for _ in range(40):
        shape, (axis,) = random_layout(rng, 1, 70)
        x = random_array(rng, dtype, shape)
        check(service, x, axis=axis, **random_design(rng))
        check_with_state(service, rng, x, axis=axis, **random_design(rng))


@pytest.mark.parametrize("dtype", EVERY_TYPE)
def test_every_type(service, rng, dtype):
    for length, form in product([50, 2500], FORMS):
        check(service, random_array(rng, dtype, length), **lowpass(3, form=form))


@pytest.mark.parametrize("length", [1, 2, 2047, 2048, 2049, 4095, 4096, 4097, 8193, 40_001])
@pytest.mark.parametrize("form", FORMS)
def test_lengths_either_side_of_a_block(service, rng, form, length):
    for dtype in [*FLOATS, "complex64"]:
        check_with_state(service, rng, random_array(rng, dtype, length), **lowpass(4, 0.05, form))


@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        ((3, 2500), 1),
        ((2500, 2), 0),
        ((2500, 9), 0),
        ((2, 2100, 3), 1),
        ((33, 2049), 1),
        ((2049, 33), 0),
        ((257, 70), 1),
        ((70, 257), 0),
    ],
    ids=str,
)
def test_few_lines_and_many(service, rng, shape, axis):
    for dtype in ["float32", "complex128"]:
        check_with_state(
            service, rng, random_array(rng, dtype, shape), axis=axis, **lowpass(5, 0.02)
        )


@pytest.mark.parametrize("sections", [*range(1, 10), 15, 16, 17, 33, 64])
def test_every_number_of_sections(service, rng, sections):
    # Those of all-pass filters, which amplify no error however many there are.
    poles = rng.uniform(0.3, 0.98, sections) * np.exp(1j * rng.uniform(0.1, 3, sections))
    a = np.array([np.poly([pole, pole.conjugate()]) for pole in poles])
    for length in [100, 4500]:
        check_with_state(service, rng, rng.standard_normal(length), sos=np.hstack([a[:, ::-1], a]))


@pytest.mark.parametrize("order", [*range(1, 10), 16, 17, 31, 32, 33, 64, 128])
def test_every_order_of_a_transfer_function(service, rng, order):
    # The feedback sums to less than 1, so it is stable.
    b, a = rng.standard_normal(order + 1), np.r_[1, rng.uniform(-1, 1, order) / order]
    for length in [100, 4500]:
        check_with_state(service, rng, rng.standard_normal(length), b=b, a=a)


@pytest.mark.parametrize("length", SHORT_AND_LONG)
@pytest.mark.parametrize(
    "design",
    [
        {"b": [2.5]},
        {"b": [3], "a": [-2]},
        {"b": [1, -2, 3, 4]},
        {"b": [0, 0, 1], "a": [1, 0, 0]},
        {"b": [1], "a": [1, -0.5, 0.25, 0.1]},
        {"b": [1, 2, 3, 4, 5], "a": [3, -1]},
        {"sos": [[1, 2, 3, 4, -2, 1], [1, 0, 0, -0.5, 0.1, 0]]},
    ],
    ids=str,
)
def test_coefficients_need_no_normal_form(service, rng, design, length):
    check(service, rng.standard_normal(length), **design)


HARD = {
    "lowpass 2": scipy.signal.butter(2, 0.001, fs=1, output="sos"),
    "lowpass 8": scipy.signal.butter(8, 0.001, fs=1, output="sos"),
    "lowpass 16": scipy.signal.butter(16, 0.001, fs=1, output="sos"),
    "lowpass 32": scipy.signal.butter(32, 0.001, fs=1, output="sos"),
    "lowpass 64": scipy.signal.butter(64, 0.1, fs=1, output="sos"),
    "lowpass 128": scipy.signal.butter(128, 0.2, fs=1, output="sos"),
    "highpass": scipy.signal.butter(8, 0.001, "highpass", fs=1, output="sos"),
    "at the top": scipy.signal.butter(8, 0.499, "highpass", fs=1, output="sos"),
    "narrow band": scipy.signal.butter(6, [0.001, 0.0012], "bandpass", fs=1, output="sos"),
    "elliptic": scipy.signal.ellip(12, 0.1, 100, 0.001, fs=1, output="sos"),
    "chebyshev": scipy.signal.cheby1(20, 1, 0.01, fs=1, output="sos"),
    "notch": scipy.signal.tf2sos(*scipy.signal.iirnotch(0.001, 100, fs=1)),
}


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", HARD)
def test_low_cutoffs_and_high_orders(service, rng, name, dtype):
    noise = random_array(rng, dtype, 30_000)
    for x in [noise, noise + 100, np.ones_like(noise), np.sort(noise)]:
        check(service, x, sos=HARD[name])


@pytest.mark.parametrize(
    ("kind", "cutoff"), [("highpass", 0.002), ("bandpass", [0.002, 0.02]), ("lowpass", 0.002)]
)
def test_what_is_left_of_a_signal_in_the_stop_band_is_accurate(service, rng, kind, cutoff):
    sos, time = scipy.signal.butter(4, cutoff, kind, output="sos"), np.arange(50_000)
    for speed in [1e-4, 1e-3, 2 * np.pi / 512, 3]:
        signals = np.stack([np.sin(time * speed), rng.standard_normal(time.size)])
        assert_right(service.apply(signals, **step(sos))[0], signals[0], sos=sos)
    check(service, 1e4 + np.cumsum(rng.standard_normal(time.size)), sos=sos)


@pytest.mark.parametrize("length", SHORT_AND_LONG)
@pytest.mark.parametrize(("order", "cutoff"), [(2, 0.001), (4, 0.001), (8, 0.01), (20, 0.1)])
def test_an_ill_conditioned_transfer_function_rounds_as_scipys(service, rng, order, cutoff, length):
    check(service, rng.standard_normal(length), **lowpass(order, cutoff, "ba"))


@pytest.mark.parametrize("length", SHORT_AND_LONG)
@pytest.mark.parametrize(
    "a",
    [[1, -1], [1, 1], [1, -2, 1], [1, -2 * np.cos(0.01), 1], [1, -1.01], [1, 0.3, 1.02]],
    ids=str,
)
def test_integrators_oscillators_and_unstable_filters(service, rng, a, length):
    x = rng.standard_normal(length)
    check(service, x, b=[1], a=a)
    check(service, x, sos=[[1, 0, 0, *a, 0][:6]])


def test_an_unstable_filter_is_silent_until_its_input_begins_and_then_overflows(service):
    x = np.zeros(20_000)
    x[15_000] = 1
    expected = np.r_[np.zeros(15_000), 2.0 ** np.arange(1024)]
    for design in [{"b": [1], "a": [1, -2]}, {"sos": [[1, 0, 0, 1, -2, 0]]}]:
        finite, rest = np.split(service.apply(x, **step(**design)), [expected.size])
        assert_same(finite, expected)
        assert not np.isfinite(rest).any()


@pytest.mark.parametrize("value", NOT_FINITE)
@pytest.mark.parametrize("form", FORMS)
def test_a_nan_touches_nothing_before_it_nor_another_line(service, rng, form, value):
    design = lowpass(4, form=form)
    for length, at in [(300, 150), *product([9000], [0, 1, 2047, 2048, 5003, 8999])]:
        x = random_array(rng, pick(rng, FLOATS), (2, length))
        x[0, at] = value
        result = service.apply(x, **step(**design))
        assert not np.isfinite(result[0, at:]).any()
        assert_right(result[1], x[1], **design)
        if at > 0:
            assert_right(result[0, :at], x[0, :at], **design)


@pytest.mark.parametrize(("order", "cutoff"), [(8, 0.1), (8, 0.01), (4, 0.002)])
def test_signals_that_are_soon_nan_do_not_force_a_run_in_order(service, rng, order, cutoff):
    """That would give the last signal SciPy's very bits, and take a GPU twenty times as long."""
    x, design = rng.standard_normal((7, 200_000)), lowpass(order, cutoff)
    x[:-1, 700] = np.nan
    result, (expected, _) = service.apply(x, **step(**design)), reference(x[-1], **design)
    assert_norm_close(result[-1], expected, BOUNDS)
    assert not np.array_equal(result[-1], expected)


def test_quiet_samples_keep_their_accuracy_before_and_long_after_loud_ones(service, rng):
    x, design = rng.standard_normal(12_000), lowpass(4)
    x[5000:5100] *= 1e30
    result, (expected, _) = service.apply(x, **step(**design)), reference(x, **design)
    for part in [slice(5000), slice(6000, None)]:
        assert_norm_close(result[part], expected[part], BOUNDS)


def test_silence_stays_silent(service):
    x = np.zeros(9000, np.float32)
    assert_same(service.apply(x, **step(**lowpass(8, 0.001))), x)


@pytest.mark.parametrize("form", FORMS)
def test_the_state_carries_a_signal_from_call_to_call(service, rng, form):
    x, design = rng.standard_normal((2, 9000)), lowpass(4, 0.05, form)
    state, results = None, []
    for part in np.split(x, [1, 3, 3, 500, 6000], 1):
        reply = service.run({"x": part}, step(state=state, final_state=True, **design))
        results.append(reply.outputs["result"])
        state = reply.outputs["state"]
    assert_right(np.hstack(results), x, **design)


def test_a_state_may_come_from_an_earlier_step(service, rng):
    (x, y), design = rng.standard_normal((2, 3000)), lowpass(4)
    first = step(final_state=True, **design) | {"outputs": ["head", "between"]}
    second = {"iir": step(**design)["iir"] | {"state": {"ref": "between"}}, "input": "y"}
    result = service.run({"x": x, "y": y}, first, second).result
    assert_right(result, y, state=reference(x, **design)[1], **design)


@pytest.mark.parametrize(
    ("dtype", "state_dtype"), [("f4", "f4"), ("f4", "i4"), ("c8", "f8"), ("c16", "c8")]
)
def test_a_state_of_another_type(service, rng, dtype, state_dtype):
    state = random_array(rng, state_dtype, (2, 3, 2))
    check(service, random_array(rng, dtype, (3, 40)), state=state, **lowpass(4))


@pytest.mark.parametrize("dtype", ["uint8", *FLOATS, "complex64"])
def test_zero_phase_is_filtfilt(service, rng, dtype):
    for _ in range(20):
        shape, (axis,) = random_layout(rng, 1, 70)
        shape[axis] += 21
        check(
            service,
            random_array(rng, dtype, shape),
            axis=axis,
            zero_phase=True,
            **random_design(rng),
        )
    for design in [lowpass(8, 0.001), lowpass(3, 0.1, "ba"), {"b": [1, 2, 3], "a": [2, 1]}]:
        check(service, random_array(rng, dtype, (2, 9000)), zero_phase=True, **design)


@pytest.mark.parametrize(
    ("design", "margin"), [(lowpass(4), 15), (lowpass(3), 12), (lowpass(2, form="ba"), 9)]
)
def test_zero_phase_needs_a_signal_longer_than_its_margin(service, rng, design, margin):
    check(service, rng.standard_normal(margin + 1), zero_phase=True, **design)
    with refused(f"{margin}"):
        service.apply(np.ones(margin), **step(zero_phase=True, **design))


@pytest.mark.parametrize("length", SHORT_AND_LONG)
def test_the_same_request_gives_the_same_bits(service, rng, length):
    x, design = rng.standard_normal((2, length)), lowpass(6, 0.01)
    assert_right(run_repeatedly(service, x, step(**design)), x, **design)


def test_a_length_that_depends_on_the_data(service, rng):
    how = lowpass(4) | {"axis": 0}
    for length, axis in product([40, 2030, 5000], [0, 1]):
        x = random_array(rng, "float32", (length, 2))
        assert_right(run_after_filter(service, rng, x, step(**how), axis), x, **how)
    with refused("steps[2]: zero_phase needs a length that does not depend on the data"):
        run_after_filter(service, rng, x, step(zero_phase=True, **how))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("shape", [(0,), (3, 0), (0, 5)], ids=str)
def test_an_empty_input_leaves_the_state(service, rng, shape, form):
    x, design = np.zeros(shape, np.float32), lowpass(3, form=form)
    state = rng.standard_normal(state_shape(x, **design))
    outputs = service.run({"x": x}, step(state=state, final_state=True, **design)).outputs
    assert_same(outputs["result"], x)
    assert_same(outputs["state"], state)


@pytest.mark.large
@pytest.mark.parametrize(
    ("dtype", "shape", "axis"),
    [
        ("float32", (3_000_001,), 0),
        ("float64", (1_200_001,), 0),
        ("float32", (700_001, 2), 0),
        ("float32", (600, 2500), 1),
        ("float32", (2500, 600), 0),
    ],
)
def test_large_inputs_that_arrive_in_pieces(service, rng, dtype, shape, axis):
    x = random_array(rng, dtype, shape)
    for design in [lowpass(8, 0.001), lowpass(40, 0.2), {"b": [1], "a": [1, -1]}]:
        assert_right(run_in_pieces(service, x, step(axis=axis, **design)), x, axis=axis, **design)


@pytest.mark.parametrize(
    ("length", "design", "expected"),
    [
        (2047, lowpass(4), "sequential"),
        (50_000, lowpass(4), "parallel"),
        (50_000, lowpass(8, 0.001), "parallel"),
        (50_000, lowpass(34), "sequential"),
        (50_000, lowpass(8, 0.01, "ba"), "sequential"),
    ],
)
def test_the_algorithm(service, rng, length, design, expected):
    x = random_array(rng, "float32", length)
    assert service.run({"x": x}, step(**design)).algorithm == expected


SECTION = [1, 0, 0, 1, 0.5, 0]


@pytest.mark.parametrize(
    ("how", "words"),
    [
        ({}, "sos"),
        ({"a": [1, 2]}, "sos"),
        ({"sos": SECTION, "b": [1]}, "sos"),
        ({"sos": SECTION, "a": [1]}, "sos"),
        ({"sos": SECTION[:5]}, "six"),
        ({"sos": [1, 0, 0, 0, 1, 0]}, "a0, the fourth number of a section, is 0"),
        ({"b": [1], "a": [0, 1]}, "a[0] is 0"),
        ({"b": [np.nan]}, "b has a NaN"),
        ({"b": [1], "a": [1, np.inf]}, "a has a NaN or an infinity"),
        ({"sos": SECTION * 65}, "128"),
        ({"b": [1] * 130}, "128"),
        ({"b": [1], "a": [1] * 130}, "128"),
        ({"b": [1], "axis": 2}, "axis is 2"),
        ({"sos": SECTION, "state": np.ones((3, 2))}, "state is float64[3, 2]"),
        ({"b": [1, 1], "state": np.ones((3, 2))}, "state is float64[3, 2]"),
        ({"b": [1, 1], "state": np.ones((3, 1)), "zero_phase": True}, "state"),
        ({"b": [1, 1], "final_state": True, "zero_phase": True}, "state"),
    ],
)
def test_refusals(service, how, words):
    with refused(words):
        service.apply(np.ones((3, 40)), **step(**how))
