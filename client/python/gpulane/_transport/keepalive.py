"""Keepalives, which are empty chunks, for a flow whose input is slow to come.

A proxy built with Go 1.26 passes on the end of a call only when the caller next sends something,
which one that waits for an answer never would.
"""

import queue
import threading
from collections.abc import Iterator

from gpulane._rpc.contract import Message, message

_SECONDS = 2.0


def with_keepalives(chunks: Iterator[Message]) -> Iterator[Message]:
    """A thread takes each of `chunks`, but not before it is wanted."""
    wanted: queue.SimpleQueue[bool] = queue.SimpleQueue()
    taken: queue.SimpleQueue[Message | BaseException] = queue.SimpleQueue()

    def take() -> None:
        try:
            while wanted.get():
                taken.put(next(chunks))
        except BaseException as error:
            taken.put(error)

    threading.Thread(target=take, name="gpulane-flow", daemon=True).start()
    wanted.put(True)
    try:
        while True:
            try:
                chunk = taken.get(timeout=_SECONDS)
            except queue.Empty:
                yield message("RunStreamRequest", chunk={})
                continue
            if isinstance(chunk, StopIteration):
                return
            if isinstance(chunk, BaseException):
                raise chunk
            yield chunk
            wanted.put(True)
    finally:
        wanted.put(False)
