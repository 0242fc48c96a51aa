"""Hands out blocks of the GPU memory that this process and one daemon both map."""

import bisect
import contextlib
import socket
import threading
import time
import weakref
from collections.abc import Callable

from gpulane._gpu.driver import Gpu, Memory
from gpulane._gpu.tensor import Tensor
from gpulane._rpc.arrays import MIB
from gpulane._rpc.contract import message
from gpulane._rpc.errors import ResourceExhaustedError, malformed
from gpulane._rpc.forks import FORKS
from gpulane._rpc.interrupts import sheltered
from gpulane._rpc.local_socket import Span, readable, show_ticket, take_descriptor
from gpulane._rpc.stub import Caller, wait_in_ticks

# The daemon uses what is aligned so in place.
_ALIGNMENT = 256
# Making a region takes milliseconds, so smaller blocks share one of this size. A larger region
# serves only blocks of an eighth of its size or more, so that no small result keeps it.
_SHARED_BYTES = 32 * MIB
_MAX_WASTE = 8
# A region that has had no block for this long goes back to the daemon.
IDLE_SECONDS = 5.0
# How long the daemon gets to take back a region that is closed to make room.
_CLOSING_SECONDS = 2.0


class DeviceRegion:
    """It is unmapped and closed once neither a block nor its DeviceRegions refers to it."""

    def __init__(
        self, name: str, device: int, size: int, memory: Memory, connection: socket.socket
    ) -> None:
        self.name, self.device, self.size, self.address = name, device, size, memory.address
        self.used_at = time.monotonic()
        # Set once the daemon may still be writing to blocks that are free.
        self.retired = False
        self._memory: Memory | None = memory
        self._connection = connection
        # By start and end, in order.
        self._blocks: list[tuple[int, int, weakref.ref[Block]]] = []

    def __del__(self) -> None:
        # The daemon counts the memory as free once this closes, so the mapping goes first.
        self._memory = None
        self._connection.close()

    def give_back(self) -> None:
        """Returns once the daemon has the room. It must have no block."""
        self._memory = None
        with contextlib.suppress(OSError):
            self._connection.shutdown(socket.SHUT_WR)
        readable(self._connection, _CLOSING_SECONDS)

    def alive(self) -> bool:
        """False once the daemon has gone."""
        return not readable(self._connection, 0)

    def in_use(self) -> bool:
        return any(block() for _, _, block in self._blocks)

    def take(self, size: int) -> "Block | None":
        self._blocks = [each for each in self._blocks if each[2]() is not None]
        start = 0
        for begin, end, _ in self._blocks:
            if begin - start >= size:
                break
            start = end
        if start + size > self.size:
            return None
        block = Block(self, start)
        bisect.insort(self._blocks, (start, start + size, weakref.ref(block)))
        self.used_at = time.monotonic()
        return block


class Block:
    """A place in a region. One from `DeviceRegions.take` is free again once it is dropped."""

    __slots__ = ("__weakref__", "region", "start")

    def __init__(self, region: DeviceRegion, start: int) -> None:
        self.region, self.start = region, start

    @property
    def address(self) -> int:
        return self.region.address + self.start

    def span(self, length: int) -> Span:
        return Span(self.region.name, self.start, length)


class DeviceRegions:
    """Safe from any thread. Its own thread lives for as long as it has a region."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._regions: list[DeviceRegion] = []
        self._sweeping = False

    def take(self, caller: Caller, gpu: Gpu, device: int, size: int) -> Block:
        """Work on its earlier contents may still be queued, so wait for the GPU before using it."""
        size = -(-max(size, 1) // _ALIGNMENT) * _ALIGNMENT
        with self._lock:
            for region in self._regions:
                suits = region.device == device and region.size <= max(
                    _SHARED_BYTES, _MAX_WASTE * size
                )
                if suits and not region.retired and (block := region.take(size)) and region.alive():
                    return block
        region = self._open_making_room(caller, gpu, device, size)
        if (block := region.take(size)) is None:
            raise malformed()
        with self._lock:
            bisect.insort(self._regions, region, key=lambda each: each.size)
            if not self._sweeping:
                thread = threading.Thread(target=self._sweep, name="gpulane-sweeper", daemon=True)
                sheltered(thread.start)
                self._sweeping = True
        return block

    def find(self, x: Tensor, device: int) -> Block | None:
        """Where a tensor lies, if it is packed and in a region that the daemon still has."""
        for region in self._regions.copy():
            start = x.address - region.address
            if region.device == device and 0 <= start <= region.size - x.nbytes:
                return Block(region, start) if x.is_packed and region.alive() else None
        return None

    def make_room(self) -> bool:
        """Gives back the regions that have no block, and tells whether there was any."""
        idle = self._drop(lambda region: not region.in_use())
        for region in idle:
            region.give_back()
        return bool(idle)

    def close(self) -> None:
        """Those that have blocks go with the last of them."""
        self._drop(lambda _: True)

    def _drop(self, unwanted: Callable[[DeviceRegion], bool]) -> list[DeviceRegion]:
        """Gives them, so that they are unmapped after the lock is let go."""
        with self._lock:
            dropped = [*filter(unwanted, self._regions)]
            self._regions = [region for region in self._regions if region not in dropped]
        return dropped

    def _sweep(self) -> None:
        def unwanted(region: DeviceRegion) -> bool:
            if region.in_use():
                region.used_at = time.monotonic()
            return time.monotonic() - region.used_at > IDLE_SECONDS or not region.alive()

        while True:
            time.sleep(IDLE_SECONDS / 5)
            self._drop(unwanted)
            with self._lock:
                if not self._regions:
                    self._sweeping = False
                    return

    def _open_making_room(self, caller: Caller, gpu: Gpu, device: int, size: int) -> DeviceRegion:
        with contextlib.suppress(ResourceExhaustedError):
            return _open(caller, gpu, device, max(size, _SHARED_BYTES))
        self.make_room()
        return _open(caller, gpu, device, size)


def _open(caller: Caller, gpu: Gpu, device: int, size: int) -> DeviceRegion:
    offer = caller.call("OpenRegion", message("OpenRegionRequest", bytes=size, device=device))
    with contextlib.ExitStack() as on_failure:
        connection = on_failure.enter_context(show_ticket(offer))
        FORKS.close_in_child(connection)
        wait_in_ticks(caller, lambda seconds: readable(connection, seconds))
        with take_descriptor(connection) as descriptor:
            memory = gpu.map(descriptor, offer.bytes)
        on_failure.pop_all()
    return DeviceRegion(offer.region, device, offer.bytes, memory, connection)
