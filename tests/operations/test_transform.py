import itertools

import numpy as np
import pytest

from tests.harness.calls import refused
from tests.harness.contract import OPERANDS, REVISIONS
from tests.harness.daemon import CPU, Daemon
from tests.harness.data import assert_same, assert_same_bits, pick, random_array, sprinkle
from tests.harness.elementwise import (
    APPROXIMATE,
    BINARY,
    COMPARISONS,
    UNARY,
    RefusedError,
    assert_computed,
    cast,
    numpys,
    operand,
    reference,
    transform,
)
from tests.harness.service import DTYPES

INTEGERS = [each for each in DTYPES if np.dtype(each).kind in "iu"]
# A thread's packet is 4 elements, the CPU's batch 64, and a block's tile 1,024 or 2,048.
LENGTHS = [0, 1, 3, 4, 63, 65, 1023, 1025, 2048, 2049, 5001]


def edgy(rng, dtype, shape):
    """With ties, and the values at which arithmetic goes wrong."""
    x = random_array(rng, dtype, shape)
    if x.dtype.kind == "f":
        tiny, huge = np.finfo(dtype).smallest_subnormal, np.finfo(dtype).max
        return sprinkle(rng, x * 30, [0, -0.0, 1, 2.5, np.nan, np.inf, -np.inf, tiny, huge], 0.3)
    if x.dtype.kind == "b":
        return x
    return sprinkle(rng, x, [0, 1, 2, np.iinfo(dtype).min, np.iinfo(dtype).max], 0.4)


def check_together(service, x, cases):
    """Each case is a function and its operands beside x. Those that are allowed share a call."""
    steps, allowed = [], {}
    for function, *operands in cases:
        try:
            reference(function, x, *operands)
        except RefusedError as error:
            with refused(str(error)):
                service.apply(x, **transform(function, *operands))
            continue
        name = f"{len(steps)} {function} {[getattr(o, 'dtype', o) for o in operands]}"
        steps.append(transform(function, *operands, input="x", outputs=[name]))
        allowed[name] = function, x, *operands
    if steps:
        for name, actual in service.run({"x": x}, *steps, outputs=allowed).outputs.items():
            assert_computed(actual, *allowed[name], context=name)


def check_all(service, x, cases):
    """The exact functions of 0.1 run apart: any other may move its pass to the heavy kernel."""
    exact = [case for case in cases if case[0] not in APPROXIMATE]
    check_together(service, x, [case for case in exact if REVISIONS[case[0]] == 1])
    check_together(service, x, [case for case in exact if REVISIONS[case[0]] > 1])
    for function in APPROXIMATE:
        check_together(service, x, [case for case in cases if case[0] == function])


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_pair_of_types(service, rng, dtype):
    x = edgy(rng, dtype, 301)
    for other in DTYPES:
        y = edgy(rng, other, 301)
        check_all(service, x, [(function, y) for function in BINARY])


@pytest.mark.parametrize("dtype", DTYPES)
def test_weak_numbers(service, rng, dtype):
    numbers = [2, 0.1, 300, 2**40, -1]
    cases = list(itertools.product(BINARY, numbers))
    cases += [("clip", 1, 100), ("clip", 0.5, 300), ("where", 3, 4), ("where", 3, 0.5)]
    check_all(service, edgy(rng, dtype, 301), cases)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_compare_exactly_with_any_weak_one(service, dtype):
    limits = np.iinfo(dtype)
    x = np.array([limits.min, 0, limits.max - 1, limits.max], dtype)
    for function, number in itertools.product(
        COMPARISONS, [-(2**63), -1, 2**63 - 1, 2**63, 2**64 - 1]
    ):
        assert_same(service.apply(x, **transform(function, number)), numpys(function, x, number))
        swapped = service.apply(x, **transform(function, number, swap=True))
        assert_same(swapped, numpys(function, number, x))


def test_three_types_meet_as_in_numpy(service):
    for dtypes in itertools.product(["int8", "int16", "uint16", "uint32", "float32"], repeat=3):
        x, low, high = (
            np.array([value], dtype) for value, dtype in zip([9, 2, 5], dtypes, strict=True)
        )
        assert_same(service.apply(x, **transform("clip", low, high)), np.clip(x, low, high), dtypes)


def test_weak_numbers_have_numpys_types_where_the_rules_agree(service):
    for dtype, number in [
        ("float32", 2),
        ("float32", 0.1),
        ("int8", 2),
        ("bool", 2),
        ("int32", 0.5),
    ]:
        x = np.ones(2, dtype)
        assert_same(service.apply(x, **transform("multiply", number)), x * number)


