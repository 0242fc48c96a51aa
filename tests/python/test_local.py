"""The local transport: its one region, and clients that are closed, killed, stopped or forked."""

import contextlib
import gc
import itertools
import os
import signal
import socket
import subprocess
import sys
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

import gpulane
from gpulane._rpc.local_connection import LocalConnection
from gpulane._transport.windows import Windows
from tests.harness.calls import eventually
from tests.harness.daemon import CPU, METRICS, Daemon
from tests.harness.data import assert_equal
from tests.python.helpers import MIB, handles, pattern, python_environment, run_python

SIZES = [9, 100_000, 3 * MIB, 40 * MIB]
HELD = ["exchanges", "regions", "calls_in_flight", "device_reserved_bytes"]


@pytest.fixture
def own():
    with Daemon(*CPU, *METRICS, "--stall-timeout", "2s") as daemon:
        yield daemon


def await_gauges(daemon, **wanted):
    eventually(lambda: assert_equal({name: daemon.metric(name) for name in wanted}, wanted))


@contextlib.contextmanager
def started(program, daemon):
    """A process that has printed its first line."""
    command = [sys.executable, "-B", "-W", "ignore", "-c", program, daemon.address]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=python_environment(), text=True, **pipes) as process:
        try:
            assert process.stdout.readline()
            yield process
        finally:
            process.kill()


def test_a_call_is_one_call_and_stores_nothing_at_any_size(own):
    with gpulane.connect(own.address) as gpu:
        for size in SIZES:
            assert np.array_equal(gpu.increment(pattern(size)), pattern(size) + 1)
    assert own.metric("calls_total", method="Run") == len(SIZES)
    for method in ["CreateArray", "Upload", "Download", "RunStream"]:
        assert own.metric("calls_total", method=method) == 0


def test_the_region_starts_small_and_grows_to_a_bound(own):
    with gpulane.connect(own.address) as gpu:
        for size, held in [(9, 0), (100_000, 4), (8 * MIB, 16), (200 * MIB, 64), (9, 64)]:
            gpu.increment(np.zeros(size, np.uint8))
            await_gauges(own, region_bytes=held * MIB)
    await_gauges(own, **dict.fromkeys(HELD, 0))


def test_threads_share_one_region(own):
    def work(seed):
        rng = np.random.default_rng(seed)
        for _ in range(8):
            x = rng.integers(0, 255, int(2 ** rng.uniform(8, 24)), np.uint8)
            assert np.array_equal(gpu.increment(x), x + 1)
            assert gpu.last_report.transport == "local"

    with gpulane.connect(own.address) as gpu, ThreadPoolExecutor(12) as pool:
        list(pool.map(work, range(12)))
        await_gauges(own, regions=1)
        assert own.metric("region_bytes") <= 128 * MIB


def test_it_makes_do_with_the_region_that_it_can_get():
    with (
        Daemon(*CPU, "--region-memory", "5MiB") as daemon,
        gpulane.connect(daemon.address) as first,
        gpulane.connect(daemon.address) as second,
    ):
        for gpu, transport in [(first, "local"), (second, "stream")]:
            assert np.array_equal(gpu.increment(pattern(9 * MIB)), pattern(9 * MIB) + 1)
            assert gpu.last_report.transport == transport
        second.increment(1)
        assert second.last_report.transport == "local"


def test_results_that_are_far_larger_than_the_inputs(gpu):
    for size in [200, 1000, 5000]:
        x = np.arange(size, dtype=np.int16)
        assert np.array_equal(gpu.run(gpulane.chain(x[:, None]) + x), x[:, None] + x)
        assert gpu.last_report.transport == "local"
    x = pattern(3 * MIB)
    ordered, positions = gpu.run(gpulane.chain(x).sort(), gpulane.chain(x).argsort())
    assert np.array_equal(x[positions], ordered)


