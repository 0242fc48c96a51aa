"""Translates the graph behind a chain into the steps of one request."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from gpulane._expr.graph import GpuInput, HostArray, Input, Result, Step, Value, steps_behind
from gpulane._rpc.arrays import Array, Dtype, address_of, encode_dtype, packed
from gpulane._rpc.contract import Message, message
from gpulane._rpc.halves import FLOAT32


@dataclass(frozen=True, eq=False)
class Outline:
    """What is the same in all requests for graphs that differ only in their inputs."""

    # A RunRequest of the steps and the outputs.
    encoded: bytes
    # One name for each value that was asked for, so a name may come twice.
    outputs: tuple[str, ...]
    # The values that a step needs whole, such as a mask, and which so cannot flow.
    whole: frozenset[str] = frozenset()


@dataclass(slots=True)
class Plan:
    """A request, before it is known how its arrays travel. Those on this host are packed."""

    inputs: dict[str, Input]
    outline: Outline
    # The inputs that the device is to widen. They keep their names if they are stored on the way.
    widened: frozenset[str] = frozenset()

    def widened_on_host(self) -> Plan:
        """The same, but with float32 in place of the inputs that the device was to widen."""
        inputs = dict(self.inputs)
        for name, each in self.inputs.items():
            if isinstance(each, HostArray) and each.widen:
                inputs[name] = HostArray(each.array.astype(FLOAT32))
        return Plan(inputs, self.outline)

    def host_arrays(self) -> dict[str, Array]:
        return {
            name: each.array for name, each in self.inputs.items() if isinstance(each, HostArray)
        }


def plan_for(
    values: Sequence[Value], pack: Callable[[Array], Array] = packed, *, distinct: bool = False
) -> Plan:
    """Each array goes through `pack` and is sent once, and steps that are alike run once.

    With `distinct`, a value that is asked for again is copied, so that no two outputs are one.
    """
    tracer = _Tracer(pack)
    outputs: list[_Output] = []
    for value in values:
        # The daemon cannot store an input again as an output, and one of 0.1 needs a step.
        result = value if isinstance(value, Result) else _copy_of(value)
        while (output := tracer.output(result)) in outputs and distinct:
            result = _copy_of(result)
        outputs.append(output)
    return Plan(tracer.inputs, _outline(tuple(tracer.steps), tuple(outputs)), tracer.widened)


def plan_to_move(value: Input) -> Plan:
    """The plan of no steps, which stores an array or fetches a stored one."""
    return Plan({"input": value}, _NO_STEPS)


_NO_STEPS = Outline(message("RunRequest", outputs=["input"]).SerializeToString(), ("input",))


def _copy_of(value: Value) -> Result:
    return Result(Step("copy", b"", value))


class _Number(NamedTuple):
    """It goes in its step, and so does not count against the limit on inputs."""

    dtype: Dtype
    data: bytes
    weak: bool


# The position of a step, and the name of its result.
_Output: TypeAlias = tuple[int, str]
# Or else the name of an input.
_Reference: TypeAlias = str | _Output
# A step's operation, settings, source and operands.
_Traced: TypeAlias = tuple[
    str, bytes, _Reference | None, tuple[tuple[str, _Reference | _Number], ...]
]


class _Tracer:
    """Separates a graph into its inputs and its steps, which are then plain tuples."""

    __slots__ = ("_first", "_names", "_pack", "_positions", "inputs", "steps", "widened")

    def __init__(self, pack: Callable[[Array], Array]) -> None:
        self.inputs: dict[str, Input] = {}
        # With their positions.
        self.steps: dict[_Traced, int] = {}
        self.widened: frozenset[str] = frozenset()
        self._pack = pack
        self._first: Input | None = None
        self._names: dict[Hashable, str] = {}
        self._positions: dict[Step, int] = {}

    def output(self, result: Result) -> _Output:
        """Adds the steps that make it."""
        for step in steps_behind([result.step], self._positions):
            self._add(step)
        return self._positions[result.step], result.name

    def _add(self, step: Step) -> None:
        source = None if step.source is None else self._reference(step.source)
        operands = tuple(map(self._operand, step.operands))
        traced = step.operation, step.settings, source, operands
        self._positions[step] = self.steps.setdefault(traced, len(self.steps))

    def _operand(self, operand: tuple[str, Value]) -> tuple[str, _Reference | _Number]:
        where, value = operand
        if isinstance(value, HostArray) and value.array.ndim == 0:
            number = value.array.astype(FLOAT32) if value.widen else packed(value.array)
            return where, _Number(number.dtype, number.tobytes(), value.weak)
        return where, self._reference(value)

    def _reference(self, value: Value) -> _Reference:
        if isinstance(value, Result):
            return self._positions[value.step], value.name
        if value is self._first:
            return "input"
        if self._first is None:
            # Most requests have no other, and finding an array's address takes time.
            self._first, name = value, "input"
        else:
            if not self._names:
                self._names[_identity_of(self._first)] = "input"
            name = self._names.setdefault(_identity_of(value), f"input{len(self.inputs)}")
            if name in self.inputs:
                return name
        self.inputs[name] = value
        if isinstance(value, HostArray) and (array := self._pack(value.array)) is not value.array:
            self.inputs[name] = HostArray(array, value.weak, value.widen)
        if isinstance(value, HostArray | GpuInput) and value.widen:
            self.widened |= {name}
        return name


def _identity_of(value: Input) -> Hashable:
    """The same for two that are one array."""
    if isinstance(value, GpuInput):
        t = value.tensor
        return t.address, t.shape, t.dtype, t.strides, value.widen
    if not isinstance(value, HostArray):
        return value
    x = value.array
    return address_of(x), x.shape, x.dtype, x.strides, value.weak, value.widen


_REPEATED_FIELDS = {"operands", "factors"}
_WHOLE_FIELDS = {"mask", "second_mask", "factors", "taps", "segments.window", "state"}


@functools.lru_cache(maxsize=1024)
def _outline(traced: tuple[_Traced, ...], outputs: tuple[_Output, ...]) -> Outline:
    request, whole = message("RunRequest"), set()
    # For each step, the results that something reads.
    needed: list[set[str]] = [set() for _ in traced]

    def name_of(reference: _Reference) -> str:
        if isinstance(reference, str):
            return reference
        position, name = reference
        needed[position].add(name)
        return f"{name}{position}"

    for operation, settings, source, operands in traced:
        step = request.steps.add(input=None if source is None else name_of(source))
        fields = getattr(step, operation)
        fields.SetInParent()
        fields.MergeFromString(settings)
        for where, operand in operands:
            field = operator.attrgetter(where)(fields)
            array = field.add() if where in _REPEATED_FIELDS else field
            if isinstance(operand, _Number):
                array.dtype = encode_dtype(operand.dtype)
                array.data, array.weak = operand.data, operand.weak
            else:
                array.ref = name_of(operand)
            if where in _WHOLE_FIELDS:
                whole.add(array.ref)
    names = tuple(map(name_of, outputs))
    request.outputs.extend(dict.fromkeys(names))
    for position, step in enumerate(request.steps):
        step.outputs.extend(f"{name}{position}" for name in _ask_for(step, needed[position]))
    return Outline(request.SerializeToString(), names, frozenset(whole))


def _ask_for(step: Message, needed: set[str]) -> list[str]:
    """Has the step make no more than is needed, and gives the names of what it then makes."""
    match step.WhichOneof("operation"):
        case "sort":
            step.sort.omit_sorted = "sorted" not in needed
            step.sort.indices = "indices" in needed
            payload = ["payload"] if step.sort.HasField("payload") else []
            return [name for name in ("sorted", "indices") if name in needed] + payload
        case "filter":
            step.filter.indices = "indices" in needed
            return ["result", "indices"] if step.filter.indices else ["result"]
        case "unique":
            further = [name for name in ("counts", "indices", "inverse") if name in needed]
            for name in further:
                setattr(step.unique, name, True)
            return ["values", *further]
        case "iir":
            step.iir.final_state = "state" in needed
            return ["result", "state"] if step.iir.final_state else ["result"]
        case "histogram":
            return ["counts", "edges"]
        case "reduce_by_key":
            return ["keys", "result"]
        case "partition":
            return ["result", "count"]
        case _:
            return ["result"]
