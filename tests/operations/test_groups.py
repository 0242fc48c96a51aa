"""Reductions by key, and where the distinct elements are."""

import numpy as np
import pytest

from tests.harness.calls import refused
from tests.harness.data import assert_same, pick, random_array, sprinkle
from tests.harness.elementwise import operand
from tests.harness.reduce import assert_reduced, data_for
from tests.harness.service import DTYPES

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

X = np.float32([[1, 2, 3], [4, 5, np.inf]])


def by_key(op, keys, **how):
    return {"reduce_by_key": {"op": f"REDUCTION_{op.upper()}", "keys": operand(keys), **how}}


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("op", ["sum", "mean", "min", "max", "var", "std"])
def test_reduce_by_key(service, rng, dtype, op):
    # Groups of one element, and groups that span one, two and three levels of blocks.
    for length, groups in [(0, 1), (1, 1), (70, 30), (1100, 2), (35_000, 1), (5000, 7)]:
        keys = rng.integers(groups, size=length).astype(pick(rng, ["uint8", "int64", "float32"]))
        x = data_for(rng, op, dtype, (length, *pick(rng, [(), (), (3,), (2, 2)])))
        how = {"ddof": int(rng.integers(2))} if op in ["var", "std"] else {}
        if x.dtype.kind == "f":
            x = sprinkle(rng, x, [np.nan], 0.02)
            how["skip_nan"] = bool(rng.integers(2))
        outputs = service.run({"x": x}, by_key(op, keys, **how)).outputs
        assert_same(outputs["keys"], np.unique(keys))
        assert len(outputs["result"]) == len(outputs["keys"])
        for key, result in zip(*outputs.values(), strict=True):
            assert_reduced(np.asarray(result), x[keys == key], op, axis=0, **how)


