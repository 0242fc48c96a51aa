import numpy as np
import pytest

from tests.harness.calls import refused
from tests.harness.data import assert_same, assert_same_bits
from tests.harness.service import DTYPES


def generate(service, dtype, shape, transport="run", **pattern):
    how = {"dtype": f"DTYPE_{dtype.upper()}", "shape": shape, **pattern}
    reply = getattr(service, transport)({}, {"generate": how})
    assert reply.report.timing.bytes_in == 0
    return reply.result


@pytest.mark.parametrize("transport", ["run", "run_stream"])
@pytest.mark.parametrize("dtype", DTYPES)
def test_fill_and_sequence_need_no_input(service, dtype, transport):
    for shape in [(0,), (1,), (15,), (17,), (3, 1501)]:
        assert_same(generate(service, dtype, shape, transport, fill=1), np.ones(shape, dtype))
        if dtype != "bool":
            start, step = (0.3, -0.1) if dtype.startswith("float") else (100, -3)
            expected = (start + np.arange(np.prod(shape)) * step).astype(dtype).reshape(shape)
            sequence = {"start": start, "step": step}
            assert_same(generate(service, dtype, shape, transport, sequence=sequence), expected)


@pytest.mark.parametrize("value", [-0.0, np.inf, np.nan])
def test_fill_keeps_special_values(service, value):
    assert_same_bits(generate(service, "float32", [5], fill=value), np.full(5, value, np.float32))


def test_the_default_shape_is_the_inputs_and_the_default_type_that_of_the_numbers(service):
    x = np.zeros((2, 3), np.uint8)
    assert_same(service.apply(x, generate={"sequence": {}}), np.arange(6).reshape(2, 3))
    assert_same(service.apply(x, generate={"fill": 0.5}), np.full((2, 3), 0.5))


@pytest.mark.parametrize(
    ("how", "words"),
    [
        ({"shape": [3]}, "needs one of fill and sequence"),
        ({"fill": 1}, "inputs has 0 entries"),
        ({"shape": [-1], "fill": 1}, "negative"),
        ({"shape": [2**40, 2**40], "fill": 1}, "too large"),
        ({"shape": [3], "fill": 0.5, "dtype": "DTYPE_INT32"}, "whole numbers"),
        ({"shape": [3], "fill": 256, "dtype": "DTYPE_UINT8"}, "256 does not fit uint8"),
        ({"shape": [3], "fill": 2, "dtype": "DTYPE_BOOL"}, "2 does not fit bool"),
        ({"shape": [3], "fill": 1e300, "dtype": "DTYPE_FLOAT32"}, "does not fit float32"),
        ({"shape": [3], "sequence": {}, "dtype": "DTYPE_BOOL"}, "bool has no sequences"),
    ],
)
def test_refusals(service, how, words):
    with refused(words):
        service.run({}, {"generate": how})
