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

MIB = 1 << 20
WAYS = ["unary", "stream", "parallel", "shared", "flow"]


def pattern(size):
    """Bytes whose period divides no chunk or window, so that a misplaced range shows."""
    return np.resize(np.arange(251, dtype=np.uint8), size)


def handles(daemon):
    return {each.handle for each in daemon.service.call("ListArrays").arrays}


def run_python(program, *arguments):
    """What it prints in a process of its own. It has to end well, and with no complaint."""
    path = [str(Path(gpulane.__file__).parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])]
    done = subprocess.run(
        [sys.executable, "-B", "-c", program, *arguments],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(path), "GRPC_VERBOSITY": "NONE"},
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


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
            try:
                for response in daemon.service.channel.stream_stream(details.method)(requests):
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
