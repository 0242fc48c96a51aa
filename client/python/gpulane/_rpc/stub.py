"""The connections to one daemon, or to a proxy or a pool of them."""

import contextlib
import functools
import os
from collections.abc import Iterator
from typing import Any

import grpc

from gpulane._rpc.channels import ChannelMaker
from gpulane._rpc.contract import METHODS, SERVICE, Message, message_class
from gpulane._rpc.errors import (
    DeadlineExceededError,
    Error,
    FailedPreconditionError,
    UnavailableError,
    cancelled,
    from_grpc,
    raise_alone,
)
from gpulane._rpc.interrupts import Latch, NoThreadError, Relay, interruptible, sheltered

# How many ranges of an array move at once by "parallel", each over a connection of its own.
LANES = 8

_SERVING = 1


class Life:
    """Whether a client may still be used."""

    def __init__(self) -> None:
        self._process = os.getpid()
        self.ended = Latch()

    @property
    def inherited(self) -> bool:
        """Whether this process is a fork of the one that connected."""
        return os.getpid() != self._process

    def check(self) -> None:
        if self.ended.is_set():
            raise FailedPreconditionError("the client is closed")
        if self.inherited:
            raise FailedPreconditionError(
                "a client does not survive fork(); connect in each process, and start processes "
                'with the method "spawn" or "forkserver"'
            )


class Link:
    """Safe from any thread. Each lane is a connection of its own, made when it is first used."""

    def __init__(
        self, maker: ChannelMaker, address: str, life: Life, *, balanced: bool = False
    ) -> None:
        self.address = address
        self.life = life
        self.balanced = balanced
        self._maker = maker
        self._closed = False
        self._stubs: dict[tuple[str, int, bool], Any] = {}
        lanes = 1 if balanced else LANES
        self._channels = [maker.make(address, balanced=balanced) for _ in range(lanes)]

    def check_open(self) -> None:
        self.life.check()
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
            return self._stub(method, 0, False)(request, timeout, self._maker.headers)

    def start(
        self, method: str, request: Message | Iterator[Message], timeout: float | None, lane: int
    ) -> Any:
        """gRPC's future or iterator of responses, or a Relay. Use it within `translating`."""
        stub = self._stub(method, lane, isinstance(request, Iterator))
        streams = METHODS[method].server_streaming
        begin = functools.partial(
            stub if streams else stub.future, request, timeout, self._maker.headers
        )
        return Relay(begin, self.translating(), streams=streams) if interruptible() else begin()

    @contextlib.contextmanager
    def translating(self) -> Iterator[None]:
        try:
            yield
        except grpc.RpcError as failure:
            # Its traceback makes a cycle, which would keep the caller's arrays until a collection.
            failure.__traceback__ = None
            # gRPC cancels the calls that arrive as a daemon exits.
            ours = failure.cancelled() or self.life.ended.is_set()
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

    def reach(self, timeout: float | None) -> bool:
        """Whether it serves. UnavailableError if nothing is there, and another if TLS fails."""
        try:
            return self.serving(timeout)
        except (UnavailableError, DeadlineExceededError) as error:
            raise self._maker.diagnose(self.address, str(error)) from None
        except Error:
            # A proxy that keeps health checks to itself has answered all the same.
            return True

    def close(self) -> None:
        """Cancels the calls that are under way."""
        self._closed = True
        if not self.life.inherited:
            sheltered(self._close_channels)

    def _close_channels(self) -> None:
        for channel in self._channels:
            channel.close()

    def _stub(self, name: str, lane: int, streams: bool) -> Any:
        """On the wire, one request is a stream of one. As such it spares gRPC a thread."""
        self.check_open()
        key = name, lane, streams
        if key not in self._stubs:
            method = METHODS[name]
            sides = ("stream" if each else "unary" for each in (streams, method.server_streaming))
            self._stubs[key] = getattr(self._channels[lane], "_".join(sides))(
                f"/{method.containing_service.full_name}/{name}",
                message_class(method.input_type.full_name).SerializeToString,
                message_class(method.output_type.full_name).FromString,
            )
        return self._stubs[key]
