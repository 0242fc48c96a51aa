import numpy as np
import pytest
import scipy.signal

from tests.harness.convolution import MODES, PADS, assert_close, reference, step
from tests.harness.data import assert_same, assert_same_bits, pick, random_array, refused, sprinkle
from tests.harness.service import DTYPES, pack, unpack


def check(service, x, mask, algorithm="auto", run="run", **how):
    reply = getattr(service, run)({"x": x, "mask": mask}, step(algorithm=algorithm, **how))
    assert_close(reply.result, reference(x, mask, **how), x, mask, (x.shape, mask.shape, how))
    return reply


def random_how(rng, x, mask, axes):
    fits = all(x.shape[axis] >= taps for axis, taps in zip(axes, mask.shape, strict=False))
    return {
        "mode": pick(rng, [mode for mode in MODES if fits or mode != "valid"]),
        "boundary": pick(rng, list(PADS)),
        "correlate": bool(rng.integers(2)),
        "axes": [int(axis) for axis in axes],
    }


def floats(rng, *shape):
    return random_array(rng, "float32", shape)


@pytest.fixture
def tuned(backend):
    return {"cpu": "direct", "cuda": "register"}[backend]


@pytest.fixture
def algorithms(backend):
    return {"cpu": ["direct"], "cuda": ["basic", "register"]}[backend]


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
def test_any_axes_batches_and_channels(service, rng, algorithms, dtype):
    for _ in range(60):
        dimensions = int(rng.integers(1, 3))
        shape = [pick(rng, [1, 2, 3, 5, 9]) for _ in range(rng.integers(dimensions, 5))]
        order = rng.permutation(len(shape))
        shape[order[0]] = int(rng.integers(1, 70))
        x = random_array(rng, dtype, shape)
        taps = list(rng.integers(1, 13, dimensions))
        per_channel = len(shape) > dimensions and rng.random() < 0.3
        mask = random_array(rng, dtype, taps + [shape[order[-1]]] * int(per_channel))
        how = random_how(rng, x, mask, order[:dimensions])
        if per_channel:
            how["channel_axis"] = int(order[-1])
        for algorithm in algorithms if dtype == "float32" and not per_channel else ["auto"]:
            check(service, x, mask, algorithm, **how)


def test_every_length_of_mask(service, rng, tuned):
    for taps in range(1, 256):
        x, mask = floats(rng, int(rng.integers(1, 700))), floats(rng, taps)
        assert check(service, x, mask, **random_how(rng, x, mask, [0])).algorithm == tuned


def test_every_size_of_2d_mask(service, rng, tuned):
    for taps in np.ndindex(15, 15):
        x, mask = floats(rng, *rng.integers(1, 40, 2)), floats(rng, *np.add(taps, 1))
        assert check(service, x, mask, **random_how(rng, x, mask, [0, 1])).algorithm == tuned


@pytest.mark.parametrize("channels", [1, 2, 3, 5, 16, 17, 35])
def test_signals_either_side_of_a_tile(service, rng, tuned, channels):
    tile = 256 // min(channels, 16) * 20
    lengths = [tile - 1, tile, tile + 1] + [20460, 20480, 23041] * (channels == 1)
    for length in lengths:
        for taps in [3, 24, 255]:
            x, mask = floats(rng, 2, length, channels), floats(rng, taps)
            assert check(service, x, mask, **random_how(rng, x, mask, [1])).algorithm == tuned


@pytest.mark.parametrize("channels", [1, 2, 3, 4, 5, 9])
def test_images_either_side_of_a_tile(service, rng, tuned, channels):
    for size in [(31, 127), (32, 128), (33, 129), (70, 260)]:
        for taps in [(3, 3), (5, 5), (7, 7), (15, 15), (9, 4)]:
            x, mask = floats(rng, *size, channels), floats(rng, *taps)
            assert check(service, x, mask, **random_how(rng, x, mask, [0, 1])).algorithm == tuned


