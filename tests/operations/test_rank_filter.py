"""Medians, minima, maxima and any rank, in boxes and footprints."""

import math
from itertools import product

import numpy as np
import pytest
import scipy.ndimage

from tests.harness.calls import refused
from tests.harness.convolve_step import PADS
from tests.harness.data import assert_same, assert_same_bits, pick, random_array, sprinkle
from tests.harness.dtypes import COMPLEX, HALVES, every_pattern
from tests.harness.rank_filter import OPS, assert_right, check, reference, step, windows_of
from tests.harness.service import DTYPES
from tests.harness.windows import (
    NOT_FINITE,
    random_boundary,
    random_layout,
    random_origins,
    run_after_filter,
    run_in_pieces,
    run_repeatedly,
)

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

FLOATS = [*HALVES, "float32", "float64"]
# Windows for each algorithm, and for the medians that have kernels of their own.
WINDOWS = [(3,), (8,), (33,), (101,), (3, 3), (5, 5), (7, 7), (4, 9), (3, 3, 3), (4, 3, 5)]
TUNED = [(3,), (5,), (7,), (9,), (3, 3), (5, 5), (7, 7), (3, 3, 3)]
# For a window of so many axes, a shape of several tiles.
SHAPES = {1: (5000,), 2: (70, 140), 3: (10, 19, 41)}


def placed(rng, sizes):
    return random_boundary(rng) | {"origins": random_origins(rng, sizes)}


def random_footprint(rng, sizes, count=None):
    box = math.prod(sizes)
    return (rng.permutation(box) < (count or rng.integers(1, box + 1))).reshape(sizes)


def random_rank(rng, count):
    return int(rng.integers(-count, count))


def check_each_choice(service, rng, x, sizes, footprint=None, **window):
    count = math.prod(sizes) if footprint is None else footprint.sum()
    for choice in [*OPS, random_rank(rng, count)]:
        check(service, x, choice, sizes, footprint=footprint, **placed(rng, sizes) | window)


@pytest.mark.parametrize("boundary", list(PADS))
def test_is_scipys_rank_filter(service, rng, boundary):
    x = rng.standard_normal((9, 10, 11))
    mode, constant = ("constant", 0.25) if boundary == "zero" else (boundary, 0)
    for sizes in [(1, 1, 4), (2, 3, 4), (5, 1, 3)]:
        footprint, origins = random_footprint(rng, sizes), random_origins(rng, sizes)
        rank = random_rank(rng, footprint.sum())
        for choice, scipys, arguments in [
            ("median", scipy.ndimage.median_filter, []),
            ("min", scipy.ndimage.minimum_filter, []),
            ("max", scipy.ndimage.maximum_filter, []),
            (rank, scipy.ndimage.rank_filter, [rank]),
        ]:
            how = step(choice, sizes, footprint, boundary, constant=constant, origins=origins)
            theirs = {"footprint": footprint, "mode": mode, "cval": constant, "origin": origins}
            assert_same(service.apply(x, **how), scipys(x, *arguments, **theirs), how)


def test_defaults(service, rng):
    x = random_array(rng, "int16", (5, 6, 7))
    assert_same(service.apply(x, **step("median", [3])), scipy.ndimage.median_filter(x, 3))
    check(service, x, "median", [2, 3])
    check(service, x, "max", [4], axes=[2, 0], origins=[-1])
    check(service, x, 3, [2], footprint=random_footprint(rng, (2, 2, 2), 5))


@pytest.mark.parametrize("with_footprint", [False, True])
@pytest.mark.parametrize("count", [1, 2, 3, 4, 5])
def test_any_axes_batches_boundaries_and_origins(service, rng, count, with_footprint):
    longest, widest = {1: (90, 45), 2: (20, 9), 3: (9, 5), 4: (5, 3), 5: (4, 3)}[count]
    for _ in range(20):
        shape, axes = random_layout(rng, count, longest)
        x = random_array(rng, pick(rng, DTYPES + HALVES), shape)
        sizes = rng.integers(1, widest + 1, count).tolist()
        footprint = random_footprint(rng, sizes) if with_footprint else None
        check_each_choice(service, rng, x, sizes, footprint, axes=axes)


@pytest.mark.parametrize("dtype", DTYPES + HALVES)
def test_every_type(service, rng, dtype):
    for sizes in WINDOWS:
        x = random_array(rng, dtype, {1: (300,), 2: (13, 37), 3: (5, 6, 19)}[len(sizes)])
        check_each_choice(service, rng, x, sizes)