def test_a_request_that_no_frame_holds_goes_by_grpc(gpu):
    parts = [np.full(2048, i, np.float64) for i in range(140)]
    total = sum(parts[1:], gpulane.chain(parts[0]))
    assert np.array_equal(gpu.run(total), sum(parts))
    assert gpu.last_report.transport != "local"
    with pytest.raises(gpulane.ResourceExhaustedError, match="2 MiB"):
        gpu.run(total, transport="local")


def test_shared_arrays_are_used_in_place(own):
    with gpulane.connect(own.address) as gpu:
        x, out = gpu.shared_zeros((2, 9 * MIB), np.uint8)
        assert gpu.increment(x, out=out).all()
        assert (gpu.last_report.transport, own.metric("regions")) == ("local", 1)


def test_deletions_ride_along(own):
    with gpulane.connect(own.address) as gpu:
        x = gpu.put(np.zeros(5))
        for _ in range(300):
            x = gpu.put(x + 1)
        assert x.get().tolist() == [300] * 5
        assert handles(own) == {x.handle}
        assert own.metric("calls_total", method="DeleteArray") < 150
    assert not own.events(event="failed_call")


@pytest.mark.parametrize("transport", ["local", "exchange"])
def test_an_exchange_that_the_daemon_has_ended_is_opened_again(own, transport):
    with gpulane.connect(own.address, retry_for=0) as gpu:
        for _ in range(2):
            assert gpu.increment(pattern(MIB), transport=transport)[0] == 1
            await_gauges(own, exchanges=0)


def test_a_client_outlasts_a_restart_without_a_retry(socket_address):
    with Daemon(*CPU, listen=socket_address):
        gpu = gpulane.connect(socket_address, retry_for=0)
        gpu.increment(pattern(MIB))
    with Daemon(*CPU, listen=socket_address), gpu:
        eventually(lambda: assert_equal(gpu.healthy(), True))
        assert np.array_equal(gpu.increment(pattern(MIB)), pattern(MIB) + 1)
        assert gpu.last_report.transport == "local"


def test_a_daemon_that_dies_before_it_reads_the_ticket_is_unavailable():
    offer = SimpleNamespace(socket=f"gpulane-test-{os.getpid()}", ticket="ticket")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("\0" + offer.socket)
        listener.listen()
        # This runs once the ticket is sent. Closing with that unread resets the connection.
        caller = SimpleNamespace(time_left=lambda: None, check_in_time=listener.close)
        with pytest.raises(gpulane.UnavailableError, match="no local exchange"):
            LocalConnection(offer, caller, deque())


def test_a_result_outlives_the_client_and_the_daemon():
    with Daemon(*CPU) as daemon, gpulane.connect(daemon.address) as gpu:
        results = [gpu.increment(pattern(size)) for size in SIZES]
        assert gpu.last_report.transport == "local"
        for size in SIZES:
            gpu.increment(np.zeros(size, np.uint8))
    for size, result in zip(SIZES, results, strict=True):
        assert np.array_equal(result, pattern(size) + 1)
        assert result.flags.writeable


def test_a_result_is_private_after_fork(own):
    program = f"""
import os, sys, warnings, numpy, gpulane
warnings.simplefilter("ignore")
gpu = gpulane.connect(sys.argv[1])
results = [gpu.increment(numpy.zeros(size, "u1")) for size in {SIZES}]
ready, go = os.pipe()
if (child := os.fork()) == 0:
    os.read(ready, 1)
    unchanged = all((each == 1).all() for each in results)
    for each in results:
        each[:] = 5
    os._exit(0 if unchanged else 1)
for each in results:
    each[:] = 3
    gpu.increment(each)
os.write(go, b"!")
unchanged = all((each == 3).all() for each in results)
print(os.waitpid(child, 0)[1], unchanged, gpu.last_report.transport)
"""
    assert run_python(program, own.address) == "0 True local\n"


