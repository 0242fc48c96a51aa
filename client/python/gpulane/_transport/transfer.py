"""Moves whole arrays to and from the daemon's store, several ranges at once."""

import contextlib
import itertools
import threading
from collections.abc import Callable, Iterator

from gpulane._fleet.attempt import Task
from gpulane._fleet.deleter import Held
from gpulane._fleet.regions import WINDOW_BYTES, WINDOWS, Region
from gpulane._rpc.arrays import CHUNK_BYTES, Array, Bytes, Filler, bytes_of, chunks_of, describe
from gpulane._rpc.contract import Message, message
from gpulane._rpc.errors import Error
from gpulane._rpc.stub import LANES
from gpulane._transport.copier import Copier
from gpulane._transport.options import Transport, Way

_TRANSFERS = ("stage_in_ms", "copy_in_ms", "copy_out_ms", "stage_out_ms", "bytes_in", "bytes_out")


@contextlib.contextmanager
def open_mover(task: Task, transport: Transport) -> Iterator["Mover"]:
    """Only under `Task.supervise`. "auto" is the better of shared and parallel that is open."""
    regions, windows = task.daemon.regions, None
    if transport in ("auto", "shared"):
        try:
            windows = regions.take_windows(task)
        except Error:
            if transport == "shared":
                raise
    way: Way = "stream" if transport == "stream" else "parallel" if windows is None else "shared"
    mover = Mover(task, way, windows)
    try:
        yield mover
    finally:
        mover.close()
        # After a failure, a copy may still be landing in them.
        if windows is not None and not mover.failed:
            regions.keep_windows(windows)


class Mover:
    """One thread at a time.

    Each lane is a thread that copies its ranges between the array and its own window, or sends
    them over its own connection.
    """

    def __init__(self, task: Task, way: Way, windows: Region | None) -> None:
        self.way = way
        self.failed = False
        self._task = task
        self._regions = task.daemon.regions
        self._windows = windows
        self._copier = Copier()
        self._timings: list[Message] = []

    def put(self, array: Array, device: int | None, expiry: float) -> Held:
        """Stores a packed array. After a failure, nothing is left in the store."""
        request = message(
            "CreateArrayRequest", **describe(array), device=device, expiry_seconds=expiry
        )
        created = self._task.call("CreateArray", request).array
        held = self._task.hold(created, created.device)
        try:
            self._move(self._upload, held, array)
        except BaseException:
            self._task.discard(held)
            raise
        return held

    def get(self, held: Held, array: Array) -> None:
        """Fills `array`, which has the stored array's size."""
        self._move(self._download, held, array)

    def add_timing_to(self, total: Message) -> None:
        """The stage and copy times and the bytes, summed over the ranges."""
        for name in _TRANSFERS:
            moved = sum(getattr(timing, name) for timing in self._timings)
            setattr(total, name, getattr(total, name) + moved)
        total.total_ms = self._task.elapsed() * 1000

    def close(self) -> None:
        self._copier.close()

    def _move(
        self, move: Callable[[int, Message, Bytes], Message], held: Held, array: Array
    ) -> None:
        data = bytes_of(array)
        lanes = {"parallel": LANES, "shared": WINDOWS}.get(self.way, 1)
        # A connection is quickest on one long range, and a window holds only a short one.
        step = max(-(-data.size // (lanes * CHUNK_BYTES)), 1) * CHUNK_BYTES
        if self._windows is not None:
            step = min(step, WINDOW_BYTES)
        offsets = list(reversed(range(0, data.size, step)))
        lock = threading.Lock()
        failures: list[BaseException] = []

        def work(lane: int) -> None:
            while True:
                with lock:
                    if failures or not offsets:
                        return
                    offset = offsets.pop()
                part = data[offset : offset + step]
                where = message("ArrayRange", handle=held.handle, offset=offset, length=part.size)
                try:
                    self._timings.append(move(lane, where, part))
                except BaseException as error:
                    failures.append(error)

        helpers = []
        try:
            for lane in range(1, min(lanes, len(offsets))):
                helper = threading.Thread(
                    target=work, args=[lane], name="gpulane-lane", daemon=True
                )
                helper.start()
                helpers.append(helper)
            work(0)
        finally:
            for helper in helpers:
                helper.join()
        if failures:
            self.failed = True
            raise failures[0]

    def _shared_place(self, lane: int, part: Bytes) -> tuple[Message, Bytes | None] | None:
        """Where the daemon finds these bytes, and the window, unless they need none."""
        if self._windows is None:
            return None
        if (span := self._regions.span_of(part)) is not None:
            return span, None
        start = lane * WINDOW_BYTES
        window = self._windows.memory()[start : start + part.size]
        return self._windows.span(start, part.size), window

    def _upload(self, lane: int, where: Message, part: Bytes) -> Message:
        if place := self._shared_place(lane, part):
            span, window = place
            if window is not None:
                self._copier.copy(window, part)
            request = message("UploadRequest", range=where, region=span)
            return self._task.call("Upload", request).timing
        chunks = (message("UploadRequest", data=data) for data in chunks_of(part))
        requests = itertools.chain([message("UploadRequest", range=where)], chunks)
        with self._task.open("Upload", requests, lane) as future:
            return future.result().timing

    def _download(self, lane: int, where: Message, part: Bytes) -> Message:
        span, window = self._shared_place(lane, part) or (None, None)
        filler = Filler(part if span is None else part[:0])
        request = message("DownloadRequest", range=where, region=span)
        timing = message("Timing")
        with self._task.open("Download", request, lane if span is None else 0) as responses:
            for response in responses:
                filler.append(response.data)
                timing.MergeFrom(response.timing)
        filler.finish()
        if window is not None:
            self._copier.copy(part, window)
        return timing
