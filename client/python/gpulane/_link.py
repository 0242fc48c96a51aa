"""The connections to one daemon."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any

import grpc

from gpulane._arrays import CHUNK_BYTES
from gpulane._contract import METHODS, SERVICE, Message, message_class
from gpulane._credentials import Credentials, is_on_this_host
from gpulane._errors import (
    DeadlineExceededError,
    Error,
    FailedPreconditionError,
    InvalidArgumentError,
    UnavailableError,
    cancelled,
    from_grpc,
)

# How many ranges of an array move at once, and so how many connections there may be.
LANES = 8

_SERVING = 1


class Link:
    """Safe from any thread. Each lane is a connection of its own, made when it is first used."""

    def __init__(self, address: str, credentials: Credentials) -> None:
        self.address = address
        self._headers = credentials.headers(address)
        self._process = os.getpid()
        self._closed = False
        self._stubs: dict[tuple[str, int, bool], Any] = {}

        options: dict[str, int | str] = {
            "grpc.max_receive_message_length": -1,
            # Or channels would share one connection, and remember each other's failures to make it.
            "grpc.use_local_subchannel_pool": 1,
            # Left to itself, gRPC lets each call buffer tens of MiB that nobody has asked for yet.
            "grpc.http2.bdp_probe": 0,
            "grpc.http2.lookahead_bytes": 4 * CHUNK_BYTES,
            "grpc.http2.max_frame_size": 2 * CHUNK_BYTES,
            # Or a daemon that is back after a long absence would go unnoticed for two minutes.
            "grpc.max_reconnect_backoff_ms": 2000,
        }
        if is_on_this_host(address):
            options["grpc.enable_http_proxy"] = 0
        tls = credentials.for_channel(address)
        self._tls = tls is not None
        if self._tls and credentials.server_name():
            options["grpc.ssl_target_name_override"] = credentials.server_name()
        self._channels = [
            grpc.secure_channel(address, tls, list(options.items()))
            if self._tls
            else grpc.insecure_channel(address, list(options.items()))
            for _ in range(LANES)
        ]

    @property
    def inherited(self) -> bool:
        """Whether this process is a fork of the one that connected."""
        return os.getpid() != self._process

    def check_open(self) -> None:
        if self._closed:
            raise FailedPreconditionError("the client is closed")
        if self.inherited:
            raise FailedPreconditionError(
                "a client does not survive fork(); connect in each process, and start processes "
                'with the method "spawn" or "forkserver"'
            )

    def call(self, method: str, request: Message, timeout: float | None) -> Message:
        """The quickest way to make a unary call. Only an interrupt or `close` cancels it."""
        with self.translating():
            return self._stub(method, 0, False)(request, timeout, self._headers)

    def start(
        self, method: str, request: Message | Iterator[Message], timeout: float | None, lane: int
    ) -> Any:
        """gRPC's future, or its iterator of responses. Use it within `translating`."""
        stub = self._stub(method, lane, isinstance(request, Iterator))
        begin = stub if METHODS[method].server_streaming else stub.future
        return begin(request, timeout, self._headers)

    @contextlib.contextmanager
    def translating(self) -> Iterator[None]:
        try:
            yield
        except grpc.RpcError as failure:
            # Its traceback makes a cycle, which would keep the caller's arrays until a collection.
            raise from_grpc(failure.with_traceback(None)) from None
        except grpc.FutureCancelledError:
            raise cancelled() from None
        except ValueError:
            # That is how gRPC refuses a call on a channel that another thread has just closed.
            self.check_open()
            raise

    def serving(self, timeout: float | None) -> bool:
        request = message_class("grpc.health.v1.HealthCheckRequest")(service=SERVICE)
        return bool(self.call("Check", request, timeout).status == _SERVING)

    def reach(self, timeout: float | None) -> None:
        """Raises UnavailableError if nothing is there, and another if TLS with it fails."""
        try:
            self.serving(timeout)
        except (UnavailableError, DeadlineExceededError) as error:
            raise self._diagnose(str(error)) from None
        except Error:
            # A proxy that keeps health checks to itself has answered all the same.
            return

    def close(self) -> None:
        """Cancels the calls that are under way."""
        self._closed = True
        if not self.inherited:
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

    def _diagnose(self, why: str) -> Error:
        """gRPC tells why a connection failed only in words."""

        def says(*phrases: str) -> bool:
            return any(phrase in why.lower() for phrase in phrases)

        # Where it cannot set TLS up, gRPC says so or, in some versions, drops the address.
        if self._tls and says("create security handshaker", "empty address list"):
            return InvalidArgumentError(
                "the certificates or the key cannot be used: is tls_key the key of tls_cert?"
            )
        if self._tls and says("peer name", "hostname verification"):
            return FailedPreconditionError(
                f"the certificate of {self.address} is for another name; tls_name gives that"
            )
        if self._tls and says("handshake"):
            return FailedPreconditionError(
                f"TLS with {self.address} failed: it may not use TLS, or its certificate may not "
                f"be from tls_ca ({why})"
            )
        if says("closed", "reset", "broken pipe", "alert", "decrypt"):
            need = "need a client certificate, or refuse this one" if self._tls else "need tls=True"
            return FailedPreconditionError(
                f"{self.address} hung up: it may {need}, or be at its --max-connections"
            )
        return UnavailableError(f"no daemon answers at {self.address}")
