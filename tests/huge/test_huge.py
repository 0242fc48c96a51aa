"""Arrays past 2^31 and 2^32 elements. They need a GPU with 80 GB and a host with 48."""

import itertools
import math

import numpy as np
import pytest

from tests.harness import rank_filter, resample
from tests.harness.convolve_step import step
from tests.harness.daemon import Daemon
from tests.harness.data import CASES, assert_same
from tests.harness.elementwise import transform
from tests.harness.moves import padded
from tests.harness.service import chunks, collect, header, pack

CHUNK = 2 << 20


@pytest.fixture(scope="module")
def gpu():
    with Daemon("--backend", "cuda") as daemon:
        yield daemon.service


def filled(case):
    x = np.full(case["shape"], case["input"]["fill"], case["dtype"])
    for position, value in case["input"].get("set", []):
        x[position] = value
    return x


def reduction(op):
    return {"input": "x", "reduce": {"op": f"REDUCTION_{op.upper()}"}, "outputs": [op]}


def test_5_gib_is_reduced_through_runstream(gpu):
    block = np.random.default_rng(5).standard_normal(CHUNK // 4, np.float32)
    last = block.copy()
    last[-3] = 100
    blocks = (5 << 30) // CHUNK
    shape = np.broadcast_to(block[0], blocks * block.size)
    start = header({"x": shape}, reduction("sum"), reduction("argmax"), outputs=["sum", "argmax"])
    body = itertools.repeat(next(chunks("x", block)), blocks - 1)
    reply = collect(gpu.stream(itertools.chain([start], body, chunks("x", last))))

    total = (blocks - 1) * block.sum(dtype=np.float64) + last.sum(dtype=np.float64)
    assert reply.outputs["sum"] == pytest.approx(total, rel=1e-7)
    assert reply.outputs["argmax"] == shape.size - 3
    assert reply.report.timing.bytes_in == 5 << 30


def test_sum_and_increment_past_2_to_the_32(gpu):
    case = CASES["sum-over-4g"]
    last = {"increment": {}, "input": "x"}, {"reduce": {"op": "REDUCTION_MIN"}, "outputs": ["min"]}
    reply = gpu.run_stream({"x": filled(case)}, reduction("sum"), *last, outputs=["sum", "min"])
    assert reply.outputs["sum"].dtype == case["expected_dtype"]
    assert reply.outputs["sum"] == case["expected"]
    assert reply.outputs["min"] == 2


def test_sort_past_2_to_the_31(gpu):
    case = CASES["sort-over-2g"]
    result = gpu.run_stream({"x": filled(case)}, {"sort": {}}).result
    for position, value in case["expected"]["at"]:
        assert result[position] == value
    assert np.count_nonzero(result == 1) == result.size - 2


COUNT = 2**32 + 1007
PLACES = np.array([0, 1, 2**31 - 1, 2**31, 2**32 - 1, 2**32, COUNT - 1])


def counting(dtype, step=1):
    """Made on the device, and wrapping as the type does."""
    how = {"sequence": {"step": step}, "shape": [COUNT], "dtype": f"DTYPE_{dtype.upper()}"}
    return {"generate": how, "outputs": ["x"]}


def sampled(places):
    return {"gather": {"indices": pack(places)}, "outputs": ["sample"]}


def test_sort_past_2_to_the_32(gpu):
    # Every uint32 once, and 1,007 of them twice, in a scrambled order.
    step = 2654435761
    twice = np.sort(np.arange(COUNT - 2**32) * step % 2**32)
    places = np.concatenate([PLACES, np.random.default_rng(1).integers(0, COUNT, 5000)])
    expected = places - np.searchsorted(twice + np.arange(twice.size), places)
    assert (
        gpu.run({}, counting("uint32", step), {"sort": {}}, sampled(places)).result.tolist()
        == expected.tolist()
    )


def test_scan_past_2_to_the_32(gpu):
    places = np.concatenate([PLACES, np.random.default_rng(2).integers(0, COUNT, 5000)])
    rounds, rest = np.divmod(places + 1, 256)
    expected = rounds * (255 * 128) + rest * (rest - 1) // 2
    assert (
        gpu.run({}, counting("uint8"), {"scan": {}}, sampled(places)).result.tolist()
        == expected.tolist()
    )


def test_reordering_past_2_to_the_32(gpu):
    zero = transform("equal", 0, input="x", outputs=["zero"])
    found = {
        "input": "x",
        "filter": {"condition": {"ref": "zero"}, "indices": True},
        "outputs": ["zeros", "places"],
    }
    outputs = gpu.run({}, counting("uint16"), zero, found).outputs
    assert outputs["places"].tolist() == list(range(0, COUNT, 65536))

    parted = {"input": "x", "partition": {"condition": {"ref": "zero"}}}
    ends = gpu.run({}, counting("uint16"), zero, parted, sampled(np.array([65536, 65537, -1])))
    assert ends.result.tolist() == [0, 1, 1006]

    turned = gpu.run({}, counting("uint8"), {"reverse": {}}, sampled(PLACES)).result
    assert turned.tolist() == ((COUNT - 1 - PLACES) % 256).tolist()

    counts = gpu.run({}, counting("uint8"), {"unique": {"counts": True}}).outputs["counts"]
    assert counts.tolist() == [len(range(value, COUNT, 256)) for value in range(256)]

    top = {"sort": {"top": 2, "indices": True, "omit_sorted": True}}
    assert gpu.run({}, counting("uint32"), top).result.tolist() == [0, 2**32]


# After counting("uint8"), this makes one value by itself more frequent than 32 bits can tell.
MANY_HUNDREDS = padded((COUNT, 0), constant=100) | {"outputs": ["padded"]}


def frequencies(hundreds=0):
    return np.array([len(range(v, COUNT, 256)) + hundreds * (v == 100) for v in range(256)])


def test_median_past_2_32(gpu):
    middle = np.searchsorted(frequencies().cumsum(), COUNT // 2, "right")
    assert_same(gpu.run({}, counting("uint8"), reduction("median")).result, np.array(middle, float))

    # These are the last place of one value and the first of the next, so no miscount passes.
    ends = frequencies(COUNT).cumsum()[[99, 100, 254]]
    fractions = (np.add.outer(ends, [-1, 0]).ravel() + 0.5) / (2 * COUNT - 1)
    lower = {"quantile": {"quantiles": fractions, "method": "INTERPOLATION_LOWER"}}
    steps = MANY_HUNDREDS, lower | {"outputs": ["lower"]}, reduction("median") | {"input": "padded"}
    outputs = gpu.run({}, counting("uint8"), *steps, outputs=["lower", "median"]).outputs
    assert_same(outputs["lower"], np.uint8([99, 100, 100, 101, 254, 255]))
    assert_same(outputs["median"], np.array(100.0))


def test_histogram_past_2_32(gpu):
    edges = np.array([0, 7, 100, 101, 256])
    for how, expected in [
        ({"bins": 256, "low": 0, "high": 256}, frequencies(COUNT)),
        ({"edges": pack(edges)}, np.add.reduceat(frequencies(COUNT), edges[:-1])),
    ]:
        reply = gpu.run({}, counting("uint8"), MANY_HUNDREDS, {"histogram": how})
        assert_same(reply.outputs["counts"], expected)


def test_transpose_past_2_32(gpu, rng):
    # A sum of random rows and columns has no period, which would hide an offset that wraps.
    side = math.isqrt(COUNT)
    down, across = (rng.integers(256, size=side + more, dtype=np.uint8) for more in [1, 3])
    places = np.concatenate([PLACES, [down.size * across.size - 1], rng.integers(0, COUNT, 5000)])
    outputs = gpu.run(
        {"down": down[:, None], "across": across[:, None]},
        transform("add", across, input="down"),
        {"transpose": {}, "outputs": ["turned"]},
        sampled(places),
        transform("add", down, input="across"),
        transform("equal", "turned"),
        {"reduce": {"op": "REDUCTION_COUNT_NONZERO"}, "outputs": ["right"]},
        outputs=["sample", "right"],
    ).outputs
    assert_same(outputs["sample"], across[places // down.size] + down[places % down.size])
    assert outputs["right"] == down.size * across.size > COUNT


def scrambled(places):
    """Their period does not divide 2^32, which would hide an offset that wraps."""
    return (places * 101 % 251).astype(np.uint8)


def sample_of_scrambled(gpu, step, places):
    repeated = padded((0, COUNT - 251), boundary="wrap")
    return gpu.run({"x": scrambled(np.arange(251))}, repeated, step, sampled(places)).result


@pytest.mark.parametrize(("choice", "size"), [("median", 5), (3, 8), (9, 41), ("max", 13)])
def test_rank_filter_past_2_32(gpu, rng, choice, size):
    places = np.concatenate([PLACES, rng.integers(0, COUNT, 5000)])
    how = rank_filter.step(choice, [size], boundary="nearest")
    windows = scrambled(np.add.outer(places, np.arange(size) - size // 2).clip(0, COUNT - 1))
    expected = np.sort(windows)[:, {"median": size // 2, "max": -1}.get(choice, choice)]
    assert_same(sample_of_scrambled(gpu, how, places), expected)


@pytest.mark.parametrize(("up", "down"), [(1, 3), (3, 2)])
def test_resampling_past_2_32(gpu, rng, up, down):
    taps, outputs = np.arange(1, 7 * up + 1, dtype=np.float32), -(-COUNT * up // down)
    places = np.concatenate([PLACES * up // down, [outputs - 1], rng.integers(0, outputs, 5000)])
    newest, phase = np.divmod(places[:, None] * down, up)
    ages = np.arange(7)
    expected = (taps[phase + ages * up] * scrambled((newest - ages).clip(0))).sum(1)
    how = resample.step(taps, "causal", "nearest", up=up, down=down)
    assert_same(sample_of_scrambled(gpu, how, places), expected)


@pytest.mark.parametrize("name", ["auto", "fft"])
@pytest.mark.parametrize(("shape", "taps"), [((2**31 + 1001,), (3,)), ((46_400, 46_401), (3, 3))])
def test_convolution_past_2_to_the_31(gpu, shape, taps, name):
    x = np.zeros(shape, np.uint8)
    x[(-5,) * x.ndim] = 200
    mask = np.arange(1, 1 + np.prod(taps), dtype=np.float32).reshape(taps)
    reply = gpu.run_stream(
        {"x": x},
        step(mask=pack(mask), algorithm=name) | {"outputs": ["y"]},
        *[reduction(op) | {"input": "y"} for op in ["sum", "argmax"]],
        outputs=["sum", "argmax"],
    )
    assert reply.algorithm == {"auto": "register"}.get(name, name)
    assert reply.outputs["sum"] == pytest.approx(200 * mask.sum(), rel=1e-5 * (name == "fft"))
    assert np.unravel_index(reply.outputs["argmax"], shape) == tuple(n - 4 for n in shape)
