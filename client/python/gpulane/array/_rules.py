"""Asks the daemon for the types and shapes of a step's results, and remembers its answers."""

import functools
from collections.abc import Hashable

import numpy as np

from gpulane._client import Client
from gpulane._expr.chain import Chain, value_of
from gpulane._expr.graph import HostArray, Result, Step, Value
from gpulane.array._graph import Node, Spec

_MAX_ANSWERS = 1 << 14


class Rules:
    """Those of one client's daemons. Safe from any thread."""

    def __init__(self) -> None:
        self._answers: dict[Hashable, list[Spec]] = {}

    def results_of(
        self, client: Client, step: Step, names: tuple[str, ...], settings: Hashable = None
    ) -> list[Spec]:
        """Raises the daemon's error if the step is wrong.

        Args:
            settings: Stands for the step's settings. Steps that differ only in what it leaves out
                share one answer.
        """
        operands = [(field, _class_of(each)) for field, each in step.operands]
        settings = step.settings if settings is None else settings
        question = step.operation, settings, names, _class_of(step.source), *operands
        if (answer := self._answers.get(question)) is None:
            # A node that is read twice has one length, also if that depends on the data.
            asked = step.replacing(functools.cache(_stand_in))
            results = (Chain(Result(asked, name)) for name in names)
            outputs = client.describe(*results, timeout=None).outputs
            if len(self._answers) >= _MAX_ANSWERS:
                self._answers.clear()
            answer = [Spec(each.dtype, each.shape, each.bounded) for each in outputs]
            self._answers[question] = answer
        return answer


def _class_of(value: Value | None) -> Hashable:
    """All that a rule can depend on. Of an integer that is its sign, and which types hold it."""
    if isinstance(value, Node):
        return value.dtype, value.shape, value.bounded
    if not isinstance(value, HostArray):
        return None
    number = value.array.item()
    size = (number < 0, max(number, ~number).bit_length()) if type(number) is int else None
    return value.array.dtype, value.weak, size


def _stand_in(value: Value) -> Value:
    """It takes no memory."""
    if not isinstance(value, Node):
        return value
    zeros = Chain(HostArray(np.broadcast_to(np.zeros((), value.dtype), value.shape)))
    return value_of(zeros.unique() if value.bounded else zeros)
