"""Memory that this process and the daemon both map."""

import mmap
import os
import select
import socket
import sys
import threading
import weakref

import numpy as np

from gpulane._rpc.arrays import MIB, Array, Bytes, address_of
from gpulane._rpc.contract import Message, message
from gpulane._rpc.errors import (
    DeadlineExceededError,
    FailedPreconditionError,
    ResourceExhaustedError,
    malformed,
)
from gpulane._rpc.stub import Caller

# Ordinary arrays pass through a staging region of these slots. One is copied while the daemon works
# on another. They are few and large, as each range is an RPC, and Python makes about one a
# millisecond however many threads it has.
STAGING_SLOTS = 4
SLOT_BYTES = 32 * MIB

_OUT_OF_REACH = (
    "no memory can be shared with the daemon: it is on another host, or in another container"
)
_POLL_SECONDS = 0.05


class Region(mmap.mmap):
    """The daemon takes the pages away when the connection closes.

    So the mapping itself owns that, and every array that lies in it keeps both.
    """

    name: str
    connection: socket.socket
    address: int

    def __del__(self) -> None:
        if hasattr(self, "connection"):
            self.connection.close()

    def memory(self) -> Bytes:
        return np.frombuffer(self, np.uint8)

    def alive(self) -> bool:
        """False once the daemon has gone."""
        return not _readable(self.connection, 0)

    def span(self, offset: int, length: int) -> Message:
        return message("RegionSpan", region=self.name, offset=offset, length=length)


class Regions:
    """Those of one daemon. Safe from any thread."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._out_of_reach = sys.platform != "linux"
        self._allocated: list[weakref.ref[Region]] = []
        self._idle_staging: Region | None = None

    def allocate(self, caller: Caller, size: int) -> Bytes:
        """Zeros in a new region, where `span_of` finds them."""
        region = self._open(caller, max(size, 1))
        with self._lock:
            self._allocated = [each for each in self._allocated if each() is not None]
            self._allocated.append(weakref.ref(region))
        return region.memory()[:size]

    def span_of(self, array: Array) -> Message | None:
        """Where a packed array lies, if that is in a region which the daemon still has."""
        for reference in self._allocated:
            if (region := reference()) is None:
                continue
            offset = address_of(array) - region.address
            if 0 <= offset <= len(region) - array.nbytes and region.alive():
                return region.span(offset, array.nbytes)
        return None

    def take_staging(self, caller: Caller) -> Region:
        """Hand it back to `keep_staging`, unless a copy may still be landing in it."""
        with self._lock:
            idle, self._idle_staging = self._idle_staging, None
        return (
            idle
            if idle is not None and idle.alive()
            else self._open(caller, STAGING_SLOTS * SLOT_BYTES)
        )

    def keep_staging(self, staging: Region | None) -> None:
        with self._lock:
            self._idle_staging = staging

    def _open(self, caller: Caller, size: int) -> Region:
        if self._out_of_reach:
            raise FailedPreconditionError(_OUT_OF_REACH)
        offer = caller.call("OpenRegion", message("OpenRegionRequest", bytes=size))
        connection = socket.socket(socket.AF_UNIX)
        try:
            if not _show_ticket(connection, offer):
                self._out_of_reach = True
                raise FailedPreconditionError(_OUT_OF_REACH)
            region = _receive(connection, caller, size)
        except BaseException:
            connection.close()
            raise
        region.name, region.connection = offer.region, connection
        region.address = address_of(region.memory())
        return region


def _readable(connection: socket.socket, seconds: float) -> bool:
    poll = select.poll()
    poll.register(connection, select.POLLIN)
    return bool(poll.poll(seconds * 1000))


def _show_ticket(connection: socket.socket, offer: Message) -> bool:
    # A daemon elsewhere must not be able to have us write to any socket of this host.
    if not offer.socket.startswith("gpulane-"):
        return False
    try:
        connection.connect("\0" + offer.socket)
        connection.sendall(offer.ticket.encode(), socket.MSG_NOSIGNAL)
    except OSError:
        return False
    return True


def _receive(connection: socket.socket, caller: Caller, size: int) -> Region:
    while not _readable(connection, _POLL_SECONDS):
        caller.check_wanted()
        if caller.time_left() == 0:
            raise DeadlineExceededError("no region came in time")
    descriptors: list[int] = []
    try:
        said, descriptors, _, _ = socket.recv_fds(connection, 512, 1)
        if not descriptors:
            why = said.decode(errors="replace")
            raise ResourceExhaustedError(f"the daemon gave no region: {why}")
        if os.fstat(descriptors[0]).st_size != size:
            raise malformed()
        return Region(descriptors[0], size, mmap.MAP_SHARED | mmap.MAP_POPULATE)
    except OSError as error:
        raise ResourceExhaustedError(f"the region cannot be mapped: {error}") from None
    finally:
        for descriptor in descriptors:
            os.close(descriptor)
