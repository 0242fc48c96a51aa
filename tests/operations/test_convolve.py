from itertools import product

import numpy as np
import pytest
import scipy.signal

from tests.harness.calls import refused, refused_for
from tests.harness.convolution import assert_close, check, floats, random_how, reference, serves
from tests.harness.convolve_step import PADS, step
from tests.harness.daemon import Daemon
from tests.harness.data import assert_same, assert_same_bits, pick, random_array, sprinkle
from tests.harness.service import DTYPES, pack, unpack

FLOATS = ["float32", "float64"]


def served(algorithm, x, mask):
    """A signal as an image of one row, for the algorithm that takes only those."""
    return np.atleast_2d(x, mask) if algorithm == "texture" else (x, mask)


def thinned(rng, algorithm, cases):
    """All for the kernels that are specialised by size, and a sample for the others."""
    if algorithm in ["register", "direct"]:
        return cases
    return [cases[i] for i in rng.choice(len(cases), 30, replace=False)]


@pytest.fixture
def tuned(backend):
    return {"cpu": "direct", "cuda": "register"}[backend]


@pytest.mark.parametrize("mode", ["same", "full", "valid"])
@pytest.mark.parametrize("taps", [(4,), (5,), (4, 3), (2, 5)])
def test_is_scipys_convolve_and_correlate(service, rng, mode, taps):
    x, mask = rng.integers(-99, 99, (9, 11)[: len(taps)]), rng.integers(-9, 9, taps)
    for correlate, scipys in [(False, scipy.signal.convolve), (True, scipy.signal.correlate)]:
        how = step(mode, mask=pack(mask), correlate=correlate)
        result = unpack(service.call("Convolve", input=pack(x), **how).result)
        assert_same(result, scipys(x, mask, mode, method="direct"))


def test_causal_is_lfilter(service, rng):
    x, mask = rng.standard_normal(200), rng.standard_normal(8)
    result = service.apply(x, **step("causal", mask=pack(mask)))
    assert_close(result, scipy.signal.lfilter(mask, 1, x), x, mask)


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32"])
def test_any_axes_batches_and_channels(service, rng, algorithm, dtype):
    for _ in range(40):
        dimensions = int(rng.integers(1, 3))
        shape = [pick(rng, [1, 2, 3, 5, 9]) for _ in range(rng.integers(dimensions, 5))]
        order = rng.permutation(len(shape))
        shape[order[0]] = int(rng.integers(1, 70))
        x = random_array(rng, dtype, shape)
        taps = list(rng.integers(1, 13, dimensions))
        per_channel = len(shape) > dimensions and rng.random() < 0.4
        mask = random_array(rng, dtype, taps + [shape[order[-1]]] * int(per_channel))
        how = random_how(rng, x, mask, order[:dimensions])
        if per_channel:
            how["channel_axis"] = int(order[-1])
        check(service, algorithm, x, mask, **how)


@pytest.mark.parametrize("dtype", FLOATS)
def test_every_length_of_mask(service, rng, algorithm, dtype):
    for taps in thinned(rng, algorithm, range(1, 258)):
        x, mask = random_array(rng, dtype, rng.integers(1, 700)), random_array(rng, dtype, taps)
        check(service, algorithm, x, mask, **random_how(rng, x, mask, [0]))


@pytest.mark.parametrize("dtype", FLOATS)
def test_every_size_of_2d_mask(service, rng, algorithm, dtype):
    for taps in thinned(rng, algorithm, list(np.ndindex(16, 16))):
        x = random_array(rng, dtype, rng.integers(1, 40, 2))
        mask = random_array(rng, dtype, np.add(taps, 1))
        check(service, algorithm, x, mask, **random_how(rng, x, mask, [0, 1]))


