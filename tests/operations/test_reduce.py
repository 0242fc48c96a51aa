import math

import numpy as np
import pytest

from tests.harness.calls import refused
from tests.harness.data import assert_same, assert_same_bits, pick, random_array, sprinkle
from tests.harness.dtypes import HALVES
from tests.harness.reduce import OPS, assert_reduced, data_for
from tests.harness.service import DTYPES, pack, unpack

# NumPy warns of empty slices and of NaN, which these tests ask for.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def reduce(service, x, op, **how):
    how["op"] = f"REDUCTION_{op.upper()}"
    return unpack(service.call("Reduce", input=pack(x), reduce=how).result)


def check(service, x, op, **how):
    assert_reduced(reduce(service, x, op, **how), x, op, **how)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("op", OPS)
def test_agrees_with_numpy(service, rng, op, dtype):
    for _ in range(5):
        shape = [pick(rng, [1, 2, 3, 7]) for _ in range(rng.integers(0, 4))]
        if shape:
            shape[rng.integers(len(shape))] = int(rng.integers(1, 400))
        how = {"keep_dims": bool(rng.integers(2))}
        if shape and rng.random() < 0.7:
            how["axis"] = int(rng.integers(-len(shape), len(shape)))
        if op in ["var", "std"]:
            how["ddof"] = int(rng.integers(3))
        check(service, data_for(rng, op, dtype, shape), op, **how)


@pytest.mark.parametrize("op", OPS)
def test_several_axes(service, rng, op):
    for _ in range(25):
        shape = [pick(rng, [1, 2, 3, 17]) for _ in range(rng.integers(2, 5))]
        x = data_for(rng, op, pick(rng, ["int16", "float32"]), shape)
        axes = rng.permutation(x.ndim)[: rng.integers(1, x.ndim + 1)]
        keep, given = bool(rng.integers(2)), (axes - x.ndim * rng.integers(2)).tolist()
        actual = reduce(service, x, op, axes=given, keep_dims=keep)
        assert actual.shape == x.sum(tuple(axes), keepdims=keep).shape
        # NumPy's argmin takes only one axis.
        last = np.moveaxis(x, np.sort(axes), range(-len(axes), 0))
        lines = last.reshape(*last.shape[: x.ndim - len(axes)], -1)
        assert_reduced(actual.reshape(lines.shape[:-1]), lines, op, axis=-1)


@pytest.mark.parametrize(("op", "sign"), [("max", -1), ("min", 1)])
def test_over_axes_that_are_apart_the_first_zero_is_the_extreme(service, rng, op, sign):
    x = sprinkle(rng, sign * rng.random((9, 40, 11), np.float32), [0.0, -0.0], 0.2)
    x[rng.integers(9), ::3, rng.integers(11)] = np.nan
    lines = np.moveaxis(x, 1, 0).reshape(40, -1)
    for skip_nan in [False, True]:
        find = getattr(np, f"{'nan' * skip_nan}arg{op}")
        first = lines[np.arange(40), find(lines, 1)]
        assert_same_bits(reduce(service, x, op, axes=[2, 0], skip_nan=skip_nan), first)


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
@pytest.mark.parametrize("op", ["sum", "mean"])
def test_over_axes_that_are_apart_floats_are_rounded_once(service, op, dtype):
    """Rounded to float32, each row's sum would lose its 1."""
    x = np.zeros((2, 3, 4), dtype)
    x[:, :, 0], x[:, :, 1] = [[2**25], [-(2**25)]], 1
    expected = np.full(3, 2 if op == "sum" else 2 / 8, dtype)
    assert_same(reduce(service, x, op, axes=[0, 2]), expected)


@pytest.mark.parametrize("dtype", ["int16", "int64", "float16", "float32"])
def test_over_axes_that_are_apart_a_mean_is_no_mean_of_means(service, dtype):
    """The rows' own means, -0.9, 0.3 and 0.6, do not add up to 0."""
    x = np.zeros((3, 2, 10), dtype)
    x[:, 0, 0], x[:, 1, 0] = [-9, 3, 6], 5
    assert reduce(service, x, "mean", axes=[0, 2]).tolist() == [0, 0.5]


