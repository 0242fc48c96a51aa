"""A device fault, in a daemon whose kernel traps or never returns."""

import contextlib
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import numpy as np
import pytest

from tests.harness import flow
from tests.harness.calls import eventually, held_open, unavailable
from tests.harness.daemon import CPU, Daemon
from tests.harness.service import MESSAGES, collect, header

X = np.arange(1000)
INCREMENT = {"increment": {}}
TRAPPING = Path(os.environ["GPULANE_TRAPPING_DAEMON"]).absolute()


@pytest.fixture
def fragile(backend):
    flags = ["--backend", backend, "--device-memory", "64MiB", "--pinned-memory", "16MiB"]
    with Daemon(*flags, program=TRAPPING, status=1) as daemon:
        assert daemon.service.apply(X, sort={})[1] == 1
        yield daemon
        assert daemon.process.wait(60) == 1
    (event,) = daemon.events(event="device_fault")
    assert event["message"].startswith("cuda") == (backend == "cuda"), event
    assert "stopped after a device fault" in daemon.log[-1]


@contextlib.contextmanager
def turning_unhealthy(service):
    watch = service.channel.unary_stream("/grpc.health.v1.Health/Watch")(b"", timeout=60)
    response = MESSAGES["grpc.health.v1.HealthCheckResponse"]
    assert response.FromString(next(watch)).status == response.SERVING
    yield
    assert response.FromString(next(watch)).status == response.NOT_SERVING
    watch.cancel()


def test_a_fault_fails_every_call_and_health_and_the_process(fragile):
    service, large = fragile.service, header({"x": np.zeros(20 << 20, np.uint8)}, INCREMENT)
    with (
        turning_unhealthy(service),
        held_open(service, large) as (running, _),
        held_open(service, large) as (queued, _),
        held_open(service, flow.header({"x": X}, INCREMENT), method="Flow") as (flowing, _),
    ):
        next(flowing)
        service.await_usage(jobs_running=1, jobs_queued=1)
        with unavailable("device-fault"):
            service.apply(X, reverse={})
        for pending in [running, queued, flowing]:
            with unavailable("device-fault"):
                collect(pending)


def test_a_fault_is_found_while_nobody_calls(fragile):
    with turning_unhealthy(fragile.service):
        os.kill(fragile.pid, signal.SIGUSR1)


def await_hang(daemon):
    def hangs():
        assert "the device hangs\n" in daemon.log

    eventually(hangs)


@pytest.mark.parametrize(
    ("timeout", "signals"), [("300ms", [signal.SIGTERM]), ("1h", [signal.SIGTERM, signal.SIGINT])]
)
def test_a_kernel_that_never_returns_does_not_keep_the_process_alive(timeout, signals):
    with (
        ThreadPoolExecutor(1) as pool,
        Daemon(*CPU, "--drain-timeout", timeout, program=TRAPPING) as daemon,
    ):
        call = pool.submit(daemon.service.apply, X, scan={})
        await_hang(daemon)
        for each in signals:
            os.kill(daemon.pid, each)
        assert daemon.process.wait(60) == 0
        assert call.exception().code() == grpc.StatusCode.UNAVAILABLE
    assert "stopped without waiting" in daemon.log[-1]


def test_nor_does_a_driver_that_hangs_while_nobody_calls():
    with Daemon(*CPU, "--drain-timeout", "300ms", program=TRAPPING) as daemon:
        os.kill(daemon.pid, signal.SIGUSR2)
        await_hang(daemon)
    assert "stopped without waiting" in daemon.log[-1]
