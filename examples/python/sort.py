"""Sorts a few numbers in one small call.

python sort.py 3 1 2
"""

import sys

import grpc
import numpy as np
from connect import connect
from gpulane.v1.array_pb2 import DTYPE_FLOAT64, Array
from gpulane.v1.service_pb2 import SortRequest
from gpulane.v1.service_pb2_grpc import GpuLaneServiceStub

numbers = np.array(sys.argv[1:], "<f8")
request = SortRequest(input=Array(dtype=DTYPE_FLOAT64, shape=numbers.shape, data=numbers.tobytes()))

with connect() as channel:
    try:
        reply = GpuLaneServiceStub(channel).Sort(request, timeout=60)
    except grpc.RpcError as error:
        sys.exit(f"{error.code().name}: {error.details()}")
print(*np.frombuffer(reply.sorted.data, "<f8"))
