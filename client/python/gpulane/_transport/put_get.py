"""Uploads or downloads one stored array, as a call of its own."""

from collections.abc import Callable
from dataclasses import replace
from typing import cast

from gpulane._expr.graph import HostArray
from gpulane._expr.plan import plan_to_move
from gpulane._fleet.attempt import Attempt
from gpulane._fleet.daemon import RemoteArray
from gpulane._fleet.fleet import Affinity, Fleet
from gpulane._rpc.arrays import Array, packed
from gpulane._rpc.contract import message
from gpulane._rpc.errors import Error, InvalidArgumentError, NotFoundError, UnavailableError
from gpulane._transport.exchange import run_if_exchanged
from gpulane._transport.options import MAX_STREAM_BYTES, Options, Transport
from gpulane._transport.request import Request
from gpulane._transport.results import KeptReport, Results
from gpulane._transport.transfer import ArrayTransfer, open_transfer

_Move = Callable[[ArrayTransfer], RemoteArray]
_Outcome = tuple[RemoteArray, KeptReport]


def put(fleet: Fleet, results: Results, array: Array, options: Options) -> RemoteArray:
    sent = packed(array)
    request = Request(plan_to_move(HostArray(sent)), options, results)

    def upload(transfer: ArrayTransfer) -> RemoteArray:
        return transfer.put(sent, options.device, options.expiry or 0)

    def job(attempt: Attempt) -> _Outcome:
        if reply := run_if_exchanged(attempt, request.in_regions_of(attempt.daemon)):
            return cast("RemoteArray", reply.outputs["input"]), (reply.report, reply.transport)
        attempt.daemon.check_single_daemon(attempt)
        return attempt.supervise(lambda: _move(attempt, request, sent.nbytes, upload))

    results.last_call.report = None
    affinity = Affinity("storage", requirement=request.requirement)
    remote, results.last_call.report = fleet.run(affinity, options.timeout, job)
    return remote


def get(fleet: Fleet, results: Results, remote: RemoteArray, options: Options) -> Array:
    array = results.place(options.out, remote.dtype, remote.shape)
    request = Request(plan_to_move(remote), replace(options, out=array), results)

    def download(transfer: ArrayTransfer) -> RemoteArray:
        transfer.get(remote, array)
        return remote

    def job(attempt: Attempt) -> _Outcome:
        try:
            if reply := run_if_exchanged(attempt, request.in_regions_of(attempt.daemon)):
                return remote, (reply.report, reply.transport)
        except UnavailableError as error:
            # A daemon that stops takes no more runs, but it still serves downloads.
            if error.reason != "draining" or options.transport != "auto":
                raise
        return attempt.supervise(lambda: _move(attempt, request, array.nbytes, download))

    results.last_call.report = None
    _, results.last_call.report = fleet.run(Affinity(stored=[remote]), options.timeout, job)
    return array


def _move(attempt: Attempt, request: Request, size: int, move: _Move) -> _Outcome:
    transport = request.options.transport

    def by(chosen: Transport) -> _Outcome:
        with open_transfer(attempt, chosen, request.results.copier) as transfer:
            remote = move(transfer)
        device = attempt.daemon.device(attempt, remote.device)
        report = message("Report", device=device, revision=attempt.daemon.revision)
        transfer.add_timing_to(report.timing)
        return remote, (report, transfer.transport)

    if transport in ("unary", "flow"):
        raise InvalidArgumentError(
            "a stored array moves only by the transports stream, parallel and shared, "
            "or by local and exchange"
        )
    if transport != "auto":
        return by(transport)
    if size > MAX_STREAM_BYTES:
        try:
            return by("auto")
        except Error as error:
            # Through a proxy, the other connections may lead to other daemons. And a slow link that
            # is split eight ways may be too slow for the daemon.
            if not (isinstance(error, NotFoundError) or attempt.stalled(error)):
                raise
    return by("stream")
