"""Histograms, reductions by key, and where the distinct elements are."""

import numpy as np
import pytest

from tests.harness import flow
from tests.harness.calls import refused
from tests.harness.data import assert_same, assert_same_bits, pick, random_array, sprinkle
from tests.harness.elementwise import operand
from tests.harness.reduce import assert_reduced, data_for
from tests.harness.service import DTYPES

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

NUMBERS = [each for each in DTYPES if each != "bool"]
X = np.float32([[1, 2, 3], [4, 5, np.inf]])


def histogram(bins=None, range=None, weights=None):
    how = {"edges": operand(bins)} if np.ndim(bins) else {"bins": bins}
    how |= dict(zip(["low", "high"], range or [], strict=False))
    return {"histogram": how | ({} if weights is None else {"weights": operand(weights)})}


def check_histogram(service, x, bins, range=None):
    outputs = service.run({"x": x}, histogram(bins, range)).outputs
    counts, edges = np.histogram(x, bins, range)
    assert_same_bits(outputs["edges"], edges, (x.dtype, bins, range))
    assert_same(outputs["counts"], counts, (x.dtype, bins, range))
    return edges


def by_key(op, keys, **how):
    return {"reduce_by_key": {"op": f"REDUCTION_{op.upper()}", "keys": operand(keys), **how}}


@pytest.mark.parametrize("dtype", NUMBERS)
def test_equal_bins(service, rng, dtype):
    for shape in [0, 1, (7, 300)]:
        x = random_array(rng, dtype, shape)
        # One value has no range but what 0.5 adds, which is lost on a large one.
        x = x % 100 if x.size == 1 else x
        for bins in [1, 3, 10, 256, 20_000 if x.size > 1 else 7]:
            check_histogram(service, x, bins)
            check_histogram(service, x, bins, pick(rng, [(-1, 1), (0.1, 100.7), (-1e9, 3e9)]))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_elements_at_the_edges_and_beside_them(service, rng, dtype):
    for bins in [1, 7, 100, 12_288, 12_289]:
        span = rng.uniform(-50, 50), rng.uniform(60, 150)
        edges = check_histogram(service, np.zeros(0, dtype), bins, span)
        x = np.concatenate([edges, *(np.nextafter(edges, way) for way in [-np.inf, np.inf])])
        check_histogram(service, np.append(x, np.array([np.nan, np.inf], dtype)), bins, span)
        check_histogram(service, edges, bins)


@pytest.mark.parametrize("dtype", NUMBERS)
def test_given_edges(service, rng, dtype):
    x = random_array(rng, dtype, 2000)
    for count in [2, 3, 40]:
        edges = np.sort(rng.choice(x[:30], count))
        check_histogram(service, x, edges)
        check_histogram(service, x, np.array([-np.inf, *np.sort(edges / 3), np.inf], np.float64))


def test_large_integers_meet_integer_edges_exactly(service):
    check_histogram(service, 2**62 + np.arange(9), 2**62 + np.array([1, 2, 7]))


@pytest.mark.large
@pytest.mark.parametrize("spread", [0, 1])
def test_many_elements_in_one_bin_or_in_all(service, rng, spread):
    x = random_array(rng, "float32", 3_000_001) * spread
    for bins in [256, 100_000]:
        check_histogram(service, x, bins, (-3, 3))


@pytest.mark.parametrize("bins", [1, 256, 5000, pytest.param(100_000, marks=pytest.mark.large)])
@pytest.mark.parametrize("dtype", ["uint8", "int32", "float32", "float64"])
@pytest.mark.parametrize("equal", [True, False], ids=["equal", "unequal"])
def test_few_and_many_bins(service, rng, equal, dtype, bins):
    how = (bins, (3, 203)) if equal else (np.sort(3 + 200 * rng.random(bins + 1) ** 4),)
    edges = check_histogram(service, np.zeros(0, dtype), *how)
    on_edges = np.concatenate([rng.choice(edges, 20_001), edges[[0, -1]]]).astype(dtype)
    check_histogram(service, rng.uniform(0, 255, 30_003).astype(dtype), *how)
    check_histogram(service, on_edges, *how)
    check_histogram(service, np.full(70_001, pick(rng, on_edges)), *how)


@pytest.mark.parametrize("dtype", ["int64", "uint64", "float32", "float64"])
def test_many_bins_that_are_nearly_equal(service, rng, dtype):
    even = 5000 + 100 * np.arange(9001)
    x = np.append(rng.integers(0, even[-1] + 5000, 60_000), -3).astype(dtype)
    for most in [1, 20, 49]:
        check_histogram(service, x, (even + rng.integers(-most, most + 1, even.size)).astype(dtype))
    check_histogram(service, x, np.array([-np.inf, *even, np.inf]))
    check_histogram(service, x, np.full(even.size, x[0]))
    even[7000] += 70
    check_histogram(service, np.arange(even[6999], even[7002], dtype=dtype), even.astype(dtype))


def test_a_few_crowded_bins_far_apart_among_many(service, rng):
    x = sprinkle(rng, rng.random(70_001, np.float32), [0, 0.5, 1, np.nan], 0.8)
    check_histogram(service, x, 30_000, (0, 1))


