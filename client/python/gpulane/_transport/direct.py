"""The transports that take one RPC: unary, stream and flow."""

import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping

from gpulane._rpc.arrays import Array, bytes_of, chunks_of
from gpulane._rpc.contract import Message, message
from gpulane._rpc.errors import InvalidArgumentError, ResourceExhaustedError
from gpulane._transport.options import Way
from gpulane._transport.request import Collector, Errand, Reply

# Protobuf's limit, less room for all that is not elements.
_MAX_MESSAGE_BYTES = (2 << 30) - (8 << 20)


def run_unary(errand: Errand, max_reply_bytes: int = 0) -> Reply:
    _check_fits_message(errand, ())
    response = errand.task.call("Run", errand.request(max_reply_bytes=max_reply_bytes))
    collector = Collector(errand)
    for output in response.outputs:
        collector.begin(output)
    return collector.finish(response.report, "unary")


def run_stream(errand: Errand) -> Reply:
    large = errand.large()
    # The first input goes last, because steps can start on part of it once they have the others.
    chunks = (
        _chunk(name, data) for name in reversed(large) for data in chunks_of(bytes_of(large[name]))
    )
    return _exchange(errand, "stream", errand.request(following=large), chunks)


def run_flow(errand: Errand) -> Reply:
    """The largest input flows, and with it each that has as many rows, unless it is a mask."""
    given = errand.plan.given()
    signals = {name: x for name, x in given.items() if x.ndim and name not in errand.plan.masks}
    if not signals:
        raise InvalidArgumentError(
            "the transport flow needs an input that has rows and is not stored"
        )
    lead = max(signals.values(), key=lambda x: x.size)
    flowing = {
        name: [x] for name, x in signals.items() if (x.ndim, len(x)) == (lead.ndim, len(lead))
    }
    _check_fits_message(errand, flowing)
    return _exchange(errand, "flow", errand.request(following=flowing), in_turns(flowing))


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


def _exchange(errand: Errand, way: Way, header: Message, chunks: Iterator[Message]) -> Reply:
    """gRPC writes from a thread of its own, so results come back while the input goes out."""
    requests = itertools.chain([message("RunStreamRequest", header=header)], chunks)
    collector = Collector(errand)
    report = None
    with errand.task.open("Flow" if way == "flow" else "RunStream", requests) as responses:
        for response in responses:
            match response.WhichOneof("part"):
                case "output":
                    collector.begin(response.output)
                case "chunk":
                    collector.append(response.chunk.name, response.chunk.data)
                case "report":
                    report = response.report
    return collector.finish(report, way)


def _check_fits_message(errand: Errand, following: Collection[str]) -> None:
    size = sum(x.nbytes for name, x in errand.travelling().items() if name not in following)
    if size > _MAX_MESSAGE_BYTES:
        raise ResourceExhaustedError(
            f"the request takes {size} bytes but one message holds under 2 GiB; use the stream "
            "transport"
        )
