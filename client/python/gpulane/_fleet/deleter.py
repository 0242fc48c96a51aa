"""Deletes stored arrays once nothing refers to them."""

import atexit
import contextlib
import math
import queue
import threading
import time
import weakref
from collections.abc import Iterable
from typing import TypeAlias

from gpulane._rpc.contract import message
from gpulane._rpc.errors import DeadlineExceededError, Error
from gpulane._rpc.interrupts import Latch, sheltered
from gpulane._rpc.stub import Stub

Finalizer: TypeAlias = "weakref.finalize[..., object]"

# How long anyone waits for a daemon that answers no deletion. What it is not told, it lets expire.
DELETE_TIMEOUT_SECONDS = 5.0

# How long a deletion waits for a call to ride along with, and how many ride with one.
_LINGER_SECONDS = 0.05
_MAX_RIDERS = 4096

_NAME = "gpulane-deleter"


class Deleter:
    """Safe from any thread.

    A finalizer can run in any thread between any two instructions, even under gRPC's locks. So it
    only notes a handle in a dict and wakes a thread through a SimpleQueue, which is made for that.
    The next call in an exchange takes the handle along, or else that thread deletes it. The thread
    lives for as long as there are arrays. A forked child has none, and so deletes nothing.
    """

    def __init__(self, stub: Stub) -> None:
        self._stub = stub
        # A latch to set once all is deleted that was released, or None to look for work.
        self._due: queue.SimpleQueue[Latch | None] = queue.SimpleQueue()
        self._asleep = False
        self._lock = threading.Lock()
        self._handles: set[str] = set()
        # Those of them that are to go, and when a call last took each along.
        self._released: dict[str, float] = {}
        self._working = False
        # When a deletion last ended by anything but its timeout.
        self._answered = -math.inf

    def own(self, handle: str, referent: object) -> Finalizer:
        """Deletes the array once `referent` has been collected, or the finalizer is called."""
        with self._lock:
            if not self._working:
                _BUSY.add(self)
                sheltered(threading.Thread(target=self._work, name=_NAME, daemon=True).start)
                self._working = True
            self._handles.add(handle)
        return weakref.finalize(referent, self._release, handle)

    def disown(self, handle: str, finalizer: Finalizer) -> None:
        if finalizer.detach():
            self.confirm([handle])
            self._due.put(None)

    def released(self) -> list[str]:
        """The handles for a call to take along. `confirm` them when that has been answered."""
        if not self._released:
            return []
        with self._lock:
            handles = list(self._released.copy())[:_MAX_RIDERS]
            self._released.update(dict.fromkeys(handles, time.monotonic()))
        return handles

    def confirm(self, handles: Iterable[str]) -> None:
        with self._lock:
            for handle in handles:
                self._handles.discard(handle)
                self._released.pop(handle, None)

    def flush(self, timeout: float = math.inf) -> None:
        """Waits until the arrays released before now are deleted, or the daemon falls silent."""
        if self._stub.state.forked:
            return
        done = Latch()
        with self._lock:
            if not self._working:
                return
            self._due.put(done)
        began = time.monotonic()

        def time_left() -> float:
            silent_at = max(began, self._answered) + DELETE_TIMEOUT_SECONDS
            return min(began + timeout, silent_at) - time.monotonic()

        while (left := time_left()) > 0 and not done.wait(left):
            pass

    def delete_all(self) -> None:
        if self._stub.state.forked:
            return
        with self._lock:
            self._released.update(dict.fromkeys(self._handles, -math.inf))
        self.flush()

    def delete_soon(self, handles: Iterable[str]) -> None:
        """Whether they are owned or not."""
        for handle in handles:
            self.own(handle, self)()

    def _release(self, handle: str) -> None:
        self._released[handle] = -math.inf
        if self._asleep:
            self._due.put(None)

    def _work(self) -> None:
        while True:
            self._asleep = True
            flushed = None if self._released else self._due.get()
            self._asleep = False
            if flushed is None:
                with contextlib.suppress(queue.Empty):
                    flushed = self._due.get(timeout=_LINGER_SECONDS)
            # One that is riding along is left to its call, unless that may have been lost.
            before = math.inf if flushed else time.monotonic() - DELETE_TIMEOUT_SECONDS
            for handle in self._released.copy():
                if self._released.get(handle, math.inf) < before:
                    self._delete(handle)
            if flushed is not None:
                flushed.set()
            with self._lock:
                if not self._handles and self._due.empty():
                    self._working = False
                    _BUSY.discard(self)
                    return

    def _delete(self, handle: str) -> None:
        try:
            request = message("DeleteArrayRequest", handle=handle)
            self._stub.call("DeleteArray", request, DELETE_TIMEOUT_SECONDS)
        except DeadlineExceededError:
            pass
        except Error:
            self._answered = time.monotonic()
        else:
            self._answered = time.monotonic()
        self.confirm([handle])


_BUSY: set[Deleter] = set()


@atexit.register
def _delete_at_exit() -> None:
    for deleter in _BUSY.copy():
        deleter.delete_all()
