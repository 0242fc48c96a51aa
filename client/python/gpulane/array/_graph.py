"""The graph behind arrays: values, and the calls that have yet to compute them.

A chain keeps all of its history. Here a value forgets its call once it is computed, and knows what
still refers to it. References run only from a result to its operands, so what the program drops
goes at once, with no cycle to collect.
"""

from __future__ import annotations

import itertools
import operator
import weakref
from collections.abc import Collection, Container, Iterable, Sequence
from typing import Any, NamedTuple

from gpulane._expr.graph import HostArray, Step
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
_serial_of = operator.attrgetter("serial")


class Spec(NamedTuple):
    """If it is `bounded`, its length depends on the data, and `shape` has the upper bound."""

    dtype: Dtype
    shape: Shape
    bounded: bool = False


class Node(ArrayRef):
    """A value. Its state is the call that will compute it, and then its elements or its error.

    Steps read it as they would a stored array, but no request can have it.
    """

    def __init__(self, state: Call | HostArray | StoredArray, spec: Spec | None = None) -> None:
        self.dtype, self.shape, self.bounded = spec or _spec_of(state)
        self.state: Call | HostArray | StoredArray | Error = state
        # Through which the program refers to it.
        self.holder: weakref.ref[Any] | None = None
        # The calls that were recorded on it while it was pending.
        self.readers = Calls()

    @property
    def held(self) -> bool:
        return self.holder is not None and self.holder() is not None

    @property
    def small(self) -> bool:
        return self.nbytes <= SMALL_BYTES

    def settle(self, state: HostArray | StoredArray) -> None:
        self.dtype, self.shape, self.bounded = _spec_of(state)
        self.state = state


class Call:
    """A step on nodes and numbers that has not run. It lives while one of its results waits."""

    __slots__ = ("__weakref__", "operands", "results", "serial", "step", "view_depth")

    def __init__(self, step: Step, operands: Sequence[Node]) -> None:
        self.step = step
        self.operands = operands
        self.serial = next(_SERIALS)
        self.results: dict[str, weakref.ref[Node]] = {}
        # How many pending views lead up to its result, or 0 if it is no view itself.
        self.view_depth = 0
        for operand in operands:
            if isinstance(operand.state, Call):
                operand.readers.include(self)

    def make_result(self, name: str, spec: Spec) -> Node:
        node = Node(self, spec)
        self.results[name] = weakref.ref(node)
        if self.step.operation in _VIEWS and not node.small:
            depth = 1 + max((each.view_depth for each in calls_of(self.operands)), default=0)
            self.view_depth = depth if depth <= _MAX_VIEW_DEPTH else 0
        return node

    def pending(self) -> dict[Node, str]:
        """The results that still exist and wait for it, with their names."""
        return {
            node: name
            for name, result in self.results.items()
            if (node := result()) is not None and node.state is self
        }


class Calls(set[weakref.ref[Call]]):
    """It keeps none of them alive. A WeakSet takes longer to make and read than a step."""

    __slots__ = ()

    def include(self, call: Call) -> None:
        self.add(weakref.ref(call, self.discard))

    def alive(self) -> list[Call]:
        # A copy, since any thread may drop one meanwhile.
        return [call for each in self.copy() if (call := each()) is not None]


def operands_of(step: Step) -> list[Node]:
    return [each for each in step.reads() if isinstance(each, Node)]


def calls_of(nodes: Iterable[Node]) -> list[Call]:
    return [state for node in nodes if isinstance(state := node.state, Call)]


def calls_to_run(last: Iterable[Call], known: Container[Call] = ()) -> list[Call]:
    """These calls and the unknown ones that they depend on, in the program's order.

    With them come the other readers of large values that the program has dropped. Otherwise a loop
    that collects `x.sum()` in a list would have every `x` stored until that list was read.
    """
    found: set[Call] = set()
    stack = list(last)
    while stack:
        if (call := stack.pop()) not in found and call not in known:
            found.add(call)
            stack += calls_of(call.operands)
            for node in call.pending():
                if not (node.held or node.small):
                    stack += node.readers.alive()
    return sorted(found, key=_serial_of)


def with_small_results(calls: list[Call], others: Collection[Call]) -> list[Call]:
    """These calls, and any of the others that can save the program a request for little more work.

    Such a one has a small result that is held. It starts from a value that these calls have too,
    and on its way meets no larger value than they do, and none that would have to be stored.
    """
    found, passed = set(calls), set(calls)
    if passed.issuperset(others):
        return calls
    values = {node for call in calls for node in (*call.operands, *call.pending())}
    limit = max(SMALL_BYTES, *(node.nbytes for node in values))
    for other in sorted(others, key=_serial_of, reverse=True):
        if other in passed or not any(node.held for node in other.pending()):
            continue
        further = calls_to_run([other], found)
        passed.update(further)
        read = [node for call in further for node in call.operands]
        made = [node for call in further for node in call.pending()]
        if (
            not values.isdisjoint(read)
            and all(node.nbytes <= limit for node in read + made)
            and all(node.small or not node.held for node in made)
        ):
            found.update(further)
    return sorted(found, key=_serial_of)


def results_to_keep(calls: Sequence[Call], wanted: set[Node]) -> list[Node]:
    """Those that are wanted, and those that would otherwise have to be computed again."""
    kept = []
    finishing = set(calls)
    for call in reversed(calls):
        for node in call.pending():
            in_use = node.held or not finishing.issuperset(node.readers.alive())
            if node in wanted or (in_use and not call.view_depth):
                kept.append(node)
            elif in_use:
                finishing.remove(call)
    return kept[::-1]


def _spec_of(state: Any) -> Spec:
    array = state.array if isinstance(state, HostArray) else state
    return Spec(array.dtype, array.shape)
