"""However a flow is cut, filters and spectra give the whole array's answer."""

from itertools import product

import numpy as np
import pytest
import scipy.signal

from tests.harness import convolve_nd, flow, fourier, iir, rank_filter, resample, spectra
from tests.harness.calls import refused, refused_for
from tests.harness.convolution import MODES, floats
from tests.harness.data import assert_same, assert_same_bits, pick, random_array, sprinkle
from tests.harness.elementwise import transform
from tests.harness.moves import sliced
from tests.harness.windows import NOT_FINITE, assert_norm_close, random_boundary, random_origins

BOUNDARIES = ["zero", "nearest", "reflect", "mirror"]
TAPS = np.float32([1, 2, -1, 3, 0.5])
COUNT = {"generate": {"sequence": {}}}


def check(service, rng, family, x, chunkings=None, **how):
    """`family` is the module of the harness that makes the step and judges its result."""
    for sizes in chunkings or flow.chunkings(rng, x):
        known = bool(rng.integers(2))
        result = flow.run(service, {"x": x}, family.step(**how), sizes=sizes, known=known).result
        family.assert_right(result, x, **how)


def rows(rng, length, dtypes=("float32", "float64", "int16", "complex64")):
    return random_array(rng, pick(rng, dtypes), (length, *pick(rng, [(), (2,)])))


@pytest.mark.parametrize("boundary", BOUNDARIES)
@pytest.mark.parametrize("choice", [*rank_filter.OPS, 1])
def test_ranks_of_a_signal(service, rng, choice, boundary):
    for size, length in [(2, 9), (3, 1), (5, 4), (5, 5), (5, 6), (8, 30), (9, 2), (40, 70)]:
        x = rows(rng, length, ["uint8", "int64", "float16", "float32"])
        how = random_boundary(rng, [boundary]) | {"origins": random_origins(rng, [size])}
        check(service, rng, rank_filter, x, choice=choice, sizes=[size], axes=[0], **how)


@pytest.mark.parametrize("sizes", [(3, 3), (4, 9), (13, 2), (3, 3, 3), (2, 5, 4)], ids=str)
def test_ranks_of_images_and_volumes(service, rng, sizes):
    x = sprinkle(rng, floats(rng, *(17, 11, 6)[: len(sizes)]), NOT_FINITE, 0.01)
    for choice, footprint in product(rank_filter.OPS, [None, rng.random(sizes) < 0.7]):
        how = random_boundary(rng, BOUNDARIES) | {"origins": random_origins(rng, sizes)}
        how |= {"axes": rng.permutation(x.ndim).tolist(), "footprint": footprint}
        check(service, rng, rank_filter, x, choice=choice, sizes=sizes, **how)


@pytest.mark.parametrize("boundary", BOUNDARIES)
@pytest.mark.parametrize("mode", MODES)
def test_convolves_volumes_and_complex_signals(service, rng, mode, boundary):
    for dtype, mask_dtype, shape, taps in [
        ("int16", "int8", (9, 4, 5), (4, 2, 3)),
        ("float32", "float32", (12, 5, 9), (3, 3, 5)),
        ("float32", "float32", (20,), (6,)),
        ("complex64", "float32", (20, 2), (5,)),
        ("complex64", "complex64", (30,), (8,)),
    ]:
        x, mask = random_array(rng, dtype, shape), random_array(rng, mask_dtype, taps)
        how = random_boundary(rng, [boundary]) | {"mode": mode, "correlate": bool(rng.integers(2))}
        if mode == "same":
            how["origins"] = random_origins(rng, taps, not how["correlate"])
        check(service, rng, convolve_nd, x, mask=mask, axes=list(range(mask.ndim)), **how)


def test_convolves_with_factors(service, rng):
    x, factors = rng.integers(-9, 9, (12, 5, 6)), [rng.integers(-9, 9, n) for n in [2, 3, 4]]
    how = {"axes": [1, 0, 2], "boundary": "mirror"}
    expected = convolve_nd.reference(x, np.einsum("i,j,k", *factors), **how)
    for sizes in flow.chunkings(rng, x):
        reply = flow.run(service, {"x": x}, convolve_nd.step(factors=factors, **how), sizes=sizes)
        assert_same(reply.result, expected)


@pytest.mark.parametrize("boundary", BOUNDARIES)
@pytest.mark.parametrize("mode", resample.MODES)
def test_resamples(service, rng, mode, boundary):
    for up, down in [(1, 1), (1, 3), (3, 1), (3, 2), (4, 6), (2, 17), (16, 15)]:
        for taps, length in [(1, 7), (2, 20), (13, 1), (13, 3), (24, 41)]:
            how = random_boundary(rng, [boundary]) | {"up": up, "down": down, "mode": mode}
            check(service, rng, resample, rows(rng, length), taps=floats(rng, taps), axis=0, **how)


