"""The graph behind a chain: its inputs, its steps and their results."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Collection, Container, Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias

from gpulane._gpu.tensor import Tensor
from gpulane._rpc.arrays import Array, ArrayRef, Dtype, Shape

# The nodes of a graph are never changed. They are not frozen, since that would treble their cost.


@dataclass(eq=False, slots=True)
class HostArray:
    """An array on this host. A weak one is a Python number."""

    array: Array
    weak: bool = False
    # Whether it is float16, and steps are to get it as float32.
    widen: bool = False


@dataclass(eq=False, slots=True)
class GpuInput:
    """A tensor on one of this process's GPUs."""

    tensor: Tensor
    widen: bool = False
    # Whether NumPy can copy it to the host. Calls then give NumPy's arrays by default.
    converts: bool = False

    @property
    def dtype(self) -> Dtype:
        return self.tensor.dtype

    @property
    def shape(self) -> Shape:
        return self.tensor.shape


@dataclass(eq=False, slots=True)
class FlowInput:
    """Rows that have yet to arrive."""

    dtype: Dtype
    row: Shape
    # The client of its flow, which can describe the chains that start from it.
    client: weakref.ref[Any] | None = None


@dataclass(eq=False, slots=True, repr=False)
class Step:
    """An operation. `settings` is its message, but for the arrays and the choice of results."""

    operation: str
    settings: bytes
    source: Value | None
    # Each with its field in the message, such as "mask" or "segments.window".
    operands: tuple[tuple[str, Value], ...] = ()

    def reads(self) -> list[Value]:
        values = [value for _, value in self.operands]
        return values if self.source is None else [self.source, *values]

    def replacing(self, replace: Callable[[Value], Value]) -> Step:
        """The same operation, on what stands for each of the values that it reads."""
        source = self.source and replace(self.source)
        operands = [(field, replace(value)) for field, value in self.operands]
        return Step(self.operation, self.settings, source, tuple(operands))


@dataclass(eq=False, slots=True)
class Result:
    """One result of a step, under the name that its operation gives it."""

    step: Step
    name: str = "result"


Input: TypeAlias = HostArray | GpuInput | ArrayRef | FlowInput
Value: TypeAlias = Input | Result


def steps_behind(last: Iterable[Step], known: Container[Step] = ()) -> Collection[Step]:
    """These steps and the unknown ones that they depend on, each after those that it reads."""
    found: dict[Step, None] = {}
    # A loop's chain is too deep for recursion.
    stack = [*last]
    while stack:
        step = stack[-1]
        for value in step.reads():
            if isinstance(value, Result) and value.step not in found and value.step not in known:
                stack.append(value.step)
                break
        else:
            found[stack.pop()] = None
    return found
