"""Chains of transforms and reductions along one axis."""

import numpy as np

from tests.harness.data import widened
from tests.harness.elementwise import transform


def total(result, op, source, axis, **how):
    how = {"op": f"REDUCTION_{op.upper()}", "axis": axis, "keep_dims": True} | how
    return {"reduce": how, "input": source, "outputs": [result]}


def each(result, function, source, *operands):
    return transform(function, *operands, input=source, outputs=[result])


def softmax(axis):
    return [
        total("top", "max", "x", axis),
        each("below", "subtract", "x", "top"),
        each("powers", "exp", "below"),
        total("sum", "sum", "powers", axis),
        each("y", "divide", "powers", "sum"),
    ]


def standardise(axis):
    return [
        total("spread", "std", "x", axis, ddof=1),
        total("mean", "mean", "x", axis),
        each("centred", "subtract", "x", "mean"),
        each("y", "divide", "centred", "spread"),
    ]


def normalise(axis):
    return [
        each("squares", "multiply", "x", "x"),
        total("energy", "mean", "squares", axis),
        each("safe", "add", "energy", 0.5),
        each("level", "sqrt", "safe"),
        each("y", "divide", "x", "level"),
    ]


def stretch(axis):
    return [
        total("low", "min", "x", axis),
        each("raised", "subtract", "x", "low"),
        total("high", "max", "raised", axis),
        each("y", "divide", "raised", "high"),
    ]


CHAINS = [softmax, standardise, normalise, stretch]


def check(service, inputs, steps, outputs):
    """Against the same steps in calls of their own."""
    reply = service.run(inputs, *steps, outputs=outputs)
    values = dict(inputs)
    for step in steps:
        values |= service.run(values, step).outputs
    for name in outputs:
        actual, expected = reply.outputs[name], values[name]
        context = str((name, inputs["x"].dtype, inputs["x"].shape))
        assert actual.dtype == expected.dtype, context
        actual, expected = widened(actual), widened(expected)
        # A sum in another order can round to the neighbouring float32.
        bound = 3e-7 if expected.dtype == np.float32 else 1e-13
        largest = abs(expected[np.isfinite(expected)]).max(initial=0)
        np.testing.assert_allclose(
            actual, expected, 0, bound * largest, err_msg=context, strict=True
        )
    return reply


def names(steps):
    return [step["outputs"][0] for step in steps]
