"""Keeps KeyboardInterrupt away from what it would break.

It can strike the main thread between the taking and the release of a `threading.Condition`, which
then stays locked. Each gRPC channel has one, and so have `Event` and `Thread.start`. So the main
thread leaves RPCs to other threads, starts those by `start_new_thread`, and waits on bare locks.
"""

import contextlib
import math
import queue
import sys
import threading
import time
from _thread import start_new_thread
from collections.abc import Callable, Iterator
from typing import Any

# A signal that comes just as a wait begins, or to another thread, does not end the wait.
_POLL_SECONDS = 0.1


def interruptible() -> bool:
    """Whether this thread has to leave RPCs to others. As Python finalizes, no other can run."""
    return threading.get_ident() == threading.main_thread().ident and not sys.is_finalizing()


class Latch:
    """As `threading.Event`, but it cannot be cleared."""

    def __init__(self) -> None:
        self._set = False
        self._gate = threading.Lock()
        self._gate.acquire()

    def is_set(self) -> bool:
        return self._set

    def set(self) -> None:
        self._set = True
        with contextlib.suppress(RuntimeError):
            self._gate.release()

    def wait(self, timeout: float = math.inf) -> bool:
        end = time.monotonic() + timeout
        while not self._set and (left := end - time.monotonic()) > 0:
            if self._gate.acquire(timeout=min(left, _POLL_SECONDS)):
                # For the next who waits.
                self.set()
        return self._set


def sheltered(work: Callable[[], None]) -> None:
    """An interrupt ends the wait for `work`, which still runs to its end."""
    if not interruptible():
        work()
        return
    done = Latch()
    failures: list[BaseException] = []

    def run() -> None:
        try:
            work()
        except BaseException as error:
            failures.append(error)
        done.set()

    try:
        start_new_thread(run, ())
    except RuntimeError:
        work()
        return
    done.wait()
    if failures:
        raise failures.pop()


class NoThreadError(RuntimeError):
    """Some versions of Python start none once they have begun to exit."""


class Relay:
    """Stands for an RPC that another thread makes when its first response is wanted.

    `begin` gives gRPC's future or, if it `streams`, its iterator. That is used only within `guard`.
    """

    def __init__(
        self,
        begin: Callable[[], Any],
        guard: contextlib.AbstractContextManager[None],
        *,
        streams: bool,
    ) -> None:
        # Only until the thread has them: a flow's requests refer to its relay.
        self._arguments: tuple[Any, ...] = begin, guard, streams
        self._wanted: queue.SimpleQueue[bool] = queue.SimpleQueue()
        self._taken: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._begun = Latch()
        self._rpc: Any = None
        self._running = False

    def __iter__(self) -> Iterator[Any]:
        return iter(self.result, None)

    def result(self) -> Any:
        """The next response, or None after a stream's last."""
        self._wanted.put(True)
        if self._arguments:
            arguments, self._arguments, self._running = self._arguments, (), True
            try:
                start_new_thread(self._work, arguments)
            except RuntimeError as error:
                self._running = False
                raise NoThreadError(str(error)) from None
        while True:
            try:
                taken = self._taken.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                continue
            if not isinstance(taken, BaseException):
                return taken
            try:
                raise taken
            finally:
                # Or its traceback would make a cycle.
                del taken

    def cancel(self) -> None:
        self._wanted.put(False)
        # As Python finalizes, the other threads have stopped, perhaps with gRPC's locks held.
        if self._running and not sys.is_finalizing():
            sheltered(self._cancel)

    def _cancel(self) -> None:
        self._begun.wait()
        if (rpc := self._rpc) is not None:
            rpc.cancel()

    def _work(
        self,
        begin: Callable[[], Any],
        guard: contextlib.AbstractContextManager[None],
        streams: bool,
    ) -> None:
        last: Any = None
        try:
            with guard:
                self._rpc = begin()
                self._begun.set()
                if streams:
                    self._pass_on()
                else:
                    last = self._rpc.result()
        except BaseException as error:
            # Nobody may take it, and its frames would make a cycle around the request.
            error.__context__ = None
            last = error.with_traceback(None)
        self._begun.set()
        self._running, self._rpc = False, None
        self._taken.put(last)

    def _pass_on(self) -> None:
        """No response is read before it is wanted, so a slow caller holds the daemon back."""
        while self._wanted.get() and (response := next(self._rpc, None)) is not None:
            self._taken.put(response)
        self._rpc.cancel()