BUSY = """
import os, sys, numpy, gpulane
gpu, x = gpulane.connect(sys.argv[1]), numpy.zeros(100 << 20, "u1")
gpu.increment(x)
"""


def test_a_client_that_is_killed_leaks_nothing_though_its_child_lives(own):
    program = f"""{BUSY}
if os.fork() == 0:
    os._exit(len(sys.stdin.read()))
print(flush=True)
while True:
    gpu.increment(x)
"""
    with started(program, own) as process:
        await_gauges(own, calls_in_flight=1)
        process.kill()
        await_gauges(own, **dict.fromkeys(HELD, 0))


def test_a_client_that_is_suspended_gives_the_device_back_and_then_goes_on(own):
    program = f"""{BUSY}
import signal
from gpulane._transport.windows import Windows
copy = Windows._finish_copy
def stop(*arguments):
    Windows._finish_copy = copy
    copy(*arguments)
    print(flush=True)
    os.kill(os.getpid(), signal.SIGSTOP)
Windows._finish_copy = stop
try:
    gpu.increment(x)
except gpulane.Error as error:
    print(error.reason, gpu.increment(x).all())
"""
    with started(program, own) as process:
        eventually(lambda: assert_equal(len(own.events(reason="stalled")), 1))
        await_gauges(own, device_reserved_bytes=0, exchanges=0)
        os.kill(process.pid, signal.SIGCONT)
        assert process.stdout.read() == "stalled True\n"


def test_a_call_that_moves_data_one_way_has_its_whole_share_for_that(gpu, monkeypatch):
    pump, lengths = Windows.pump, []

    def measured(self, *arguments):
        lengths.append([round(span["length"] / MIB) for span in self.spans.values()])
        return pump(self, *arguments)

    monkeypatch.setattr(Windows, "pump", measured)
    x = pattern(70 * MIB)
    assert np.array_equal(gpu.put(x).get(), x)
    assert np.array_equal(gpu.copy(x), x)
    assert lengths == [[64, 0], [0, 64], [32, 32]]


def test_a_piece_that_fails_in_any_thread_fails_the_call(gpu, monkeypatch):
    copy, pieces = np.copyto, itertools.count()

    def fail_fifth(target, source):
        if next(pieces) == 4:
            raise MemoryError
        copy(target, source)

    monkeypatch.setattr(np, "copyto", fail_fifth)
    with pytest.raises(MemoryError):
        gpu.put(pattern(16 * MIB), transport="local")


def test_closing_frees_the_region_though_an_error_is_kept(own):
    with gpulane.connect(own.address) as gpu, pytest.raises(ValueError, match="axis") as kept:
        gpu.sort(pattern(100_000), axis=3)
    await_gauges(own, regions=0, exchanges=0)
    assert kept.tb


def test_a_dropped_client_ends_its_stream():
    with Daemon(*CPU, *METRICS, "--stall-timeout", "0") as daemon:
        assert gpulane.connect(daemon.address).increment([1], transport="exchange") == [2]
        gc.collect()
        await_gauges(daemon, exchanges=0)


def test_the_region_gives_way_to_a_shared_array():
    with Daemon(*CPU, "--region-memory", "64MiB") as daemon, gpulane.connect(daemon.address) as gpu:
        gpu.increment(pattern(12 * MIB))
        assert gpu.shared_zeros(40 * MIB, np.uint8).size == 40 * MIB
        assert np.array_equal(gpu.increment(pattern(12 * MIB)), pattern(12 * MIB) + 1)


def test_calls_that_have_to_be_local_wait_for_room():
    x = pattern(MIB)
    with (
        Daemon(*CPU, "--region-memory", "6MiB") as daemon,
        gpulane.connect(daemon.address) as gpu,
        ThreadPoolExecutor(8) as pool,
    ):
        for result in pool.map(lambda _: gpu.increment(x, transport="local"), range(40)):
            assert np.array_equal(result, x + 1)
