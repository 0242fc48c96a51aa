"""Histograms."""

import numpy as np
import pytest

from tests.harness import flow
from tests.harness.calls import refused
from tests.harness.data import assert_same, assert_same_bits, pick, random_array, sprinkle
from tests.harness.elementwise import operand
from tests.harness.reduce import assert_reduced
from tests.harness.service import DTYPES

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

NUMBERS = [each for each in DTYPES if each != "bool"]
X = np.float32([[1, 2, 3], [4, 5, np.inf]])


def histogram(bins=None, range=None, weights=None):
    how = {"edges": operand(bins)} if np.ndim(bins) else {"bins": bins}
    how |= dict(zip(["low", "high"], range or [], strict=False))
    return {"histogram": how | ({} if weights is None else {"weights": operand(weights)})}


def check_histogram(service, x, bins, range=None):
    outputs = service.run({"x": x}, histogram(bins, range)).outputs
    counts, edges = np.histogram(x, bins, range)
    assert_same_bits(outputs["edges"], edges, (x.dtype, bins, range))
    assert_same(outputs["counts"], counts, (x.dtype, bins, range))
    return edges


@pytest.mark.parametrize("dtype", NUMBERS)
def test_equal_bins(service, rng, dtype):
    for shape in [0, 1, (7, 300)]:
        x = random_array(rng, dtype, shape)
        # One value has no range but what 0.5 adds, which is lost on a large one.
        x = x % 100 if x.size == 1 else x
        for bins in [1, 3, 10, 256, 20_000 if x.size > 1 else 7]:
            check_histogram(service, x, bins)
            check_histogram(service, x, bins, pick(rng, [(-1, 1), (0.1, 100.7), (-1e9, 3e9)]))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_elements_at_the_edges_and_beside_them(service, rng, dtype):
    for bins in [1, 7, 100, 12_288, 12_289]:
        span = rng.uniform(-50, 50), rng.uniform(60, 150)
        edges = check_histogram(service, np.zeros(0, dtype), bins, span)
        x = np.concatenate([edges, *(np.nextafter(edges, way) for way in [-np.inf, np.inf])])
        check_histogram(service, np.append(x, np.array([np.nan, np.inf], dtype)), bins, span)
        check_histogram(service, edges, bins)


@pytest.mark.parametrize("dtype", NUMBERS)
def test_given_edges(service, rng, dtype):
    x = random_array(rng, dtype, 2000)
    for count in [2, 3, 40]:
        edges = np.sort(rng.choice(x[:30], count))
        check_histogram(service, x, edges)
        check_histogram(service, x, np.array([-np.inf, *np.sort(edges / 3), np.inf], np.float64))


def test_large_integers_meet_integer_edges_exactly(service):
    check_histogram(service, 2**62 + np.arange(9), 2**62 + np.array([1, 2, 7]))


@pytest.mark.large
@pytest.mark.parametrize("spread", [0, 1])
def test_many_elements_in_one_bin_or_in_all(service, rng, spread):
    x = random_array(rng, "float32", 3_000_001) * spread
    for bins in [256, 100_000]:
        check_histogram(service, x, bins, (-3, 3))


@pytest.mark.parametrize("bins", [1, 256, 5000, pytest.param(100_000, marks=pytest.mark.large)])
@pytest.mark.parametrize("dtype", ["uint8", "int32", "float32", "float64"])
@pytest.mark.parametrize("equal", [True, False], ids=["equal", "unequal"])
def test_few_and_many_bins(service, rng, equal, dtype, bins):
    how = (bins, (3, 203)) if equal else (np.sort(3 + 200 * rng.random(bins + 1) ** 4),)
    edges = check_histogram(service, np.zeros(0, dtype), *how)
    on_edges = np.concatenate([rng.choice(edges, 20_001), edges[[0, -1]]]).astype(dtype)
    check_histogram(service, rng.uniform(0, 255, 30_003).astype(dtype), *how)
    check_histogram(service, on_edges, *how)
    check_histogram(service, np.full(70_001, pick(rng, on_edges)), *how)


@pytest.mark.parametrize("dtype", ["int64", "uint64", "float32", "float64"])
def test_many_bins_that_are_nearly_equal(service, rng, dtype):
    even = 5000 + 100 * np.arange(9001)
    x = np.append(rng.integers(0, even[-1] + 5000, 60_000), -3).astype(dtype)
    for most in [1, 20, 49]:
        check_histogram(service, x, (even + rng.integers(-most, most + 1, even.size)).astype(dtype))
    check_histogram(service, x, np.array([-np.inf, *even, np.inf]))
    check_histogram(service, x, np.full(even.size, x[0]))
    even[7000] += 70
    check_histogram(service, np.arange(even[6999], even[7002], dtype=dtype), even.astype(dtype))


def test_a_few_crowded_bins_far_apart_among_many(service, rng):
    x = sprinkle(rng, rng.random(70_001, np.float32), [0, 0.5, 1, np.nan], 0.8)
    check_histogram(service, x, 30_000, (0, 1))


@pytest.mark.large
@pytest.mark.parametrize("dtype", ["uint8", "int16", "float64"])
def test_a_million_elements_in_one_of_unequal_bins(service, dtype):
    for bins in [1, 256, 5000, 100_000]:
        check_histogram(service, np.full(1_000_003, 77, dtype), np.geomspace(1, 200, bins + 1))