@pytest.mark.parametrize("length", [2, 3000])
@pytest.mark.parametrize("transport", ["run", "run_stream"])
def test_several_weak_integers_are_int64_at_any_size(service, transport, length):
    x, numbers = np.full(length, 200, np.uint8), [100] * length
    step = {"transform": {"function": "FUNCTION_ADD", "operands": [{"values": numbers}]}}
    assert_same(getattr(service, transport)({"x": x}, step).result, x + numbers)


def test_a_plain_negative_zero_keeps_its_sign(service):
    step = {"function": "FUNCTION_DIVIDE", "operands": [{"values": [-0.0]}]}
    assert service.apply(np.ones(1), transform=step).tolist() == [-np.inf]


def test_integers_compare_exactly_with_decimals(service):
    x = np.int16([999, 1000, 1001])
    assert service.apply(x, **transform("less", 1000.00001)).tolist() == [True, True, False]


@pytest.mark.parametrize("dtype", DTYPES)
def test_functions_of_one_operand(service, rng, dtype):
    check_all(service, edgy(rng, dtype, 3000), [(function,) for function in UNARY])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_special_values_in_every_combination(service, dtype):
    limits = np.finfo(dtype)
    sizes = [0, limits.smallest_subnormal, limits.smallest_normal, limits.eps, 0.5, 1, 2]
    sizes += [np.pi / 2, np.pi, 1e6, 1e22, limits.max, np.inf, np.nan]
    values = np.array([*sizes, *np.negative(sizes)], dtype)
    for function, operands in OPERANDS.items():
        x, *others = np.meshgrid(*[values] * (1 + len(operands)))
        check_all(service, x, [(function, *others)])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("function", APPROXIMATE)
def test_approximations_at_every_magnitude(service, rng, function, dtype):
    shape, limits = (1 + len(OPERANDS[function]), 5001), np.finfo(dtype)
    for low, high in [(-4, 4), (-30, 30), (limits.minexp - limits.nmant, limits.maxexp)]:
        x, *others = np.ldexp(rng.uniform(-1, 1, shape), rng.integers(low, high, shape)).astype(
            dtype
        )
        check_all(service, x, [(function, *others)])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_approximations_either_side_of_where_their_method_changes(service, dtype):
    ends = np.array([0, 1, 87, 706, 39_000, 1e18, np.finfo(dtype).tiny, np.inf], dtype)
    x = np.concatenate([np.nextafter(ends, -np.inf), ends, np.nextafter(ends, np.inf)])
    check_all(service, np.append(x, -x), [(name,) for name in UNARY if name in APPROXIMATE])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_cpu_hits_the_round_values_of_functions(dtype):
    whole = np.arange(10)
    cases = [("log2", 2**whole, whole), ("log10", 10**whole, whole), ("tanh", [40], [1])]
    cases += [("sin", [np.pi / 2], [1]), ("cos", [0, np.pi], [1, -1]), ("asin", [1], [np.pi / 2])]
    with Daemon(*CPU) as daemon:
        for name, x, expected in cases:
            actual = daemon.service.apply(np.array(x, dtype), **transform(name))
            assert_same(actual, np.array(expected, dtype), name)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint8", "int16", "uint16"])
def test_each_function_alone_on_narrow_integers(service, rng, dtype):
    for length in [63, 64, 201]:
        x, y = edgy(rng, dtype, (3, length)), edgy(rng, dtype, (3, length))
        others = [y, y[0], y[:, :1], np.array(y.min()), int(y.max())]
        for function, other in itertools.product(BINARY, others):
            check_together(service, x, [(function, other)])


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_function_beside_every_approximate_one(service, rng, dtype):
    x, row, column = (edgy(rng, dtype, shape) for shape in [(33, 67), 67, (33, 1)])
    cases = {name: (name, *[row, column][: len(OPERANDS[name])]) for name in OPERANDS}
    for function in APPROXIMATE:
        check_together(service, x, [c for each in cases.values() for c in (cases[function], each)])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_abs_and_negate_set_the_sign_of_zero(service, dtype):
    x = np.array([0.0, -0.0], dtype)
    assert_same_bits(service.apply(x, **transform("abs")), np.abs(x))
    assert_same_bits(service.apply(x, **transform("negate")), -x)
    chained = service.run({"x": x}, transform("abs"), transform("negate")).result
    assert_same_bits(chained, -np.abs(x))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("function", "rounding"), [("cast", np.rint), ("astype", np.trunc)])
