"""Wherever in a call KeyboardInterrupt strikes, the client goes on working, in every thread."""

import contextlib
import faulthandler
import gc
import itertools
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gpulane
from gpulane._rpc import interrupts as _interrupts
from tests.harness.calls import eventually
from tests.harness.daemon import CPU, Daemon
from tests.harness.data import assert_equal
from tests.python.helpers import handles, run_python

# Python drops an interrupt that strikes a finalizer.
pytestmark = pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")

X = np.arange(5000, dtype=np.float32)
LARGE = np.zeros((2 << 20) + 1, np.uint8)


def refusal(gpu):
    with contextlib.suppress(gpulane.InvalidArgumentError):
        gpu.sort(X, axis=3)


CALLS = {
    **{
        way: lambda gpu, way=way: gpu.increment(X, transport=way)
        for way in ["local", "exchange", "unary", "stream", "parallel", "shared"]
    },
    "windows": lambda gpu: gpu.increment(LARGE),
    "storing": lambda gpu: gpu.put(gpulane.chain(X) + 1),
    "storing by exchange": lambda gpu: gpu.put(gpulane.chain(X) + 1, transport="exchange"),
    "flow": lambda gpu: list(gpu.flow(lambda x: x + 1, [X, X])),
    "describe": lambda gpu: gpu.describe(X),
    "health": lambda gpu: gpu.healthy(),
    "listing": lambda gpu: gpu.arrays(),
    "refusal": refusal,
}


@pytest.fixture(scope="module")
def own():
    with Daemon(*CPU) as daemon:
        yield daemon


@pytest.fixture
def no_hang(capfd):
    """Ends the process with every thread's stack, since a deadlock would also stop the clean-up."""
    with capfd.disabled():
        uncaptured = os.dup(2)
    faulthandler.dump_traceback_later(120, exit=True, file=uncaptured)
    yield
    faulthandler.cancel_dump_traceback_later()
    os.close(uncaptured)


def interrupt_at(point, call):
    """Whether `call` had so many points. Python looks for signals as a function begins, and as a
    built-in one returns."""
    points = itertools.count()

    def profile(_, event, __):
        if event in ("call", "c_return") and next(points) == point:
            raise KeyboardInterrupt

    with contextlib.suppress(KeyboardInterrupt):
        sys.setprofile(profile)
        try:
            # Kept until after this, since an interrupt that strikes its finalizer is dropped.
            _result = call()
        finally:
            sys.setprofile(None)
    return next(points) > point


@pytest.mark.usefixtures("no_hang")
@pytest.mark.parametrize("name", CALLS)
def test_an_interrupt_at_every_point(own, name):
    with gpulane.connect(own.address) as gpu, ThreadPoolExecutor(1) as other:
        # It keeps the thread that deletes arrays alive.
        kept = gpu.put(X)
        CALLS[name](gpu)
        for point in itertools.count():
            if not interrupt_at(point, lambda: CALLS[name](gpu)):
                break
            assert other.submit(gpu.increment, point).result() == point + 1
        assert point > 20
        del kept
        eventually(lambda: assert_equal(len(handles(own)), 0))
        own.service.await_idle()


@pytest.mark.usefixtures("no_hang")
def test_an_interrupt_at_every_point_of_closing():
    """The client can be closed again, which ends another thread's call."""

    def endless(gpu, under_way):
        for _ in gpu.flow(lambda x: x + 1, itertools.repeat(X)):
            under_way.set()

    with Daemon(*CPU) as daemon, ThreadPoolExecutor(2) as others:
        for point in itertools.count():
            gpu, under_way = gpulane.connect(daemon.address), threading.Event()
            kept = gpu.put(X)
            call = others.submit(endless, gpu, under_way)
            assert under_way.wait(30)
            interrupted = interrupt_at(point, gpu.close)
            others.submit(gpu.close).result()
            assert isinstance(call.exception(), gpulane.Error)
            if not interrupted:
                break
        assert point > 20
        # An interrupt ends the wait for deletions, so only the last round's are certain.
        assert kept.handle not in handles(daemon)


@pytest.fixture
def no_collection():
    gc.disable()
    yield
    gc.enable()


@pytest.mark.usefixtures("no_collection")
@pytest.mark.parametrize("way", ["unary", "stream"])
def test_an_interrupted_call_leaves_no_cycle(own, way):
    def relays():
        return {each for each in gc.get_objects() if type(each) is _interrupts.Relay}

    # The tracebacks of other tests' parameters keep some.
    before = relays()
    with gpulane.connect(own.address) as gpu:
        for point in itertools.count():
            if not interrupt_at(point, lambda: CALLS[way](gpu)):
                break
        eventually(lambda: assert_equal(relays() - before, set()))


@pytest.mark.usefixtures("no_collection")
def test_a_flow_that_is_left_closes_its_source(own):
    closed = threading.Event()

    def source():
        try:
            yield from itertools.repeat(X)
        finally:
            closed.set()

    with gpulane.connect(own.address) as gpu:
        for _ in gpu.flow(lambda x: x + 1, source()):
            break
        assert closed.wait(30)


def test_sheltered_work_fails_its_caller():
    with pytest.raises(ZeroDivisionError):
        _interrupts.sheltered(lambda: 1 / 0)


def test_a_call_works_where_no_thread_can_start(own, monkeypatch):
    def refuse(*_):
        raise RuntimeError("can't create new thread at interpreter shutdown")

    monkeypatch.setattr(_interrupts, "start_new_thread", refuse)
    with gpulane.connect(own.address) as gpu:
        assert gpu.increment(1) == 2


def test_a_call_works_as_python_exits(own):
    program = """
import atexit, sys, gpulane
gpu = gpulane.connect(sys.argv[1])
atexit.register(lambda: print(gpu.sort([2, 1])))
unfinished = gpu.flow(lambda x: x + 1, [[1], [2]])
next(unfinished)
"""
    assert run_python(program, own.address).strip() == "[1 2]"
