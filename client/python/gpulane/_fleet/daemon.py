"""All that a client has open on one daemon, or on a proxy or a balancer before several."""

import math
import sys
import time
import weakref
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from gpulane._fleet.arena import Arena
from gpulane._fleet.deleter import Deleter, Finalizer
from gpulane._fleet.device_regions import DeviceRegions
from gpulane._fleet.regions import Regions
from gpulane._fleet.renewer import Renewer
from gpulane._rpc.arrays import ArrayRef, Bytes
from gpulane._rpc.channels import ChannelFactory
from gpulane._rpc.contract import Message, message
from gpulane._rpc.errors import (
    DAEMON_TOO_OLD,
    DENIALS,
    DeadlineExceededError,
    Error,
    FailedPreconditionError,
    NoExchangeError,
    ResourceExhaustedError,
    UnavailableError,
    error_for,
)
from gpulane._rpc.exchange_stream import ExchangeStreams
from gpulane._rpc.local_connection import LocalConnection, LocalConnections
from gpulane._rpc.local_socket import out_of_reach
from gpulane._rpc.revisions import Requirement, revision_of
from gpulane._rpc.stub import Caller, ClientState, Stub

# How many ranges of an array move at once by "parallel". Each channel is a connection of its own,
# made when it is first used.
CHANNELS = 8

# How long a daemon that has failed is passed over.
_EJECTION_SECONDS = 3.0
# How many answers have to agree. A proxy that takes turns is found out by the second.
_PROBES = 6
# The most that are asked of an address that has been seen to lead to several daemons.
_MAX_PROBES = 1024
# How long calls do without an exchange after one was refused, and after one found no room.
_NO_EXCHANGE_SECONDS = 60.0
_NO_ROOM_SECONDS = 1.0
# The pauses in which the daemon may take back a region.
_UNPINNING_SECONDS = 0.01, 0.03, 0.1, 0.3, 0.8


