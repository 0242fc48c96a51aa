"""Transforms before and after a convolution by a small mask, which a GPU runs in its pass."""

import numpy as np
import pytest

from tests.harness.convolution import assert_close, floats, random_how, reference
from tests.harness.convolve_step import PADS, step
from tests.harness.data import assert_same_bits, pick, random_array, sprinkle
from tests.harness.dtypes import HALVES
from tests.harness.elementwise import transform
from tests.harness.service import pack

# Shapes, taps and axes. A tile has 4,096 samples, and reads up to 21 packets of four for an output.
LAYOUTS = [
    ((4,), (3,), [0]),
    ((9001,), (1,), [0]),
    ((8192,), (15,), [0]),
    ((3, 4100), (64,), [1]),
    ((700, 9), (6,), [1]),
    ((2, 3000, 2), (31,), [1]),
    ((1500, 3), (8,), [0]),
    ((2, 300, 5), (21,), [1]),
    ((70, 260), (5,), [0]),
    ((64, 256), (3, 3), [0, 1]),
    ((2, 61, 131), (7, 7), [1, 2]),
    ((40, 100, 3), (5, 4), [0, 1]),
    ((33, 50, 4), (2, 3), [0, 1]),
    ((3, 2), (5, 5), [0, 1]),
]


def each(result, function, source, *operands, **how):
    return transform(function, *operands, input=source, outputs=[result], **how)


def convolved(source, mask, **how):
    return step(mask=pack(mask), **how) | {"input": source, "outputs": ["sums"]}


def check(service, inputs, steps, outputs):
    """Against the same steps in calls of their own, which add in the same order."""
    reply = service.run(inputs, *steps, outputs=outputs)
    values = dict(inputs)
    for alone in steps:
        if "convolve" in alone:
            alone = alone | {"convolve": alone["convolve"] | {"algorithm": "direct"}}
        values |= service.run(values, alone).outputs
    for name in outputs:
        assert_same_bits(reply.outputs[name], values[name], (name, inputs["x"].shape))
    return [each.algorithm for each in reply.report.steps]


@pytest.mark.parametrize("boundary", PADS)
def test_either_side_of_a_tile(service, rng, boundary):
    for shape, taps, axes in LAYOUTS:
        x, mask = floats(rng, *shape), floats(rng, *taps)
        how = random_how(rng, x, mask, axes) | {"boundary": boundary}
        steps = [each("raised", "add", "x", 2), convolved("raised", mask, **how)]
        reply = service.run({"x": x}, *steps, each("y", "abs", "sums"))
        assert_close(reply.result, abs(reference(x + 2, mask, **how)), x + 2, mask, (shape, how))
        if reply.result.size >= 4:
            assert [each.algorithm for each in reply.report.steps] == ["fused"] * 3


@pytest.mark.parametrize("taps", [(3, 3), (5, 5), (7, 7), (2, 1), (9, 1), (5, 3), (3, 5)], ids=str)
def test_centred_masks_either_side_of_a_tile(service, rng, taps):
    for shape in [(1, 4), (30, 120), (31, 121), (131, 260), (300, 8), (45, 90, 3)]:
        if len(shape) == 3 and taps[0] * taps[1] > 15:
            continue
        how = {"axes": [0, 1], "boundary": pick(rng, list(PADS))}
        steps = [
            each("raised", "add", "x", 2),
            convolved("raised", floats(rng, *taps), **how),
            each("y", "abs", "sums"),
        ]
        assert set(check(service, {"x": floats(rng, *shape)}, steps, ["y"])) == {"fused"}


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint8", "int16", "uint16", *HALVES])
def test_narrow_types_in_and_out(service, rng, dtype):
    for shape in [(50, 96), (47, 93)]:
        steps = [
            convolved("x", rng.random((3, 3), np.float32) / 4, boundary="reflect"),
            each("limited", "clip", "sums", 0, 100),
            each("y", "cast", "limited", dtype=dtype),
        ]
        assert set(check(service, {"x": random_array(rng, dtype, shape)}, steps, ["y"])) == {
            "fused"
        }


