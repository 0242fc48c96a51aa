"""All that a client and its stored arrays have open to one daemon."""

import threading
from collections.abc import Callable, Sequence

from gpulane import _routing
from gpulane._arrays import Array, packed, spec_of
from gpulane._contract import Message, message
from gpulane._credentials import Credentials
from gpulane._errand import Errand
from gpulane._janitor import Held, Janitor
from gpulane._link import Link
from gpulane._mover import Mover, open_mover
from gpulane._options import Options, Transport, Way
from gpulane._plan import Value, plan_for
from gpulane._regions import Regions
from gpulane._results import Results
from gpulane._task import Task


class Latest(threading.local):
    """Of the calling thread's last call, if that succeeded: its Report message, and its way."""

    report: tuple[Message, Way] | None = None


class Session:
    """Safe from any thread."""

    def __init__(self, link: Link) -> None:
        self.link = link
        self.janitor = Janitor(link)
        self.regions = Regions()
        self._results = Results()
        self.latest = Latest()
        self._devices: dict[int, Message] = {}

    @staticmethod
    def open(address: str, credentials: Credentials, timeout: float | None) -> "Session":
        session = Session(Link(address, credentials))
        try:
            session.link.reach(session.task(timeout).time_left())
        except BaseException:
            session.close()
            raise
        return session

    def task(self, timeout: float | None) -> Task:
        return Task(self.link, self.janitor, timeout)

    def errand(self, values: Sequence[Value], options: Options) -> Errand:
        self.latest.report = None
        task = self.task(options.timeout)
        return Errand(task, self.regions, self._results, plan_for(values), options)

    def run(self, values: Sequence[Value], options: Options) -> list[Array | Held]:
        """The values are stored if the options have an expiry."""
        errand = self.errand(values, options)
        if options.expiry is None:
            reply = _routing.run(errand)
        else:
            reply = errand.task.supervise(lambda: _routing.run(errand))
        self.latest.report = reply.report, reply.way
        return [reply.outputs[name] for name in errand.plan.outputs]

    def put(self, array: Array, options: Options) -> Held:
        sent = packed(array)
        return self._move(
            sent.nbytes, options, lambda mover: mover.put(sent, options.device, options.expiry or 0)
        )

    def get(self, held: Held, options: Options) -> Array:
        array = self._results.place(options.out, held.dtype, held.shape)

        def fetch(mover: Mover) -> Held:
            mover.get(held, array)
            return held

        self._move(array.nbytes, options, fetch)
        return array

    def listed(self, handle: str | None, timeout: float | None) -> list[Held]:
        """The caller's stored arrays, or the one with this handle. None of them is owned."""
        task = self.task(timeout)
        self.janitor.catch_up()
        arrays = task.call("ListArrays", message("ListArraysRequest", handle=handle)).arrays
        return [Held(each.handle, *spec_of(each), each.device) for each in arrays]

    def close(self) -> None:
        try:
            self.janitor.delete_all()
        finally:
            self.link.close()
            self.regions.keep_windows(None)
            self._results.close()

    def _move(self, size: int, options: Options, move: Callable[[Mover], Held]) -> Held:
        self.latest.report = None
        task = self.task(options.timeout)

        def by(transport: Transport) -> tuple[Held, Message, Way]:
            with open_mover(task, self.regions, transport) as mover:
                held = move(mover)
            report = message("Report", device=self._device(task, held.device))
            mover.add_timing_to(report.timing)
            return held, report, mover.way

        held, report, way = task.supervise(
            lambda: _routing.move_stored(size, options.transport, by)
        )
        self.latest.report = report, way
        return held

    def _device(self, task: Task, index: int) -> Message | None:
        if index not in self._devices:
            listed = task.call("ListDevices", message("ListDevicesRequest")).devices
            self._devices = {each.device.index: each.device for each in listed}
        return self._devices.get(index)
