"""The client, and how to get one."""

from __future__ import annotations

import functools
import math
import os
import threading
import weakref
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from gpulane._expr.chain import Chain, Operand, value_of
from gpulane._expr.graph import HostArray, Value
from gpulane._expr.plan import plan_for
from gpulane._filters import Filters
from gpulane._fleet.attempt import Attempt, Deadline
from gpulane._fleet.daemon import RemoteArray
from gpulane._fleet.fleet import Affinity, Fleet
from gpulane._fleet.jobs import cancel_job, list_jobs
from gpulane._fleet.membership import Membership
from gpulane._fleet.private_daemon import PrivateDaemon
from gpulane._gpu.device_array import DeviceArray, writable_tensor_of
from gpulane._operations import Operations
from gpulane._rpc.arrays import Array, Bytes, ShapeLike, dtype_from, shape_from
from gpulane._rpc.cancellation import sleep
from gpulane._rpc.credentials import Credentials, File
from gpulane._rpc.errors import (
    DeadlineExceededError,
    InvalidArgumentError,
    UnavailableError,
)
from gpulane._rpc.records import record_from
from gpulane._rpc.revisions import revision_of
from gpulane._stored import StoredArray
from gpulane._transport import flow, put_get, routing, tensors, widening
from gpulane._transport.describe import describe
from gpulane._transport.options import CallOptions, Options, ResultOptions, takes
from gpulane._transport.request import Request
from gpulane._transport.results import KeptReport, Results
from gpulane.reports import DaemonStatus, Description, JobList, Report

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

DEFAULT_ADDRESS = "127.0.0.1:7450"

# Without a timeout, how long an address that does not refuse gets to answer.
_ANSWER_SECONDS = 10.0
# With one, the pauses between tries.
_FIRST_PAUSE_SECONDS = 0.02
_LONGEST_PAUSE_SECONDS = 0.5


def connect(
    address: str | None = None,
    *,
    timeout: float | None = None,
    retry_for: float = 10,
    prefer: str | None = None,
    tls: bool | None = None,
    tls_ca: File | None = None,
    tls_cert: File | None = None,
    tls_key: File | None = None,
    tls_name: str | None = None,
    token: str | None = None,
    token_file: File | None = None,
    insecure: bool = False,
) -> Client:
    """Connects to a daemon, or to several that take turns.

    An argument about TLS or the token that is None comes from the variable of its name, such as
    GPULANE_TLS_CA. A wrong token shows at each call, and not here.

    Args:
        address: HOST:PORT or unix:PATH, or several with commas between them. A host's name stands
            for all of its addresses. By default GPULANE_SERVER, or else 127.0.0.1:7450.
        timeout: Seconds to wait for any to answer, such as one that is still starting. Without
            it, connecting fails at once if none listens, or after ten seconds of silence.
        retry_for: Seconds for which a call that finds no daemon available is tried again.
        prefer: This host's IP address. Daemons there, or else at its other addresses, then get
            every call while they can take it.
        tls: Use TLS, as each of the next four implies. A Unix socket does without it.
        tls_ca: A PEM file of those who may sign the daemon's certificate, if not the system's.
        tls_cert: A PEM file of the caller's own certificate chain.
        tls_key: A PEM file of its key.
        tls_name: The name in the daemon's certificate, if that is not the address's.
        token: A bearer token.
        token_file: A file that holds one.
        insecure: Send the token to another host even without TLS.

    Raises:
        UnavailableError: No daemon answers.
        FailedPreconditionError: Something answers, but TLS with it fails. Or this process was
            forked while a client was open.
        InvalidArgumentError: The credentials cannot be used.
    """
    if address is None:
        address = os.environ.get("GPULANE_SERVER") or DEFAULT_ADDRESS
    if not retry_for >= 0:
        raise InvalidArgumentError(f"retry_for is {retry_for} but must be 0 or more seconds")
    credentials = Credentials(
        tls=tls,
        tls_ca=tls_ca,
        tls_cert=tls_cert,
        tls_key=tls_key,
        tls_name=tls_name,
        token=token,
        token_file=token_file,
        insecure=insecure,
    )
    deadline, pause = (
        Deadline(_ANSWER_SECONDS if timeout is None else timeout),
        _FIRST_PAUSE_SECONDS,
    )
    while True:
        # Each try has new channels, since gRPC's own pauses could outlast the timeout.
        try:
            membership = Membership(address, credentials, prefer)
            return Client(Fleet(membership, retry_for, deadline.time_left()))
        except UnavailableError:
            if timeout is None or deadline.time_left() == 0:
                raise
        sleep(deadline.half_left(pause))
        pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)


