"""How 16-bit floats and complex numbers travel, and what `widen` makes of them."""

import numpy as np
import pytest

from tests.harness import flow, storage
from tests.harness.calls import refused
from tests.harness.data import assert_same, assert_same_bits, random_array, widened
from tests.harness.description import describe_request, spec_of
from tests.harness.dtypes import COMPLEX, EVERY_TYPE, HALVES, every_pattern, nearest_half
from tests.harness.service import DTYPE_NAMES, chunks, collect, describe, pack, unpack
from tests.harness.transports import WAYS

WIDEN = {"widen": True}
REVERSE = {"reverse": {}}


@pytest.mark.parametrize("dtype", HALVES + COMPLEX)
@pytest.mark.parametrize("transport", WAYS)
def test_every_transport_keeps_the_bits(service, rng, transport, dtype):
    for shape in [(), (0, 3), (7,), (301, 233)]:
        x = random_array(rng, dtype, shape)
        assert_same_bits(WAYS[transport](service, {"x": x}, REVERSE).result, np.asarray(np.flip(x)))


@pytest.mark.parametrize("dtype", HALVES + COMPLEX)
def test_chunks_may_end_within_an_element(service, rng, dtype):
    x = random_array(rng, dtype, 100)
    assert_same_bits(service.run_stream({"x": x}, REVERSE, chunk=13).result, x[::-1])
    assert_same_bits(flow.run(service, {"x": x}, {"copy": {}}, sizes=[13]).result, x)


def plain(dtype, values, **more):
    return {"dtype": f"DTYPE_{dtype.upper()}", "values": values, **more}


def reversed_numbers(service, array):
    (output,) = service.call("Run", inputs=[{"array": array}], steps=[REVERSE]).outputs
    assert output.array.data == b""
    return DTYPE_NAMES[output.array.dtype], list(output.array.shape), list(output.array.values)


@pytest.mark.parametrize("dtype", HALVES)
def test_plain_numbers_are_rounded_to_16_bits(service, rng, dtype):
    numbers = [0.1, -1e-7, 2049, 257, np.inf, *rng.standard_normal(50)]
    rounded = nearest_half(numbers, dtype).astype(float)[::-1].tolist()
    assert reversed_numbers(service, plain(dtype, numbers)) == (dtype, [len(numbers)], rounded)


@pytest.mark.parametrize("dtype", COMPLEX)
def test_the_parts_of_plain_complex_numbers_alternate(service, dtype):
    tenth = float(np.array(0.1, dtype).real)
    numbers, turned = [1, 2, 3, 0.1, 5, 6, 7, 8], [7, 8, 5, 6, 3, tenth, 1, 2]
    assert reversed_numbers(service, plain(dtype, numbers)) == (dtype, [4], turned)
    assert reversed_numbers(service, plain(dtype, numbers, shape=[2, 2])) == (dtype, [2, 2], turned)


def test_a_complex_result_of_plain_numbers_is_plain(service):
    step = {"function": "FUNCTION_MULTIPLY", "operands": [plain("complex64", [0, 1])]}
    inputs = [{"array": plain("float32", [1, 2])}]
    result = service.call("Run", inputs=inputs, steps=[{"transform": step}]).outputs[0].array
    assert (DTYPE_NAMES[result.dtype], result.shape, result.values) == (
        "complex64",
        [2],
        [0, 1, 0, 2],
    )


@pytest.mark.parametrize(
    ("array", "words"),
    [
        (plain("complex64", [1, 2, 3]), "complex64"),
        (plain("complex128", [1, 2], shape=[2]), "complex128[2]"),
        (plain("complex64", [0, 1e39]), "values[1]"),
        (plain("float16", [1, 65520]), "values[1] as float16"),
        (plain("bfloat16", [3.4e38]), "values[0] as bfloat16"),
        (describe(np.zeros(3, "complex128")) | {"data": bytes(24)}, "complex128[3] needs 48"),
        (describe(np.zeros(3, "float16")) | WIDEN | {"data": bytes(12)}, "float16[3] needs 6"),
    ],
)
def test_refusals(service, array, words):
    with refused(words):
        service.call("Run", inputs=[{"array": array}], steps=[REVERSE])


@pytest.fixture(params=["inline", "region", "handle"])
def form(request, service):
    """Gives an array's message in one of the forms that need no further messages."""
    handles = []

    def stored(x):
        handles.append(storage.put(service, x))
        return {"handle": handles[-1]}

    with storage.Region(service, 1 << 20) as region:
        forms = {"inline": pack, "region": lambda x: region.place(x, 1), "handle": stored}
        yield forms[request.param]
    storage.delete(service, *handles)


