"""Moves whole arrays to and from the daemon's store, several ranges at once."""

import contextlib
import itertools
import threading
from collections.abc import Callable, Iterator

from gpulane._fleet.attempt import Attempt
from gpulane._fleet.daemon import CHANNELS, RemoteArray
from gpulane._fleet.regions import SLOT_BYTES, STAGING_SLOTS
from gpulane._rpc import wire
from gpulane._rpc.arrays import (
    CHUNK_BYTES,
    MIB,
    Array,
    Bytes,
    Filler,
    array_fields,
    bytes_of,
    chunks_of,
)
from gpulane._rpc.contract import Message, message
from gpulane._rpc.errors import Error
from gpulane._rpc.local_socket import Region
from gpulane._transport.copier import Copier
from gpulane._transport.options import Transport, UsedTransport

# It takes this much to repay the threads that gRPC starts for one more channel.
_CHANNEL_BYTES = 32 * MIB

_TRANSFERS = ("stage_in_ms", "copy_in_ms", "copy_out_ms", "stage_out_ms", "bytes_in", "bytes_out")


@contextlib.contextmanager
def open_transfer(
    attempt: Attempt, transport: Transport, copier: Copier
) -> Iterator["ArrayTransfer"]:
    """Only under `Attempt.supervise`. "auto" is shared if it can be, and otherwise parallel."""
    regions, staging = attempt.daemon.regions, None
    if transport in ("auto", "shared"):
        try:
            staging = regions.take_staging(attempt)
        except Error:
            if transport == "shared":
                raise
    used: UsedTransport = (
        "stream" if transport == "stream" else "parallel" if staging is None else "shared"
    )
    transfer = ArrayTransfer(attempt, used, staging, copier)
    try:
        yield transfer
    finally:
        # After a failure, a copy may still be landing in it.
        if staging is not None and not transfer.failed:
            regions.keep_staging(staging)


class ArrayTransfer:
    """One thread at a time.

    Each worker is a thread that copies its ranges between the array and its own slot of the staging
    region, or sends them over its own channel.
    """

    def __init__(
        self, attempt: Attempt, transport: UsedTransport, staging: Region | None, copier: Copier
    ) -> None:
        self.transport = transport
        self.failed = False
        self._attempt = attempt
        self._regions = attempt.daemon.regions
        self._staging = staging
        self._copier = copier
        self._timings: list[Message] = []

    def put(self, array: Array, device: int | None, expiry: float) -> RemoteArray:
        """Stores a packed array. After a failure, nothing is left in the store."""
        request = message(
            "CreateArrayRequest", **array_fields(array), device=device, expiry_seconds=expiry
        )
        created = self._attempt.call("CreateArray", request).array
        remote = self._attempt.own(created, created.device)
        try:
            self._move(self._upload, remote, array)
        except BaseException:
            self._attempt.discard(remote)
            raise
        return remote

    def get(self, remote: RemoteArray, array: Array) -> None:
        """Fills `array`, which has the stored array's size."""
        self._move(self._download, remote, array)

    def add_timing_to(self, total: Message) -> None:
        """The stage and copy times and the bytes, summed over the ranges."""
        for name in _TRANSFERS:
            moved = sum(getattr(timing, name) for timing in self._timings)
            setattr(total, name, getattr(total, name) + moved)
        total.total_ms = self._attempt.elapsed() * 1000

    def _move(
        self, move: Callable[[int, Message, Bytes], Message], remote: RemoteArray, array: Array
    ) -> None:
        data = bytes_of(array)
        channels = min(max(data.size // _CHANNEL_BYTES, 2), CHANNELS)
        workers = {"parallel": channels, "shared": STAGING_SLOTS}.get(self.transport, 1)
        # A connection is quickest on one long range, and a slot holds only a short one.
        step = max(-(-data.size // (workers * CHUNK_BYTES)), 1) * CHUNK_BYTES
        if self._staging is not None:
            step = min(step, SLOT_BYTES)
        offsets = list(reversed(range(0, data.size, step)))
        lock = threading.Lock()
        failures: list[BaseException] = []

        def work(worker: int) -> None:
            while True:
                with lock:
                    if failures or not offsets:
                        return
                    offset = offsets.pop()
                part = data[offset : offset + step]
                where = message("ArrayRange", handle=remote.handle, offset=offset, length=part.size)
                try:
                    self._timings.append(move(worker, where, part))
                except BaseException as error:
                    failures.append(error)

        threads = []
        try:
            for worker in range(1, min(workers, len(offsets))):
                thread = threading.Thread(
                    target=work, args=[worker], name="gpulane-transfer", daemon=True
                )
                thread.start()
                threads.append(thread)
            work(0)
        finally:
            for thread in threads:
                thread.join()
        if failures:
            self.failed = True
            raise failures[0]

    def _shared_place(self, worker: int, part: Bytes) -> tuple[object, Bytes | None] | None:
        """Where the daemon finds these bytes, and the slot, unless they need none."""
        if self._staging is None:
            return None
        if (span := self._regions.span_of(part)) is not None:
            return span._asdict(), None
        start = worker * SLOT_BYTES
        slot = self._staging.memory()[start : start + part.size]
        return self._staging.span(start, part.size)._asdict(), slot

    def _upload(self, worker: int, where: Message, part: Bytes) -> Message:
        if place := self._shared_place(worker, part):
            span, slot = place
            if slot is not None:
                self._copier.copy(slot, part)
            request = message("UploadRequest", range=where, region=span)
            return self._attempt.call("Upload", request).timing
        chunks = (
            b"".join(wire.nested("UploadRequest", "data", [data])) for data in chunks_of(part)
        )
        requests = itertools.chain([message("UploadRequest", range=where)], chunks)
        with self._attempt.open("Upload", requests, worker) as future:
            return future.result().timing

    def _download(self, worker: int, where: Message, part: Bytes) -> Message:
        span, slot = self._shared_place(worker, part) or (None, None)
        filler = Filler(part if span is None else part[:0])
        request = message("DownloadRequest", range=where, region=span)
        timing = message("Timing")
        with self._attempt.open("Download", request, worker if span is None else 0) as responses:
            for response, (elements,) in responses:
                filler.append(elements)
                timing.MergeFrom(response.timing)
        filler.finish()
        if slot is not None:
            self._copier.copy(part, slot)
        return timing
