"""Runs blocking calls for asyncio, each in a thread, and cancels them with their tasks."""

import asyncio
import contextlib
import contextvars
import time
from _thread import start_new_thread
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future
from typing import TypeVar

from gpulane._rpc.cancellation import CURRENT, Cancellation
from gpulane._rpc.errors import DeadlineExceededError

T = TypeVar("T")

_MAX_CALLS = 128


def start(work: Callable[[], T], cancellation: Cancellation) -> Future[T]:
    """An executor would have the event loop wait for each new thread to start."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def run(outcome: Future[T]) -> None:
        CURRENT.set(cancellation)
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)
            # Or its traceback would make a cycle.
            del outcome

    start_new_thread(contextvars.copy_context().run, (run, outcome))
    return outcome


async def finish(started: Future[T], cancellation: Cancellation, *, waits: bool) -> T:
    """If the task is cancelled, so is the work. It `waits` for that if the work uses arrays."""
    try:
        return await asyncio.wrap_future(started)
    except asyncio.CancelledError:
        cancellation.cancel()
        if waits:
            with contextlib.suppress(Exception):
                await asyncio.wrap_future(started)
        raise


class Turns:
    """Bounds how many calls are under way at once."""

    def __init__(self) -> None:
        self._loop: asyncio.AbstractEventLoop | None = None
        self._free = asyncio.Semaphore(_MAX_CALLS)

    @contextlib.asynccontextmanager
    async def take(self, timeout: float | None) -> AsyncIterator[float | None]:
        """Gives what is left of the timeout."""
        if (loop := asyncio.get_running_loop()) is not self._loop:
            self._loop, self._free = loop, asyncio.Semaphore(_MAX_CALLS)
        free, began = self._free, time.monotonic()
        if free.locked() and timeout is not None and timeout >= 0:
            try:
                await asyncio.wait_for(free.acquire(), timeout)
            except asyncio.TimeoutError:
                raise DeadlineExceededError("the deadline passed behind other calls") from None
            timeout = max(timeout - (time.monotonic() - began), 0)
        else:
            await free.acquire()
        try:
            yield timeout
        finally:
            free.release()