@pytest.mark.parametrize("op", ["min", "max", "sum", "mean"])
def test_over_axes_that_are_apart_the_batch_may_be_empty(service, op):
    x = np.zeros((2, 0, 4), np.float32)
    assert_same(reduce(service, x, op, axes=[0, 2]), np.zeros(0, np.float32))


def test_over_axes_that_are_apart_only_the_nans_of_the_input_are_skipped(service):
    x = np.ones((2, 2, 4), np.float32)
    x[0, 0, :2], x[1, :, 0] = [np.inf, -np.inf], np.nan
    actual = reduce(service, x, "sum", axes=[0, 2], skip_nan=True)
    assert_same(actual, np.array([np.nan, 7], np.float32))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("op", ["any", "all"])
def test_any_and_all(service, rng, op, dtype):
    for shape in [(0, 3, 2), (2, 1, 0), (2, 50, 2), (0, 3, 8), (2, 50, 8)]:
        x = sprinkle(rng, random_array(rng, dtype, shape), [0], 0.5)
        if x.dtype.kind == "f":
            x = sprinkle(rng, x, [np.nan, -0.0], 0.2)
        for axes in [(), (0,), (0, 2)]:
            expected = np.asarray(getattr(np, op)(x, axes or None))
            assert_same(reduce(service, x, op, axes=axes), expected)


@pytest.mark.parametrize(
    ("op", "how", "words"),
    [
        ("sum", {"axes": [0, -3]}, "axis 0 twice"),
        ("sum", {"axes": [0, 3]}, "allows -3 to 2"),
        ("all", {"axes": [0, 3]}, "float64[2, 2, 2] allows"),
        ("sum", {"axes": [0, 1], "axis": 0}, "exclude each other"),
        ("dot", {"axes": [0, 1], "other": {"ref": "input"}}, "dot takes one axis"),
    ],
)
def test_axes_that_make_no_sense(service, op, how, words):
    with refused(words):
        reduce(service, np.ones((2, 2, 2)), op, **how)


@pytest.mark.parametrize("op", ["sum", "argmax", "min", "var"])
def test_either_side_of_each_part(service, rng, op):
    shapes = [(n,) for n in [255, 256, 257, 4095, 4096, 8191, 8192, 8193]]
    shapes += [(n,) for n in [16383, 16384, 16385, 65537]]
    shapes += [(n, 3) for n in [63, 64, 65, 4096, 4097]]
    for shape in shapes:
        check(service, data_for(rng, op, "float32", shape), op, axis=0)
    for shape in [(1024, 5), (1025, 5), (1025, 65)]:
        check(service, data_for(rng, op, "int16", shape), op, axis=1)


@pytest.mark.parametrize("op", OPS)
def test_many_short_lines(service, rng, op):
    for length in [1, 2, 3, 4, 6, 7, 12, 15, 16]:
        for outer, inner in [(1025, 1), (1, 2049), (70, 33)]:
            x = data_for(rng, op, pick(rng, DTYPES), (outer, length, inner))
            check(service, x, op, axis=1)


def test_equal_columns_have_equal_sums(service):
    x = np.tile([[1e16], [1], [-1e16], [1]], 2049)
    assert len(set(reduce(service, x, "sum", axis=0))) == 1


@pytest.mark.parametrize("dtype", ["float32", "float64", *HALVES])
@pytest.mark.parametrize("op", ["min", "max"])
def test_an_extreme_has_the_bits_of_its_element(service, rng, op, dtype):
    bits = f"u{np.dtype(dtype).itemsize}"
    x = rng.integers(np.iinfo(bits).max, size=(900, 3), dtype=bits).view(dtype)
    tiny = np.array([1, 2], bits).view(dtype)
    x = sprinkle(rng, x, [0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan, *tiny, *-tiny], 0.5)
    for lines in [x, np.tile(x, 100)]:
        first = getattr(np, f"arg{op}")(lines.astype(np.float64), 1)
        actual = reduce(service, lines, op, axis=1)
        assert_same(actual.view(bits), lines.view(bits)[np.arange(len(x)), first])


@pytest.mark.large
@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize(
    ("shape", "axis"), [((1025, 2047), 1), ((1025, 2048), 1), ((300_001, 5), 0), ((3, 70, 9001), 1)]
)
def test_large(service, rng, op, shape, axis):
    check(service, data_for(rng, op, "int32" if op == "prod" else "float32", shape), op, axis=axis)


