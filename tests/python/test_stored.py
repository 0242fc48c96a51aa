"""Stored arrays, and when they go."""

import contextlib
import gc
import pickle
import threading
import time

import numpy as np
import pytest

import gpulane
from gpulane._fleet import attempt, deleter
from tests.harness.calls import eventually
from tests.harness.daemon import CPU, Daemon
from tests.harness.data import assert_equal, assert_same, random_array
from tests.python.helpers import MIB, handles, pattern, proxied, run_python


@pytest.mark.parametrize("way", ["local", "exchange", "stream", "parallel", "shared"])
def test_there_and_back(gpu, rng, way):
    x = random_array(rng, "int16", (3, 900_001)).T
    stored = gpu.put(x, transport=way)
    assert (stored.dtype, stored.shape, stored.nbytes) == (x.dtype, x.shape, x.nbytes)
    assert (gpu.last_report.transport, gpu.last_report.timing.bytes_in) == (way, x.nbytes)
    assert gpu.last_report.device == gpu.status().devices[stored.device].device
    assert_same(stored.get(transport=way), x)
    assert (gpu.last_report.transport, gpu.last_report.timing.bytes_out) == (way, x.nbytes)


def test_the_way_goes_by_size(gpu, daemon):
    with proxied(lambda *_: daemon) as afar:
        for size, way in [(16 * MIB, "stream"), (16 * MIB + 1, "shared")]:
            for client, taken in [(afar, way), (gpu, "local")]:
                stored = client.put(pattern(size))
                assert client.last_report.transport == taken
                assert np.array_equal(stored, pattern(size))
                assert client.last_report.transport == taken
    with pytest.raises(ValueError, match="moves only by"):
        stored.get(transport="unary")


@pytest.mark.parametrize("way", ["auto", "exchange", "unary", "stream", "parallel", "shared"])
def test_results_stay_on_the_device(gpu, daemon, rng, way):
    x = rng.integers(0, 99, 9000)
    values, counts = gpu.put(*gpulane.chain(x).unique_counts(), transport=way)
    assert handles(daemon) == {values.handle, counts.handle}
    assert values.shape == np.unique(x).shape
    assert gpu.dot(values, counts, transport=way) == x.sum()
    assert gpu.last_report.timing.bytes_in == 0
    assert_same(gpu.convolve(x, counts, "full", transport=way), np.convolve(x, counts.get()))
    assert_same(gpu.run(values, transport=way), np.unique(x))


@pytest.mark.parametrize("way", ["unary", "stream", "shared"])
def test_results_that_are_alike_are_stored_apart(gpu, daemon, way):
    x, zeros = np.arange(3), gpulane.full(3, 0.0)
    stored = list(gpu.put(zeros, gpulane.full(3, 0.0), zeros.copy(), zeros, x, x, transport=way))
    for expected in [np.zeros(3)] * 4 + [x] * 2:
        assert len(handles(daemon)) == len(stored)
        assert_same(stored[0].get(), expected)
        stored.pop(0).delete()


def test_devices():
    with Daemon(*CPU, "--devices", "0,0") as daemon, gpulane.connect(daemon.address) as gpu:
        x = pattern(MIB)
        far = gpu.put(x, device=1)
        near = gpu.put(far, device=0)
        assert (far.device, near.device, gpu.put(far + 1, transport="stream").device) == (1, 0, 1)
        assert_same(gpu.run(far + x, transport="shared"), x + x)
        assert gpu.last_report.device.index == 1
        assert_same(np.asarray(near, np.int16), np.int16(x))


def test_it_goes_with_its_last_reference(gpu, daemon):
    stored = gpu.put([1, 2])
    doubled = stored * 2
    del stored
    assert len(gpu.arrays()) == 1
    assert_same(gpu.run(doubled), np.array([2, 4]))
    del doubled
    eventually(lambda: assert_equal(handles(daemon), set()))


def test_it_goes_when_told(gpu, daemon):
    with gpu.put([1]) as first:
        second = gpu.put([2])
        assert handles(daemon) == {first.handle, second.handle}
    assert handles(daemon) == {second.handle}
    for _ in range(2):
        second.delete()
        assert not handles(daemon)
    with pytest.raises(gpulane.NotFoundError):
        gpu.sort(second)


def test_it_needs_no_variable_for_its_client_and_leaves_no_thread(daemon):
    def janitors():
        return [each for each in threading.enumerate() if each.name == "gpulane-deleter"]

    stored = gpulane.connect(daemon.address).put([1, 2])
    gc.collect()
    assert stored.get().tolist() == [1, 2]
    assert janitors()
    del stored
    eventually(lambda: assert_equal((handles(daemon), janitors()), (set(), [])))


def test_what_is_dropped_makes_room_at_once():
    with (
        Daemon(*CPU, "--device-memory", "64MiB", "--stored-memory", "3MiB") as daemon,
        gpulane.connect(daemon.address) as gpu,
    ):
        for i in range(20):
            assert gpu.reduce(gpu.put(gpulane.full(2 * MIB, i, np.uint8)), "max") == i


