"""Records the steps of one client's arrays, and runs them when they are needed or too many."""

from __future__ import annotations

import copy
import threading
import weakref
from collections.abc import Hashable, Sequence
from typing import cast

import numpy as np

from gpulane._client import Client
from gpulane._expr.chain import Chain, value_of
from gpulane._expr.graph import HostArray, Result, Step, Value
from gpulane._fleet.daemon import RemoteArray
from gpulane._rpc.arrays import MIB, Array, packed
from gpulane._rpc.errors import (
    AbortedError,
    Error,
    InvalidArgumentError,
    OutOfRangeError,
    ResourceExhaustedError,
)
from gpulane._stored import StoredArray
from gpulane.array._graph import (
    SMALL_BYTES,
    Call,
    Calls,
    Node,
    calls_to_run,
    operands_of,
    results_to_keep,
    with_small_results,
)
from gpulane.array._rules import Rules
from gpulane.array._top import top_of

# Of one request, by the contract.
MAX_INPUTS = 256

# Pending calls keep their operands stored, after the program has dropped those. So they are run
# whenever this part of the daemon's room for stored arrays has been filled anew.
_PART_OF_STORE = 1 / 8

# A result of up to this size is fetched by the request that stores it. That takes a second copy on
# the device, which for a larger one would cost more than a second request.
_MAX_FETCHED_BYTES = 64 * MIB

# The reasons for which a call fails however often it is tried.
_LASTING = ("job-too-large", "array-too-large", "too-much-work", "unknown-handle")