@pytest.mark.parametrize(("shape", "taps"), [((3000, 2), (31,)), ((40, 70, 3), (5, 4))])
def test_a_mask_for_each_interleaved_channel(service, rng, tuned, shape, taps):
    x, mask = floats(rng, *shape), floats(rng, *taps, shape[-1])
    reply = service.run({"x": x, "mask": mask}, step(channel_axis=-1))
    assert_close(reply.result, reference(x, mask, axes=range(len(taps)), channel_axis=-1), x, mask)
    assert reply.algorithm == tuned


@pytest.mark.parametrize("boundary", list(PADS))
def test_masks_far_longer_than_the_input(service, rng, algorithms, boundary):
    for algorithm in algorithms:
        for length in [1, 2, 3]:
            check(service, floats(rng, length), floats(rng, 200), algorithm, boundary=boundary)
            x = floats(rng, length, 2)
            check(service, x, floats(rng, 15, 14), algorithm, mode="full", boundary=boundary)


@pytest.mark.parametrize("taps", [(1,), (3,), (22,), (25,), (127,), (3, 3), (7, 7), (2, 9)])
def test_nan_and_infinity_touch_only_their_windows(service, rng, algorithms, taps):
    x = floats(rng, *[(4000,), (60, 140)][len(taps) - 1])
    x = sprinkle(rng, x, [np.nan, np.inf, -np.inf], 0.002)
    mask = sprinkle(rng, floats(rng, *taps), [0], 0.2)
    for algorithm in algorithms:
        check(service, x, mask, algorithm)


def test_an_infinite_weight_meets_the_zero_boundary(service, algorithms):
    x, mask = np.float32([1, 2, 3]), np.float32([np.inf, 1])
    for algorithm in algorithms:
        result = service.apply(x, **step("full", mask=pack(mask), algorithm=algorithm))
        assert_same(result, np.float32([np.inf, np.inf, np.inf, np.nan]))


@pytest.mark.parametrize("dtype", DTYPES)
def test_result_types(service, rng, dtype):
    x = random_array(rng, dtype, 50)
    for mask_dtype in DTYPES:
        mask = random_array(rng, mask_dtype, 4)
        promoted = np.result_type(x, mask)
        if promoted.kind == "f" and "f" not in x.dtype.kind + mask.dtype.kind:
            with refused("uint64", "cast"):
                check(service, x, mask)
        else:
            expected = promoted if promoted.kind == "f" else np.int64
            assert check(service, x, mask).result.dtype == expected

    is_float = x.dtype.kind == "f"
    decimals = dtype if is_float else "float32" if x.itemsize <= 2 else "float64"
    for values, expected in [([1, -2, 1], dtype if is_float else "int64"), ([0.5, 2], decimals)]:
        result = service.apply(x, **step(mask={"values": values}))
        assert result.dtype == expected
        assert_close(result, reference(x, np.array(values)), x, np.array(values))


def test_integers_stay_exact_either_side_of_float32s_reach(service, tuned):
    x = np.full(40, 65535, np.uint16)
    assert check(service, x, np.array([255, 1])).algorithm == tuned
    # An odd sum past 2^24, which float32 cannot hold.
    assert check(service, x, np.array([255, 2])).result[5] == 65535 * 257


@pytest.mark.parametrize("taps", [(165,), (166,), (255,), (11, 15), (15, 11), (15, 12), (15, 15)])
def test_the_error_bound_holds_where_every_addition_rounds_away(service, algorithms, taps):
    x, mask = np.ones(np.add(taps, 20), np.float32), np.full(taps, 2**-24, np.float32)
    mask.flat[0] = 1
    for algorithm in algorithms:
        how = step("valid", mask=pack(mask), correlate=True, algorithm=algorithm)
        assert np.abs(service.apply(x, **how) - mask.sum(dtype=np.float64)).max() < 1e-5


