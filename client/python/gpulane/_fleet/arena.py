"""Hands out ranges of the one region through which all threads of a client pass their arrays."""

import bisect
import math
import threading
import time
import weakref
from collections.abc import Callable

from gpulane._rpc.arrays import MIB
from gpulane._rpc.errors import ResourceExhaustedError, error_for
from gpulane._rpc.local_socket import Region
from gpulane._rpc.stub import Caller

# The region starts small, since pinning takes time and most programs move little.
_FIRST_BYTES = 4 * MIB
_MAX_BYTES = 128 * MIB
_PAGE_BYTES = 4096
# How long it does not ask for a larger one after a refusal.
_REFUSED_SECONDS = 10.0


class Lease:
    """A range of a region, which it keeps open."""

    __slots__ = ("__weakref__", "end", "region", "start")

    def __init__(self, start: int, end: int, region: Region) -> None:
        self.start, self.end, self.region = start, end, region


class Arena:
    """Safe from any thread. To grow, it opens a larger region. The old one goes with its leases."""

    def __init__(self, open_region: Callable[[Caller, int], Region]) -> None:
        self._open_region = open_region
        self._lock = threading.Lock()
        self._growing = threading.Lock()
        self._region: Region | None = None
        # Those of that region, in order, by start and end. One that an interrupt drops is free.
        self._leases: list[tuple[int, int, weakref.ref[Lease]]] = []
        self._in_flight: set[Lease] = set()
        self._refusal, self._refused_until = "", -math.inf

    def fair_share(self) -> int:
        """The most that a call should take if it can do with less. Others then find room too."""
        return _MAX_BYTES // 2 // (len(self._leases) + 1)

    def lease(self, caller: Caller, wanted: int, least: int) -> Lease:
        """Of `wanted` bytes if there is room, and otherwise of fewer."""
        wanted = -(-wanted // _PAGE_BYTES) * _PAGE_BYTES
        if lease := self._take(wanted):
            return lease
        with self._growing:
            if lease := self._take(wanted):
                return lease
            if self._grow(caller, wanted) and (lease := self._take(wanted)):
                return lease
        while (wanted := wanted // 2 // _PAGE_BYTES * _PAGE_BYTES) >= least:
            if lease := self._take(wanted):
                return lease
        raise error_for(
            "RESOURCE_EXHAUSTED", self._refusal or "no shared memory is free", "regions-full"
        )

    @property
    def busy(self) -> bool:
        return any(lease() for _, _, lease in self._leases)

    def hold(self, lease: Lease) -> None:
        """Before the daemon hears of the range. It then stays taken until `release`."""
        self._in_flight.add(lease)

    def release(self, lease: Lease) -> None:
        """Only once the daemon is done with the range."""
        with self._lock:
            self._leases = [each for each in self._leases if each[2]() not in (lease, None)]
        self._in_flight.discard(lease)

    def forget(self, *, if_lost: bool = False) -> bool:
        """Lets go of the region, or only if its daemon has gone. Tells whether it did."""
        with self._lock:
            region = self._region
            if if_lost and region is not None and region.alive():
                return False
            # A traceback may refer to it for long.
            if region is not None and not self.busy:
                region.connection.close()
            self._region, self._leases, self._refused_until = None, [], -math.inf
            return region is not None

    def _take(self, size: int) -> Lease | None:
        with self._lock:
            start = 0
            for begin, end, _ in self._leases:
                if begin - start >= size:
                    break
                start = end
            if self._region is None or start + size > len(self._region):
                return None
            lease = Lease(start, start + size, self._region)
            bisect.insort(self._leases, (start, start + size, weakref.ref(lease)))
            return lease

    def _grow(self, caller: Caller, wanted: int) -> bool:
        now = 0 if self._region is None else len(self._region)
        size = min(max(_FIRST_BYTES, 2 * now, 1 << (wanted - 1).bit_length()), _MAX_BYTES)
        while size > now and time.monotonic() > self._refused_until:
            try:
                region = self._open_region(caller, size)
            except ResourceExhaustedError as refusal:
                self._refusal = str(refusal)
                size //= 2
                if size < max(_FIRST_BYTES, 2 * now):
                    self._refused_until = time.monotonic() + _REFUSED_SECONDS
            else:
                with self._lock:
                    self._region, self._leases, self._refusal = region, [], ""
                return True
        return False
