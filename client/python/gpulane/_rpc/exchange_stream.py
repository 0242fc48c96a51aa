"""The RPC Exchange, which carries the calls of any number of threads."""

import itertools
import queue
import threading
import time
import weakref
from _thread import start_new_thread

from gpulane._rpc.contract import Message, message
from gpulane._rpc.errors import Error, NoExchangeError, UnavailableError, exchange_ended
from gpulane._rpc.interrupts import Latch
from gpulane._rpc.stub import Caller, Stub, wait_in_ticks
from gpulane._rpc.wire import Part

# New calls then take a new stream. So they follow the channel to a new connection, and find out
# whether a proxy has gained daemons.
_LIFE_SECONDS = 10.0


class ExchangeStream:
    """Safe from any thread. Only threads of its own touch gRPC, so an interrupt breaks nothing."""

    def __init__(self, stub: Stub, owner: object) -> None:
        """It ends when `owner` is dropped, which its threads would otherwise outlast."""
        self._requests: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._ids = itertools.count(1)
        self._lock = threading.Lock()
        self._calls: dict[int, StreamCall] = {}
        self._retire_at = time.monotonic() + _LIFE_SECONDS
        self._retired = False
        self._finalizer = weakref.finalize(owner, self._requests.put, None)
        # A handler that runs at exit may still make calls.
        self._finalizer.atexit = False  # type: ignore[misc]
        try:
            start_new_thread(self._read, (stub,))
        except RuntimeError as error:
            raise NoExchangeError(UnavailableError(str(error))) from None

    def takes_calls(self) -> bool:
        """If not, it ends once its calls have been answered."""
        with self._lock:
            self._retired |= time.monotonic() > self._retire_at
            self._close_if_unused()
            return not self._retired

    def new_call(self) -> "StreamCall":
        return StreamCall(self, next(self._ids))

    def begin(self, call: "StreamCall", request: bytes) -> None:
        with self._lock:
            if self._retired:
                raise exchange_ended(None)
            self._calls[call.id] = call
            self._requests.put(request)

    def cancel(self, call: "StreamCall") -> bool:
        """Whether the call has yet to be answered."""
        with self._lock:
            if call.id not in self._calls:
                return False
            self._requests.put(
                message("ExchangeRequest", id=call.id, cancel={}).SerializeToString()
            )
            return True

    def _close_if_unused(self) -> None:
        # Any sooner, and its calls could not be cancelled.
        if self._retired and not self._calls:
            self._requests.put(None)

    def _read(self, stub: Stub) -> None:
        failure: Error | None = None
        try:
            with stub.translating():
                for response, elements in stub.start(
                    "Exchange", iter(self._requests.get, None), None, 0
                ):
                    self._deliver(response, elements)
        except Error as error:
            failure = error
        finally:
            self._finalizer.detach()
            with self._lock:
                self._retired = True
                unanswered, self._calls = self._calls, {}
                self._close_if_unused()
            for call in unanswered.values():
                call.end(exchange_ended(failure))

    def _deliver(self, response: Message, elements: list[memoryview]) -> None:
        with self._lock:
            if (call := self._calls.get(response.id)) is not None:
                call.elements = elements
                call.end(response)
                del self._calls[response.id]
                self._close_if_unused()


class StreamCall:
    """One call on a stream. It has the methods of a `LocalConnection`."""

    def __init__(self, stream: ExchangeStream, number: int) -> None:
        self.id = number
        # Those of the outputs, which the answer then lacks.
        self.elements: list[memoryview] = []
        self._stream = stream
        self._ended = Latch()
        self._outcome: Message | Exception | None = None

    def end(self, outcome: Message | Exception) -> None:
        self._outcome = outcome
        self._ended.set()

    def send(self, parts: list[Part], caller: Caller) -> None:
        caller.check_wanted()
        self._stream.begin(self, b"".join(parts))

    def receive(self, caller: Caller) -> Message:
        wait_in_ticks(caller, self._ended.wait)
        if isinstance(self._outcome, Exception):
            try:
                raise self._outcome
            finally:
                # Or its traceback would make a cycle.
                self._outcome = None
        return self._outcome

    def finish(self) -> None:
        """The stream needs no more of an answered call."""

    def abandon(self) -> Message | None:
        if self._stream.cancel(self):
            self._ended.wait()
        return None if isinstance(self._outcome, Exception) else self._outcome


class ExchangeStreams:
    """Gives each call to one daemon the stream that is current. Safe from any thread."""

    def __init__(self, stub: Stub) -> None:
        self._stub = stub
        self._lock = threading.Lock()
        self._current: ExchangeStream | None = None

    def new_call(self) -> StreamCall:
        with self._lock:
            if self._current is None or not self._current.takes_calls():
                self._current = ExchangeStream(self._stub, self)
            return self._current.new_call()
