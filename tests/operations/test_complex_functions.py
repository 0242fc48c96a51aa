"""Elementwise functions of complex numbers, their promotion and their casts."""

import itertools

import numpy as np
import pytest

from tests.harness import flow
from tests.harness.calls import refused
from tests.harness.complex_functions import APPROXIMATE, FUNCTIONS, REFUSED, assert_computed
from tests.harness.contract import OPERANDS
from tests.harness.data import assert_same, assert_same_bits, random_array, sprinkle, widened
from tests.harness.dtypes import COMPLEX, EVERY_TYPE, from_parts
from tests.harness.elementwise import transform

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

BINARY = [function for function in FUNCTIONS if len(OPERANDS[function]) == 1]


def check(service, function, x, *others):
    assert_computed(service.apply(x, **transform(function, *others)), function, x, *others)


def spread(rng, low, high, shape):
    """Numbers of either sign, with any exponent in this range."""
    return np.ldexp(rng.uniform(-1, 1, shape), rng.integers(low, high, shape))


@pytest.mark.parametrize("dtype", COMPLEX)
@pytest.mark.parametrize("function", FUNCTIONS)
def test_ordinary_values(service, rng, function, dtype):
    for shape in [(), 0, 3, 65, 2049]:
        x, *others = (random_array(rng, dtype, shape) for _ in range(1 + len(OPERANDS[function])))
        others = [np.where(rng.random(shape) < 0.2, x, each) for each in others]
        check(service, function, sprinkle(rng, x, [0, 1, 1j, 2.5 - 0.5j], 0.1), *others)


@pytest.mark.parametrize("dtype", COMPLEX)
@pytest.mark.parametrize("function", APPROXIMATE)
def test_every_magnitude(service, rng, function, dtype):
    limits, shape = np.finfo(dtype), (1 + len(OPERANDS[function]), 2, 1000)
    lowest, highest = limits.minexp - limits.nmant, limits.maxexp
    parts = [spread(rng, low, high, shape) for low, high in [(-4, 5), (-30, 30), (lowest, highest)]]
    # Here both parts are near each other in size, at either end of the type's range.
    parts += [spread(rng, highest - 3, highest + 1, shape)[..., :100]]
    parts += [spread(rng, lowest, limits.minexp + 3, shape)[..., :100]]
    x, *others = (from_parts(*each, dtype) for each in np.concatenate(parts, 2))
    if function == "pow":
        others = [from_parts(*spread(rng, -8, 4, (2, x.size)), dtype)]
    check(service, function, x, *others)


@pytest.mark.parametrize("dtype", COMPLEX)
@pytest.mark.parametrize("function", [each for each in APPROXIMATE if not OPERANDS[each]])
def test_near_branch_points_zeros_poles_and_overflow(service, rng, function, dtype):
    limits = np.finfo(dtype)
    overflow = np.log(limits.max)
    centres = np.outer([0, 1, 2, np.pi / 2, np.pi, 2 * np.pi, overflow], [1, -1, 1j, -1j]).ravel()
    circle = np.exp(1j * rng.uniform(-np.pi, np.pi, 300))
    centres = np.concatenate([centres.repeat(50), circle, circle - 1])
    nudges = sprinkle(rng, spread(rng, -limits.nmant - 8, 1, (2, centres.size)), [0], 0.1)
    check(service, function, (centres + from_parts(*nudges)).astype(dtype))


@pytest.mark.parametrize("dtype", COMPLEX)
@pytest.mark.parametrize("function", FUNCTIONS)
def test_special_values_and_both_sides_of_branch_cuts(service, function, dtype):
    limits = np.finfo(dtype)
    sizes = [0, 2.5, np.inf, np.nan]
    if not OPERANDS[function]:
        sizes += [limits.smallest_subnormal, limits.tiny, 0.5, 1, 4, 1e6, limits.max]
    parts = np.array([*sizes, *np.negative(sizes)], limits.dtype)
    values = from_parts(parts[:, None], parts, dtype).ravel()
    operands = [values] * (1 + len(OPERANDS[function]))
    check(service, function, *np.meshgrid(*operands[:2]), *operands[2:])


@pytest.mark.parametrize("dtype", COMPLEX)
def test_powers_of_zero_and_to_zero(service, rng, dtype):
    x = random_array(rng, dtype, 50)
    assert_same(service.apply(x, **transform("pow", 0)), np.ones_like(x))
    assert_same(service.apply(x * 0, **transform("pow", 2)), np.zeros_like(x))


@pytest.mark.parametrize("dtype", COMPLEX)
@pytest.mark.parametrize("other", EVERY_TYPE)
def test_every_pair_of_types(service, rng, other, dtype):
    z, y = random_array(rng, dtype, (5, 67)), random_array(rng, other, 67)
    cases = {f: (f, z, y) for f in BINARY} | {f"{f} swapped": (f, y, z) for f in BINARY}
    steps = [
        transform(f, "y", swap=first is y, input="z", outputs=[name])
        for name, (f, first, _) in cases.items()
    ]
    steps += [transform("where", "y", "z", input="y", outputs=["where"])]
    cases["where"] = ("where", y, y, z)
    for name, actual in service.run({"z": z, "y": y}, *steps, outputs=cases).outputs.items():
        assert_computed(actual, *cases[name])


