"""Test data, and comparisons of results."""

import contextlib
import json
import queue
import time
from pathlib import Path

import grpc
import numpy as np
import pytest

from tests.harness.service import chunks, header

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
    if dtype.kind == "f":
        return np.asarray(rng.standard_normal(shape), dtype)
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return np.asarray(rng.integers(low, high, shape, dtype, endpoint=True))


def sprinkle(rng, array, values, share):
    chosen = rng.random(array.shape) < share
    return np.where(chosen, rng.choice(np.array(values, array.dtype), array.shape), array)


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def assert_same(actual, expected, context=""):
    """Equal in type, shape and value; NaN equals NaN."""
    np.testing.assert_array_equal(actual, expected, err_msg=str(context), strict=True)


def assert_same_bits(actual, expected, context=""):
    assert_same(actual, expected, context)
    assert actual.tobytes() == expected.tobytes(), context


def eventually(attempt):
    """Repeats it until it passes, for what the daemon finds out a moment later."""
    deadline = time.monotonic() + 30
    while time.monotonic() < deadline:
        with contextlib.suppress(AssertionError, grpc.RpcError, pytest.fail.Exception):
            return attempt()
        time.sleep(0.01)
    return attempt()


@contextlib.contextmanager
def refused(*words, code=grpc.StatusCode.INVALID_ARGUMENT):
    with pytest.raises(grpc.RpcError) as caught:
        yield caught
    assert caught.value.code() == code, caught.value.details()
    for word in words:
        assert word in caught.value.details()


@contextlib.contextmanager
def stalled(service, x):
    """A call that has asked for its memory. It sends its input when the block ends."""
    requests = queue.Queue()
    requests.put(header({"x": x}, {"increment": {}}))
    # Held here, because gRPC cancels a call that nobody refers to.
    call = service.stream(iter(requests.get, None))
    try:
        yield call
    finally:
        for request in [*chunks("x", x), None]:
            requests.put(request)


def trailer(caught, name):
    return dict(caught.value.trailing_metadata())[f"gpulane-{name}"]


@contextlib.contextmanager
def unavailable(reason, *words):
    with refused(*words, code=grpc.StatusCode.UNAVAILABLE) as caught:
        yield caught
    assert trailer(caught, "reason") == reason


@contextlib.contextmanager
def held_open(service, *requests, method="RunStream"):
    """A call that has sent these, and a function that sends more."""
    pending = queue.Queue()
    for request in requests:
        pending.put(request)
    call = service.stream(iter(pending.get, None), method=method)
    try:
        yield call, pending.put
    finally:
        pending.put(None)
        call.cancel()


def assert_equal(actual, expected):
    """For a lambda."""
    assert actual == expected
