"""The parser that spares elements their copies agrees with protobuf's, in any order of fields."""

import itertools

import pytest

from gpulane._rpc import elements, wire
from gpulane._rpc.contract import message, message_class

Response = message_class("gpulane.v1.RunStreamResponse")
UNKNOWN_NUMBER = b"\x78\x05"


@pytest.mark.parametrize("size", [0, 1, 127, 128, 20_000])
def test_elements_are_split_from_their_message(rng, size):
    data = rng.bytes(size)
    fields = [
        message("Chunk", **each).SerializeToString()
        for each in [{"name": "\u00e9"}, {"data": data}]
    ]
    for order in itertools.permutations([*fields, UNKNOWN_NUMBER]):
        for parts in order, [each for each in order if each != UNKNOWN_NUMBER]:
            whole = b"".join(wire.nested("RunStreamResponse", "chunk", list(parts)))
            parsed, (view,) = elements.split(Response, ["chunk", "data"], whole)
            assert (parsed.WhichOneof("part"), parsed.chunk.name, view) == ("chunk", "\u00e9", data)


def test_they_are_not_copied_and_other_messages_have_none():
    whole = Response(chunk={"name": "x", "data": b"abc"}).SerializeToString()
    assert elements.split(Response, ["chunk", "data"], whole)[1][0].obj is whole
    report = Response(report={"request_id": "7"})
    assert elements.split(Response, ["chunk", "data"], report.SerializeToString()) == (report, [])


def test_each_output_has_its_own():
    arrays = [{"data": b"ab", "shape": [2]}, {"handle": "h"}, {"data": b"c", "weak": True}]
    answer = message("ExchangeResponse", id=300, run={"outputs": [{"array": x} for x in arrays]})
    answer.run.report.timing.total_ms = 1.5
    whole, path = answer.SerializeToString(), ["run", "outputs", "array", "data"]
    for output in answer.run.outputs:
        output.array.ClearField("data")
    assert elements.split(type(answer), path, whole) == (answer, [b"ab", b"", b"c"])
    with pytest.raises(ValueError, match="cut short"):
        elements.split(type(answer), path, whole[:-1])
