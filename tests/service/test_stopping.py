"""SIGTERM, and what systemd is told."""

import socket

import numpy as np
import pytest

from tests.harness import flow, storage
from tests.harness.calls import eventually, held_open, stalled, unavailable
from tests.harness.daemon import CPU, METRICS, Daemon
from tests.harness.data import assert_equal
from tests.harness.service import collect, header, pack

X = np.arange(1000)
INCREMENT = {"increment": {}}


def begin_draining(daemon):
    daemon.terminate()
    eventually(lambda: assert_equal(daemon.metric("serving"), 0))
    assert daemon.service.health() == "NOT_SERVING"


def test_accepted_work_finishes_and_new_work_is_refused(backend):
    x = np.zeros(20 << 20, np.uint8)
    with Daemon("--backend", backend, "--device-memory", "64MiB", *METRICS) as daemon:
        service = daemon.service
        handle = storage.put(service, X)
        with stalled(service, x) as running:
            service.await_usage(jobs_running=1)
            queued = service.method("Increment").future({"input": pack(x)})
            service.await_usage(jobs_queued=1)
            begin_draining(daemon)
            for refused in [
                lambda: service.apply(X, increment={}),
                lambda: service.run_stream({"x": X}, INCREMENT),
                lambda: storage.create(service, X),
                lambda: service.call("OpenRegion", bytes=1),
            ]:
                with unavailable("draining"):
                    refused()
            assert np.array_equal(storage.get(service, handle), X)
        assert collect(running).result.all()
        assert queued.result(60).result.data == (x + 1).tobytes()
        assert daemon.process.wait(60) == 0


def test_a_flow_ends_at_once():
    start = [flow.header({"x": X}, INCREMENT), flow.chunk(X.tobytes())]
    with (
        Daemon(*CPU, "--drain-timeout", "1h") as daemon,
        held_open(daemon.service, *start, method="Flow") as (call, _),
    ):
        assert next(call).HasField("output")
        assert next(call).chunk.data == (X + 1).tobytes()
        daemon.terminate()
        with unavailable("draining"):
            next(call)
        assert daemon.process.wait(60) == 0


@pytest.mark.parametrize(("timeout", "signals"), [("300ms", 1), ("1h", 2)])
def test_what_is_left_at_the_timeout_or_a_second_signal_is_unavailable(timeout, signals):
    x = np.zeros(20 << 20, np.uint8)
    with (
        Daemon(*CPU, *METRICS, "--device-memory", "64MiB", "--drain-timeout", timeout) as daemon,
        held_open(daemon.service, header({"x": x}, INCREMENT)) as (running, _),
    ):
        daemon.service.await_usage(jobs_running=1)
        if signals == 2:
            begin_draining(daemon)
        daemon.terminate()
        with unavailable("draining"):
            collect(running)
        assert daemon.process.wait(60) == 0


@pytest.mark.parametrize("abstract", [False, True])
def test_systemd_hears_of_readiness_life_and_the_end(tmp_path, monkeypatch, abstract):
    monkeypatch.chdir(tmp_path)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("" if abstract else "notify")
        systemd.settimeout(60)
        name = "@" + systemd.getsockname()[1:].decode() if abstract else "notify"
        with Daemon(*CPU, env={"NOTIFY_SOCKET": name}) as daemon:
            assert systemd.recv(99) == b"READY=1"
            assert daemon.service.health() == "SERVING"
            assert systemd.recv(99) == b"WATCHDOG=1"
        assert set(iter(lambda: systemd.recv(99), b"STOPPING=1")) <= {b"WATCHDOG=1"}