@pytest.mark.parametrize("skip_nan", [False, True])
@pytest.mark.parametrize("op", OPS)
def test_nan_and_infinity(service, rng, op, skip_nan):
    for dtype in ["float32", "float64"]:
        x = data_for(rng, op, dtype, (40, 300))
        x = sprinkle(rng, x, [np.nan, -np.nan, np.inf, -np.inf], 0.004)
        for how in [{}, {"axis": 0}, {"axis": 1}]:
            check(service, x, op, skip_nan=skip_nan, **how)


@pytest.mark.parametrize("op", OPS)
def test_skipping_all_of_a_row(service, op):
    x = np.float32([[np.nan, np.nan], [np.nan, 2], [1, 3]])
    if op.startswith("arg"):
        with refused("every element is NaN"):
            reduce(service, x, op, axis=1, skip_nan=True)
        x = x[1:]
    check(service, x, op, axis=1, skip_nan=True, **({"ddof": 1} if op == "var" else {}))


@pytest.mark.parametrize("dtype", ["float32", "uint8"])
@pytest.mark.parametrize("op", OPS)
def test_nothing(service, op, dtype):
    check(service, np.zeros((0, 3), dtype), op, axis=1)
    for how in [{}, {"axis": 0}]:
        if op.removeprefix("arg") in ["min", "max"]:
            with refused("empty"):
                reduce(service, np.zeros((0, 3), dtype), op, **how)
        else:
            check(service, np.zeros((0, 3), dtype), op, **how)


def test_extremes_at_the_ends_of_a_type(service):
    x = np.uint64([2**64 - 1, 2**64 - 1])
    assert reduce(service, x, "argmin") == 0
    assert reduce(service, x, "min") == 2**64 - 1
    assert reduce(service, np.int64([2**53, 2**53 + 1]), "argmax") == 1
    assert_same_bits(reduce(service, np.float32([-0.0, 0.0]), "max"), np.array(-0.0, np.float32))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("op", ["argmin", "argmax"])
def test_the_first_of_a_tie_wins(service, rng, op, dtype):
    """Also where all have the value that is furthest from winning."""
    if np.dtype(dtype).kind in "iu":
        ends = np.array([np.iinfo(dtype).min, np.iinfo(dtype).max], dtype)
    else:
        ends = np.array([-np.inf, np.inf] if dtype != "bool" else [0, 1], dtype)
    loser, winner = ends if op == "argmax" else ends[::-1]
    for length in [9, 31, 900, 20_000]:
        x = np.full((6, length), loser)
        for row in x[1:]:
            row[rng.integers(length, size=4)] = winner
        check(service, x, op, axis=1)
        check(service, x.T, op, axis=0)


@pytest.mark.parametrize("dtype", DTYPES)
def test_dot(service, rng, dtype):
    x = random_array(rng, dtype, (30, 50))
    for other_dtype in [dtype, "float32", "uint8"]:
        other = random_array(rng, other_dtype, x.shape)
        promoted = np.result_type(x, other)
        wide = {"f": np.float64, "u": np.uint64}.get(promoted.kind, np.int64)
        products = x.astype(wide) * other.astype(wide)
        actual = reduce(service, x, "dot", other=pack(other), axis=0)
        if promoted.kind == "f":
            assert actual.dtype == promoted
            slack = 1e-13 * np.abs(products).sum(0).max()
            np.testing.assert_allclose(actual, products.sum(0), np.finfo(promoted).eps, slack)
        else:
            assert_same(actual, products.sum(0))


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "float16", "float32", "int64"])
@pytest.mark.parametrize("op", ["min", "max", "argmin", "argmax"])
def test_extremes_either_side_of_a_vector(service, rng, op, dtype):
    rows = [(63, 1), (64, 1), (8191, 1), (8193, 1), (65, 3), (300, 31), (3, 32), (4, 33), (9, 1030)]
    rows += [(n, 1) for n in [15, 16, 31, 33, 511, 512, 513, 65_541]]
    rows += [(n, columns) for n in [9, 255, 257] for columns in [3, 4, 7, 8, 17, 32]]
    for shape in rows:
        # Most lines then have their extreme several times.
        x = rng.choice(random_array(rng, dtype, 20), (2, *shape))
        how = {"axis": 1}
        if x.dtype.kind == "f":
            x = sprinkle(rng, x, [np.nan, -np.nan, np.inf, -np.inf], 1 / shape[0])
            x[:, -1], how["skip_nan"] = 1, bool(rng.integers(2))
        check(service, x, op, **how)


