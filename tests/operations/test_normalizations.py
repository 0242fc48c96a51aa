"""Chains that divide each line by a total of it, for which a GPU has compiled kernels."""

import numpy as np
import pytest

from tests.harness.data import assert_same_bits, pick, random_array, sprinkle
from tests.harness.dtypes import HALVES
from tests.harness.lines import CHAINS, check, each, softmax, standardise, total
from tests.harness.service import DTYPES


def layer_norm(axis):
    return [
        total("var", "var", "x", axis),
        each("safe", "add", "var", 1e-3),
        each("spread", "sqrt", "safe"),
        total("mean", "mean", "x", axis),
        each("centred", "subtract", "x", "mean"),
        each("y", "divide", "centred", "spread"),
    ]


def by_peak(axis):
    return [
        each("sizes", "abs", "x"),
        total("peak", "max", "sizes", axis),
        each("safe", "maximum", "peak", 1.5),
        each("half", "divide", "safe", 2),
        each("y", "divide", "x", "half"),
    ]


def by_spread(axis):
    return [
        total("spread", "std", "x", axis),
        each("wide", "multiply", "spread", 3),
        each("y", "divide", "x", "wide"),
    ]


def by_range(axis):
    return [
        total("low", "min", "x", axis),
        total("high", "max", "x", axis),
        each("range", "subtract", "high", "low"),
        each("raised", "subtract", "x", "low"),
        each("y", "divide", "raised", "range"),
    ]


def by_centred_norm(axis):
    return [
        total("mean", "mean", "x", axis),
        each("centred", "subtract", "x", "mean"),
        each("squares", "square", "centred"),
        total("sum", "sum", "squares", axis),
        each("norm", "sqrt", "sum"),
        each("y", "divide", "centred", "norm"),
    ]


FORMS = [*CHAINS, layer_norm, by_peak, by_spread, by_range, by_centred_norm]
# Either side of each number of items in a thread, of a warp, and of the longest line of a block.
LENGTHS = [1, 2, 3, 4, 5, 8, 9, 16, 17, 33, 64, 65, 101, 257, 512, 513, 1025, 2045, 5000]
ROWS = [(7, n) for n in LENGTHS] + [(1500, 2), (2, 16_384), (2, 16_385), (1, 32_768), (3, 32_769)]
COLUMNS = [(70, 2, 3), (9, 3, 2), (1, 7, 1100), (3, 30, 7), (2, 33, 13), (2, 600, 5), (1, 1025, 33)]
COLUMNS += [(1, 4096, 9), (2, 4097, 8), (1, 9000, 3), (1, 17_000, 2)]
# Either side of each size of a cluster's blocks, and of the longest line of a cluster.
CLUSTERED = [(2, n) for n in [45_000, 65_536, 65_537, 100_001, 131_072, 131_073]]
CLUSTERED += [(2, 4097, 35), (1, 8193, 17), (1, 16_384, 9), (2, 16_385, 35), (2, 30_001, 3)]
CLUSTERED += [(2, 33_000, 3)]
TOO_LONG_FOR_A_CLUSTER = 132_000
ON_GPU = pytest.mark.gpu_only


