"""Convolution over three axes and more, of complex numbers, and with origins and constants."""

import functools
from itertools import product

import numpy as np
import pytest
import scipy.ndimage
import scipy.signal

from tests.harness import convolve_nd
from tests.harness.calls import refused, refused_for
from tests.harness.convolution import floats, random_how
from tests.harness.convolve_nd import assert_right, check, reference, serves, step
from tests.harness.convolve_step import PADS
from tests.harness.data import assert_same, assert_same_bits, pick, random_array, sprinkle
from tests.harness.dtypes import COMPLEX, EVERY_TYPE
from tests.harness.service import pack
from tests.harness.windows import (
    NOT_FINITE,
    assert_norm_close,
    assert_sums_close,
    in_double,
    random_boundary,
    random_layout,
    random_origins,
    run_after_filter,
    run_in_pieces,
    run_repeatedly,
)

# The greatest length of an axis, by how many are convolved.
LONGEST = {1: 200, 2: 24, 3: 11, 4: 6, 5: 4}


@pytest.fixture
def named(backend):
    return convolve_nd.ALGORITHMS[backend]


def any_how(rng, x, mask, axes):
    how = random_how(rng, x, mask, axes) | random_boundary(rng)
    if how["mode"] == "same":
        how["origins"] = random_origins(rng, mask.shape[: len(axes)], not how["correlate"])
    return how


def random_case(rng, count, dtype, mask_dtype):
    shape, axes = random_layout(rng, count, LONGEST[count])
    taps = rng.integers(1, 6 if count <= 3 else 4, count)
    x, mask = random_array(rng, dtype, shape), random_array(rng, mask_dtype, taps)
    return x, mask, any_how(rng, x, mask, axes)


@pytest.mark.parametrize("mode", ["same", "full", "valid"])
@pytest.mark.parametrize("dtype", ["int64", "complex128"])
def test_is_scipys_convolve_and_correlate(service, rng, mode, dtype):
    for taps in [(4,), (2, 3), (3, 4, 2), (2, 1, 3, 2)]:
        x = random_array(rng, dtype, (6, 5, 7, 4)[: len(taps)])
        mask = random_array(rng, dtype, taps)
        for correlate, scipys in [(False, scipy.signal.convolve), (True, scipy.signal.correlate)]:
            result = service.apply(x, **step(mask, mode=mode, correlate=correlate))
            assert_sums_close(result, scipys(x, mask, mode, method="direct"), x, mask)


@pytest.mark.parametrize("boundary", list(PADS))
def test_origins_and_constants_are_those_of_ndimage(service, rng, boundary):
    how = {"boundary": boundary, "constant": -7 * (boundary == "zero")}
    mode = "constant" if boundary == "zero" else boundary
    for taps, correlate in product([(5,), (3, 5), (3, 5, 3)], [False, True]):
        x, mask = rng.integers(-99, 99, (6, 7, 8)[: len(taps)]), rng.integers(-9, 9, taps)
        origins = random_origins(rng, taps)
        scipys = scipy.ndimage.correlate if correlate else scipy.ndimage.convolve
        result = service.apply(x, **step(mask, correlate=correlate, origins=origins, **how))
        assert_same(result, scipys(x, mask, mode=mode, cval=-7, origin=origins))


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", *COMPLEX])
@pytest.mark.parametrize("count", [3, 4, 5])
def test_any_axes_batches_modes_and_boundaries(service, rng, named, count, dtype):
    for _ in range(25 if count == 3 else 8):
        x, mask, how = random_case(rng, count, dtype, dtype)
        check(service, named, x, mask, **how)


@pytest.mark.parametrize("dtype", ["uint8", "float32", "float64", *COMPLEX])
@pytest.mark.parametrize("count", [1, 2])
def test_complex_masks(service, rng, named, count, dtype):
    for _ in range(15):
        x, mask, how = random_case(rng, count, dtype, "complex64")
        check(service, named, x, mask, **how)


@pytest.mark.parametrize("dtype", ["int16", "float32", "float64", *COMPLEX])
@pytest.mark.parametrize("count", [1, 2, 3])
def test_real_masks_with_origins(service, rng, count, dtype):
    for _ in range(20):
        x, mask, how = random_case(rng, count, dtype, pick(rng, ["int8", "float32"]))
        check(service, [], x, mask, **how)


