"""Calls that are refused or held open, and waiting for what follows from them."""

import contextlib
import queue
import time

import grpc
import pytest

from tests.harness.contract import REASONS
from tests.harness.service import chunks, header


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
def refused_for(reason, *words):
    """With this reason code, and the status that the contract gives it."""
    with refused(*words, code=REASONS[reason]) as caught:
        yield caught
    assert trailer(caught, "reason") == reason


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


def the_event(daemon, **fields):
    """The one line of its log that has these fields, once that is there."""

    def found():
        events = daemon.events(**fields)
        assert len(events) == 1
        return events[0]

    return eventually(found)