@pytest.mark.parametrize("dtype", ["int8", "float16", "float64"])
def test_an_extreme_at_each_position(service, dtype):
    for length in [33, 256, 550]:
        # It stays until the end of its line, so that only the first counts.
        x = np.triu(np.ones((length, length), dtype))
        assert_same(reduce(service, x, "argmax", axis=1), np.arange(length))
        assert_same(reduce(service, -x.T, "argmin", axis=0), np.arange(length))


def test_dot_skips_a_nan_on_either_side(service):
    other = pack(np.array([5, np.nan, 7]))
    assert reduce(service, np.array([np.nan, 2, 3]), "dot", other=other, skip_nan=True) == 21


def test_dot_with_weak_integers(service):
    def dot(dtype, **other):
        return reduce(service, np.array([200], dtype), "dot", other=other)

    assert_same(dot("uint8", values=[300]), np.array(60000, np.uint64))
    assert_same(dot("int16", values=[-300]), np.array(-60000))
    with refused("fit uint64"):
        dot("uint64", values=[-1])
    with refused("fit int64"):
        dot("int32", integers=[str(2**63)])


@pytest.mark.parametrize("shape", [(8192, 2), (40_000,)])
def test_a_product_overflows_only_as_a_whole(service, shape):
    x = np.full(shape, 1e30, np.float32)
    x[1::2] = 1 / x[0]
    check(service, x, "prod", axis=0)
    assert reduce(service, x[::2], "prod") == np.inf
    assert reduce(service, x[1::2], "prod") == 0


def test_variance_beside_a_large_mean(service):
    assert reduce(service, 1e9 + np.array([4.0, 7, 13, 16]), "var", ddof=1) == 30


@pytest.mark.parametrize(("shape", "axis"), [((70_000,), 0), ((9, 300), 1), ((3000, 5), 0)])
def test_variance_keeps_its_digits_beside_a_large_mean_and_after_an_outlier(
    service, rng, shape, axis
):
    small = np.round(rng.standard_normal(shape) * 1024) / 1024
    np.testing.assert_allclose(
        reduce(service, 1e9 + small, "var", axis=axis), small.var(axis), 1e-12
    )
    small[(slice(None),) * axis + (0,)] = 1e12
    check(service, small, "var", axis=axis)


def test_a_variance_that_overflows_is_infinite(service):
    assert reduce(service, np.tile([1e200, -1e200], 50), "var") == np.inf


@pytest.mark.parametrize("dtype", ["uint8", "int16"])
@pytest.mark.parametrize("op", ["sum", "argmax", "argmin", "var"])
def test_narrow_rows_that_begin_anywhere_in_a_packet(service, rng, op, dtype):
    for length in [255, 257, 263, 4099, 32_773]:
        check(service, data_for(rng, op, dtype, (17, length)), op, axis=1)


@pytest.mark.large
@pytest.mark.parametrize("shape", [(20_000_000,), (5_000_000, 2)])
def test_a_long_float64_sum_does_not_drift(service, shape):
    total = reduce(service, np.full(shape, 0.1), "sum", axis=0).flat[0]
    assert math.isclose(total, 0.1 * shape[0], rel_tol=1e-13)


@pytest.mark.large
def test_the_same_bits_every_time(service, rng):
    x = rng.standard_normal(3_000_000)
    assert len({reduce(service, x, "sum").tobytes() for _ in range(8)}) == 1


@pytest.mark.parametrize(
    ("op", "how", "words"),
    [
        ("unspecified", {}, "reduce.op is required"),
        ("sum", {"axis": 1}, "axis is 1"),
        ("sum", {"ddof": 1}, "var and std"),
        ("var", {"ddof": -1}, "ddof is -1"),
        ("dot", {}, "dot needs it"),
        ("sum", {"other": {"values": [1, 2, 3]}}, "for dot alone"),
        ("dot", {"other": {"values": [1, 2]}}, "other is int64[2]"),
    ],
)
def test_refusals(service, op, how, words):
    with refused(words):
        reduce(service, np.ones(3), op, **how)
