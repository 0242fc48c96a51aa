"""Gives each job a daemon, and another attempt when that is unavailable."""

import contextlib
import itertools
import threading
from _thread import start_new_thread
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias, TypeVar

from gpulane._fleet.attempt import Attempt, Deadline
from gpulane._fleet.backoff import Backoff, is_busy
from gpulane._fleet.daemon import Daemon, RemoteArray
from gpulane._fleet.membership import Membership
from gpulane._rpc.arrays import Array
from gpulane._rpc.cancellation import sleep
from gpulane._rpc.contract import message
from gpulane._rpc.errors import (
    NO_ROOM,
    Error,
    InvalidArgumentError,
    NotFoundError,
    ResourceExhaustedError,
    UnavailableError,
)
from gpulane._rpc.revisions import ANY_REVISION, Requirement

T = TypeVar("T")

# How often names are looked up, and how often while calls fail.
_LOOK_UP_SECONDS = 10.0
_URGENT_LOOK_UP_SECONDS = 1.0
# How long one of several daemons gets to answer a health check.
_CONNECT_SECONDS = 2.0
# A program that makes no more would gain nothing from a connection to each daemon.
_FEW_JOBS = 8

# any         The job is one RPC.
# no_retry    It is one RPC, and gets no second attempt.
# one_daemon  Its RPCs must all reach one daemon.
# local       As one_daemon, and on this host if there is a daemon here.
# storage     It goes where this client stores arrays, so that any of them can meet in a call.
AffinityKind: TypeAlias = Literal["any", "no_retry", "one_daemon", "local", "storage"]


@dataclass(slots=True)
class Affinity:
    """What decides where a job can run."""

    kind: AffinityKind = "any"
    # The stored arrays that it reads. These come before all else.
    stored: Sequence[RemoteArray] = ()
    # Memory that may lie in a daemon's region.
    memory: Sequence[Array] = ()
    # The revision of the contract that the daemon must have.
    requirement: Requirement = ANY_REVISION


