"""The forms that an Array can take on the wire."""

import grpc
import numpy as np
import pytest

from tests.harness.calls import refused
from tests.harness.data import pick
from tests.harness.service import DTYPES, SERVICE, message, pack


def dtype_of(array):
    return DTYPES[array.dtype - 1]


@pytest.mark.parametrize(
    ("given", "by", "dtype", "values"),
    [
        ({"values": [1, 2]}, 1, "int64", [2, 3]),
        ({"values": [1, 2]}, 0.5, "float64", [1.5, 2.5]),
        ({"values": [1, 2.5]}, 1, "float64", [2, 3.5]),
        ({"values": [1e300]}, 1, "float64", [1e300]),
        ({"values": [255, 1], "dtype": "DTYPE_UINT8"}, 1, "uint8", [0, 2]),
        ({"integers": ["-5"]}, 1, "int64", [-4]),
        ({"values": [1], "dtype": "DTYPE_FLOAT32", "weak": True}, 0.5, "float32", [1.5]),
    ],
)
def test_plain_numbers_come_back_as_plain_numbers(service, given, by, dtype, values):
    result = service.call("Increment", input=given, increment={"by": by}).result
    assert (dtype_of(result), list(result.values), result.data) == (dtype, values, b"")


@pytest.mark.parametrize(("number", "dtype"), [(2**53, "int64"), (2**64 - 2, "uint64")])
def test_large_integers_stay_exact(service, number, dtype):
    result = service.call("Increment", input={"integers": [str(number), "1"]}).result
    assert (dtype_of(result), list(result.integers)) == (dtype, [str(number + 1), "2"])


def test_plain_numbers_take_a_shape(service):
    given = {"values": [3, 1, 2, 6, 5, 4], "shape": [2, 3]}
    result = service.call("Sort", input=given).sorted
    assert (list(result.shape), list(result.values)) == ([2, 3], [1, 2, 3, 4, 5, 6])


def test_bytes_can_be_weak(service):
    x, mask = pack(np.float32([1, 2])), pack(np.float64([0.5]))
    for weak, dtype in [(True, "float32"), (False, "float64")]:
        response = service.call("Convolve", input=x, convolve={"mask": mask | {"weak": weak}})
        assert dtype_of(response.result) == dtype


F32 = {"dtype": "DTYPE_FLOAT32"}


@pytest.mark.parametrize(
    ("array", "words"),
    [
        ({}, "needs values"),
        ({"data": b"1234", "shape": [1]}, "a dtype"),
        ({"dtype": 99, "shape": [0]}, "dtype is 99"),
        (F32 | {"shape": [3], "data": bytes(11)}, "data has 11 bytes but float32[3] needs 12"),
        (F32 | {"shape": [3]}, "data has 0 bytes"),
        (F32 | {"data": bytes(8)}, "float32[] needs 4"),
        (F32 | {"shape": [-1]}, "negative"),
        (F32 | {"shape": [1] * 9}, "9 axes"),
        (F32 | {"shape": [2**32, 2**32]}, "too large"),
        (F32 | {"shape": [0, 2**62, 2**62]}, "too large"),
        (F32 | {"values": [1], "data": bytes(4)}, "only one of"),
        (F32 | {"values": [1e39]}, "values[0] as float32"),
        ({"values": [1, 2], "shape": [3]}, "has 2 numbers but int64[3] needs 3"),
        ({"values": [1, 300], "dtype": "DTYPE_UINT8"}, "values[1] as uint8: 300 is out of range"),
        ({"values": [-1], "dtype": "DTYPE_UINT64"}, "out of range"),
        ({"values": [2], "dtype": "DTYPE_BOOL"}, "out of range"),
        ({"values": [1.5], "dtype": "DTYPE_INT32"}, "not a whole number"),
        ({"values": [2.0**60], "dtype": "DTYPE_INT64"}, "give it in `integers`"),
        ({"integers": ["1\n2"]}, r'"1\n2" is not an integer'),
        ({"ref": "x"}, "ref is allowed only"),
    ],
)
def test_refusals(service, array, words):
    with refused("input: ", words) as caught:
        service.call("Sort", input=array)
    assert len(dict(caught.value.trailing_metadata())["gpulane-request-id"]) == 16


def test_an_unknown_enum_value_is_not_the_default(service):
    with refused("mode is 17"):
        service.call(
            "Convolve", input={"values": [1]}, convolve={"mask": {"values": [1]}, "mode": 17}
        )


def test_damaged_requests_never_stop_the_daemon(service, rng):
    mask = {"values": [1, 2, 3, 4], "shape": [2, 2]}
    steps = [
        {
            "convolve": {
                "mask": mask,
                "mode": "MODE_FULL",
                "boundary": "BOUNDARY_MIRROR",
                "axes": [1, 0],
            }
        },
        {"sort": {"axis": 0, "indices": True}, "outputs": ["a", "b"]},
        {"increment": {"by": 2}, "input": "b"},
        {"reduce": {"op": "REDUCTION_VAR", "axis": 1, "ddof": 1}},
    ]
    inputs = [{"array": pack(np.arange(6, dtype=np.int8).reshape(2, 3))}]
    good = message("RunRequest", inputs=inputs, steps=steps).SerializeToString()
    outcomes = set()
    for _ in range(1500):
        damaged = bytearray(good)
        damaged[rng.integers(len(good))] = pick(rng, [0, 1, 2, 3, 7, 11, 127, 255])
        try:
            service.channel.unary_unary(f"{SERVICE}/Run")(bytes(damaged), timeout=30)
            outcomes.add("OK")
        except grpc.RpcError as error:
            outcomes.add(error.code().name)
    # The last two are how gRPC itself refuses what it cannot parse.
    assert {"OK", "INVALID_ARGUMENT"} == outcomes - {"INTERNAL", "UNIMPLEMENTED"}
    service.await_idle()