def local() -> Client:
    """Starts a daemon for this program alone, and connects to it.

    The daemon ends when the client is closed or collected, and when the program ends in any way.
    It is the gpulaned of the package gpulane-daemon, or else the one on PATH.

    Raises:
        UnavailableError: There is no gpulaned, or it cannot start.
    """
    daemon = PrivateDaemon()
    try:
        # Nobody would start it again, and it wants no token.
        client = connect(daemon.address, retry_for=0, token="")
        client._private_daemon = daemon
        finalizer = weakref.finalize(client, daemon.kill)
        # Other handlers may still make calls at exit.
        finalizer.atexit = False  # type: ignore[misc]
    except BaseException:
        daemon.close()
        raise
    return client


class _Defaults:
    def __init__(self) -> None:
        self.chosen: Client | None = None
        # Those that nobody chose, by the value of GPULANE_SERVER that led to each.
        self.found: dict[str, Client] = {}
        self.finding = threading.Lock()


_DEFAULTS = _Defaults()


def set_default(client: Client | None) -> None:
    """Chooses the client of `gpulane.array` for calls that name none and have no array of one.

    It holds for all threads. With None, as at the start, that client is one of GPULANE_SERVER if
    that is set, else of 127.0.0.1:7450 if a daemon answers there, and else that of `local`.
    """
    if not isinstance(client, Client | None):
        raise TypeError(f"the default is a gpulane.Client or None, not a {type(client).__name__}")
    _DEFAULTS.chosen = client


def default_client() -> Client:
    """The one that `set_default` describes."""
    if (chosen := _DEFAULTS.chosen) is not None:
        return chosen
    named = os.environ.get("GPULANE_SERVER", "")
    with _DEFAULTS.finding:
        client = _DEFAULTS.found.get(named)
        if client is None or client._fleet.membership.state.closed.is_set():
            client = _DEFAULTS.found[named] = connect(named) if named else _connect_or_start()
        return client


def _connect_or_start() -> Client:
    try:
        return connect(DEFAULT_ADDRESS)
    except UnavailableError:
        return local()


def client_of(stored: StoredArray) -> Client:
    return cast("Client", stored._client)


def report_from(kept: KeptReport | None, whose: str) -> Report:
    if kept is None:
        raise AttributeError(f"this {whose} has made no call, or its last one failed")
    report, transport, *why = kept
    given = {"transport": transport, "revision": revision_of(report), "through_host": "".join(why)}
    return record_from(Report, report, **given)