@pytest.mark.parametrize("taps", [127, 255, 256, 1000])
@pytest.mark.parametrize(("dtype", "bound"), [("float32", 1e-6), ("float64", 1e-14)])
def test_relative_error_on_random_data(service, rng, dtype, bound, taps):
    x, mask = random_array(rng, dtype, 5000), random_array(rng, dtype, taps)
    exact = np.convolve(x.astype(np.longdouble), mask.astype(np.longdouble), "same")
    error = service.apply(x, **step(mask=pack(mask))) - exact
    assert np.linalg.norm(error) < bound * np.linalg.norm(exact)


@pytest.mark.large
@pytest.mark.parametrize(("dtype", "bound"), [("float32", 1e-5), ("float64", 1e-13)])
def test_a_long_sum_of_equal_terms_does_not_drift(service, dtype, bound):
    x, mask = np.full(200_009, 0.1, dtype), np.full(200_000, 0.7, dtype)
    exact = np.longdouble(x[0]) * np.longdouble(mask[0]) * mask.size
    assert np.abs(service.apply(x, **step("valid", mask=pack(mask))) - exact).max() < bound * exact


@pytest.mark.parametrize("boundary", list(PADS))
def test_any_chunking_gives_the_same_bits(service, rng, algorithms, boundary):
    for shape, taps in [((3, 900, 2), (40,)), ((3, 45, 30), (6, 3))]:
        x, mask = floats(rng, *shape), floats(rng, *taps)
        how = random_how(rng, x, mask, [1, 2][: len(taps)]) | {"boundary": boundary}
        for algorithm in algorithms:
            whole = check(service, x, mask, algorithm, **how).result
            # The mask goes first, so that the kernels start on part of the input.
            streamed = step(algorithm=algorithm, **how) | {"input": "x"}
            reply = service.run_stream({"mask": mask, "x": x}, streamed, chunk=1001)
            assert_same_bits(reply.result, whole)


@pytest.mark.large
@pytest.mark.parametrize("boundary", list(PADS))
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
def test_arrays_of_several_slots(service, rng, algorithms, shape, taps, axes, boundary):
    x, mask = floats(rng, *shape), floats(rng, *taps)
    how = random_how(rng, x, mask, axes) | {"boundary": boundary}
    expected = reference(x, mask, **how)
    for algorithm in algorithms:
        reply = service.run({"x": x, "mask": mask}, step(algorithm=algorithm, **how))
        assert_close(reply.result, expected, x, mask, how)


@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_empty_inputs(service, dtype):
    def convolve(shape, mode):
        return service.apply(np.zeros(shape, dtype), **step(mode, mask={"values": [1, 2, 3]}))

    assert convolve((0,), "same").shape == (0,)
    assert convolve((0, 5), "full").shape == (0, 7)
    assert convolve((2, 0), "full").tolist() == [[0, 0], [0, 0]]


@pytest.mark.parametrize(
    ("shape", "taps", "how", "words"),
    [
        ((4,), (9,), {"mode": "valid"}, "mask has 9 taps but the input has 4"),
        ((4,), (0,), {}, "mask is empty"),
        ((4,), (), {}, "1 or 2 axes"),
        ((4, 4, 4), (2, 2, 2), {}, "1 or 2 axes"),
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


@pytest.mark.parametrize(
    ("dtype", "taps", "words"),
    [("float64", (3,), "float32"), ("float32", (256,), "255"), ("float32", (16, 3), "15 x 15")],
)
def test_a_named_algorithm_never_gives_way(service, rng, backend, dtype, taps, words):
    x, mask = random_array(rng, dtype, (20, 30)), random_array(rng, dtype, taps)
    with refused("register", words if backend == "cuda" else "CPU"):
        check(service, x, mask, "register")
    assert check(service, x, mask).algorithm == {"cpu": "direct", "cuda": "basic"}[backend]
