"""Prints the ids of the 1,000 highest scores, best first.

The files hold raw little-endian float32 and int64, of any size that the device can hold.

python top.py scores.f32 ids.i64
"""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import grpc
import numpy as np
from connect import connect
from gpulane.v1.array_pb2 import DTYPE_FLOAT32, DTYPE_INT64, Array, NamedArray
from gpulane.v1.operations_pb2 import Sort, Step
from gpulane.v1.service_pb2 import Chunk, RunRequest, RunStreamRequest
from gpulane.v1.service_pb2_grpc import GpuLaneServiceStub
from numpy.typing import NDArray

TOP = 1000
CHUNK_BYTES = 2 << 20


def requests(scores: BinaryIO, ids: BinaryIO) -> Iterator[RunStreamRequest]:
    shape = [os.fstat(scores.fileno()).st_size // 4]
    # These have no elements, so their bytes follow in chunks.
    inputs = [
        NamedArray(name="scores", array=Array(dtype=DTYPE_FLOAT32, shape=shape)),
        NamedArray(name="ids", array=Array(dtype=DTYPE_INT64, shape=shape)),
    ]
    sort = Sort(descending=True, top=TOP, payload=Array(ref="ids"), omit_sorted=True)
    step = Step(input="scores", sort=sort)
    yield RunStreamRequest(header=RunRequest(inputs=inputs, steps=[step]))
    for name, file in [("scores", scores), ("ids", ids)]:
        while data := file.read(CHUNK_BYTES):
            yield RunStreamRequest(chunk=Chunk(name=name, data=data))


def top_ids(scores: BinaryIO, ids: BinaryIO) -> NDArray[np.int64]:
    with connect() as channel:
        # gRPC draws on the generator only as fast as the daemon reads, and closes our side after.
        replies = GpuLaneServiceStub(channel).RunStream(requests(scores, ids), timeout=600)
        # A chunk may end within an element. The loop raises unless the call ends with OK.
        data = b"".join(reply.chunk.data for reply in replies if reply.chunk.name == "payload")
    return np.frombuffer(data, "<i8")


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit("usage: python top.py SCORES IDS")
    try:
        # Opened here, because gRPC reports whatever a generator raises as UNKNOWN.
        with Path(sys.argv[1]).open("rb") as scores, Path(sys.argv[2]).open("rb") as ids:
            for each in top_ids(scores, ids):
                print(each)
    except grpc.RpcError as error:
        sys.exit(f"{error.code().name}: {error.details()}")
    except OSError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
