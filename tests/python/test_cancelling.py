"""Interrupts, timeouts and closing: the daemon stops, and nothing is left on it."""

import contextlib
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest

import gpulane
from gpulane._fleet import attempt
from tests.harness.calls import eventually
from tests.harness.daemon import CPU, METRICS, Daemon
from tests.harness.data import assert_equal
from tests.python.helpers import MIB, handles, pattern, proxied

WAYS = ["local", "exchange", "unary", "stream", "parallel", "shared"]


@pytest.fixture(scope="module")
def slow():
    with Daemon(*CPU, *METRICS, "--device-memory", "1GiB") as daemon:
        yield daemon


def minutes_of_work():
    ones, mask = (gpulane.full(size, 1, np.float32) for size in [32 * MIB, MIB // 2])
    return ones.convolve(mask, algorithm="direct").sum() + np.zeros(MIB // 8, np.float32)


def await_the_long_job(daemon):
    def check():
        assert daemon.service.call("ListDevices").devices[0].usage.memory_reserved_bytes > 16 * MIB

    eventually(check)


def interrupt():
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)


@contextlib.contextmanager
def interrupted():
    # A process that a script has put in the background starts with SIGINT ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            yield
    finally:
        signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize(("way", "method"), [(way, "run") for way in WAYS] + [("auto", "put")])
def test_an_interrupt_stops_the_job(slow, way, method):
    with gpulane.connect(slow.address) as gpu, ThreadPoolExecutor(1) as pool:
        with interrupted():
            pool.submit(lambda: (await_the_long_job(slow), interrupt()))
            getattr(gpu, method)(minutes_of_work(), transport=way)
        assert not handles(slow)
        slow.service.await_idle()
        assert gpu.sort([2, 1], transport=way).tolist() == [1, 2]


def test_an_interrupt_while_a_stream_starts_leaves_no_job(slow, monkeypatch):
    begin, rpcs = grpc._channel._StreamStreamMultiCallable.__call__, []

    def begin_and_interrupt(*arguments):
        rpcs.append(begin(*arguments))
        interrupt()
        await_the_long_job(slow)
        return rpcs[0]

    monkeypatch.setattr(grpc._channel._StreamStreamMultiCallable, "__call__", begin_and_interrupt)
    with gpulane.connect(slow.address) as gpu:
        with interrupted():
            gpu.run(minutes_of_work(), transport="stream", timeout=30)
        assert rpcs[0].code() == grpc.StatusCode.CANCELLED
        slow.service.await_idle()


@pytest.mark.parametrize("way", ["parallel", "shared"])
@pytest.mark.parametrize("method", ["CreateArray", "Upload", "Run", "Download"])
def test_an_interrupt_at_each_stage_leaves_no_array(slow, monkeypatch, way, method):
    """It comes when the daemon has answered, and the client has yet to hear."""
    monkeypatch.setattr(attempt, "GRACE_SECONDS", 60)
    once = threading.Lock()

    def edit(name, response):
        if name == method and once.acquire(blocking=False):
            interrupt()
        return response

    with proxied(lambda *_: slow, edit) as gpu:
        with interrupted():
            gpu.increment(pattern(5 * MIB), transport=way)
        assert not handles(slow)


def test_an_interrupt_cancels_transfers_that_hang(slow):
    once, ended, called = threading.Lock(), threading.Event(), []

    def route(name, context):
        called.append(name)
        if name != "Upload":
            return slow
        if context.add_callback(ended.set) and once.acquire(blocking=False):
            interrupt()
        ended.wait(60)
        return None

    with proxied(route) as gpu:
        with interrupted():
            gpu.put(pattern(5 * MIB), transport="shared")
        assert ended.wait(30)
        assert not handles(slow)
        # A copy might still have landed in the windows, so they are not used again.
        gpu.increment(1, transport="shared")
    assert called.count("OpenRegion") == 2


@pytest.mark.parametrize("way", WAYS)
def test_a_timeout(slow, way):
    with gpulane.connect(slow.address) as gpu:
        assert gpu.increment(1, timeout=float("inf")) == 2
        with pytest.raises(TimeoutError) as caught:
            gpu.run(minutes_of_work(), transport=way, timeout=0.2)
        assert isinstance(caught.value, gpulane.DeadlineExceededError)
        assert not hasattr(gpu, "last_report")
        slow.service.await_idle()
        assert not handles(slow)


@pytest.mark.parametrize("way", ["parallel", "shared"])
def test_a_call_that_timed_out_waits_for_its_deletions(slow, monkeypatch, way):
    monkeypatch.setattr(attempt, "_OVERTIME_SECONDS", 60)
    stored, timed_out = set(), threading.Event()

    def route(name, _):
        if name == "Run":
            stored.update(handles(slow))
            timed_out.wait(30)
            return None
        if name == "DeleteArray":
            time.sleep(0.2)
        return slow

    with proxied(route) as gpu:
        with pytest.raises(TimeoutError):
            gpu.run(minutes_of_work(), transport=way, timeout=2)
        left = handles(slow)
        timed_out.set()
    assert stored
    assert not left


@pytest.mark.parametrize("way", WAYS)
def test_closing_ends_the_calls_of_other_threads(slow, way):
    with ThreadPoolExecutor(1) as pool:
        with gpulane.connect(slow.address) as gpu:
            call = pool.submit(gpu.run, minutes_of_work(), transport=way)
            await_the_long_job(slow)
        assert isinstance(call.exception(30), gpulane.Error)
    slow.service.await_idle()
    assert not handles(slow)
    gpu.close()
    with pytest.raises(gpulane.FailedPreconditionError, match="closed"):
        gpu.sort([1])


def test_a_slow_call_keeps_its_temporaries_from_expiring(slow, monkeypatch):
    monkeypatch.setattr(attempt, "TEMPORARY_SECONDS", 0.2)
    touched = threading.Event()

    def route(name, _):
        if name == "ListArrays":
            touched.set()
        if name == "Run":
            touched.wait(30)
        return slow

    with proxied(route) as gpu:
        assert gpu.reduce(np.ones(MIB), "sum", transport="parallel") == MIB
    assert touched.is_set()


def test_a_daemon_that_is_stopping_says_so():
    with Daemon(*CPU) as daemon, ThreadPoolExecutor(1) as pool:
        with gpulane.connect(daemon.address, retry_for=0.1) as gpu:
            pool.submit(gpu.run, minutes_of_work())
            await_the_long_job(daemon)
            daemon.terminate()
            eventually(lambda: assert_equal(gpu.healthy(), False))
            with pytest.raises(gpulane.UnavailableError) as caught:
                gpu.sort([1])
        assert caught.value.reason == "draining"
