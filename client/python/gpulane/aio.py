"""The client for asyncio. Its methods are those of `gpulane.Client`, as coroutines.

Each call runs in a thread, so neither its copies nor its waits block the event loop. Cancelling the
task that awaits a call cancels its job on the daemon.
"""

from __future__ import annotations

import asyncio
import contextvars
import functools
from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    Callable,
    Coroutine,
    Generator,
    Iterable,
    Iterator,
    Sequence,
)
from typing import TYPE_CHECKING, Any, Concatenate, NoReturn, ParamSpec, TypeVar, cast, overload

from numpy.typing import ArrayLike, DTypeLike

import gpulane
from gpulane import _threads
from gpulane._client import report_from
from gpulane._expr.chain import Chain, Operand, value_of
from gpulane._rpc.arrays import Array, Dtype, Shape
from gpulane._rpc.cancellation import Cancellation
from gpulane._transport.options import CallOptions, ResultOptions, Transport
from gpulane._transport.results import KeptReport
from gpulane.reports import Report

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

__all__ = ["Client", "StoredArray", "connect"]

P = ParamSpec("P")
T = TypeVar("T")

_END: Any = object()


class _Connecting(Coroutine[Any, Any, "Client"]):
    """A coroutine that can also stand in `async with`."""

    def __init__(self, connect: Callable[[], gpulane.Client]) -> None:
        self._coroutine = self._run(connect)

    @staticmethod
    async def _run(connect: Callable[[], gpulane.Client]) -> Client:
        cancellation = Cancellation()
        started = _threads.start(connect, cancellation)
        try:
            return Client(await _threads.finish(started, cancellation, waits=False))
        except asyncio.CancelledError:
            _threads.start(lambda: started.result().close(), Cancellation())
            raise

    def send(self, value: Any) -> Any:
        return self._coroutine.send(value)

    def throw(self, *error: Any) -> Any:
        return self._coroutine.throw(*error)

    def close(self) -> None:
        self._coroutine.close()

    def __await__(self) -> Generator[Any, Any, Client]:
        return self._coroutine.__await__()

    async def __aenter__(self) -> Client:
        self._client = await self
        return self._client

    async def __aexit__(self, *_: object) -> None:
        await self._client.close()


def _connecting(blocking: Callable[P, gpulane.Client]) -> Callable[P, _Connecting]:
    @functools.wraps(blocking, assigned=("__name__", "__qualname__"))
    def connect(*arguments: P.args, **keywords: P.kwargs) -> _Connecting:
        """As `gpulane.connect`. Await it, or use it in `async with`."""
        return _Connecting(functools.partial(blocking, *arguments, **keywords))

    return connect


connect = _connecting(gpulane.connect)


def _coroutine(
    blocking: Callable[Concatenate[gpulane.Client, P], T], *, moves: bool = True
) -> Callable[Concatenate[Client, P], Coroutine[Any, Any, T]]:
    @functools.wraps(blocking)
    async def method(self: Client, /, *arguments: P.args, **keywords: P.kwargs) -> T:
        call = self._move if moves else self._ask
        return await call(functools.partial(blocking, self._blocking, *arguments, **keywords))

    return method