@pytest.mark.parametrize("taps", [1, 2, 4, 5])
def test_every_origin_and_none_beyond(service, rng, taps):
    for count, correlate in product([1, 3], [False, True]):
        x, mask = rng.integers(-99, 99, (6,) * count), rng.integers(-9, 9, (taps,) * count)
        least = -(taps // 2) if correlate else -((taps - 1) // 2)
        for origin in range(least, least + taps):
            check(service, [], x, mask, origins=[origin], correlate=correlate, boundary="reflect")
        for origin in [least - 1, least + taps, -(2**63), 2**63 - 1]:
            with refused("origin", f"window of {taps}"):
                service.apply(x, **step(mask, origins=[origin], correlate=correlate))


@pytest.mark.parametrize(("dtype", "constant"), [("uint8", -300), ("f4", 2.5), ("c16", -0.1)])
@pytest.mark.parametrize("count", [1, 2, 3])
def test_constants(service, rng, named, count, dtype, constant):
    for _ in range(6):
        x, mask, how = random_case(rng, count, dtype, dtype)
        check(service, named, x, mask, **how | {"boundary": "zero", "constant": constant})


@pytest.mark.parametrize("constant", NOT_FINITE)
def test_a_constant_that_is_not_finite_touches_only_the_edges(service, rng, constant):
    x, mask = floats(rng, 6, 7, 8), floats(rng, 3, 2, 3)
    result = service.apply(x, **step(mask, constant=constant))
    assert_sums_close(result, reference(x, mask, constant=constant), x, mask)


@pytest.mark.parametrize("dtype", EVERY_TYPE)
def test_result_types(service, rng, dtype):
    x = random_array(rng, dtype, (3, 4, 5))
    for mask_dtype in EVERY_TYPE:
        mask = random_array(rng, mask_dtype, (2, 2, 3))
        if "uint64" in [dtype, mask_dtype] and "i" in x.dtype.kind + mask.dtype.kind:
            with refused("uint64", "cast"):
                service.apply(x, **step(mask))
        else:
            check(service, [], x, mask)


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_a_weak_mask_keeps_the_precision_of_the_data(service, rng, dtype):
    x, mask = random_array(rng, dtype, (3, 4, 5)), random_array(rng, "complex128", (2, 2, 2))
    result = service.apply(x, convolve={"mask": pack(mask) | {"weak": True}})
    assert_right(result, x, mask.astype(np.complex64))


@pytest.mark.parametrize("dtype", ["float32", "int16", "complex128"])
def test_a_mask_for_each_channel(service, rng, named, dtype):
    for _ in range(12):
        shape, (*axes, channel_axis) = random_layout(rng, 4, 6)
        x = random_array(rng, dtype, shape)
        mask = random_array(rng, dtype, (*rng.integers(1, 4, 3), shape[channel_axis]))
        check(service, named, x, mask, channel_axis=channel_axis, **any_how(rng, x, mask, axes))


@pytest.mark.parametrize("dtype", ["float32", "float64", "int16", "complex64"])
@pytest.mark.parametrize("count", [1, 2, 3, 4])
def test_factors_are_their_outer_product(service, rng, count, dtype):
    for _ in range(12):
        x, mask, how = random_case(rng, count, dtype, dtype)
        factors = [random_array(rng, dtype, taps) for taps in mask.shape]
        wide = [each.astype(np.result_type(dtype, np.int64)) for each in factors]
        whole, how = functools.reduce(np.multiply.outer, wide), how | {"constant": 0}
        result = service.apply(x, **step(factors=factors, **how))
        assert result.dtype == convolve_nd.result_type(x, mask)
        assert_sums_close(result, reference(x, whole, **how), x, whole, context=how)


def test_each_factor_meets_the_constant_anew(service, rng):
    x, factors = rng.integers(-9, 9, (2, 4, 5, 6)), [rng.integers(1, 9, n) for n in [2, 3, 4]]
    expected = x
    for axis, factor in enumerate(factors, 1):
        expected = reference(expected, factor, [axis], constant=5)
    assert_same(service.apply(x, **step(factors=factors, constant=5)), expected)


def test_factors_for_each_channel(service, rng):
    x, factors = rng.integers(-9, 9, (4, 5, 6, 2)), [rng.integers(1, 9, (n, 2)) for n in [2, 3, 4]]
    expected = reference(x, np.einsum("ic,jc,kc->ijkc", *factors), [0, 1, 2], channel_axis=3)
    assert_same(service.apply(x, **step(factors=factors, channel_axis=-1)), expected)


@pytest.mark.parametrize("taps", [3, 5, 9, 17, 33])
def test_factors_of_a_volume_of_several_tiles(service, rng, taps):
    x, factors = floats(rng, 19, 35, 70), list(floats(rng, 3, taps))
    how, expected = {"boundary": pick(rng, list(PADS))}, x
    for axis, factor in enumerate(factors):
        expected = reference(expected, factor, [axis], **how)
    whole = functools.reduce(np.multiply.outer, factors)
    result = service.apply(x, **step(factors=factors, **how))
    assert_norm_close(result, expected, {32: 1e-6})
    assert_sums_close(result, expected, x, whole)


@pytest.mark.parametrize("first", range(2, 9))
def test_masks_either_side_of_those_with_kernels_of_their_own(service, rng, named, first):
    for last in range(2, 9):
        x = floats(rng, *pick(rng, [(), (2,)]), *rng.integers(1, [12, 12, 40]))
        mask = floats(rng, first, rng.integers(1, 11), last)
        check(service, named, x, mask, **any_how(rng, x, mask, [-3, -2, -1]))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    "shape", [(7, 15, 63), (8, 16, 64), (9, 17, 65), (3, 33, 129), (70, 5, 32), (2, 2, 1100)]
)
def test_volumes_either_side_of_a_tile(service, rng, named, shape, dtype):
    x, mask = random_array(rng, dtype, shape), random_array(rng, dtype, (3, 3, pick(rng, [3, 5])))
    check(service, named, x, mask, **any_how(rng, x, mask, [0, 1, 2]))