class Client(Operations, Filters):
    """A connection to one daemon or several, from `connect` or `local`. Safe from any thread.

    Calls block, and read their inputs in place, so leave those unchanged meanwhile.
    KeyboardInterrupt cancels the call on the daemon, and the client stays usable.
    """

    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._private_daemon: PrivateDaemon | None = None
        self._results = Results()
        self._run = functools.partial(routing.run, fleet)
        self._get = functools.partial(put_get.get, fleet, self._results)

    @property
    def address(self) -> str:
        """As it was given."""
        return ",".join(self._fleet.membership.names)

    @property
    def last_report(self) -> Report:
        """The device, timing and transport of this thread's last call that moved or computed."""
        return report_from(self._results.last_call.report, "thread")

    @overload
    def run(self, x: Operand, /, **options: Unpack[ResultOptions]) -> Array: ...

    @overload
    def run(
        self, x: Operand, y: Operand, /, *more: Operand, **options: Unpack[CallOptions]
    ) -> tuple[Array, ...]: ...

    @takes(ResultOptions)
    def run(self, x: Operand, /, *more: Operand, **options: Any) -> Array | tuple[Array, ...]:
        """Computes chains in one request, and returns an array for each.

        What they have in common is sent once and computed once, but no two results share memory.
        If an input is a tensor of PyTorch or CuPy on a GPU, each result is a `DeviceArray` there.

        Args:
            device: The index of the device. By default the one that has the stored inputs, or
                else the least loaded.
            timeout: Seconds for the whole call. By default there is no limit.
            transport: Forces "local", "exchange", "unary", "stream", "shared", "parallel",
                "flow" or "device". With the last, the results are on the GPU whatever the inputs.
            timeline: Fill the report's timeline.
            out: For a single result, a C-contiguous array of its type and shape to put it in. It
                may not overlap an input, and after an error it may hold anything. It may also be a
                tensor on a GPU, which can have any strides and overlap an input.
        """
        arrays = self._compute([x, *more], options)
        return tuple(arrays) if more else arrays[0]

    @overload
    def put(
        self, x: Operand, /, *, expiry: float | None = None, **options: Unpack[CallOptions]
    ) -> StoredArray: ...

    @overload
    def put(
        self,
        x: Operand,
        y: Operand,
        /,
        *more: Operand,
        expiry: float | None = None,
        **options: Unpack[CallOptions],
    ) -> tuple[StoredArray, ...]: ...

    @takes(CallOptions)
    def put(
        self, x: Operand, /, *more: Operand, expiry: float | None = None, **options: Any
    ) -> StoredArray | tuple[StoredArray, ...]:
        """As `run`, but leaves the results on the device. An array is uploaded as it is.

        As in every call, float16 becomes float32. To store 16 bits, put a chain that casts to them.

        Args:
            expiry: The daemon deletes them once no call has used them for this many seconds. The
                default, and the most, is its --array-expiry.
        """
        if expiry is not None and not expiry > 0:
            raise InvalidArgumentError(f"expiry is {expiry} but must be more than 0 seconds")
        chosen = Options(**options, expiry=expiry or 0)
        values = [value_of(each) for each in (x, *more)]
        if not more and isinstance(values[0], HostArray) and not chosen.asks_for_gpu:
            return self._stored(self._upload(values[0], chosen))
        kept = cast("list[RemoteArray]", self._call(self._begin(values, chosen)))
        stored = tuple(map(self._stored, kept))
        return stored if more else stored[0]

    def describe(
        self, x: Operand, /, *more: Operand, device: int | None = None, timeout: float | None = 10
    ) -> Description:
        """Plans chains as `run` would, and runs nothing. It has an output for each chain.

        Only the types and shapes of the inputs are sent, and the elements of those of up to 16 KiB.
        A request that is wrong raises the error that `run` would.

        Raises:
            FailedPreconditionError: The daemon is of gpulane 0.1.
        """
        values = [value_of(each) for each in (x, *more)]
        options = Options(device=device, timeout=timeout)
        return record_from(Description, describe(self._fleet, self._results, values, options))

    def attach(self, handle: str, *, timeout: float | None = 10) -> StoredArray:
        """The stored array with this handle. Only its `delete` deletes it."""
        if not handle:
            raise InvalidArgumentError("the handle is empty")
        return self._stored(self._fleet.find(handle.removeprefix("@"), Deadline(timeout)))

    def arrays(self, *, timeout: float | None = 10) -> list[StoredArray]:
        """The caller's stored arrays on all daemons that answer, as `attach` gives them."""

        def ask(attempt: Attempt) -> list[RemoteArray]:
            attempt.daemon.check_single_daemon(attempt)
            return attempt.list_arrays(None)

        answers = self._fleet.ask_each(Deadline(timeout), ask)
        return [self._stored(remote) for answer in answers for remote in answer]

    def shared_zeros(
        self, shape: ShapeLike, dtype: DTypeLike = float, *, timeout: float | None = 60
    ) -> Array:
        """An array in memory that the device copies from and to directly, as an input or `out`.

        Only on the daemon's host. Making one is slow, so reuse it, but not after a call that timed
        out or was interrupted, whose copies may still be landing in it.
        """
        lengths, element = shape_from(shape), dtype_from(dtype)
        size = math.prod(lengths) * element.itemsize

        def job(attempt: Attempt) -> Bytes:
            attempt.daemon.check_single_daemon(attempt)
            return attempt.daemon.allocate_shared(attempt, size)

        return self._fleet.run(Affinity("storage"), timeout, job).view(element).reshape(lengths)

    def device_zeros(
        self,
        shape: ShapeLike,
        dtype: DTypeLike = float,
        *,
        device: int = 0,
        timeout: float | None = 60,
    ) -> DeviceArray:
        """An array on the daemon's GPU that this process and the daemon both use in place.

        Fill it through `torch.from_dlpack` or CuPy, and give either as an input or `out`.

        Raises:
            FailedPreconditionError: The device is no GPU, or none that this process can reach.
        """
        return tensors.zeros(self._fleet, dtype_from(dtype), shape_from(shape), device, timeout)

    @overload
    def flow(
        self,
        function: Callable[..., Chain],
        source: Iterable[ArrayLike],
        /,
        *more: Iterable[ArrayLike],
        device: int | None = None,
        timeout: float | None = None,
        timeline: bool = False,
    ) -> Generator[Array, None, None]: ...

    @overload
    def flow(
        self,
        function: Callable[..., Sequence[Chain]],
        source: Iterable[ArrayLike],
        /,
        *more: Iterable[ArrayLike],
        device: int | None = None,
        timeout: float | None = None,
        timeline: bool = False,
    ) -> Generator[tuple[int, Array], None, None]: ...

    def flow(
        self,
        function: Callable[..., Chain | Sequence[Chain]],
        source: Iterable[ArrayLike],
        /,
        *more: Iterable[ArrayLike],
        device: int | None = None,
        timeout: float | None = None,
        timeline: bool = False,
    ) -> Generator[Any, None, None]:
        """Runs a chain over signals of any length, and yields results while they arrive.

        Closing the generator cancels the call. An exception in a source cancels it too, and is
        raised here. A flow is never tried again.

        Args:
            function: Called once, with a chain for each whole signal. If it returns a chain, this
                yields the next rows of that. If it returns several, this yields pairs of a
                position among them and rows. A reduction of rows comes whole, at the end.
            source: Gives a signal's blocks, which join along their first axis. After the first
                block, it is read in another thread.
        """
        given = (source, *more)
        if any(isinstance(each, np.ndarray | Chain) for each in given):
            raise TypeError("a flow takes an iterable of blocks; for a single one, give [block]")
        inspected = [flow.inspect_source(iter(each)) for each in given]
        sources = dict(filter(None, inspected))
        if not sources:
            return
        if len(sources) < len(given):
            raise InvalidArgumentError("one source of the flow is empty, and another is not")
        for rows in sources:
            rows.client = weakref.ref(self)
        wanted = function(*map(Chain, sources))
        chains = wanted if isinstance(wanted, tuple | list) else [wanted]
        if not all(isinstance(each, Chain) for each in chains):
            raise TypeError("the function of a flow must return a chain, or a tuple of them")
        options = Options(device=device, timeout=timeout, timeline=timeline)
        request = tensors.on_host(self._begin([value_of(each) for each in chains], options))
        yield from flow.run(self._fleet, request, sources, numbered=chains is wanted)

    def status(self, *, timeout: float | None = 10) -> DaemonStatus:
        """The version, limits, devices and load of the daemon, or of the one that `put` uses."""
        status = self._fleet.run(
            Affinity("storage"), timeout, lambda attempt: attempt.daemon.status(attempt)
        )
        return record_from(DaemonStatus, status, revision=revision_of(status))

    def jobs(self, *, timeout: float | None = 10) -> JobList:
        """The queued and running calls on all daemons that answer, and what their callers use.

        An operator sees all of them, and any other caller its own.
        """
        return record_from(JobList, list_jobs(self._fleet, timeout))

    def cancel(self, request_id: str, *, timeout: float | None = 10) -> None:
        """Stops one of the calls that `jobs` lists, which then raises an AbortedError.

        Raises:
            NotFoundError: It has ended, or is another caller's.
        """
        cancel_job(self._fleet, request_id, timeout)

    def healthy(self, *, timeout: float | None = 10) -> bool:
        """Whether any daemon answers, and says that it is serving."""
        answers = self._fleet.ask_each(
            Deadline(timeout), lambda attempt: attempt.daemon.stub.serving(attempt.time_left())
        )
        try:
            return any(answers)
        except (UnavailableError, DeadlineExceededError):
            return False

    def close(self) -> None:
        """Deletes this client's stored arrays and cancels its calls. Shared arrays stay valid.

        The daemon of a client from `local` ends.
        """
        try:
            self._fleet.membership.close()
        finally:
            self._results.close()
            if self._private_daemon is not None:
                self._private_daemon.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<gpulane.Client of {self.address}>"

    def _compute(self, wanted: Sequence[Operand], options: Mapping[str, Any]) -> list[Array]:
        if len(wanted) > 1 and "out" in options:
            raise TypeError(f"'out' holds a single result, and this call has {len(wanted)}")
        out = options.get("out")
        if (tensor := writable_tensor_of(out)) is not None:
            options = {**options, "out": None, "out_tensor": tensor}
        results = self._call(self._begin([value_of(each) for each in wanted], Options(**options)))
        return results if tensor is None else [cast("Array", out)]

    def _call(self, request: Request) -> list[Any]:
        out = request.options.out
        if out is not None and any(np.may_share_memory(out, x) for x in request.to_send.values()):
            raise InvalidArgumentError("out overlaps an input")
        if request.tensors or request.options.asks_for_gpu:
            return tensors.run(self._fleet, request, self._call)
        return widening.run(request, self._run)

    def _evaluate(
        self, to_fetch: Sequence[Value], to_store: Sequence[Value], fetched_bytes: int
    ) -> tuple[list[Array], list[StoredArray]]:
        """As `run` and `put` in one call. A value may be in both."""
        count = len(to_fetch)
        options = Options(expiry=0 if to_store else None, fetched=count, result_bytes=fetched_bytes)
        outputs: list[Any] = self._run(self._begin([*to_fetch, *to_store], options))
        return outputs[:count], [*map(self._stored, outputs[count:])]

    def _upload(self, x: HostArray, options: Options) -> RemoteArray:
        if not x.widen:
            return put_get.put(self._fleet, self._results, x.array, options)

        def store(request: Request) -> RemoteArray:
            if request.plan.widened:
                # The device widens only what a step reads.
                return cast("RemoteArray", self._run(request)[0])
            [widened] = request.to_send.values()
            return put_get.put(self._fleet, self._results, widened, request.options)

        return widening.run(self._begin([x], options), store)

    def _begin(self, values: Sequence[Value], options: Options) -> Request:
        """The request of a call that replaces this thread's last report."""
        self._results.last_call.report = None
        distinct = options.expiry is not None
        request = Request(plan_for(values, distinct=distinct), options, self._results)
        if len(values) > 1 and not distinct and (request.tensors or options.asks_for_gpu):
            # Results on a GPU are not copied on their way, so no two may be one output.
            return Request(plan_for(values, distinct=True), options, self._results)
        return request

    def _stored(self, remote: RemoteArray) -> StoredArray:
        return StoredArray(self, self._fleet, remote, self._get)