@pytest.mark.parametrize("dtype", FLOATS)
def test_signals_either_side_of_a_tile(service, rng, algorithm, dtype):
    wide = 16 // np.dtype(dtype).itemsize
    cases = [(1, length) for length in [315 * wide, 320 * wide, 1023, 1025, 641 * wide, 23041]]
    # From 24 channels they are columns, in bands of 8 * wide.
    for channels in [1, 2, 3, 5, 8, 9, 16, 17, 23, 24, 35]:
        tile = 256 // min(channels, 4 * wide) * 5 * wide if channels < 24 else 160
        cases += [(channels, tile + extra) for extra in [-1, 0, 1]]
    cases += [(32, 700), (68, 500)]
    for (channels, length), taps in thinned(rng, algorithm, list(product(cases, [3, 24, 255]))):
        x, mask = random_array(rng, dtype, (2, length, channels)), random_array(rng, dtype, taps)
        check(service, algorithm, x, mask, **random_how(rng, x, mask, [1]))


@pytest.mark.parametrize("dtype", [*FLOATS, "uint8"])
def test_short_signals_either_side_of_a_tile(service, rng, tuned, dtype):
    # A block takes from four signals, of up to 1,280 floats in all of their channels.
    lengths = [(1, 1), (7, 1), (20, 1), (21, 2), (100, 3), (640, 1), (641, 1), (1280, 1), (1281, 1)]
    for (length, channels), taps in product(lengths, [1, 6, 9, 33, 200]):
        x = random_array(rng, dtype, (pick(rng, [1, 9, 2 + 6000 // length]), length, channels))
        mask = random_array(rng, dtype if dtype in FLOATS else "float32", taps)
        check(service, tuned, x, mask, **random_how(rng, x, mask, [1]))


@pytest.mark.parametrize("dtype", FLOATS)
def test_images_either_side_of_a_tile(service, rng, algorithm, dtype):
    sizes = [(31, 127), (32, 128), (33, 129), (70, 260), (7, 600)]
    cases = product([1, 2, 3, 4, 5, 9], sizes, [(3, 3), (5, 5), (7, 7), (15, 15), (9, 4)])
    for channels, size, taps in thinned(rng, algorithm, list(cases)):
        x, mask = random_array(rng, dtype, (*size, channels)), random_array(rng, dtype, taps)
        check(service, algorithm, x, mask, **random_how(rng, x, mask, [0, 1]))


@pytest.mark.parametrize("dtype", FLOATS)
def test_flat_images_either_side_of_a_tile(service, rng, algorithm, dtype):
    # A tile has 1,024 outputs, in as few rows as the image needs.
    for rows, taps in product([1, 2, 4, 8, 16], [(3, 3), (7, 40)]):
        x = random_array(rng, dtype, (2, rows, 2048 // rows - 1))
        check(service, algorithm, x, random_array(rng, dtype, taps), boundary="reflect")


@pytest.mark.parametrize("dtype", FLOATS)
def test_tiles_that_are_read_16_bytes_at_a_time(service, rng, tuned, dtype):
    for width, mode in product(range(1, 16), ["same", "valid"]):
        x = random_array(rng, dtype, (70, 272))
        check(service, tuned, x, random_array(rng, dtype, (rng.integers(1, 4), width)), mode=mode)


@pytest.mark.parametrize(
    ("shape", "taps", "axes"),
    [
        ((6000,), (31,), [0]),
        ((900, 2), (9,), [0]),
        ((400, 40), (20,), [0]),
        ((70, 272), (5, 5), [0, 1]),
        ((2, 80, 150, 3), (7, 4), [1, 2]),
        ((2, 80, 152, 3), (7, 6), [1, 2]),
        ((80, 210, 2), (3, 15), [0, 1]),
        ((80, 101, 4), (2, 2), [0, 1]),
        ((9, 700), (2, 600), [0, 1]),
    ],
)
def test_bytes_give_the_bits_that_their_floats_do(service, rng, algorithm, shape, taps, axes):
    x, mask = random_array(rng, "uint8", shape), floats(rng, *taps)
    how = random_how(rng, x, mask, axes)
    if widened := check(service, algorithm, x.astype(np.float32), mask, **how):
        reply = service.run({"x": x, "mask": mask}, step(algorithm=algorithm, **how))
        assert_same_bits(reply.result, widened.result)


@pytest.mark.parametrize(
    ("shape", "taps"),
    [
        ((9000,), (128,)),
        ((9000,), (129,)),
        ((9000,), (513,)),
        ((20_000,), (4097,)),
        ((5, 1300), (3, 140)),
        ((100, 120), (33, 35)),
        ((600, 560), (40, 2)),
    ],
)
def test_masks_of_several_patches_and_inputs_of_several_blocks(
    service, rng, algorithm, shape, taps
):
    x, mask = floats(rng, *shape), floats(rng, *taps)
    check(service, algorithm, x, mask, **random_how(rng, x, mask, range(x.ndim)))


@pytest.mark.parametrize(
    ("shape", "taps", "channel_axis"),
    [
        ((3000, 2), (31,), 1),
        ((2, 3000), (31,), 0),
        ((40, 70, 3), (5, 4), 2),
        ((2, 3, 2, 9, 20), (3, 3), 1),
    ],
)
def test_a_mask_for_each_channel(service, rng, algorithm, shape, taps, channel_axis):
    x, mask = floats(rng, *shape), floats(rng, *taps, shape[channel_axis])
    axes = [axis for axis in range(x.ndim) if axis != channel_axis][-len(taps) :]
    check(service, algorithm, x, mask, axes=axes, channel_axis=channel_axis)
    # Those are the default axes.
    result = service.apply(x, **step(mask=pack(mask), channel_axis=channel_axis))
    assert_close(result, reference(x, mask, axes=axes, channel_axis=channel_axis), x, mask)


@pytest.mark.parametrize("dtype", ["float32", "float64", "int16"])
def test_a_separable_pair_is_its_outer_product(service, rng, algorithm, dtype):
    for channels in [(), (), (), (3,)] * 2:
        x = random_array(rng, dtype, (*rng.integers(1, 40, 2), 3))
        first, second = (random_array(rng, dtype, (rng.integers(1, 20), *channels)) for _ in "ab")
        whole = first[:, None].astype(np.result_type(dtype, np.int64)) * second
        how = random_how(rng, x, whole, rng.permutation(2)) | {
            "channel_axis": 2 if channels else None
        }
        pair = step(mask=pack(first), second_mask=pack(second), algorithm=algorithm, **how)
        # The second pass of integers reads int64.
        between = x.astype(np.int64) if dtype == "int16" else x
        passes = zip([x, between], [first, second], how["axes"], strict=True)
        if not all(serves(algorithm, *each, [axis], how["channel_axis"]) for *each, axis in passes):
            with refused(f"algorithm {algorithm}"):
                service.apply(x, **pair)
        else:
            reply = service.run({"x": x}, pair)
            assert_close(reply.result, reference(x, whole, **how), x, whole, how)
            assert len(reply.report.steps) == 1


def test_a_separable_pair_takes_the_last_two_axes(service, rng):
    x, first, second = rng.integers(-9, 9, (2, 5, 6)), np.array([1, 2]), np.array([3, 0, -1])
    result = service.apply(x, **step(mask=pack(first), second_mask=pack(second)))
    assert_same(result, reference(x, np.outer(first, second)))
    with refused("separable pair"):
        service.apply(x, **step(mask=pack(first), second_mask=pack(np.ones((2, 2)))))


@pytest.mark.parametrize("boundary", list(PADS))
def test_masks_far_longer_than_the_input(service, rng, algorithm, boundary):
    for length in [1, 2, 3]:
        check(service, algorithm, floats(rng, length), floats(rng, 200), boundary=boundary)
        x = floats(rng, length, 2)
        check(service, algorithm, x, floats(rng, 15, 14), mode="full", boundary=boundary)


@pytest.mark.parametrize("taps", [(1,), (3,), (22,), (25,), (127,), (3, 3), (7, 7), (2, 9)])
def test_nan_and_infinity_touch_only_their_windows(service, rng, algorithm, taps):
    x = random_array(rng, pick(rng, FLOATS), [(2, 4000), (2, 60, 140)][len(taps) - 1])
    x[1] = sprinkle(rng, x[1], [np.nan, np.inf, -np.inf], 0.002)
    check(service, algorithm, x, sprinkle(rng, floats(rng, *taps), [0], 0.2).astype(x.dtype))


def test_an_infinite_weight_meets_the_zero_boundary(service, algorithm):
    x, mask = np.float32([[1, 2, 3]]), np.float32([[np.inf, 1]])
    result = service.apply(x, **step("full", mask=pack(mask), algorithm=algorithm))
    assert_same(result, np.float32([[np.inf, np.inf, np.inf, np.nan]]))


def test_large_values_do_not_overflow_on_the_way(service, algorithm):
    x, mask = np.full((1, 500), 1e38, np.float32), np.float32([[0.5, 0.25]])
    result = service.apply(x, **step("valid", mask=pack(mask), algorithm=algorithm))
    np.testing.assert_allclose(result, 0.75e38, rtol=1e-6)


def test_a_loud_signal_does_not_leak_into_a_quiet_one(service, rng, algorithm):
    x, mask = floats(rng, 2, 1, 100) * np.float32([1e20, 1])[:, None, None], floats(rng, 1, 9)
    result = check(service, algorithm, x, mask).result
    assert_close(result[1], reference(x[1], mask), x[1], mask)


@pytest.mark.parametrize("dtype", DTYPES)
def test_result_types(service, rng, dtype):
    x = random_array(rng, dtype, 50)
    for mask_dtype in DTYPES:
        mask = random_array(rng, mask_dtype, 4)
        promoted = np.result_type(x, mask)
        if promoted.kind == "f" and "f" not in x.dtype.kind + mask.dtype.kind:
            with refused("uint64", "cast"):
                check(service, "auto", x, mask)
        else:
            expected = promoted if promoted.kind == "f" else np.int64
            assert check(service, "auto", x, mask).result.dtype == expected

    is_float = x.dtype.kind == "f"
    decimals = dtype if is_float else "float32" if x.itemsize <= 2 else "float64"
    for values, expected in [([1, -2, 1], dtype if is_float else "int64"), ([0.5, 2], decimals)]:
        result = service.apply(x, **step(mask={"values": values}))
        assert result.dtype == expected
        assert_close(result, reference(x, np.array(values)), x, np.array(values))


def test_integers_stay_exact_either_side_of_float32s_reach(service, algorithm):
    x = np.full((1, 40), 65535, np.uint16)
    check(service, algorithm, x, np.array([[255, 1]]))
    # An odd sum past 2^24, which float32 cannot hold.
    check(service, algorithm, x, np.array([[255, 2]]))


@pytest.mark.parametrize("taps", [(165,), (166,), (255,), (11, 15), (15, 11), (15, 12), (15, 15)])
def test_the_error_bound_holds_where_every_addition_rounds_away(service, algorithm, taps):
    x, mask = np.ones(np.add(taps, 20), np.float32), np.full(taps, 2**-24, np.float32)
    mask.flat[0] = 1
    x, mask = served(algorithm, x, mask)
    result = service.apply(x, **step("valid", mask=pack(mask), correlate=True, algorithm=algorithm))
    assert np.abs(result - mask.sum(dtype=np.float64)).max() < 1e-5


@pytest.mark.parametrize(("dtype", "bound"), [("float32", 1e-6), ("float64", 1e-14)])
def test_relative_error_on_random_data(service, rng, algorithm, dtype, bound):
    for taps in [127, 255] + [256, 1000] * (algorithm != "register"):
        x, mask = random_array(rng, dtype, 5000), random_array(rng, dtype, taps)
        exact = np.convolve(x.astype(np.longdouble), mask.astype(np.longdouble), "same")
        x, mask = served(algorithm, x, mask)
        error = service.apply(x, **step(mask=pack(mask), algorithm=algorithm)) - exact
        assert np.linalg.norm(error) < bound * np.linalg.norm(exact)


@pytest.mark.large
@pytest.mark.parametrize(("dtype", "bound"), [("float32", 1e-5), ("float64", 1e-13)])
def test_a_long_sum_of_equal_terms_does_not_drift(service, algorithm, dtype, bound):
    taps = 255 if algorithm == "register" else 200_000
    x, mask = served(algorithm, np.full(taps + 9, 0.1, dtype), np.full(taps, 0.7, dtype))
    exact = np.longdouble(x.flat[0]) * np.longdouble(mask.flat[0]) * mask.size
    result = service.apply(x, **step("valid", mask=pack(mask), algorithm=algorithm))
    assert np.abs(result - exact).max() < bound * exact


@pytest.mark.parametrize("boundary", list(PADS))
def test_any_chunking_gives_the_same_bits(service, rng, algorithm, boundary):
    for shape, taps in [((3, 900, 2), (40,)), ((3, 45, 30), (6, 3))]:
        x, mask = floats(rng, *shape), floats(rng, *taps)
        how = random_how(rng, x, mask, [1, 2][: len(taps)]) | {"boundary": boundary}
        if whole := check(service, algorithm, x, mask, **how):
            # The mask goes first, so that the kernels start on part of the input.
            streamed = step(algorithm=algorithm, **how) | {"input": "x"}
            reply = service.run_stream({"mask": mask, "x": x}, streamed, chunk=1001)
            assert_same_bits(reply.result, whole.result)


@pytest.mark.large
@pytest.mark.parametrize(
    ("shape", "taps", "axes"),
    [
        ((1_400_003,), (127,), [0]),
        ((700_001, 2), (64,), [0]),
        ((5, 300_001), (9,), [1]),
        ((1200, 1300), (7, 7), [0, 1]),
        ((2, 500, 601, 3), (4, 15), [1, 2]),
        ((3000, 500), (21,), [0]),
    ],
)
def test_arrays_of_several_slots(service, rng, algorithm, shape, taps, axes):
    x, mask = floats(rng, *shape), floats(rng, *taps)
    # It waits for all of its input, and so takes no other path for another boundary.
    for boundary in [pick(rng, list(PADS))] if algorithm == "texture" else PADS:
        check(
            service, algorithm, x, mask, **random_how(rng, x, mask, axes) | {"boundary": boundary}
        )


@pytest.mark.large
@pytest.mark.parametrize(
    ("dtype", "shape", "taps"),
    [
        ("float32", (5_000_000, 2), (96_000, 2)),
        ("float64", (3_000_000,), (1_500_000,)),
        ("float32", (2500, 2400), (63, 63)),
    ],
)
def test_long_masks_take_the_fft(service, rng, dtype, shape, taps):
    x, mask = random_array(rng, dtype, shape), random_array(rng, dtype, taps)
    stereo = taps[-1] == 2
    reply = service.run({"x": x, "mask": mask}, step("full", channel_axis=1 if stereo else None))
    exact = scipy.signal.fftconvolve(
        x.astype(float), mask.astype(float), axes=0 if stereo else None
    )
    assert reply.algorithm == "fft"
    bound = {"float32": 1e-6, "float64": 1e-14}[dtype]
    assert np.linalg.norm(reply.result - exact) < bound * np.linalg.norm(exact)


def test_auto(service, rng, tuned):
    for dtype, taps in product(FLOATS, [(127,), (7, 7)]):
        x, mask = random_array(rng, dtype, (30, 300)), random_array(rng, dtype, taps)
        assert check(service, "auto", x, mask).algorithm == tuned
    image = random_array(rng, "uint8", (30, 30))
    assert check(service, "auto", image, np.array([[1, 2], [3, 4]])).algorithm == tuned
    # The type of wide integers cannot prove that the FFT would not round them.
    x, mask = random_array(rng, "uint8", 100_000), random_array(rng, "bool", 5000)
    reply = service.run({"x": x.astype(np.int64), "mask": mask}, step())
    assert_same(reply.result, np.convolve(x.astype(float), mask.astype(float), "same").astype(int))
    assert reply.algorithm == "fft-if-exact"


@pytest.mark.parametrize(("shape", "taps"), [((400_000,), (700,)), ((500, 600), (21, 31))])
def test_wide_integers_take_the_fft_as_far_as_their_values_allow(service, rng, shape, taps):
    x, mask = rng.integers(2, size=shape), rng.integers(-3, 4, taps)
    unit = np.rint(scipy.signal.fftconvolve(x * 1.0, mask * 1.0, "same")).astype(int)
    for factor in [1, -(2**22) - 1, 2**27 + 1, -(2**45) - 1, 2**62 + 1]:
        reply = service.run({"x": x * factor, "mask": mask}, step())
        assert_same(reply.result, unit * factor, factor)
        assert reply.algorithm == "fft-if-exact"


def test_direct_sums_that_only_the_values_call_for_count_against_the_limit(backend):
    x, mask = np.ones(400_000, np.int64), np.ones(20_000, np.int64)
    with Daemon("--backend", backend, "--max-work", "4e9") as daemon:
        assert daemon.service.run({"x": x, "mask": mask}, step()).result.max() == mask.size
        with refused_for("too-much-work"):
            daemon.service.run({"x": x << 50, "mask": mask}, step())


@pytest.mark.large
@pytest.mark.parametrize(("shape", "taps"), [((2_000_000,), (2001,)), ((1400, 1400), (41, 49))])
def test_the_largest_integers_that_take_the_fft_stay_exact(service, rng, shape, taps):
    x, signs = rng.choice(np.uint16([65535, 65534]), shape), rng.choice(np.int16([1, 1, -1]), taps)

    def algorithm_of_exact(x, factor):
        reply = service.run({"x": x, "mask": signs * factor}, step())
        unit = scipy.signal.fftconvolve(x * 1.0, signs * 1.0, "same")
        assert_same(reply.result, np.rint(unit).astype(int) * factor)
        return reply.algorithm

    assert algorithm_of_exact(x, 5001) == "fft"
    assert algorithm_of_exact(x[: len(x) // 20], 32767) != "fft"


@pytest.mark.large
@pytest.mark.gpu_only
def test_no_mask_needs_cufft(backend, rng, monkeypatch):
    monkeypatch.setenv("GPULANE_CUFFT", "/no/such/libcufft.so")
    x, mask = floats(rng, 200_000), floats(rng, 17_000)
    with Daemon("--backend", backend, "--device-memory", "64MiB") as daemon:
        assert check(daemon.service, "auto", x, mask).algorithm == "fft"


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_empty_inputs(service, algorithm, dtype):
    def convolve(shape, mode):
        mask = {"values": [1, 2, 3], "shape": [1, 3]}
        return service.apply(np.zeros(shape, dtype), **step(mode, mask=mask, algorithm=algorithm))

    assert convolve((1, 0), "same").shape == (1, 0)
    assert convolve((0, 5), "full").shape == (0, 7)
    assert convolve((2, 0), "full").tolist() == [[0, 0], [0, 0]]


@pytest.mark.parametrize(
    ("shape", "taps", "how", "words"),
    [
        ((4,), (9,), {"mode": "valid"}, "mask has 9 taps but the input has 4"),
        ((4,), (0,), {}, "mask is empty"),
        ((4,), (), {}, "at least 1 axis"),
        ((4,), (2, 2), {}, "mask is 2-D"),
        ((), (2,), {}, "0 axes to convolve"),
        ((4, 4), (2,), {"axes": [2]}, "axis is 2"),
        ((4, 4), (2,), {"axes": [0, 1]}, "axes names 2"),
        ((4, 4), (2, 2), {"axes": [1, -1]}, "twice"),
        ((4, 3), (2, 2), {"channel_axis": 1}, "mask has 2 channels but the input has 3"),
        ((0,), (3,), {"mode": "full", "boundary": "wrap"}, "only boundary zero"),
        ((4,), (2,), {"algorithm": "magic"}, '"magic"'),
    ],
)
def test_refusals(service, shape, taps, how, words):
    with refused(words):
        service.run({"x": np.ones(shape), "mask": np.ones(taps)}, step(**how))


def test_each_device_has_its_own_algorithms(service, backend):
    foreign, named = {"cpu": ("register", "CPU"), "cuda": ("vectors", "CUDA")}[backend]
    with refused(foreign, named):
        service.apply(np.ones(4), **step(mask={"values": [1]}, algorithm=foreign))
