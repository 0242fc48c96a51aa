"""Chains of transforms and reductions along one axis, which a GPU runs in one pass."""

import numpy as np
import pytest
import scipy.special
import scipy.stats

from tests.harness.data import assert_same, assert_same_bits, pick, random_array, sprinkle
from tests.harness.description import describe_run
from tests.harness.dtypes import HALVES
from tests.harness.lines import CHAINS, check, each, names, normalise, softmax, standardise, total

# Either side of too short a line, of a thread's share and of the longest line that a block holds.
ROWS = [(70, 32), (70, 33), (37, 48), (9, 283), (3, 1024), (2, 6144), (2, 6145), (2, 12_288)]
ROWS += [(2, 12_289), (40_000,)]
COLUMNS = [
    (3, 7, 5),
    (3, 8, 5),
    (2, 17, 300),
    (5, 100, 3),
    (1, 768, 9),
    (2, 1536, 8),
    (1, 1537, 40),
]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("chain", CHAINS)
def test_either_side_of_each_limit(service, rng, chain, dtype):
    for shape, axis in [(shape, -1) for shape in ROWS] + [(shape, 1) for shape in COLUMNS]:
        # With one output, these have kernels of their own, which test_normalizations.py tests.
        steps = chain(axis)
        check(service, {"x": random_array(rng, dtype, shape)}, steps, names(steps)[-2:])


def test_against_scipy(service, rng):
    x = random_array(rng, "float64", (6, 500, 4)) + 10
    for axis in [1, None]:
        for chain, expected in [
            (softmax, scipy.special.softmax(x, axis)),
            (standardise, scipy.stats.zscore(x, axis, ddof=1)),
        ]:
            actual = service.run({"x": x}, *chain(axis)).result
            np.testing.assert_allclose(actual, expected, 1e-12, 1e-12, strict=True)


def test_the_steps_report_that_they_were_fused_and_repeat_to_the_bit(service, rng):
    x = random_array(rng, "float64", (50, 700))
    first, second = (service.run({"x": x}, *softmax(1)) for _ in range(2))
    assert [step.algorithm for step in first.report.steps] == ["fused"] * 5
    assert_same_bits(first.result, second.result)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "int64", *HALVES, "complex64"])
def test_other_types(service, rng, dtype):
    for chain in [standardise, normalise] if dtype == "complex64" else CHAINS:
        for shape in [(5, 300), (13_000,)]:
            steps = chain(-1)
            check(service, {"x": random_array(rng, dtype, shape)}, steps, [names(steps)[0], "y"])


@pytest.mark.parametrize("chain", CHAINS)
def test_any_value_in_between_can_be_an_output(service, rng, chain):
    for shape, axis in [((20, 100), 1), ((3, 50, 7), 1), ((3, 13_000), 1), ((2000, 9), 0)]:
        steps = chain(axis)
        x = random_array(rng, "float32", shape)
        for outputs in [names(steps), [pick(rng, names(steps))]]:
            check(service, {"x": x}, steps, outputs)


@pytest.mark.parametrize("chain", CHAINS)
def test_nan_and_infinity_stay_in_their_own_lines(service, rng, chain):
    for shape in [(60, 90), (5, 13_000)]:
        x = random_array(rng, "float32", shape)
        x[::2] = sprinkle(rng, x[::2], [np.nan, np.inf, -np.inf], 1 / shape[1])
        check(service, {"x": x}, chain(1), names(chain(1)))


@pytest.mark.parametrize(("op", "sign"), [("max", -1), ("min", 1)])
def test_of_zeros_with_both_signs_the_first_is_the_extreme(service, rng, op, sign):
    for shape, axis in [((40, 90), 1), ((9, 4000), 1), ((3, 13_000), 1), ((200, 33), 0)]:
        x = sprinkle(rng, sign * rng.random(shape, np.float32), [0.0, -0.0], 0.05)
        steps = [each("same", "multiply", "x", 1), total("y", op, "same", axis)]
        first = np.take_along_axis(x, getattr(x, f"arg{op}")(axis, keepdims=True), axis)
        assert_same_bits(service.run({"x": x}, *steps).result, first)


@pytest.mark.parametrize("shape", [(), (70,), (4, 1, 1), (6, 1), (4, 1, 70), (4, 6, 70)], ids=str)
@pytest.mark.parametrize("axis", [1, 2, None])
def test_operands_that_are_broadcast(service, rng, shape, axis):
    steps = [
        each("weighted", "multiply", "x", "w"),
        total("sum", "sum", "weighted", axis),
        each("scaled", "multiply", "sum", "w"),
        each("y", "subtract", "weighted", "scaled"),
    ]
    # Rows of the second length are read in packets.
    for length in [70, 72]:
        w = rng.random([length if each == 70 else each for each in shape])
        check(
            service,
            {"x": random_array(rng, "float64", (4, 6, length)), "w": w},
            steps,
            ["sum", "y"],
        )


@pytest.mark.parametrize("axis", [0, 1])
def test_totals_without_their_axis_are_broadcast_as_in_numpy(service, rng, axis):
    x = rng.integers(-99, 99, (64, 64)).astype(np.float32)
    steps = [total("sum", "sum", "x", axis, keep_dims=False), each("y", "subtract", "x", "sum")]
    assert_same(service.run({"x": x}, *steps).result, x - x.sum(axis))


def test_a_reduction_of_an_outer_product_is_priced_for_all_of_that(service):
    inputs = {"x": np.ones((20_000, 1), np.float32), "w": np.ones((1, 1000), np.float32)}
    steps = [each("products", "multiply", "x", "w"), total("y", "sum", "products", 1)]
    assert describe_run(service, inputs, *steps).work > describe_run(service, inputs, steps[0]).work


def test_reductions_along_two_axes_in_one_chain(service, rng):
    steps = [
        total("rows", "mean", "x", 1),
        each("level", "subtract", "x", "rows"),
        total("columns", "var", "level", 0),
        each("y", "divide", "level", "columns"),
    ]
    check(service, {"x": random_array(rng, "float32", (64, 64))}, steps, names(steps))


@pytest.mark.large
@pytest.mark.parametrize(
    ("shape", "axis"), [((3000, 1000), 1), ((3000, 1000), 0), ((3_000_001,), 0)]
)
def test_large(service, rng, shape, axis):
    for chain in [softmax, normalise]:
        check(service, {"x": random_array(rng, "float32", shape)}, chain(axis), ["y"])