@pytest.mark.parametrize("taps", [3, 5, 7])
@pytest.mark.parametrize("boundary", PADS)
def test_volumes_that_are_read_16_bytes_at_a_time(service, rng, named, taps, boundary):
    for shape in [(20, 18, 100), (3, 4, 4)]:
        x, mask = floats(rng, *shape), floats(rng, 3, 2, taps)
        check(service, named, x, mask, boundary=boundary, axes=[0, 1, 2])


@pytest.mark.parametrize(("taps", "largest"), [(3, 9), (3, 30_000), (11, 1), (11, 30_000)])
@pytest.mark.parametrize("dtype", ["uint8", "int16", "uint16", "int32"])
def test_integers_stay_exact_in_whatever_type_they_are_summed(service, rng, dtype, taps, largest):
    x = rng.choice(np.array([np.iinfo(dtype).max, np.iinfo(dtype).max - 1], dtype), (14, 30, 40))
    mask = rng.choice(np.int16([largest, largest, -largest]), (taps,) * 3)
    expected = scipy.signal.convolve(x.astype(np.int64), mask, "same", "direct")
    assert_same(service.apply(x, **step(mask)), expected)


# On CUDA, planes from about 2,000 samples go in tiles, with up to 128 taps across them.
@pytest.mark.parametrize(
    ("shape", "taps"),
    [
        ((5, 40, 45), (3, 4, 5)),
        ((5, 42, 47), (3, 4, 5)),
        ((2, 17, 70, 150), (9, 2, 6)),
        ((129, 50, 60), (8, 3, 2)),
        ((3, 130, 70), (2, 22, 20)),
        ((2, 190, 230), (2, 33, 31)),
        ((130, 50, 50), (128, 1, 2)),
        ((130, 50, 50), (129, 1, 2)),
        ((3, 9, 20, 30), (2, 3, 4, 5)),
    ],
    ids=str,
)
def test_transforms_of_planes_in_tiles(service, rng, shape, taps):
    x, mask = floats(rng, *shape), floats(rng, *taps)
    how = any_how(rng, x, mask, range(-len(taps), 0))
    result = service.apply(x, **step(mask, algorithm="fft", **how))
    expected = reference(x, mask, **how)
    assert_right(result, x, mask, "fft", expected, **how)
    assert_norm_close(result, expected, {32: 1e-6}, how)


