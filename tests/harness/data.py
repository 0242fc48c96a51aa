"""Test data, and comparisons of results."""

import json
from pathlib import Path

import numpy as np

# Small inputs of kinds that broke other libraries, with the right values.
CASES = {
    case["id"]: case for case in json.loads(Path(__file__).with_name("cases.json").read_text())
}


def from_json(values, dtype):
    """NaN and infinity are strings in JSON, and the sign of a NaN counts."""
    cells = np.array(values, dtype=object)
    numbers = [float(cell) if isinstance(cell, str) else cell for cell in cells.flat]
    return np.array(numbers, dtype).reshape(cells.shape)


def random_array(rng, dtype, shape):
    """Integers over their whole range; floats around zero."""
    dtype = np.dtype(dtype)
    if dtype.kind == "c":
        return np.asarray(rng.standard_normal(shape) + 1j * rng.standard_normal(shape), dtype)
    if "float" in dtype.name:
        return np.asarray(rng.standard_normal(shape), dtype)
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return np.asarray(rng.integers(low, high, shape, dtype, endpoint=True))


def sprinkle(rng, array, values, share):
    chosen = rng.random(array.shape) < share
    return np.where(chosen, rng.choice(np.array(values, array.dtype), array.shape), array)


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def is_half(x):
    return isinstance(x, np.ndarray | np.generic) and x.dtype.name in ["float16", "bfloat16"]


def widened(x):
    """16-bit floats as float32, and anything else as it is."""
    with np.errstate(invalid="ignore"):
        return x.astype(np.float32) if is_half(x) else x


def assert_same(actual, expected, context=""):
    """Equal in type, shape and value; NaN equals NaN."""
    if is_half(actual) and is_half(expected) and actual.dtype == expected.dtype:
        # NumPy's comparison does not see the NaNs of bfloat16.
        actual, expected = widened(actual), widened(expected)
    np.testing.assert_array_equal(actual, expected, err_msg=str(context), strict=True)


def assert_same_bits(actual, expected, context=""):
    assert_same(actual, expected, context)
    assert actual.tobytes() == expected.tobytes(), context


def assert_equal(actual, expected):
    """For a lambda."""
    assert actual == expected
