"""Starting and stopping the daemon, and what it says of itself."""

import os
import signal
import stat
import subprocess
import tempfile
from pathlib import Path

import grpc
import numpy as np
import pytest

from tests.harness.daemon import PROGRAM, Daemon, host_has_gpu
from tests.harness.data import refused
from tests.harness.service import MESSAGES, chunks, collect, header, pack

CPU = ["--backend", "cpu"]


def failure(*flags, status, env=None):
    done = subprocess.run([PROGRAM, *flags], capture_output=True, text=True, timeout=60, env=env)
    assert done.returncode == status, done.stderr
    return done.stderr


def test_list_devices(service, backend):
    response = service.call("ListDevices")
    status = response.devices[0]
    assert response.server_version == "0.1.0"
    assert response.limits.max_message_bytes == 1 << 30
    assert (status.device.kind, status.usage.memory_budget_bytes) == (backend, 4 << 30)
    assert status.device.name
    assert status.device.multiprocessors > 0
    if backend == "cuda":
        query = ["nvidia-smi", "--query-gpu=name,uuid,compute_cap", "--format=csv,noheader"]
        device = status.device
        described = f"{device.name}, {device.uuid}, {device.compute_capability}"
        assert described in subprocess.check_output(query, text=True).splitlines()
        assert status.details.warp_size == 32
        unset = set(status.details.DESCRIPTOR.fields) - {f for f, _ in status.details.ListFields()}
        assert {field.name for field in unset} <= {"peers"}


@pytest.mark.parametrize("name", ["", "gpulane.v1.GpuLaneService"])
def test_health(service, name):
    request = MESSAGES["grpc.health.v1.HealthCheckRequest"](service=name)
    reply = service.channel.unary_unary("/grpc.health.v1.Health/Check")(request.SerializeToString())
    response = MESSAGES["grpc.health.v1.HealthCheckResponse"].FromString(reply)
    assert response.status == response.SERVING


def test_auto_says_which_kind_it_took():
    with Daemon("--device-memory", "64MiB") as daemon:
        kind = daemon.service.call("ListDevices").devices[0].device.kind
        assert kind == ("cuda" if host_has_gpu() else "cpu")
        assert ("no NVIDIA GPU" in "".join(daemon.log)) == (kind == "cpu")


def test_a_gpu_that_cannot_be_used_is_an_error():
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    for choice in ["cuda", "auto"][: 1 + host_has_gpu()]:
        flags = ["--listen", "127.0.0.1:0", "--backend", choice]
        assert "NVIDIA GPU" in failure(*flags, status=1, env=hidden)


def test_a_message_over_the_limit_is_pointed_to_runstream():
    x = np.zeros(300_000, np.uint8)
    words = "--max-message-size", "RunStream"
    with Daemon(*CPU, "--max-message-size", "1MiB") as daemon:
        with refused("the request", *words, code=grpc.StatusCode.RESOURCE_EXHAUSTED):
            daemon.service.call("Sort", input=pack(np.tile(x, 4)))
        with refused("the reply", *words, code=grpc.StatusCode.RESOURCE_EXHAUSTED):
            daemon.service.call("Sort", input=pack(x), sort={"indices": True})
        assert daemon.service.run_stream({"x": np.tile(x, 40)}, {"increment": {}}).result.all()


def test_a_caller_may_set_a_lower_limit_on_its_reply(service):
    x = pack(np.zeros(100, np.uint8))
    assert service.call("Sort", input=x, options={"max_reply_bytes": 100}).sorted.data == bytes(100)
    with refused("max_reply_bytes is 99", code=grpc.StatusCode.RESOURCE_EXHAUSTED):
        service.call("Sort", input=x, options={"max_reply_bytes": 99})


def test_a_port_in_use_is_an_error():
    with Daemon(*CPU) as daemon:
        assert "in use" in failure(*CPU, "--listen", daemon.address, status=1)


def test_a_unix_socket_is_private_kept_and_removed():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        socket = Path(folder) / "socket"
        with Daemon(*CPU, listen=f"unix:{socket}") as daemon:
            assert stat.S_IMODE(socket.stat().st_mode) & 0o077 == 0
            assert "in use" in failure(*CPU, "--listen", daemon.address, status=1)
            assert daemon.service.apply(np.int8([1]), increment={}) == 2
        assert not socket.exists()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--listen", "0.0.0.0:0"], "--insecure"),
        (["--listen", "7450"], "HOST:PORT"),
        (["--listen", "127.0.0.1:99999"], "HOST:PORT"),
        (["--lanes", "0"], "--lanes"),
        (["--device-memory", "lots"], "not a size"),
        (["--pinned-memory", "1KiB"], "2 MiB"),
        (["--frobnicate"], "--frobnicate"),
    ],
)
def test_wrong_flags(flags, words):
    assert words in failure(*CPU, *flags, status=2)


def test_sigterm_lets_a_call_in_progress_finish(backend):
    x = np.arange(1000)
    with Daemon("--backend", backend, "--device-memory", "64MiB") as daemon:

        def requests():
            yield header({"x": x}, {"increment": {}})
            daemon.service.await_usage(jobs_running=1)
            os.kill(daemon.pid, signal.SIGTERM)
            yield from chunks("x", x, 100)

        assert np.array_equal(collect(daemon.service.stream(requests())).result, x + 1)
        assert daemon.process.wait(60) == 0