@pytest.mark.large
@pytest.mark.parametrize("dtype", ["uint8", "int16", "float64"])
def test_a_million_elements_in_one_of_unequal_bins(service, dtype):
    for bins in [1, 256, 5000, 100_000]:
        check_histogram(service, np.full(1_000_003, 77, dtype), np.geomspace(1, 200, bins + 1))


@pytest.mark.parametrize("dtype", ["bool", "int16", "float32"])
def test_weights(service, rng, dtype):
    x = sprinkle(rng, random_array(rng, "float32", (50, 100)), [np.nan], 0.1)
    weights = random_array(rng, dtype, x.shape)
    counts, edges = service.run({"x": x}, histogram(9, (-2, 9), weights)).outputs.values()
    for count, low, high in zip(counts, edges, edges[1:], strict=False):
        assert_reduced(np.asarray(count), weights[(x >= low) & (x < high)], "sum")


def test_a_histogram_with_fixed_edges_flows(service, rng):
    x = random_array(rng, "float32", (200, 3))
    for sizes in flow.chunkings(rng, x):
        for how in [(5, (-1, 1)), (np.array([0, 0.5, 9]),)]:
            outputs = flow.run(service, {"x": x}, histogram(*how), sizes=sizes).outputs
            assert_same(outputs["counts"], np.histogram(x, *how)[0])
            assert_same(outputs["edges"], np.histogram(x, *how)[1])
    with refused("cannot flow"):
        flow.run(service, {"x": x}, histogram(5))


@pytest.mark.parametrize("dtype", ["bool", "int16", "uint64", "float32", "float64"])
@pytest.mark.parametrize(
    "bins", [(5, (-1, 1)), (np.array([0, 0.5, 0.5, 9]),)], ids=["equal", "any"]
)
def test_a_weighted_histogram_with_fixed_edges_flows(service, rng, bins, dtype):
    x = sprinkle(rng, random_array(rng, "float32", (40, 3)), [np.nan], 0.1)
    weights, step = random_array(rng, dtype, x.shape), histogram(*bins, weights="w")
    for sizes in flow.chunkings(rng, x):
        reply = flow.run(service, {"x": x, "w": weights}, step, sizes=sizes)
        counts, edges = reply.outputs.values()
        assert_same(edges, np.histogram(x, *bins)[1])
        for count, low, high in zip(counts, edges[:-1], edges[1:], strict=True):
            assert_reduced(np.asarray(count), weights[(x >= low) & (x < high)], "sum")


def test_weights_lose_no_digits_between_the_blocks_of_a_flow(service):
    weights = np.float32([2**24, *[1] * 100])
    step = histogram(1, (0, 1), weights="w")
    reply = flow.run(service, {"x": np.zeros_like(weights), "w": weights}, step, sizes=[4])
    assert_same(reply.result, np.float32([2**24 + 100]))


def test_edges_whose_number_depends_on_the_data_flow(service, rng):
    x, edges = random_array(rng, "float32", (80, 3)), np.array([-1, -1, -1, 0, 0, 3])
    steps = [{"unique": {}, "input": "edges", "outputs": ["distinct"]}]
    steps += [{"histogram": {"edges": {"ref": "distinct"}}, "input": "x"}]
    outputs = flow.run(service, {"x": x}, *steps, fixed={"edges": edges}, sizes=[100]).outputs
    assert_same(outputs["counts"], np.histogram(x, [-1, 0, 3])[0])


@pytest.mark.parametrize("dtype", ["int8", "float32"])
@pytest.mark.parametrize("kept", [0, 1, 70])
def test_the_range_of_a_length_that_depends_on_the_data(service, rng, dtype, kept):
    x = random_array(rng, dtype, 100)
    few = {"filter": {"condition": operand(np.arange(100) < kept)}}
    outputs = service.run({"x": x}, few, histogram(7)).outputs
    for actual, expected in zip(outputs.values(), np.histogram(x[:kept], 7), strict=True):
        assert_same_bits(actual, expected)


def test_plain_integers_meet_uint64(service):
    x, numbers = np.uint64([1, 3, 2**64 - 1]), {"values": [0, 2, 4]}
    assert service.run({"x": x}, {"histogram": {"edges": numbers}}).outputs["counts"].tolist() == [
        1,
        1,
    ]
    assert service.apply(x, search={"values": numbers}).tolist() == [0, 1, 2]
    assert_same(
        service.apply(x, concatenate={"operands": [numbers]}), np.append(x, np.uint64([0, 2, 4]))
    )
    with refused("no type holds both"):
        service.apply(x, search={"values": {"values": [-1]}})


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
        (histogram(), "the range is not finite"),
        (histogram(0), "bins is 0"),
        (histogram(2**40), "from 1 to 2^30"),
        (histogram(3, (1,)), "low and high go together"),
        (histogram(3, (2, 1)), "must be finite and ascend"),
        (histogram(3, (0, np.inf)), "must be finite and ascend"),
        (histogram(100, (1e9, 1e9 + 1)), "too narrow for 100 bins in float32"),
        (histogram(np.array([1, 0])), "edges has to ascend"),
        (histogram(np.array([0, np.nan])), "edges has to ascend"),
        (histogram(np.array([0])), "needs one axis of 2"),
        (histogram(X), "needs one axis of 2"),
        (histogram(X[0], (0, 1)), "edges excludes"),
        (histogram(X[0], weights=X[0]), "weights is float32[3] but needs the shape"),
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
