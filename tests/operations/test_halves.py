"""float16 and bfloat16: what keeps them, what gives float32, and how numbers round to them."""

import numpy as np
import pytest

from tests.harness import convolution, convolve_step, elementwise, flow, scan
from tests.harness.calls import refused
from tests.harness.contract import OPERANDS
from tests.harness.data import assert_same, assert_same_bits, pick, random_array, sprinkle, widened
from tests.harness.dtypes import HALVES, every_pattern, ladder, nearest_half
from tests.harness.elementwise import operand, transform
from tests.harness.moves import padded, sliced
from tests.harness.reduce import OPS, assert_reduced, data_for
from tests.harness.service import DTYPES

pytestmark = [
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
    pytest.mark.parametrize("dtype", HALVES),
]

SELECTING = ["minimum", "maximum", "clip", "where"]
BITWISE = [function for function in OPERANDS if function.startswith("bitwise")]
COMPUTING = [function for function in OPERANDS if function not in SELECTING + BITWISE]
MILLION = pytest.param(1_000_003, marks=pytest.mark.large)


def any_bits(rng, dtype, shape):
    """With NaNs of any sign and payload, and many ties and zeros."""
    x = np.asarray(rng.choice(every_pattern(dtype), shape))
    return sprinkle(rng, x, [0, -0.0, 1, -2.5, np.inf, -np.inf, np.nan], 0.2)


