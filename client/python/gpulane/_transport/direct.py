"""The transports that take one RPC: unary, stream and flow."""

import contextlib
import functools
import itertools
import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias, cast

import numpy as np

from gpulane._fleet.arena import Lease
from gpulane._fleet.attempt import Attempt
from gpulane._fleet.daemon import RemoteArray
from gpulane._rpc import wire
from gpulane._rpc.arrays import Array, Bytes, Dtype, Filler, Shape, bytes_of, chunks_of, spec_of
from gpulane._rpc.contract import Message
from gpulane._rpc.errors import InvalidArgumentError, ResourceExhaustedError, malformed, too_large
from gpulane._rpc.interrupts import interruptible
from gpulane._rpc.local_socket import Span
from gpulane._transport.options import UsedTransport
from gpulane._transport.request import Request

# Protobuf's limit, less room for all that is not elements.
_MAX_MESSAGE_BYTES = (2 << 30) - (8 << 20)

# How a call ends that cannot run as a flow.
FLOW_REFUSALS = InvalidArgumentError, ResourceExhaustedError


class InRegion(NamedTuple):
    """An output that the daemon has left in a device region."""

    dtype: Dtype
    shape: Shape
    span: Span


Output: TypeAlias = Array | RemoteArray | InRegion


@dataclass(slots=True)
class Reply:
    outputs: dict[str, Output]
    report: Message
    transport: UsedTransport

    def in_order(self, request: Request) -> list[Output]:
        """One for each value that the request asks for."""
        names = request.plan.outline.outputs
        if len(names) == len(self.outputs):
            return [self.outputs[name] for name in names]
        # A value that is asked for twice travels once. Only outputs on the host can be that.
        return [
            np.copy(cast("Array", self.outputs[name])) if name in names[:i] else self.outputs[name]
            for i, name in enumerate(names)
        ]


def run_unary(attempt: Attempt, request: Request, max_reply_bytes: int = 0) -> Reply:
    check_fits_message(request, ())
    response = attempt.call("Run", request.to_bytes(max_reply_bytes=max_reply_bytes))
    return OutputCollector(attempt, request, "unary").collect(response)


def run_stream(attempt: Attempt, request: Request) -> Reply:
    large = request.large
    # The first input goes last, because steps can start on part of it once they have the others.
    chunks = (
        _chunk(name, data) for name in reversed(large) for data in chunks_of(bytes_of(large[name]))
    )
    run = functools.partial(_run_chunked, attempt, request, "stream", large, chunks)
    # One other thread for the whole call is quicker than one that passes on each response.
    return attempt.supervise(run) if interruptible() and large else run()


def run_flow(attempt: Attempt, request: Request) -> Reply:
    """The largest input flows, or failing that the first, and with it each that has as many rows.

    Masks, taps, windows and a filter's state never flow.
    """
    on_host = request.plan.host_arrays()
    signals = {
        name: x for name, x in on_host.items() if x.ndim and name not in request.plan.outline.whole
    }
    if not signals:
        raise InvalidArgumentError(
            "the transport flow needs an input that has rows and is not stored"
        )

    def rows(x: Array) -> tuple[int, int]:
        return x.ndim, len(x)

    def led_by(lead: Array) -> Reply:
        flowing = {name: [x] for name, x in signals.items() if rows(x) == rows(lead)}
        check_fits_message(request, flowing)
        return _run_chunked(attempt, request, "flow", flowing, in_turns(flowing))

    first, largest = next(iter(signals.values())), max(signals.values(), key=lambda x: x.size)
    try:
        return led_by(largest)
    except FLOW_REFUSALS:
        if rows(first) != rows(largest):
            with contextlib.suppress(*FLOW_REFUSALS):
                return led_by(first)
        raise


def in_turns(sources: Mapping[str, Iterable[Array]]) -> Iterator[bytes]:
    """The chunks of several inputs' packed blocks. Whichever has sent the fewest rows is next."""

    def pieces(blocks: Iterable[Array]) -> Iterator[tuple[memoryview, float]]:
        for block in blocks:
            for data in chunks_of(bytes_of(block)):
                yield data, len(block) * len(data) / block.nbytes

    unsent = {name: pieces(blocks) for name, blocks in sources.items()}
    rows = dict.fromkeys(unsent, 0.0)
    while rows:
        name = min(rows, key=rows.__getitem__)
        if piece := next(unsent[name], None):
            rows[name] += piece[1]
            yield _chunk(name, piece[0])
        else:
            del rows[name]


def _chunk(name: str, data: memoryview) -> bytes:
    """A RunStreamRequest."""
    parts = [*wire.nested("Chunk", "name", [name.encode()]), *wire.nested("Chunk", "data", [data])]
    return b"".join(wire.nested("RunStreamRequest", "chunk", parts))


