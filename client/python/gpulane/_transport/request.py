"""One call's plan and options, and the RunRequest that they become."""

from collections.abc import Collection
from dataclasses import dataclass, field

from gpulane._expr.plan import FlowInput, Input, Plan
from gpulane._fleet.daemon import RemoteArray
from gpulane._rpc import revisions
from gpulane._rpc.arrays import Array, ArrayRef, array_fields, encode_dtype
from gpulane._rpc.contract import Message, message
from gpulane._transport.options import Options
from gpulane._transport.results import Results

# An array of up to this size goes in the request itself, whatever the transport.
INLINE_BYTES = 16 << 10

UNKNOWN_ROWS = -1


@dataclass
class Request:
    """It is not changed once it is made, so that every attempt and transport can send it."""

    plan: Plan
    options: Options
    results: Results
    # Where inputs and `out` lie in regions, if they are to be used in place.
    spans: dict[str, Message] = field(default_factory=dict)
    out_span: Message | None = None
    # The RunRequest, less the inputs' elements and all else that depends on the transport.
    outline: Message = field(init=False)
    requirement: revisions.Requirement = field(init=False)

    def __post_init__(self) -> None:
        options = message(
            "Options", device=self.options.device, timeline=bool(self.options.timeline)
        )
        if self.options.expiry is not None:
            options.store.CopyFrom(message("Store", expiry_seconds=self.options.expiry))
        outputs = list(dict.fromkeys(self.plan.outputs))
        self.outline = message(
            "RunRequest", steps=self.plan.steps, outputs=outputs, options=options
        )
        for name, value in self.plan.inputs.items():
            self.outline.inputs.add(name=name, array=_input_fields(value))
        self.requirement = revisions.CONTRACT.needed_by(self.outline)

    @property
    def in_place(self) -> bool:
        return bool(self.spans) or self.out_span is not None

    def stored(self) -> list[RemoteArray]:
        """The inputs that are stored."""
        return [each for each in self.plan.inputs.values() if isinstance(each, RemoteArray)]

    def to_send(self) -> dict[str, Array]:
        """The inputs on this host that are not used in place."""
        return {name: x for name, x in self.plan.host_arrays().items() if name not in self.spans}

    def bytes_to_send(self) -> int:
        return sum(x.nbytes for x in self.to_send().values())

    def large(self) -> dict[str, Array]:
        """Those of `to_send` that a stream or the store would not put in the request itself."""
        return {name: x for name, x in self.to_send().items() if x.nbytes > INLINE_BYTES}

    def to_message(self, *, following: Collection[str] = (), max_reply_bytes: int = 0) -> Message:
        """The RunRequest. The inputs that are `following` are left without their elements."""
        whole = message("RunRequest")
        whole.CopyFrom(self.outline)
        whole.options.max_reply_bytes = max_reply_bytes
        if self.out_span is not None:
            whole.options.output_region.CopyFrom(self.out_span)
        on_host = self.plan.host_arrays()
        for each in whole.inputs:
            if each.name in self.spans:
                each.array.region.CopyFrom(self.spans[each.name])
            elif each.name in on_host and each.name not in following:
                each.array.data = on_host[each.name].tobytes()
        return whole


def _input_fields(value: Input) -> dict[str, object]:
    if isinstance(value, ArrayRef):
        return {"handle": value.handle}
    if isinstance(value, FlowInput):
        return {"dtype": encode_dtype(value.dtype), "shape": (UNKNOWN_ROWS, *value.row)}
    return array_fields(value.array) | {"weak": value.weak}
