"""Runs a request whose inputs or results are tensors on one of this process's GPUs.

If the daemon has that GPU too, they pass through regions in its memory: the transport "device".
Otherwise they are copied to the host and back, around an ordinary call.
"""

import contextlib
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, cast

from gpulane._expr.graph import GpuInput, HostArray, Input
from gpulane._fleet.attempt import Attempt, Deadline
from gpulane._fleet.device_regions import Block
from gpulane._fleet.fleet import Affinity, Fleet
from gpulane._gpu import strided
from gpulane._gpu.device_array import DeviceArray, copy_and_wait, download, upload
from gpulane._gpu.driver import Gpu, gpu_at, gpu_with
from gpulane._gpu.tensor import Tensor
from gpulane._rpc.arrays import Dtype, Shape, spec_of
from gpulane._rpc.errors import (
    DENIALS,
    NO_ROOM,
    Error,
    FailedPreconditionError,
    InvalidArgumentError,
    raise_alone,
)
from gpulane._rpc.revisions import Requirement
from gpulane._transport.describe import describe_on
from gpulane._transport.direct import InRegion, Reply, run_stream
from gpulane._transport.exchange import run_if_exchanged
from gpulane._transport.request import Request
from gpulane._transport.results import check_fits

_DEVICE_REGIONS = Requirement(2, "Sharing a GPU's memory")
# The daemon begins each output at a multiple of this.
_OUTPUT_ALIGNMENT = 64
_MAX_KNOWN_OUTPUTS = 1024


class _NotSharedError(Exception):
    """The call has not begun, because this daemon cannot share the GPU's memory now."""

    def __init__(self, why: Error) -> None:
        super().__init__(why)
        self.why = why


class _Outputs(NamedTuple):
    """What the daemon plans for a request."""

    # Of them all, at most.
    size: int
    # The first one's type and shape, unless those depend on the data.
    first: tuple[Dtype, Shape] | None


def run(fleet: Fleet, request: Request, run_on_host: Callable[[Request], list[Any]]) -> list[Any]:
    """As `routing.run`, with a DeviceArray for each result that is to be on the GPU."""
    options, deadline = request.options, Deadline(request.options.timeout)
    try:
        if options.transport not in ("auto", "device"):
            raise _NotSharedError(Error(f"the transport is {options.transport}"))
        affinity = Affinity("storage", request.stored)
        results = fleet.run(affinity, options.timeout, lambda attempt: _share(attempt, request))
    except _NotSharedError as refusal:
        why = refusal.why
    else:
        return results
    if options.transport == "device":
        raise_alone(why)

    results = run_on_host(on_host(request, timeout=deadline.time_left()))
    last_call = request.results.last_call
    last_call.report = last_call.report and (*last_call.report[:2], str(why))
    if not _stays_on_gpu(request):
        return results
    tensors = [upload(each, _ordinals(request)[0]) for each in results]
    return _delivered(tensors, options.out_tensor)


def on_host(request: Request, **changes: Any) -> Request:
    """The same request, with a copy on the host of each input that is on a GPU."""
    inputs: dict[str, Input] = {
        name: HostArray(download(x.tensor), widen=x.widen) if isinstance(x, GpuInput) else x
        for name, x in request.plan.inputs.items()
    }
    options = replace(request.options, out_tensor=None, ordinal=None, **changes)
    return Request(replace(request.plan, inputs=inputs), options, request.results)


def zeros(
    fleet: Fleet, dtype: Dtype, shape: Shape, device: int, timeout: float | None
) -> DeviceArray:
    """As `Client.device_zeros`."""

    def job(attempt: Attempt) -> DeviceArray:
        _check_may_share(attempt)
        gpu = _gpu_of(attempt, device)
        tensor = Tensor.packed(gpu.ordinal, 0, dtype, shape, None)
        block = attempt.daemon.device_regions.take(attempt, gpu, device, tensor.nbytes)
        with gpu as cuda:
            cuda.cuCtxSynchronize()
            cuda.cuMemsetD8_v2(block.address, 0, max(tensor.nbytes, 1))
            cuda.cuCtxSynchronize()
        return DeviceArray(replace(tensor, address=block.address, owner=block))

    return fleet.run(Affinity("storage"), timeout, job)


