"""Turns the steps of chains into those of `gpulane.array`, which runs graphs of any size."""

from __future__ import annotations

import collections
import dataclasses
import functools
from collections.abc import Iterator, Sequence

from gpulane._client import Client
from gpulane._expr.chain import Chain, value_of
from gpulane._expr.graph import HostArray, Input, Result, Step, Value, steps_behind
from gpulane._rpc.arrays import ArrayRef
from gpulane._scipy.data import Data
from gpulane.array._lazy import Lazy, apply_all, capture


@dataclasses.dataclass(eq=False)
class Held(ArrayRef):
    """The input that stands for a value of `gpulane.array`. No request can have it."""

    lazy: Lazy


def held(lazy: Lazy) -> Data:
    return Data(Chain(Held("", lazy.dtype, lazy.shape, lazy)), lazy.dtype, lazy.shape)


class Graph:
    """The steps and the inputs behind some chains."""

    def __init__(self, chains: Sequence[Chain]) -> None:
        self._outputs = [*map(value_of, chains)]
        self.steps = steps_behind(_steps_of(self._outputs))

    def inputs(self) -> Iterator[Input]:
        return (each for each in self._reads() if not isinstance(each, Result))

    def record(self, client: Client) -> list[Lazy]:
        """A value for each chain. Their inputs have to be held, or on this host."""
        readers = collections.Counter(_steps_of([*self._reads()]))
        wanted: dict[Step, set[str]] = collections.defaultdict(set)
        for each in self._reads():
            if isinstance(each, Result):
                wanted[each.step].add(each.name)
        made: dict[Step, dict[str, Lazy]] = {}
        captured = functools.cache(lambda value: capture(client, value.array))

        def read(value: Value) -> Lazy:
            if not isinstance(value, Result):
                return value.lazy if isinstance(value, Held) else captured(value)
            readers[value.step] -= 1
            # Whatever is still referred to when it is computed gets stored.
            return (made[value.step] if readers[value.step] else made.pop(value.step))[value.name]

        for step in self.steps:
            names = sorted(wanted[step])
            operands = map(read, _operands_of(step))
            results = apply_all(functools.partial(_again, step, names), *operands, client=client)
            made[step] = dict(zip(names, results, strict=True))
        return [*map(read, self._outputs)]

    def _reads(self) -> Iterator[Value]:
        for step in self.steps:
            yield from _operands_of(step)
        yield from self._outputs


def _is_array(value: Value | None) -> bool:
    """A single number stays in its step."""
    return value is not None and not (isinstance(value, HostArray) and value.array.ndim == 0)


def _operands_of(step: Step) -> list[Value]:
    operands = [value for _, value in step.operands]
    return [*filter(_is_array, [step.source, *operands] if step.source else operands)]


def _steps_of(values: Sequence[Value]) -> Iterator[Step]:
    return (each.step for each in values if isinstance(each, Result))


def _again(step: Step, results: Sequence[str], *operands: Chain) -> list[Chain]:
    """Some results of the same step on other operands."""
    others = map(value_of, operands)

    def replaced(value: Value) -> Value:
        return next(others) if _is_array(value) else value

    source = step.source and replaced(step.source)
    rest = tuple((field, replaced(value)) for field, value in step.operands)
    same = dataclasses.replace(step, source=source, operands=rest)
    return [Chain(Result(same, name)) for name in results]
