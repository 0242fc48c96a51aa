"""gpulane.ndimage against SciPy, on random types, shapes, windows, modes and origins."""

import numpy as np
import pytest

from gpulane import ndimage
from tests.harness.data import pick, random_array
from tests.scipy.comparison import Operand, check

MODES = ["reflect", "constant", "nearest", "mirror", "wrap"]
REAL = ["uint8", "int16", "int32", "float32", "float64"]
ROUNDS = 20


def image(rng, dtypes=REAL):
    x = random_array(rng, pick(rng, dtypes), rng.integers(5, 10, rng.integers(1, 4)))
    return x // 4096 if x.dtype == "int32" else x


def some_axes(rng, x):
    return rng.permutation(x.ndim)[: rng.integers(1, x.ndim + 1)].tolist()


def extension(rng, axes=None):
    """With axes, there may be a mode for each."""
    several = axes and rng.integers(2)
    mode = [pick(rng, MODES) for _ in axes] if several else pick(rng, MODES)
    return {"mode": mode, "cval": pick(rng, [0, 3, 2.5])}


def origin_in(rng, sizes):
    return int(rng.integers(-(min(sizes) // 2), (min(sizes) + 1) // 2))


def footprint_of(rng, sizes):
    members = rng.random(sizes) < 0.6
    members.flat[rng.integers(members.size)] = True
    return members


@pytest.mark.parametrize("function", [ndimage.convolve, ndimage.correlate])
def test_weights_over_several_axes(gpu, rng, function):
    for _ in range(ROUNDS):
        x = image(rng, [*REAL, "complex64"])
        axes = some_axes(rng, x)
        sizes = rng.integers(1, 5, len(axes))
        # Quarters make exact sums, so that integers have to agree.
        weights = rng.integers(-8, 9, sizes) / pick(rng, [1, 4])
        weights = weights * pick(rng, [1, 1, 1 - 2j])
        how = extension(rng) | {"origin": origin_in(rng, sizes), "axes": axes}
        how["cval"] += 2j * (x.dtype.kind == "c") or 0
        check(gpu, function, Operand(x), pick(rng, [weights, Operand(weights)]), **how)


@pytest.mark.parametrize("function", [ndimage.convolve1d, ndimage.correlate1d])
def test_weights_along_one_axis(gpu, rng, function):
    for _ in range(ROUNDS):
        x, size = image(rng), rng.integers(1, 14)
        how = extension(rng) | {
            "origin": origin_in(rng, [size]),
            "output": pick(rng, [None, float]),
        }
        check(gpu, function, Operand(x), rng.integers(-8, 9, size) / 2, some_axes(rng, x)[0], **how)


def test_only_the_filters_of_several_axes_skip_zeros(gpu):
    x = np.array([1, np.nan, 1, 1, np.inf, 1])
    for function in [ndimage.correlate, ndimage.correlate1d]:
        check(gpu, function, Operand(x), [1, 0, 1])


def test_gaussians(gpu, rng):
    for _ in range(ROUNDS):
        x = image(rng, [*REAL, "complex128"])
        axes = some_axes(rng, x)
        sigma, order = rng.choice([0, 0.7, 2], len(axes)), rng.integers(0, 4, len(axes))
        how = extension(rng, axes) | {"axes": axes, "radius": pick(rng, [None, 2])}
        if x.dtype.kind in "iu":
            # A derivative would magnify what one pass is off by.
            check(gpu, ndimage.gaussian_filter, Operand(x), sigma, off_by=len(axes), **how)
        output = np.result_type(x, np.float32)
        check(gpu, ndimage.gaussian_filter, Operand(x), sigma, order, output, **how)
        check(gpu, ndimage.gaussian_filter1d, Operand(x), 1.5, axes[0], order[0], output)
        for function in [ndimage.gaussian_laplace, ndimage.gaussian_gradient_magnitude]:
            check(gpu, function, Operand(x), 1.2, output, truncate=3, **how)


def test_means_of_integers_are_exact(gpu, rng):
    for _ in range(ROUNDS):
        x = image(rng)
        axes = some_axes(rng, x)
        sizes = rng.integers(1, 7, len(axes)).tolist()
        how = extension(rng, axes) | {"origin": origin_in(rng, sizes), "axes": axes}
        check(gpu, ndimage.uniform_filter, Operand(x), sizes, **how)
        check(gpu, ndimage.uniform_filter1d, Operand(x), sizes[0], axes[0], **extension(rng))


def test_differences_wrap_as_scipys_do(gpu, rng):
    for _ in range(ROUNDS):
        x = image(rng)
        how = extension(rng, range(x.ndim))
        for function in [ndimage.sobel, ndimage.prewitt]:
            check(gpu, function, Operand(x), some_axes(rng, x)[0], **how)
        check(gpu, ndimage.laplace, Operand(x), **how)


def test_ranks(gpu, rng):
    for _ in range(ROUNDS):
        x = image(rng)
        axes = some_axes(rng, x)
        sizes = rng.integers(1, 5, len(axes)).tolist()
        window = pick(rng, [{"size": sizes}, {"footprint": footprint_of(rng, sizes)}])
        if x.ndim == 1:
            # SciPy's filter of one axis takes any footprint for a full one.
            window = {"size": sizes}
        how = extension(rng) | window | {"origin": origin_in(rng, sizes), "axes": axes}
        check(gpu, ndimage.median_filter, Operand(x), **how)
        check(gpu, ndimage.percentile_filter, Operand(x), rng.uniform(-100, 100), **how)
        check(gpu, ndimage.rank_filter, Operand(x), pick(rng, [0, -1]), **how)


@pytest.mark.parametrize("name", ["minimum_filter", "maximum_filter"])
def test_extremes(gpu, rng, name):
    for _ in range(ROUNDS):
        x = image(rng)
        axes = some_axes(rng, x)
        sizes = rng.integers(1, 12, len(axes)).tolist()
        how = extension(rng, axes) | {"origin": origin_in(rng, sizes), "axes": axes}
        check(gpu, getattr(ndimage, name), Operand(x), sizes, **how)
        check(gpu, getattr(ndimage, name + "1d"), Operand(x), sizes[0], axes[0], **extension(rng))


@pytest.mark.parametrize("cval", [-1, 300, np.inf])
def test_a_box_compares_with_a_constant_that_the_type_cannot_hold(gpu, rng, cval):
    function = ndimage.maximum_filter if cval < 0 else ndimage.minimum_filter
    check(gpu, function, Operand(random_array(rng, "uint8", (6, 7))), 3, mode="constant", cval=cval)


GREY = ["grey_erosion", "grey_dilation", "grey_opening", "grey_closing"]


@pytest.mark.parametrize("name", [*GREY, "white_tophat", "black_tophat", "morphological_gradient"])
def test_grey_morphology(gpu, rng, name):
    for _ in range(ROUNDS):
        x = image(rng)
        sizes = rng.integers(1, 4, x.ndim).tolist()
        members, heights = footprint_of(rng, sizes), rng.integers(-3, 4, sizes) / pick(rng, [1, 2])
        windows = [{"size": sizes}, {"footprint": members}, {"structure": heights}]
        window = pick(rng, [*windows, windows[1] | windows[2]])
        how = extension(rng) | window | {"origin": origin_in(rng, sizes)}
        check(gpu, getattr(ndimage, name), Operand(x), **how)


@pytest.mark.parametrize("name", ["erosion", "dilation", "opening", "closing"])
def test_binary_morphology(gpu, rng, name):
    for _ in range(ROUNDS):
        x = image(rng)
        x = x * (rng.random(x.shape) < pick(rng, [0.1, 0.9]))
        # With axes in another order, SciPy misplaces an even structure and can crash.
        axes = sorted(some_axes(rng, x))
        sizes = rng.integers(1, 4, len(axes))
        how = {"iterations": rng.integers(1, 4), "border_value": rng.integers(2), "axes": axes}
        if rng.integers(3):
            how |= {"structure": footprint_of(rng, sizes), "origin": origin_in(rng, sizes)}
        mask = pick(rng, [None, Operand(rng.random(x.shape) < 0.7)])
        check(
            gpu, getattr(ndimage, f"binary_{name}"), Operand(x), mask=mask, brute_force=True, **how
        )


@pytest.mark.parametrize("shape", [(), (0,), (3, 0), (1, 1)])
def test_arrays_of_no_axes_and_of_no_elements(gpu, shape):
    x = Operand(np.full(shape, 3.0))
    check(gpu, ndimage.correlate, x, np.full([2] * len(shape), 2.0))
    check(gpu, ndimage.gaussian_filter, x, 1)
    check(gpu, ndimage.median_filter, x, 3)
    check(gpu, ndimage.binary_dilation, x)


@pytest.mark.parametrize("function", [ndimage.minimum_filter, ndimage.maximum_filter])
def test_an_extreme_takes_a_box_past_the_limit_of_other_ranks(gpu, rng, function):
    check(gpu, function, Operand(random_array(rng, "float32", (4, 5, 6))), 257)


@pytest.mark.parametrize("function", [ndimage.minimum_filter, ndimage.grey_erosion])
def test_nan_wins_a_minimum(gpu, function):
    x = [1, 2, np.nan, 4, 5]
    np.testing.assert_array_equal(function(x, 3), [1, np.nan, np.nan, np.nan, 4])
    np.testing.assert_array_equal(function(x, footprint=[1, 0, 1]), [1, np.nan, 2, np.nan, 4])


def test_rounding_stays_within_a_large_window(gpu):
    x = np.zeros((400, 400), np.float32)
    x[20, 20] = 1e9
    assert not ndimage.convolve(x, np.eye(21) + 1)[40:].any()
    assert not ndimage.gaussian_filter(x, 16)[90:].any()
