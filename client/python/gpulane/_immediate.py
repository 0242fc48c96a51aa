"""What the client's operations share: each is a chain of one step that runs at once."""

import abc
from collections.abc import Mapping, Sequence
from typing import Any

from gpulane._rpc.arrays import Array


class Immediate(abc.ABC):
    """Each operation takes arrays, stored arrays or chains, and the options of `Client.run`."""

    @abc.abstractmethod
    def _compute(self, wanted: Sequence[Any], options: Mapping[str, object]) -> list[Array]: ...

    def _one(self, wanted: object, options: Mapping[str, object]) -> Array:
        return self._compute([wanted], options)[0]

    def _two(self, wanted: Sequence[object], options: Mapping[str, object]) -> tuple[Array, Array]:
        first, second = self._compute(wanted, options)
        return first, second
