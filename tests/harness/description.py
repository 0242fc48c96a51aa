"""Describe through stock gRPC, and how its answer compares with a run."""

import numpy as np

from tests.harness.service import DTYPE_NAMES, MESSAGES, SERVICE, describe, message, pack

# The contract asks for the elements of inputs of up to this size.
SMALL_BYTES = 16 << 10


def describe_request(service, **fields):
    return service.channel.unary_unary(
        f"{SERVICE}/Describe",
        lambda fields: message("RunRequest", **fields).SerializeToString(),
        MESSAGES["gpulane.v1.Description"].FromString,
    )(fields, timeout=120)


def describe_run(service, inputs, *steps, **fields):
    """Takes the arguments of Service.run."""
    named = [
        {"name": name, "array": pack(x) if x.nbytes <= SMALL_BYTES else describe(x)}
        for name, x in inputs.items()
    ]
    return describe_request(service, inputs=named, steps=steps, **fields)


def spec_of(array):
    """The type and the shape in an ArrayDescription."""
    return np.dtype(DTYPE_NAMES[array.dtype]), tuple(array.shape)


def assert_described(description, reply):
    assert (description.refusal, description.refusal_reason) == ("", "")
    assert description.device == reply.report.device
    assert [each.name for each in description.outputs] == list(reply.outputs)
    for described, actual in zip(description.outputs, reply.outputs.values(), strict=True):
        dtype, shape = spec_of(described)
        assert (dtype, len(shape), len(described.axes)) == (actual.dtype, actual.ndim, actual.ndim)
        for length, true in zip(shape, actual.shape, strict=True):
            assert length >= true if described.bounded else length == true, described
    # From the first bound on, the true lengths may choose other algorithms.
    certain = True
    for planned, ran in zip(description.steps, reply.report.steps, strict=True):
        assert planned.operation == ran.operation
        assert planned.algorithm == ran.algorithm if certain else planned.algorithm, planned
        certain = certain and not any(each.bounded for each in planned.results)