@pytest.mark.parametrize("dtype", EVERY_TYPE)
def test_a_weak_complex_number(service, rng, dtype):
    x = random_array(rng, dtype, 301)
    single = x.itemsize <= 2 or dtype in ["float32", "complex64"]
    assert service.apply(x, **transform("add", 1j)).dtype == COMPLEX[not single]
    for function in ["add", "multiply", "divide", "equal"]:
        check(service, function, x, 0.1 - 0.7j)
    check(service, "where", x, x, 2j)
    plain = {"values": [0.1, -0.7], "dtype": "DTYPE_COMPLEX128", "weak": True}
    actual = service.apply(x, transform={"function": "FUNCTION_ADD", "operands": [plain]})
    assert_computed(actual, "add", x, 0.1 - 0.7j)


@pytest.mark.parametrize("dtype", COMPLEX)
@pytest.mark.parametrize("number", [2, -1, 0.1, 2**40])
def test_a_weak_real_number(service, rng, number, dtype):
    for function in BINARY:
        check(service, function, random_array(rng, dtype, 67), number)


@pytest.mark.parametrize("dtype", COMPLEX)
def test_a_condition_is_true_if_either_part_is(service, dtype):
    z = from_parts([0, -0.0, 1, 0, np.nan, 0], [0, -0.0, 0, 1e-30, 0, np.nan], dtype)
    assert_same(service.apply(z, **transform("where", np.int8(1), np.int8(0))), np.int8(z != 0))
    assert_same(service.apply(z, **transform("cast", dtype=bool)), z != 0)


@pytest.mark.parametrize("dtype", EVERY_TYPE)
@pytest.mark.parametrize("function", ["cast", "astype"])
def test_casts(service, rng, function, dtype):
    x = random_array(rng, dtype, 1025)
    if x.dtype.kind not in "biu":
        x = sprinkle(rng, x, [0, -0.0, np.inf, 1e300, 1e-42], 0.2)
    for to in COMPLEX:
        assert_same_bits(service.apply(x, **transform(function, dtype=to)), widened(x).astype(to))
        if x.dtype.kind not in "bc":
            with refused(to):
                service.apply(np.ones(2, to), **transform(function, dtype=dtype))


@pytest.mark.parametrize("dtype", COMPLEX)
@pytest.mark.parametrize("function", REFUSED)
def test_other_functions_are_refused(service, function, dtype):
    z, count = np.ones(2, dtype), len(OPERANDS[function])
    with refused(dtype):
        service.apply(z, **transform(function, *[z] * count))
    if count:
        with refused(dtype):
            service.apply(z.real.copy(), **transform(function, *[z] * count))


@pytest.mark.parametrize("dtype", COMPLEX)
@pytest.mark.parametrize("function", FUNCTIONS)
def test_a_function_amid_real_and_complex_ones_gives_the_same_bits(service, rng, function, dtype):
    inputs = {"x": random_array(rng, "int16", (9, 67)), "z": random_array(rng, dtype, 67)}
    steps = [transform("sin"), transform("multiply", "z")]
    steps += [transform(function, *["z"] * len(OPERANDS[function]))]
    steps += [transform("subtract", "z"), transform("abs"), transform("log1p")]
    expected = inputs["x"]
    for step in steps:
        expected = service.run(inputs | {"x": expected}, step).result
    reply = service.run(inputs, *steps)
    assert_same_bits(reply.result, expected)
    assert {step.algorithm for step in reply.report.steps} == {"fused"}
    assert_same_bits(
        flow.run(service, {"x": inputs["x"]}, *steps, fixed={"z": inputs["z"]}, sizes=[500]).result,
        expected,
    )


@pytest.mark.parametrize("dtype", COMPLEX)
def test_operands_broadcast(service, rng, dtype):
    shapes = [(), (67,), (33, 1), (3, 1, 67), (3, 33, 67)]
    for pair in itertools.product(shapes, repeat=2):
        check(service, "subtract", *(random_array(rng, dtype, shape) for shape in pair))


@pytest.mark.large
@pytest.mark.parametrize("dtype", COMPLEX)
@pytest.mark.parametrize("function", ["multiply", "abs", "exp", "equal"])
def test_a_million_elements(service, rng, function, dtype):
    period, length = random_array(rng, dtype, 1009), 1_000_003
    others = [period[5:6]] * len(OPERANDS[function])
    few = service.apply(period, **transform(function, *others))
    assert_computed(few, function, period, *others)
    reply = service.run_stream({"x": np.resize(period, length)}, transform(function, *others))
    assert_same_bits(reply.result, np.resize(few, length))
