import numpy as np
import pytest

from tests.harness.calls import refused
from tests.harness.data import assert_same, assert_same_bits, pick, random_array, sprinkle
from tests.harness.service import DTYPES, pack, unpack

SPECIAL = [0.0, -0.0, np.inf, -np.inf, 1e-45, -1e-45]


def stable_order(x, axis, descending):
    # Negation keeps NaN last, and complement cannot overflow.
    keys = x if not descending else -x if x.dtype.kind == "f" else ~x
    return np.argsort(keys, axis, kind="stable")


def random_keys(rng, dtype, shape, nan):
    """With ties and, for floats, zeros of both signs and perhaps NaNs of any sign and payload."""
    x = random_array(rng, dtype, shape)
    x = sprinkle(rng, x, random_array(rng, dtype, 5), 0.3)
    if x.dtype.kind != "f":
        return x
    bits = f"uint{8 * x.itemsize}"
    nans = (random_array(rng, bits, 8) | np.array(np.nan, dtype).view(bits)).view(dtype)
    return sprinkle(rng, sprinkle(rng, x, SPECIAL, 0.2), nans, 0.1 * nan)


def check(service, rng, x, axis, descending, top=None):
    context = (x.dtype, x.shape, axis, descending, top)
    order = np.take(stable_order(x, axis, descending), np.arange(x.shape[axis])[:top], axis)
    expected = np.take_along_axis(x, order, axis)
    how = {"axis": axis, "descending": descending, "top": top}
    assert_same_bits(service.apply(x, sort=how), expected, context)

    payload = random_array(rng, pick(rng, DTYPES), x.shape)
    how |= {"indices": True, "payload": pack(payload)}
    response = service.call("Sort", input=pack(x), sort=how)
    assert_same_bits(unpack(response.sorted), expected, context)
    assert_same(unpack(response.indices), order, context)
    assert_same_bits(unpack(response.payload), np.take_along_axis(payload, order, axis), context)


@pytest.mark.parametrize("dtype", DTYPES)
def test_one_line(service, rng, dtype):
    # Up to 32 tiles of 1,024 keys are sorted by their ranks.
    for length in [0, 1, 2, 300, 1024, 1025, 9001, 32_768, 32_769]:
        for descending in [False, True]:
            for nan in [False, True][: 1 + dtype.startswith("float")]:
                check(service, rng, random_keys(rng, dtype, length, nan), 0, descending)


@pytest.mark.parametrize("dtype", ["uint8", "int8"])
def test_one_line_of_bytes_in_long_runs_and_short_ones(service, rng, dtype):
    x = rng.geometric(0.2, 100_003) - 3
    for keys in [x.astype(dtype), np.full(x.size, -1).astype(dtype)]:
        for descending in [False, True]:
            check(service, rng, keys, 0, descending)


@pytest.mark.parametrize("dtype", DTYPES)
def test_along_any_axis(service, rng, dtype):
    for _ in range(6):
        shape = [pick(rng, [1, 2, 3, 8, 21]) for _ in range(rng.integers(2, 4))]
        axis = int(rng.integers(-len(shape), len(shape)))
        check(service, rng, random_keys(rng, dtype, shape, True), axis, bool(rng.integers(2)))