def test_casts(service, rng, dtype, function, rounding):
    x = edgy(rng, dtype, 500)
    if x.dtype.kind == "f":
        edges = [
            sign * 2.0**bits + nudge
            for sign in [1, -1]
            for bits in [0, 7, 8, 15, 16, 31, 32, 63, 64]
            for nudge in [-1, -0.5, 0, 0.5]
        ]
        x = np.concatenate([x, np.array(edges, dtype)])
    steps = [transform(function, dtype=to, input="x", outputs=[to]) for to in DTYPES]
    for step, to in zip(steps, DTYPES, strict=True):
        assert_same(service.run({"x": x}, step).result, cast(x, to, rounding), to)
    # Together they run in 64-bit words, and alone the narrow ones in 32.
    for to, actual in service.run({"x": x}, *steps, outputs=DTYPES).outputs.items():
        assert_same(actual, cast(x, to, rounding), to)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_arithmetic_at_its_edges(service, dtype):
    limits = np.iinfo(dtype)
    edges = [
        limits.min,
        limits.min + 1,
        -65,
        -3,
        -1,
        *range(10),
        15,
        16,
        31,
        32,
        63,
        64,
        limits.max,
    ]
    x, y = np.meshgrid(*[np.array([each for each in edges if each >= limits.min], dtype)] * 2)
    functions = ["floor_divide", "remainder", "bitwise_left_shift", "bitwise_right_shift"]
    check_all(service, x, [*((each, y) for each in functions), ("pow", np.maximum(y, 0))])


@pytest.mark.parametrize("length", [5, 300_000])
def test_one_negative_power_of_an_integer_is_an_error(service, length):
    x, exponents = np.full(length, 3, np.int32), np.full(length, 2, np.int8)
    steps = [transform("add", 0), transform("pow", "y"), transform("negate")]
    assert_same(service.run({"x": x, "y": exponents}, *steps).result, -(x**2))
    exponents[-2] = -1
    with refused("steps[1]: an integer cannot be raised to a negative power"):
        service.run({"x": x, "y": exponents}, *steps)


def test_no_exponent_counts_if_no_base_is_left(service):
    x = np.arange(4)
    steps = [{"filter": {"condition": operand(x < 0)}}, transform("pow", "y")]
    assert service.run({"x": x, "y": np.array([2])}, *steps).result.shape == (0,)
    assert service.apply(x[:0, None], **transform("pow", -x)).shape == (0, 4)


def test_a_float_becomes_the_nearest_integer(service):
    x = np.float32([0.5, 1.5, 2.5, -0.6, np.nan, 300, -np.inf])
    assert service.apply(x, **transform("cast", dtype="int8")).tolist() == [
        0,
        2,
        2,
        -1,
        0,
        127,
        -128,
    ]


def test_any_byte_but_0_is_true(service):
    x = np.uint8([0, 1, 2, 255]).view(bool)
    assert service.apply(x, **transform("add", 1)).tolist() == [1, 2, 2, 2]
    assert service.apply(x, **transform("where", 5, 7)).tolist() == [7, 5, 5, 5]


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32", "int64"])
def test_lengths_either_side_of_a_tile(service, rng, dtype):
    for length in LENGTHS:
        x, y, z = (edgy(rng, dtype, length) for _ in range(3))
        check_all(service, x, [("subtract", y), ("where", y, z), ("clip", y, z)])


def test_broadcasting(service, rng):
    for _ in range(80):
        shape = [pick(rng, [1, 2, 3, 4, 7]) for _ in range(rng.integers(0, 6))]
        shape += [pick(rng, [1, 5, 64, 130])] * bool(shape)
        x, y, z = (
            edgy(
                rng, pick(rng, ["int8", "float32", "float64"]), part[rng.integers(len(shape) + 1) :]
            )
            for part in [[pick(rng, [1, n, n]) for n in shape] for _ in range(3)]
        )
        check_all(service, x, [("subtract", y), ("where", y, z)])


def test_eight_axes_that_alternate(service, rng):
    x, y = (
        edgy(rng, "int32", [3, 1, 2, 1, 3, 1, 5, 1]),
        edgy(rng, "int32", [1, 2, 1, 3, 1, 2, 1, 3]),
    )
    check_all(service, x, [("subtract", y)])