@pytest.mark.parametrize("form", ["sos", "ba"])
@pytest.mark.parametrize("with_state", [False, True])
def test_recursive_filters(service, rng, with_state, form):
    for order, length in product([1, 2, 5], [1, 3, 60]):
        x, how = rows(rng, length), iir.lowpass(order, form=form) | {"axis": 0}
        state = rng.standard_normal(iir.state_shape(x, **how)) if with_state else None
        check(service, rng, iir, x, state=state, **how)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_low_cutoff_loses_nothing_between_blocks(service, rng, dtype):
    x = random_array(rng, dtype, 20_000)
    chunkings = [[100 * x.itemsize], [5, 2048 * x.itemsize, 30_001]]
    check(service, rng, iir, x, chunkings, **iir.lowpass(8, 0.001))


@pytest.mark.parametrize("boundary", [None, *BOUNDARIES])
@pytest.mark.parametrize("kind", spectra.KINDS)
def test_spectra(service, rng, kind, boundary):
    for length, hop, n in [
        (1, 1, 5),
        (8, 4, 8),
        (8, 3, 41),
        (9, 9, 40),
        (4, 11, 48),
        (67, 20, 130),
    ]:
        how = {"kind": kind, "window": rng.uniform(0.5, 1.5, length), "hop": hop, "axis": 0}
        how |= {"boundary": boundary, "detrend": pick(rng, ["none", "constant", "linear"])}
        for pad_end in [False, True] if boundary in [None, "zero"] else [False]:
            check(service, rng, spectra, rows(rng, n), pad_end=pad_end, scale=0.5, **how)


@pytest.mark.parametrize("n", range(20, 31))
def test_a_flow_may_end_anywhere_between_two_segments(service, rng, n):
    for kind, pad_end in product(["stft", "welch"], [False, True]):
        how = {"kind": kind, "window": TAPS[:3], "hop": 10, "pad_end": pad_end}
        check(service, rng, spectra, floats(rng, n), **how)


def test_steps_go_on_from_welchs_total(service, rng):
    x, window = floats(rng, 400), np.hanning(16)
    steps = spectra.step("welch", window), transform("sqrt"), {"reverse": {}}
    expected = np.sqrt(spectra.reference(x, "welch", window))[::-1]
    assert_norm_close(
        flow.run(service, {"x": x}, *steps, sizes=[77]).result, expected, fourier.BOUNDS
    )
    with refused_for("cannot-flow", "steps[2]"):
        flow.run(
            service, {"x": x}, steps[0], {"reduce": {"op": "REDUCTION_MAX"}}, transform("add", "x")
        )


def test_flows_that_end_before_their_first_output(service, rng):
    nothing = floats(rng, 0, 2)
    for how in [rank_filter.step("median", [3]), iir.step(axis=0, **iir.lowpass(2))]:
        assert_same(flow.run(service, {"x": nothing}, how).result, nothing)
    for mode in resample.MODES:
        check(service, rng, resample, nothing, taps=TAPS, down=2, axis=0, mode=mode)
    for x in [nothing, floats(rng, 4, 2)]:
        check(service, rng, spectra, x, kind="stft", window=TAPS, axis=0)
        with refused("segment"):
            flow.run(service, {"x": x}, spectra.step("welch", TAPS, axis=0), sizes=[8])


@pytest.mark.parametrize(
    ("family", "how"),
    [
        (convolve_nd, {"mask": TAPS * 1j, "boundary": "wrap"}),
        (rank_filter, {"choice": "median", "sizes": [3, 4], "boundary": "wrap"}),
        (resample, {"taps": TAPS, "up": 3, "down": 2, "boundary": "wrap"}),
        (iir, iir.lowpass(2) | {"zero_phase": True}),
        (fourier, {"axes": [2, 1], "real": True}),
        (spectra, {"kind": "stft", "window": TAPS, "boundary": "wrap"}),
        (spectra, {"kind": "welch", "window": TAPS}),
    ],
)
def test_anything_goes_along_the_other_axes(service, rng, family, how):
    check(service, rng, family, floats(rng, 11, 3, 20), **how)


@pytest.mark.parametrize("dtype", ["uint8", "int64", "float32", "float64"])
def test_a_sequence_counts_on_from_block_to_block(service, rng, dtype):
    x = floats(rng, 50, 3)
    start, step = (0.3, -0.1) if "float" in dtype else (100, 3)
    counted = (start + np.arange(x.size) * step).astype(dtype).reshape(x.shape)
    for pattern, expected in [
        ({"sequence": {"start": start, "step": step}}, counted),
        ({"fill": 7}, np.full(x.shape, 7, dtype)),
    ]:
        how = {"generate": pattern | {"dtype": f"DTYPE_{dtype.upper()}"}}
        for sizes in flow.chunkings(rng, x):
            assert_same(flow.run(service, {"x": x}, how, sizes=sizes).result, expected)