class Evaluator:
    """Safe from any thread: one computes at a time. It keeps neither its client nor any array."""

    def __init__(self, client: Client) -> None:
        status = client.status()
        self._client: Client = weakref.proxy(client)
        self._rules = Rules()
        self._lock = threading.RLock()
        self._max_steps = status.limits.max_steps
        room = min(each.usage.max_stored_bytes for each in status.devices)
        self._max_recent_bytes = room * _PART_OF_STORE
        # Since the last cut: the calls that are still pending, and how much has been stored.
        self._recent = Calls()
        self._recent_bytes = 0
        # Those of them with a small result, which may run before it is needed.
        self._optional = Calls()

    def capture(self, source: Array | Chain) -> Node:
        """A node of the elements that it has now. A large array is uploaded, and not copied."""
        if isinstance(source, np.ndarray) and source.nbytes <= SMALL_BYTES:
            return Node(HostArray(packed(source.copy())))
        with self._lock:
            self.cut_if_due()
            # A chain of its own, since the client would widen float16.
            stored = self._client.put(
                source if isinstance(source, Chain) else Chain(HostArray(source))
            )
            return Node(self._states_of([stored])[0])

    def record(self, step: Step, names: tuple[str, ...], settings: Hashable = None) -> list[Node]:
        """These results of a step on nodes, pending. `Rules.results_of` explains the settings."""
        specs = self._rules.results_of(self._client, step, names, settings)
        with self._lock:
            call = Call(step, operands_of(step))
            self._recent.include(call)
            nodes = [*map(call.make_result, names, specs)]
            if nodes[0].small:
                self._optional.include(call)
            return nodes

    def cut_if_due(self) -> None:
        """Call it before recording, while whatever the program will read again is held."""
        # Half, so that with the views that they read they still fit one request.
        if 2 * len(self._recent) >= self._max_steps or self._recent_bytes > self._max_recent_bytes:
            with self._lock:
                self._run(calls_to_run(self._recent.alive()), set())
                self._recent.clear()
                self._optional.clear()
                self._recent_bytes = 0

    def compute(self, node: Node) -> HostArray | StoredArray:
        with self._lock:
            self._try_one_request(node, fetch=False)
            return self._computed(node)

    def fetch(self, node: Node) -> Array:
        """Its elements, in memory that is the caller's own."""
        with self._lock:
            if (elements := self._try_one_request(node, fetch=True)) is not None:
                return elements
            state = self._computed(node)
        return state.array.copy() if isinstance(state, HostArray) else state.get()

    def _computed(self, node: Node) -> HostArray | StoredArray:
        if isinstance(node.state, Call):
            self._run(calls_to_run([node.state]), {node})
        if isinstance(node.state, Error):
            # A traceback on the original would keep the caller's frames, and their arrays.
            raise copy.copy(node.state)
        return cast("HostArray | StoredArray", node.state)

    def _try_one_request(self, node: Node, *, fetch: bool) -> Array | None:
        """Computes it, with whatever saves later requests. If that is refused, it stays pending."""
        if not isinstance(node.state, Call):
            return None
        calls = with_small_results(calls_to_run([node.state]), self._optional.alive())
        calls = _without_failed(calls)
        if not self._fits(calls):
            return None
        kept = results_to_keep(calls, {node})
        brings = fetch and node in kept and SMALL_BYTES < node.nbytes <= _MAX_FETCHED_BYTES
        try:
            return self._request(calls, kept, node if brings else None)
        except Error as error:
            if not (_is_lasting(error) or isinstance(error, ResourceExhaustedError)):
                raise
        self._optional.clear()
        return None

    def _run(self, calls: list[Call], wanted: set[Node]) -> None:
        """Halves the calls until they fit a request, or until the one that fails is alone.

        That one's results get its error, so it is raised only to those who need them.
        """
        parts = [calls]
        del calls
        while parts:
            part = _without_failed(parts.pop())
            if len(part) <= 1 or self._fits(part):
                read_later = {each for later in parts for call in later for each in call.operands}
                try:
                    self._request(part, results_to_keep(part, wanted | read_later))
                    continue
                except Error as error:
                    if not _is_lasting(error):
                        raise
                    if len(part) == 1:
                        _fail(part[0], copy.copy(error))
                        continue
            parts += part[len(part) // 2 :], part[: len(part) // 2]

    def _fits(self, calls: Sequence[Call]) -> bool:
        # Two results that are alike are stored by a step each.
        steps = sum(len(call.results) for call in calls)
        inputs = {x for call in calls for x in call.operands if not isinstance(x.state, Call)}
        numbers = sum(isinstance(call.step.source, HostArray) for call in calls)
        return steps <= self._max_steps and len(inputs) + numbers <= MAX_INPUTS

    def _request(
        self, calls: Sequence[Call], kept: Sequence[Node], brought: Node | None = None
    ) -> Array | None:
        """Gives the elements of `brought`, which is a large one of those that are kept."""
        if not kept:
            return None
        values: dict[Value, Value] = {}
        for call in calls:
            step = call.step.replacing(lambda x: values.get(x) or _value_of(x))
            for node, name in call.pending().items():
                may_shorten = step.operation == "sort" and node not in kept
                values[node] = (may_shorten and top_of(step, node, name)) or Result(step, name)
        small, large = [x for x in kept if x.small], [x for x in kept if not x.small]
        fetched = small if brought is None else [*small, brought]
        try:
            arrays, stored = self._client._evaluate(
                [values[x] for x in fetched],
                [values[x] for x in large],
                sum(x.nbytes for x in fetched),
            )
        except Error as error:
            # What has been stopped runs again only if the program asks for its result.
            if isinstance(error, AbortedError) or error.reason == "ran-too-long":
                self._recent.clear()
                self._optional.clear()
            raise
        for node, array in zip(small, arrays, strict=False):
            node.settle(HostArray(array))
        for node, state in zip(large, self._states_of(stored), strict=True):
            node.settle(state)
        return None if brought is None else arrays[-1]

    def _states_of(self, stored: Sequence[StoredArray]) -> list[HostArray | StoredArray]:
        """Those that turn out to be small come to the client."""
        small = [value_of(each) for each in stored if each.nbytes <= SMALL_BYTES]
        arrays = iter(self._client._evaluate(small, [], SMALL_BYTES)[0] if small else ())
        return [
            HostArray(next(arrays)) if x.nbytes <= SMALL_BYTES else self._keep(x) for x in stored
        ]

    def _keep(self, stored: StoredArray) -> StoredArray:
        cast("RemoteArray", value_of(stored)).keep_alive()
        self._recent_bytes += stored.nbytes
        return stored


_EVALUATORS: weakref.WeakKeyDictionary[Client, Evaluator] = weakref.WeakKeyDictionary()


def evaluator_of(client: Client) -> Evaluator:
    return _EVALUATORS.get(client) or _EVALUATORS.setdefault(client, Evaluator(client))


def _is_lasting(error: Error) -> bool:
    return isinstance(error, InvalidArgumentError | OutOfRangeError) or error.reason in _LASTING


def _fail(call: Call, error: Error) -> None:
    for node in call.pending():
        node.state = error


def _without_failed(calls: Sequence[Call]) -> list[Call]:
    """A call whose operand has failed fails with the same error."""
    left = []
    for call in calls:
        if errors := [each.state for each in call.operands if isinstance(each.state, Error)]:
            _fail(call, errors[0])
        else:
            left.append(call)
    return left


def _value_of(known: Value) -> Value:
    """What a request has for a number, or for a node that has been computed."""
    if not isinstance(known, Node):
        return known
    state = cast("HostArray | StoredArray", known.state)
    return state if isinstance(state, HostArray) else value_of(state)
