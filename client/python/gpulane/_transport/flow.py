"""A call whose results come back while its input is still being made."""

import itertools
import math
import queue
from collections.abc import Generator, Iterator, Mapping
from typing import Any

import numpy as np

from gpulane._expr.graph import FlowInput
from gpulane._fleet.attempt import Deadline
from gpulane._fleet.fleet import Affinity, Fleet
from gpulane._gpu.device_array import to_host
from gpulane._rpc.arrays import Array, accept, format_spec, packed, spec_of
from gpulane._rpc.contract import Message
from gpulane._rpc.errors import Error, InvalidArgumentError, malformed
from gpulane._rpc.halves import widened_dtype
from gpulane._transport import widening
from gpulane._transport.direct import in_turns
from gpulane._transport.keepalive import with_keepalives
from gpulane._transport.request import UNKNOWN_ROWS, Request


def inspect_source(blocks: Iterator[object]) -> tuple[FlowInput, Iterator[Array]] | None:
    """What kind of rows the first block has, and all the blocks, packed. None if there are none."""
    arrays = (packed(accept(to_host(block))) for block in blocks)
    first = next(arrays, None)
    if first is None:
        return None
    if first.ndim == 0:
        raise InvalidArgumentError("a flow takes an iterable of arrays, and this one gave a number")
    # Blocks of float16 and of float32 may be mixed, so the host widens them.
    rows = FlowInput(widened_dtype(first.dtype), first.shape[1:])

    def check(block: Array) -> Array:
        block = block.astype(widened_dtype(block.dtype), copy=False)
        if block.ndim == 0 or (block.dtype, block.shape[1:]) != (rows.dtype, rows.row):
            raise InvalidArgumentError(
                f"a block of {format_spec(block.dtype, block.shape)} does not continue "
                f"{format_spec(rows.dtype, ('n', *rows.row))}"
            )
        return block

    return rows, map(check, itertools.chain([first], arrays))


def run(
    fleet: Fleet, request: Request, sources: Mapping[FlowInput, Iterator[Array]], *, numbered: bool
) -> Generator[Array | tuple[int, Array], None, None]:
    """Yields the outputs' next rows, if `numbered` after their positions."""
    affinity = Affinity("no_retry", request.stored, requirement=request.requirement)
    attempt = fleet.choose(affinity, Deadline(request.options.timeout))
    inputs = request.plan.inputs.items()
    named = {name: sources[each] for name, each in inputs if isinstance(each, FlowInput)}

    def understood(request: Request) -> Request:
        attempt.daemon.check_revision(attempt, request.requirement)
        return request

    request = widening.run(request, understood)
    header = request.to_header()
    started: queue.SimpleQueue[Any] = queue.SimpleQueue()
    failures: list[BaseException] = []

    def requests() -> Iterator[Message]:
        """Runs in gRPC's thread, which would log an exception and drop it."""
        try:
            yield header
            yield from with_keepalives(in_turns(named))
        except GeneratorExit:
            raise
        except BaseException as error:
            failures.append(error)
            # Before this returns, or the daemon would take that for the end of the signal.
            started.get().cancel()

    outputs: dict[str, _Output] = {}
    report = None
    try:
        with attempt.open("Flow", requests()) as responses:
            started.put(responses)
            for response, elements in responses:
                if response.HasField("report"):
                    report = response.report
                elif part := _take(response, elements, outputs):
                    name, rows = part
                    positions = [
                        i for i, each in enumerate(request.plan.outline.outputs) if each == name
                    ]
                    for position in positions:
                        # The caller may change what it gets, so only the last gets the original.
                        own = rows if position == positions[-1] else rows.copy()
                        yield (position, own) if numbered else own
    except Error:
        if not failures:
            raise
    if failures:
        raise failures.pop()
    if report is None or any(output.pending for output in outputs.values()):
        raise malformed()
    attempt.daemon.check_report(report, request.requirement)
    request.results.last_call.report = report, "flow"


class _Output:
    """Chunks may end anywhere. This gives whole rows, or all of an output that does not flow."""

    def __init__(self, described: Message) -> None:
        self._dtype, self._shape = spec_of(described)
        self._flows = self._shape[:1] == (UNKNOWN_ROWS,)
        self._unit = math.prod(self._shape[self._flows :]) * self._dtype.itemsize
        self.pending = bytearray()

    def take(self, data: bytes | memoryview) -> Array | None:
        self.pending += data
        if len(self.pending) < self._unit or (self._flows and self._unit == 0):
            return None
        size = len(self.pending) // self._unit * self._unit if self._flows else self._unit
        ready, self.pending = self.pending, self.pending[size:]
        del ready[size:]
        return np.frombuffer(ready, self._dtype).reshape(self._shape)


def _take(
    response: Message, elements: list[memoryview], outputs: dict[str, _Output]
) -> tuple[str, Array] | None:
    match response.WhichOneof("part"):
        case "output":
            name = response.output.name
            outputs[name] = _Output(response.output.array)
        case "chunk":
            name = response.chunk.name
        case _:
            return None
    if name not in outputs:
        raise malformed()
    array = outputs[name].take(elements[-1] if elements else b"")
    return None if array is None else (name, array)
