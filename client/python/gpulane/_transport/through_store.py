"""The transports shared and parallel: store the inputs, run on them there, fetch the outputs."""

from dataclasses import replace

from gpulane._fleet.attempt import TEMPORARY_SECONDS, Attempt
from gpulane._fleet.daemon import RemoteArray
from gpulane._transport.direct import Reply, run_unary
from gpulane._transport.options import Transport
from gpulane._transport.request import Request
from gpulane._transport.transfer import ArrayTransfer, open_transfer


def run_through_store(attempt: Attempt, request: Request, transport: Transport) -> Reply:
    def work() -> Reply:
        temporaries: list[RemoteArray] = []
        try:
            with open_transfer(attempt, transport, request.results.copier) as transfer:
                return _run(attempt, request, transfer, temporaries)
        finally:
            attempt.discard(*temporaries)

    attempt.daemon.check_single_daemon(attempt)
    return attempt.supervise(work)


def _run(
    attempt: Attempt, request: Request, transfer: ArrayTransfer, temporaries: list[RemoteArray]
) -> Reply:
    options = request.options
    inputs = dict(request.plan.inputs)
    device = options.device
    if device is None and (stored := request.stored):
        # The daemon would run the call beside the largest of these, and fetch the others.
        device = max(stored, key=lambda each: each.nbytes).device
    for name, array in request.large.items():
        remote = inputs[name] = transfer.put(array, device, TEMPORARY_SECONDS)
        temporaries.append(remote)
        device = remote.device

    plan = replace(request.plan, inputs=inputs)
    if options.expiry is None and request.out_span is None:
        options = replace(options, expiry=TEMPORARY_SECONDS)
    reply = run_unary(attempt, replace(request, plan=plan, options=replace(options, fetched=0)))
    for remote in temporaries:
        remote.release()

    waiting = {
        name: x
        for name, x in reply.outputs.items()
        if isinstance(x, RemoteArray) and name not in request.to_store
    }
    temporaries.extend(waiting.values())
    for name, remote in waiting.items():
        array = request.results.place(options.out, remote.dtype, remote.shape)
        transfer.get(remote, array)
        reply.outputs[name] = array
    transfer.add_timing_to(reply.report.timing)
    return replace(reply, transport="shared" if request.in_place else transfer.transport)
