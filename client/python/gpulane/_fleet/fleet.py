"""Gives each job a daemon, and another try when that is unavailable."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

from gpulane._fleet.attempt import Deadline, Task
from gpulane._fleet.backoff import Retry, is_busy
from gpulane._fleet.daemon import Daemon
from gpulane._fleet.deleter import Held
from gpulane._fleet.membership import Roster
from gpulane._rpc.arrays import Array
from gpulane._rpc.contract import message
from gpulane._rpc.errors import Error, InvalidArgumentError, NotFoundError, UnavailableError

T = TypeVar("T")

# How often names are looked up, and how often while calls fail.
_LOOK_UP_SECONDS = 10.0
_URGENT_LOOK_UP_SECONDS = 1.0
# How long one of several daemons gets to answer a health check.
_CONNECT_SECONDS = 2.0
# How long one that has failed is passed over.
_REST_SECONDS = 3.0


@dataclass(frozen=True)
class Need:
    """What decides where a job can run."""

    # "any": it is one RPC. "once": so, and it gets no second try. "one": its RPCs must all reach
    # one daemon. "near": so, and on this host if there is one. "home": where this client keeps its
    # stored arrays, so that any of them can meet in a call.
    kind: Literal["any", "once", "one", "near", "home"] = "any"
    # The stored arrays that it reads. These come before all else.
    stored: Sequence[Held] = ()
    # Memory that may lie in a daemon's region.
    memory: Sequence[Array] = ()


class Fleet:
    """Safe from any thread."""

    def __init__(self, roster: Roster, retry_for: float) -> None:
        self.roster = roster
        self._retry_for = retry_for
        self._choosing_home = threading.Lock()
        self._home: Daemon | None = None

    def reach(self, deadline: Deadline) -> None:
        """Returns once any daemon answers. One that is draining counts, for what it still has."""
        if self.roster.pool is not None:
            with contextlib.suppress(Error):
                self.roster.pool.link.reach(deadline.time_left())
                return
        refusals: list[Error] = []
        daemons = self.roster.all()
        for position, daemon in enumerate(daemons):
            left = deadline.time_left()
            try:
                daemon.link.reach(None if left is None else left / (len(daemons) - position))
            except UnavailableError:
                continue
            except Error as error:
                refusals.append(error)
            else:
                return
        raise refusals[0] if refusals else self._nobody()

    def run(self, need: Need, timeout: float | None, job: Callable[[Task], T]) -> T:
        deadline, retry, again = Deadline(timeout), Retry(self._retry_for), False
        while True:
            task = self.choose(need, deadline, again=again)
            try:
                return job(task)
            except NotFoundError as error:
                _name_the_missing(error, need.stored, Task(task.daemon, deadline))
                raise
            except UnavailableError as error:
                if not is_busy(error):
                    _rest(task.daemon)
                pause = retry.pause_after(error, deadline.time_left())
                if pause is None:
                    if retry.fault is not None:
                        raise retry.fault from None
                    if need.stored and error.reason is None:
                        raise NotFoundError(
                            f"lost {_the_arrays(need.stored)}: {task.daemon.link.address} no "
                            "longer answers; upload again"
                        ) from error
                    raise
            self.roster.life.ended.wait(pause)
            again = True

    def choose(self, need: Need, deadline: Deadline, *, again: bool = False) -> Task:
        """A try of such a job, on the daemon where it belongs."""
        self.roster.life.check()
        if need.stored:
            return Task(self._holder(need.stored, deadline), deadline)
        self.roster.refresh(_URGENT_LOOK_UP_SECONDS if again else _LOOK_UP_SECONDS)
        daemon = self._sharer(need)
        # The pool cannot be told to keep away from a daemon that has just failed.
        if daemon is None and need.kind in ("any", "once") and not again and not self.roster.host:
            daemon = self.roster.pool
        near = need.kind == "near" or (self.roster.host is not None and not again)
        untried = len(self.roster)
        while daemon is None:
            daemon = self._at_home() if need.kind == "home" else self.roster.next(near=near)
            untried -= 1
            doubtful = again or need.kind == "once" or not daemon.reached
            if untried > 0 and doubtful and not _says_it_serves(daemon, deadline):
                self._pass_over(daemon)
                daemon = None
        return Task(daemon, deadline)

    def ask_each(self, deadline: Deadline, ask: Callable[[Task], T]) -> Iterator[T]:
        """The answer of each daemon that gives one. Unavailable only if none does."""
        self.roster.life.check()
        self.roster.refresh_now(_URGENT_LOOK_UP_SECONDS)
        daemons, answered = self.roster.all(), False
        if len(daemons) == 1:
            yield ask(Task(daemons[0], deadline))
            return
        for daemon in daemons:
            with contextlib.suppress(UnavailableError):
                if _says_it_serves(daemon, deadline) is not None:
                    yield ask(Task(daemon, deadline))
                    answered = True
        if not answered:
            raise self._nobody()

    def find(self, handle: str, deadline: Deadline) -> Held:
        """The stored array with this handle, not owned."""

        def ask(task: Task) -> list[Held]:
            try:
                return task.listed(handle)
            except NotFoundError:
                task.daemon.check_leads_to_one(task, afresh=True)
                if len(self.roster) == 1:
                    raise
                return []

        for found in filter(None, self.ask_each(deadline, ask)):
            return found[0]
        raise NotFoundError(
            f"no daemon that answers at {' or '.join(self.roster.names)} has the stored array "
            f"{handle}; upload it again"
        )

    def _holder(self, stored: Sequence[Held], deadline: Deadline) -> Daemon:
        def place(held: Held) -> Daemon:
            if held.daemon.link.life is self.roster.life:
                return held.daemon
            lone = len(self.roster) == 1
            return self.roster.next() if lone else self.find(held.handle, deadline).daemon

        first = place(stored[0])
        for held in stored[1:]:
            if (other := place(held)).link.address != first.link.address:
                raise InvalidArgumentError(
                    f"{_the_arrays([stored[0], held])} are on two daemons, {first.link.address} "
                    f"and {other.link.address}; store both through one client"
                )
        return first

    def _sharer(self, need: Need) -> Daemon | None:
        if need.memory and need.kind != "home" and len(self.roster) > 1:
            for daemon in self.roster.in_use():
                if daemon.awake and any(daemon.regions.span_of(x) is not None for x in need.memory):
                    return daemon
        return None

    def _at_home(self) -> Daemon:
        with self._choosing_home:
            if self._home is None or self._home not in self.roster.in_use():
                self._home = self.roster.next(near=True)
            return self._home

    def _pass_over(self, daemon: Daemon) -> None:
        _rest(daemon)
        with self._choosing_home:
            if self._home is daemon:
                self._home = None

    def _nobody(self) -> Error:
        return UnavailableError(f"no daemon answers at {' or '.join(self.roster.names)}")


def _rest(daemon: Daemon) -> None:
    daemon.reached = False
    daemon.rests_until = time.monotonic() + _REST_SECONDS


def _says_it_serves(daemon: Daemon, deadline: Deadline) -> bool | None:
    """None if it does not answer soon."""
    left = deadline.time_left()
    try:
        daemon.reached = daemon.link.reach(
            _CONNECT_SECONDS if left is None else min(left, _CONNECT_SECONDS)
        )
    except Error:
        return None
    return daemon.reached


def _the_arrays(stored: Sequence[Held]) -> str:
    handles = ", ".join(each.handle for each in stored)
    return f"the stored array{'s' if len(stored) > 1 else ''} {handles}"


def _name_the_missing(error: NotFoundError, stored: Sequence[Held], task: Task) -> None:
    """The daemon names no handle, as its errors go to its log."""

    def missing(held: Held) -> bool:
        try:
            task.call("ListArrays", message("ListArraysRequest", handle=held.handle))
        except Error as refusal:
            return isinstance(refusal, NotFoundError)
        return False

    task.daemon.check_leads_to_one(task, afresh=True)
    if lost := list(filter(missing, stored)):
        error.args = (f"{_the_arrays(lost)}: {error}",)
