"""Turns the steps of chains into those of `gpulane.array`, which runs graphs of any size."""

from collections.abc import Sequence
from typing import cast

from gpulane._client import Client
from gpulane._expr.chain import Chain, value_of
from gpulane._expr.graph import HostArray, Input, Result, Step, Value, steps_behind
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

    def record(self, client: Client) -> list[Lazy]:
        """A value for each chain. Their inputs have to be nodes, or on this host."""
        evaluator = evaluator_of(client)
        evaluator.cut_if_due()
        wanted: dict[Step, dict[str, None]] = {step: {} for step in self.steps}
        captured: dict[Value, Node] = {}
        for each in self._reads:
            if isinstance(each, Result):
                wanted[each.step][each.name] = None
            elif isinstance(each, HostArray) and each not in captured and self._is_array(each):
                captured[each] = evaluator.capture(each.array)
        made: dict[Step, dict[str, Node]] = {}

        def recorded(value: Value) -> Value:
            if isinstance(value, Result):
                return made[value.step][value.name]
            return captured.get(value, value)

        for step, names in wanted.items():
            nodes = evaluator.record(step.replacing(recorded), tuple(names))
            made[step] = dict(zip(names, nodes, strict=True))
        return [Lazy.of(client, cast("Node", recorded(each))) for each in self._outputs]

    def _is_array(self, value: HostArray) -> bool:
        """A single number stays in its step."""
        return value.array.ndim > 0 or value in self._outputs
