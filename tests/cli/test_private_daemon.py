import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest

from tests.harness.cli import PROGRAM
from tests.harness.daemon import host_has_gpu


@pytest.fixture
def alone(offline, no_default_daemon):
    """The command line with no server named, and a temporary folder of its own."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        del offline.environment["GPULANE_SERVER"]
        offline.environment["TMPDIR"] = folder
        yield offline
        assert not list(Path(folder).iterdir())


def await_true(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def children(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def has_ended(pid):
    try:
        return "\nState:\tZ" in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return True


def test_one_is_started_and_said_so(alone):
    done = alone("sort", "-", "--timing", stdin=b"2 1")
    assert done.stdout == "1\n2\n"
    assert "starting a private one" in done.stderr
    assert f"({'cuda' if host_has_gpu() else 'cpu'} device 0)" in done.stderr


def test_health_and_no_spawn_start_none(alone):
    for command in [["health"], ["sort", "-", "--no-spawn"]]:
        assert "no daemon answers at 127.0.0.1:7450" in alone(*command, stdin=b"1", status=1).stderr


def test_it_ends_when_the_command_is_killed(alone):
    command = [PROGRAM, "sort", alone.file("x.npy", np.arange(3e6)), "-o", "out.npy"]
    with subprocess.Popen(command, cwd=alone.folder, env=alone.environment) as process:
        await_true(lambda: children(process.pid))
        (daemon,) = children(process.pid)
        process.kill()
    await_true(lambda: has_ended(daemon))
    assert not (alone.folder / "out.npy").exists()


def test_stored_arrays_never_start_a_private_daemon(offline, no_default_daemon):
    del offline.environment["GPULANE_SERVER"]
    file = offline.file("x.txt", "1 2")
    for command in [
        ("arrays", "put", file),
        ("arrays", "list"),
        ("sort", file, "-o", "@"),
        ("sort", "@" + "0" * 32),
    ]:
        assert "no daemon answers" in offline(*command, status=1).stderr
    assert "--normalize" in offline.refusal("sort", file, "-o", "@", "--normalize")


def test_the_commands_about_jobs_start_none(alone):
    for command in (["jobs"], ["top"], ["cancel", "5f0c1a2b3c4d5e6f"]):
        assert "no daemon answers" in alone(*command, status=1).stderr