def first_output(service, array, *steps, **fields):
    response = service.call("Run", inputs=[{"name": "x", "array": array}], steps=steps, **fields)
    return unpack(response.outputs[0].array)


@pytest.mark.parametrize("dtype", HALVES)
def test_an_input_is_widened(service, rng, form, dtype):
    for x in [every_pattern(dtype), random_array(rng, dtype, 7), np.zeros(0, dtype)]:
        array = form(x)
        assert_same(first_output(service, array | WIDEN, {"sort": {}}), np.sort(widened(x)))
        view = {"reshape": {"shape": [len(x), 1]}}
        assert_same(first_output(service, array | WIDEN, view), widened(x)[:, None])
        # A stored array is left as it was.
        assert_same_bits(first_output(service, array, REVERSE), x[::-1])


@pytest.mark.parametrize("dtype", HALVES)
def test_a_steps_own_array_is_widened(service, rng, form, dtype):
    x, y = random_array(rng, dtype, (2, 1025))
    array, order = form(y) | WIDEN, np.argsort(widened(x), stable=True)
    for step, expected in [
        ({"sort": {"payload": array, "omit_sorted": True}}, widened(y)[order]),
        ({"concatenate": {"operands": [array]}}, widened(np.append(x, y))),
        (
            {"transform": {"function": "FUNCTION_MINIMUM", "operands": [array]}},
            np.minimum(widened(x), widened(y)),
        ),
    ]:
        assert_same(service.apply(x, **step), expected, list(step))


@pytest.mark.parametrize("dtype", HALVES)
@pytest.mark.parametrize("length", [0, 7, pytest.param(3_000_001, marks=pytest.mark.large)])
@pytest.mark.parametrize("method", ["RunStream", "Flow"])
def test_chunks_are_widened_on_the_device(service, rng, method, length, dtype):
    x = np.resize(random_array(rng, dtype, 1009), length)
    array = describe(x) | WIDEN | ({"shape": [-1]} if method == "Flow" else {})
    for step, expected in [
        ({"copy": {}}, widened(x)),
        ({"scan": {"op": "REDUCTION_MAX"}}, np.maximum.accumulate(widened(x))),
    ]:
        header = {"header": {"inputs": [{"name": "x", "array": array}], "steps": [step]}}
        requests = [header, *chunks("x", x, 999_999 if length > 7 else 3)]
        reply = collect(service.stream(requests, method=method))
        assert_same(reply.result, expected)
        assert [each.operation for each in reply.report.steps] == list(step)
        # A flow also sends the device a scan's total so far.
        if "copy" in step:
            assert reply.report.timing.bytes_in == x.nbytes


@pytest.mark.parametrize("dtype", HALVES)
def test_the_fixed_arrays_of_a_flow_are_widened(service, rng, form, dtype):
    x, row = random_array(rng, dtype, (20, 3)), random_array(rng, dtype, 3)
    step = {"transform": {"function": "FUNCTION_MAXIMUM", "operands": [form(row) | WIDEN]}}
    reply = flow.run(service, {"x": x}, step, sizes=[13])
    assert_same(reply.result, np.maximum(widened(x), widened(row)))


@pytest.mark.parametrize("dtype", HALVES)
def test_a_widened_array_is_described_stored_and_refused_by_its_step(service, rng, dtype):
    x = random_array(rng, dtype, (3, 5))
    inputs = [{"array": pack(x) | WIDEN}]
    description = describe_request(service, inputs=inputs, steps=[REVERSE])
    assert [step.operation for step in description.steps] == ["reverse"]
    assert spec_of(description.outputs[0]) == (np.float32, x.shape)
    response = service.call("Run", inputs=inputs, steps=[{"copy": {}}], options={"store": {}})
    handle = response.outputs[0].array.handle
    assert_same(storage.get(service, handle), widened(x))
    storage.delete(service, handle)
    with refused("steps[1]: ", "float32[3, 5]"):
        service.call("Run", inputs=inputs, steps=[REVERSE, {"reshape": {"shape": [4]}}])


@pytest.mark.parametrize("dtype", HALVES)
def test_the_calls_for_one_operation_and_plain_numbers_are_widened(service, dtype):
    x = np.array([3, 0.1, 2], dtype)
    assert_same(unpack(service.call("Sort", input=pack(x) | WIDEN).sorted), np.sort(widened(x)))
    expected = "float32", [3], widened(x)[::-1].tolist()
    assert reversed_numbers(service, plain(dtype, [3, 0.1, 2]) | WIDEN) == expected


@pytest.mark.parametrize("dtype", [each for each in EVERY_TYPE if each not in HALVES])
def test_other_types_are_not_widened(service, rng, dtype):
    x = random_array(rng, dtype, 5)
    assert_same_bits(first_output(service, pack(x) | WIDEN, REVERSE), x[::-1])
