"""Makes gRPC's channels, and explains why one did not connect."""

import json

import grpc

from gpulane._rpc.addresses import is_on_this_host
from gpulane._rpc.arrays import CHUNK_BYTES
from gpulane._rpc.contract import SERVICE
from gpulane._rpc.credentials import Credentials
from gpulane._rpc.errors import (
    Error,
    FailedPreconditionError,
    InvalidArgumentError,
    UnavailableError,
)

_OPTIONS: dict[str, int | str] = {
    "grpc.max_receive_message_length": -1,
    # Or channels would share one connection, and remember each other's failures to make it.
    "grpc.use_local_subchannel_pool": 1,
    # Left to itself, gRPC lets each call buffer tens of MiB that nobody has asked for yet.
    "grpc.http2.bdp_probe": 0,
    "grpc.http2.lookahead_bytes": 4 * CHUNK_BYTES,
    "grpc.http2.max_frame_size": 2 * CHUNK_BYTES,
    # Or a daemon that is back after a long absence would go unnoticed for two minutes.
    "grpc.initial_reconnect_backoff_ms": 200,
    "grpc.max_reconnect_backoff_ms": 2000,
    # A host that loses power closes no connection. Which timeout counts depends on gRPC's version.
    "grpc.keepalive_time_ms": 30_000,
    "grpc.keepalive_timeout_ms": 60_000,
    "grpc.http2.ping_timeout_ms": 60_000,
    "grpc.http2.max_pings_without_data": 0,
}

_BALANCING = {
    "loadBalancingConfig": [{"round_robin": {}}],
    "healthCheckConfig": {"serviceName": SERVICE},
}


class ChannelFactory:
    """For one address as the user gave it, and all that it stands for."""

    def __init__(self, name: str, credentials: Credentials) -> None:
        self._name = name
        self.headers = credentials.headers(name)
        self._tls = credentials.for_channel(name)
        self._server_name = credentials.server_name() if self._tls is not None else ""

    @property
    def suits_any_host(self) -> bool:
        """False if a certificate has to name its own host."""
        return self._tls is None or bool(self._server_name)

    def make(self, target: str, *, balanced: bool) -> grpc.Channel:
        options = dict(_OPTIONS)
        # The name goes by no HTTP proxy, but gRPC would judge by the numbers.
        if target != self._name or is_on_this_host(self._name):
            options["grpc.enable_http_proxy"] = 0
        if balanced:
            options["grpc.service_config"] = json.dumps(_BALANCING)
        if self._server_name:
            options["grpc.ssl_target_name_override"] = self._server_name
        elif target != self._name:
            options["grpc.default_authority"] = self._name
        if self._tls is None:
            return grpc.insecure_channel(target, list(options.items()))
        return grpc.secure_channel(target, self._tls, list(options.items()))

    def diagnose(self, address: str, why: str) -> Error:
        """gRPC tells why a connection failed only in words."""
        tls = self._tls is not None

        def says(*phrases: str) -> bool:
            return any(phrase in why.lower() for phrase in phrases)

        # Where it cannot set TLS up, gRPC says so or, in some versions, drops the address.
        if tls and says("create security handshaker", "empty address list"):
            return InvalidArgumentError(
                "the certificates or the key cannot be used: is tls_key the key of tls_cert?"
            )
        if tls and says("peer name", "hostname verification"):
            return FailedPreconditionError(
                f"the certificate of {self._name} is for another name; tls_name gives that"
            )
        if tls and says("handshake"):
            return FailedPreconditionError(
                f"TLS with {address} failed: it may not use TLS, or its certificate may not "
                f"be from tls_ca ({why})"
            )
        if says("closed", "reset", "broken pipe", "alert", "decrypt"):
            need = "need a client certificate, or refuse this one" if tls else "need tls=True"
            return FailedPreconditionError(
                f"{address} hung up: it may {need}, or be at its --max-connections"
            )
        return UnavailableError(f"no daemon answers at {address}")
