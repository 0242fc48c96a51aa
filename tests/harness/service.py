"""The service through stock gRPC, with its default limits unless a call needs more."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import grpc
import numpy as np
from google.protobuf import descriptor_pb2, message_factory
from numpy.typing import NDArray

Array = NDArray[Any]
# A protobuf message, as the keywords of its constructor.
Fields = dict[str, Any]
Headers = tuple[tuple[str, str], ...]

SERVICE = "/gpulane.v1.GpuLaneService"
DTYPES = ["bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
DTYPES += ["float32", "float64"]
# In the order of the contract's enum. See tests/harness/dtypes.py for the last four.
DTYPE_NAMES = ["", *DTYPES, "float16", "bfloat16", "complex64", "complex128"]

# Built from descriptors, which unlike generated code suit any version of protobuf.
_descriptors = Path(os.environ["GPULANE_PROTOSET"]).read_bytes()
MESSAGES = message_factory.GetMessages(
    descriptor_pb2.FileDescriptorSet.FromString(_descriptors).file
)


def message(name: str, /, **fields: Any) -> Any:
    return MESSAGES[f"gpulane.v1.{name}"](**fields)


def describe(array: Array) -> Fields:
    return {"dtype": f"DTYPE_{array.dtype.name.upper()}", "shape": array.shape}


def pack(array: Array) -> Fields:
    return describe(array) | {"data": array.tobytes()}


def unpack(array: Any, data: bytes | bytearray | None = None) -> Array:
    elements = np.frombuffer(array.data if data is None else data, DTYPE_NAMES[array.dtype])
    return elements.reshape(tuple(array.shape))


def chunks(name: str, array: Array, size: int = 2 << 20) -> Iterator[Fields]:
    data = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    for start in range(0, data.size, size):
        yield {"chunk": {"name": name, "data": data[start : start + size].tobytes()}}


@dataclass
class Reply:
    outputs: dict[str, Array]
    report: Any

    @property
    def result(self) -> Array:
        return next(iter(self.outputs.values()))

    @property
    def algorithm(self) -> str:
        return str(self.report.steps[0].algorithm)


def collect(responses: Iterable[Any]) -> Reply:
    """Reads a RunStream or a Flow to its end."""
    specs, data, report = {}, {}, None
    for response in responses:
        assert report is None, "the report comes last"
        if response.HasField("output"):
            specs[response.output.name] = response.output.array
            data[response.output.name] = bytearray()
        elif response.HasField("chunk"):
            data[response.chunk.name] += response.chunk.data
        else:
            report = response.report
    assert report is not None
    return Reply({name: unpack(spec, data[name]) for name, spec in specs.items()}, report)


class Method:
    """A method of a channel that adds headers to each call."""

    def __init__(self, real: Any, headers: Headers) -> None:
        self.real, self.headers = real, headers

    def __call__(self, request: Any, **options: Any) -> Any:
        return self.real(request, metadata=self.headers, **options)

    def future(self, request: Any, **options: Any) -> Any:
        return self.real.future(request, metadata=self.headers, **options)


class Channel:
    """A connection of its own, whose methods go through `wrap`."""

    def __init__(self, real: Any, wrap: Callable[[Any], Any]) -> None:
        self.real, self.wrap, self.close = real, wrap, real.close

    def __getattr__(self, kind: str) -> Any:
        return lambda *arguments: self.wrap(getattr(self.real, kind)(*arguments))


class Service:
    def __init__(
        self, address: str, token: str = "", headers: Headers = (), tls: Any = None
    ) -> None:
        self.address, self.tls = address, tls
        self.headers = headers + (("authorization", f"Bearer {token}"),) * bool(token)
        self.channel = self.connect(("grpc.max_receive_message_length", -1))
        self.default_channel = self.connect()

    def connect(self, *options: tuple[str, int]) -> Any:
        options += ("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)
        if self.tls:
            return Channel(grpc.secure_channel(self.address, self.tls, options), self.wrap)
        return Channel(grpc.insecure_channel(self.address, options), self.wrap)

    def wrap(self, method: Any) -> Any:
        return Method(method, self.headers)

    def close(self) -> None:
        self.channel.close()
        self.default_channel.close()

    def health(self, name: str = "") -> str:
        request = MESSAGES["grpc.health.v1.HealthCheckRequest"](service=name).SerializeToString()
        reply = self.channel.unary_unary("/grpc.health.v1.Health/Check")(request, timeout=60)
        response = MESSAGES["grpc.health.v1.HealthCheckResponse"].FromString(reply)
        return str(response.ServingStatus.Name(response.status))

    def method(self, name: str) -> Any:
        return self.channel.unary_unary(
            f"{SERVICE}/{name}",
            lambda fields: message(f"{name}Request", **fields).SerializeToString(),
            MESSAGES[f"gpulane.v1.{name}Response"].FromString,
        )

    def call(self, name: str, /, timeout: float = 120, **fields: Any) -> Any:
        return self.method(name)(fields, timeout=timeout)

    def stream(
        self, requests: Iterable[Fields], timeout: float = 300, method: str = "RunStream"
    ) -> Any:
        return self.default_channel.stream_stream(
            f"{SERVICE}/{method}",
            lambda fields: message("RunStreamRequest", **fields).SerializeToString(),
            MESSAGES["gpulane.v1.RunStreamResponse"].FromString,
        )(iter(requests), timeout=timeout)

    def run(self, inputs: dict[str, Array], *steps: Fields, **fields: Any) -> Reply:
        named = [{"name": name, "array": pack(array)} for name, array in inputs.items()]
        response = self.call("Run", inputs=named, steps=steps, **fields)
        return Reply({each.name: unpack(each.array) for each in response.outputs}, response.report)

    def run_stream(
        self, inputs: dict[str, Array], *steps: Fields, chunk: int = 2 << 20, **fields: Any
    ) -> Reply:
        def requests() -> Iterator[Fields]:
            yield header(inputs, *steps, **fields)
            for name, array in inputs.items():
                yield from chunks(name, array, chunk)

        return collect(self.stream(requests()))

    def apply(self, array: Array, /, **step: Any) -> Array:
        return self.run({"x": array}, step).result

    def await_usage(self, device: int = 0, **wanted: int) -> None:
        """Waits until a device's gauges read so."""
        deadline = time.monotonic() + 30
        while True:
            usage = self.call("ListDevices").devices[device].usage
            if all(getattr(usage, gauge) == value for gauge, value in wanted.items()):
                return
            assert time.monotonic() < deadline, f"wanted {wanted} but have {usage}"
            time.sleep(0.005)

    def await_idle(self) -> None:
        self.await_usage(
            memory_reserved_bytes=0,
            lanes_in_use=0,
            pinned_in_use_bytes=0,
            jobs_running=0,
            jobs_queued=0,
        )


def header(inputs: dict[str, Array], *steps: Fields, **fields: Any) -> Fields:
    """The first message of a RunStream in which all inputs follow in chunks."""
    named = [{"name": name, "array": describe(array)} for name, array in inputs.items()]
    return {"header": {"inputs": named, "steps": steps, **fields}}
