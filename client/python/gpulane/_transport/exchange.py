"""The transports of one message each way on an open stream: local, and exchange."""

import contextlib
import functools
import time
from _thread import start_new_thread
from collections.abc import Callable
from typing import TypeAlias, cast

import numpy as np

from gpulane._fleet.arena import Lease
from gpulane._fleet.attempt import GRACE_SECONDS, Attempt
from gpulane._rpc import wire
from gpulane._rpc.arrays import MIB, bytes_of
from gpulane._rpc.contract import Message, message
from gpulane._rpc.errors import (
    DENIALS,
    EXCHANGE_EXPIRED,
    Error,
    NoExchangeError,
    NotFoundError,
    ResourceExhaustedError,
    UnavailableError,
    from_failure,
    malformed,
    raise_alone,
    too_large,
)
from gpulane._rpc.exchange_stream import StreamCall
from gpulane._rpc.interrupts import Latch
from gpulane._rpc.local_connection import MAX_REQUEST_BYTES, LocalConnection
from gpulane._rpc.local_socket import Span
from gpulane._rpc.revisions import Requirement
from gpulane._transport.direct import OutputCollector, Reply, check_fits_message
from gpulane._transport.options import MAX_STREAM_BYTES, MAX_UNARY_BYTES
from gpulane._transport.request import INLINE_BYTES, Request
from gpulane._transport.windows import Windows

# Up to this size, the inputs are copied in before the call, and the results out after it.
_MAX_WHOLE_BYTES = 6 * MIB
# Results that find no room in the region come in the answer, up to this size.
_MAX_ANSWER_BYTES = MIB
# Of both windows together.
_MIN_WINDOWS_BYTES = MIB // 2
# For results that nothing tells the size of.
_GUESSED_BYTES = 16 * MIB
_ALIGNMENT = 256
# An exchange can end just as a call is sent, and so can the next that was lying idle.
_TRIES = 3
_POLL_SECONDS = 0.001
# A call on tensors waits without sleeping for this long, as CUDA's own waits do.
_SPIN_SECONDS = 0.002

_EXCHANGE = Requirement(2, "Exchange")

_Carrier: TypeAlias = LocalConnection | StreamCall


def run_if_exchanged(attempt: Attempt, request: Request) -> Reply | None:
    """None if the call has to go by RPCs of its own. Nothing of it has then run."""
    daemon, transport = attempt.daemon, request.options.transport
    if transport in ("local", "exchange"):
        try:
            return _until_begun(
                _run_local if transport == "local" else _run_on_stream, attempt, request
            )
        except NoExchangeError as refusal:
            error = refusal.error
        too_old = error.code == "UNIMPLEMENTED"
        raise_alone(daemon.too_old(_EXCHANGE, "lacks it") if too_old else error)
    if transport != "auto":
        return None
    try:
        if daemon.may_be_local():
            with contextlib.suppress(NoExchangeError):
                return _until_begun(_run_local, attempt, request)
        out, known = request.options.out, request.options.result_bytes or 0
        small = max(request.bytes_to_send, known if out is None else out.nbytes) <= MAX_UNARY_BYTES
        if small and daemon.repays_stream():
            with contextlib.suppress(NoExchangeError):
                return _until_begun(_run_on_stream, attempt, request)
    except ResourceExhaustedError as refusal:
        if refusal.reason != "message-too-large":
            raise
    return None


def _until_begun(
    run: Callable[[Attempt, Request], Reply], attempt: Attempt, request: Request
) -> Reply:
    for tries in range(_TRIES):
        try:
            return run(attempt, request)
        except NoExchangeError as refusal:
            attempt.daemon.note_refusal(refusal.error, local=run is _run_local)
            raise
        except UnavailableError as error:
            if error.reason != EXCHANGE_EXPIRED:
                raise
        except NotFoundError as error:
            # The address may lead to another daemon than the one that has the region.
            moved = tries + 1 < _TRIES and error.reason == "unknown-region"
            if not (moved and attempt.daemon.arena.forget()):
                raise
        # Those that lay idle beside it have ended too.
        attempt.daemon.connections.close()
    raise UnavailableError(f"{attempt.daemon.address} ends each exchange before its first call")


def _run_on_stream(attempt: Attempt, request: Request) -> Reply:
    """Over gRPC, with the elements in the messages."""
    check_fits_message(request, ())
    if request.options.expiry is not None:
        attempt.daemon.check_single_daemon(attempt)
    forced = request.options.transport == "exchange" or request.options.timeline
    parts = request.encode(max_reply_bytes=0 if forced else MAX_STREAM_BYTES)
    collector = OutputCollector(attempt, request, "exchange")
    return _call(attempt, attempt.daemon.streams.new_call(), parts, collector)


def _run_local(attempt: Attempt, request: Request) -> Reply:
    """Over the Unix socket, with large arrays in the client's region."""
    options, size = request.options, 0
    for x in request.large.values():
        size += x.nbytes
    if options.result_bytes is not None:
        expected = options.result_bytes
    elif options.expiry is not None or request.out_span is not None:
        expected = 0
    elif options.out is not None:
        expected = options.out.nbytes
    else:
        expected = max(size, min(request.stored_bytes, _GUESSED_BYTES))
    most = max(size, expected)
    # Windows can make do with less of the region.
    if most > _MAX_WHOLE_BYTES or (most > MIB and 3 * most > attempt.daemon.arena.fair_share()):
        return _run_in_windows(attempt, request, size, expected)
    try:
        return _run_whole(attempt, request, size, expected)
    except ResourceExhaustedError as refusal:
        # Small inputs may give a large result, which only the daemon can tell.
        if refusal.reason != "message-too-large":
            raise
    return _run_in_windows(attempt, request, size, _GUESSED_BYTES)


