"""Chooses the transport, and falls back on another where that turns out closed."""

import contextlib
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from gpulane._expr.plan import Plan
from gpulane._fleet.deleter import Held
from gpulane._fleet.fleet import Need
from gpulane._rpc.arrays import MIB
from gpulane._rpc.errors import Error, InvalidArgumentError, NotFoundError, ResourceExhaustedError
from gpulane._transport.direct import run_flow, run_stream, run_unary
from gpulane._transport.options import Options, Transport
from gpulane._transport.request import INLINE_BYTES, Errand, Reply
from gpulane._transport.through_store import run_through_store

T = TypeVar("T")

# Up to one chunk, a stream has nothing to overlap.
MAX_UNARY_BYTES = MIB
# Past this, several ranges at once repay their further calls.
MAX_STREAM_BYTES = 16 * MIB


def need_of(plan: Plan, options: Options) -> Need:
    """What kind of daemon `run` will want for this."""
    stored = [each for each in plan.inputs.values() if isinstance(each, Held)]
    given = plan.given().values()
    memory = [x for x in (*given, options.out) if x is not None and x.nbytes > INLINE_BYTES]
    if options.expiry is not None:
        return Need("home", stored, memory)
    if options.transport == "shared":
        return Need("near", stored, memory)
    large = options.transport == "auto" and sum(x.nbytes for x in given) > MAX_STREAM_BYTES
    return Need("one" if large or options.transport == "parallel" else "any", stored, memory)


def run(errand: Errand) -> Reply:
    out = errand.options.out
    if out is not None and any(np.may_share_memory(out, x) for x in errand.plan.given().values()):
        raise InvalidArgumentError("out overlaps an input")
    match errand.options.transport:
        case "unary":
            return run_unary(errand)
        case "stream":
            return run_stream(errand)
        case "flow":
            return run_flow(errand)
        case "parallel":
            return run_through_store(errand, "parallel")
    placed = _with_spans(errand)
    if errand.options.transport == "shared" and not placed.in_place:
        return run_through_store(errand, "shared")
    return _run_any_way(placed)


def move_stored(size: int, transport: Transport, move: Callable[[Transport], T]) -> T:
    """Has `move` put or get one stored array of this size."""
    if transport in ("unary", "flow"):
        raise InvalidArgumentError(
            "a stored array moves only by the transports stream, parallel and shared"
        )
    if transport != "auto":
        return move(transport)
    if size > MAX_STREAM_BYTES:
        try:
            return move("auto")
        except Error as error:
            # Through a proxy, the other connections may lead to other daemons.
            if not (isinstance(error, NotFoundError) or _stalled(error)):
                raise
    return move("stream")


def _with_spans(errand: Errand) -> Errand:
    span_of, out = errand.task.daemon.regions.span_of, errand.options.out
    spans = {name: span for name, x in errand.large().items() if (span := span_of(x)) is not None}
    return replace(errand, spans=spans, out_span=None if out is None else span_of(out))


def _run_any_way(errand: Errand) -> Reply:
    size = sum(x.nbytes for x in errand.travelling().values())
    # The store would put the copies in other calls, and a stream feeds a GPU too slowly for its
    # copies and kernels to meet.
    timeline = errand.options.timeline
    if size <= MAX_UNARY_BYTES or timeline:
        # Small or stored inputs may give a large result, which only the daemon can tell.
        with contextlib.suppress(ResourceExhaustedError):
            return run_unary(errand, max_reply_bytes=0 if timeline else MAX_STREAM_BYTES)
    if not (MAX_UNARY_BYTES < size <= MAX_STREAM_BYTES or timeline):
        try:
            return run_through_store(errand, "auto")
        except Error as error:
            if not _store_is_closed(error):
                raise
            if isinstance(error, NotFoundError):
                # A proxy may have gained daemons. The next call then need not find that out again.
                with contextlib.suppress(Error):
                    errand.task.daemon.check_leads_to_one(errand.task, afresh=True)
    try:
        return run_stream(errand)
    except ResourceExhaustedError as refusal:
        if errand.options.expiry is not None or size <= INLINE_BYTES:
            raise
        try:
            return run_flow(replace(errand, spans={}, out_span=None))
        except (InvalidArgumentError, ResourceExhaustedError) as error:
            refusal.args = (f"{refusal}. As a flow: {error}",)
        raise


def _stalled(error: Error) -> bool:
    """A slow link that is split eight ways may be too slow for the daemon."""
    return error.code == "DEADLINE_EXCEEDED" and "--stall-timeout" in str(error)


def _store_is_closed(error: Error) -> bool:
    """Whether a call that failed so on its way through the store might yet work as one stream.

    The store is full, a proxy spreads the ranges over several daemons, or it lets only some
    methods pass.
    """
    closed = (
        "RESOURCE_EXHAUSTED",
        "NOT_FOUND",
        "FAILED_PRECONDITION",
        "UNIMPLEMENTED",
        "PERMISSION_DENIED",
    )
    return error.code in closed or _stalled(error)
