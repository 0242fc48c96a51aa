"""One request on its way to the daemon, and the reply on its way back."""

from collections.abc import Collection
from dataclasses import dataclass, field

from gpulane._expr.plan import Flowing, Input, Plan
from gpulane._fleet.attempt import Task
from gpulane._fleet.deleter import Held
from gpulane._rpc.arrays import Array, Filler, bytes_of, describe, encode_dtype, spec_of
from gpulane._rpc.contract import Message, message
from gpulane._rpc.errors import malformed
from gpulane._transport.options import Options, Way
from gpulane._transport.results import Results

# An array of up to this size goes in the request itself, whatever the transport.
INLINE_BYTES = 16 << 10

UNKNOWN_ROWS = -1


@dataclass(frozen=True)
class Reply:
    outputs: dict[str, Array | Held]
    report: Message
    way: Way


@dataclass(frozen=True)
class Errand:
    task: Task
    results: Results
    plan: Plan
    options: Options
    # Where inputs and `out` lie in regions, if they are to be used in place.
    spans: dict[str, Message] = field(default_factory=dict)
    out_span: Message | None = None

    @property
    def in_place(self) -> bool:
        return bool(self.spans) or self.out_span is not None

    def travelling(self) -> dict[str, Array]:
        return {name: each for name, each in self.plan.given().items() if name not in self.spans}

    def large(self) -> dict[str, Array]:
        return {
            name: each for name, each in self.travelling().items() if each.nbytes > INLINE_BYTES
        }

    def request(self, *, following: Collection[str] = (), max_reply_bytes: int = 0) -> Message:
        """The RunRequest. The inputs that are `following` are left without their elements."""
        options = message(
            "Options",
            device=self.options.device,
            timeline=bool(self.options.timeline),
            output_region=self.out_span,
            max_reply_bytes=max_reply_bytes,
        )
        if self.options.expiry is not None:
            options.store.CopyFrom(message("Store", expiry_seconds=self.options.expiry))
        outputs = list(dict.fromkeys(self.plan.outputs))
        request = message("RunRequest", steps=self.plan.steps, outputs=outputs, options=options)
        for name, value in self.plan.inputs.items():
            request.inputs.add(name=name, array=self._describe(name, value, name in following))
        return request

    def _describe(self, name: str, value: Input, follows: bool) -> dict[str, object]:
        if isinstance(value, Held):
            return {"handle": value.handle}
        if isinstance(value, Flowing):
            return {"dtype": encode_dtype(value.dtype), "shape": (UNKNOWN_ROWS, *value.row)}
        fields = describe(value.array) | {"weak": value.weak}
        if name in self.spans:
            return fields | {"region": self.spans[name]}
        return fields if follows else fields | {"data": value.array.tobytes()}


class Collector:
    """Puts the outputs together, however they come."""

    def __init__(self, errand: Errand) -> None:
        self._errand = errand
        self._outputs: dict[str, Array | Held] = {}
        self._fillers: dict[str, Filler] = {}

    def begin(self, output: Message) -> None:
        sent = output.array
        if bool(sent.handle) != (self._errand.options.expiry is not None):
            raise malformed()
        if sent.handle:
            # Only the report tells the device.
            self._outputs[output.name] = self._errand.task.hold(sent, device=0)
            return
        array = self._errand.results.place(self._errand.options.out, *spec_of(sent))
        self._outputs[output.name] = array
        if not sent.HasField("region"):
            self._fillers[output.name] = Filler(bytes_of(array))
            self.append(output.name, sent.data)
        elif self._errand.out_span is None or sent.region != self._errand.out_span:
            raise malformed()

    def append(self, name: str, data: bytes) -> None:
        if name not in self._fillers:
            raise malformed()
        self._fillers[name].append(data)

    def finish(self, report: Message | None, way: Way) -> Reply:
        if report is None or self._outputs.keys() != set(self._errand.plan.outputs):
            raise malformed()
        for filler in self._fillers.values():
            filler.finish()
        for output in self._outputs.values():
            if isinstance(output, Held):
                output.device = report.device.index
        return Reply(self._outputs, report, "shared" if self._errand.in_place else way)