def test_a_number_keeps_its_axes_if_it_has_a_shape(service):
    assert service.apply(np.array(2.0), **transform("add", 1)).shape == ()
    assert service.apply(np.ones(3), **transform("add", np.ones((1, 1)))).shape == (1, 3)
    assert service.apply(np.ones((0, 3)), **transform("add", np.ones(1))).shape == (0, 3)


def test_swap(service):
    x = np.float32([1, 4])
    assert_same(service.apply(x, **transform("subtract", 1, swap=True)), 1 - x)
    assert_same(service.apply(x, **transform("divide", 2, swap=True)), 2 / x)


def test_plain_numbers(service):
    step = {"transform": {"function": "FUNCTION_MULTIPLY", "operands": [{"values": [0.5]}]}}
    response = service.call("Run", inputs=[{"array": {"values": [1, 2, 3]}}], steps=[step])
    assert response.outputs[0].array.values == [0.5, 1, 1.5]


def test_neighbours_share_one_pass(service, rng):
    x = random_array(rng, "float32", 9000)
    steps = [transform("multiply", 3), {"increment": {}}, transform("abs"), transform("sqrt")]
    reply = service.run(
        {"x": x}, *steps, {"sort": {}}, transform("negate"), options={"timeline": True}
    )
    # Rounded after each step, as if they had run apart.
    assert_same_bits(reply.result, -np.sort(np.sqrt(np.abs(x * 3 + 1))))
    algorithms = [step.algorithm for step in reply.report.steps]
    assert (algorithms[:4], algorithms[5]) == (["fused"] * 4, "elementwise")
    assert [span.step for span in reply.report.timeline if span.activity == 2] == [0, 4, 5]
    assert all(step.kernel_ms > 0 for step in reply.report.steps)
    assert reply.report.timing.bytes_in == x.nbytes


def test_more_than_one_pass_can_hold(service, rng):
    inputs = {f"x{i}": rng.integers(-99, 99, 3000) for i in range(20)}
    squares = [transform("square", input=name, outputs=[f"{name}^2"]) for name in inputs]
    sums = [transform("subtract", f"{name}^2", swap=True) for name in inputs]
    expected = inputs["x19"] ** 2
    for x in inputs.values():
        expected = x**2 - expected
    many = [transform("add", 1)] * 200
    assert_same(service.run(inputs, *squares, *sums, *many).result, expected + 200)


@pytest.mark.parametrize("chunk", [7, 1001])
def test_any_chunking(service, rng, chunk):
    x, y = edgy(rng, "float32", (21, 103)), edgy(rng, "int8", (21, 103))
    row = edgy(rng, "float64", 103)
    steps = transform("multiply", "y", input="x"), transform("add", row)
    reply = service.run_stream({"y": y, "x": x}, *steps, chunk=chunk)
    assert_same(reply.result, reference("add", reference("multiply", x, y), row))


@pytest.mark.large
def test_arrays_of_several_slots(service, rng):
    x, column = random_array(rng, "float32", (1501, 1003)), random_array(rng, "float32", (1501, 1))
    reply = service.run({"x": x}, transform("subtract", column), transform("less", "x"))
    assert_same(reply.result, x - column < x)


@pytest.mark.parametrize(
    ("step", "words"),
    [
        ({"transform": {}}, "transform.function is required"),
        ({"transform": {"function": 99}}, "function is 99"),
        (transform("add"), "operands has 0 entries but the function takes 1"),
        (transform("abs", 1), "takes 0"),
        (transform("clip", 1, 2, 3), "operands has 3 entries"),
        (transform("abs", swap=True), "swap needs an operand"),
        (transform("cast"), "cast needs it"),
        (transform("abs", dtype="int8"), "for cast alone"),
        (transform("add", np.ones(4)), "uint8[3] and float64[4] cannot be broadcast"),
        (transform("add", "y"), "operands[0]: no input"),
        (transform("add", 256), "256 does not fit uint8"),
        (transform("maximum", -1), "-1 does not fit uint8"),
    ],
)
def test_refusals(service, step, words):
    with refused(words):
        service.apply(np.ones(3, np.uint8), **step)


@pytest.mark.parametrize("function", ["floor_divide", "subtract", "less", "bitwise_left_shift"])
def test_operands_keep_their_order_after_a_step_that_changes_nothing(service, function):
    x = np.int16([2, 3, 9])
    steps = transform("floor"), transform(function, 7, swap=True)
    assert_same(service.run({"x": x}, *steps).result, getattr(np, function)(7, x))
