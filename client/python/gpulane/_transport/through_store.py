"""The transports shared and parallel: store the inputs, run on them there, fetch the outputs."""

from dataclasses import replace

from gpulane._fleet.attempt import TEMPORARY_SECONDS
from gpulane._fleet.deleter import Held
from gpulane._transport.direct import run_unary
from gpulane._transport.options import Transport
from gpulane._transport.request import Errand, Reply
from gpulane._transport.transfer import Mover, open_mover


def run_through_store(errand: Errand, transport: Transport) -> Reply:
    def work() -> Reply:
        temporaries: list[Held] = []
        try:
            with open_mover(errand.task, transport) as mover:
                return _run(errand, mover, temporaries)
        finally:
            errand.task.discard(*temporaries)

    errand.task.daemon.check_leads_to_one(errand.task)
    return errand.task.supervise(work)


def _run(errand: Errand, mover: Mover, temporaries: list[Held]) -> Reply:
    options = errand.options
    inputs = dict(errand.plan.inputs)
    device = options.device
    if device is None:
        # The daemon would run the call beside the largest of these, and fetch the others.
        stored = [each for each in inputs.values() if isinstance(each, Held)]
        device = max(stored, key=lambda each: each.nbytes).device if stored else None
    for name, array in errand.large().items():
        held = inputs[name] = mover.put(array, device, TEMPORARY_SECONDS)
        temporaries.append(held)
        device = held.device

    there = replace(errand, plan=replace(errand.plan, inputs=inputs))
    if options.expiry is None and errand.out_span is None:
        there = replace(there, options=replace(options, expiry=TEMPORARY_SECONDS))
    reply = run_unary(there)
    for held in temporaries:
        held.release()

    if options.expiry is None:
        waiting = {name: each for name, each in reply.outputs.items() if isinstance(each, Held)}
        temporaries.extend(waiting.values())
        for name, held in waiting.items():
            array = reply.outputs[name] = errand.results.place(options.out, held.dtype, held.shape)
            mover.get(held, array)
    mover.add_timing_to(reply.report.timing)
    return replace(reply, way=mover.way)
