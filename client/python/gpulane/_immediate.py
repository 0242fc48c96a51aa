"""What the client's operations share: each is a chain of one step that runs at once."""

import abc
from collections.abc import Mapping, Sequence

from gpulane._expr.chain import Chain, Operand
from gpulane._rpc.arrays import Array
from gpulane._transport.options import CallOptions, ResultOptions


class Immediate(abc.ABC):
    """Each operation takes arrays, stored arrays or chains, and the options of `Client.run`."""

    @abc.abstractmethod
    def _compute(self, wanted: Sequence[Operand], options: Mapping[str, object]) -> list[Array]: ...

    def _one(self, wanted: Chain, options: ResultOptions) -> Array:
        return self._compute([wanted], options)[0]

    def _two(self, wanted: tuple[Chain, Chain], options: CallOptions) -> tuple[Array, Array]:
        first, second = self._compute(wanted, options)
        return first, second
