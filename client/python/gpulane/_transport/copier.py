"""Copies memory on several threads, since one cannot keep up with a GPU's link."""

import os
import queue
import threading
from _thread import start_new_thread

import numpy as np

from gpulane._rpc.arrays import MIB, Bytes

_MAX_THREADS = 8
# A shorter piece does not repay waking a thread.
_MIN_PIECE_BYTES = 2 * MIB

_Outcomes = queue.SimpleQueue[BaseException | None]


class Copier:
    """Safe from any thread but the main one. Copies are done in the order that they were asked for.

    NumPy copies without the GIL, so the pieces run at once, and so do the page faults of a new
    result. A ThreadPoolExecutor would refuse work once the program's main thread has ended.
    """

    def __init__(self) -> None:
        self._pieces: queue.SimpleQueue[tuple[Bytes, Bytes, _Outcomes] | None] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._threads = 0

    def copy(self, target: Bytes, source: Bytes) -> None:
        most = min(len(os.sched_getaffinity(0)), _MAX_THREADS)
        count = min(source.size // _MIN_PIECE_BYTES, most)
        if count < 2:
            np.copyto(target, source)
            return
        outcomes = _Outcomes()
        with self._lock:
            for _ in range(min(count, most - self._threads)):
                start_new_thread(self._work, ())
                self._threads += 1
            for index in range(count):
                piece = slice(source.size * index // count, source.size * (index + 1) // count)
                self._pieces.put((target[piece], source[piece], outcomes))
        for failure in [outcomes.get() for _ in range(count)]:
            if failure is not None:
                raise failure

    def close(self) -> None:
        for _ in range(self._threads):
            self._pieces.put(None)

    def _work(self) -> None:
        for target, source, outcomes in iter(self._pieces.get, None):
            failure = None
            try:
                np.copyto(target, source)
            except BaseException as error:
                failure = error
            # Or a result that the caller drops at once would not be free for its next call.
            del target, source
            outcomes.put(failure)