@pytest.mark.parametrize("dtype", ["int8", "uint16", "float32", "int64", "float64"])
def test_short_lines_either_side_of_each_power_of_two(service, rng, dtype):
    for length in sorted({2**bits + more for bits in range(1, 13) for more in [-1, 0, 1]}):
        lines = 5000 // length + 1
        shape, axis = pick(rng, [((lines, length), 1), ((length, lines), 0), ((2, length, 3), 1)])
        top = pick(rng, [None, None, length // 3, 1, 16, 17])
        check(service, rng, random_keys(rng, dtype, shape, True), axis, bool(rng.integers(2)), top)


@pytest.mark.parametrize("dtype", DTYPES)
def test_long_rows_and_columns(service, rng, dtype):
    # They go by digits, in tiles of 4,096.
    for shape, axis in [((3, 4097), 1), ((2, 8192), 1), ((2, 9001, 2), 1), ((4500, 5), 0)]:
        top = pick(rng, [None, None, 4000])
        check(service, rng, random_keys(rng, dtype, shape, True), axis, bool(rng.integers(2)), top)
    check(service, rng, np.ones((2, 12_289), dtype), 1, True)


@pytest.mark.large
@pytest.mark.parametrize("dtype", ["int8", "uint16", "float32", "float64"])
@pytest.mark.parametrize("descending", [False, True])
def test_lines_that_are_in_order_but_for_at_most_one_step(service, rng, dtype, descending):
    for shape, axis in [((140_000,), 0), ((300, 3), 0), ((3, 300), 1)]:
        x = random_keys(rng, dtype, shape, True)
        x = np.take_along_axis(x, stable_order(x, axis, descending), axis)
        # The CPU looks at the first 65,536 apart from the others.
        for keys in [x, np.roll(x, -1, axis), np.roll(x, 65_536, axis)]:
            check(service, rng, keys, axis, descending, pick(rng, [None, 7]))


@pytest.mark.parametrize("dtype", ["int16", "float32", "float64"])
@pytest.mark.parametrize("descending", [False, True])
def test_the_one_step_out_of_order_at_each_position(service, rng, dtype, descending):
    line = np.arange(200, dtype=dtype)[:: -1 if descending else 1]
    rows = np.array([np.roll(line, shift) for shift in range(line.size)])
    check(service, rng, rows, 1, descending, None)
    if line.dtype.kind == "f":
        check(service, rng, np.where(np.eye(line.size), np.nan, line), 1, descending, None)


@pytest.mark.parametrize("dtype", DTYPES)
def test_top_k(service, rng, dtype):
    # Of the longest lines, up to a quarter are selected first, in tiles of 16,384.
    for length, top in [
        (5, 0),
        (5, 9),
        (2048, 3),
        (4100, 1025),
        (4100, 1026),
        (35_000, 1),
        (35_000, 5000),
        (35_000, 8750),
        (35_000, 8751),
    ]:
        check(service, rng, random_keys(rng, dtype, length, True), 0, bool(rng.integers(2)), top)
    for shape, axis in [((3, 4500), 1), ((2, 4100, 3), 1), ((9, 4), 0)]:
        check(service, rng, random_keys(rng, dtype, shape, True), axis, bool(rng.integers(2)), 7)


@pytest.mark.parametrize("value", [0.0, np.nan])
def test_top_k_of_equal_keys_is_the_first_k(service, rng, value):
    x = np.full(40_000, value, np.float32)
    x[[17, 39_000]] = 1
    for descending in [False, True]:
        check(service, rng, x, 0, descending, 9000)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32", "int64", "float64"])
def test_top_k_of_far_fewer_than_a_line_has_runs(service, rng, dtype):
    # Up to one for every 1,024 keys are bounded first by the least of each 512.
    for shape, axis, top in [((40_961,), 0, 40), ((3, 20_000), 1, 5), ((17_000, 3), 0, 16)]:
        x = random_keys(rng, dtype, shape, True)
        for keys in [x, np.sort(x, axis), random_array(rng, dtype, shape), np.ones_like(x)]:
            check(service, rng, keys, axis, bool(rng.integers(2)), top)


@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64", "uint64"])
def test_integers_that_use_few_of_their_digits(service, rng, dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    middle = (low + high) // 2
    for first, last in [
        (5, 5),
        (low, low + 255),
        (high - 256, high),
        (middle - 9, middle + 9),
        (2**16 - 1, 2**16),
        (middle - 2**23, middle + 2**23),
    ]:
        x = rng.integers(first, last, 33_000, dtype, endpoint=True)
        for descending in [False, True]:
            check(service, rng, x, 0, descending)
        check(service, rng, x.reshape(5500, 6), 0, False)


@pytest.mark.parametrize("nans", [[np.nan], [-np.nan], [np.nan, -np.nan]])
def test_nothing_but_nans(service, rng, nans):
    for descending in [False, True]:
        check(service, rng, rng.choice(np.float32(nans), 33_000), 0, descending)


@pytest.mark.gpu_only
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("kinds", ["positive", "negative", "one odd"])
def test_one_line_with_few_and_many_nans(service, rng, dtype, kinds):
    length = 33_001
    for count in [2, 31, 32, 33, 1031, 1032, 1033, 20_000, length - 1]:
        x = random_keys(rng, dtype, length, False)
        places = rng.permutation(length)[:count]
        x[places] = -np.nan if kinds == "negative" else np.nan
        x.view(f"uint{8 * x.itemsize}")[places[0]] += kinds == "one odd"
        for descending in [False, True]:
            expected = x[stable_order(x, 0, descending)]
            assert_same_bits(service.apply(x, sort={"descending": descending}), expected, count)


@pytest.mark.large
@pytest.mark.gpu_only
def test_nans_of_many_kinds_keep_their_order_in_a_long_line(service, rng):
    x = random_keys(rng, "float32", 3_000_001, True)
    assert_same_bits(service.apply(x, sort={}), x[stable_order(x, 0, False)])


@pytest.mark.large
def test_top_k_of_many_tiles(service, rng):
    x = random_array(rng, "float32", 5_000_000)
    reply = service.run({"x": x}, {"sort": {"top": 1000, "descending": True}})
    assert_same(reply.result, np.sort(x)[::-1][:1000])


def test_top_may_not_be_negative(service):
    with refused("top is -1"):
        service.apply(np.ones(3), sort={"top": -1})


@pytest.mark.parametrize("nan", [np.nan, -np.nan])
@pytest.mark.parametrize("descending", [False, True])
def test_a_single_nan_of_either_sign(service, rng, nan, descending):
    check(service, rng, np.float32([2, nan, -1, 5]), 0, descending)
    check(service, rng, np.float32([2, nan, *range(35_000)]), 0, descending)


@pytest.mark.large
@pytest.mark.parametrize("dtype", ["uint8", "int16", "int32", "uint64", "float32", "float64"])
@pytest.mark.parametrize(
    ("shape", "axis"), [((600_001,), 0), ((70_000, 5), 1), ((300, 1000), 0), ((5000, 60), 0)]
)
def test_large(service, rng, dtype, shape, axis):
    for descending in [False, True]:
        check(service, rng, random_keys(rng, dtype, shape, descending), axis, descending)


def test_defaults_to_the_last_axis_and_returns_only_what_is_asked(service):
    x = np.int32([[3, 1, 2], [0, 9, 4]])
    assert service.apply(x, sort={}).tolist() == [[1, 2, 3], [0, 4, 9]]
    response = service.call("Sort", input=pack(x), sort={"indices": True, "omit_sorted": True})
    assert [field.name for field, _ in response.ListFields()] == ["indices", "report"]


def test_any_nonzero_byte_is_true(service):
    x = np.uint8([2, 0, 1, 255, 0]).view(bool)
    reply = service.run({"x": x}, {"sort": {"indices": True}})
    assert reply.outputs["indices"].tolist() == [1, 4, 0, 2, 3]


@pytest.mark.parametrize(
    ("shape", "how", "words"),
    [
        ((), {}, "has no axes"),
        ((2, 2), {"axis": -3}, "allows -2 to 1"),
        ((3,), {"payload": {"values": [1, 2]}}, "payload is int64[2]"),
        ((3,), {"omit_sorted": True}, "nothing to return"),
    ],
)
def test_refusals(service, shape, how, words):
    with refused(words):
        service.apply(np.ones(shape), sort=how)
