"""Has a daemon plan a request without running it."""

from collections.abc import Sequence

import numpy as np

from gpulane._expr.graph import Value
from gpulane._expr.plan import plan_for
from gpulane._fleet.attempt import Attempt
from gpulane._fleet.fleet import Affinity, Fleet
from gpulane._rpc.arrays import Array, packed, sent_dtype
from gpulane._rpc.contract import Message
from gpulane._rpc.errors import Error, malformed
from gpulane._rpc.revisions import Requirement, highest
from gpulane._transport.options import Options
from gpulane._transport.request import INLINE_BYTES, Request
from gpulane._transport.results import Results

_DESCRIBE = Requirement(2, "Describe")


def describe(fleet: Fleet, results: Results, values: Sequence[Value], options: Options) -> Message:
    """The Description, with one output for each of the values."""
    request = Request(plan_for(values, _packed_if_small), options, results)

    affinity = Affinity("any", request.stored, requirement=highest(_DESCRIBE, request.requirement))
    description = fleet.run(affinity, options.timeout, lambda each: describe_on(each, request))
    # A value that is asked for twice is in the request once.
    outputs = {each.name: each for each in description.outputs}
    if outputs.keys() != set(request.plan.outline.outputs):
        raise malformed()
    description.outputs.extend([outputs[name] for name in request.plan.outline.outputs])
    del description.outputs[: len(outputs)]
    return description


def describe_on(attempt: Attempt, request: Request) -> Message:
    """The Description as that daemon gives it."""
    try:
        return attempt.call("Describe", request.to_bytes(following=request.large))
    except Error as error:
        if error.code != "UNIMPLEMENTED":
            raise
    raise attempt.daemon.too_old(_DESCRIBE, "gave the call to a daemon that lacks it")


def _packed_if_small(array: Array) -> Array:
    """Of a large one only the type and the shape are sent, so it is neither read nor copied."""
    stand_in = np.broadcast_to(np.zeros((), sent_dtype(array.dtype)), array.shape)
    return stand_in if stand_in.nbytes > INLINE_BYTES else packed(array)
