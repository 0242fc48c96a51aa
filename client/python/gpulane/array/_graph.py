"""The graph behind arrays: values, and the calls that have yet to compute them.

A chain keeps all of its history. Here a value forgets its call once it is computed, and knows what
still refers to it. References run only from a result to its operands, so what the program drops
goes at once, with no cycle to collect.
"""

from __future__ import annotations

import itertools
import math
import weakref
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from gpulane._expr.graph import HostArray, Step, Value
from gpulane._rpc.arrays import ArrayRef, Dtype, Shape
from gpulane._rpc.errors import Error
from gpulane._stored import StoredArray
from gpulane._transport.request import INLINE_BYTES

# A value of up to this size is kept in the client, and goes within the requests that read it.
SMALL_BYTES = INLINE_BYTES

# These compute nothing, and a stored result would take more room than their operand. So they stay
# pending, and are part of each request that reads them.
_VIEWS = ("reshape", "broadcast")
# The most that stay pending in a row, or a loop of them would never be cut.
_MAX_VIEW_DEPTH = 4

_SERIALS = itertools.count()


class Spec(NamedTuple):
    """If it is `bounded`, its length depends on the data, and `shape` has the upper bound."""

    dtype: Dtype
    shape: Shape
    bounded: bool = False

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def small(self) -> bool:
        return self.nbytes <= SMALL_BYTES


class Template(NamedTuple):
    """A step whose arrays are placeholders or Python's numbers, and the names of its results."""

    step: Step
    results: tuple[str, ...]

    @staticmethod
    def placeholder(position: int, spec: Spec) -> ArrayRef:
        return ArrayRef(str(position), spec.dtype, spec.shape)

    def bind(self, values: Sequence[Value]) -> Step:
        """The step, with the value at each placeholder's position in its place."""

        def bound(value: Value) -> Value:
            return values[int(value.handle)] if isinstance(value, ArrayRef) else value

        step = self.step
        operands = tuple((field, bound(value)) for field, value in step.operands)
        return Step(step.operation, step.settings, step.source and bound(step.source), operands)


class Node:
    """A value. Its state is the call that will compute it, and then its elements or its error."""

    __slots__ = ("__weakref__", "holder", "readers", "spec", "state")

    def __init__(self, spec: Spec, state: Call | HostArray | StoredArray) -> None:
        self.spec = spec
        self.state: Call | HostArray | StoredArray | Error = state
        # Through which the program refers to it.
        self.holder: weakref.ref[object] | None = None
        # The calls that were recorded on it while it was pending.
        self.readers: weakref.WeakSet[Call] = weakref.WeakSet()

    @property
    def held(self) -> bool:
        return self.holder is not None and self.holder() is not None


class Call:
    """A step that has not run. It lives for as long as one of its results is pending."""

    __slots__ = ("__weakref__", "_results", "operands", "serial", "template", "view_depth")

    def __init__(self, template: Template, operands: Sequence[Node]) -> None:
        self.template = template
        self.operands = operands
        self.serial = next(_SERIALS)
        self._results: list[weakref.ref[Node]] = []
        # How many pending views lead up to its result, or 0 if it is no view itself.
        self.view_depth = 0
        for operand in operands:
            if isinstance(operand.state, Call):
                operand.readers.add(self)

    def make_results(self, specs: Sequence[Spec]) -> list[Node]:
        nodes = [Node(spec, self) for spec in specs]
        self._results = [*map(weakref.ref, nodes)]
        if self.template.step.operation in _VIEWS and not specs[0].small:
            depth = 1 + max((each.view_depth for each in calls_of(self.operands)), default=0)
            self.view_depth = depth if depth <= _MAX_VIEW_DEPTH else 0
        return nodes

    def pending(self) -> Iterator[tuple[str, Node]]:
        """The results that still exist and wait for it, with their names."""
        for name, result in zip(self.template.results, self._results, strict=True):
            if (node := result()) is not None and node.state is self:
                yield name, node


def calls_of(nodes: Iterable[Node]) -> Iterator[Call]:
    return (state for node in nodes if isinstance(state := node.state, Call))


def calls_to_run(last: Iterable[Call]) -> list[Call]:
    """These calls and all that they depend on, in the program's order.

    With them come the other readers of large values that the program has dropped. Otherwise a loop
    that collects `x.sum()` in a list would have every `x` stored until that list was read.
    """
    found: set[Call] = set()
    stack = list(last)
    while stack:
        if (call := stack.pop()) not in found:
            found.add(call)
            stack += calls_of(call.operands)
            for _, node in call.pending():
                if not (node.held or node.spec.small):
                    stack += node.readers
    return sorted(found, key=lambda call: call.serial)


def results_to_keep(calls: Sequence[Call], wanted: set[Node]) -> list[Node]:
    """Those that are wanted, and those that would otherwise have to be computed again."""
    kept = []
    finishing = set(calls)
    for call in reversed(calls):
        for _, node in call.pending():
            in_use = node.held or not finishing.issuperset(node.readers)
            if node in wanted or (in_use and not call.view_depth):
                kept.append(node)
            elif in_use:
                finishing.remove(call)
    return kept[::-1]