class Daemon:
    """Safe from any thread. If it is `balanced`, gRPC spreads its RPCs over the address's hosts."""

    def __init__(
        self,
        factory: ChannelFactory,
        address: str,
        state: ClientState,
        *,
        balanced: bool = False,
        on_this_host: bool = False,
    ) -> None:
        count = 1 if balanced else CHANNELS
        channels = [factory.make(address, balanced=balanced) for _ in range(count)]
        self.address = address
        self.stub = Stub(address, channels, factory.headers, state)
        self.deleter = Deleter(self.stub)
        self.renewer = Renewer(self.stub)
        self.regions = Regions()
        self.arena = Arena(self.regions.open_private)
        self.device_regions = DeviceRegions()
        # What it has told of the outputs of requests that go by those.
        self.planned_outputs: dict[Hashable, object] = {}
        self.connections = LocalConnections()
        self.streams = ExchangeStreams(self.stub)
        # Whether it has passed a health check since it was last ejected.
        self.healthy = False
        # The revision of the contract that it last said it has.
        self.revision = 1
        # Its devices by their indices, as it last told of them.
        self.devices: dict[int, Message] = {}
        # False after a failure, when another daemon may have taken the address.
        self._revision_known = False
        self._factory = factory
        self._balanced = balanced
        self._ejected_until = -math.inf
        self._single = not balanced
        self._probe_again = -math.inf
        self._on_this_host = on_this_host and sys.platform == "linux"
        self._no_local_until = self._no_stream_until = -math.inf
        # The daemon that the last calls reached, how many did, and how many have to.
        self._daemon_id, self._streak, self._streak_needed = "", 0, _PROBES

    @property
    def ejected(self) -> bool:
        return time.monotonic() < self._ejected_until

    def eject(self) -> None:
        """Has new jobs go to other daemons for a few seconds, if there are any."""
        self.healthy = self._revision_known = False
        self._ejected_until = time.monotonic() + _EJECTION_SECONDS
        self._no_local_until = self._no_stream_until = -math.inf
        self._daemon_id, self._streak = "", 0

    def close_idle(self) -> None:
        """Lets go of the local connections and the regions that no call is using."""
        self.connections.close()
        self.arena.forget()
        self.regions.keep_staging(None)
        self.device_regions.close()

    def allocate_shared(self, caller: Caller, size: int) -> Bytes:
        """As `Regions.allocate`. The arena gives way to it."""
        for pause in _UNPINNING_SECONDS:
            try:
                return self.regions.allocate(caller, size)
            except ResourceExhaustedError:
                if pause == _UNPINNING_SECONDS[0] and not self.arena.forget():
                    raise
            time.sleep(pause)
        return self.regions.allocate(caller, size)

    def may_be_local(self) -> bool:
        return self._on_this_host and time.monotonic() > self._no_local_until

    def repays_stream(self) -> bool:
        """Whether many calls have come, and all reached one daemon that has the RPC Exchange.

        A stream keeps to one daemon, so behind a proxy that spreads calls it would undo that.
        """
        steady = self._streak >= self._streak_needed and not self._balanced
        return steady and time.monotonic() > self._no_stream_until

    def note_refusal(self, refusal: Error, *, local: bool) -> None:
        """Has calls do without such an exchange for a while, unless the call was at fault."""
        if refusal.code == "RESOURCE_EXHAUSTED":
            return
        pause = _NO_ROOM_SECONDS if refusal.reason == "queue-full" else _NO_EXCHANGE_SECONDS
        if local:
            self._no_local_until = time.monotonic() + pause
        else:
            self._no_stream_until = time.monotonic() + pause

    def local_connection(self, caller: Caller) -> LocalConnection:
        """For one call. NoExchangeError if the daemon cannot be reached so."""
        if (connection := self.connections.take()) is not None:
            return connection
        try:
            if sys.platform != "linux":
                raise out_of_reach()
            offer = caller.call("OpenLocalExchange", message("OpenLocalExchangeRequest"))
            self.check_single_daemon(caller)
            self.arena.forget(if_lost=True)
            return self.connections.open(offer, caller)
        except Error as error:
            if error.code in DENIALS:
                raise NoExchangeError(error) from None
            raise

    def reach(self, timeout: float | None) -> bool:
        """Whether it serves. UnavailableError if nothing is there, and another if TLS fails."""
        try:
            return self.stub.serving(timeout)
        except (UnavailableError, DeadlineExceededError) as error:
            raise self._factory.diagnose(self.address, str(error)) from None
        except Error:
            # A proxy that keeps health checks to itself has answered all the same.
            return True

    def check_single_daemon(self, caller: Caller, *, afresh: bool = False) -> None:
        """Refuses if calls on one connection are seen to reach several daemons."""
        if not self._balanced and (afresh or time.monotonic() > self._probe_again):
            ids = (self.status(caller).daemon_id for _ in range(_PROBES))
            try:
                first = next(ids)
                self._single = all(each == first for each in ids)
            except Error:
                # The job itself will meet whatever is wrong.
                return
            # It may have been one daemon that restarted.
            self._probe_again = math.inf if self._single else time.monotonic() + 10
        if not self._single:
            raise FailedPreconditionError(
                f"{self.address} spreads calls over several daemons, but stored arrays, shared "
                "memory and parallel ranges need one; give the daemons' own addresses"
            )

    def check_revision(self, caller: Caller, needed: Requirement) -> None:
        """Refuses if the daemon is too old. It is asked unless it is known not to be."""
        if needed.revision <= (self.revision if self._revision_known else 1):
            return
        status = self.status(caller)
        if (revision := revision_of(status)) < needed.revision:
            raise self.too_old(
                needed, f"is gpulane {status.server_version}, of revision {revision}"
            )

    def check_report(self, report: Message, needed: Requirement) -> None:
        """A proxy may have given the call to an older daemon than the one that was asked."""
        if (revision := revision_of(report)) < needed.revision:
            raise self.too_old(needed, f"gave the call to a daemon of revision {revision}")
        if (daemon_id := report.daemon_id) != self._daemon_id:
            if self._daemon_id:
                self._streak_needed = min(2 * self._streak_needed, _MAX_PROBES)
            self._daemon_id, self._streak = daemon_id, 0
        self._streak += revision > 1

    def too_old(self, needed: Requirement, evidence: str) -> Error:
        """The error for that. The daemon is then asked for its revision again."""
        self._revision_known = False
        return error_for(
            "FAILED_PRECONDITION",
            f"{needed.name} needs revision {needed.revision} of the contract, but {self.address} "
            f"{evidence}; upgrade that daemon",
            DAEMON_TOO_OLD,
        )

    def status(self, caller: Caller) -> Message:
        response = caller.call("ListDevices", message("ListDevicesRequest"))
        self.devices = {each.device.index: each.device for each in response.devices}
        self.revision, self._revision_known = revision_of(response), True
        return response

    def device(self, caller: Caller, index: int) -> Message | None:
        if index not in self.devices:
            self.status(caller)
        return self.devices.get(index)


@dataclass(eq=False)
class RemoteArray(ArrayRef):
    """A stored array, and where it is. While this process owns it, it goes with this object."""

    device: int
    daemon: Daemon = field(repr=False)
    # The client that it came through, which can describe the chains that start from it.
    client: "weakref.ref[Any] | None" = field(default=None, repr=False)
    _finalizer: "Finalizer | None" = None

    @property
    def owned(self) -> bool:
        return self._finalizer is not None and self._finalizer.alive

    def own(self) -> None:
        self._finalizer = self.daemon.deleter.own(self.handle, self)

    def keep_alive(self) -> None:
        """Keeps it from expiring, for as long as this object lives."""
        self.daemon.renewer.keep(self)

    def disown(self) -> None:
        if self._finalizer is not None:
            self.daemon.deleter.disown(self.handle, self._finalizer)

    def release(self) -> None:
        """Has it deleted soon, if it is owned."""
        if self._finalizer is not None:
            self._finalizer()
