"""Deletes stored arrays once nothing refers to them."""

import atexit
import contextlib
import math
import queue
import threading
import weakref
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from gpulane._rpc.arrays import Dtype, Shape
from gpulane._rpc.contract import message
from gpulane._rpc.errors import Error
from gpulane._rpc.interrupts import Latch
from gpulane._rpc.stub import Link

if TYPE_CHECKING:
    from gpulane._fleet.daemon import Daemon

# How long anyone waits for deletions. What the daemon cannot be told by then, it lets expire.
PATIENCE_SECONDS = 5.0


@dataclass(eq=False)
class Held:
    """An array on a device."""

    handle: str = field(repr=False)
    dtype: Dtype
    shape: Shape
    device: int
    daemon: "Daemon" = field(repr=False)
    # Present while this process is to delete it.
    finalizer: "weakref.finalize[[str], Held] | None" = None

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def owned(self) -> bool:
        return self.finalizer is not None and self.finalizer.alive

    def release(self) -> None:
        """Has it deleted soon, if it is owned."""
        if self.finalizer is not None:
            self.finalizer()


class Janitor:
    """Safe from any thread.

    A finalizer can run in any thread between any two instructions, even under gRPC's locks. So it
    only puts a handle in a SimpleQueue, which is made for that. A thread does the rest, and lives
    for as long as there are arrays. A forked child has no such thread, and so deletes nothing.
    """

    def __init__(self, link: Link) -> None:
        self._link = link
        # A handle to delete, an event to set, or None to look whether any work is left.
        self._due: queue.SimpleQueue[str | Latch | None] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._handles: set[str] = set()
        self._working = False

    def adopt(self, held: Held) -> Held:
        with self._lock:
            if not self._working:
                threading.Thread(target=self._work, name="gpulane-janitor", daemon=True).start()
                self._working = True
                _BUSY.add(self)
            self._handles.add(held.handle)
        held.finalizer = weakref.finalize(held, self._due.put, held.handle)
        return held

    def disown(self, held: Held) -> None:
        if held.finalizer is not None and held.finalizer.detach():
            with self._lock:
                self._handles.discard(held.handle)
            self._due.put(None)

    def catch_up(self, timeout: float = PATIENCE_SECONDS) -> None:
        """Waits until the arrays that were released before now are deleted."""
        if self._link.life.inherited:
            return
        done = Latch()
        with self._lock:
            if not self._working:
                return
            self._due.put(done)
        done.wait(timeout)

    def delete_all(self) -> None:
        if self._link.life.inherited:
            return
        with self._lock:
            for handle in self._handles:
                self._due.put(handle)
        self.catch_up()

    def _work(self) -> None:
        while True:
            item = self._due.get()
            if isinstance(item, Latch):
                item.set()
            elif item in self._handles:
                with contextlib.suppress(Error):
                    request = message("DeleteArrayRequest", handle=item)
                    self._link.call("DeleteArray", request, PATIENCE_SECONDS)
                with self._lock:
                    self._handles.discard(item)
            with self._lock:
                if not self._handles and self._due.empty():
                    self._working = False
                    _BUSY.discard(self)
                    return


_BUSY: set[Janitor] = set()


@atexit.register
def _delete_at_exit() -> None:
    for janitor in _BUSY.copy():
        janitor.delete_all()
