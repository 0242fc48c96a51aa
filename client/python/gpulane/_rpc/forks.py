"""Knows whether gRPC can work in a forked process.

Its threads run while any client is open, and for a moment after. A process that is forked meanwhile
lacks them, and its RPCs hang or fail even on new channels.
"""

import contextlib
import os
import time
import weakref
from pathlib import Path

from gpulane._rpc.errors import FailedPreconditionError
from gpulane._rpc.interrupts import Latch

# How the names of gRPC's threads begin. It has no call that tells whether it has shut down.
_THREAD_NAMES = (b"grpc_", b"event_engine", b"lifeguard")
_SHUTDOWN_SECONDS = 2.0
_POLL_SECONDS = 0.005


class _Forks:
    def __init__(self) -> None:
        # Each client's, set once that is closed.
        self._closed: weakref.WeakSet[Latch] = weakref.WeakSet()
        self._has_connected = False
        self._shutdown_awaited = False
        self._running_at_fork = False
        self._broken = False

    def admit(self, closed: Latch) -> None:
        """Notes a new client, or refuses it if it could not work."""
        if self._broken:
            raise FailedPreconditionError(
                "cannot connect in a process that was forked while a client or another gRPC "
                'channel was open; start processes with the method "spawn" or "forkserver"'
            )
        self._closed.add(closed)
        self._has_connected, self._shutdown_awaited = True, False

    def before(self) -> None:
        self._running_at_fork = self._has_connected
        if not self._has_connected or not all(each.is_set() for each in self._closed.copy()):
            return
        # Only one fork waits, since another library may keep gRPC running for good.
        end = time.monotonic() + (0 if self._shutdown_awaited else _SHUTDOWN_SECONDS)
        while (running := _grpc_has_threads()) and time.monotonic() < end:
            time.sleep(_POLL_SECONDS)
        self._running_at_fork, self._shutdown_awaited = running, True

    def in_child(self) -> None:
        self._broken |= self._running_at_fork


def _grpc_has_threads() -> bool:
    with contextlib.suppress(FileNotFoundError):
        for thread in Path("/proc/self/task").iterdir():
            with contextlib.suppress(OSError):
                if (thread / "comm").read_bytes().startswith(_THREAD_NAMES):
                    return True
    return False


FORKS = _Forks()
os.register_at_fork(before=FORKS.before, after_in_child=FORKS.in_child)
