"""The calls of a client and of its stored arrays, each as a job for the fleet."""

import threading
from collections.abc import Callable, Sequence

from gpulane._expr.plan import Value, plan_for
from gpulane._fleet.attempt import Deadline, Task
from gpulane._fleet.deleter import Held
from gpulane._fleet.fleet import Fleet, Need
from gpulane._rpc.arrays import Array, Bytes, packed
from gpulane._rpc.contract import Message, message
from gpulane._transport import routing as _routing
from gpulane._transport.options import Options, Transport, Way
from gpulane._transport.request import Errand, Reply
from gpulane._transport.results import Results
from gpulane._transport.transfer import Mover, open_mover


class Latest(threading.local):
    """Of the calling thread's last call, if that succeeded: its Report message, and its way."""

    report: tuple[Message, Way] | None = None


class Session:
    """Safe from any thread."""

    def __init__(self, fleet: Fleet, timeout: float | None) -> None:
        self.fleet = fleet
        self.latest = Latest()
        self._results = Results()
        try:
            fleet.reach(Deadline(timeout))
        except BaseException:
            self.close()
            raise

    def errand(self, values: Sequence[Value], options: Options) -> Errand:
        """For a flow, which has one try."""
        self.latest.report = None
        plan = plan_for(values)
        need = Need("once", _routing.need_of(plan, options).stored)
        return Errand(
            self.fleet.choose(need, Deadline(options.timeout)), self._results, plan, options
        )

    def run(self, values: Sequence[Value], options: Options) -> list[Array | Held]:
        """The values are stored if the options have an expiry."""
        self.latest.report = None
        plan = plan_for(values)

        def job(task: Task) -> Reply:
            errand = Errand(task, self._results, plan, options)
            if options.expiry is None:
                return _routing.run(errand)
            task.daemon.check_leads_to_one(task)
            return task.supervise(lambda: _routing.run(errand))

        reply = self.fleet.run(_routing.need_of(plan, options), options.timeout, job)
        self.latest.report = reply.report, reply.way
        return [reply.outputs[name] for name in plan.outputs]

    def put(self, array: Array, options: Options) -> Held:
        sent = packed(array)

        def send(mover: Mover) -> Held:
            return mover.put(sent, options.device, options.expiry or 0)

        return self._move(Need("home"), sent.nbytes, options, send)

    def get(self, held: Held, options: Options) -> Array:
        array = self._results.place(options.out, held.dtype, held.shape)

        def fetch(mover: Mover) -> Held:
            mover.get(held, array)
            return held

        self._move(Need(stored=[held]), array.nbytes, options, fetch)
        return array

    def listed(self, timeout: float | None) -> list[Held]:
        def ask(task: Task) -> list[Held]:
            task.daemon.check_leads_to_one(task)
            return task.listed(None)

        return [held for some in self.fleet.ask_each(Deadline(timeout), ask) for held in some]

    def allocate(self, size: int, timeout: float | None) -> Bytes:
        def job(task: Task) -> Bytes:
            task.daemon.check_leads_to_one(task)
            return task.daemon.regions.allocate(task, size)

        return self.fleet.run(Need("home"), timeout, job)

    def close(self) -> None:
        try:
            self.fleet.roster.close()
        finally:
            self._results.close()

    def _move(self, need: Need, size: int, options: Options, move: Callable[[Mover], Held]) -> Held:
        self.latest.report = None

        def job(task: Task) -> tuple[Held, Message, Way]:
            def by(transport: Transport) -> tuple[Held, Message, Way]:
                with open_mover(task, transport) as mover:
                    held = move(mover)
                report = message("Report", device=task.daemon.device(task, held.device))
                mover.add_timing_to(report.timing)
                return held, report, mover.way

            task.daemon.check_leads_to_one(task)
            return task.supervise(lambda: _routing.move_stored(size, options.transport, by))

        held, report, way = self.fleet.run(need, options.timeout, job)
        self.latest.report = report, way
        return held