def distinct_keys(rng, kind, count):
    """Sorted keys that are neighbours on both sides of 0, or lie anywhere in their type."""
    if kind == "narrow":
        dtype = "int8" if count < 256 else pick(rng, ["int32", "int64"])
        return (np.arange(count) - count // 3 - 1).astype(dtype)
    return np.unique(random_array(rng, pick(rng, ["int32", "int64", "uint64"]), count))


@pytest.mark.parametrize("count", [1, 7, 1000, 5000, 200_000])
@pytest.mark.parametrize("kind", ["narrow", "scattered"])
@pytest.mark.parametrize("length", [20_001, pytest.param(1_000_003, marks=pytest.mark.large)])
def test_few_and_many_keys_give_the_same_bits_each_time(service, rng, length, kind, count):
    keys = distinct_keys(rng, kind, count)
    groups = rng.integers(keys.size, size=length)
    x = random_array(rng, pick(rng, ["float32", "float64"]), length)
    ops = ["sum", "mean", "var", "min", "max", "count"]
    steps = [by_key(op, "k") | {"input": "x", "outputs": [f"{op} keys", op]} for op in ops]
    inputs, wanted = {"x": x, "k": keys[groups]}, ["sum keys", *ops]
    first, second = (service.run(inputs, *steps, outputs=wanted).outputs for _ in range(2))
    for name in wanted:
        assert first[name].tobytes() == second[name].tobytes(), name

    order = np.argsort(groups.astype(np.min_scalar_type(keys.size)), kind="stable")
    present, starts, counts = np.unique(groups[order], True, return_counts=True)
    values = x[order].astype(np.float64)
    assert_same(first["sum keys"], keys[present])
    assert_same(first["count"], counts)
    assert_same(first["min"], np.minimum.reduceat(x[order], starts))
    assert_same(first["max"], np.maximum.reduceat(x[order], starts))
    sums, sizes = np.add.reduceat(values, starts), np.add.reduceat(abs(values), starts)
    variances = np.add.reduceat((values - np.repeat(sums / counts, counts)) ** 2, starts) / counts
    for op, expected, slack in [
        ("sum", sums, 1e-13 * sizes),
        ("mean", sums / counts, 1e-13 * sizes / counts),
        ("var", variances, 1e-12 * variances + 1e-13 * np.sqrt(variances) * sizes / counts),
    ]:
        assert first[op].dtype == x.dtype, op
        far = ~(abs(first[op] - expected) <= np.finfo(x.dtype).eps * abs(expected) + slack)
        assert not far.any(), (op, x.dtype, keys[present][far], first[op][far], expected[far])


@pytest.mark.large
@pytest.mark.parametrize(("distinct", "count"), [(1500, 400_000), (27_000, 7_000_000)])
def test_keys_that_each_have_hundreds_of_integers(service, rng, distinct, count):
    keys, x = rng.integers(distinct, size=count, dtype=np.int32), random_array(rng, "int16", count)
    sums, greatest = np.bincount(keys, x), np.full(distinct, x.min())
    np.maximum.at(greatest, keys, x)
    for op, expected in [
        ("sum", sums.astype(int)),
        ("max", greatest),
        ("mean", sums / np.bincount(keys)),
    ]:
        assert_same(service.run({"x": x, "k": keys}, by_key(op, "k")).outputs["result"], expected)


@pytest.mark.large
@pytest.mark.parametrize(
    ("distinct", "count"), [(65_000, 520_000), (16_383, 1_048_575), (200, 900_000)]
)
def test_many_values_for_each_of_the_keys_that_a_narrow_type_has(service, distinct, count):
    keys = (np.arange(count) % distinct).astype(np.min_scalar_type(distinct))
    reply = service.run({"x": np.ones(count, np.float32), "k": keys}, by_key("sum", "k"))
    assert_same(reply.outputs["result"], np.bincount(keys).astype(np.float32))


@pytest.mark.parametrize("dtype", [*DTYPES, "float16"])
def test_thousands_of_keys_for_reductions_that_no_order_can_change(service, rng, dtype):
    for kind in ["random", "sorted", "mostly one"]:
        groups = rng.integers(1500, size=3001)
        if kind != "random":
            groups = np.sort(groups) if kind == "sorted" else sprinkle(rng, groups, [7], 0.6)
        keys = (groups + pick(rng, [0, -700])).astype(pick(rng, ["int16", "uint32", "int64"]))
        x = random_array(rng, dtype, keys.size)
        cases = [("min", np.minimum, {}), ("max", np.maximum, {})]
        if x.dtype.kind == "f":
            x = sprinkle(rng, x, [np.nan, np.inf, -np.inf, -0.0], 0.3)
            cases += [("min", np.fmin, {"skip_nan": True}), ("max", np.fmax, {"skip_nan": True})]
        order = np.argsort(keys, kind="stable")
        distinct, starts, counts = np.unique(keys[order], True, return_counts=True)
        for op, ufunc, how in cases:
            outputs = service.run({"x": x}, by_key(op, keys, **how)).outputs
            expected = ufunc.reduceat(x[order], starts)
            assert_same(outputs["keys"], distinct)
            assert_same(outputs["result"], expected)
            assert_same(
                *(np.signbit(each[expected == 0]) for each in [outputs["result"], expected])
            )
        if x.dtype.kind != "f":
            sums = np.add.reduceat(x[order], starts, dtype=x.sum().dtype)
            assert_same(service.run({"x": x}, by_key("sum", keys)).outputs["result"], sums)
            means = service.run({"x": x}, by_key("mean", keys)).outputs["result"]
            expected = np.add.reduceat(x[order].astype(float), starts) / counts
            np.testing.assert_allclose(means, expected, 0, 1e-15 * abs(x * 1.0).max())


def check_totals_of_each_key(service, x, keys, **how):
    order = np.argsort(keys, kind="stable")
    distinct, starts = np.unique(keys[order], True)
    values = x[order].astype(np.float64)
    counted = ~np.isnan(values) | (not how.get("skip_nan"))
    values[~counted] = 0
    sums = np.add.reduceat(values.astype(np.longdouble), starts)
    slack = 1e-15 * np.add.reduceat(np.where(np.isfinite(values), abs(values), 0), starts)
    for op, divisor in [("sum", 1), ("mean", np.add.reduceat(counted, starts, dtype=int))]:
        found, actual = service.run({"x": x}, by_key(op, keys, **how)).outputs.values()
        expected, limits = (sums / divisor).astype(actual.dtype), np.finfo(actual.dtype)
        assert_same(found, distinct)
        finite = np.isfinite(expected)
        assert_same(actual[~finite], expected[~finite])
        bound = limits.eps * abs(expected) + 100 * slack / divisor + limits.smallest_subnormal
        assert (abs(actual - expected) <= bound)[finite].all(), op


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("kind", ["random", "sorted", "crowded"])
def test_thousands_of_keys_whose_floats_differ_in_size(service, rng, kind, dtype):
    """Each group is as accurate as if it were alone, however many bits all of them span."""
    limits = np.finfo(dtype)
    least, most = limits.minexp - limits.nmant, limits.maxexp - 16
    for span in [0, 20, 60, 100, 130, 170, most - least]:
        keys = 2 * rng.integers(1500, size=9001, dtype=np.int32) - 999
        if kind != "random":
            keys = np.sort(keys) if kind == "sorted" else sprinkle(rng, keys, [7, 519, 1031], 0.6)
        span = min(span, most - least)
        lowest = pick(rng, [least, most - span, max(-span // 2, least)])
        exponents = rng.integers(lowest, lowest + span + 1, 3000)[keys + 999]
        x = np.ldexp(rng.standard_normal(keys.size), exponents).astype(dtype)
        check_totals_of_each_key(service, x, keys)
        x = sprinkle(rng, x, [np.nan, np.inf, -np.inf, -0.0], 0.2)
        check_totals_of_each_key(service, x, keys, skip_nan=bool(rng.integers(2)))


@pytest.mark.parametrize("dtype", ["int8", "int64", "float32"])
@pytest.mark.parametrize("count", [4000, pytest.param(600_000, marks=pytest.mark.large)])
def test_thousands_of_keys_whose_values_cancel_or_are_zero(service, rng, count, dtype):
    keys = 3 * rng.integers(600, size=count)
    for x in [rng.integers(-9, 9, count), np.zeros(count)]:
        order = rng.permutation(2 * count)
        inputs = {"x": np.r_[x, -x].astype(dtype)[order], "k": np.r_[keys, keys][order]}
        found, sums = service.run(inputs, by_key("sum", "k")).outputs.values()
        assert_same(found, np.unique(keys))
        assert not sums.any()


@pytest.mark.parametrize("dtype", ["int8", "int32", "int64", "uint64"])
def test_keys_at_both_ends_of_their_type(service, rng, dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    x = random_array(rng, "int32", 9001)
    for ends in [[low, low + 2], [high - 2, high], [low, high]]:
        keys = rng.choice(np.array(ends, dtype), x.size)
        outputs = service.run({"x": x}, by_key("sum", keys)).outputs
        assert_same(outputs["keys"], np.array(ends, dtype))
        assert_same(outputs["result"], np.array([x[keys == key].sum(dtype=int) for key in ends]))


@pytest.mark.parametrize("span", [1999, 2000, 2001])
def test_keys_that_span_about_twice_their_number(service, rng, span):
    keys = np.r_[0, span - 1, rng.integers(span, size=998)] - 7
    x = rng.integers(-99, 99, keys.size)
    outputs = service.run({"x": x}, by_key("sum", keys)).outputs
    assert_same(outputs["keys"], np.unique(keys))
    assert_same(outputs["result"], np.array([x[keys == key].sum() for key in np.unique(keys)]))


@pytest.mark.large
def test_a_few_crowded_keys_among_so_many_that_threads_share_them_out(service, rng):
    count = 200_000
    keys = sprinkle(rng, rng.integers(count, size=600_000), [0, count // 2, count - 1], 0.7)
    x = rng.integers(1000, size=keys.size).astype(np.float64)
    sums = np.bincount(keys, x)
    assert_same(service.run({"x": x}, by_key("sum", keys)).outputs["result"], sums[np.unique(keys)])


@pytest.mark.parametrize("key_type", ["int32", "float32"])
def test_any_byte_but_0_is_true_in_the_extremes_by_key(service, key_type):
    x = np.uint8([0, 255, 0, 128, 2, 2, 0, 0]).view(bool)
    keys = np.arange(4, dtype=key_type).repeat(2)
    for op, expected in [("max", [1, 1, 1, 0]), ("min", [0, 0, 1, 0])]:
        result = service.run({"x": x}, by_key(op, keys)).outputs["result"]
        assert result.view(np.uint8).tolist() == expected


def test_a_long_sum_of_one_key_does_not_drift(service):
    x, keys = np.full(400_000, 0.1), np.arange(400_000) % 2
    sums = service.run({"x": x, "k": keys}, by_key("sum", "k")).outputs["result"]
    np.testing.assert_allclose(sums, [20_000, 20_000], rtol=1e-13)


def test_a_huge_value_or_a_nan_stays_in_its_own_group(service):
    keys = np.repeat([np.nan, 2, -0.0, 0, 7, np.nan], 100).reshape(20, 30)
    x = np.repeat([1, np.nan, 1e300, 0, 1e-9, 2], 100).reshape(20, 30)
    outputs = service.run({"x": x}, by_key("sum", keys)).outputs
    assert_same(outputs["keys"], np.array([0, 2, 7, np.nan]))
    np.testing.assert_allclose(outputs["result"], [1e302, np.nan, 1e-7, 300], 1e-14)
    for skip, counts in [(False, [200, 100, 100, 200]), (True, [200, 0, 100, 200])]:
        step = by_key("count", keys, skip_nan=skip)
        assert_same(service.run({"x": x}, step).outputs["result"], np.array(counts))
        step = {"op": "REDUCTION_COUNT", "skip_nan": skip}
        assert_same(service.apply(x, reduce=step), np.array(sum(counts)))


def test_a_large_mean_does_not_spoil_a_variance(service, rng):
    x, keys = 1e12 + rng.integers(100, size=9000).astype(float), rng.integers(3, size=9000)
    expected = [(x[keys == key] - 1e12).var() for key in range(3)]
    actual = service.run({"x": x}, by_key("var", keys)).outputs["result"]
    np.testing.assert_allclose(actual, expected, 1e-10)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("distinct", [False, True])
def test_where_the_distinct_elements_are(service, rng, dtype, distinct):
    for shape in [(), (0, 2), (9,), (40, 50)]:
        x = rng.choice(random_array(rng, dtype, 12), shape)
        x = sprinkle(rng, x, [np.nan, 0, -0.0], 0.2) if x.dtype.kind == "f" else np.asarray(x)
        values, indices, inverse, counts = np.unique(x, True, True, True, equal_nan=not distinct)
        expected = {"counts": counts, "indices": indices, "inverse": inverse.reshape(shape)}
        for wanted in [[], ["indices"], ["inverse"], list(expected)]:
            step = {"unique": dict.fromkeys(wanted, True) | {"distinct_nans": distinct}}
            outputs = service.run({"x": x}, step).outputs
            assert list(outputs) == ["values", *wanted]
            for name, actual in outputs.items():
                assert_same(actual, expected.get(name, values), name)


@pytest.mark.parametrize(
    ("step", "words"),
    [
        ({"reduce_by_key": {"op": "REDUCTION_SUM"}}, "keys is required"),
        ({"reduce_by_key": {"keys": operand(X)}}, "op is required"),
        (by_key("prod", X), "must be one of REDUCTION_SUM"),
        (by_key("sum", X[0]), "needs one for each element or each row"),
        (by_key("sum", X.T), "needs one for each element or each row"),
        (by_key("sum", X, ddof=1), "var and std alone"),
    ],
)
def test_refusals(service, step, words):
    with refused(words):
        service.run({"x": X}, step)


@pytest.mark.parametrize("rows", [False, True])
def test_keys_of_another_true_length_are_refused(service, rows):
    x = np.arange(6)
    steps = [{"filter": {"condition": operand(x > 1)}}]
    steps += [{"reshape": {"shape": [-1, 1]}}] * rows
    assert service.run({"x": x}, *steps, by_key("max", x[:4] // 2)).outputs["result"].size == 2
    with refused("keys is int64[3] but needs one for each element or each row"):
        service.run({"x": x}, *steps, by_key("max", x[:3]))