class Client:
    """A connection to one daemon or several, from `connect`. Any number of tasks may share it.

    Leave a call's arrays unchanged until it has returned or raised.
    """

    def __init__(self, blocking: gpulane.Client) -> None:
        self._blocking = blocking
        # Apart, since a deletion may free the memory that other calls are waiting for.
        self._moving, self._asking = _threads.Turns(), _threads.Turns()
        # The report as the blocking client keeps it, which costs nothing until it is read.
        self._report = contextvars.ContextVar[KeptReport | None]("gpulane_report", default=None)

    @property
    def address(self) -> str:
        """As it was given."""
        return self._blocking.address

    @property
    def last_report(self) -> Report:
        """The device, timing and transport of this task's last call that moved or computed."""
        return report_from(self._report.get(), "task")

    increment = _coroutine(gpulane.Client.increment)
    convolve = _coroutine(gpulane.Client.convolve)
    convolve_separable = _coroutine(gpulane.Client.convolve_separable)
    rank_filter = _coroutine(gpulane.Client.rank_filter)
    median_filter = _coroutine(gpulane.Client.median_filter)
    minimum_filter = _coroutine(gpulane.Client.minimum_filter)
    maximum_filter = _coroutine(gpulane.Client.maximum_filter)
    resample = _coroutine(gpulane.Client.resample)
    iir = _coroutine(gpulane.Client.iir)
    iir_with_state = _coroutine(gpulane.Client.iir_with_state)
    fft = _coroutine(gpulane.Client.fft)
    stft = _coroutine(gpulane.Client.stft)
    welch = _coroutine(gpulane.Client.welch)
    sort = _coroutine(gpulane.Client.sort)
    argsort = _coroutine(gpulane.Client.argsort)
    sort_pairs = _coroutine(gpulane.Client.sort_pairs)
    reduce = _coroutine(gpulane.Client.reduce)
    dot = _coroutine(gpulane.Client.dot)
    quantile = _coroutine(gpulane.Client.quantile)
    histogram = _coroutine(gpulane.Client.histogram)
    bincount = _coroutine(gpulane.Client.bincount)
    reduce_by_key = _coroutine(gpulane.Client.reduce_by_key)
    scan = _coroutine(gpulane.Client.scan)
    transform = _coroutine(gpulane.Client.transform)
    cast = _coroutine(gpulane.Client.cast)
    astype = _coroutine(gpulane.Client.astype)
    take = _coroutine(gpulane.Client.take)
    take_along_axis = _coroutine(gpulane.Client.take_along_axis)
    scatter = _coroutine(gpulane.Client.scatter)
    searchsorted = _coroutine(gpulane.Client.searchsorted)
    reshape = _coroutine(gpulane.Client.reshape)
    transpose = _coroutine(gpulane.Client.transpose)
    broadcast_to = _coroutine(gpulane.Client.broadcast_to)
    concatenate = _coroutine(gpulane.Client.concatenate)
    pad = _coroutine(gpulane.Client.pad)
    roll = _coroutine(gpulane.Client.roll)
    repeat = _coroutine(gpulane.Client.repeat)
    filter = _coroutine(gpulane.Client.filter)
    argfilter = _coroutine(gpulane.Client.argfilter)
    partition = _coroutine(gpulane.Client.partition)
    unique = _coroutine(gpulane.Client.unique)
    unique_counts = _coroutine(gpulane.Client.unique_counts)
    unique_all = _coroutine(gpulane.Client.unique_all)
    flip = _coroutine(gpulane.Client.flip)
    full = _coroutine(gpulane.Client.full)
    sequence = _coroutine(gpulane.Client.sequence)
    copy = _coroutine(gpulane.Client.copy)
    describe = _coroutine(gpulane.Client.describe)
    shared_zeros = _coroutine(gpulane.Client.shared_zeros, moves=False)
    device_zeros = _coroutine(gpulane.Client.device_zeros, moves=False)
    jobs = _coroutine(gpulane.Client.jobs, moves=False)
    cancel = _coroutine(gpulane.Client.cancel, moves=False)
    status = _coroutine(gpulane.Client.status, moves=False)
    healthy = _coroutine(gpulane.Client.healthy, moves=False)

    @overload
    async def run(self, x: Operand, /, **options: Unpack[ResultOptions]) -> Array: ...

    @overload
    async def run(
        self, x: Operand, y: Operand, /, *more: Operand, **options: Unpack[CallOptions]
    ) -> tuple[Array, ...]: ...

    async def run(self, x: Operand, /, *more: Operand, **options: Any) -> Any:
        """As `gpulane.Client.run`."""
        return await self._move(functools.partial(self._blocking.run, x, *more, **options))

    @overload
    async def put(
        self, x: Operand, /, *, expiry: float | None = None, **options: Unpack[CallOptions]
    ) -> StoredArray: ...

    @overload
    async def put(
        self,
        x: Operand,
        y: Operand,
        /,
        *more: Operand,
        expiry: float | None = None,
        **options: Unpack[CallOptions],
    ) -> tuple[StoredArray, ...]: ...

    async def put(self, x: Operand, /, *more: Operand, **options: Any) -> Any:
        """As `gpulane.Client.put`."""
        stored = await self._move(functools.partial(self._blocking.put, x, *more, **options))
        if isinstance(stored, tuple):
            return tuple(StoredArray(self, each) for each in stored)
        return StoredArray(self, stored)

    async def attach(self, handle: str, *, timeout: float | None = 10) -> StoredArray:
        """As `gpulane.Client.attach`."""
        attach = functools.partial(self._blocking.attach, handle, timeout=timeout)
        return StoredArray(self, await self._ask(attach))

    async def arrays(self, *, timeout: float | None = 10) -> list[StoredArray]:
        """As `gpulane.Client.arrays`."""
        listed = await self._ask(functools.partial(self._blocking.arrays, timeout=timeout))
        return [StoredArray(self, each) for each in listed]

    async def flow(
        self,
        function: Callable[..., Chain | Sequence[Chain]],
        source: Iterable[ArrayLike] | AsyncIterable[ArrayLike],
        /,
        *more: Iterable[ArrayLike] | AsyncIterable[ArrayLike],
        device: int | None = None,
        timeout: float | None = None,
        timeline: bool = False,
    ) -> AsyncGenerator[Any, None]:
        """As `gpulane.Client.flow`, for `async for`. A source may be an async iterable too."""
        cancellation, loop = Cancellation(), asyncio.get_running_loop()
        sources = [
            _pulled(each, loop, cancellation) if isinstance(each, AsyncIterable) else each
            for each in (source, *more)
        ]
        results = self._blocking.flow(
            cast("Any", function), *sources, device=device, timeout=timeout, timeline=timeline
        )
        try:
            take = functools.partial(next, results, _END)
            while (result := await self._reporting(take, cancellation)) is not _END:
                yield result
        finally:
            cancellation.cancel()
            _threads.start(results.close, cancellation)

    async def close(self) -> None:
        """Deletes this client's stored arrays and cancels its calls."""
        await self._reporting(self._blocking.close, Cancellation())

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def __repr__(self) -> str:
        return f"<gpulane.aio.Client of {self.address}>"

    async def _move(self, call: functools.partial[T]) -> T:
        async with self._moving.take(call.keywords.get("timeout")) as left:
            return await self._reporting(_within(call, left), Cancellation())

    async def _ask(self, call: functools.partial[T]) -> T:
        async with self._asking.take(call.keywords.get("timeout")) as left:
            cancellation = Cancellation()
            started = _threads.start(_within(call, left), cancellation)
            return await _threads.finish(started, cancellation, waits=False)

    async def _reporting(self, work: Callable[[], T], cancellation: Cancellation) -> T:
        last_call, report = self._blocking._results.last_call, self._report.get()

        def reporting() -> T:
            nonlocal report
            last_call.report = report
            try:
                return work()
            finally:
                report = last_call.report

        try:
            started = _threads.start(reporting, cancellation)
            return await _threads.finish(started, cancellation, waits=True)
        finally:
            self._report.set(report)


