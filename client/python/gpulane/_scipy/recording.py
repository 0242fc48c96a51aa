"""Turns the steps of chains into those of `gpulane.array`, which runs graphs of any size."""

import functools
from collections.abc import Mapping, Sequence
from typing import cast

from gpulane._client import Client
from gpulane._expr.chain import Chain, value_of
from gpulane._expr.graph import GpuInput, HostArray, Input, Result, Step, Value, steps_behind
from gpulane._scipy.data import Data
from gpulane.array._evaluator import evaluator_of
from gpulane.array._graph import Node
from gpulane.array._lazy import Lazy


class Held(Data):
    """A value of `gpulane.array`, which is kept once computed for as long as this lives."""

    __slots__ = ("_lazy",)

    def __init__(self, lazy: Lazy) -> None:
        super().__init__(Chain(lazy.node), lazy.dtype, lazy.shape)
        self._lazy = lazy


class Graph:
    """The steps and the inputs behind some chains."""

    def __init__(self, chains: Sequence[Chain]) -> None:
        self._outputs = [*map(value_of, chains)]
        self.steps = steps_behind([x.step for x in self._outputs if isinstance(x, Result)])
        self._reads = [value for step in self.steps for value in step.reads()] + self._outputs

    def inputs(self) -> list[Input]:
        return [each for each in self._reads if not isinstance(each, Result)]

    def record(self, client: Client, given: Mapping[Value, Node] | None = None) -> list[Lazy]:
        """A value for each chain. Each input is a node, is in this process, or is `given` one."""
        evaluator, nodes = evaluator_of(client), dict(given or {})
        evaluator.cut_if_due()
        for each in self._to_capture:
            nodes[each] = evaluator.capture(
                each.array if isinstance(each, HostArray) else Chain(each)
            )
        made: dict[Step, dict[str, Node]] = {}

        def recorded(value: Value) -> Value:
            if isinstance(value, Result):
                return made[value.step][value.name]
            return nodes.get(value, value)

        for step, names in self._wanted.items():
            results = evaluator.record(step.replacing(recorded), names)
            made[step] = dict(zip(names, results, strict=True))
        return [Lazy.of(client, cast("Node", recorded(each))) for each in self._outputs]

    @functools.cached_property
    def _to_capture(self) -> list[HostArray | GpuInput]:
        """A single number on the host stays in its step."""
        local = dict.fromkeys(x for x in self._reads if isinstance(x, HostArray | GpuInput))
        return [x for x in local if isinstance(x, GpuInput) or x.array.ndim or x in self._outputs]

    @functools.cached_property
    def _wanted(self) -> dict[Step, tuple[str, ...]]:
        """Each step, and those of its results that are read."""
        names: dict[Step, set[str]] = {step: set() for step in self.steps}
        for each in self._reads:
            if isinstance(each, Result):
                names[each.step].add(each.name)
        return {step: tuple(sorted(read)) for step, read in names.items()}
