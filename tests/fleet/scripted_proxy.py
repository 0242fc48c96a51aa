"""Proxies before real daemons, which refuse the RPCs that a script chooses and record them all."""

import contextlib
import itertools
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import grpc

from tests.fleet.hosts import IPS
from tests.harness.service import MESSAGES

OLD_VERSION = "0.1.7"


@dataclass(frozen=True)
class Refusal:
    code: str
    reason: str | None = None
    words: str = "the script refuses it"


class ScriptedProxy:
    """One address for each daemon, with one script and one record among them.

    The script gets an RPC's name and the daemon's position, and gives a Refusal, or None to pass
    the RPC on. A transfer through a region is named "Upload/region" or "Download/region".
    A test may set the attributes between calls.
    """

    def __init__(self, daemons):
        self.daemons = daemons
        self.script = lambda rpc, host: None
        # Each RPC's name and daemon, as they arrive.
        self.seen = []
        # ListDevices gives a new id each time, as it does through a proxy that spreads calls.
        self.spreads = False
        # Whether an RPC is answered as a daemon of 0.1 would answer it.
        self.is_old = lambda rpc: False
        # If not, no call goes round it by the local transport, and `seen` omits the offers.
        self.lets_local = False
        self.addresses = []
        self._servers = []
        self._lock = threading.Lock()

    def __enter__(self):
        for host in range(len(self.daemons)):
            options = [("grpc.max_receive_message_length", -1)]
            server = grpc.server(ThreadPoolExecutor(24), [_Handler(self, host)], options=options)
            self.addresses.append(f"{IPS[host]}:{server.add_insecure_port(f'{IPS[host]}:0')}")
            server.start()
            self._servers.append(server)
        return self

    def __exit__(self, *_):
        for server in self._servers:
            server.stop(None).wait()

    def forward(self, host, path, requests, context):
        first = next(requests)
        rpc = _name_of(path, first)
        if rpc == "OpenLocalExchange" and not self.lets_local:
            _refuse(Refusal("FAILED_PRECONDITION"), context)
        with self._lock:
            self.seen.append((rpc, host))
            refusal, old = self.script(rpc, host), self.is_old(rpc)
        if old and rpc == "Describe":
            refusal = Refusal("UNIMPLEMENTED", words="")
        if refusal is not None:
            _refuse(refusal, context)
        requests = itertools.chain([first], _until_cancelled(requests))
        call = self.daemons[host].service.channel.stream_stream(path)(requests)
        context.add_callback(call.cancel)
        try:
            for response in call:
                yield self._edited(rpc, response, old)
        except grpc.RpcError as error:
            trailers = dict(error.trailing_metadata() or ())
            if old and error.code() != grpc.StatusCode.UNAVAILABLE:
                trailers.pop("gpulane-reason", None)
            context.set_trailing_metadata([*trailers.items()])
            context.abort(error.code(), error.details())

    def _edited(self, rpc, response, old):
        if rpc == "ListDevices":
            status = _parse("ListDevicesResponse", response)
            if self.spreads:
                status.daemon_id = uuid.uuid4().hex
            if old:
                status.server_version = OLD_VERSION
                status.ClearField("revision")
            return status.SerializeToString()
        if old and rpc in ("Run", "RunStream", "Flow"):
            reply = _parse("RunResponse" if rpc == "Run" else "RunStreamResponse", response)
            if reply.HasField("report"):
                reply.report.ClearField("revision")
            return reply.SerializeToString()
        return response


class _Handler(grpc.GenericRpcHandler):
    def __init__(self, proxy, host):
        self.proxy, self.host = proxy, host

    def service(self, details):
        return grpc.stream_stream_rpc_method_handler(
            lambda *call: self.proxy.forward(self.host, details.method, *call)
        )


def _parse(kind, data):
    return MESSAGES[f"gpulane.v1.{kind}"].FromString(data)


def _name_of(path, first_request):
    rpc = path.rsplit("/", 1)[1]
    if rpc in ("Upload", "Download") and _parse(f"{rpc}Request", first_request).HasField("region"):
        return f"{rpc}/region"
    return rpc


def _until_cancelled(requests):
    """gRPC would log the exception of a caller that has gone."""
    with contextlib.suppress(grpc.RpcError):
        yield from requests


def _refuse(refusal, context):
    if refusal.reason is not None:
        context.set_trailing_metadata([("gpulane-reason", refusal.reason)])
    context.abort(grpc.StatusCode[refusal.code], refusal.words)
