"""Keeps stored arrays from expiring."""

import threading
import time
import weakref

from gpulane._rpc.arrays import ArrayRef
from gpulane._rpc.contract import message
from gpulane._rpc.errors import Error, NotFoundError
from gpulane._rpc.interrupts import sheltered
from gpulane._rpc.stub import Stub

# So that a round may be slow, or fail, and the next still comes in time.
_ROUNDS_PER_EXPIRY = 4
_TICK_SECONDS = 0.1
_TIMEOUT_SECONDS = 5.0


class Renewer:
    """Safe from any thread. Its own thread lives for as long as there are arrays to renew."""

    def __init__(self, stub: Stub) -> None:
        self._stub = stub
        self._lock = threading.Lock()
        self._arrays: weakref.WeakSet[ArrayRef] = weakref.WeakSet()
        self._working = False
        # Between rounds. It is 0 until the daemon has told its expiry.
        self._pause = 0.0

    def keep(self, array: ArrayRef) -> None:
        """Renews an array that has the daemon's default expiry, until the object is collected."""
        with self._lock:
            self._arrays.add(array)
            if not self._working:
                thread = threading.Thread(target=self._work, name="gpulane-renewer", daemon=True)
                sheltered(thread.start)
                self._working = True

    def _work(self) -> None:
        renewed = time.monotonic()
        while not self._stub.state.closed.wait(_TICK_SECONDS):
            now = time.monotonic()
            with self._lock:
                if not self._arrays:
                    self._working = False
                    return
                if now < renewed + self._pause:
                    continue
                handles = [each.handle for each in self._arrays]
            if all(map(self._renew, handles)):
                renewed = now

    def _renew(self, handle: str) -> bool:
        """Whether the daemon answered. To list an array by its handle counts as using it."""
        try:
            request = message("ListArraysRequest", handle=handle)
            for array in self._stub.call("ListArrays", request, _TIMEOUT_SECONDS).arrays:
                self._pause = array.expiry_seconds / _ROUNDS_PER_EXPIRY
        except Error as error:
            return isinstance(error, NotFoundError)
        return True