class Fleet:
    """Safe from any thread."""

    def __init__(self, membership: Membership, retry_for: float, timeout: float | None) -> None:
        """Waits for a daemon to answer. If none does, it closes the membership."""
        self.membership = membership
        self._retry_for = retry_for
        self._choosing_storage = threading.Lock()
        self._storage: Daemon | None = None
        self._jobs = itertools.count()
        self._checking: set[Daemon] = set()
        try:
            self._reach(Deadline(timeout))
        except BaseException:
            membership.close()
            raise

    def run(self, affinity: Affinity, timeout: float | None, job: Callable[[Attempt], T]) -> T:
        deadline, backoff = Deadline(timeout), None
        while True:
            attempt = self.choose(affinity, deadline, again=backoff is not None)
            try:
                attempt.daemon.check_revision(attempt, affinity.requirement)
                return job(attempt)
            except NotFoundError as error:
                _name_the_missing(error, affinity.stored, Attempt(attempt.daemon, deadline))
                raise
            except ResourceExhaustedError as error:
                if error.reason in NO_ROOM and attempt.daemon.device_regions.make_room():
                    continue
                raise
            except UnavailableError as error:
                if not is_busy(error):
                    attempt.daemon.eject()
                backoff = backoff or Backoff(self._retry_for)
                pause = backoff.pause_after(error, deadline.time_left())
                if pause is None:
                    if backoff.fault is not None:
                        raise backoff.fault from None
                    if affinity.stored and error.reason is None:
                        raise NotFoundError(
                            f"lost {_the_arrays(affinity.stored)}: {attempt.daemon.address} no "
                            "longer answers; upload again"
                        ) from error
                    raise
            sleep(pause, self.membership.state.closed.wait)

    def choose(self, affinity: Affinity, deadline: Deadline, *, again: bool = False) -> Attempt:
        """An attempt at such a job, on the daemon where it belongs."""
        self.membership.state.check()
        if affinity.stored:
            return Attempt(self._holder(affinity.stored, deadline), deadline)
        self.membership.refresh(_URGENT_LOOK_UP_SECONDS if again else _LOOK_UP_SECONDS)
        if len(self.membership) == 1 and affinity.kind != "storage":
            return Attempt(self.membership.next(), deadline)
        daemon = self._region_owner(affinity)
        # The balancer cannot be told to keep away from a daemon that has just failed, or to keep to
        # one whose revision is known.
        any_will_do = affinity.kind in ("any", "no_retry") and affinity.requirement.revision == 1
        if daemon is None and any_will_do and not again and self.membership.prefer is None:
            daemon = self._healthy_or_balancer(affinity)
        local_first = affinity.kind == "local" or (self.membership.prefer is not None and not again)
        untried = len(self.membership)
        while daemon is None:
            daemon = (
                self._storage_daemon()
                if affinity.kind == "storage"
                else self.membership.next(local_first=local_first)
            )
            untried -= 1
            doubtful = again or affinity.kind == "no_retry" or not daemon.healthy
            if untried > 0 and doubtful and not _check_health(daemon, deadline):
                self._pass_over(daemon)
                daemon = None
        return Attempt(daemon, deadline)

    def ask_each(self, deadline: Deadline, ask: Callable[[Attempt], T]) -> Iterator[T]:
        """The answer of each daemon that gives one. Unavailable only if none does."""
        self.membership.state.check()
        self.membership.refresh_now(_URGENT_LOOK_UP_SECONDS)
        daemons, answered = self.membership.all(), False
        if len(daemons) == 1:
            yield ask(Attempt(daemons[0], deadline))
            return
        for daemon in daemons:
            with contextlib.suppress(UnavailableError):
                if _check_health(daemon, deadline) is not None:
                    yield ask(Attempt(daemon, deadline))
                    answered = True
        if not answered:
            raise self._no_answer()

    def find(self, handle: str, deadline: Deadline) -> RemoteArray:
        """The stored array with this handle, not owned."""

        def ask(attempt: Attempt) -> list[RemoteArray]:
            try:
                return attempt.list_arrays(handle)
            except NotFoundError:
                if len(self.membership) > 1:
                    return []
                attempt.daemon.check_single_daemon(attempt, afresh=True)
                raise

        for found in filter(None, self.ask_each(deadline, ask)):
            return found[0]
        raise NotFoundError(
            f"no daemon that answers at {' or '.join(self.membership.names)} has the stored array "
            f"{handle}; upload it again"
        )

    def _reach(self, deadline: Deadline) -> None:
        """Returns once any daemon answers. One that is draining counts, for what it still has."""
        if self.membership.balancer is not None:
            with contextlib.suppress(Error):
                self.membership.balancer.reach(deadline.time_left())
                return
        refusals: list[Error] = []
        daemons = self.membership.all()
        for position, daemon in enumerate(daemons):
            left = deadline.time_left()
            try:
                daemon.reach(None if left is None else left / (len(daemons) - position))
            except UnavailableError:
                continue
            except Error as error:
                refusals.append(error)
            else:
                return
        raise refusals[0] if refusals else self._no_answer()

    def _holder(self, stored: Sequence[RemoteArray], deadline: Deadline) -> Daemon:
        def place(remote: RemoteArray) -> Daemon:
            if remote.daemon.stub.state is self.membership.state:
                return remote.daemon
            lone = len(self.membership) == 1
            return self.membership.next() if lone else self.find(remote.handle, deadline).daemon

        first = place(stored[0])
        for remote in stored[1:]:
            if (other := place(remote)).address != first.address:
                raise InvalidArgumentError(
                    f"{_the_arrays([stored[0], remote])} are on two daemons, {first.address} "
                    f"and {other.address}; store both through one client"
                )
        return first

    def _region_owner(self, affinity: Affinity) -> Daemon | None:
        if affinity.memory and affinity.kind != "storage":
            for daemon in self.membership.in_use():
                if not daemon.ejected and any(
                    daemon.regions.span_of(x) is not None for x in affinity.memory
                ):
                    return daemon
        return None

    def _healthy_or_balancer(self, affinity: Affinity) -> Daemon | None:
        """Exchanges need a daemon's channel, but only the balancer never waits for a sick one."""
        balancer = self.membership.balancer
        if balancer is None or affinity.kind == "no_retry" or next(self._jobs) < _FEW_JOBS:
            return balancer
        daemon = self.membership.next()
        if daemon.healthy:
            return daemon
        if daemon not in self._checking:
            self._checking.add(daemon)
            start_new_thread(self._check_in_background, (daemon,))
        return balancer

    def _check_in_background(self, daemon: Daemon) -> None:
        if not _check_health(daemon, Deadline(None)):
            daemon.eject()
        self._checking.discard(daemon)

    def _storage_daemon(self) -> Daemon:
        with self._choosing_storage:
            if self._storage is None or self._storage not in self.membership.in_use():
                self._storage = self.membership.next(local_first=True)
            return self._storage

    def _pass_over(self, daemon: Daemon) -> None:
        daemon.eject()
        with self._choosing_storage:
            if self._storage is daemon:
                self._storage = None

    def _no_answer(self) -> Error:
        return UnavailableError(f"no daemon answers at {' or '.join(self.membership.names)}")


def _check_health(daemon: Daemon, deadline: Deadline) -> bool | None:
    """None if it does not answer soon."""
    left = deadline.time_left()
    try:
        daemon.healthy = daemon.reach(
            _CONNECT_SECONDS if left is None else min(left, _CONNECT_SECONDS)
        )
    except Error:
        return None
    return daemon.healthy


def _the_arrays(stored: Sequence[RemoteArray]) -> str:
    handles = ", ".join(each.handle for each in stored)
    return f"the stored array{'s' if len(stored) > 1 else ''} {handles}"


def _name_the_missing(
    error: NotFoundError, stored: Sequence[RemoteArray], attempt: Attempt
) -> None:
    """The daemon names no handle, as its errors go to its log."""

    def missing(remote: RemoteArray) -> bool:
        try:
            attempt.call("ListArrays", message("ListArraysRequest", handle=remote.handle))
        except Error as refusal:
            return isinstance(refusal, NotFoundError)
        return False

    attempt.daemon.check_single_daemon(attempt, afresh=True)
    if lost := list(filter(missing, stored)):
        error.args = (f"{_the_arrays(lost)}: {error}",)
