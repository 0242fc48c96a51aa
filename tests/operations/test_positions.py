"""Gather along an axis, scatter and search."""

import grpc
import numpy as np
import pytest

from tests.harness.calls import refused
from tests.harness.data import assert_same, assert_same_bits, pick, random_array, sprinkle
from tests.harness.dtypes import EVERY_TYPE, HALVES
from tests.harness.elementwise import operand
from tests.harness.service import DTYPES

LARGE = pytest.mark.large
INDEX_TYPES = ["int8", "int32", "int64", "uint16", "uint64"]
X = np.arange(6, dtype=np.int8).reshape(2, 3)


def random_case(rng, dtype):
    """An input, an axis, and indices along it whose other axes broadcast."""
    shape = [pick(rng, [1, 2, 3, 7, 40]) for _ in range(rng.integers(1, 4))]
    axis, index_type = int(rng.integers(-len(shape), len(shape))), pick(rng, INDEX_TYPES)
    picks = [pick(rng, [1, n, n, 3 if n == 1 else n]) for n in shape]
    picks[axis] = pick(rng, [0, 1, 5, 60])
    low = 0 if index_type.startswith("u") else -shape[axis]
    indices = rng.integers(low, shape[axis], picks).astype(index_type)
    return random_array(rng, dtype, shape), axis, indices


def scatter(indices, values, axis=None):
    return {"scatter": {"indices": operand(indices), "values": operand(values), "axis": axis}}


def gather(indices, axis):
    return {"gather": {"indices": operand(indices), "axis": axis, "along_axis": True}}


@pytest.mark.parametrize("dtype", EVERY_TYPE)
def test_gather_along_an_axis(service, rng, dtype):
    for _ in range(25):
        x, axis, indices = random_case(rng, dtype)
        expected = np.take_along_axis(x, indices.astype(int), axis)
        assert_same_bits(service.apply(x, **gather(indices, axis)), expected)


@pytest.mark.parametrize("dtype", EVERY_TYPE)
def test_scatter_along_an_axis(service, rng, dtype):
    for _ in range(25):
        x, axis, indices = random_case(rng, dtype)
        # One after another, in C order.
        targets = np.take_along_axis(np.arange(x.size).reshape(x.shape), indices.astype(int), axis)
        values = random_array(rng, dtype, targets.shape[rng.integers(x.ndim + 1) :])
        expected = x.copy()
        np.put(expected, targets, np.broadcast_to(values, targets.shape))
        assert_same_bits(service.apply(x, **scatter(indices, values, axis)), expected)


@pytest.mark.parametrize("count", [1000, pytest.param(1_000_000, marks=pytest.mark.large)])
def test_of_equal_indices_the_last_wins(service, rng, count):
    x, indices = np.full((4, 5), -1), rng.integers(-20, 10, count)
    expected = x.copy()
    np.put(expected, indices, np.arange(count))
    assert_same(service.apply(x, **scatter(indices, np.arange(count))), expected)


@pytest.mark.parametrize("dtype", ["uint8", "float32", "complex128"])
def test_a_few_equal_indices_among_many_distinct_ones(service, rng, dtype):
    x, values = random_array(rng, dtype, 9001), random_array(rng, dtype, 5000)
    indices = rng.permutation(x.size)[: values.size]
    for equal in [0, 1, 300]:
        indices[:equal] = indices[::-1][:equal]
        expected = x.copy()
        np.put(expected, indices, values)
        assert_same(service.apply(x, **scatter(indices, values)), expected)


def test_scattered_values_take_the_type_of_the_input(service):
    assert_same(service.apply(X, **scatter(np.array([1]), -5)), np.where(X == 1, -5, X))
    result = service.apply(np.zeros(2, np.float32), **scatter(np.array(1), np.array(0.1)))
    assert_same(result, np.float32([0, 0.1]))


@pytest.mark.parametrize("index", [3, -4, 2**63 - 1, -(2**63), np.uint64(2**64 - 1)])
def test_an_index_out_of_range(service, index):
    indices = np.array([[0], [index]], np.array(index).dtype)
    for step in [gather(indices, 1), scatter(indices, 0, 1)]:
        with refused("outside -3 to 2", code=grpc.StatusCode.OUT_OF_RANGE):
            service.apply(X, **step)
        with refused("the axis is empty", code=grpc.StatusCode.OUT_OF_RANGE):
            service.apply(X[:, :0], **step)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("side", ["left", "right"])
def test_search(service, rng, dtype, side):
    for length in [0, 1, 2, 7, 8, 1000]:
        pool = random_array(rng, dtype, 50)
        if pool.dtype.kind == "f":
            pool = sprinkle(rng, pool, [0, -0.0, np.nan, -np.nan, np.inf, -np.inf], 0.3)
        x, values = np.sort(rng.choice(pool, length)), rng.choice(pool, (9, 31))
        expected = np.searchsorted(x, values, side)
        how = {"right": side == "right"}
        assert_same(service.apply(x, search=how | {"values": operand(values)}), expected)
        assert_same(
            service.apply(values, search=how | {"values": operand(x), "swap": True}), expected
        )