@pytest.mark.parametrize("boundary", list(PADS))
def test_what_is_loud_or_not_finite_in_tiles_of_planes(service, rng, boundary):
    x, mask = floats(rng, 4, 5, 60, 130), floats(rng, 2, 3, 4)
    x[0] = sprinkle(rng, x[0], NOT_FINITE, 0.001)
    # Its transforms overflow, but no output does.
    x[1] = np.abs(x[1]) * 1e36
    x[2] *= 1e20
    result = service.apply(x, **step(mask, algorithm="fft", boundary=boundary))
    for volume, own in zip(x, result, strict=True):
        assert_right(own, volume, mask, "fft", boundary=boundary)


def test_a_constant_that_no_window_has_adds_no_error(service, rng):
    x, mask = floats(rng, 5, 70, 130), floats(rng, 2, 3, 4)
    result = service.apply(x, **step(mask, mode="valid", constant=1e20, algorithm="fft"))
    assert_right(result, x, mask, mode="valid")


@pytest.mark.parametrize("channels", [2, 3, 4, 8, 9, 16, 17, 33])
def test_interleaved_channels(service, rng, named, channels):
    x, mask = floats(rng, 4, 5, 21, channels), floats(rng, 2, 3, 4)
    check(service, named, x, mask, **any_how(rng, x, mask, [0, 1, 2]))


@pytest.mark.parametrize("taps", [31, 300, 2047, 2048, 2049])
def test_long_complex_masks(service, rng, named, taps):
    x, mask = random_array(rng, "complex64", 5000), random_array(rng, "complex64", taps)
    how = any_how(rng, x, mask, [0])
    expected = reference(x, mask, **how)
    for name in {"auto", "fft"} & {"auto", *named}:
        result = service.apply(x, **step(mask, algorithm=name, **how))
        assert_right(result, x, mask, name, expected, **how)
        assert_norm_close(result, expected, {32: 1e-6}, name)


@pytest.mark.parametrize("boundary", list(PADS))
def test_masks_far_longer_than_the_input(service, rng, named, boundary):
    for shape, mode in product([(1, 1, 1), (2, 3, 1), (3, 2, 2)], ["same", "full"]):
        check(
            service, named, floats(rng, *shape), floats(rng, 7, 8, 7), boundary=boundary, mode=mode
        )


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64"])
@pytest.mark.parametrize("skip_zeros", [False, True])
def test_nan_and_infinity_touch_only_their_windows(service, rng, named, skip_zeros, dtype):
    for taps in [(3, 3, 3), (2, 4, 5)]:
        x = random_array(rng, dtype, (2, 10, 12, 35))
        x[1] = sprinkle(rng, x[1], NOT_FINITE, 0.004)
        mask = sprinkle(rng, random_array(rng, dtype, taps), [0, -0.0], 0.4)
        check(service, named, x, mask, skip_zeros=skip_zeros, **any_how(rng, x, mask, [1, 2, 3]))


@pytest.mark.parametrize("skip_zeros", [False, True])
def test_nan_under_a_long_complex_mask(service, rng, named, skip_zeros):
    x, mask = random_array(rng, "complex64", (2, 2500)), random_array(rng, "complex64", 100)
    x[1, [0, 700, 1800]], mask[::3] = NOT_FINITE, 0
    check(service, named, x, mask, skip_zeros=skip_zeros)


@pytest.mark.parametrize("count", [1, 2])
def test_zeros_are_skipped_in_signals_and_images(service, rng, named, count):
    for _ in range(10):
        x, mask, how = random_case(rng, count, "float32", "float32")
        mask.flat[rng.integers(mask.size)] = 0
        check(service, named, sprinkle(rng, x, NOT_FINITE, 0.05), mask, skip_zeros=True, **how)


def test_a_mask_of_zeros_that_are_skipped_gives_zeros(service):
    x, mask = np.full((3, 4, 5), np.nan), np.zeros((2, 2, 2))
    assert_same(service.apply(x, **step(mask, skip_zeros=True)), np.zeros(x.shape))


def test_a_real_mask_keeps_the_parts_apart(service, rng):
    x, mask = random_array(rng, "complex64", (9, 40)), floats(rng, 3, 4)
    x.real[4, 20] = np.inf
    result = service.apply(x, **step(mask))
    for part in [np.real, np.imag]:
        assert_right(part(result), part(x), mask)


