"""Arrow Flight, which people would use to move arrays. Run as a program, it serves an echo."""

import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pyarrow as pa
import pyarrow.flight as flight

from tests.harness.service import Array

BATCH = 1 << 19


class Echo(flight.FlightServerBase):  # type: ignore[misc]
    """Arrow Flight, which sends each batch back and computes nothing."""

    def do_exchange(self, _context: Any, _descriptor: Any, reader: Any, writer: Any) -> None:
        writer.begin(reader.schema)
        for chunk in reader:
            writer.write_batch(chunk.data)


def connect_to_flight(address: str) -> Any:
    own_connection = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]
    return flight.connect(f"grpc://{address}", generic_options=own_connection)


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


if __name__ == "__main__":
    with Echo("grpc://127.0.0.1:0") as server:
        print(f"127.0.0.1:{server.port}", flush=True)
        sys.stdin.read()
