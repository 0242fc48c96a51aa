"""Starting and stopping the daemon, and what it says of itself."""

import grp
import os
import stat
import subprocess
import tempfile
from pathlib import Path

import grpc
import numpy as np
import pytest

from tests.harness.calls import refused
from tests.harness.daemon import CPU, METRICS, Daemon, failure, host_has_gpu
from tests.harness.service import pack


def test_list_devices(service, backend):
    response = service.call("ListDevices")
    status = response.devices[0]
    assert response.server_version == Path("VERSION").read_text().strip()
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
    assert service.health(name) == "SERVING"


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
    with Daemon(*CPU, *METRICS) as daemon:
        assert "in use" in failure(*CPU, "--listen", daemon.address, status=1)
        by_name = daemon.address.replace("127.0.0.1", "localhost")
        assert "in use" in failure(*CPU, "--listen", by_name, status=1)
        taken = ["--metrics-listen", daemon.metrics_url.split("/")[2]]
        assert "in use" in failure(*CPU, "--listen", "127.0.0.1:0", *taken, status=1)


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
        (["--metrics-listen", "0.0.0.0:0"], "--metrics-insecure"),
        (["--metrics-listen", "127.0.0.1:0,0.0.0.0:0"], "HOST:PORT"),
        (["--stall-timeout", "soon"], "not a time"),
        (["--drain-timeout=-1"], "not a time"),
        (["--max-work", "nan"], "--max-work"),
        (["--caller-share", "0"], "1 to 100"),
        (["--network-memory", "1GiB"], "twice --max-message-size"),
        (["--socket-group", "no-such-group"], "no such group"),
        (["--socket-group", "0"], "unix:PATH"),
        (["--flag-file", "/no/such/file"], "No such file"),
    ],
)
def test_wrong_flags(flags, words):
    assert words in failure(*CPU, *flags, status=2)


def test_a_group_may_share_a_unix_socket():
    group = os.getgid()
    name = next((each.gr_name for each in grp.getgrall() if each.gr_gid == group), str(group))
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        socket = Path(folder) / "socket"
        with Daemon(*CPU, "--socket-group", name, listen=f"unix://{socket}"):
            assert (stat.S_IMODE(socket.stat().st_mode), socket.stat().st_gid) == (0o660, group)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_flags_come_from_a_file_and_the_command_line_overrides_them(tmp_path, newline):
    lines = ["\ufeff# Limits", "--backend=cpu", "", "  --max-steps 7  # few", "--max-rank = '3'"]
    (tmp_path / "flags").write_text(newline.join([*lines, "--lanes=2", "--insecure"]))
    with Daemon("--lanes", "5", "--flag-file", tmp_path / "flags") as daemon:
        response = daemon.service.call("ListDevices")
        assert (response.limits.max_steps, response.limits.max_rank) == (7, 3)
        assert (response.devices[0].device.kind, response.devices[0].usage.lanes) == ("cpu", 5)


@pytest.mark.parametrize("line", ["lanes=2", "--token-file=", "--flag-file other"])
def test_a_wrong_line_of_a_flag_file_is_named(tmp_path, line):
    (tmp_path / "flags").write_text(f"--backend=cpu\n{line}\n")
    assert "line 2" in failure(f"--flag-file={tmp_path}/flags")