def _stays_on_gpu(request: Request) -> bool:
    options = request.options
    if options.expiry is not None or options.out is not None:
        return False
    return options.asks_for_gpu or not all(x.converts for x in request.tensors.values())


def _ordinals(request: Request) -> list[int]:
    """The GPUs that the request's tensors are on. The first is the one for its results."""
    options = request.options
    named = [options.out_tensor.ordinal if options.out_tensor else None, options.ordinal]
    named += [x.tensor.ordinal for x in request.tensors.values()]
    return [each for each in dict.fromkeys(named) if each is not None]


def _delivered(results: Sequence[Tensor], out: Tensor | None) -> list[DeviceArray]:
    if out is None:
        return [*map(DeviceArray, results)]
    [result] = results
    check_fits(out, result.dtype, result.shape)
    if result.address != out.address:
        copy_and_wait(out, result)
    return [DeviceArray(out)]


@contextlib.contextmanager
def _unless_refused() -> Iterator[None]:
    try:
        yield
    except Error as error:
        if error.code not in ("RESOURCE_EXHAUSTED", *DENIALS):
            raise
        # The traceback would keep the blocks that have been taken so far.
        raise _NotSharedError(error.with_traceback(None)) from None


def _check_may_share(attempt: Attempt) -> None:
    attempt.daemon.check_revision(attempt, _DEVICE_REGIONS)
    attempt.daemon.check_single_daemon(attempt)


def _gpu_of(attempt: Attempt, device: int) -> Gpu:
    if (known := attempt.daemon.device(attempt, device)) is None:
        raise InvalidArgumentError(f"device is {device} but the daemon has no such device")
    if not known.uuid:
        raise FailedPreconditionError("the daemon's device is no GPU")
    if (gpu := gpu_with(known.uuid)) is None:
        raise FailedPreconditionError(f"this process does not see the daemon's GPU, {known.uuid}")
    return gpu


def _choose_device(attempt: Attempt, request: Request) -> tuple[Gpu, int]:
    """The GPU, and the index of the daemon's device on it."""
    _check_may_share(attempt)
    attempt.daemon.check_revision(attempt, request.requirement)
    named, ordinals = request.options.device, _ordinals(request)
    preferred = [each.device for each in request.stored] if named is None else [named]
    if not ordinals:
        device = next(iter(preferred), 0)
        return _gpu_of(attempt, device), device
    if len(ordinals) > 1:
        raise FailedPreconditionError("the tensors are on several GPUs")
    gpu, devices = gpu_at(ordinals[0]), attempt.daemon.devices
    for device in [*preferred, *devices] if named is None else preferred:
        if device in devices and devices[device].uuid == gpu.uuid:
            return gpu, device
    if not any(each.uuid for each in devices.values()):
        raise FailedPreconditionError("the daemon's device is no GPU")
    raise FailedPreconditionError(f"the daemon's device is not the tensor's GPU, {gpu.uuid}")