def test_other_arrays_and_any_value_in_between_as_an_output(service, rng):
    steps = [
        each("weighted", "multiply", "x", "w"),
        convolved("weighted", floats(rng, 5, 5)),
        each("detail", "subtract", "weighted", "sums"),
        each("scaled", "multiply", "detail", "gain"),
        each("y", "greater", "scaled", "x"),
    ]
    names = ["weighted", "sums", "detail", "scaled", "y"]
    for shape in [(80, 200), (45, 71)]:
        inputs = {"x": floats(rng, *shape), "w": floats(rng, *shape), "gain": floats(rng, 1, 1)}
        for outputs in [names, *([name] for name in names)]:
            check(service, inputs, steps, outputs)
        assert set(check(service, inputs, steps, ["y"])) == {"fused"}


def test_nan_and_infinity_touch_only_their_windows(service, rng):
    for shape, taps, axes in LAYOUTS:
        x = sprinkle(rng, floats(rng, *shape), [np.nan, np.inf, -np.inf], 0.002)
        mask = floats(rng, *taps)
        actual = service.run(
            {"x": x}, each("less", "negate", "x"), convolved("less", mask, axes=axes)
        )
        with np.errstate(invalid="ignore"):
            assert_close(actual.result, reference(-x, mask, axes=axes), x, mask, shape)


def test_what_a_pass_cannot_take_stays_beside_it(service, rng):
    inputs = {"x": floats(rng, 60, 80), "row": floats(rng, 80)}
    convolution = convolved("first", floats(rng, 3, 3))
    for before, after, apart in [
        (("multiply", "x", "row"), ("abs", "sums"), 0),
        (("sin", "x"), ("abs", "sums"), 0),
        (("abs", "x"), ("multiply", "sums", "row"), 2),
        (("abs", "x"), ("tanh", "sums"), 2),
    ]:
        steps = [each("first", *before), convolution, each("y", *after)]
        algorithms = check(service, inputs, steps, ["y"])
        assert [name != "fused" for name in algorithms] == [at == apart for at in range(3)]


def test_a_step_with_no_input_may_come_before_or_after(service):
    ones = {"generate": {"fill": 1, "shape": [100], "dtype": "DTYPE_FLOAT32"}}
    steps = [ones | {"outputs": ["x"]}, convolved("x", np.float32([1, 2]), boundary="wrap"), ones]
    reply = service.run({}, *steps, outputs=["sums"])
    assert_same_bits(reply.outputs["sums"], np.full(100, 3, np.float32))


def test_a_named_algorithm_runs_by_itself(service, rng, backend):
    name = {"cpu": "direct", "cuda": "tiled"}[backend]
    steps = [each("first", "abs", "x"), convolved("first", floats(rng, 5), algorithm=name)]
    assert service.run({"x": floats(rng, 500)}, *steps).report.steps[1].algorithm == name


@pytest.mark.large
@pytest.mark.parametrize(
    ("shape", "taps", "axes"),
    [
        ((1_400_003,), (15,), [0]),
        ((5, 100_001, 3), (9,), [1]),
        ((700, 2050), (11,), [0]),
        ((2, 350, 2049), (5, 5), [1, 2]),
    ],
)
def test_large_inputs_that_arrive_in_pieces(service, rng, shape, taps, axes):
    x, mask = floats(rng, *shape), floats(rng, *taps)
    for boundary in ["zero", "mirror", "wrap"]:
        how = {"mode": pick(rng, ["same", "full", "causal"]), "boundary": boundary, "axes": axes}
        steps = [
            each("raised", "add", "x", 2),
            convolved("raised", mask, **how),
            each("y", "abs", "sums"),
        ]
        whole = service.run({"x": x}, *steps).result
        assert_close(whole, abs(reference(x + 2, mask, **how)), x + 2, mask, how)
        assert_same_bits(service.run_stream({"x": x}, *steps, chunk=300_001).result, whole)
