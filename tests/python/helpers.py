"""What the tests of the Python client share."""

import contextlib
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import numpy as np

import gpulane
from gpulane._rpc.contract import METHODS, message_class

MIB = 1 << 20
WAYS = ["local", "exchange", "unary", "stream", "parallel", "shared", "flow"]


def pattern(size):
    """Bytes whose period divides no chunk or window, so that a misplaced range shows."""
    return np.resize(np.arange(251, dtype=np.uint8), size)


def handles(daemon):
    return {each.handle for each in daemon.service.call("ListArrays").arrays}


def python_environment():
    """For a process that is to import the package."""
    path = [str(Path(gpulane.__file__).parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])]
    return os.environ | {"PYTHONPATH": os.pathsep.join(path), "GRPC_VERBOSITY": "NONE"}


def run_python(program, *arguments):
    """What it prints in a process of its own. It has to end well, and with no complaint."""
    done = subprocess.run(
        [sys.executable, "-B", "-c", program, *arguments],
        env=python_environment(),
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def until_cancelled(requests):
    """gRPC would log the exception of a caller that has gone."""
    with contextlib.suppress(grpc.RpcError):
        yield from requests


class Proxy(grpc.GenericRpcHandler):
    """Passes each call to the daemon that `route` picks, if any, and its responses to `edit`."""

    def __init__(self, route, edit):
        self.route, self.edit = route, edit

    def service(self, details):
        name = details.method.rsplit("/", 1)[1]

        def forward(requests, context):
            daemon = self.route(name, context)
            if daemon is None:
                context.abort(grpc.StatusCode.PERMISSION_DENIED, "not through here")
            # As a real proxy says it. The other RPCs are spared, since it also hides the arrays.
            said = (("x-forwarded-for", "127.0.0.1"),) * (name == "OpenLocalExchange")
            method = daemon.service.channel.real.stream_stream(details.method)
            try:
                for response in method(until_cancelled(requests), metadata=said):
                    yield self.edit(name, response)
            except grpc.RpcError as error:
                context.abort(error.code(), error.details())

        return grpc.stream_stream_rpc_method_handler(forward)


@contextlib.contextmanager
def proxied(route, edit=lambda _, response: response):
    """A client behind a Proxy."""
    server = grpc.server(ThreadPoolExecutor(16), [Proxy(route, edit)])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        with gpulane.connect(f"127.0.0.1:{port}") as client:
            yield client
    finally:
        server.stop(None).wait()


def without_revision(*methods):
    """For a proxy, whose replies to these RPCs are then those of a daemon of 0.1."""

    def edit(name, response):
        if name not in methods:
            return response
        reply = message_class(METHODS[name].output_type.full_name).FromString(response)
        if name == "ListDevices":
            reply.ClearField("revision")
        elif reply.HasField("report"):
            reply.report.ClearField("revision")
        return reply.SerializeToString()

    return edit