def test_a_finalizer_does_not_wait_for_the_daemon(daemon):
    asked, answer = threading.Event(), threading.Event()

    def route(name, _):
        if name == "DeleteArray":
            asked.set()
            answer.wait(60)
        return daemon

    with proxied(route) as gpu:
        handle = gpu.put([1]).handle
        assert asked.wait(60)
        assert handles(daemon) == {handle}
        answer.set()
    assert not handles(daemon)


def test_closing_deletes_all_for_as_long_as_the_daemon_answers(daemon, monkeypatch):
    def route(name, _):
        if name == "DeleteArray":
            time.sleep(0.1)
        return daemon

    # The deletions together take longer than one may.
    monkeypatch.setattr(deleter, "DELETE_TIMEOUT_SECONDS", 2)
    with proxied(route) as gpu:
        stored = [gpu.put([i]) for i in range(70)]
        assert len(handles(daemon)) == len(stored)
    assert not handles(daemon)


def test_but_it_does_not_wait_for_each_deletion_that_gets_no_answer(monkeypatch):
    asked, answer = [], threading.Event()

    def route(name, _):
        if name == "DeleteArray":
            asked.append(name)
            answer.wait(60)
        return daemon

    monkeypatch.setattr(deleter, "DELETE_TIMEOUT_SECONDS", 0.5)
    with Daemon(*CPU) as daemon, proxied(route) as gpu:
        stored = [gpu.put([i]) for i in range(12)]
        gpu.close()
        answer.set()
    assert 0 < len(asked) < len(stored)


@pytest.mark.parametrize("timeout", [0, 1])
@pytest.mark.parametrize(
    "call",
    [
        lambda gpu, timeout: gpu.put([2], timeout=timeout),
        lambda gpu, timeout: gpu.arrays(timeout=timeout),
        lambda gpu, timeout: gpu.sort(pattern(20_000), transport="parallel", timeout=timeout),
    ],
    ids=["put", "arrays", "sort"],
)
def test_a_deadline_holds_while_deletions_are_pending(monkeypatch, call, timeout):
    answer, answered = threading.Event(), threading.Event()

    def route(name, _):
        if name == "DeleteArray":
            answer.wait(30)
            answered.set()
        return daemon

    for module in [attempt, deleter]:
        monkeypatch.setattr(module, "DELETE_TIMEOUT_SECONDS", 60)
    with Daemon(*CPU) as daemon, proxied(route) as gpu:
        gpu.put([1])
        with contextlib.suppress(gpulane.DeadlineExceededError):
            call(gpu, timeout)
        assert not answered.is_set()
        answer.set()


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
def test_a_finalizer_is_silent_when_the_daemon_has_gone():
    with Daemon(*CPU, status=-9) as daemon:
        gpu = gpulane.connect(daemon.address, retry_for=0)
        first, second = gpu.put([1], [2])
        daemon.process.kill()
        daemon.process.wait()
    del first
    with pytest.raises(gpulane.NotFoundError, match=f"lost the stored array {second.handle}"):
        second.get()
    gpu.close()
    del second


def test_a_deletion_that_no_daemon_hears_fails():
    with Daemon(*CPU) as daemon:
        gpu = gpulane.connect(daemon.address, retry_for=0.1)
        stored = gpu.attach(gpu.put([1]).detach())
    with gpu, pytest.raises(gpulane.UnavailableError, match=daemon.address):
        stored.delete()


def test_detach_and_attach(gpu, daemon):
    with gpulane.connect(daemon.address) as other:
        handle = other.put(np.int8([[1, 2]]), expiry=90).detach()
    assert daemon.service.call("ListArrays").arrays[0].expiry_seconds == 90
    with gpu.attach(f"@{handle}") as borrowed:
        assert_same(borrowed.get(), np.int8([[1, 2]]))
        assert repr(borrowed) == "<gpulane.StoredArray int8[1, 2] on device 0>"
        with pytest.raises(TypeError, match="attach"):
            pickle.dumps(borrowed)
    (listed,) = gpu.arrays()
    listed.delete()
    with pytest.raises(LookupError):
        gpu.attach(handle)


def test_it_goes_when_the_program_ends_but_not_when_a_fork_does(daemon):
    program = """
import os, sys, warnings, gpulane
warnings.simplefilter("ignore", DeprecationWarning)
gpu = gpulane.connect(sys.argv[1])
stored = gpu.put([1, 2])
if os.fork() == 0:
    try:
        stored.get()
    except gpulane.FailedPreconditionError as error:
        print("fork" in str(error), flush=True)
    del stored
    gpu.close()
    os._exit(0)
os.wait()
print(stored.get())
"""
    assert run_python(program, daemon.address) == "True\n[1 2]\n"
    assert not handles(daemon)


def test_functions_of_numpy_give_arrays(gpu):
    x = np.arange(6.0).reshape(2, 3)
    with gpu.put(x) as stored:
        for call in [np.transpose, np.round, np.any, np.shape, lambda a: np.repeat(a, 2)]:
            assert type(call(stored)) is type(call(x))
            np.testing.assert_array_equal(call(stored), call(x))
        np.testing.assert_array_equal(np.stack([stored, x]), [x, x])
