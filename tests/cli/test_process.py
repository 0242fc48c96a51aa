"""The command line as a process: closed descriptors, low limits, and a daemon that is starting."""

import os
import subprocess

import numpy as np
import pytest

from tests.harness.cli import Cli
from tests.harness.daemon import CPU, Daemon, unused_address
from tests.harness.launch import limit

MIB = 1 << 20


def closing(*descriptors):
    return {"first": f"for each in {descriptors}: os.close(each)"}


@pytest.mark.parametrize("closed", [(2,), (0, 2), (0, 1, 2)])
def test_a_warning_does_not_land_in_the_output(offline, closed):
    command = ["convert", offline.file("x.txt", "1\n300\n"), "--dtype", "uint8", "-o", "z.txt"]
    assert "warning" in offline(*command).stderr
    offline(*command, **closing(*closed))
    assert (offline.folder / "z.txt").read_text() == "1\n255\n"


def test_nor_does_a_report_that_cannot_be_printed(cli):
    done = cli("sort", cli.file("x.txt", "2\n1\n"), "-o", "z.txt", "--json", status=1, **closing(1))
    assert "cannot write to standard output" in done.stderr
    assert (cli.folder / "z.txt").read_text() == "1\n2\n"


def test_a_closed_input_is_an_error(offline):
    said = offline.refusal("convert", "-", "-o", "z.txt", **closing(0))
    assert "standard input: Bad file descriptor" in said


@pytest.mark.skipif("ASAN_OPTIONS" in os.environ, reason="ASan needs terabytes of addresses")
@pytest.mark.parametrize("rows", [10, 1_000_000])
def test_too_little_memory_for_the_work_or_a_thread_is_said(cli, rows):
    name = cli.file("x.txt", "1\n" * rows)
    failures = []
    for mib in range(64, 8192, 8):
        with cli.start("reduce", name, "--op", "sum", first=limit("AS", mib * MIB)) as process:
            try:
                out, said = process.communicate(timeout=60)
            finally:
                process.kill()
        if process.returncode == 0:
            break
        # At 127, its libraries did not fit.
        if process.returncode != 127:
            assert process.returncode == 1, (mib, said)
            failures.append(said.decode())
    assert int(out) == rows
    assert any("cannot start a thread" in said for said in failures)
    assert all("ulimit -v" in said or "cannot allocate" in said for said in failures), failures


@pytest.mark.parametrize(
    ("command", "printed"), [("health", b"SERVING\n"), ("sort x.npy", b"1\n2\n")]
)
def test_with_a_timeout_it_waits_for_a_daemon_that_is_starting(tmp_path, command, printed):
    with unused_address() as address:
        cli = Cli(tmp_path, address)
        cli.file("x.npy", np.array([2, 1]))
        assert "no daemon answers" in cli(*command.split(), status=1).stderr
        assert "no daemon answers" in cli(*command.split(), "--timeout", "50ms", status=1).stderr
        process = cli.start(*command.split(), "--timeout", "60")
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(1)
        with Daemon(*CPU, listen=address):
            assert process.communicate(timeout=60) == (printed, b"")


def test_the_trace_does_not_reach_the_result_through_a_link_to_nothing(cli):
    (cli.folder / "t.json").symlink_to("new.npy")
    source = cli.file("x.npy", np.array([2, 1]))
    assert "would both be" in cli.refusal("sort", source, "-o", "new.npy", "--trace", "t.json")
