"""Complex arrays in the operations that are not elementwise."""

import numpy as np
import pytest

from tests.harness import flow, scan
from tests.harness.calls import refused
from tests.harness.data import assert_same, assert_same_bits, pick, random_array, sprinkle, widened
from tests.harness.dtypes import COMPLEX, EVERY_TYPE, from_parts
from tests.harness.elementwise import operand
from tests.harness.moves import padded

pytestmark = [
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
    pytest.mark.parametrize("dtype", COMPLEX),
]

OPS = ["sum", "prod", "mean", "var", "std", "count_nonzero", "any", "all", "count"]
NANS = [complex(np.nan, 1), complex(2, np.nan), complex(np.nan, np.nan)]


def reduce(op, **how):
    return {"reduce": {"op": f"REDUCTION_{op.upper()}", **how}}


def data_for(rng, op, dtype, shape):
    z = random_array(rng, dtype, shape)
    if op == "prod":
        # These products neither vanish nor overflow.
        return np.asarray(np.exp(z.real / 1000 + 1j * z.imag), dtype)
    share = {"any": 1 - 1 / (z.size + 1), "all": 1 / (z.size + 1)}.get(op, 0.3)
    return sprinkle(rng, sprinkle(rng, z, [1, 1j], 0.3), [0], share)


def assert_close(actual, true, dtype, slack, context):
    """Within a rounding to this type and some slack. A NaN in either part stands for any."""
    assert (actual.dtype, actual.shape) == (dtype, np.shape(true)), context
    assert_same(np.isnan(actual), np.isnan(true), context)
    far = abs(actual - true) > np.finfo(dtype).eps * abs(true) + slack
    assert not far.any(), (context, actual[far], np.asarray(true)[far])


def assert_reduced(actual, z, op, axis=None, keep_dims=False, skip_nan=False, **more):
    context = (op, z.dtype, z.shape, axis, skip_nan, more)
    kept = ~np.isnan(z) if skip_nan else np.ones(z.shape, bool)
    how = {"axis": axis, "keepdims": keep_dims, "where": kept}
    counts = np.sum(kept, **how)
    if op in ["count", "count_nonzero", "any", "all"]:
        function = {"any": np.any, "all": np.all}.get(op, np.sum)
        assert_same(
            actual, np.asarray(counts if op == "count" else function(z != 0, **how)), context
        )
        return
    true = getattr(np, op)(z.astype(np.clongdouble), **how, **more)
    slack = {
        "sum": 1e-13 * np.sum(abs(z), **how),
        "mean": 1e-13 * np.mean(abs(z), **how),
        "prod": counts * 2.3e-16 * abs(true),
    }.get(op, 1e-12 * abs(true))
    assert_close(actual, true, z.real.dtype if op in ["var", "std"] else z.dtype, slack, context)


def assert_scanned(actual, z, op, axis, exclusive):
    context = (op, z.dtype, z.shape, axis, exclusive)
    lines = z.astype(np.clongdouble) if axis is not None else z.astype(np.clongdouble).ravel()
    lines = np.moveaxis(lines, axis or 0, 0)
    if exclusive:
        lines = np.concatenate([np.full_like(lines[:1], op == "prod"), lines[:-1]])
    true = scan.UFUNCS[op].accumulate(lines)
    slack = 1e-13 * abs(lines).cumsum(0) if op == "sum" else len(lines) * 2.3e-16 * abs(true)
    assert_close(np.moveaxis(actual, axis or 0, 0), true, z.dtype, slack, context)


@pytest.mark.parametrize("op", OPS)
def test_reductions(service, rng, op, dtype):
    cases = [(shape, None) for shape in [(), 0, 1, 33, 5001]]
    cases += [((300, 7), 0), ((300, 7), 1), ((3, 2100), 1), ((5, 70, 40), 1), ((4, 9, 6), (0, 2))]
    for shape, axis in cases:
        z = data_for(rng, op, dtype, shape)
        how = {"keep_dims": bool(rng.integers(2))}
        how |= {"ddof": int(rng.integers(2))} if op in ["var", "std"] and z.size > 1 else {}
        axes = {"axes" if np.ndim(axis) else "axis": axis}
        assert_reduced(service.apply(z, **reduce(op, **how, **axes)), z, op, axis, **how)


