"""The transports that take one RPC: unary, stream and flow."""

import contextlib
import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass

from gpulane._fleet.attempt import Attempt
from gpulane._fleet.daemon import RemoteArray
from gpulane._rpc.arrays import Array, Filler, bytes_of, chunks_of, spec_of
from gpulane._rpc.contract import Message, message
from gpulane._rpc.errors import InvalidArgumentError, ResourceExhaustedError, error_for, malformed
from gpulane._transport.options import UsedTransport
from gpulane._transport.request import Request

# Protobuf's limit, less room for all that is not elements.
_MAX_MESSAGE_BYTES = (2 << 30) - (8 << 20)

# How a call ends that cannot run as a flow.
FLOW_REFUSALS = InvalidArgumentError, ResourceExhaustedError


@dataclass(frozen=True)
class Reply:
    outputs: dict[str, Array | RemoteArray]
    report: Message
    transport: UsedTransport


def run_unary(attempt: Attempt, request: Request, max_reply_bytes: int = 0) -> Reply:
    _check_fits_message(request, ())
    response = attempt.call("Run", request.to_message(max_reply_bytes=max_reply_bytes))
    collector = _OutputCollector(attempt, request)
    for output in response.outputs:
        collector.begin(output)
    return collector.finish(response.report, "unary")


def run_stream(attempt: Attempt, request: Request) -> Reply:
    large = request.large()
    # The first input goes last, because steps can start on part of it once they have the others.
    chunks = (
        _chunk(name, data) for name in reversed(large) for data in chunks_of(bytes_of(large[name]))
    )
    return _exchange(attempt, request, "stream", large, chunks)


def run_flow(attempt: Attempt, request: Request) -> Reply:
    """The largest input flows, or failing that the first, and with it each that has as many rows.

    Masks never flow.
    """
    on_host = request.plan.host_arrays()
    signals = {name: x for name, x in on_host.items() if x.ndim and name not in request.plan.masks}
    if not signals:
        raise InvalidArgumentError(
            "the transport flow needs an input that has rows and is not stored"
        )

    def rows(x: Array) -> tuple[int, int]:
        return x.ndim, len(x)

    def led_by(lead: Array) -> Reply:
        flowing = {name: [x] for name, x in signals.items() if rows(x) == rows(lead)}
        _check_fits_message(request, flowing)
        return _exchange(attempt, request, "flow", flowing, in_turns(flowing))

    first, largest = next(iter(signals.values())), max(signals.values(), key=lambda x: x.size)
    try:
        return led_by(largest)
    except FLOW_REFUSALS:
        if rows(first) != rows(largest):
            with contextlib.suppress(*FLOW_REFUSALS):
                return led_by(first)
        raise


def in_turns(sources: Mapping[str, Iterable[Array]]) -> Iterator[Message]:
    """The chunks of several inputs' packed blocks. Whichever has sent the fewest rows is next."""

    def pieces(blocks: Iterable[Array]) -> Iterator[tuple[bytes, float]]:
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


def _chunk(name: str, data: bytes) -> Message:
    return message("RunStreamRequest", chunk={"name": name, "data": data})


def _exchange(
    attempt: Attempt,
    request: Request,
    transport: UsedTransport,
    following: Collection[str],
    chunks: Iterator[Message],
) -> Reply:
    """gRPC writes from a thread of its own, so results come back while the input goes out."""
    header = message("RunStreamRequest", header=request.to_message(following=following))
    method = "Flow" if transport == "flow" else "RunStream"
    collector = _OutputCollector(attempt, request)
    report = None
    with attempt.open(method, itertools.chain([header], chunks)) as responses:
        for response in responses:
            match response.WhichOneof("part"):
                case "output":
                    collector.begin(response.output)
                case "chunk":
                    collector.append(response.chunk.name, response.chunk.data)
                case "report":
                    report = response.report
    return collector.finish(report, transport)


def _check_fits_message(request: Request, following: Collection[str]) -> None:
    size = sum(x.nbytes for name, x in request.to_send().items() if name not in following)
    if size > _MAX_MESSAGE_BYTES:
        raise error_for(
            "RESOURCE_EXHAUSTED",
            f"the request takes {size} bytes but one message holds under 2 GiB; use the stream "
            "transport",
            "message-too-large",
        )


class _OutputCollector:
    """Puts the outputs together, however they come."""

    def __init__(self, attempt: Attempt, request: Request) -> None:
        self._attempt = attempt
        self._request = request
        self._outputs: dict[str, Array | RemoteArray] = {}
        self._fillers: dict[str, Filler] = {}

    def begin(self, output: Message) -> None:
        sent = output.array
        if bool(sent.handle) != (self._request.options.expiry is not None):
            raise malformed()
        if sent.handle:
            # Only the report tells the device.
            self._outputs[output.name] = self._attempt.own(sent, device=0)
            return
        array = self._request.results.place(self._request.options.out, *spec_of(sent))
        self._outputs[output.name] = array
        if not sent.HasField("region"):
            self._fillers[output.name] = Filler(bytes_of(array))
            self.append(output.name, sent.data)
        elif self._request.out_span is None or sent.region != self._request.out_span:
            raise malformed()

    def append(self, name: str, data: bytes) -> None:
        if name not in self._fillers:
            raise malformed()
        self._fillers[name].append(data)

    def finish(self, report: Message | None, transport: UsedTransport) -> Reply:
        if report is None or self._outputs.keys() != set(self._request.plan.outputs):
            raise malformed()
        self._attempt.daemon.check_report(report, self._request.requirement)
        for filler in self._fillers.values():
            filler.finish()
        for output in self._outputs.values():
            if isinstance(output, RemoteArray):
                output.device = report.device.index
        return Reply(self._outputs, report, "shared" if self._request.in_place else transport)
