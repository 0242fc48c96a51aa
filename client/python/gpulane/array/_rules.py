"""Asks the daemon for the types and shapes of a step's results, and remembers its answers."""

from collections.abc import Hashable, Sequence

import numpy as np

from gpulane._client import Client
from gpulane._expr.chain import Chain, value_of
from gpulane._expr.graph import HostArray, Result, Value
from gpulane._rpc.arrays import ArrayRef
from gpulane.array._graph import Spec, Template

_MAX_ANSWERS = 1 << 14


class Rules:
    """Those of one client's daemons. Safe from any thread."""

    def __init__(self) -> None:
        self._answers: dict[Hashable, list[Spec]] = {}

    def results_of(
        self, client: Client, template: Template, operands: Sequence[Spec], settings: Hashable
    ) -> list[Spec]:
        """Raises the daemon's error if the step is wrong.

        Args:
            settings: Stands for the step's settings. Steps that differ only in what it leaves out
                share one answer.
        """
        step = template.step
        arrays = [(field, _class_of(each)) for field, each in (("", step.source), *step.operands)]
        question = step.operation, settings, template.results, *arrays, *operands
        if (answer := self._answers.get(question)) is None:
            bound = template.bind([*map(_stand_in, operands)])
            results = (Chain(Result(bound, name)) for name in template.results)
            outputs = client.describe(*results, timeout=None).outputs
            if len(self._answers) >= _MAX_ANSWERS:
                self._answers.clear()
            answer = [Spec(each.dtype, each.shape, each.bounded) for each in outputs]
            self._answers[question] = answer
        return answer


def _class_of(value: Value | None) -> Hashable:
    """All that a rule can depend on. Of an integer that is its sign, and which types hold it."""
    if isinstance(value, ArrayRef):
        return value.handle
    if not isinstance(value, HostArray):
        return None
    number = value.array.item()
    size = (number < 0, max(number, ~number).bit_length()) if type(number) is int else None
    return value.array.dtype, value.weak, size


def _stand_in(spec: Spec) -> Value:
    """It takes no memory."""
    zeros = Chain(HostArray(np.broadcast_to(np.zeros((), spec.dtype), spec.shape)))
    return value_of(zeros.unique() if spec.bounded else zeros)
