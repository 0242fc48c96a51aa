"""Uploads or downloads one stored array, as a call of its own."""

from collections.abc import Callable

from gpulane._fleet.attempt import Attempt
from gpulane._fleet.daemon import RemoteArray
from gpulane._fleet.fleet import Affinity, Fleet
from gpulane._rpc import revisions
from gpulane._rpc.arrays import Array, array_fields, packed
from gpulane._rpc.contract import Message, message
from gpulane._rpc.errors import Error, InvalidArgumentError, NotFoundError
from gpulane._transport.options import MAX_STREAM_BYTES, Options, Transport, UsedTransport
from gpulane._transport.results import Results
from gpulane._transport.transfer import ArrayTransfer, open_transfer

_Move = Callable[[ArrayTransfer], RemoteArray]
_Outcome = tuple[RemoteArray, tuple[Message, UsedTransport]]


def put(fleet: Fleet, results: Results, array: Array, options: Options) -> RemoteArray:
    sent = packed(array)

    def upload(transfer: ArrayTransfer) -> RemoteArray:
        return transfer.put(sent, options.device, options.expiry or 0)

    def job(attempt: Attempt) -> _Outcome:
        attempt.daemon.check_single_daemon(attempt)
        return attempt.supervise(lambda: _move(attempt, sent.nbytes, options.transport, upload))

    results.last_call.report = None
    needed = revisions.CONTRACT.needed_by(message("CreateArrayRequest", **array_fields(sent)))
    affinity = Affinity("storage", requirement=needed)
    remote, results.last_call.report = fleet.run(affinity, options.timeout, job)
    return remote


def get(fleet: Fleet, results: Results, remote: RemoteArray, options: Options) -> Array:
    array = results.place(options.out, remote.dtype, remote.shape)

    def download(transfer: ArrayTransfer) -> RemoteArray:
        transfer.get(remote, array)
        return remote

    def job(attempt: Attempt) -> _Outcome:
        return attempt.supervise(lambda: _move(attempt, array.nbytes, options.transport, download))

    results.last_call.report = None
    _, results.last_call.report = fleet.run(Affinity(stored=[remote]), options.timeout, job)
    return array


def _move(attempt: Attempt, size: int, transport: Transport, move: _Move) -> _Outcome:
    def by(chosen: Transport) -> _Outcome:
        with open_transfer(attempt, chosen) as transfer:
            remote = move(transfer)
        device = attempt.daemon.device(attempt, remote.device)
        report = message("Report", device=device, revision=attempt.daemon.revision)
        transfer.add_timing_to(report.timing)
        return remote, (report, transfer.transport)

    if transport in ("unary", "flow"):
        raise InvalidArgumentError(
            "a stored array moves only by the transports stream, parallel and shared"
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
