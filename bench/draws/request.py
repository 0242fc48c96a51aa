"""A case's chains, as a request that our kernels run in this process."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import gpulane
from bench import ours
from bench.draws.case import Case
from gpulane._expr.chain import value_of
from gpulane._expr.graph import HostArray
from gpulane._expr.plan import plan_for
from gpulane._transport.request import INLINE_BYTES
from tests.harness.service import describe, message, pack

# As bytes of any type, this is a number that no result should have all over.
POISON = 0x7B


class Request:
    def __init__(self, case: Case, planner: gpulane.Client) -> None:
        """The planner only says what types and shapes the results have."""
        stand_ins = [np.broadcast_to(np.zeros((), x.dtype), x.shape) for x in case.arrays]
        chains = as_tuple(case.ours(*(gpulane.Chain(HostArray(x)) for x in stand_ins)))
        self._specs = planner.describe(*chains).outputs
        self.dtypes = [each.dtype for each in self._specs]

        plan = plan_for([value_of(each) for each in chains], lambda x: x)
        arrays = dict(zip(map(id, stand_ins), case.arrays, strict=True))
        self._inputs = {name: arrays[id(x)] for name, x in plan.host_arrays().items()}
        named = [{"name": name, "array": describe(x)} for name, x in self._inputs.items()]
        request = message("RunRequest", inputs=named)
        request.MergeFromString(plan.outline.encoded)
        # A client sends the elements of a small mask along, and they can decide its algorithm.
        for operand in arrays_in(request):
            x = self._inputs.get(operand.ref)
            if x is not None and x.nbytes <= INLINE_BYTES:
                operand.CopyFrom(message("Array", **pack(x)))
        self._encoded = request.SerializeToString()

    def outputs(self, xp: Any) -> list[Any]:
        """Room for the results. It is poisoned, so that an element that is never written shows."""
        return [
            xp.full((*each.shape, each.dtype.itemsize), POISON, np.uint8).view(each.dtype)[..., 0]
            for each in self._specs
        ]

    def measure(self, outputs: list[Any], repeats: int) -> ours.Sample:
        return ours.measure_request(self._encoded, list(self._inputs.values()), outputs, repeats)

    def results(self, outputs: list[Any], sample: ours.Sample) -> list[Any]:
        """The outputs, with their true lengths where those depend on the data."""
        pairs = zip(outputs, self._specs, strict=True)
        return [x[: sample.length] if spec.bounded else x for x, spec in pairs]


def as_tuple(results: Any) -> tuple[Any, ...]:
    return results if isinstance(results, tuple) else (results,)


def arrays_in(fields: Any) -> Iterator[Any]:
    """The messages of the type Array, at any depth."""
    for field, value in fields.ListFields():
        if field.message_type:
            for each in [value] if hasattr(value, "ListFields") else value:
                yield from [each] if field.message_type.name == "Array" else arrays_in(each)