def _planned_outputs(attempt: Attempt, request: Request) -> _Outputs:
    """A loop asks the daemon once."""
    plan, known = request.plan, attempt.daemon.planned_outputs
    inputs: list[Hashable] = []
    for x in plan.inputs.values():
        # The value of a weak number can decide a type.
        weak = x.array.tobytes() if isinstance(x, HostArray) and x.weak else None
        array = x.array if isinstance(x, HostArray) else cast("GpuInput", x)
        inputs.append((array.dtype, array.shape, weak))
    key = plan.outline, plan.widened, *inputs
    if (outputs := known.get(key)) is None:
        described = describe_on(attempt, request).outputs
        sizes = [Tensor.packed(0, 0, *spec_of(each), None).nbytes for each in described]
        size = sum(-(-each // _OUTPUT_ALIGNMENT) * _OUTPUT_ALIGNMENT for each in sizes)
        if len(known) >= _MAX_KNOWN_OUTPUTS:
            known.clear()
        first = None if described[0].bounded else spec_of(described[0])
        outputs = known[key] = _Outputs(size, first)
    return cast("_Outputs", outputs)


class _Layout:
    """Where a request's tensors and its results lie in the daemon's regions."""

    def __init__(self, attempt: Attempt, request: Request) -> None:
        self.gpu, self._device = _choose_device(attempt, request)
        self._attempt, self._request = attempt, request
        self._regions = attempt.daemon.device_regions
        self.inputs: dict[str, Block] = {}
        self.output: Block | None = None
        self._output_bytes = 0

    def place_inputs(self) -> None:
        """Queues the copies of those that lie elsewhere on the GPU."""
        copies = []
        for name, each in self._request.tensors.items():
            x = each.tensor
            if (block := self._regions.find(x, self._device)) is None:
                block = self._take(x.nbytes)
                copies.append((Tensor.packed(x.ordinal, block.address, x.dtype, x.shape, block), x))
            self.inputs[name] = block
        if copies:
            # For what computes the inputs, and for what still reads the blocks' earlier contents.
            self.gpu.synchronize()
        for place, x in copies:
            strided.copy(place, x)

    def place_outputs(self) -> None:
        request = self._request
        planned, out = _planned_outputs(self._attempt, request), request.options.out_tensor
        if out is not None and planned.first is not None:
            check_fits(out, *planned.first)
            if not any(_overlap(out, x.tensor) for x in request.tensors.values()):
                self.output, self._output_bytes = self._regions.find(out, self._device), out.nbytes
        if self.output is None:
            self.output, self._output_bytes = self._take(planned.size), planned.size

    def placed_request(self) -> Request:
        request = self._request.in_regions_of(self._attempt.daemon)
        spans = {
            name: self.inputs[name].span(x.tensor.nbytes) for name, x in request.tensors.items()
        }
        return Request(
            request.plan,
            replace(request.options, device=self._device, transport="auto"),
            request.results,
            request.spans | spans,
            self.output.span(self._output_bytes) if self.output else request.out_span,
            out_on_device=self.output is not None,
            await_gpu=self.gpu.synchronize,
        )

    def _take(self, size: int) -> Block:
        return self._regions.take(self._attempt, self.gpu, self._device, size)


def _overlap(a: Tensor, b: Tensor) -> bool:
    """If both are packed. One that is not is copied anyway."""
    return a.address < b.address + b.nbytes and b.address < a.address + a.nbytes


def _share(attempt: Attempt, request: Request) -> list[Any]:
    with _unless_refused():
        layout = _Layout(attempt, request)
        # First, so that the GPU copies them while the rest is prepared.
        layout.place_inputs()
        if _stays_on_gpu(request):
            layout.place_outputs()
    try:
        reply = _send(attempt, layout.placed_request())
    except BaseException as error:
        if isinstance(error, Error) and error.reason in NO_ROOM:
            raise _NotSharedError(error.with_traceback(None)) from None
        # Only an answer of the daemon's own tells that it is done with the memory.
        if layout.output and not (isinstance(error, Error) and error.request_id):
            layout.output.region.retired = True
        raise
    request.results.last_call.report = reply.report, "device"
    if (block := layout.output) is None:
        return reply.in_order(request)
    tensors = [
        Tensor.packed(layout.gpu.ordinal, block.region.address + span.offset, dtype, shape, block)
        for dtype, shape, span in cast("list[InRegion]", reply.in_order(request))
    ]
    return _delivered(tensors, request.options.out_tensor)


def _send(attempt: Attempt, request: Request) -> Reply:
    if reply := run_if_exchanged(attempt, request):
        return reply
    cast("Callable[[], None]", request.await_gpu)()
    return attempt.supervise(lambda: run_stream(attempt, request))
