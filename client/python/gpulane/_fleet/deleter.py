"""Deletes stored arrays once nothing refers to them."""

import atexit
import math
import queue
import threading
import time
import weakref
from typing import TypeAlias

from gpulane._rpc.contract import message
from gpulane._rpc.errors import DeadlineExceededError, Error
from gpulane._rpc.interrupts import Latch
from gpulane._rpc.stub import Stub

Finalizer: TypeAlias = "weakref.finalize[..., object]"

# How long anyone waits for a daemon that answers no deletion. What it is not told, it lets expire.
DELETE_TIMEOUT_SECONDS = 5.0


class Deleter:
    """Safe from any thread.

    A finalizer can run in any thread between any two instructions, even under gRPC's locks. So it
    only puts a handle in a SimpleQueue, which is made for that. A thread does the rest, and lives
    for as long as there are arrays. A forked child has no such thread, and so deletes nothing.
    """

    def __init__(self, stub: Stub) -> None:
        self._stub = stub
        # A handle to delete, an event to set, or None to look whether any work is left.
        self._due: queue.SimpleQueue[str | Latch | None] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._handles: set[str] = set()
        self._working = False
        # When a deletion last ended by anything but its timeout.
        self._answered = -math.inf

    def own(self, handle: str, referent: object) -> Finalizer:
        """Deletes the array once `referent` has been collected, or the finalizer is called."""
        with self._lock:
            if not self._working:
                threading.Thread(target=self._work, name="gpulane-deleter", daemon=True).start()
                self._working = True
                _BUSY.add(self)
            self._handles.add(handle)
        return weakref.finalize(referent, self._due.put, handle)

    def disown(self, handle: str, finalizer: Finalizer) -> None:
        if finalizer.detach():
            with self._lock:
                self._handles.discard(handle)
            self._due.put(None)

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
            for handle in self._handles:
                self._due.put(handle)
        self.flush()

    def _work(self) -> None:
        while True:
            item = self._due.get()
            if isinstance(item, Latch):
                item.set()
            elif item in self._handles:
                self._delete(item)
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
        with self._lock:
            self._handles.discard(handle)


_BUSY: set[Deleter] = set()


@atexit.register
def _delete_at_exit() -> None:
    for deleter in _BUSY.copy():
        deleter.delete_all()
