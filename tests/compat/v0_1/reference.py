"""The data, and what NumPy and SciPy make of it."""

import numpy as np
from scipy import signal

TRANSPORTS = ["unary", "stream", "parallel", "shared", "flow"]
STORE_TRANSPORTS = ["stream", "parallel", "shared"]
ALGORITHMS = {
    "cpu": ["direct", "separable", "fft"],
    "cuda": ["basic", "tiled", "cached", "texture", "register", "separable", "fft"],
}


def sample(shape, dtype="float32", low=-4, high=5, seed=0):
    """Small whole numbers, so that there are ties and zeros, and sums are exact."""
    return np.random.default_rng(seed).integers(low, high, shape).astype(dtype)


def extremes(dtype):
    """A row with the ends of a type's range."""
    if dtype == "bool":
        return np.array([True, False, True])
    limits = np.finfo(dtype) if dtype.startswith("float") else np.iinfo(dtype)
    return np.array([limits.max, 3, limits.min, 1], dtype)


X, A, B = (sample((5, 8), seed=seed) for seed in range(3))
ROW = sample(20, seed=3)
HOLES = np.where(X == 1, np.float32("nan"), X)
# Large enough to travel apart from the request's header.
LONG = sample(100_000, seed=4)
# Every algorithm serves this pair.
IMAGE = sample((64, 96), seed=5)
SEPARABLE = np.outer(np.float32([1, 2, 4, 3, 1]), np.float32([2, 1, 5, 1, 3]))

# Each with the number of operands that it takes beside the input. Cast takes a type instead.
FUNCTIONS = {
    "add": (np.add, 1),
    "subtract": (np.subtract, 1),
    "multiply": (np.multiply, 1),
    "divide": (np.divide, 1),
    "minimum": (np.minimum, 1),
    "maximum": (np.maximum, 1),
    "equal": (np.equal, 1),
    "not_equal": (np.not_equal, 1),
    "less": (np.less, 1),
    "less_equal": (np.less_equal, 1),
    "greater": (np.greater, 1),
    "greater_equal": (np.greater_equal, 1),
    "where": (np.where, 2),
    "abs": (np.abs, 0),
    "negate": (np.negative, 0),
    "square": (np.square, 0),
    "sqrt": (np.sqrt, 0),
    "exp": (np.exp, 0),
    "log": (np.log, 0),
    "clip": (np.clip, 2),
}
# NumPy's functions of these names. Dot takes a second array.
REDUCTIONS = ["sum", "prod", "min", "max", "mean", "var", "std"]
REDUCTIONS += ["argmin", "argmax", "count_nonzero"]
SCANS = {"sum": np.add, "prod": np.multiply, "min": np.minimum, "max": np.maximum}
PADS = {
    "zero": "constant",
    "nearest": "edge",
    "reflect": "symmetric",
    "mirror": "reflect",
    "wrap": "wrap",
}


def transformed(name):
    """The operands that a function takes beside X, and its result."""
    function, count = FUNCTIONS[name]
    operands = [A, B][:count]
    with np.errstate(all="ignore"):
        return operands, function(X, *operands)


def convolved(x, mask, mode="same", boundary="zero", axes=None):
    """In the type of `x`."""
    mask = np.asarray(mask, float)
    axes = list(range(x.ndim - mask.ndim, x.ndim) if axes is None else axes)
    pads, shape = [(0, 0)] * x.ndim, [1] * x.ndim
    for axis, k in zip(axes, mask.shape, strict=True):
        reach = {"same": (k // 2, (k - 1) // 2), "full": (k - 1, k - 1), "causal": (k - 1, 0)}
        pads[axis], shape[axis] = reach.get(mode, (0, 0)), k
    extended = np.pad(x.astype(float), pads, PADS[boundary])
    return signal.convolve(extended, mask.reshape(shape), "valid", "direct").astype(x.dtype)


def order(x, axis=-1, descending=False):
    return np.argsort(-x if descending else x, axis, kind="stable")


def partitioned(x, condition):
    return np.concatenate([x[condition], x[~condition]]), np.int64(condition.sum())


def check(actual, expected):
    """Checks an array, or a tuple of them: the type, the shape, and the values to rounding."""
    if isinstance(expected, tuple):
        assert isinstance(actual, tuple)
        for pair in zip(actual, expected, strict=True):
            check(*pair)
        return
    expected = np.asarray(expected)
    assert isinstance(actual, np.ndarray)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if expected.dtype.kind != "f":
        np.testing.assert_array_equal(actual, expected)
        return
    # Leaves room for whichever algorithm is picked: an FFT errs by a part of the largest values.
    tolerance = 1e-5 if expected.dtype == np.float32 else 1e-12
    scale = min(np.abs(expected[np.isfinite(expected)]).max(initial=0), 1000)
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance * scale)