@pytest.mark.parametrize(("dtype", "bound"), [("float32", 1e-6), ("float64", 1e-14)])
@pytest.mark.parametrize("taps", [(7, 9, 7), (10, 10, 10)])
def test_relative_error_on_random_data(service, rng, named, taps, dtype, bound):
    x, mask = random_array(rng, dtype, (12, 14, 16)), random_array(rng, dtype, taps)
    exact = reference(x, mask)
    for name in filter(lambda name: serves(name, x, mask), named):
        error = service.apply(x, **step(mask, algorithm=name)) - exact
        assert np.linalg.norm(error) < bound * np.linalg.norm(exact), name


@pytest.mark.parametrize("taps", [(7, 9, 7), (3, 30, 7), (12, 12, 12)])
def test_the_error_bound_holds_where_every_addition_rounds_away(service, named, taps):
    x, mask = np.ones(np.add(taps, 2), np.float32), np.full(taps, 2**-24, np.float32)
    mask.flat[0] = 1
    for name, correlate in product(named, [False, True]):
        if serves(name, x, mask):
            how = step(mask, mode="valid", correlate=correlate, algorithm=name)
            assert np.abs(service.apply(x, **how) - mask.sum(dtype=np.float64)).max() < 1e-5, name


def test_a_loud_volume_does_not_leak_into_a_quiet_one(service, rng, named):
    x, mask = floats(rng, 2, 5, 6, 7), floats(rng, 3, 3, 3)
    x[0] *= 1e20
    for name in named:
        assert_right(service.apply(x, **step(mask, algorithm=name))[1], x[1], mask, name)


def test_the_same_request_gives_the_same_bits(service, rng, named):
    x, mask = floats(rng, 9, 20, 40), floats(rng, 3, 4, 5)
    for name in named:
        assert_right(run_repeatedly(service, x, step(mask, algorithm=name)), x, mask, name)


def test_second_mask_is_two_factors(service, rng):
    x, (first, second) = floats(rng, 20, 30), floats(rng, 2, 4)
    pair = service.apply(x, **step(first, second_mask=pack(second), origins=[1, -1]))
    assert_same_bits(pair, service.apply(x, **step(factors=[first, second], origins=[1, -1])))


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_a_length_that_depends_on_the_data(service, rng, named, axis):
    for name in ["auto", *named]:
        x, mask = floats(rng, 6, 7, 8), floats(rng, 3, 4, 3)
        how = any_how(rng, x, mask, [0, 1, 2])
        result = run_after_filter(service, rng, x, step(mask, algorithm=name, **how), axis)
        assert_right(result, x, mask, name, **how)


@pytest.mark.parametrize("axis", [0, 2])
def test_a_length_that_depends_on_the_data_with_planes_in_tiles(service, rng, axis):
    x, mask = floats(rng, 6, 60, 70), floats(rng, 3, 4, 3)
    assert_right(run_after_filter(service, rng, x, step(mask, algorithm="fft"), axis), x, mask)


def test_empty_inputs(service, named):
    mask = np.ones((3, 1, 3), np.float32)
    for name in ["auto", *named]:
        for shape, mode, expected in [
            ((0, 4, 5), "same", np.zeros((0, 4, 5))),
            ((4, 5, 0), "causal", np.zeros((4, 5, 0))),
            ((0, 2, 2, 2), "full", np.zeros((0, 4, 2, 4))),
            ((1, 2, 0), "full", np.full((3, 2, 2), 18)),
        ]:
            how = step(mask, mode=mode, constant=2, algorithm=name)
            result = service.apply(np.zeros(shape, np.float32), **how)
            np.testing.assert_allclose(result, np.float32(expected), 1e-6, strict=True)


@pytest.mark.large
@pytest.mark.parametrize(
    ("dtype", "shape", "taps", "axes"),
    [
        ("float32", (90, 120, 130), (3, 3, 3), [0, 1, 2]),
        ("float32", (3, 50, 60, 70, 2), (4, 2, 3), [3, 1, 2]),
        ("complex64", (700_001,), (20,), [0]),
    ],
)
def test_large_inputs_that_arrive_in_pieces(service, rng, named, dtype, shape, taps, axes):
    x, mask = random_array(rng, dtype, shape), random_array(rng, dtype, taps)
    for boundary in ["reflect", "wrap"]:
        how = any_how(rng, x, mask, axes) | {"boundary": boundary, "constant": 0}
        expected = reference(x, mask, **how)
        for name in filter(lambda name: serves(name, x, mask, **how), named):
            result = run_in_pieces(service, x, step(mask, algorithm=name, **how))
            assert_right(result, x, mask, name, expected, **how)


