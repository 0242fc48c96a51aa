"""The daemon as a process: closed descriptors, and low limits."""

import bisect
import contextlib
import os
import re
import resource
import socket
import subprocess
from pathlib import Path

import grpc
import numpy as np
import pytest

from tests.harness.calls import eventually
from tests.harness.daemon import CPU, PROGRAM, Daemon, unused_address
from tests.harness.launch import after, limit

MIB = 1 << 20
SMALL = (*CPU, "--pinned-memory", "16MiB")
not_under_asan = pytest.mark.skipif(
    "ASAN_OPTIONS" in os.environ, reason="ASan needs terabytes of addresses"
)


def test_no_file_or_socket_takes_the_number_of_a_closed_descriptor():
    with unused_address() as address:
        command = [PROGRAM, *SMALL, "--listen", address]
        with subprocess.Popen(after("os.closerange(0, 3)", command)) as process:
            try:

                def listening():
                    assert Path(address.removeprefix("unix:")).exists()

                eventually(listening)
                held = [Path(f"/proc/{process.pid}/fd/{each}").readlink() for each in range(3)]
            finally:
                process.terminate()
    assert (held, process.returncode) == ([Path("/dev/null")] * 3, 0)


@not_under_asan
def test_too_little_memory_to_start_is_said():
    failures = []
    for mib in range(96, 16384, 24):
        command = after(limit("AS", mib * MIB), [PROGRAM, *SMALL, "--listen", "127.0.0.1:0"])
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as run:
            for said in run.stderr:
                if "listening on" in said:
                    run.kill()
                    break
        if "listening on" in said:
            break
        # At 127, its libraries did not fit.
        if run.returncode != 127:
            assert run.returncode == 1, (mib, said)
            failures.append(said)
    assert any("cannot start a thread" in said for said in failures)
    assert all("ulimit -v" in said or "cannot spare" in said for said in failures), failures


@not_under_asan
def test_too_little_memory_for_the_libraries_constructors_is_said():
    def under(most):
        command = after(limit("AS", most), [PROGRAM, "--version"])
        return subprocess.run(command, capture_output=True, text=True, check=False)

    # The size of the libraries depends on the build, and at 127 they did not fit.
    limits = range(24 * MIB, 1024 * MIB, MIB // 4)
    least = bisect.bisect(limits, False, key=lambda most: under(most).returncode != 127)
    runs = [under(most) for most in limits[least : least + 48]]
    failures = {(run.returncode, run.stderr.splitlines()[-1]) for run in runs if run.returncode}
    assert failures == {(1, "gpulaned: out of memory; free some, or raise the limit (ulimit -v)")}


@not_under_asan
@pytest.mark.parametrize("spare_mib", [0, 16, 48])
def test_too_little_memory_for_a_message_is_said(spare_mib):
    with Daemon(*SMALL, status=1) as daemon:
        status = Path(f"/proc/{daemon.pid}/status").read_text()
        most = int(re.search(r"VmSize:\s*(\d+)", status)[1]) * 1024 + spare_mib * MIB
        resource.prlimit(daemon.pid, resource.RLIMIT_AS, (most, most))
        with pytest.raises(grpc.RpcError):
            daemon.service.apply(np.zeros(200 * MIB, np.uint8), increment={})
        daemon.process.wait(60)
    assert "ulimit -v" in daemon.log[-1]


@not_under_asan
def test_a_local_connection_for_which_there_is_no_thread_is_refused():
    with Daemon(*SMALL) as daemon, contextlib.ExitStack() as stack:
        name = daemon.service.call("OpenLocalExchange").socket
        status = Path(f"/proc/{daemon.pid}/status").read_text()
        most = int(re.search(r"VmSize:\s*(\d+)", status)[1]) * 1024 + 7 * MIB
        before = resource.prlimit(daemon.pid, resource.RLIMIT_AS, (most, resource.RLIM_INFINITY))
        connections = [stack.enter_context(socket.socket(socket.AF_UNIX)) for _ in range(50)]
        for connection in connections:
            connection.connect("\0" + name)
        assert any(b"no more threads" in each.recv(512) for each in connections)
        resource.prlimit(daemon.pid, resource.RLIMIT_AS, before)
        assert daemon.service.apply(np.arange(2), increment={}).tolist() == [1, 2]
