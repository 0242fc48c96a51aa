"""The daemons that a client's addresses stand for now, and whose turn it is."""

import math
import random
import threading
import time
import weakref
from _thread import start_new_thread
from collections.abc import Callable, Sequence

from gpulane._fleet.daemon import Daemon
from gpulane._fleet.deleter import Deleter
from gpulane._rpc.addresses import Endpoint, is_host_name, look_up, split_addresses, target_of
from gpulane._rpc.channels import ChannelFactory
from gpulane._rpc.credentials import Credentials
from gpulane._rpc.errors import InvalidArgumentError
from gpulane._rpc.stub import ClientState, Stub


class Membership:
    """Safe from any thread. It looks the names up, and connects to nothing yet."""

    def __init__(self, addresses: str, credentials: Credentials, prefer: str | None) -> None:
        self.names = split_addresses(addresses)
        if not self.names:
            raise InvalidArgumentError("the address is empty")
        # The IP address whose daemons come first, if any do.
        self.prefer = prefer or None
        # gRPC's round robin over those that are healthy, if several can share a channel.
        self.balancer: Daemon | None = None
        self._factories = {name: ChannelFactory(name, credentials) for name in self.names}
        # Any sooner, and the traceback of refused credentials would count as an open client.
        self.state = ClientState()
        self._lock = threading.Lock()
        self._endpoints: list[Endpoint] = []
        self._members: dict[Endpoint, Daemon] = {}
        # Also those that the names no longer stand for, while anything uses them.
        self._opened: list[tuple[weakref.ref[Daemon], Stub, Deleter]] = []
        self._turn = random.SystemRandom().getrandbits(32)
        self._looked_up = math.inf
        self._looking = False
        self._look_up()

    def __len__(self) -> int:
        return len(self._endpoints)

    def next(self, *, local_first: bool = False) -> Daemon:
        """The next in turn that is not ejected, if there is one.

        With `local_first`, those at the preferred address come first, and then those on this host.
        """
        endpoints = self._endpoints
        if len(endpoints) == 1 and (only := self._members.get(endpoints[0])) is not None:
            return only

        def usable(endpoint: Endpoint) -> bool:
            return endpoint not in self._members or not self._members[endpoint].ejected

        def preferred(endpoint: Endpoint) -> bool:
            return usable(endpoint) and endpoint.ip == self.prefer

        def local(endpoint: Endpoint) -> bool:
            return usable(endpoint) and endpoint.local

        with self._lock:
            found = map(self._find, [preferred, local, usable] if local_first else [usable])
            return self._member(next(filter(None, found), None) or self._advance())

    def all(self) -> list[Daemon]:
        """Those that are ejected come last."""
        with self._lock:
            return sorted(map(self._member, self._endpoints), key=lambda each: each.ejected)

    def in_use(self) -> list[Daemon]:
        with self._lock:
            return list(self._members.values())

    def refresh(self, max_age: float) -> None:
        """Looks the names up again in the background, unless that was done this recently."""
        if self._looked_up == math.inf:
            return
        with self._lock:
            if self._looking or time.monotonic() - self._looked_up < max_age:
                return
            self._looking = True
            start_new_thread(self._look_up, ())

    def refresh_now(self, max_age: float) -> None:
        """The same in this thread, for an answer that has to cover every daemon."""
        if time.monotonic() - self._looked_up >= max_age:
            self._look_up()

    def close(self) -> None:
        """Deletes the stored arrays, and cancels the calls."""
        try:
            for _, _, deleter in self._opened:
                deleter.delete_all()
        finally:
            self.state.closed.set()
            if not self.state.forked:
                with self._lock:
                    for _, stub, _ in self._opened:
                        stub.close()
                    for daemon in self._members.values():
                        daemon.close_idle()

    def _advance(self) -> Endpoint:
        self._turn += 1
        return self._endpoints[self._turn % len(self._endpoints)]

    def _find(self, wanted: Callable[[Endpoint], bool]) -> Endpoint | None:
        return next(filter(wanted, (self._advance() for _ in self._endpoints)), None)

    def _member(self, endpoint: Endpoint) -> Daemon:
        if endpoint not in self._members:
            self.state.check()
            factory = self._factories[endpoint.name]
            member = self._open(factory, endpoint.address, on_this_host=endpoint.local)
            self._members[endpoint] = member
        return self._members[endpoint]

    def _open(self, factory: ChannelFactory, address: str, **kind: bool) -> Daemon:
        daemon = Daemon(factory, address, self.state, **kind)
        self._opened = [*self._opened, (weakref.ref(daemon), daemon.stub, daemon.deleter)]
        return daemon

    def _look_up(self) -> None:
        endpoints: list[Endpoint] = []
        for name in self.names:
            found = look_up(name)
            # While the resolver fails, what it last said stands.
            known = [each for each in self._endpoints if each.name == name]
            endpoints += found if found[0].numeric else known or found
        with self._lock:
            self._looking = False
            if self.state.closed.is_set():
                return
            self._close_the_unused()
            if endpoints != self._endpoints:
                self._adopt(endpoints)
            if any(map(is_host_name, self.names)):
                self._looked_up = time.monotonic()

    def _adopt(self, endpoints: Sequence[Endpoint]) -> None:
        self._endpoints = list(endpoints)
        self._members = {at: self._members[at] for at in endpoints if at in self._members}
        factory = self._factories[self.names[0]]
        balances = len(endpoints) > 1 and (len(self.names) == 1 or factory.suits_any_host)
        target = target_of(endpoints) if balances else None
        self.balancer = self._open(factory, target, balanced=True) if target else None

    def _close_the_unused(self) -> None:
        used = []
        for entry in self._opened:
            if entry[0]() is None:
                entry[1].close()
            else:
                used.append(entry)
        self._opened = used
