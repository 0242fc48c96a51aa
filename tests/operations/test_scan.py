import numpy as np
import pytest

from tests.harness.calls import refused
from tests.harness.data import CASES, assert_same, assert_same_bits, pick, random_array
from tests.harness.scan import UFUNCS, reference, step
from tests.harness.service import DTYPES


def data_for(rng, op, dtype, shape):
    """Such that the running total keeps changing: products stay in range, and extremes drift."""
    x = random_array(rng, dtype, shape)
    drift = np.linspace(0, 1, x.size).reshape(shape) * (1 if op == "max" else -1)
    if x.dtype.kind == "f":
        return np.asarray(
            {"sum": x, "prod": np.sign(x) * np.exp(x / 100)}.get(op, x + 99 * drift), dtype
        )
    if x.dtype.kind == "b":
        return (rng.random(shape) < 0.01) != (op in ["prod", "min"])
    return x | 1 if op == "prod" else x


def check(service, x, op, axis=None, exclusive=False):
    context = (x.dtype, x.shape, op, axis, exclusive)
    actual = service.apply(x, **step(op, axis, exclusive))
    expected = reference(x, op, axis, exclusive)
    if expected.dtype != np.longdouble:
        assert_same(actual, expected, context)
        return
    assert (actual.dtype, actual.shape) == (x.dtype, expected.shape), context
    # Rounded once to the result's type, after the float64 errors of a sum's tree or of each factor.
    if op == "sum":
        slack = 1e-13 * reference(np.abs(x), op, axis, exclusive)
    else:
        slack = x.size * 2.3e-16 * np.abs(expected)
    assert (np.abs(actual - expected) <= np.abs(np.spacing(actual)) / 2 + slack).all(), context


@pytest.mark.parametrize("dtype", DTYPES)
def test_one_line(service, rng, dtype):
    # Either side of a part, of the switch to look-back, and of the largest tiles.
    for length in [0, 1, 64, 65, 511, 512, 1024, 1025, 3840, 3841, 7936, 7937]:
        for op in UFUNCS:
            check(service, data_for(rng, op, dtype, length), op, exclusive=bool(rng.integers(2)))


@pytest.mark.parametrize("dtype", DTYPES)
def test_along_any_axis(service, rng, dtype):
    for _ in range(12):
        shape = [pick(rng, [1, 2, 3, 5]) for _ in range(rng.integers(1, 4))]
        axis = int(rng.integers(-len(shape), len(shape)))
        shape[axis] = pick(rng, [1, 7, 130, 600, 4200])
        op = pick(rng, list(UFUNCS))
        x = data_for(rng, op, dtype, shape)
        check(service, x, op, pick(rng, [axis, axis, None]), bool(rng.integers(2)))


@pytest.mark.parametrize("dtype", ["bool", "int8", "float32", "float64"])
def test_many_short_rows(service, rng, dtype):
    for length in [1, 2, 14, 15, 16, 256, 1000]:
        op = pick(rng, list(UFUNCS))
        x = data_for(rng, op, dtype, (9000 // length, length))
        check(service, x, op, 1, bool(rng.integers(2)))


@pytest.mark.parametrize("tiles", [32, 33, 65])
def test_lines_with_two_levels_of_tiles(service, rng, tiles):
    check(service, random_array(rng, "int32", (2, tiles * 3840 - 5)), "sum", 1)


@pytest.mark.large
@pytest.mark.parametrize(
    ("dtype", "op"), [("uint8", "sum"), ("float32", "sum"), ("float64", "prod"), ("float32", "max")]
)
def test_a_line_with_three_levels_of_tiles(service, rng, dtype, op):
    check(service, data_for(rng, op, dtype, 1030 * 7936 + 3), op, exclusive=op == "max")


@pytest.mark.large
def test_the_same_bits_every_time(service):
    case = CASES["scan-repeatable"]
    x = np.resize(np.array(case["input"]["tile"], case["dtype"]), case["shape"])
    first = service.apply(x, scan={})
    for position, value in case["expected"]["at"]:
        assert first[position] == value
    # float64 is not rounded again, so it would show any change of order.
    for data in [x, np.random.default_rng(1).standard_normal(1 << 20)]:
        results = {service.apply(data, scan={}).tobytes() for _ in range(case["params"]["repeat"])}
        assert len(results) == 1


@pytest.mark.parametrize("length", [100, 9000])
@pytest.mark.parametrize("op", list(UFUNCS))
def test_nan_spreads_forwards_only(service, rng, op, length):
    x = data_for(rng, op, "float32", length)
    x[length // 2] = np.nan
    assert_same(np.isnan(service.apply(x, **step(op))), np.arange(length) >= length // 2)


@pytest.mark.parametrize("length", [300, 9000])
def test_a_product_overflows_only_where_it_is_too_large(service, length):
    x = np.ones(length)
    x[[0, 1, 128, 129, 130]] = [2.0**-600, 2.0**-400, 2.0**900, 2.0**900, 2.0**-900]
    assert_same_bits(service.apply(x, **step("prod")), np.cumprod(x))


def test_no_axes_and_no_elements(service):
    assert_same(service.apply(np.array(7, np.int8), scan={}), np.array([7]))
    assert service.apply(np.ones((3, 0)), **step(axis=0)).shape == (3, 0)


@pytest.mark.parametrize(
    ("how", "words"),
    [({"axis": 1}, "axis is 1"), ({"op": "REDUCTION_MEAN"}, "REDUCTION_MEAN"), ({"op": 77}, "77")],
)
def test_refusals(service, how, words):
    with refused(words):
        service.apply(np.ones(3), scan=how)
