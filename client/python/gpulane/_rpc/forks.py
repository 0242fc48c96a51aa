"""Knows whether gRPC can work in a forked process.

Its threads run while any channel is open, and for a moment after. A process that is forked
meanwhile lacks them, and its RPCs hang or fail even on new channels.
"""

import contextlib
import os
import socket
import time
import weakref
from pathlib import Path
from typing import Protocol

# How the names of gRPC's threads begin. It has no call that tells whether it has shut down.
_THREAD_NAMES = (b"grpc_", b"event_engine", b"lifeguard")
_SHUTDOWN_SECONDS = 2.0
_POLL_SECONDS = 0.005


class _Flag(Protocol):
    def is_set(self) -> bool: ...


class _Forks:
    def __init__(self) -> None:
        # Each client's, set once that is closed.
        self._closed: weakref.WeakSet[_Flag] = weakref.WeakSet()
        self._shutdown_awaited = True
        self._running_at_fork = False
        self._private: weakref.WeakSet[socket.socket] = weakref.WeakSet()
        # Whether gRPC cannot work in this process.
        self.broken = False

    def admit(self, closed: _Flag) -> None:
        """Notes a new client."""
        self._closed.add(closed)
        self._shutdown_awaited = False

    def close_in_child(self, connection: socket.socket) -> None:
        """Or a child would keep it open, and the daemon would not see its parent end."""
        self._private.add(connection)

    def before(self) -> None:
        self._running_at_fork = not all(each.is_set() for each in self._closed.copy())
        if self._running_at_fork:
            return
        # Only one fork after each client waits, since another library may keep gRPC running.
        end = time.monotonic() + (0 if self._shutdown_awaited else _SHUTDOWN_SECONDS)
        while (running := _grpc_has_threads()) and time.monotonic() < end:
            time.sleep(_POLL_SECONDS)
        self._running_at_fork, self._shutdown_awaited = running, True

    def in_child(self) -> None:
        self.broken |= self._running_at_fork
        for connection in self._private.copy():
            connection.close()


def _grpc_has_threads() -> bool:
    with contextlib.suppress(FileNotFoundError):
        for thread in Path("/proc/self/task").iterdir():
            with contextlib.suppress(OSError):
                if (thread / "comm").read_bytes().startswith(_THREAD_NAMES):
                    return True
    return False


FORKS = _Forks()
os.register_at_fork(before=FORKS.before, after_in_child=FORKS.in_child)