@pytest.mark.parametrize("dtype", ["bool", "int16", "float32"])
def test_weights(service, rng, dtype):
    x = sprinkle(rng, random_array(rng, "float32", (50, 100)), [np.nan], 0.1)
    weights = random_array(rng, dtype, x.shape)
    counts, edges = service.run({"x": x}, histogram(9, (-2, 9), weights)).outputs.values()
    for count, low, high in zip(counts, edges, edges[1:], strict=False):
        assert_reduced(np.asarray(count), weights[(x >= low) & (x < high)], "sum")


def test_a_histogram_with_fixed_edges_flows(service, rng):
    x = random_array(rng, "float32", (200, 3))
    for sizes in flow.chunkings(rng, x):
        for how in [(5, (-1, 1)), (np.array([0, 0.5, 9]),)]:
            outputs = flow.run(service, {"x": x}, histogram(*how), sizes=sizes).outputs
            assert_same(outputs["counts"], np.histogram(x, *how)[0])
            assert_same(outputs["edges"], np.histogram(x, *how)[1])
    with refused("cannot flow"):
        flow.run(service, {"x": x}, histogram(5))


@pytest.mark.parametrize("dtype", ["bool", "int16", "uint64", "float32", "float64"])
@pytest.mark.parametrize(
    "bins", [(5, (-1, 1)), (np.array([0, 0.5, 0.5, 9]),)], ids=["equal", "any"]
)
def test_a_weighted_histogram_with_fixed_edges_flows(service, rng, bins, dtype):
    x = sprinkle(rng, random_array(rng, "float32", (40, 3)), [np.nan], 0.1)
    weights, step = random_array(rng, dtype, x.shape), histogram(*bins, weights="w")
    for sizes in flow.chunkings(rng, x):
        reply = flow.run(service, {"x": x, "w": weights}, step, sizes=sizes)
        counts, edges = reply.outputs.values()
        assert_same(edges, np.histogram(x, *bins)[1])
        for count, low, high in zip(counts, edges[:-1], edges[1:], strict=True):
            assert_reduced(np.asarray(count), weights[(x >= low) & (x < high)], "sum")


def test_weights_lose_no_digits_between_the_blocks_of_a_flow(service):
    weights = np.float32([2**24, *[1] * 100])
    step = histogram(1, (0, 1), weights="w")
    reply = flow.run(service, {"x": np.zeros_like(weights), "w": weights}, step, sizes=[4])
    assert_same(reply.result, np.float32([2**24 + 100]))


def test_edges_whose_number_depends_on_the_data_flow(service, rng):
    x, edges = random_array(rng, "float32", (80, 3)), np.array([-1, -1, -1, 0, 0, 3])
    steps = [{"unique": {}, "input": "edges", "outputs": ["distinct"]}]
    steps += [{"histogram": {"edges": {"ref": "distinct"}}, "input": "x"}]
    outputs = flow.run(service, {"x": x}, *steps, fixed={"edges": edges}, sizes=[100]).outputs
    assert_same(outputs["counts"], np.histogram(x, [-1, 0, 3])[0])


@pytest.mark.parametrize("dtype", ["int8", "float32"])
@pytest.mark.parametrize("kept", [0, 1, 70])
def test_the_range_of_a_length_that_depends_on_the_data(service, rng, dtype, kept):
    x = random_array(rng, dtype, 100)
    few = {"filter": {"condition": operand(np.arange(100) < kept)}}
    outputs = service.run({"x": x}, few, histogram(7)).outputs
    for actual, expected in zip(outputs.values(), np.histogram(x[:kept], 7), strict=True):
        assert_same_bits(actual, expected)


def test_plain_integers_meet_uint64(service):
    x, numbers = np.uint64([1, 3, 2**64 - 1]), {"values": [0, 2, 4]}
    assert service.run({"x": x}, {"histogram": {"edges": numbers}}).outputs["counts"].tolist() == [
        1,
        1,
    ]
    assert service.apply(x, search={"values": numbers}).tolist() == [0, 1, 2]
    assert_same(
        service.apply(x, concatenate={"operands": [numbers]}), np.append(x, np.uint64([0, 2, 4]))
    )
    with refused("no type holds both"):
        service.apply(x, search={"values": {"values": [-1]}})


@pytest.mark.parametrize(
    ("step", "words"),
    [
        (histogram(), "the range is not finite"),
        (histogram(0), "bins is 0"),
        (histogram(2**40), "from 1 to 2^30"),
        (histogram(3, (1,)), "low and high go together"),
        (histogram(3, (2, 1)), "must be finite and ascend"),
        (histogram(3, (0, np.inf)), "must be finite and ascend"),
        (histogram(100, (1e9, 1e9 + 1)), "too narrow for 100 bins in float32"),
        (histogram(np.array([1, 0])), "edges has to ascend"),
        (histogram(np.array([0, np.nan])), "edges has to ascend"),
        (histogram(np.array([0])), "needs one axis of 2"),
        (histogram(X), "needs one axis of 2"),
        (histogram(X[0], (0, 1)), "edges excludes"),
        (histogram(X[0], weights=X[0]), "weights is float32[3] but needs the shape"),
    ],
)
def test_refusals(service, step, words):
    with refused(words):
        service.run({"x": X}, step)