def assert_identical(actual, expected, given):
    """The same bits, except among NaNs. A failure shows what was given."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    bits = f"u{actual.itemsize}"
    wrong = (actual.view(bits) != expected.view(bits)) & ~(np.isnan(actual) & np.isnan(expected))
    assert not wrong.any(), (given.dtype, given[wrong], actual[wrong], expected[wrong])


def reduce(op, **how):
    return {"reduce": {"op": f"REDUCTION_{op.upper()}", **how}}


def assert_total(actual, x, op, **how):
    """As that of float32, except that the least and the greatest keep their type."""
    if op in ["min", "max"]:
        assert actual.dtype == x.dtype, op
        actual = widened(actual)
    assert_reduced(actual, widened(x), op, **how)


@pytest.mark.parametrize("to", DTYPES + HALVES)
@pytest.mark.parametrize(("function", "rounding"), [("cast", np.rint), ("astype", np.trunc)])
def test_every_pattern_is_cast(service, function, rounding, to, dtype):
    x = every_pattern(dtype)
    expected = nearest_half(x, to) if to in HALVES else elementwise.cast(widened(x), to, rounding)
    assert_identical(service.apply(x, **transform(function, dtype=to)), expected, x)


@pytest.mark.parametrize("source", DTYPES)
def test_a_cast_rounds_once_and_ties_to_even(service, rng, source, dtype):
    steps, x = ladder(dtype), random_array(rng, source, 5000)
    middles = (steps[:-1] + steps[1:]) / 2
    if x.dtype.kind == "f":
        limits, middles = np.finfo(source), middles.astype(source)
        extremes = [limits.max, limits.smallest_subnormal, np.inf, np.nan]
        # The last bit alone tells these NaNs from infinity.
        nans = (np.array([np.inf], source).view(f"u{x.itemsize}") + 1).view(source)
        beside = [np.nextafter(middles, way) for way in [0, np.inf]]
        x = np.concatenate([x, steps, middles, *beside, extremes, nans], dtype=source)
    elif x.dtype.kind != "b":
        middles = middles[(middles >= 1) & (middles < np.iinfo(source).max)].astype(source)
        x = np.concatenate([x, middles - 1, middles, middles + 1])
    if x.dtype.kind in "fi":
        x = np.concatenate([x, -x])
    expected = nearest_half(x, dtype)
    for function in ["cast", "astype"]:
        assert_identical(service.apply(x, **transform(function, dtype=dtype)), expected, x)


def test_a_cast_amid_other_functions_still_rounds(service, rng, dtype):
    x = random_array(rng, "float64", 3001)
    steps = transform("multiply", 3), transform("cast", dtype=dtype), transform("add", 0.1)
    assert_same_bits(
        service.run({"x": x}, *steps).result, widened(nearest_half(x * 3, dtype)) + 0.1
    )


@pytest.mark.parametrize("function", COMPUTING)
def test_functions_compute_in_float32(service, rng, function, dtype):
    for length in [3, 2049]:
        x, *others = (any_bits(rng, dtype, length) for _ in range(1 + len(OPERANDS[function])))
        actual = service.apply(x, **transform(function, *others))
        operands = [widened(each) for each in [x, *others]]
        if function not in ["signbit", "copysign"]:
            elementwise.assert_computed(actual, function, *operands, context=function)
        else:
            # Devices differ in the sign that they give a NaN.
            known = ~np.isnan(operands[-1])
            assert_same(actual[known], elementwise.reference(function, *operands)[known])


@pytest.mark.parametrize("function", BITWISE)
def test_bitwise_functions_are_refused(service, function, dtype):
    x = np.ones(2, dtype)
    with refused("takes no floats"):
        service.apply(x, **transform(function, *[x] * len(OPERANDS[function])))


@pytest.mark.parametrize("function", SELECTING)
def test_functions_that_select_keep_the_type(service, rng, function, dtype):
    for shape in [(), (3,), (33, 67)]:
        x = any_bits(rng, dtype, shape)
        typed = [any_bits(rng, dtype, shape[-1:]) for _ in OPERANDS[function]]
        for others in [typed, [*typed[:-1], 0.1], [*typed[:-1], 3]]:
            rounded = [widened(nearest_half(each, dtype)) for each in [x, *others]]
            expected = elementwise.reference(function, *rounded).astype(dtype)
            assert_same(service.apply(x, **transform(function, *others)), expected, others)


@pytest.mark.parametrize("function", ["equal", "not_equal", "less", "greater_equal"])
def test_a_comparison_that_broadcasts_or_is_fused(service, rng, function, dtype):
    x, row = any_bits(rng, dtype, (33, 67)), any_bits(rng, dtype, 67)
    expected = elementwise.reference(function, widened(x), widened(row))
    assert_same(service.apply(x, **transform(function, row)), expected)
    steps = transform(function, row), transform("multiply", 0.5), transform("cast", dtype="float64")
    assert_same(service.run({"x": x}, *steps).result, expected * 0.5)


@pytest.mark.parametrize("other", DTYPES + HALVES)
def test_every_pair_of_types(service, rng, other, dtype):
    x, y = any_bits(rng, dtype, 301), random_array(rng, other, 301)
    promotes_to_half = other in [dtype, "bool", "int8", "uint8"]
    for first, second in [(x, y), (y, x)]:
        for function in ["add", "divide", "less", "maximum"]:
            expected = elementwise.reference(function, widened(first), widened(second))
            if function == "maximum" and promotes_to_half:
                expected = expected.astype(dtype)
            assert_same(service.apply(first, **transform(function, second)), expected, function)
        joined = np.concatenate([widened(first), widened(second)])
        if promotes_to_half:
            joined = joined.astype(dtype)
        assert_same(service.apply(first, concatenate={"operands": [operand(second)]}), joined)


@pytest.mark.parametrize("number", [2, 0.1, 2049, 1e10])
def test_weak_numbers_have_the_precision_of_float32(service, rng, number, dtype):
    x = np.append(random_array(rng, dtype, 300), nearest_half([number], dtype))
    for function in ["add", "multiply", "equal", "less"]:
        expected = elementwise.reference(function, widened(x), number)
        assert_same(service.apply(x, **transform(function, number)), expected, function)
    assert_same(service.apply(x, increment={"by": number}), widened(x) + number)


def test_constants_and_scattered_values_are_rounded_once(service, dtype):
    # float32 would round this to a tie, which would then go down to 1.
    number = 1 + np.diff(ladder(dtype)[ladder(dtype) >= 1])[0] / 2 + 2.0**-40
    rounded, x = nearest_half([number], dtype), np.zeros(1, dtype)
    how = {"dtype": f"DTYPE_{dtype.upper()}"}
    for step in [
        {"generate": how | {"fill": number}},
        {"generate": how | {"sequence": {"start": number}}},
        {"scatter": {"indices": {"values": [0]}, "values": operand(np.array(number))}},
        {"concatenate": {"operands": [how | {"values": [number]}]}},
        padded((0, 1), constant=number),
    ]:
        assert_same_bits(service.apply(x, **step)[-1:], rounded, step)


@pytest.mark.parametrize("length", [0, 17, 4503])
def test_generate(service, length, dtype):
    how = {"dtype": f"DTYPE_{dtype.upper()}", "shape": [length]}
    for pattern, exact in [
        ({"fill": -0.1}, np.full(length, -0.1)),
        ({"sequence": {"start": 0.3, "step": -0.1}}, 0.3 - np.arange(length) * 0.1),
    ]:
        assert_same_bits(
            service.run({}, {"generate": how | pattern}).result, nearest_half(exact, dtype)
        )
    with refused(f"does not fit {dtype}"):
        service.run({}, {"generate": how | {"fill": ladder(dtype)[-1]}})


def test_moves_keep_every_bit(service, dtype):
    x = every_pattern(dtype).reshape(256, 256)
    odd = np.arange(x.size).reshape(x.shape) % 2 == 1
    for step, expected in [
        ({"copy": {}}, x),
        ({"transpose": {}}, x.T),
        ({"reverse": {}}, np.flip(x)),
        (padded((1, 1), boundary="wrap"), np.pad(x, 1, "wrap")),
        ({"concatenate": {"operands": [{"ref": "x"}], "axis": 1}}, np.hstack([x, x])),
        ({"gather": {"indices": operand(np.arange(256)[::-1]), "axis": 1}}, x[:, ::-1]),
        (
            {"scatter": {"indices": operand(np.arange(256)), "values": operand(x[-1])}},
            np.vstack([x[-1], x[1:]]),
        ),
        ({"filter": {"condition": operand(odd)}}, x[odd]),
    ]:
        assert_same_bits(service.apply(x, **step), expected, list(step))


def check_sort(service, x, axis, descending, top=None):
    context = (x.shape, axis, descending, top)
    order = np.argsort(-widened(x) if descending else widened(x), axis, stable=True)
    order = order.take(np.arange(x.shape[axis])[:top], axis)
    expected = np.take_along_axis(x, order, axis)
    how = {"axis": axis, "descending": descending, "top": top}
    assert_same_bits(service.apply(x, sort=how), expected, context)
    how |= {"indices": True, "payload": {"ref": "x"}}
    outputs = service.run({"x": x}, {"sort": how}).outputs
    assert_same(outputs["indices"], order, context)
    assert_same_bits(outputs["sorted"], expected, context)
    assert_same_bits(outputs["payload"], expected, context)


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("top", [None, 1, 40])
def test_sort_and_top_k(service, rng, top, descending, dtype):
    check_sort(service, rng.permutation(every_pattern(dtype)), 0, descending, top)
    for length in [0, 1, 300, 1025, 9001]:
        check_sort(service, any_bits(rng, dtype, length), 0, descending, top)
    for shape, axis in [((200, 9), 1), ((20, 300), 1), ((3, 5000), 1), ((70, 5, 3), 0)]:
        check_sort(service, any_bits(rng, dtype, shape), axis, descending, top)


@pytest.mark.large
@pytest.mark.parametrize(("shape", "top"), [((1_000_003,), None), ((8, 128_000), 50)], ids=str)
def test_a_million_keys(service, rng, shape, top, dtype):
    check_sort(service, random_array(rng, dtype, shape), -1, top is not None, top)


@pytest.mark.parametrize("length", [0, 9, 7001, 70_001])
@pytest.mark.parametrize("distinct", [False, True])
def test_unique(service, rng, distinct, length, dtype):
    x = any_bits(rng, dtype, length)
    how = dict.fromkeys(["counts", "indices", "inverse"], True) | {"distinct_nans": distinct}
    outputs = service.run({"x": x}, {"unique": how}).outputs
    values, *others = np.unique(widened(x), True, True, True, equal_nan=not distinct)
    assert_same(outputs["values"], values.astype(dtype))
    for name, expected in zip(["indices", "inverse", "counts"], others, strict=True):
        assert_same(outputs[name], expected, name)


@pytest.mark.parametrize("op", OPS)
def test_reductions(service, rng, op, dtype):
    cases = [(1, None), (33, None), (5001, None), ((300, 7), 0), ((300, 7), 1), ((3, 2101), 1)]
    for shape, axis in [*cases, ((5, 70, 41), 1)]:
        x = data_for(rng, op, "float32", shape).astype(dtype)
        assert_total(service.apply(x, **reduce(op, axis=axis)), x, op, axis=axis)
    x = sprinkle(rng, x, [np.nan], 0.01)
    for skip in [False, True]:
        how = {"axis": 1, "skip_nan": skip}
        assert_total(service.apply(x, **reduce(op, **how)), x, op, **how)


@pytest.mark.large
def test_totals_of_a_million_elements(service, rng, dtype):
    # The sum is far past the range of float16, and needs more digits than bfloat16 has.
    x = (random_array(rng, "float32", 1_000_003) + 3).astype(dtype)
    ops = ["sum", "var", "max", "argmin"]
    steps = [reduce(op) | {"input": "x", "outputs": [op]} for op in ops]
    for op, actual in service.run_stream({"x": x}, *steps, outputs=ops).outputs.items():
        assert_total(actual, x, op)


def test_dot_any_all_and_count(service, rng, dtype):
    x = sprinkle(rng, random_array(rng, dtype, (300, 2)), [0, -0.0, np.nan], 0.5)
    for op, expected in [("any", widened(x).any(1)), ("all", widened(x).all(1))]:
        assert_same(service.apply(x, **reduce(op, axis=1)), expected)
    assert_same(service.apply(x, **reduce("count", axis=1, skip_nan=True)), (~np.isnan(x)).sum(1))
    for other in [*HALVES, "int8", "int32", "float32"]:
        a, b = rng.integers(-127, 128, (2, 700, 3))
        expected = (a * b).sum(0).astype(np.float64 if other == "int32" else np.float32)
        step = reduce("dot", other=operand(b.astype(other)), axis=0)
        assert_same(service.apply(a.astype(dtype), **step), expected, other)


def scan_data(rng, op, dtype, shape):
    """Sums and products of these are exact in float32, but not in 16 bits."""
    if op == "sum":
        return rng.integers(-100, 110, shape).astype(dtype)
    if op == "prod":
        return sprinkle(rng, rng.choice([1.0, -1], shape), [1.5], 7 / (np.prod(shape) + 7)).astype(
            dtype
        )
    drift = np.linspace(0, 99 if op == "max" else -99, np.prod(shape)).reshape(shape)
    return sprinkle(
        rng, rng.standard_normal(shape) + drift, [np.nan], 0.5 / (drift.size + 1)
    ).astype(dtype)


def scanned(x, op, axis, exclusive):
    totals = scan.reference(widened(x), op, axis, exclusive).astype(np.float32)
    return totals.astype(x.dtype) if op in ["min", "max"] else totals


@pytest.mark.parametrize("op", scan.UFUNCS)
def test_scans(service, rng, op, dtype):
    cases = [(length, None) for length in [0, 1, 65, 511, 512, 7937, 70_001]]
    for shape, axis in [*cases, ((600, 3), 0), ((5, 131), 1), ((2, 4201), 1)]:
        x, how = scan_data(rng, op, dtype, shape), (op, axis, bool(rng.integers(2)))
        assert_same(service.apply(x, **scan.step(*how)), scanned(x, *how), (shape, how))


@pytest.mark.parametrize("op", ["min", "max"])
def test_a_running_extreme_keeps_the_bits_of_the_first_nan(service, op, dtype):
    infinity = np.array(np.inf, dtype).view(np.uint16)
    for shape in [(5,), (9000,), (70, 3)]:
        x = np.ones(shape, dtype).view(np.uint16)
        x[2], x[4] = infinity + 1, infinity + 2
        actual = service.apply(x.view(dtype), **scan.step(op, 0, False))
        x[2:] = x[2]
        assert_same(actual.view(np.uint16), x)


@pytest.mark.parametrize("op", ["sum", "mean", "min", "max", "var", "std"])
def test_reduce_by_key(service, rng, op, dtype):
    for length, groups in [(0, 1), (70, 30), (35_000, 1), (5000, 7)]:
        keys = (rng.integers(groups, size=length) - 3).astype(pick(rng, ["int8", "int64", dtype]))
        x = random_array(rng, dtype, (length, *pick(rng, [(), (3,)])))
        step = {"reduce_by_key": {"op": f"REDUCTION_{op.upper()}", "keys": operand(keys)}}
        outputs = service.run({"x": x}, step).outputs
        assert_same(outputs["keys"], np.unique(widened(keys)).astype(keys.dtype))
        for key, result in zip(*outputs.values(), strict=True):
            assert_total(np.asarray(result), x[keys == key], op, axis=0)


def test_histograms_compute_in_float32(service, rng, dtype):
    x, weights = random_array(rng, dtype, 5001), rng.integers(100, size=5001).astype(dtype)
    edges = np.array([-1, 0, 0.5, 3], dtype)
    for how, numpys in [
        ({"bins": 100}, {"bins": 100}),
        ({"bins": 7, "low": -0.1, "high": 2.1}, {"bins": 7, "range": (-0.1, 2.1)}),
        ({"bins": 7, "weights": operand(weights)}, {"bins": 7, "weights": widened(weights)}),
        ({"edges": operand(edges)}, {"bins": edges}),
    ]:
        outputs = service.run({"x": x}, {"histogram": how}).outputs.values()
        for actual, expected in zip(outputs, np.histogram(widened(x), **numpys), strict=True):
            assert_same_bits(actual, expected, list(how))


@pytest.mark.parametrize("other", [*HALVES, "int16", "float64"])
def test_search(service, rng, other, dtype):
    x = np.sort(widened(any_bits(rng, dtype, 1000))).astype(dtype)
    values = any_bits(rng, other, 3001) if other in HALVES else random_array(rng, other, 3001)
    for side in ["left", "right"]:
        actual = service.apply(x, search={"values": operand(values), "right": side == "right"})
        assert_same(actual, np.searchsorted(widened(x), widened(values), side))


@pytest.mark.parametrize("other", [*HALVES, "int8", "float32", "float64"])
def test_convolution(service, rng, other, dtype):
    for shape, taps in [(3001, 5), (3001, 300), ((41, 37), (3, 3))]:
        for types in [(dtype, other), (other, dtype)]:
            x, mask = random_array(rng, types[0], shape), random_array(rng, types[1], taps)
            inputs, step = (widened(x), widened(mask)), convolve_step.step(mask=operand(mask))
            for reply in [
                service.run({"x": x}, step),
                flow.run(service, {"x": x}, step, sizes=[2999]),
            ]:
                convolution.assert_close(reply.result, convolution.reference(*inputs), *inputs)


@pytest.mark.parametrize("op", OPS)
def test_reductions_flow(service, rng, op, dtype):
    for axis in [None, 0, 1]:
        x = data_for(rng, op, "float32", (13, 3)).astype(dtype)
        for sizes in flow.chunkings(rng, x):
            reply = flow.run(service, {"x": x}, reduce(op, axis=axis), sizes=sizes)
            assert_total(reply.result, x, op, axis=axis)


@pytest.mark.parametrize("op", scan.UFUNCS)
def test_scans_flow(service, rng, op, dtype):
    for how in [(op, None, False), (op, None, True), (op, 0, False), (op, 0, True), (op, 1, False)]:
        x = scan_data(rng, op, dtype, (13, 3))
        for sizes in flow.chunkings(rng, x):
            reply = flow.run(service, {"x": x}, scan.step(*how), sizes=sizes)
            assert_same(reply.result, scanned(x, *how), (how, sizes))


def test_other_steps_flow(service, rng, dtype):
    x = random_array(rng, dtype, (30, 9))
    wide = widened(x)
    for step, expected in [
        (transform("multiply", 0.1), wide * 0.1),
        (transform("maximum", 0), np.maximum(wide, 0).astype(dtype)),
        ({"sort": {"top": 3}}, np.sort(wide)[:, :3].astype(dtype)),
        (sliced(np.s_[1::2], np.s_[::-1]), x[1::2, ::-1]),
        (reduce("median", axis=1), np.median(wide, 1)),
        ({"histogram": {"bins": 5, "low": -1, "high": 1}}, np.histogram(wide, 5, (-1, 1))[0]),
    ]:
        for sizes in flow.chunkings(rng, x):
            assert_same(flow.run(service, {"x": x}, step, sizes=sizes).result, expected, step)


@pytest.mark.parametrize("length", [1, 7, 1025, MILLION])
def test_odd_lengths_and_starts(service, rng, length, dtype):
    x = any_bits(rng, dtype, length + 1)
    steps = sliced(np.s_[1:]), transform("multiply", 3), transform("cast", dtype=dtype)
    # The product is exact in float32, so ml_dtypes too rounds it once.
    assert_same(service.run_stream({"x": x}, *steps).result, (widened(x)[1:] * 3).astype(dtype))
