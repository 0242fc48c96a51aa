"""Runs a request: chooses its transport, and falls back on another if that is refused."""

import contextlib
from dataclasses import replace
from typing import cast

import numpy as np

from gpulane._fleet.attempt import Attempt
from gpulane._fleet.daemon import RemoteArray
from gpulane._fleet.fleet import Affinity, AffinityKind, Fleet
from gpulane._rpc.arrays import Array
from gpulane._rpc.errors import (
    DAEMON_TOO_OLD,
    Error,
    InvalidArgumentError,
    NotFoundError,
    ResourceExhaustedError,
)
from gpulane._transport.direct import FLOW_REFUSALS, Reply, run_flow, run_stream, run_unary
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


def run(fleet: Fleet, request: Request) -> list[Array | RemoteArray]:
    """The outputs that the plan asks for, which are stored if the options have an expiry."""
    out, on_host = request.options.out, request.plan.host_arrays().values()
    if out is not None and any(np.may_share_memory(out, x) for x in on_host):
        raise InvalidArgumentError("out overlaps an input")

    def job(attempt: Attempt) -> Reply:
        if request.options.expiry is None:
            return _route(attempt, request)
        attempt.daemon.check_single_daemon(attempt)
        return attempt.supervise(lambda: _route(attempt, request))

    reply = fleet.run(_affinity_of(request), request.options.timeout, job)
    request.results.last_call.report = reply.report, reply.transport
    # A value that is asked for twice travels once. A plan that stores has no name twice.
    names = request.plan.outputs
    return [
        np.copy(cast("Array", reply.outputs[name])) if name in names[:i] else reply.outputs[name]
        for i, name in enumerate(names)
    ]


def _affinity_of(request: Request) -> Affinity:
    out = request.options.out
    memory = [*request.large().values(), *([] if out is None else [out])]
    return Affinity(_affinity_kind(request), request.stored(), memory, request.requirement)


def _affinity_kind(request: Request) -> AffinityKind:
    if request.options.expiry is not None:
        return "storage"
    match request.options.transport:
        case "shared":
            return "local"
        case "parallel":
            return "one_daemon"
        case "auto" if request.bytes_to_send() > MAX_STREAM_BYTES:
            return "one_daemon"
    return "any"


def _route(attempt: Attempt, request: Request) -> Reply:
    match request.options.transport:
        case "unary":
            return run_unary(attempt, request)
        case "stream":
            return run_stream(attempt, request)
        case "flow":
            return run_flow(attempt, request)
        case "parallel":
            return run_through_store(attempt, request, "parallel")
    placed = _with_spans(attempt, request)
    if request.options.transport == "shared" and not placed.in_place:
        return run_through_store(attempt, request, "shared")
    return _run_auto(attempt, placed)


def _with_spans(attempt: Attempt, request: Request) -> Request:
    span_of, out = attempt.daemon.regions.span_of, request.options.out
    spans = {name: span for name, x in request.large().items() if (span := span_of(x)) is not None}
    out_span = None if out is None else span_of(out)
    if not spans and out_span is None:
        return request
    return replace(request, spans=spans, out_span=out_span)


def _run_auto(attempt: Attempt, request: Request) -> Reply:
    size = request.bytes_to_send()
    try:
        return _run_whole(attempt, request, size)
    except ResourceExhaustedError as refusal:
        if request.options.expiry is not None or size <= INLINE_BYTES:
            raise
        try:
            return run_flow(attempt, replace(request, spans={}, out_span=None))
        except FLOW_REFUSALS as error:
            refusal.args = (f"{refusal}. As a flow: {error}",)
        raise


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
