"""Runs a request: chooses its transport, and falls back on another if that is refused."""

import contextlib

from gpulane._fleet.attempt import Attempt
from gpulane._fleet.fleet import Affinity, AffinityKind, Fleet
from gpulane._rpc.errors import (
    DAEMON_TOO_OLD,
    Error,
    NotFoundError,
    ResourceExhaustedError,
)
from gpulane._transport.direct import FLOW_REFUSALS, Output, Reply, run_flow, run_stream, run_unary
from gpulane._transport.exchange import run_if_exchanged
from gpulane._transport.options import MAX_STREAM_BYTES, MAX_UNARY_BYTES
from gpulane._transport.request import INLINE_BYTES, Request
from gpulane._transport.through_store import run_through_store

# The reasons of limits that every transport meets alike, but which a flow meets block by block.
_ONLY_A_FLOW_HELPS = ("too-much-work", "array-too-large")

# The store is full, or a proxy spreads the ranges over several daemons or lets only some RPCs pass.
_STORE_UNUSABLE = (
    "RESOURCE_EXHAUSTED",
    "NOT_FOUND",
    "FAILED_PRECONDITION",
    "UNIMPLEMENTED",
    "PERMISSION_DENIED",
)


def run(fleet: Fleet, request: Request) -> list[Output]:
    """The outputs that the plan asks for, of which those `to_store` stay on the device."""
    timeout = request.options.timeout
    reply = fleet.run(_affinity_of(request), timeout, lambda attempt: _route(attempt, request))
    request.results.last_call.report = reply.report, reply.transport
    return reply.in_order(request)


def _affinity_of(request: Request) -> Affinity:
    out = request.options.out
    memory = [*request.large.values()] if out is None else [*request.large.values(), out]
    return Affinity(_affinity_kind(request), request.stored, memory, request.requirement)


def _affinity_kind(request: Request) -> AffinityKind:
    if request.options.expiry is not None:
        return "storage"
    match request.options.transport:
        case "auto":
            return "one_daemon" if request.bytes_to_send > MAX_STREAM_BYTES else "any"
        case "shared" | "local":
            return "local"
        case "parallel" | "exchange":
            return "one_daemon"
    return "any"


def _route(attempt: Attempt, request: Request) -> Reply:
    placed = request.in_regions_of(attempt.daemon)
    try:
        if (reply := run_if_exchanged(attempt, placed)) is not None:
            return reply
        if request.options.expiry is None:
            return _run_by_rpcs(attempt, request, placed)
        attempt.daemon.check_single_daemon(attempt)
        return attempt.supervise(lambda: _run_by_rpcs(attempt, request, placed))
    except ResourceExhaustedError as refusal:
        if not _may_flow(placed):
            raise
        try:
            return run_flow(attempt, request)
        except FLOW_REFUSALS as error:
            refusal.args = (f"{refusal}. As a flow: {error}",)
        raise


def _may_flow(placed: Request) -> bool:
    """Whether a call that is past one of the daemon's limits is tried again as a flow."""
    options = placed.options
    free = options.transport == "auto" or (options.transport == "shared" and placed.in_place)
    return free and options.expiry is None and placed.bytes_to_send > INLINE_BYTES


def _run_by_rpcs(attempt: Attempt, request: Request, placed: Request) -> Reply:
    match request.options.transport:
        case "unary":
            return run_unary(attempt, request)
        case "stream":
            return run_stream(attempt, request)
        case "flow":
            return run_flow(attempt, request)
        case "parallel":
            return run_through_store(attempt, request, "parallel")
        case "shared" if not placed.in_place:
            return run_through_store(attempt, request, "shared")
    return _run_whole(attempt, placed, max(placed.bytes_to_send, request.options.result_bytes or 0))


def _run_whole(attempt: Attempt, request: Request, size: int) -> Reply:
    """Tries the transports that put whole arrays on the device: unary, the store, and stream."""
    # The store would put the copies in other calls, and a stream feeds a GPU too slowly for its
    # copies and kernels to meet.
    timeline = request.options.timeline
    if size <= MAX_UNARY_BYTES or timeline:
        try:
            # Small or stored inputs may give a large result, which only the daemon can tell.
            return run_unary(attempt, request, max_reply_bytes=0 if timeline else MAX_STREAM_BYTES)
        except ResourceExhaustedError as refusal:
            if refusal.reason in _ONLY_A_FLOW_HELPS:
                raise
    if not (MAX_UNARY_BYTES < size <= MAX_STREAM_BYTES or timeline):
        try:
            return run_through_store(attempt, request, "auto")
        except Error as error:
            if not _stream_may_help(attempt, error):
                raise
            if isinstance(error, NotFoundError):
                # A proxy may have gained daemons. The next call then need not find that out again.
                with contextlib.suppress(Error):
                    attempt.daemon.check_single_daemon(attempt, afresh=True)
    return run_stream(attempt, request)


def _stream_may_help(attempt: Attempt, error: Error) -> bool:
    """Whether a call that failed so on its way through the store might yet work as one stream."""
    if error.reason in (*_ONLY_A_FLOW_HELPS, DAEMON_TOO_OLD):
        return False
    # A slow link that is split eight ways may be too slow for the daemon.
    return error.code in _STORE_UNUSABLE or attempt.stalled(error)