@pytest.mark.parametrize("skip_nan", [False, True])
@pytest.mark.parametrize("op", OPS)
def test_a_nan_in_either_part(service, rng, op, skip_nan, dtype):
    z = sprinkle(rng, data_for(rng, op, dtype, (40, 30)), NANS, 0.03)
    z[:, 0] = rng.choice(NANS, 40)
    for axis in [None, 0, 1]:
        how = {"axis": axis, "skip_nan": skip_nan}
        assert_reduced(service.apply(z, **reduce(op, **how)), z, op, **how)
        reply = flow.run(service, {"z": z}, reduce(op, **how), sizes=[z.nbytes // 3])
        assert_reduced(reply.result, z, op, **how)


@pytest.mark.large
@pytest.mark.parametrize("op", ["sum", "prod", "var"])
def test_reductions_of_a_million_elements(service, rng, op, dtype):
    period = data_for(rng, op, dtype, 1009)
    z, wide = np.tile(period, 1000), period.astype(np.clongdouble)
    true, slack = {
        "sum": (1000 * wide.sum(), 1e-13 * abs(z).sum()),
        "prod": (wide.prod() ** 1000, z.size * 2.3e-16 * abs(wide.prod()) ** 1000),
        "var": (wide.var(), 1e-12 * wide.var()),
    }[op]
    if op == "prod":
        # Its thousandth power stays in the range of complex64.
        assert 1e-37 < abs(true) < 1e37
    actual = service.run_stream({"z": z}, reduce(op)).result
    assert_close(actual, true, z.real.dtype if op == "var" else z.dtype, slack, op)


def test_totals_keep_their_digits_and_their_range(service, rng, dtype):
    z = np.array([2**24 + 2**25 * 1j, *[1 + 1j] * 4000], dtype)
    assert service.apply(z, **reduce("sum")) == z[0] + 4000 * (1 + 1j)
    z = (2**20 * (1 - 1j) + from_parts(*rng.integers(9, size=(2, 5000)))).astype(dtype)
    actual = service.apply(z, **reduce("var"))
    assert_close(actual, z.astype(np.clongdouble).var(), z.real.dtype, 1e-10, "var")
    large = 2.0 ** (np.finfo(dtype).maxexp - 8)
    z = np.array([large * 1j] * 12 + [1 / large] * 12, dtype)
    assert service.apply(z, **reduce("prod")) == 1


@pytest.mark.parametrize("other", ["bool", "int16", "int32", "bfloat16", "float64", *COMPLEX])
def test_dot_conjugates_nothing(service, rng, other, dtype):
    z, y = random_array(rng, dtype, (30, 50)), random_array(rng, other, (30, 50))
    products, result = z.astype(np.clongdouble) * widened(y), np.result_type(z, widened(y))
    for axis in [None, 0, 1]:
        step, slack = reduce("dot", other={"ref": "b"}, axis=axis), 1e-13 * abs(products).sum(axis)
        for inputs in [{"a": z, "b": y}, {"a": y, "b": z}]:
            for reply in [service.run(inputs, step), flow.run(service, inputs, step, sizes=[5000])]:
                assert_close(reply.result, products.sum(axis), result, slack, axis)


def test_dot_skips_a_nan_in_any_part(service, dtype):
    z, y = np.array([1j, 2, NANS[1], 3], dtype), np.array([1j, NANS[0], 5, 2j], dtype)
    actual = service.apply(z, **reduce("dot", other=operand(y), skip_nan=True))
    assert_same(actual, np.array(-1 + 6j, dtype))


@pytest.mark.parametrize("exclusive", [False, True])
@pytest.mark.parametrize("op", ["sum", "prod"])
def test_scans(service, rng, op, exclusive, dtype):
    cases = [(length, None) for length in [0, 1, 65, 511, 512, 3841, 20_001]]
    cases += [((600, 3), 0), ((5, 130), 1), ((2, 4200), -1), ((3, 7, 5), 1), ((9, 4), None)]
    for shape, axis in cases:
        z = data_for(rng, op, dtype, shape)
        assert_scanned(service.apply(z, **scan.step(op, axis, exclusive)), z, op, axis, exclusive)


@pytest.mark.large
def test_a_scan_of_a_million_elements(service, rng, dtype):
    parts = rng.integers(-99, 100, (2, 1_000_003))
    reply = service.run_stream({"z": from_parts(*parts, dtype)}, scan.step())
    assert_same(reply.result, from_parts(*parts.cumsum(1), dtype))


@pytest.mark.parametrize("op", OPS)
def test_reductions_flow(service, rng, op, dtype):
    for axis in [None, 0, 1]:
        z = data_for(rng, op, dtype, (13, 3))
        for sizes in flow.chunkings(rng, z):
            reply = flow.run(service, {"z": z}, reduce(op, axis=axis), sizes=sizes)
            assert_reduced(reply.result, z, op, axis)


@pytest.mark.parametrize("op", ["sum", "prod"])
def test_scans_flow(service, rng, op, dtype):
    for how in [(op, None, False), (op, None, True), (op, 0, False), (op, 0, True), (op, 1, False)]:
        z = data_for(rng, op, dtype, (13, 3))
        for sizes in flow.chunkings(rng, z):
            assert_scanned(
                flow.run(service, {"z": z}, scan.step(*how), sizes=sizes).result, z, *how
            )


@pytest.mark.parametrize("op", ["sum", "mean", "count", "var", "std"])
def test_reduce_by_key(service, rng, op, dtype):
    for length, groups in [(0, 1), (1, 1), (70, 30), (1100, 2), (35_000, 1), (5000, 7)]:
        keys = rng.integers(groups, size=length).astype(pick(rng, ["uint8", "int64", "float32"]))
        z = data_for(rng, op, dtype, (length, *pick(rng, [(), (), (3,)])))
        z, skip = sprinkle(rng, z, NANS, 1 / (length + 1)), bool(rng.integers(2))
        how = {"op": f"REDUCTION_{op.upper()}", "keys": operand(keys), "skip_nan": skip}
        outputs = service.run({"z": z}, {"reduce_by_key": how}).outputs
        assert_same(outputs["keys"], np.unique(keys))
        for key, result in zip(*outputs.values(), strict=True):
            assert_reduced(np.asarray(result), z[keys == key], op, 0, skip_nan=skip)


def test_weights_of_a_histogram(service, rng, dtype):
    inputs = {"x": random_array(rng, "float32", (500, 3)), "w": random_array(rng, dtype, (500, 3))}
    step = {"histogram": {"bins": 9, "low": -2, "high": 9, "weights": {"ref": "w"}}}
    for reply in [service.run(inputs, step), flow.run(service, inputs, step, sizes=[2500, 999])]:
        counts, edges = reply.outputs.values()
        for count, low, high in zip(counts, edges[:-1], edges[1:], strict=True):
            inside = (inputs["x"] >= low) & (inputs["x"] < high)
            assert_reduced(np.asarray(count), inputs["w"][inside], "sum")


@pytest.mark.parametrize("distinct", [False, True])
@pytest.mark.parametrize(
    "length", [0, 1, 9, 1025, 40_001, pytest.param(300_001, marks=pytest.mark.large)]
)
def test_unique(service, rng, length, distinct, dtype):
    parts = [0, -0.0, np.inf, -np.inf, np.nan, -np.nan, *rng.standard_normal(int(length**0.5) // 2)]
    z = from_parts(*rng.choice(parts, (2, length)), dtype)
    how = dict.fromkeys(["counts", "indices", "inverse"], True) | {"distinct_nans": distinct}
    values, counts, indices, inverse = service.run({"z": z}, {"unique": how}).outputs.values()
    nans = np.isnan(z)
    numbers = np.unique(z[~nans])
    assert_same(values[: numbers.size], numbers)
    assert np.isnan(values[numbers.size :]).all()
    assert values.size == numbers.size + (nans.sum() if distinct else nans.any())
    assert_same(values[inverse], z)
    for actual, expected in zip(
        [indices, counts], np.unique(inverse, True, False, True)[1:], strict=True
    ):
        assert_same(actual, expected)
    assert counts.size == values.size
    assert_same(service.apply(z, unique={"distinct_nans": distinct}), values)


@pytest.mark.parametrize("shape", [(1,), (1025,), (40_000,), (300, 7), (3, 2100)], ids=str)
def test_the_payload_of_a_sort(service, rng, shape, dtype):
    keys, z = random_array(rng, "int16", shape), random_array(rng, dtype, shape)
    for axis in range(z.ndim):
        for top in [None, 5]:
            order = np.argsort(keys, axis, stable=True).take(range(shape[axis])[:top], axis)
            step = {"sort": {"axis": axis, "top": top, "payload": operand(z), "omit_sorted": True}}
            assert_same_bits(service.apply(keys, **step), np.take_along_axis(z, order, axis))


def test_real_amounts_change_the_real_part(service, rng, dtype):
    z = random_array(rng, dtype, (3, 1501))
    assert_same_bits(service.apply(z, increment={}), z + 1)
    assert_same_bits(service.apply(z, increment={"by": -0.1}), z - 0.1)
    assert_same_bits(
        service.apply(z, **padded((1, 2), constant=0.1)), np.pad(z, (1, 2), constant_values=0.1)
    )
    how = {"dtype": f"DTYPE_{dtype.upper()}"}
    assert_same_bits(service.apply(z, generate=how | {"fill": 0.1}), np.full_like(z, 0.1))
    sequence = (0.3 - np.arange(z.size) * 0.1).astype(dtype).reshape(z.shape)
    how["sequence"] = {"start": 0.3, "step": -0.1}
    assert_same_bits(service.apply(z, generate=how), sequence)


@pytest.mark.parametrize("other", EVERY_TYPE)
def test_other_types_are_joined_and_scattered_in(service, rng, other, dtype):
    z, y = random_array(rng, dtype, (3, 70)), random_array(rng, other, (3, 9))
    for first, second in [(z, y), (y, z)]:
        actual = service.apply(first, concatenate={"operands": [operand(second)], "axis": 1})
        assert_same_bits(actual, np.hstack([widened(first), widened(second)]))
    places, expected = rng.permutation(z.size)[: y.size].reshape(y.shape), z.copy()
    expected.flat[places] = widened(y)
    actual = service.apply(z, scatter={"indices": operand(places), "values": operand(y)})
    assert_same_bits(actual, expected)


REFUSALS = {op: reduce(op) for op in ["min", "max", "argmin", "argmax", "median"]}
REFUSALS |= {f"scan {op}": scan.step(op) for op in ["min", "max"]}
REFUSALS |= {
    "sort": {"sort": {}},
    "top k": {"sort": {"top": 1}},
    "quantile": {"quantile": {"quantile": 0.5}},
    "histogram": {"histogram": {"bins": 2, "low": 0, "high": 1}},
    "edges": {"histogram": {"edges": {"ref": "z"}}, "input": "x"},
    "search": {"search": {"values": {"ref": "x"}}},
    "searched values": {"search": {"values": {"ref": "z"}}, "input": "x"},
    "max by key": {"reduce_by_key": {"op": "REDUCTION_MAX", "keys": {"ref": "x"}}},
    "indices": {"gather": {"indices": {"ref": "z"}}},
    "scatter": {"scatter": {"indices": {"values": [0, 1]}, "values": {"ref": "z"}}, "input": "x"},
}


@pytest.mark.parametrize("name", REFUSALS)
def test_a_refusal_names_the_type(service, name, dtype):
    with refused(dtype):
        service.run({"z": np.zeros(2, dtype), "x": np.float32([0, 1])}, REFUSALS[name])
