"""Exchanges over stock gRPC and over a plain Unix socket, written from the proto alone."""

import contextlib
import itertools
import queue
import socket
import struct
import threading

import grpc
import numpy as np

from tests.harness.service import MESSAGES, Reply, describe, message, pack, unpack
from tests.harness.storage import Region, show_ticket

CODES = {code.value[0]: code for code in grpc.StatusCode}


class FailedError(grpc.RpcError):
    """A Failure message, as the error of an RPC. An exchange that ends with OK raises it too."""

    def __init__(self, failure):
        super().__init__(str(failure))
        self.failure = failure

    def code(self):
        return CODES[self.failure.code]

    def details(self):
        return self.failure.message

    def trailing_metadata(self):
        trailers = {"reason": self.failure.reason, "request-id": self.failure.request_id}
        return [(f"gpulane-{name}", value) for name, value in trailers.items() if value]


def checked(response):
    if response.HasField("failure"):
        raise FailedError(response.failure)
    return response


def run_request(inputs, *steps, as_array=pack, **fields):
    named = [{"name": name, "array": as_array(array)} for name, array in inputs.items()]
    return {"inputs": named, "steps": steps, **fields}


def reply_of(response):
    run = checked(response).run
    return Reply({each.name: unpack(each.array) for each in run.outputs}, run.report)


class Exchange:
    """`receive` raises an RpcError once it has ended. Any thread may send."""

    def __init__(self):
        self.ids = itertools.count(1)

    def begin(self, **fields):
        """Gives the new call's id."""
        number = next(self.ids)
        self.send(id=number, **fields)
        return number

    def call(self, **fields):
        """With no other call under way."""
        number = self.begin(**fields)
        response = self.receive()
        assert response.id == number
        return checked(response)

    def run(self, inputs, *steps, **fields):
        return reply_of(self.call(run=run_request(inputs, *steps, **fields)))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


class GrpcExchange(Exchange):
    def __init__(self, service):
        super().__init__()
        self.requests = queue.SimpleQueue()
        self.rpc = service.channel.stream_stream(
            "/gpulane.v1.GpuLaneService/Exchange",
            None,
            MESSAGES["gpulane.v1.ExchangeResponse"].FromString,
        )(iter(self.requests.get, None), timeout=300)

    def send(self, **fields):
        self.send_bytes(message("ExchangeRequest", **fields).SerializeToString())

    def send_bytes(self, data):
        self.requests.put(data)

    def receive(self):
        response = next(self.rpc, None)
        if response is None:
            raise FailedError(message("Failure"))
        return response

    def close_writing(self):
        self.requests.put(None)

    def close(self):
        self.rpc.cancel()
        self.close_writing()


class SocketExchange(Exchange):
    def __init__(self, service):
        super().__init__()
        self.socket, said, _ = show_ticket(service.call("OpenLocalExchange"), most=1)
        assert said == b"\0"
        self.socket.settimeout(120)
        self.lock = threading.Lock()

    def send(self, **fields):
        self.send_bytes(message("ExchangeRequest", **fields).SerializeToString())

    def send_bytes(self, data):
        self.write(struct.pack("<I", len(data)) + data)

    def write(self, data):
        # The daemon's last message tells why it has closed.
        with self.lock, contextlib.suppress(OSError):
            self.socket.sendall(data, socket.MSG_NOSIGNAL)

    def receive(self):
        (length,) = struct.unpack("<I", self.read(4))
        response = MESSAGES["gpulane.v1.ExchangeResponse"].FromString(self.read(length))
        if response.id == 0:
            raise FailedError(response.failure)
        return response

    def read(self, size):
        data = b""
        while len(data) < size:
            with contextlib.suppress(ConnectionError):
                if more := self.socket.recv(size - len(data)):
                    data += more
                    continue
            raise FailedError(message("Failure", code=14, message="the socket was closed"))
        return data

    def close_writing(self):
        self.socket.shutdown(socket.SHUT_WR)

    def close(self):
        with self.lock:
            self.socket.close()


class WindowedRun:
    """A run through two windows that are the halves of a region, a piece at a time."""

    def __init__(self, exchange, region, inputs, *steps, piece=1 << 30, head=None, **fields):
        self.exchange, self.piece = exchange, piece
        half = region.bytes.size // 2
        self.inward, self.outward = region.bytes[:half], region.bytes[half:]
        self.input = np.frombuffer(b"".join(x.tobytes() for x in reversed(inputs.values())), "u1")
        self.output, self.written, self.messages = bytearray(), 0, 0
        self.id = exchange.begin(
            run=run_request(inputs, *steps, as_array=describe, **fields),
            windows={"input": region.span(0, half), "output": region.span(half, self.outward.size)},
            **(head or {}),
        )

    def write(self, end):
        while self.written < (last := min(end, self.input.size)):
            at = self.written % self.inward.size
            size = min(last - self.written, self.inward.size - at, self.piece)
            self.inward[at : at + size] = self.input[self.written : self.written + size]
            self.written += size
            self.tell()

    def read(self, end):
        while len(self.output) < end:
            at = len(self.output) % self.outward.size
            self.output += self.outward[at : at + end - len(self.output)].tobytes()

    def tell(self):
        progress = {"input_bytes": self.written, "output_bytes": len(self.output)}
        self.exchange.send(id=self.id, progress=progress)

    def finish(self):
        self.write(self.inward.size)
        while (response := checked(self.exchange.receive())).HasField("progress"):
            self.messages += 1
            self.read(response.progress.output_bytes)
            self.tell()
            self.write(response.progress.input_bytes + self.inward.size)
        outputs, start = {}, 0
        for each in response.run.outputs:
            empty = unpack(message("Array", dtype=each.array.dtype, shape=[0]))
            end = start + empty.itemsize * int(np.prod(each.array.shape))
            self.read(end)
            outputs[each.name], start = unpack(each.array, self.output[start:end]), end
        return Reply(outputs, response.run.report)


def run_exchanged(service, inputs, *steps, **fields):
    """As Service.run, as a call in the RPC Exchange."""
    with GrpcExchange(service) as exchange:
        return exchange.run(inputs, *steps, **fields)


def run_in_windows(service, inputs, *steps, **fields):
    """As Service.run, on the local socket and through windows that no type's size divides."""
    size = 2 * (max([x.nbytes for x in inputs.values()] + [3000]) // 3 | 1)
    with SocketExchange(service) as exchange, Region(service, size) as region:
        return WindowedRun(exchange, region, inputs, *steps, **fields).finish()