@pytest.mark.parametrize("dtype", ["int64", "uint64", "float64"])
def test_neighbours_that_differ_in_their_last_bits(service, rng, dtype):
    x = (rng.integers(0, 50, (20, 30), np.uint64) + np.uint64(2**62)).view(dtype)
    for sizes in [(1, 5), (3, 3), (7, 7), (6, 9)]:
        check_each_choice(service, rng, x, sizes)


@pytest.mark.parametrize("dtype", DTYPES[1:-2])
def test_the_ends_of_an_integer_type(service, rng, dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    x = rng.choice(np.array([low, low + 1, high - 1, high], dtype), (12, 25))
    for sizes in [(1, 2), (3, 3), (3, 6), (5, 9)]:
        check_each_choice(service, rng, x, sizes)


@pytest.mark.large
@pytest.mark.parametrize("dtype", HALVES)
def test_a_large_sample_has_every_half(service, rng, dtype):
    x = rng.permutation(every_pattern(dtype))
    for size in [3, 40]:
        check_each_choice(service, rng, x, [size])


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32", "float64"])
@pytest.mark.parametrize("sizes", TUNED, ids=str)
def test_medians_with_kernels_of_their_own(service, rng, sizes, dtype):
    shapes = {
        1: [(1,), (1023,), (3, 1025), (4100,)],
        2: [(1, 1), (31, 127), (2, 16, 64), (33, 131)],
        3: [(1, 1, 1), (7, 15, 31), (2, 4, 8, 32), (9, 9, 67)],
    }[len(sizes)]
    axes = list(range(-len(sizes), 0))
    for shape in shapes:
        x = random_array(rng, dtype, shape)
        check(service, x, "median", sizes, axes=axes, **random_boundary(rng))
        check(service, x, "median", sizes, axes=axes, **placed(rng, sizes))
    colours = random_array(rng, dtype, (*shapes[1], 3))
    check(service, colours, "median", sizes, axes=[axis - 1 for axis in axes])


@pytest.mark.parametrize("count", [*range(1, 35), 63, 64, 65])
def test_every_rank_of_every_small_window(service, rng, count):
    x = random_array(rng, pick(rng, ["uint8", "int32", "float32", "float64"]), (9, 21))
    footprint = random_footprint(rng, (7, 10), count)
    for rank in range(count):
        check(service, x, rank, [count], axes=[1])
        check(service, x, rank - count, [7, 10], footprint=footprint)


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32", "int64"])
@pytest.mark.parametrize(
    ("shape", "sizes"),
    [
        ((1023,), (33,)),
        ((1025,), (255,)),
        ((4097,), (256,)),
        ((9000,), (101,)),
        ((2500,), (1023,)),
        ((2500,), (1025,)),
        ((2100,), (2049,)),
        ((1200,), (4097,)),
        ((65, 130), (6, 6)),
        ((70, 75), (15, 15)),
        ((40, 50), (32, 33)),
        ((20, 30), (65, 65)),
        ((300, 20), (40, 1)),
        ((17, 18, 35), (5, 5, 5)),
        ((9, 10, 11), (11, 11, 11)),
    ],
    ids=str,
)
def test_windows_that_slide_over_several_tiles(service, rng, shape, sizes, dtype):
    x = random_array(rng, dtype, shape)
    check(service, x, "median", sizes, **placed(rng, sizes))
    footprint = random_footprint(rng, sizes)
    rank = random_rank(rng, footprint.sum())
    check(service, x, rank, sizes, footprint=footprint, **placed(rng, sizes))


@pytest.mark.parametrize("side", [63, 65, 301])
def test_footprints_of_very_many_runs(service, rng, side):
    x, sizes = random_array(rng, "float32", (35, 3)), (side, side)
    checkered = (np.arange(side * side) % 2 == 0).reshape(sizes)
    check(service, x, "median", sizes, footprint=checkered, **placed(rng, sizes))


@pytest.mark.parametrize("span", [2, 11, 12, 13, 95, 96, 97, 2047, 2048, 2049, 2050, 5000])
@pytest.mark.parametrize("op", ["min", "max"])
def test_extremes_either_side_of_each_span(service, rng, op, span):
    n = 2 * span + 150
    for shape, axis in [((2, n), 1), ((n, 3), 0), ((n, 16), 0), ((n, 17), 0), ((2, n, 35), 1)]:
        # A random walk has its extremes anywhere in a window, often at the ends.
        walk = rng.integers(-9, 10, shape).cumsum(axis)
        x = walk.astype(pick(rng, ["int16", "float32", "float64"]))
        how = placed(rng, [span])
        mode = "constant" if how["boundary"] == "zero" else how["boundary"]
        scipys = getattr(scipy.ndimage, f"{op}imum_filter1d")
        expected = scipys(x, span, axis, None, mode, how["constant"], how["origins"][0])
        assert_same(
            service.apply(x, **step(op, [span], axes=[axis], **how)), expected, (shape, how)
        )


@pytest.mark.parametrize("shape", [(13_001,), (3, 9000), (9, 4090), (40, 512), (900, 5)], ids=str)
def test_extremes_along_rows_of_any_length(service, rng, shape):
    for op, size in product(["min", "max"], [2, 7, 31]):
        x = random_array(rng, pick(rng, ["uint8", "float32", "int64"]), shape)
        check(service, x, op, [size], axes=[-1], **placed(rng, [size]))


@pytest.mark.parametrize(
    "sizes", [(12, 12), (13, 12), (12, 13), (97, 3), (2, 97), (12, 2, 12), (3, 13, 2)], ids=str
)
def test_extremes_over_several_axes(service, rng, sizes):
    for op, dtype in product(["min", "max"], ["uint8", "float32"]):
        x = random_array(rng, dtype, SHAPES[len(sizes)])
        check(service, x, op, sizes, **placed(rng, sizes))


@pytest.mark.parametrize("dtype", ["uint8", "float32", "int64"])
def test_small_boxes_along_short_axes_before_a_long_one(service, rng, dtype):
    # Their tiles would be mostly halo.
    for shape, sizes in [((5, 3, 2, 300), (3, 3, 3)), ((2, 3, 500), (5, 5)), ((1, 2000), (7, 3))]:
        for op in ["min", "max"] * 3:
            x, axes = random_array(rng, dtype, shape), list(range(len(sizes)))
            check(service, x, op, sizes, axes=axes, **placed(rng, sizes))


@pytest.mark.parametrize("boundary", list(PADS))
def test_windows_far_longer_than_the_data(service, rng, boundary):
    for shape, sizes in [
        *[((n,), (size,)) for n, size in product([1, 2, 3, 5], [9, 30, 200])],
        *product([(1, 1), (2, 3)], [(5, 5), (7, 7), (20, 15)]),
    ]:
        x = random_array(rng, "float32", shape)
        check_each_choice(service, rng, x, sizes, boundary=boundary, constant=0)
        check(service, x, "median", sizes, boundary=boundary)


@pytest.mark.parametrize("boundary", list(PADS))
@pytest.mark.parametrize("size", [4097, 2**24])
def test_extremes_take_boxes_of_any_size(service, rng, size, boundary):
    x = rng.integers(1, 99, (5, 70))
    for op in ["min", "max"]:
        extreme = getattr(np, op)([*x.flat, 0] if boundary == "zero" else x)
        result = service.apply(x, **step(op, [size], boundary=boundary))
        assert_same(result, np.full_like(x, extreme))


@pytest.mark.large
@pytest.mark.parametrize("sizes", [(70_001,), (300, 301), (2**24,)], ids=str)
def test_very_large_windows(service, rng, sizes):
    x = random_array(rng, "int16", (5,) * len(sizes))
    check(service, x, "median", sizes, **placed(rng, sizes))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("share", [0.02, 0.7])
def test_nan_is_last_but_wins_the_extremes(service, rng, share, dtype):
    for sizes in WINDOWS:
        x = random_array(rng, dtype, {1: (400,), 2: (15, 30), 3: (6, 7, 12)}[len(sizes)])
        x = sprinkle(rng, x, [*NOT_FINITE, -np.nan], share)
        check_each_choice(service, rng, x, sizes)
        check_each_choice(service, rng, x, sizes, random_footprint(rng, sizes))
        for choice in ["median", 0, -1]:
            check(service, x, choice, sizes)


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_zero_has_the_sign_of_one_in_its_window(service, rng, dtype):
    for sizes, choice in product(WINDOWS, [*OPS, 1]):
        x = np.zeros({1: (900,), 2: (9, 60), 3: (4, 5, 30)}[len(sizes)], dtype)
        negative, mixed, _ = np.split(x, 3, -1)
        negative[:], mixed[:] = -0.0, sprinkle(rng, mixed, [-0.0], 0.5)
        result = service.apply(x, **step(choice, sizes))
        assert_same(result, x)
        assert (np.signbit(windows_of(x, sizes)) == np.signbit(result)[..., None]).any(-1).all()


@pytest.mark.parametrize(
    ("dtype", "constant"),
    [
        ("bool", 1),
        ("int8", -128),
        ("uint8", 255),
        ("int64", -(2**63)),
        ("uint64", 2**63),
        *product(FLOATS, [0.1, *NOT_FINITE]),
    ],
)
def test_constants(service, rng, dtype, constant):
    x = random_array(rng, dtype, (9, 20))
    for sizes in [(3, 3), (1, 4), (8, 14)]:
        check_each_choice(service, rng, x, sizes, boundary="zero", constant=constant)


@pytest.mark.parametrize("order", ["constant", "ascending", "descending", "two values", "saw"])
def test_data_with_an_order(service, rng, order):
    for sizes in WINDOWS:
        ramp = np.arange(math.prod(SHAPES[len(sizes)]) // 2, dtype=np.float32)
        x = {
            "constant": np.full_like(ramp, 7),
            "ascending": ramp,
            "descending": -ramp,
            "two values": ramp % 2,
            "saw": ramp % 37,
        }[order].reshape(-1, *SHAPES[len(sizes)][1:])
        check_each_choice(service, rng, x, sizes)


def test_a_footprint_need_not_have_its_centre_or_reach_its_box(service, rng):
    x = random_array(rng, "int32", (20, 45))
    corner, ring = np.zeros((5, 6), bool), np.pad(np.zeros((11, 11), bool), 1, constant_values=True)
    corner[0, 5] = True
    for footprint in [corner, ring, np.eye(40, dtype=bool), np.ones((3, 3), bool)]:
        check_each_choice(service, rng, x, footprint.shape, footprint)


@pytest.mark.parametrize("sizes", WINDOWS, ids=str)
def test_the_same_request_gives_the_same_bits(service, rng, sizes):
    x = rng.choice(np.float32([0, -0.0, np.nan, -np.nan, 1, -1]), SHAPES[len(sizes)])
    for choice in OPS:
        assert_right(run_repeatedly(service, x, step(choice, sizes)), x, choice=choice, sizes=sizes)


@pytest.mark.parametrize("sizes", WINDOWS, ids=str)
def test_a_length_that_depends_on_the_data(service, rng, sizes):
    x = random_array(rng, "float32", (23, 9, 4)[: len(sizes)])
    for choice in OPS:
        how = {"choice": choice, "sizes": sizes} | placed(rng, sizes)
        axis = int(rng.integers(x.ndim))
        assert_right(run_after_filter(service, rng, x, step(**how), axis), x, **how)
    assert_same(run_after_filter(service, rng, x[:0], step("median", sizes)), x[:0])


@pytest.mark.parametrize("shape", [(0,), (0, 4), (4, 0), (3, 0, 2)], ids=str)
def test_empty_inputs(service, shape):
    x = np.zeros(shape, np.int16)
    for choice, size, boundary in product(OPS, [3, 40], PADS):
        assert_same_bits(service.apply(x, **step(choice, [size], boundary=boundary, axes=[0])), x)


@pytest.mark.large
@pytest.mark.parametrize(
    ("shape", "sizes", "axes", "choice"),
    [
        ((1_400_003,), (5,), [0], "median"),
        ((700_001, 2), (35,), [0], 9),
        ((700_001, 2), (20,), [0], "max"),
        ((1200, 1300), (3, 3), [0, 1], "median"),
        ((1200, 1300), (15, 2), [0, 1], "min"),
        ((3, 400, 401, 3), (2, 4), [2, 1], 2),
        ((100, 120, 130), (3, 3, 3), [0, 1, 2], "max"),
    ],
)
def test_large_inputs_that_arrive_in_pieces(service, rng, shape, sizes, axes, choice):
    x = random_array(rng, "float32", shape)
    for boundary in ["mirror", "wrap"]:
        how = {"choice": choice, "sizes": sizes, "axes": axes, "boundary": boundary}
        how["origins"] = random_origins(rng, sizes)
        assert_right(run_in_pieces(service, x, step(**how)), x, **how)


@pytest.mark.large
@pytest.mark.parametrize(("sizes", "boundary"), [([3, 3], "zero"), ([5, 5], "mirror")])
def test_a_large_median_takes_several_rounds_a_thread(service, rng, sizes, boundary):
    """A small tile, repeated on the device, has a result that repeats but for its edges."""
    tile = random_array(rng, "uint8", (7, 11))
    repeats = {"widths": [{"after": 7 * 600}, {"after": 11 * 300}], "boundary": "BOUNDARY_WRAP"}
    steps = {"pad": repeats}, step("median", sizes, boundary=boundary)
    result = service.run({"x": tile}, *steps).result

    small = reference(np.tile(tile, (3, 3)), "median", sizes=sizes, boundary=boundary)
    rows, columns = (
        np.r_[:n, np.tile(np.r_[n : 2 * n], count - 1), 2 * n : 3 * n]
        for n, count in [(7, 600), (11, 300)]
    )
    assert_same(result, small[np.ix_(rows, columns)])


@pytest.mark.parametrize(
    ("choice", "sizes", "expected"),
    [
        ("min", [3, 3], "extremes"),
        ("max", [50, 50], "extremes"),
        ("median", [5, 5], "network"),
        (7, [4, 8], "network"),
        (7, [3, 11], "sliding"),
        ("median", [15, 15], "sliding"),
    ],
)
def test_the_algorithm(service, rng, choice, sizes, expected):
    x = random_array(rng, "float32", (30, 40))
    assert service.run({"x": x}, step(choice, sizes)).algorithm == expected


@pytest.mark.parametrize(
    ("how", "words"),
    [
        ({"sizes": [3]}, "rank"),
        ({"op": "REDUCTION_SUM", "sizes": [3]}, "op is REDUCTION_SUM"),
        ({"rank": 0}, "sizes"),
        ({"rank": 0, "sizes": [0]}, "size is 0"),
        ({"rank": 0, "sizes": [3, -1]}, "size is -1"),
        ({"rank": 9, "sizes": [3]}, "rank is 9"),
        ({"rank": -10, "sizes": [3]}, "rank is -10"),
        ({"rank": -(2**63), "sizes": [3]}, "rank is -9223372036854775808"),
        ({"rank": 2, "sizes": [2], "footprint": [True, False, False, True]}, "rank is 2"),
        ({"rank": 0, "sizes": [2], "footprint": [True] * 3}, "footprint has 3"),
        ({"rank": 0, "sizes": [2], "footprint": [False] * 4}, "footprint"),
        ({"rank": 1, "sizes": [3, 3, 3]}, "window is 3-D"),
        ({"rank": 1, "sizes": [3, 3], "axes": [0]}, "sizes has 2"),
        ({"rank": 1, "sizes": [3], "axes": [2]}, "is 2"),
        ({"rank": 1, "sizes": [3], "axes": [1, -1]}, "twice"),
        ({"rank": 1, "sizes": [3], "origins": [0, 0, 0]}, "origins has 3"),
        ({"rank": 1, "sizes": [3], "origins": [2]}, "origin"),
        ({"rank": 1, "sizes": [4], "origins": [2]}, "origin"),
        ({"rank": 1, "sizes": [4], "origins": [-3]}, "origin"),
        ({"rank": 1, "sizes": [4], "origins": [-(2**63)]}, "origin"),
        ({"rank": 1, "sizes": [3], "constant": 1}, "boundary zero"),
        (
            {"rank": 1, "sizes": [3], "boundary": "BOUNDARY_ZERO", "constant": 256},
            "constant is 256",
        ),
        (
            {"rank": 1, "sizes": [3], "boundary": "BOUNDARY_ZERO", "constant": 0.5},
            "constant is 0.5",
        ),
        ({"op": "REDUCTION_MAX", "sizes": [1, 2**24 + 1]}, "size is 16777217"),
        ({"rank": 1, "sizes": [4096, 4097]}, "window past 2^24"),
        ({"rank": 1, "sizes": [1, 2**20 + 1], "footprint": [True] * (2**20 + 1)}, "footprint"),
    ],
)
def test_refusals(service, how, words):
    with refused(words):
        service.apply(np.ones((4, 5), np.uint8), rank_filter=how)


@pytest.mark.parametrize("dtype", COMPLEX)
def test_complex_numbers_are_refused(service, dtype):
    with refused(dtype):
        service.apply(np.ones(4, dtype), **step("median", [3]))
