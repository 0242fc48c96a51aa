"""Memory that this process and the daemon both map."""

import mmap
import os
import socket
import sys
import threading
import weakref

from gpulane._rpc.arrays import MIB, Array, Bytes, address_of
from gpulane._rpc.contract import message
from gpulane._rpc.errors import (
    FailedPreconditionError,
    malformed,
)
from gpulane._rpc.forks import FORKS
from gpulane._rpc.local_socket import (
    Region,
    Span,
    out_of_reach,
    readable,
    show_ticket,
    take_descriptor,
)
from gpulane._rpc.stub import Caller, wait_in_ticks

# Ordinary arrays pass through a staging region of these slots. One is copied while the daemon works
# on another. They are few and large, as each range is an RPC, and Python makes about one a
# millisecond however many threads it has.
STAGING_SLOTS = 4
SLOT_BYTES = 32 * MIB


class Regions:
    """Those of one daemon. Safe from any thread."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._out_of_reach = sys.platform != "linux"
        self._allocated: list[weakref.ref[Region]] = []
        self._idle_staging: Region | None = None

    @property
    def in_use(self) -> bool:
        """Whether `span_of` may find anything."""
        return bool(self._allocated)

    def allocate(self, caller: Caller, size: int) -> Bytes:
        """Zeros in a new region, where `span_of` finds them."""
        region = self._open(caller, max(size, 1))
        with self._lock:
            self._allocated = [each for each in self._allocated if each() is not None]
            self._allocated.append(weakref.ref(region))
        return region.memory()[:size]

    def span_of(self, array: Array) -> Span | None:
        """Where a packed array lies, if that is in a region which the daemon still has."""
        for reference in self._allocated:
            if (region := reference()) is None:
                continue
            offset = address_of(array) - region.address
            if 0 <= offset <= len(region) - array.nbytes and region.alive():
                return region.span(offset, array.nbytes)
        return None

    def open_private(self, caller: Caller, size: int) -> Region:
        """One that holds no array of the caller's, and so is of no use to a forked child."""
        region = self._open(caller, size)
        FORKS.close_in_child(region.connection)
        return region

    def take_staging(self, caller: Caller) -> Region:
        """Hand it back to `keep_staging`, unless a copy may still be landing in it."""
        with self._lock:
            idle, self._idle_staging = self._idle_staging, None
        return (
            idle
            if idle is not None and idle.alive()
            else self.open_private(caller, STAGING_SLOTS * SLOT_BYTES)
        )

    def keep_staging(self, staging: Region | None) -> None:
        with self._lock:
            self._idle_staging = staging

    def _open(self, caller: Caller, size: int) -> Region:
        if self._out_of_reach:
            raise out_of_reach()
        offer = caller.call("OpenRegion", message("OpenRegionRequest", bytes=size))
        try:
            connection = show_ticket(offer)
        except FailedPreconditionError:
            self._out_of_reach = True
            raise
        try:
            region = _receive(connection, caller, size)
        except BaseException:
            connection.close()
            raise
        region.name, region.connection = offer.region, connection
        region.address = address_of(region.memory())
        return region


def _receive(connection: socket.socket, caller: Caller, size: int) -> Region:
    wait_in_ticks(caller, lambda seconds: readable(connection, seconds))
    with take_descriptor(connection) as descriptor:
        if os.fstat(descriptor).st_size != size:
            raise malformed()
        return Region(descriptor, size, mmap.MAP_SHARED | mmap.MAP_POPULATE)