def _run_whole(attempt: Attempt, request: Request, size: int, expected: int) -> Reply:
    connection = attempt.daemon.local_connection(attempt)
    if not size and expected <= INLINE_BYTES:
        parts = request.encode(max_reply_bytes=_MAX_ANSWER_BYTES)
        return _call(attempt, connection, parts, OutputCollector(attempt, request, "local"))

    large = request.large
    # Twice, for results of a wider type.
    needed = size + _ALIGNMENT * len(large) + 2 * expected
    lease = _lease(attempt, request, connection, needed, needed)
    region, at, spans = lease.region, lease.start, {}
    for name, x in large.items():
        request.results.copier.copy(np.ndarray(x.shape, x.dtype, region, at), x)
        spans[name] = Span(region.name, at, x.nbytes)
        at += -(-x.nbytes // _ALIGNMENT) * _ALIGNMENT
    room = Span(region.name, at, lease.end - at) if expected else None
    parts = request.encode(spans=spans, out_span=room, max_reply_bytes=_MAX_ANSWER_BYTES)
    collector = OutputCollector(attempt, request, "local", lease)
    return _call(attempt, connection, parts, collector, lease)


def _run_in_windows(attempt: Attempt, request: Request, size: int, expected: int) -> Reply:
    connection, large = attempt.daemon.local_connection(attempt), request.large
    # Each window has half of the call's share, and what the other leaves of its own half.
    share, least = attempt.daemon.arena.fair_share(), _MIN_WINDOWS_BYTES // 2
    size, expected = max(size, least), max(expected, least)
    inward = max(min(size, max(share // 2, share - expected)), least)
    outward = max(min(expected, share - inward), least)
    parts = request.encode(following=large)
    collector = OutputCollector(attempt, request, "local")

    lease = _lease(attempt, request, connection, inward + outward, _MIN_WINDOWS_BYTES)
    split = (lease.end - lease.start) * inward // (inward + outward) // _ALIGNMENT * _ALIGNMENT
    windows = Windows(lease, split, map(bytes_of, reversed(large.values())), request.results.copier)
    return _call(attempt, connection, parts, collector, lease, windows)


def _lease(
    attempt: Attempt, request: Request, connection: LocalConnection, wanted: int, least: int
) -> Lease:
    arena, waits = attempt.daemon.arena, request.options.transport == "local"
    while True:
        try:
            return arena.lease(attempt, wanted, least)
        except Error as refusal:
            if refusal.code not in ("RESOURCE_EXHAUSTED", *DENIALS):
                raise
            if not waits:
                connection.finish()
                raise NoExchangeError(refusal) from None
        # With no other transport to turn to, it waits for other calls to give their ranges back.
        time.sleep(_POLL_SECONDS)
        attempt.check_in_time()
        waits = arena.busy


def _call(
    attempt: Attempt,
    carrier: _Carrier,
    request: list[wire.Part],
    collector: OutputCollector,
    lease: Lease | None = None,
    windows: Windows | None = None,
) -> Reply:
    """Sends a RunRequest and collects its outputs. However that ends, the lease is released."""
    daemon, answer = attempt.daemon, None
    try:
        deleted, left = daemon.deleter.released(), attempt.time_left()
        if deleted or left is not None or windows:
            attempt.check_in_time()
            fields = {"delete_handles": deleted, "timeout_seconds": left}
            head = message(
                "ExchangeRequest", id=carrier.id, **fields, windows=windows and windows.spans
            ).SerializeToString()
        else:
            head = _head(carrier.id)
        parts = [head, *wire.nested("ExchangeRequest", "run", request)]
        if isinstance(carrier, LocalConnection) and sum(map(len, parts)) > MAX_REQUEST_BYTES:
            raise NoExchangeError(too_large("the steps and small inputs take over 2 MiB"))
        if lease is not None:
            daemon.arena.hold(lease)
        if await_gpu := collector.request.await_gpu:
            await_gpu()
        carrier.send(parts, attempt)
        if windows is None:
            if await_gpu and isinstance(carrier, LocalConnection):
                carrier.spin(_SPIN_SECONDS)
            answer = carrier.receive(attempt)
        else:
            answer = windows.pump(cast("LocalConnection", carrier), attempt, collector.expect)
        if deleted:
            daemon.deleter.confirm(deleted)
        outcome = _outcome(answer, carrier, collector)
        if lease is not None:
            daemon.arena.release(lease)
    except BaseException:
        _abandon(attempt, carrier, lease)
        raise
    carrier.finish()
    if isinstance(outcome, Reply):
        return outcome
    raise from_failure(answer.failure)


@functools.lru_cache(maxsize=16)
def _head(call: int) -> bytes:
    return bytes(message("ExchangeRequest", id=call).SerializeToString())


def _outcome(answer: Message, carrier: _Carrier, collector: OutputCollector) -> Reply | None:
    match answer.WhichOneof("part"):
        case "run":
            return collector.collect(answer.run, carrier.elements)
        case "failure":
            return None
    raise malformed()


def _abandon(attempt: Attempt, carrier: _Carrier, lease: Lease | None) -> None:
    """Cancels a call. Once the daemon has answered, its range is free and what it stored goes."""
    daemon, done = attempt.daemon, Latch()

    def reap() -> None:
        answer = carrier.abandon()
        if lease is not None:
            daemon.arena.release(lease)
        outputs = () if answer is None else answer.run.outputs
        if handles := [each.array.handle for each in outputs if each.array.handle]:
            daemon.deleter.delete_soon(handles)
            daemon.deleter.flush()
        done.set()

    # Some versions of Python start no thread once they have begun to exit.
    with contextlib.suppress(RuntimeError):
        start_new_thread(reap, ())
        done.wait(GRACE_SECONDS)
