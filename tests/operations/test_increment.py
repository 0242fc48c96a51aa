import numpy as np
import pytest

from tests.harness.calls import refused
from tests.harness.data import assert_same, assert_same_bits, random_array
from tests.harness.service import DTYPES, pack, unpack

NUMERIC = DTYPES[1:]


@pytest.mark.parametrize("dtype", NUMERIC)
def test_adds_in_the_inputs_type(service, rng, dtype):
    for shape in [(), (0,), (3, 0, 2), (1,), (15,), (16,), (17,), (33, 65), (1,) * 7 + (5,)]:
        x = random_array(rng, dtype, shape)
        response = service.call("Increment", input=pack(x), increment={"by": 100})
        assert_same_bits(unpack(response.result), np.add(x, np.array(100, dtype))[...])


@pytest.mark.parametrize("dtype", ["uint8", "float32", "int64"])
def test_any_chunking_gives_the_same_answer(service, rng, dtype):
    x = random_array(rng, dtype, 3001)
    for chunk in [7, 1000, 1 << 20]:
        assert_same(service.run_stream({"x": x}, {"increment": {}}, chunk=chunk).result, x + 1)


@pytest.mark.large
@pytest.mark.parametrize("transport", ["run", "run_stream"])
@pytest.mark.parametrize("size", [(2 << 20) - 1, 2 << 20, (2 << 20) + 1, (300 << 20) + 5])
def test_either_side_of_a_slot_and_past_a_burst(service, rng, transport, size):
    x = np.frombuffer(rng.bytes(size), np.uint8)
    assert np.array_equal(getattr(service, transport)({"x": x}, {"increment": {}}).result, x + 1)


@pytest.mark.parametrize(
    ("dtype", "before", "by", "after"),
    [
        ("uint8", [255, 3], {}, [0, 4]),
        ("uint8", [0, 5], {"by": -3}, [253, 2]),
        ("uint8", [0, 255], {"by": -255}, [1, 0]),
        ("int8", [127, -1], {"by": -128}, [-1, 127]),
        ("int32", [7], {"by": 0}, [7]),
        ("int64", [1], {"by_integer": str(2**53 + 2)}, [2**53 + 3]),
        ("int64", [2**63 - 1], {}, [-(2**63)]),
        ("uint64", [0, 2], {"by_integer": str(2**64 - 1)}, [2**64 - 1, 1]),
        ("float32", [1, np.nan], {"by": 0.25}, [1.25, np.nan]),
        ("float32", [1], {"by": np.inf}, [np.inf]),
        ("float64", [1], {"by_integer": "-4"}, [-3]),
    ],
)
def test_amounts(service, dtype, before, by, after):
    assert_same(service.apply(np.array(before, dtype), increment=by), np.array(after, dtype))


@pytest.mark.parametrize(
    ("dtype", "by", "words"),
    [
        ("int32", {"by": 0.5}, "needs a whole number"),
        ("int32", {"by": np.nan}, "needs a whole number"),
        ("uint8", {"by": 256}, "-255 to 255"),
        ("uint8", {"by": -256}, "-255 to 255"),
        ("int8", {"by": 128}, "-128 to 127"),
        ("int64", {"by": 2.0**63}, "to 9223372036854775807"),
        ("int64", {"by": 1e300}, "int64 allows"),
        ("int64", {"by": 2.0**53}, "by_integer"),
        ("uint64", {"by_integer": str(2**64)}, "uint64 allows"),
        ("int32", {"by_integer": "five"}, "by_integer"),
        ("float32", {"by": 1e39}, "float32 cannot hold"),
        ("bool", {}, "input is bool"),
    ],
)
def test_refusals(service, dtype, by, words):
    with refused(words):
        service.apply(np.ones(3, dtype), increment=by)
