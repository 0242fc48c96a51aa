"""What people would use in place of the daemon. Run as a program, it serves one of them."""

import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import cupy as cp
import grpc
import numpy as np
import pyarrow as pa
import pyarrow.flight as flight

from tests.harness.service import Array

UNLIMITED = [("grpc.max_receive_message_length", -1), ("grpc.enable_http_proxy", 0)]
BATCH = 1 << 19


class Echo(flight.FlightServerBase):  # type: ignore[misc]
    """Arrow Flight, which sends each batch back and computes nothing."""

    def do_exchange(self, _context: Any, _descriptor: Any, reader: Any, writer: Any) -> None:
        writer.begin(reader.schema)
        for chunk in reader:
            writer.write_batch(chunk.data)


def through_flight(client: Any, x: Array, out: Array) -> None:
    schema = pa.schema([("x", pa.float32())])
    writer, reader = client.do_exchange(flight.FlightDescriptor.for_path("echo"))

    def write() -> None:
        writer.begin(schema)
        for start in range(0, x.size, BATCH):
            writer.write_batch(pa.record_batch([pa.array(x[start : start + BATCH])], schema=schema))
        writer.done_writing()

    with ThreadPoolExecutor(1) as pool:
        written = pool.submit(write)
        for start, chunk in zip(range(0, x.size, BATCH), reader, strict=True):
            out[start : start + BATCH] = chunk.data.column(0).to_numpy()
        written.result()
    writer.close()


def serve(kind: str) -> Iterator[int]:
    """Gives the port, and serves while it is suspended."""
    if kind == "flight":
        with Echo("grpc://127.0.0.1:0") as server:
            yield server.port
        return

    def handler(function: Any) -> Any:
        return grpc.unary_unary_rpc_method_handler(
            lambda data, _: function(cp.asarray(np.frombuffer(data, np.float32))).get().tobytes()
        )

    methods = {"increment": handler(lambda x: x + 1), "sort": handler(cp.sort)}
    handlers = [grpc.method_handlers_generic_handler("peer", methods)]
    server = grpc.server(ThreadPoolExecutor(2), handlers, options=UNLIMITED)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    yield port
    server.stop(None)


if __name__ == "__main__":
    for port in serve(sys.argv[1]):
        print(f"127.0.0.1:{port}", flush=True)
        sys.stdin.read()