def _within(call: functools.partial[T], timeout: float | None) -> Callable[[], T]:
    return call if timeout is None else functools.partial(call, timeout=timeout)


def _pulled(
    source: AsyncIterable[T], loop: asyncio.AbstractEventLoop, cancellation: Cancellation
) -> Iterator[T]:
    """The items of a source on the loop, for another thread."""
    items = aiter(source)

    async def pull() -> T:
        return await anext(items, _END)

    while True:
        item = asyncio.run_coroutine_threadsafe(pull(), loop)
        with cancellation.calling(item.cancel):
            if (taken := item.result()) is _END:
                return
        yield taken


class StoredArray(Chain):
    """As `gpulane.StoredArray`, with coroutines and `async with`."""

    __slots__ = ("_blocking", "_client")

    def __init__(self, client: Client, blocking: gpulane.StoredArray) -> None:
        super().__init__(value_of(blocking))
        self._client = client
        self._blocking = blocking

    @property
    def handle(self) -> str:
        return self._blocking.handle

    @property
    def dtype(self) -> Dtype:
        return self._blocking.dtype

    @property
    def shape(self) -> Shape:
        return self._blocking.shape

    @property
    def nbytes(self) -> int:
        return self._blocking.nbytes

    @property
    def device(self) -> int:
        return self._blocking.device

    async def get(
        self,
        *,
        out: Array | None = None,
        timeout: float | None = None,
        transport: Transport = "auto",
    ) -> Array:
        """Downloads it."""
        get = functools.partial(self._blocking.get, out=out, timeout=timeout, transport=transport)
        return await self._client._move(get)

    async def delete(self, *, timeout: float | None = 10) -> None:
        """Deletes it now, even if it was attached or detached. It may be gone already."""
        await self._client._ask(functools.partial(self._blocking.delete, timeout=timeout))

    def detach(self) -> str:
        """Lets it outlive this program, until it is deleted or expires. Returns its handle."""
        return self._blocking.detach()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._client._ask(functools.partial(self._blocking.__exit__))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NoReturn:
        raise TypeError("a download would block the event loop; await the array's get()")

    def __reduce__(self) -> NoReturn:
        self._blocking.__reduce__()

    def __repr__(self) -> str:
        return repr(self._blocking).replace("gpulane.", "gpulane.aio.", 1)
