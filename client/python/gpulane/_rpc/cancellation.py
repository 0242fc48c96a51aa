"""Lets one thread cancel the calls that another makes, as an asyncio task does."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar

from gpulane._rpc.errors import cancelled
from gpulane._rpc.stub import TICK_SECONDS


class Cancellation:
    """Safe from any thread. It applies to the calls that begin while it is `CURRENT`."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.cancelled = False
        self._callbacks: list[Callable[[], object]] = []

    def subscribe(self, callback: Callable[[], object]) -> None:
        """The callback must not block. It runs at once if the cancellation has come already."""
        with self._lock:
            if not self.cancelled:
                self._callbacks.append(callback)
                return
        callback()

    @contextlib.contextmanager
    def calling(self, callback: Callable[[], object]) -> Iterator[None]:
        """Subscribes for the length of a block."""
        self.subscribe(callback)
        try:
            yield
        finally:
            with self._lock, contextlib.suppress(ValueError):
                self._callbacks.remove(callback)

    def cancel(self) -> None:
        with self._lock:
            self.cancelled = True
            callbacks, self._callbacks = self._callbacks, []
        for callback in callbacks:
            callback()


CURRENT: ContextVar[Cancellation | None] = ContextVar("gpulane_cancellation", default=None)


def sleep(seconds: float, wait: Callable[[float], object] = time.sleep) -> None:
    """Ends early if `wait` gives true, and with an error if the current calls are cancelled."""
    end, cancellation = time.monotonic() + seconds, CURRENT.get()
    while cancellation is None or not cancellation.cancelled:
        left = end - time.monotonic()
        if left <= 0 or wait(min(left, TICK_SECONDS)):
            return
    raise cancelled()