def _run_chunked(
    attempt: Attempt,
    request: Request,
    transport: UsedTransport,
    following: Collection[str],
    chunks: Iterator[bytes],
) -> Reply:
    """gRPC writes from a thread of its own, so results come back while the input goes out."""
    header = request.to_header(following=following)
    method = "Flow" if transport == "flow" else "RunStream"
    collector = OutputCollector(attempt, request, transport)
    report = None
    with attempt.open(method, itertools.chain([header], chunks)) as responses:
        for response, elements in responses:
            match response.WhichOneof("part"):
                case "output":
                    collector.begin(response.output)
                case "chunk":
                    collector.append(response.chunk.name, elements[-1])
                case "report":
                    report = response.report
    return collector.finish(report)


def check_fits_message(request: Request, following: Collection[str]) -> None:
    size = sum(x.nbytes for name, x in request.to_send.items() if name not in following)
    if size > _MAX_MESSAGE_BYTES:
        raise too_large(
            f"the request takes {size} bytes but one message holds under 2 GiB; use the stream "
            "transport"
        )


class OutputCollector:
    """Puts the outputs together, however they come, and trusts none of it."""

    __slots__ = ("_attempt", "_fillers", "_lease", "_outputs", "_transport", "request")

    def __init__(
        self,
        attempt: Attempt,
        request: Request,
        transport: UsedTransport,
        lease: Lease | None = None,
    ) -> None:
        """Outputs may lie in the `lease`, from which they are copied."""
        self._attempt = attempt
        self.request = request
        self._transport = transport
        self._lease = lease
        self._outputs: dict[str, Output] = {}
        self._fillers: dict[str, Filler] = {}

    def collect(self, response: Message, elements: Sequence[memoryview] = ()) -> Reply:
        """Takes a RunResponse, with all the outputs that have not come before.

        Their `elements` may have been split from it.
        """
        for output, data in itertools.zip_longest(response.outputs, elements):
            if output.name not in self._outputs:
                self.begin(output, data)
        return self.finish(response.report)

    def begin(self, output: Message, elements: memoryview | None = None) -> None:
        """Takes an output and the elements that it has. Any others follow by `append`."""
        name, sent, request = output.name, output.array, self.request
        if bool(sent.handle) != (name in request.to_store):
            raise malformed()
        if sent.handle:
            # Only the report tells the device.
            self._outputs[name] = self._attempt.own(sent, device=0)
            return
        if request.out_on_device:
            self._outputs[name] = self._left_on_device(sent)
            return
        array = self._outputs[name] = request.results.place(request.options.out, *spec_of(sent))
        if sent.HasField("region"):
            self._take_from_region(sent.region, array)
        elif len(data := elements or sent.data) == array.nbytes:
            np.copyto(array, np.ndarray(array.shape, array.dtype, data))
        else:
            self._fillers[name] = Filler(bytes_of(array))
            self.append(name, data)

    def expect(self, output: Message) -> Bytes | None:
        """The memory of a new output that passes through a window, or else None."""
        sent, request = output.array, self.request
        if output.name in self._outputs or sent.handle or sent.HasField("region"):
            return None
        array = request.results.place(request.options.out, *spec_of(sent))
        self._outputs[output.name] = array
        return bytes_of(array)

    def append(self, name: str, data: bytes | memoryview) -> None:
        if name not in self._fillers:
            raise malformed()
        self._fillers[name].append(data)

    def finish(self, report: Message | None) -> Reply:
        request, outputs = self.request, self._outputs
        if report is None or outputs.keys() != set(request.plan.outline.outputs):
            raise malformed()
        self._attempt.daemon.check_report(report, request.requirement)
        for filler in self._fillers.values():
            filler.finish()
        for output in outputs.values():
            if isinstance(output, RemoteArray):
                output.device = report.device.index
        shared = request.in_place and self._transport in ("unary", "stream")
        return Reply(outputs, report, "shared" if shared else self._transport)

    def _left_on_device(self, sent: Message) -> InRegion:
        (dtype, shape), room = spec_of(sent), cast("Span", self.request.out_span)
        span = Span(sent.region.region, sent.region.offset, math.prod(shape) * dtype.itemsize)
        if (
            span.region != room.region
            or not 0 <= span.offset - room.offset <= room.length - span.length
        ):
            raise malformed()
        return InRegion(dtype, shape, span)

    def _take_from_region(self, where: Message, array: Array) -> None:
        span, lease = Span(where.region, where.offset, where.length), self._lease
        if span == self.request.out_span:
            return
        if lease is None or not lease.start <= span.offset <= lease.end - array.nbytes:
            raise malformed()
        shared = np.ndarray(array.shape, array.dtype, lease.region, span.offset)
        self.request.results.copier.copy(array, shared)
