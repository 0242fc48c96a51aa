"""Makes RPCs on the channels to one address, and turns their failures into errors."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

import grpc

from gpulane._rpc import elements
from gpulane._rpc.contract import METHODS, SERVICE, Message, message_class
from gpulane._rpc.errors import (
    FailedPreconditionError,
    UnavailableError,
    cancelled,
    from_grpc,
    raise_alone,
)
from gpulane._rpc.forks import FORKS
from gpulane._rpc.interrupts import Latch, NoThreadError, Relay, interruptible, sheltered

_SERVING = 1

# These responses come as pairs: the message, and views of the elements in these fields of it.
_ELEMENTS = {
    "RunStreamResponse": ("chunk", "data"),
    "DownloadResponse": ("data",),
    "ExchangeResponse": ("run", "outputs", "array", "data"),
}

# How often a call that waits looks whether it is still wanted.
TICK_SECONDS = 0.05


class Caller(Protocol):
    """Makes the RPCs of one of the client's calls, under its deadline."""

    def call(self, method: str, request: Message) -> Message: ...

    def time_left(self) -> float | None: ...

    def check_wanted(self) -> None:
        """Raises an error if the call has been cancelled."""

    def check_in_time(self) -> None:
        """The same, or if its deadline has passed."""


def wait_in_ticks(caller: Caller, wait: Callable[[float], bool]) -> None:
    """Has `wait` wait for so many seconds, until it succeeds or the call has to end."""
    while True:
        left = caller.time_left()
        if wait(TICK_SECONDS if left is None else min(left, TICK_SECONDS)):
            return
        caller.check_in_time()


class ClientState:
    """Whether a client may still be used."""

    def __init__(self) -> None:
        if FORKS.broken:
            raise FailedPreconditionError(
                "cannot connect in a process that was forked while a client or another gRPC "
                'channel was open; start processes with the method "spawn" or "forkserver"'
            )
        self._process = os.getpid()
        self.closed = Latch()
        FORKS.admit(self.closed)

    @property
    def forked(self) -> bool:
        """Whether this process is a fork of the one that connected."""
        return os.getpid() != self._process

    def check(self) -> None:
        if self.closed.is_set():
            raise FailedPreconditionError("the client is closed")
        if self.forked:
            raise FailedPreconditionError(
                "a client does not survive fork(); connect in each process, and start processes "
                'with the method "spawn" or "forkserver"'
            )


class Stub:
    """Safe from any thread. It owns the channels, and sends the headers with every RPC."""

    def __init__(
        self,
        address: str,
        channels: Sequence[grpc.Channel],
        headers: Sequence[tuple[str, str]],
        state: ClientState,
    ) -> None:
        self.address = address
        self.state = state
        self._channels = channels
        self._headers = headers
        self._closed = False
        self._methods: dict[tuple[str, int, bool], Any] = {}

    def check_open(self) -> None:
        self.state.check()
        if self._closed:
            raise UnavailableError(f"{self.address} is no longer among the daemons")

    def call(self, method: str, request: Message, timeout: float | None) -> Message:
        """The quickest way to make a unary call. Only an interrupt or `close` cancels it."""
        if interruptible():
            relay = self.start(method, request, timeout, 0)
            try:
                return relay.result()
            except NoThreadError:
                pass
            finally:
                relay.cancel()
        with self.translating():
            return self._method(method, 0, False)(request, timeout, self._headers)

    def start(
        self, method: str, request: Message | Iterator[Message], timeout: float | None, channel: int
    ) -> Any:
        """gRPC's future or iterator of responses, or a Relay. Use it within `translating`."""
        send = self._method(method, channel, isinstance(request, Iterator))
        streams = METHODS[method].server_streaming
        begin = functools.partial(send if streams else send.future, request, timeout, self._headers)
        return Relay(begin, self.translating(), streams=streams) if interruptible() else begin()

    @contextlib.contextmanager
    def translating(self) -> Iterator[None]:
        try:
            yield
        except grpc.RpcError as failure:
            # Its traceback makes a cycle, which would keep the caller's arrays until a collection.
            failure.__traceback__ = None
            # gRPC cancels the calls that arrive as a daemon exits.
            ours = failure.cancelled() or self.state.closed.is_set()
            if failure.code() == grpc.StatusCode.CANCELLED and not ours:
                raise_alone(UnavailableError("the daemon dropped the call"))
            raise_alone(from_grpc(failure))
        except grpc.FutureCancelledError as failure:
            failure.__traceback__ = None
            raise_alone(cancelled())
        except ValueError:
            # That is how gRPC refuses a call on a channel that another thread has just closed.
            self.check_open()
            raise

    def serving(self, timeout: float | None) -> bool:
        request = message_class("grpc.health.v1.HealthCheckRequest")(service=SERVICE)
        return bool(self.call("Check", request, timeout).status == _SERVING)

    def close(self) -> None:
        """Cancels the calls that are under way."""
        self._closed = True
        if not self.state.forked:
            sheltered(self._close_channels)

    def _close_channels(self) -> None:
        for channel in self._channels:
            channel.close()

    def _method(self, name: str, channel: int, streams: bool) -> Any:
        """On the wire, one request is a stream of one. As such it spares gRPC a thread."""
        self.check_open()
        key = name, channel, streams
        if key not in self._methods:
            method = METHODS[name]
            sides = ("stream" if each else "unary" for each in (streams, method.server_streaming))
            self._methods[key] = getattr(self._channels[channel], "_".join(sides))(
                f"/{method.containing_service.full_name}/{name}",
                _serialized,
                _parser(message_class(method.output_type.full_name)),
            )
        return self._methods[key]


def _parser(kind: Any) -> Any:
    path = _ELEMENTS.get(kind.DESCRIPTOR.name)
    return functools.partial(elements.split, kind, path) if path else kind.FromString


def _serialized(request: Message | bytes) -> bytes:
    return request if isinstance(request, bytes) else request.SerializeToString()