def test_a_named_algorithm_is_reported(service, rng, named):
    for name in named:
        how = step(floats(rng, 3, 3, 3), algorithm=name)
        assert service.run({"x": floats(rng, 4, 5, 6)}, how).algorithm == name


@pytest.mark.large
def test_the_algorithm_for_a_large_volume(service, rng, backend):
    x = floats(rng, 100, 110, 120)
    tuned = {"cpu": "direct", "cuda": "register"}[backend]
    for taps, expected in [(3, tuned), (25, "fft")]:
        mask = floats(rng, taps, taps, taps)
        reply = service.run({"x": x}, step(mask))
        assert reply.algorithm == expected
        exact = scipy.signal.fftconvolve(in_double(x), in_double(mask), "same")
        assert_norm_close(reply.result, exact, {32: 1e-6})


@pytest.mark.parametrize(
    ("name", "dtype", "taps"),
    [
        ("fft", "int32", (3, 3, 3)),
        ("register", "float64", (3, 3, 3)),
        ("register", "float32", (4, 3, 3)),
        ("register", "float32", (3, 3, 9)),
        ("register", "float32", (3, 10, 3)),
        ("texture", "float32", (3, 3, 3)),
    ],
)
def test_an_algorithm_that_does_not_serve_is_refused(service, name, dtype, taps):
    with refused_for("unsupported-algorithm", name):
        service.apply(np.ones((4, 4, 4), dtype), **step(np.ones(taps, dtype), algorithm=name))


CUBE, LINE = np.ones((2, 2, 2), np.int32), np.ones(2, np.int32)


@pytest.mark.parametrize(
    ("shape", "how", "words"),
    [
        ((4, 4), {"mask": CUBE}, "mask is 3-D"),
        ((4, 4, 4), {"mask": CUBE[:, :0]}, "mask is empty"),
        ((4, 4, 4), {"mask": CUBE, "axes": [0, 1]}, "axes names 2"),
        ((4, 4, 4), {"mask": CUBE, "axes": [0, 2, -1]}, "twice"),
        ((4, 4, 4), {"mask": CUBE, "axes": [0, 1, 3]}, "axis is 3"),
        ((4, 1, 4), {"mask": CUBE, "mode": "valid"}, "mask has 2 taps but the input has 1"),
        ((4, 0, 4), {"mask": CUBE, "mode": "full", "boundary": "wrap"}, "only boundary zero"),
        ((4, 4, 4), {"mask": CUBE, "origins": [0, 0]}, "origins has 2 entries"),
        ((4, 4, 4), {"mask": CUBE, "origins": [1], "mode": "full"}, "mode same"),
        ((4, 4, 4), {"mask": CUBE, "constant": 1, "boundary": "wrap"}, "boundary zero"),
        ((4, 4, 4), {"mask": CUBE, "constant": 0.5}, "constant is 0.5"),
        ((4,), {"mask": LINE, "constant": np.nan}, "constant is nan"),
        ((4,), {}, "mask"),
        ((4,), {"mask": LINE, "factors": [LINE]}, "factors"),
        ((4, 4), {"factors": [LINE], "second_mask": pack(LINE)}, "factors"),
        ((4, 4), {"factors": [LINE] * 3}, "3-D"),
        ((4, 4, 4), {"factors": [LINE, CUBE]}, "1 axis"),
        ((4, 4, 4), {"factors": [LINE, LINE[:0]]}, "empty"),
        ((4, 4, 4), {"factors": [LINE] * 3, "axes": [0, 1]}, "axes names 2"),
        ((4, 4, 4), {"factors": [LINE] * 3, "origins": [0, 0]}, "origins has 2 entries"),
    ],
)
def test_refusals(service, shape, how, words):
    with refused(words):
        service.apply(np.ones(shape, np.int32), **step(**how))
