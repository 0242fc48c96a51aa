"""One call's plan and options, and the RunRequest that they become."""

import functools
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace

from gpulane._expr.graph import FlowInput, GpuInput, HostArray
from gpulane._expr.plan import Outline, Plan
from gpulane._fleet.daemon import Daemon, RemoteArray
from gpulane._rpc import revisions, wire
from gpulane._rpc.arrays import Array, ArrayRef, Dtype, Shape, bytes_of, encode_dtype
from gpulane._rpc.contract import message
from gpulane._rpc.local_socket import Span
from gpulane._transport.options import Options
from gpulane._transport.results import Results

# An array of up to this size goes in the request itself, whatever the transport.
INLINE_BYTES = 16 << 10

UNKNOWN_ROWS = -1


@dataclass(slots=True)
class Request:
    """It is not changed once it is made, so that every attempt and transport can send it."""

    plan: Plan
    options: Options
    results: Results
    # Where inputs and `out` lie in regions, if they are to be used in place.
    spans: dict[str, Span] = field(default_factory=dict)
    out_span: Span | None = None
    # That is in a device's memory, and all outputs fit it.
    out_on_device: bool = False
    # If any of them is: waits for this process's work on the GPU. Call it just before sending.
    await_gpu: Callable[[], None] | None = None

    requirement: revisions.Requirement = field(init=False)
    # The inputs that are stored, and their size.
    stored: list[RemoteArray] = field(init=False)
    stored_bytes: int = field(init=False)
    # The inputs on this process's GPUs.
    tensors: dict[str, GpuInput] = field(init=False)
    # The inputs on this host that are not used in place, and their size.
    to_send: dict[str, Array] = field(init=False)
    bytes_to_send: int = field(init=False)
    # Those of them that a stream or the store would not put in the request itself.
    large: dict[str, Array] = field(init=False)

    def __post_init__(self) -> None:
        self.stored, self.tensors, self.to_send, self.large = [], {}, {}, {}
        self.stored_bytes = self.bytes_to_send = 0
        dtypes = []
        for name, value in self.plan.inputs.items():
            if isinstance(value, RemoteArray):
                self.stored.append(value)
                self.stored_bytes += value.nbytes
            elif not isinstance(value, HostArray):
                dtypes.append(value.dtype)
                if isinstance(value, GpuInput):
                    self.tensors[name] = value
            else:
                dtypes.append((x := value.array).dtype)
                if name not in self.spans:
                    self.to_send[name] = x
                    self.bytes_to_send += x.nbytes
                    if x.nbytes > INLINE_BYTES:
                        self.large[name] = x
        self.requirement = _requirement(self.plan.outline, *dtypes)

    @property
    def in_place(self) -> bool:
        return bool(self.spans) or self.out_span is not None

    @property
    def to_store(self) -> tuple[str, ...]:
        """The outputs that stay on the device."""
        options = self.options
        return () if options.expiry is None else self.plan.outline.outputs[options.fetched :]

    def in_regions_of(self, daemon: Daemon) -> "Request":
        """The same, but with the arrays that lie in that daemon's regions used in place."""
        if not daemon.regions.in_use:
            return self
        span_of, out = daemon.regions.span_of, self.options.out
        spans = {name: span for name, x in self.large.items() if (span := span_of(x)) is not None}
        return replace(self, spans=spans, out_span=None if out is None else span_of(out))

    def encode(
        self,
        *,
        following: Collection[str] = (),
        spans: Mapping[str, Span] | None = None,
        out_span: Span | None = None,
        max_reply_bytes: int = 0,
    ) -> list[wire.Part]:
        """The parts of the RunRequest.

        The inputs that are `following`, and tensors that lie in no region, are left without their
        elements. Copies of others may lie at `spans`, and `out_span` is room for the outputs.
        """
        options, parts = self.options, []
        for name, value in self.plan.inputs.items():
            widen = name in self.plan.widened
            if isinstance(value, FlowInput):
                parts.append(_input(name, (value.dtype, (UNKNOWN_ROWS, *value.row), False), widen))
            elif isinstance(value, ArrayRef):
                handle = value.handle.encode()
                parts += _input(name, None, widen, "handle", len(handle)), handle
            else:
                x = value.array if isinstance(value, HostArray) else None
                spec = _spec_of(value)
                if span := self.spans.get(name) or (spans and spans.get(name)):
                    where = _span(span)
                    parts += _input(name, spec, widen, "region", len(where)), where
                elif x is None or name in following:
                    parts.append(_input(name, spec, widen))
                else:
                    data: wire.Part = x.tobytes() if x.nbytes <= INLINE_BYTES else bytes_of(x).data
                    parts += _input(name, spec, widen, "data", x.nbytes), data
        where_to = self.out_span or out_span
        # No names stand for all.
        names = self.to_store if options.fetched else ()
        store = None if options.expiry is None else (options.expiry, names)
        chosen = _options(options.device, bool(options.timeline), store, where_to, max_reply_bytes)
        return [*parts, self.plan.outline.encoded, chosen]

    def to_bytes(self, *, following: Collection[str] = (), max_reply_bytes: int = 0) -> bytes:
        return b"".join(self.encode(following=following, max_reply_bytes=max_reply_bytes))

    def to_header(self, *, following: Collection[str] = ()) -> bytes:
        """The first message of a stream or a flow."""
        return b"".join(wire.nested("RunStreamRequest", "header", self.encode(following=following)))


def _spec_of(x: HostArray | GpuInput) -> tuple[Dtype, Shape, bool]:
    if isinstance(x, HostArray):
        return x.array.dtype, x.array.shape, x.weak
    return x.dtype, x.shape, False


@functools.lru_cache(maxsize=1024)
def _requirement(outline: Outline, *dtypes: Dtype) -> revisions.Requirement:
    inputs = [{"array": {"dtype": encode_dtype(each)}} for each in dtypes]
    whole = message("RunRequest", inputs=inputs)
    whole.MergeFromString(outline.encoded)
    return revisions.CONTRACT.needed_by(whole)


@functools.lru_cache(maxsize=1024)
def _input(
    name: str, spec: tuple[Dtype, Shape, bool] | None, widen: bool, last: str = "", length: int = 0
) -> bytes:
    """One of RunRequest.inputs, up to the bytes of its array's `last` field if it has one."""
    described = message("Array", widen=widen)
    if spec is not None:
        dtype, shape, weak = spec
        described.MergeFrom(message("Array", dtype=encode_dtype(dtype), shape=shape, weak=weak))
    array = described.SerializeToString()
    array += wire.prefix("Array", last, length) if last else b""
    named: bytes = message("NamedArray", name=name).SerializeToString()
    named += wire.prefix("NamedArray", "array", len(array) + length) + array
    return wire.prefix("RunRequest", "inputs", len(named) + length) + named


@functools.lru_cache(maxsize=1024)
def _span(span: Span) -> bytes:
    return bytes(message("RegionSpan", **span._asdict()).SerializeToString())


@functools.lru_cache(maxsize=1024, typed=True)
def _options(
    device: int | None,
    timeline: bool,
    store: tuple[float, tuple[str, ...]] | None,
    out: Span | None,
    max_reply_bytes: int,
) -> bytes:
    options = message(
        "Options",
        device=device,
        timeline=timeline,
        store=store and message("Store", expiry_seconds=store[0], names=store[1]),
        output_region=out and out._asdict(),
        max_reply_bytes=max_reply_bytes,
    )
    return bytes(message("RunRequest", options=options).SerializeToString())
