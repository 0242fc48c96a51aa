"""The graph behind a chain, and its translation into the steps of one request."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from gpulane._rpc.arrays import Array, ArrayRef, Dtype, Shape, address_of, array_fields, packed
from gpulane._rpc.contract import Message, message


@dataclass(frozen=True, eq=False)
class HostArray:
    """An array on this host. A weak one is a Python number."""

    array: Array
    weak: bool = False


@dataclass(frozen=True, eq=False)
class FlowInput:
    """Rows that have yet to arrive."""

    dtype: Dtype
    row: Shape


@dataclass(frozen=True, eq=False, repr=False)
class Step:
    """An operation. `settings` is its message, but for the arrays and the choice of results."""

    operation: str
    settings: Message
    source: Value | None
    # Each with its field in the message.
    operands: tuple[tuple[str, Value], ...] = ()

    def reads(self) -> Iterator[Value]:
        if self.source is not None:
            yield self.source
        yield from (value for _, value in self.operands)


@dataclass(frozen=True, eq=False)
class Result:
    """One result of a step, under the name that its operation gives it."""

    step: Step
    name: str = "result"


Input: TypeAlias = HostArray | ArrayRef | FlowInput
Value: TypeAlias = Input | Result


@dataclass
class Plan:
    """A request, before it is known how its arrays travel. Those on this host are packed."""

    inputs: dict[str, Input] = field(default_factory=dict)
    steps: list[Message] = field(default_factory=list)
    # One name for each value that was asked for, so a name may come twice.
    outputs: list[str] = field(default_factory=list)
    masks: set[str] = field(default_factory=set)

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
    planner = _Planner(pack)
    outputs: list[str] = []
    for value in values:
        # The daemon cannot store an input again as an output, and every request needs a step.
        result = value if isinstance(value, Result) else _copy_of(value)
        while (name := planner.output(result)) in outputs and distinct:
            result = _copy_of(result)
        outputs.append(name)
    return planner.finish(outputs)


def _copy_of(value: Value) -> Result:
    return Result(Step("copy", message("Copy"), value))


class _Planner:
    def __init__(self, pack: Callable[[Array], Array]) -> None:
        self._pack = pack
        self._plan = Plan()
        self._input_names: dict[Hashable, str] = {}
        self._positions: dict[Step, int] = {}
        self._alike: dict[bytes, int] = {}
        # For each step of the plan, the results that something reads.
        self._needed: list[set[str]] = []

    def output(self, result: Result) -> str:
        """Adds the steps that make it, and gives its name."""
        self._visit(result.step)
        return self._name(result)

    def finish(self, outputs: list[str]) -> Plan:
        self._plan.outputs = outputs
        for position, step in enumerate(self._plan.steps):
            names = _ask_for(step, self._needed[position])
            step.outputs.extend(f"{name}{position}" for name in names)
        return self._plan

    def _visit(self, last: Step) -> None:
        """Depth first. A chain that a loop has built may be too deep for recursion."""
        stack = [last]
        while stack:
            steps = (each.step for each in stack[-1].reads() if isinstance(each, Result))
            earlier = next((step for step in steps if step not in self._positions), None)
            if earlier is None:
                self._add(stack.pop())
            else:
                stack.append(earlier)

    def _add(self, step: Step) -> None:
        source = None if step.source is None else self._name(step.source)
        encoded = message("Step", input=source, **{step.operation: step.settings})
        for where, value in step.operands:
            slot = getattr(getattr(encoded, step.operation), where)
            operand = slot.add() if where == "operands" else slot
            operand.CopyFrom(self._operand(value))
            if where.endswith("mask"):
                self._plan.masks.add(operand.ref)
        steps = self._plan.steps
        position = self._alike.setdefault(encoded.SerializeToString(deterministic=True), len(steps))
        self._positions[step] = position
        if position == len(steps):
            steps.append(encoded)
            self._needed.append(set())

    def _operand(self, value: Value) -> Message:
        # A number goes in its step, and so does not count against the limit on inputs.
        if isinstance(value, HostArray) and value.array.ndim == 0:
            number = packed(value.array)
            return message("Array", **array_fields(number), data=number.tobytes(), weak=value.weak)
        return message("Array", ref=self._name(value))

    def _name(self, value: Value) -> str:
        if isinstance(value, Result):
            position = self._positions[value.step]
            self._needed[position].add(value.name)
            return f"{value.name}{position}"
        key = _identity(value)
        if key not in self._input_names:
            name = self._input_names[key] = f"input{len(self._input_names) or ''}"
            sent = (
                HostArray(self._pack(value.array), value.weak)
                if isinstance(value, HostArray)
                else value
            )
            self._plan.inputs[name] = sent
        return self._input_names[key]


def _identity(value: Input) -> Hashable:
    if not isinstance(value, HostArray):
        return value
    array = value.array
    return address_of(array), array.dtype, array.shape, array.strides, value.weak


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
            step.unique.counts = "counts" in needed
            return ["values", "counts"] if step.unique.counts else ["values"]
        case "partition":
            return ["result", "count"]
        case _:
            return ["result"]