@pytest.mark.parametrize("side", ["left", "right"])
def test_search_for_values_that_ascend_or_repeat(service, rng, side):
    for length in [0, 1, 50, 3000]:
        x = np.sort(sprinkle(rng, rng.integers(900, size=length).astype("f4"), [np.nan], 0.05))
        values = np.concatenate([np.arange(-70, 970), np.repeat([5, 450, np.nan], 200)])
        step = {"values": operand(values.astype("f4")), "right": side == "right"}
        assert_same(service.apply(x, search=step), np.searchsorted(x, values, side))


@pytest.mark.parametrize("dtype", [each for each in EVERY_TYPE if np.dtype(each).itemsize <= 2])
def test_search_for_few_and_many_values_of_a_narrow_type(service, rng, dtype):
    for count in [2**18 - 1, 2**18 + 5]:
        x, values = random_array(rng, dtype, 3000), random_array(rng, dtype, count)
        if dtype in HALVES:
            x, values = (sprinkle(rng, each, [np.nan, -0.0, 0], 0.01) for each in [x, values])
        x, side = x[np.argsort(x.astype(np.float32))], pick(rng, ["left", "right"])
        step = {"search": {"values": {"ref": "v"}, "right": side == "right"}, "input": "x"}
        expected = np.searchsorted(x.astype(np.float32), values.astype(np.float32), side)
        assert_same(service.run({"x": x, "v": values}, step).result, expected)


@pytest.mark.parametrize(
    "length", [0, 1, 1000, 4095, 4096, 70_000, pytest.param(2**20 + 3, marks=LARGE)]
)
@pytest.mark.parametrize("count", [5, 3001, pytest.param(300_000, marks=LARGE)])
def test_search_of_few_and_many_values(service, rng, count, length):
    for dtype in ["float32", pick(rng, ["uint8", "int16", "int32", "uint64", "float64"])]:
        x = random_array(rng, dtype, length + 9)
        # A quarter of the elements lie in a few long runs.
        runs = [np.nan, -0.0, 0, np.inf, x[0]] if x.dtype.kind == "f" else x[:3]
        x[: x.size // 4] = rng.choice(np.array(runs, dtype), x.size // 4)
        values = np.where(
            rng.random(count) < 0.5, rng.choice(x, count), random_array(rng, dtype, count)
        )
        x, sides = np.sort(x[:length]), ["left", "right"]
        steps = [
            {
                "search": {"values": {"ref": "v"}, "right": side == "right"},
                "input": "x",
                "outputs": [side],
            }
            for side in sides
        ]
        # NumPy searches much faster for values that are in order.
        order = np.argsort(values)
        for side, actual in service.run(
            {"x": x, "v": values}, *steps, outputs=sides
        ).outputs.items():
            assert_same(actual[order], np.searchsorted(x, values[order], side), (dtype, side))


@pytest.mark.parametrize("value", [0.1, 2.5, 300, -1])
@pytest.mark.parametrize("x", [np.float32([0.1, 2, 3]), np.uint8([0, 2, 3])], ids=str)
def test_a_number_is_searched_for_as_it_is(service, x, value):
    actual = service.apply(x, search={"values": operand(value), "right": True})
    assert_same(actual, np.asarray(np.searchsorted(x, np.array(value), "right")))


@pytest.mark.large
def test_values_of_several_slots(service, rng):
    x, values = np.sort(rng.random(5000)), rng.random(1_500_000)
    step = {"search": {"values": {"ref": "x"}, "swap": True}}
    assert_same(service.run_stream({"v": values, "x": x}, step).result, np.searchsorted(x, values))


@pytest.mark.parametrize(
    ("step", "words"),
    [
        (gather(np.array([0]), 0), "indices is int64[1] but needs the axes of int8[2, 3]"),
        (gather(np.zeros((3, 3), int), 1), "with any length along axis 1"),
        (gather(np.zeros((2, 3)), 1), "must be integers"),
        (gather(X, None), "along_axis needs axis"),
        (gather(X, 2), "allows -2 to 1"),
        ({"scatter": {"values": operand(1)}}, "scatter.indices is required"),
        ({"scatter": {"indices": operand(X)}}, "scatter.values is required"),
        (scatter(X, np.ones(2, int)), "has to broadcast to the indices"),
        (scatter(X[0], X), "has to broadcast to the indices"),
        (scatter(X, 0.5), "cast them first"),
        (scatter(X, 300), "300 does not fit int8"),
        (
            {"scatter": {"indices": {"values": [1, 2]}, "values": {"values": [1, 300]}}},
            "300 does not fit",
        ),
        ({"search": {}}, "search.values is required"),
        ({"search": {"values": operand(1)}}, "needs one axis"),
    ],
)
def test_refusals(service, step, words):
    with refused(words):
        service.apply(X, **step)
