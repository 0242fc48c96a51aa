"""Records the steps of one client's arrays, and runs them when they are needed or too many."""

from __future__ import annotations

import copy
import threading
import weakref
from collections.abc import Hashable, Sequence
from typing import Any, cast

import numpy as np

from gpulane._client import Client
from gpulane._expr.chain import Chain, value_of
from gpulane._expr.graph import HostArray, Result, Value
from gpulane._fleet.daemon import RemoteArray
from gpulane._rpc.arrays import Array, packed
from gpulane._rpc.errors import Error, InvalidArgumentError, OutOfRangeError
from gpulane._stored import StoredArray
from gpulane.array._graph import Call, Node, Spec, Template, calls_to_run, results_to_keep
from gpulane.array._rules import Rules

# Of one request, by the contract.
MAX_INPUTS = 256

# Pending calls keep their operands stored, after the program has dropped those. So they are run
# whenever this part of the daemon's room for stored arrays has been filled anew.
_PART_OF_STORE = 1 / 8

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
        self._recent: weakref.WeakSet[Call] = weakref.WeakSet()
        self._recent_bytes = 0

    def capture(self, source: Array | Chain) -> Node:
        """A node of the elements that it has now. A large array is uploaded, and not copied."""
        if isinstance(source, np.ndarray) and Spec(source.dtype, source.shape).small:
            array = packed(source.copy())
            return Node(Spec(array.dtype, array.shape), HostArray(array))
        with self._lock:
            self._cut_if_due()
            # A chain of its own, since the client would widen float16.
            [state] = self._store(
                [source if isinstance(source, Chain) else Chain(HostArray(source))]
            )
        return Node(_spec_of(state), state)

    def record(
        self, template: Template, operands: Sequence[Node], settings: Hashable
    ) -> list[Node]:
        """The step's results, pending. `Rules.results_of` explains the settings."""
        specs = [each.spec for each in operands]
        results = self._rules.results_of(self._client, template, specs, settings)
        with self._lock:
            self._cut_if_due()
            call = Call(template, operands)
            self._recent.add(call)
            return call.make_results(results)

    def compute(self, node: Node) -> HostArray | StoredArray:
        with self._lock:
            if isinstance(node.state, Call):
                self._run(calls_to_run([node.state]), {node})
        if isinstance(node.state, Error):
            # A traceback on the original would keep the caller's frames, and their arrays.
            raise copy.copy(node.state)
        return cast("HostArray | StoredArray", node.state)

    def _cut_if_due(self) -> None:
        # Half, so that with the views that they read they still fit one request.
        if 2 * len(self._recent) >= self._max_steps or self._recent_bytes > self._max_recent_bytes:
            self._run(calls_to_run(self._recent), set())
            self._recent.clear()
            self._recent_bytes = 0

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
        steps = sum(len(call.template.results) for call in calls)
        inputs = {x for call in calls for x in call.operands if not isinstance(x.state, Call)}
        numbers = sum(isinstance(call.template.step.source, HostArray) for call in calls)
        return steps <= self._max_steps and len(inputs) + numbers <= MAX_INPUTS

    def _request(self, calls: Sequence[Call], kept: Sequence[Node]) -> None:
        if not kept:
            return
        values: dict[Node, Value] = {}
        for call in calls:
            step = call.template.bind([values.get(x) or _value_of(x) for x in call.operands])
            values.update((node, Result(step, name)) for name, node in call.pending())
        chains = [Chain(values[node]) for node in kept]
        small = all(node.spec.small for node in kept)
        for node, state in zip(kept, (self._fetch if small else self._store)(chains), strict=True):
            node.spec, node.state = _spec_of(state), state

    def _fetch(self, chains: Sequence[Chain]) -> list[HostArray]:
        return [*map(HostArray, _as_tuple(self._client.run(*chains)))]

    def _store(self, sources: Sequence[Chain]) -> list[HostArray | StoredArray]:
        """Those that turn out to be small come to the client."""
        stored = _as_tuple(self._client.put(*sources))
        small = [each for each in stored if _spec_of(each).small]
        fetched = iter(self._fetch(small) if small else ())
        return [next(fetched) if _spec_of(x).small else self._keep(x) for x in stored]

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
    for _, node in call.pending():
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


def _value_of(computed: Node) -> Value:
    state = cast("HostArray | StoredArray", computed.state)
    return state if isinstance(state, HostArray) else value_of(state)


def _spec_of(state: HostArray | StoredArray) -> Spec:
    array = state.array if isinstance(state, HostArray) else state
    return Spec(array.dtype, array.shape)


def _as_tuple(results: object) -> tuple[Any, ...]:
    return results if isinstance(results, tuple) else (results,)
