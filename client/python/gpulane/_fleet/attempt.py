"""The RPCs of one attempt at a call on one daemon, under one deadline and cancelled together."""

import contextlib
import math
import threading
import time
from _thread import start_new_thread
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Any, TypeVar

from gpulane._fleet.daemon import Daemon, RemoteArray
from gpulane._fleet.deleter import DELETE_TIMEOUT_SECONDS
from gpulane._rpc.arrays import spec_of
from gpulane._rpc.cancellation import CURRENT
from gpulane._rpc.contract import Message, message
from gpulane._rpc.errors import DeadlineExceededError, Error, InvalidArgumentError, cancelled
from gpulane._rpc.interrupts import Latch

T = TypeVar("T")

# Of arrays that a call stores on its way. If this process dies, they are gone this soon.
TEMPORARY_SECONDS = 60.0

# An RPC that stores an array and is cancelled just as it answers leaves one whose handle nobody
# knows, until it expires. Most are over in far less than this, so they get that long to end.
GRACE_SECONDS = 0.2

# How far past its deadline a call may go, so that one that times out can delete what it stored.
_OVERTIME_SECONDS = 0.5

# gRPC takes a longer timeout for one that has passed.
_FOREVER_SECONDS = 1e8


class Deadline:
    """Of one call of the client, with all its attempts."""

    def __init__(self, timeout: float | None) -> None:
        if timeout is not None and not timeout >= 0:
            raise InvalidArgumentError(f"timeout is {timeout} but must be 0 or more seconds")
        self._began = time.monotonic()
        self._timeout = None if timeout is None or timeout > _FOREVER_SECONDS else timeout

    def elapsed(self) -> float:
        return time.monotonic() - self._began

    def time_left(self, overtime: float = 0) -> float | None:
        return None if self._timeout is None else max(self._timeout + overtime - self.elapsed(), 0)

    def half_left(self, most: float = math.inf, overtime: float = 0) -> float:
        """The seconds that a wait may take, if time is to be left for what follows it."""
        left = self.time_left(overtime)
        return most if left is None else min(left / 2, most)


class Attempt:
    """Safe from any thread."""

    def __init__(self, daemon: Daemon, deadline: Deadline) -> None:
        daemon.stub.check_open()
        self.daemon = daemon
        self.elapsed = deadline.elapsed
        self.time_left = deadline.time_left
        self._half_left = deadline.half_left
        self._stub = daemon.stub
        self._deleter = daemon.deleter
        self._lock = threading.Lock()
        self._rpcs: set[Any] = set()
        self._owned: list[RemoteArray] = []
        self._supervised = False
        self._wanted = True
        self._cancelled = False
        self._cancellation = CURRENT.get()
        if self._cancellation is not None:
            self._cancellation.subscribe(self._give_up)
            self.check_wanted()

    def check_wanted(self) -> None:
        if not self._wanted or self._stub.state.closed.is_set():
            raise cancelled()

    def check_in_time(self) -> None:
        self.check_wanted()
        if self.time_left() == 0:
            raise DeadlineExceededError("the deadline passed")

    def stalled(self, error: Error) -> bool:
        """Whether the daemon gave up on a caller that sent or read too slowly.

        A daemon of 0.1 gives no reason for that, and nor does a call that is cut off.
        """
        return error.code == "DEADLINE_EXCEEDED" and (
            error.reason == "stalled" or (error.reason != "ran-too-long" and self.time_left() != 0)
        )

    def call(self, method: str, request: Message) -> Message:
        if not self._supervised and self._cancellation is None:
            return self._stub.call(method, request, self.time_left())
        with self.open(method, request) as future:
            return future.result()

    @contextlib.contextmanager
    def open(
        self, method: str, request: Message | Iterator[Message], channel: int = 0
    ) -> Iterator[Any]:
        """A future or an iterator of responses, which is cancelled if it is left unfinished."""
        self.check_wanted()
        rpc = None
        with self._stub.translating():
            try:
                rpc = self._stub.start(method, request, self.time_left(), channel)
                with self._lock:
                    self._rpcs.add(rpc)
                    if self._cancelled:
                        rpc.cancel()
                yield rpc
            finally:
                if rpc is not None:
                    rpc.cancel()
                with self._lock:
                    self._rpcs.discard(rpc)

    def list_arrays(self, handle: str | None) -> list[RemoteArray]:
        """The caller's stored arrays, or the one with this handle. None of them is owned."""
        self._deleter.flush(self._half_left())
        arrays = self.call("ListArrays", message("ListArraysRequest", handle=handle)).arrays
        return [
            RemoteArray(each.handle, *spec_of(each), each.device, self.daemon) for each in arrays
        ]

    def own(self, described: Message, device: int) -> RemoteArray:
        """Takes charge of an array that a call has stored. An RPC needs `supervise` for that."""
        remote = RemoteArray(described.handle, *spec_of(described), device, self.daemon)
        remote.own()
        if self._supervised:
            self._owned.append(remote)
        return remote

    def discard(self, *arrays: RemoteArray) -> None:
        """Deletes them, and waits for that until just after the deadline."""
        for remote in arrays:
            remote.release()
        self._deleter.flush(self._half_left(DELETE_TIMEOUT_SECONDS, _OVERTIME_SECONDS))

    def supervise(self, work: Callable[[], T]) -> T:
        """Does work that stores arrays or has threads, so that a failure leaves neither.

        KeyboardInterrupt can strike the main thread anywhere, such as between the making of an
        array and the noting of its handle. So the work runs in another thread, and this one waits.
        """
        if self._supervised:
            return work()
        self._supervised = True
        outcome: Future[T] = Future()
        ended = Latch()

        def run() -> None:
            try:
                # What the caller has dropped may be in the way of what it stores now.
                self._deleter.flush(self._half_left(DELETE_TIMEOUT_SECONDS))
                outcome.set_result(work())
            except BaseException as error:
                self.discard(*self._owned)
                outcome.set_exception(error)
            finally:
                ended.set()

        try:
            start_new_thread(run, ())
            while not ended.wait(TEMPORARY_SECONDS / 4):
                self._renew_owned()
        except BaseException:
            self._abandon(ended)
            raise
        try:
            return outcome.result()
        finally:
            # An exception's traceback has this frame, and must not be kept by it in turn.
            outcome = Future()

    def _abandon(self, ended: Latch) -> None:
        self._wanted = False
        try:
            ended.wait(GRACE_SECONDS)
        finally:
            start_new_thread(self._cancel, ())
        if ended.wait(DELETE_TIMEOUT_SECONDS):
            self.discard(*self._owned)

    def _give_up(self) -> None:
        """As an interrupt does, but from another thread."""
        self._wanted = False
        start_new_thread(self._cancel, (GRACE_SECONDS if self._supervised else 0,))

    def _cancel(self, after: float = 0) -> None:
        time.sleep(after)
        with self._lock:
            self._cancelled = True
            for rpc in self._rpcs:
                rpc.cancel()

    def _renew_owned(self) -> None:
        for remote in self._owned.copy():
            if remote.owned:
                # If this fails, so will the RPC that needs the array.
                with contextlib.suppress(Error):
                    request = message("ListArraysRequest", handle=remote.handle)
                    self._stub.call("ListArrays", request, self._half_left(TEMPORARY_SECONDS / 4))
