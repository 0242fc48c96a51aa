"""A device fault, in a daemon whose kernel traps."""

import contextlib
import os
import signal
from pathlib import Path

import numpy as np
import pytest

from tests.harness import flow
from tests.harness.calls import held_open, unavailable
from tests.harness.daemon import Daemon
from tests.harness.service import MESSAGES, collect, header

X = np.arange(1000)
INCREMENT = {"increment": {}}


@pytest.fixture
def fragile(backend):
    program = Path(os.environ["GPULANE_TRAPPING_DAEMON"]).absolute()
    flags = ["--backend", backend, "--device-memory", "64MiB", "--pinned-memory", "16MiB"]
    with Daemon(*flags, program=program, status=1) as daemon:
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