def check_fused(service, inputs, steps):
    reply = check(service, inputs, steps, ["y"])
    assert {step.algorithm for step in reply.report.steps} == {"fused"}, inputs["x"].shape


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    "shapes",
    [ROWS, COLUMNS, pytest.param(CLUSTERED, marks=ON_GPU)],
    ids=["rows", "columns", "clustered"],
)
def test_either_side_of_each_limit(service, rng, shapes, dtype):
    for shape in shapes:
        for form in [softmax, pick(rng, FORMS[1:])]:
            check_fused(service, {"x": random_array(rng, dtype, shape)}, form(1))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "cases",
    [
        [((40, 5), 1), ((8, 700), -1), ((8, 40_000), 1), ((8, 50, 9), 1)],
        pytest.param([((7, TOO_LONG_FOR_A_CLUSTER), 1)], marks=ON_GPU),
    ],
    ids=["short", "long"],
)
def test_each_form_with_what_is_not_finite_or_constant(service, rng, cases, form):
    for shape, axis in cases:
        x = random_array(rng, pick(rng, ["float32", "float64"]), shape)
        check_fused(service, {"x": x}, form(None))
        for line, values in enumerate([[np.nan], [np.inf], [-np.inf], [np.inf, -np.inf]]):
            x[line] = sprinkle(rng, x[line], values, 2 / shape[1])
        x[4], x[5], x[6, : shape[1] // 2] = 0, 3, -np.inf
        check_fused(service, {"x": x}, form(axis))


@pytest.mark.parametrize("dtype", [*DTYPES, *HALVES])
def test_inputs_of_other_types(service, rng, dtype):
    for shape in [(50, 3), (5, 300), (40_000,), (TOO_LONG_FOR_A_CLUSTER,)]:
        x = random_array(rng, dtype, shape)
        check_fused(service, {"x": x}, layer_norm(-1))
        if dtype != "bool":
            check(service, {"x": x}, pick(rng, FORMS)(-1), ["y"])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_quotients_are_rounded_as_those_of_a_division(service, rng, dtype):
    limits = np.finfo(dtype)
    sizes = [1, 1e10, limits.max / 4, limits.smallest_normal / 8]
    x = (rng.uniform(-1, 1, (len(sizes), 3000)) * np.c_[sizes]).astype(dtype)
    x[:, :2] = 0, -0.0
    steps = [total("top", "max", "x", 1), each("y", "divide", "x", "top")]
    assert_same_bits(service.run({"x": x}, *steps).result, x / x.max(1, keepdims=True))


def test_a_large_mean_does_not_spoil_a_spread(service, rng):
    for length in [100, 40_000, TOO_LONG_FOR_A_CLUSTER]:
        x = (1e6 + rng.standard_normal((3, length))).astype(np.float32)
        check_fused(service, {"x": x}, standardise(1))


@pytest.mark.parametrize(
    ("shape", "axis"),
    [((9, 70), 1), ((2, 40_000), 1), ((2, TOO_LONG_FOR_A_CLUSTER), 1), ((3, 70, 9), 1)],
)
def test_a_gain_and_a_bias_for_each_position(service, rng, shape, axis):
    line = (shape[axis], *[1] * (len(shape) - 1 - axis))
    shapes = {"x": shape, "gain": line, "bias": line}
    inputs = {name: random_array(rng, "float32", own) for name, own in shapes.items()}
    steps = layer_norm(axis)
    steps[-1]["outputs"] = ["z"]
    for tail in [
        [each("scaled", "multiply", "z", "gain"), each("y", "add", "bias", "scaled")],
        [each("y", "multiply", "gain", "z")],
        [each("y", "add", "z", "bias")],
    ]:
        check_fused(service, inputs, steps + tail)


@pytest.mark.parametrize(
    "changed",
    [
        total("top", "max", "other", 1),
        total("top", "max", "x", 0),
        total("top", "max", "x", 1, keep_dims=False),
        total("top", "sum", "x", 1),
        each("below", "subtract", "top", "x"),
        each("below", "subtract", "other", "top"),
        total("sum", "sum", "below", 1),
        total("sum", "sum", "powers", 1, skip_nan=True),
        total("sum", "min", "powers", 1),
        total("sum", "var", "x", 1),
        each("y", "divide", "below", "sum"),
        each("y", "divide", "sum", "powers"),
    ],
    ids=str,
)
def test_chains_that_only_look_like_one(service, rng, changed):
    inputs = {name: rng.random((6, 6)) for name in ["x", "other"]}
    inputs["x"][2, 3] = np.nan
    steps = [changed if step["outputs"] == changed["outputs"] else step for step in softmax(1)]
    check(service, inputs, steps, ["y"])