def receiver(x):
    """Steps that mix, decimate, filter and make a spectrogram, and their result."""
    taps, design, window = scipy.signal.firwin(21, 0.2), iir.lowpass(4), np.hanning(16)
    steps = [
        COUNT,
        transform("multiply", -0.7j),
        transform("exp"),
        transform("multiply", "x"),
        resample.step(taps, "causal", down=4),
        iir.step(**design),
        spectra.step("power", window),
    ]
    mixed = x * np.exp(-0.7j * np.arange(x.size))
    filtered = scipy.signal.sosfilt(design["sos"], scipy.signal.lfilter(taps, 1, mixed)[::4])
    return steps, spectra.reference(filtered, "power", window)


def test_a_stream_is_mixed_decimated_filtered_and_turned_into_a_spectrogram(service, rng):
    x = random_array(rng, "complex128", 400)
    steps, expected = receiver(x)
    for sizes in flow.chunkings(rng, x):
        result = flow.run(service, {"x": x}, *steps, sizes=sizes).result
        assert_norm_close(result, expected, iir.BOUNDS, sizes)


@pytest.mark.large
def test_a_large_stream_in_chunks_of_several_blocks(service, rng):
    x = random_array(rng, "complex128", 600_000)
    steps, expected = receiver(x)
    result = flow.run(service, {"x": x}, *steps, sizes=[3_000_001, 999]).result
    assert_norm_close(result, expected, iir.BOUNDS)


def test_the_same_chunks_give_the_same_bits(service, rng):
    x = random_array(rng, "complex64", 20_000)
    steps, _ = receiver(x)
    for last in [steps[-1], spectra.step("welch", np.hanning(16))]:
        first, second = (
            flow.run(service, {"x": x}, *steps[:-1], last, sizes=[999, 70_000]) for _ in "12"
        )
        assert_same_bits(first.result, second.result)


def test_branches_of_one_rate_wait_for_each_other(service, rng):
    x, taps = rng.standard_normal(90), rng.standard_normal(31)
    steps = [
        sliced(slice(None, None, 3)) | {"outputs": ["thinned"]},
        rank_filter.step("median", [7]) | {"input": "x"},
        resample.step(taps, "same", up=2),
        resample.step(taps, "same", down=6),
        transform("subtract", "thinned"),
    ]
    doubled = resample.reference(
        rank_filter.reference(x, "median", sizes=[7]), taps, 2, mode="same"
    )
    expected = resample.reference(doubled, taps, down=6, mode="same") - x[::3]
    for sizes in flow.chunkings(rng, x):
        result = flow.run(service, {"x": x}, *steps, sizes=sizes).result
        assert_norm_close(result, expected, {64: 1e-14}, sizes)


@pytest.mark.parametrize(
    "first",
    [
        resample.step(TAPS, "same", down=2, axis=0),
        resample.step(TAPS, "same", up=1001, down=1000, axis=0),
    ],
    ids=["half", "nearly the same"],
)
def test_branches_of_different_rates_are_refused(service, first):
    inputs, head = {"x": np.ones((40, 3))}, sliced(slice(8))
    with refused("steps[1]"):
        flow.run(service, inputs, first, transform("add", "x"))
    # Also where they would end with as many rows.
    other = head | {"input": "x", "outputs": ["head"]}
    with refused_for("cannot-flow", "steps[3]", "different rates"):
        flow.run(service, inputs, other, first | {"input": "x"}, head, transform("add", "head"))


@pytest.mark.parametrize(
    ("step", "words"),
    [
        (convolve_nd.step(TAPS * 1j, boundary="wrap"), "convolve cannot flow: with boundary wrap"),
        (rank_filter.step(1, [3], None, "wrap"), "rank_filter cannot flow: with boundary wrap"),
        (resample.step(TAPS, None, "wrap"), "resample cannot flow: with boundary wrap"),
        (spectra.step("stft", TAPS, None, "wrap"), "stft cannot flow: with boundary wrap"),
        (spectra.step("welch", TAPS, None, "wrap"), "welch cannot flow: with boundary wrap"),
        (iir.step(b=[1, 2], zero_phase=True), "iir cannot flow: it runs backwards"),
        (iir.step(b=[1, 2], final_state=True), "iir cannot flow: a flow carries the state"),
        (fourier.step(), "fft cannot flow"),
        ({"resample": {"taps": {"ref": "x"}}}, "in the header"),
        ({"stft": {"segments": {"window": {"ref": "x"}}}}, "in the header"),
    ],
)
def test_what_cannot_flow_is_refused_by_name(service, step, words):
    with refused_for("cannot-flow", words):
        flow.run(service, {"x": np.ones(40)}, step, known=True)
