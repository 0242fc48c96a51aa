"""A daemon for this process alone, which never outlives it."""

import os
import secrets
import shutil
import subprocess
import sys
import threading
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from gpulane._rpc.addresses import UNIX
from gpulane._rpc.errors import UnavailableError
from gpulane._rpc.interrupts import Latch, sheltered

_PROGRAM = "gpulaned"

_FLAGS = {
    # One caller needs few lanes, and pinning memory is most of a start-up.
    "--lanes": "6",
    "--pinned-memory": "128MiB",
    # It keeps nobody waiting.
    "--caller-share": "100",
    "--stall-timeout": "0",
    "--flow-idle-timeout": "0",
    "--connection-idle-timeout": "0",
    # It is stopped only once its caller is gone.
    "--drain-timeout": "0",
}

# Has the kernel stop the daemon when its parent ends. That takes a call between fork and exec,
# where a process with threads cannot safely run Python, so a new interpreter makes it.
_LAUNCHER = """
import ctypes, os, signal, sys
PR_SET_PDEATHSIG = 1
parent, *command = sys.argv[1:]
signal.signal(signal.SIGTERM, signal.SIG_DFL)
ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGTERM))
if os.getppid() == int(parent):
    try:
        os.execv(command[0], command)
    except OSError as error:
        sys.exit(error.strerror)
"""

_LISTENING = "gpulaned: listening on "

# The path of a socket has to be short.
_MAX_FOLDER_BYTES = 64


class PrivateDaemon:
    """Starts a gpulaned on a Unix socket, and waits until it serves. Safe from any thread.

    To the kernel, a process's parent is the thread that started it. So that is a thread of this
    object's own, which lasts as long as the daemon.
    """

    def __init__(self) -> None:
        program, self._environment = _find_program()
        self._socket = _new_socket_path()
        self.address = f"{UNIX}{self._socket}"
        self._owner = os.getpid()
        self._process: subprocess.Popen[str] | None = None
        self._wanted = True
        self._listening = False
        # What it printed before it listened.
        self._said = ""
        # The first is set once it listens, or has ended.
        self._started, self._ended = Latch(), Latch()
        parent = threading.Thread(
            target=self._run, args=[program], name="gpulane-private-daemon", daemon=True
        )
        try:
            sheltered(parent.start)
            self._started.wait()
        except BaseException:
            self.kill()
            raise
        if not self._listening:
            raise UnavailableError(f"could not start {program}:\n{self._said}".rstrip(":\n"))

    def kill(self) -> None:
        """It has nothing to save. This does not block, so a finalizer may call it."""
        self._wanted = False
        if self._process is not None and os.getpid() == self._owner:
            self._process.kill()

    def close(self) -> None:
        """Kills it, and waits until it and its socket are gone. A forked child does neither."""
        self.kill()
        if os.getpid() == self._owner:
            self._ended.wait()

    def _run(self, program: str) -> None:
        flags = [word for flag in _FLAGS.items() for word in flag]
        launcher = [sys.executable, "-I", "-S", "-c", _LAUNCHER, str(self._owner)]
        try:
            with subprocess.Popen(
                [*launcher, program, "--listen", self.address, *flags],
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                errors="replace",
                # Ctrl-C in the program's terminal is to cancel a call, and not to stop the daemon.
                start_new_session=True,
            ) as self._process:
                if not self._wanted:
                    self._process.kill()
                # All of its log is read, because a full pipe would block it.
                for line in self._process.stdout or ():
                    if _LISTENING in line:
                        self._listening = True
                        self._started.set()
                    elif not self._listening:
                        self._said += line
            self._socket.unlink(missing_ok=True)
        except OSError as error:
            self._said += str(error)
        finally:
            self._ended.set()
            self._started.set()


def _find_program() -> tuple[str, dict[str, str] | None]:
    """That of the daemon's wheel, with the variables that it needs, or else the one on PATH."""
    if sys.platform != "linux":
        raise UnavailableError(f"{_PROGRAM} runs only on Linux; connect to one on another host")
    if find_spec("gpulane_daemon"):
        wheel = import_module("gpulane_daemon")
        return str(wheel.program(_PROGRAM)), wheel.environment()
    if program := shutil.which(_PROGRAM):
        return program, None
    raise UnavailableError(
        f"cannot start a private daemon: install gpulane-daemon, or put {_PROGRAM} on PATH"
    )


def _new_socket_path() -> Path:
    folder = os.environ.get("TMPDIR", "")
    # A comma would make two addresses of it, and gRPC reads the others as parts of a URI.
    plain = folder.startswith("/") and not set(folder) & set(",%?#")
    if not (plain and len(os.fsencode(folder)) <= _MAX_FOLDER_BYTES and os.access(folder, os.W_OK)):
        folder = "/tmp"
    return Path(folder, f"gpulane-{secrets.token_hex(8)}.sock")
