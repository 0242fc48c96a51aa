"""`gpulane.local`, whose daemon never outlives its program, and the choice of a default client."""

import gc
import os
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import pytest

import gpulane
from gpulane import _client
from tests.harness.calls import eventually
from tests.harness.daemon import CPU, PROGRAM, Daemon
from tests.harness.data import assert_equal
from tests.python.helpers import python_environment, run_python


@pytest.fixture
def home(monkeypatch):
    """A folder for the sockets, with a gpulaned that notes the id of each of its processes."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        folder = Path(name)
        install(folder, f'echo $$ >>{folder}/started; exec "{PROGRAM}" --backend cpu "$@"')
        monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
        monkeypatch.setenv("TMPDIR", name)
        yield folder
        assert_all_end(folder)


@pytest.fixture
def defaults(home, monkeypatch):
    """No default client yet, and a default address at which nothing listens yet."""
    monkeypatch.setattr(_client, "_DEFAULTS", fresh := _client._Defaults())
    monkeypatch.setattr(_client, "DEFAULT_ADDRESS", f"unix:{home}/default")
    yield
    for client in fresh.found.values():
        client.close()


def install(folder, script):
    (folder / "gpulaned").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "gpulaned").chmod(0o755)


def running(folder):
    def alive(pid):
        try:
            return "(zombie)" not in Path(f"/proc/{pid}/status").read_text()
        except (FileNotFoundError, ProcessLookupError):
            return False

    started = folder / "started"
    pids = started.read_text().split() if started.exists() else []
    return [int(pid) for pid in pids if alive(pid)]


def left_in(folder):
    return running(folder) + list(folder.glob("*.sock"))


def assert_all_end(folder):
    eventually(lambda: assert_equal(left_in(folder), []))


def test_it_serves_until_its_client_closes(home, monkeypatch):
    # Settings that are meant for another daemon.
    monkeypatch.setenv("GPULANE_TOKEN_FILE", str(home / "missing"))
    monkeypatch.setenv("GPULANE_TLS", "1")
    with gpulane.local() as gpu:
        assert gpu.sort([3, 1, 2]).tolist() == [1, 2, 3]
        assert gpu.last_report.transport == "local"
        assert gpu.sort([2, 1], transport="parallel").tolist() == [1, 2]
        assert gpu.status().limits.caller_share_percent == 100
        assert len(running(home)) == 1
    assert left_in(home) == []
    gpu.close()


def test_it_outlives_the_thread_that_started_it(home):
    clients = []
    starter = threading.Thread(target=lambda: clients.append(gpulane.local()))
    starter.start()
    starter.join()
    eventually(lambda: assert_equal(Path(f"/proc/self/task/{starter.native_id}").exists(), False))
    with clients[0] as gpu:
        assert [gpu.increment(i) for i in range(200)] == list(range(1, 201))


def test_it_ends_once_nothing_can_use_it(home):
    stored = gpulane.local().put([1, 2])
    gc.collect()
    assert stored.get().tolist() == [1, 2]
    del stored
    gc.collect()
    assert_all_end(home)


@pytest.mark.parametrize("ending", ["", "os._exit(0)", "os.kill(os.getpid(), signal.SIGKILL)"])
def test_it_ends_with_the_program(home, ending):
    program = f"""
import gpulane, os, signal
stored = gpulane.local().put([1, 2])
print(stored.get(), flush=True)
{ending}
"""
    command = [sys.executable, "-B", "-c", program]
    done = subprocess.run(command, env=python_environment(), capture_output=True, timeout=60)
    assert (done.stdout, done.stderr) == (b"[1 2]\n", b"")
    assert_all_end(home)


def test_it_survives_ctrl_c_and_a_forked_child_and_serves_handlers_at_exit(home):
    program = """
import atexit, os, signal, time, warnings
atexit.register(lambda: print(gpu.sort([2, 1])))
import gpulane
os.setpgid(0, 0)
gpu = gpulane.local()
try:
    os.killpg(0, signal.SIGINT)
    time.sleep(30)
except KeyboardInterrupt:
    pass
warnings.simplefilter("ignore", DeprecationWarning)
if os.fork() == 0:
    gpu.close()
    os._exit(0)
os.wait()
"""
    assert run_python(program) == "[1 2]\n"


def test_calls_fail_at_once_if_it_dies(home):
    with gpulane.local() as gpu:
        os.kill(*running(home), signal.SIGKILL)
        assert_all_end(home)
        with pytest.raises(gpulane.UnavailableError):
            gpu.sort([2, 1], timeout=5)


def test_a_folder_that_suits_no_socket_is_passed_over(home, monkeypatch):
    (home / "a,b").mkdir()
    monkeypatch.setenv("TMPDIR", str(home / "a,b"))
    with gpulane.local() as gpu:
        assert gpu.address.startswith("unix:/tmp/gpulane-")


def test_without_a_daemon_it_says_where_to_get_one(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(gpulane.UnavailableError, match="install gpulane-daemon, or put gpulaned"):
        gpulane.local()


def test_one_that_cannot_start_says_why(home):
    install(home, "echo no driver >&2; exit 1")
    with pytest.raises(gpulane.UnavailableError, match=r"could not start .*gpulaned:\nno driver$"):
        gpulane.local()
    (home / "gpulaned").write_text("not a program")
    with pytest.raises(gpulane.UnavailableError, match="Exec format error"):
        gpulane.local()


def test_the_default_is_the_chosen_then_the_named_then_the_usual(defaults, home, monkeypatch):
    with Daemon(*CPU, listen=_client.DEFAULT_ADDRESS) as usual, Daemon(*CPU) as named:
        assert _client.default_client().address == usual.address
        monkeypatch.setenv("GPULANE_SERVER", named.address)
        found = _client.default_client()
        assert found.address == named.address
        with gpulane.connect(usual.address) as chosen:
            gpulane.set_default(chosen)
            assert _client.default_client() is chosen
            gpulane.set_default(None)
        assert _client.default_client() is found
    assert not (home / "started").exists()


def test_with_no_daemon_the_default_is_one_private_one(defaults, home):
    first = _client.default_client()
    assert _client.default_client() is first
    assert len(running(home)) == 1
    first.close()
    assert _client.default_client().healthy()


def test_a_named_daemon_that_is_missing_is_not_replaced(defaults, home, monkeypatch):
    monkeypatch.setenv("GPULANE_SERVER", f"unix:{home}/missing")
    with pytest.raises(gpulane.UnavailableError, match="missing"):
        _client.default_client()


def test_only_a_client_can_be_the_default(defaults):
    with pytest.raises(TypeError, match="not a str"):
        gpulane.set_default("unix:/somewhere")
