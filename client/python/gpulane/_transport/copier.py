"""Copies memory on several threads, since one cannot keep up with a GPU's link."""

import contextlib
import os
import threading
from _thread import LockType, start_new_thread
from collections import deque

import numpy as np

from gpulane._rpc.arrays import MIB, Array, Bytes, bytes_of

_MAX_THREADS = 8
# Each further thread needs this much to repay its waking.
_BYTES_PER_HELPER = 2 * MIB
# What the asking thread copies in the time that another takes to wake.
_LEAD_BYTES = MIB // 2
_IDLE_SECONDS = 5.0


class Copy:
    """It is done by whichever thread comes to it first."""

    __slots__ = ("_arrays", "_failure", "_lock", "size")

    def __init__(self, target: Bytes, source: Bytes) -> None:
        self.size = source.size
        self._lock = threading.Lock()
        self._failure: Exception | None = None
        # Dropped at the end, or a result that the caller drops would not be free for its next call.
        self._arrays: tuple[Bytes, Bytes] | None = target, source

    @property
    def over(self) -> bool:
        """Whether `finish` has nothing left to wait for."""
        return self._arrays is None

    def finish(self) -> None:
        with self._lock:
            self._run()
        if self._failure is not None:
            raise self._failure

    def cancel(self) -> None:
        """When this returns, neither array is in use."""
        with self._lock:
            self._arrays = None

    def help(self) -> None:
        if self._lock.acquire(blocking=False):
            try:
                self._run()
            except Exception as error:
                self._arrays, self._failure = None, error
            finally:
                self._lock.release()

    def _run(self) -> None:
        if self._arrays is not None:
            np.copyto(*self._arrays)
            self._arrays = None


class Copier:
    """Safe from any thread. Its threads start as they are needed, and end when they lie idle.

    NumPy copies without the GIL, so the pieces run at once, and so do the page faults of a new
    result. A ThreadPoolExecutor would refuse work once the program's main thread has ended.
    """

    def __init__(self) -> None:
        self._copies: deque[Copy] = deque()
        # Each idle thread waits for a lock of its own. On a queue, they would wake one by one.
        self._idle: deque[LockType] = deque()
        self._threads: list[None] = []
        # The thread that asks copies too.
        self._helpers = min(len(os.sched_getaffinity(0)), _MAX_THREADS) - 1

    def offer(self, copy: Copy, most_helpers: int = _MAX_THREADS) -> None:
        """Has another thread begin it, if one is free. Call its `finish` or its `cancel`."""
        wakes = len(self._threads) - len(self._idle) < most_helpers
        if wakes and not self._idle and len(self._threads) < self._helpers:
            with contextlib.suppress(RuntimeError):
                start_new_thread(self._work, ())
                self._threads.append(None)
        if self._threads:
            self._copies.append(copy)
        if wakes:
            self._wake_one()

    def copy(self, target: Array, source: Array) -> None:
        """Both are packed, and have one type and shape."""
        if source.nbytes < _BYTES_PER_HELPER:
            np.copyto(target, source)
            return
        target, source = bytes_of(target), bytes_of(source)
        count = min(max(source.size // _BYTES_PER_HELPER, 2), self._helpers + 1)
        shared = source.size - _LEAD_BYTES
        ends = [0, *(_LEAD_BYTES + shared * (index + 1) // count for index in range(count))]
        copies = [Copy(target[piece], source[piece]) for piece in map(slice, ends, ends[1:])]
        try:
            for copy in copies[1:]:
                self.offer(copy)
            for copy in copies:
                copy.finish()
        finally:
            for copy in copies:
                copy.cancel()

    def close(self) -> None:
        self._helpers = 0
        for _ in self._threads.copy():
            self._wake_one()

    def _wake_one(self) -> None:
        with contextlib.suppress(IndexError):
            self._idle.pop().release()

    def _work(self) -> None:
        woken = threading.Lock()
        woken.acquire()
        while True:
            with contextlib.suppress(IndexError):
                while True:
                    self._copies.popleft().help()
            self._idle.append(woken)
            if not (self._helpers and woken.acquire(timeout=_IDLE_SECONDS)):
                break
        with contextlib.suppress(ValueError):
            self._idle.remove(woken)
        del self._threads[-1:]
