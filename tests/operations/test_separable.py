"""A 2-D mask that is found to be the product of a column and a row."""

import numpy as np
import pytest

from tests.harness.calls import refused
from tests.harness.convolution import assert_close, check, floats, random_how, reference
from tests.harness.convolve_step import step
from tests.harness.data import assert_same_bits, pick, random_array, sprinkle
from tests.harness.service import pack


def outer(rng, rows, columns, dtype="float32"):
    return np.outer(random_array(rng, dtype, rows), random_array(rng, dtype, columns))


@pytest.mark.parametrize("dtype", ["float32", "float64", "uint8"])
def test_any_axes_modes_and_boundaries(service, rng, dtype):
    for _ in range(30):
        shape = [pick(rng, [1, 2, 3, 30]) for _ in range(rng.integers(2, 5))]
        axes = rng.permutation(len(shape))[:2]
        x = random_array(rng, dtype, shape)
        mask = outer(rng, *rng.integers(1, 9, 2), np.result_type(dtype, np.float32).name)
        check(service, "separable", x, mask, **random_how(rng, x, mask, axes))


def test_any_chunking_gives_the_same_bits(service, rng):
    x, mask = floats(rng, 3, 200, 2, 40), outer(rng, 9, 4)
    whole = check(service, "separable", x, mask, axes=[1, 3], boundary="mirror").result
    how = step(boundary="mirror", mask=pack(mask), axes=[1, 3], algorithm="separable")
    assert_same_bits(service.run_stream({"x": x}, how, chunk=5001).result, whole)


def test_nan_and_infinity_touch_only_their_windows(service, rng):
    x = sprinkle(rng, floats(rng, 60, 140), [np.nan, np.inf, -np.inf], 0.01)
    check(service, "separable", x, np.outer([1, 2, 1], [-1, 0, 1, 3]).astype(np.float32))


def test_large_values_do_not_overflow_between_the_passes(service):
    x, mask = np.full((60, 60), 3e38, np.float32), np.full((40, 2), 1 / 128, np.float32)
    result = service.apply(x, **step("valid", mask=pack(mask), algorithm="separable"))
    np.testing.assert_allclose(result, 3e38 * 80 / 128, rtol=1e-6)


def test_the_error_bound_holds_where_every_addition_rounds_away(service):
    down, across = np.full(125, 2**-24, np.float32), np.full(31, 2**-24, np.float32)
    down[0] = across[0] = 1
    mask = np.outer(down, across)
    how = step("valid", mask=pack(mask), correlate=True, algorithm="separable")
    result = service.apply(np.ones((130, 40), np.float32), **how)
    assert np.abs(result - mask.sum(dtype=np.float64)).max() < 1e-5


@pytest.mark.large
@pytest.mark.gpu_only
def test_auto_keeps_many_tiny_images_in_one_pass(service, rng):
    reply = check(service, "auto", floats(rng, 50_000, 8, 8), np.ones((3, 3), np.float32))
    assert reply.algorithm == "register"


def test_empty_inputs(service):
    how = step("full", mask=pack(np.ones((2, 3))), algorithm="separable")
    assert service.apply(np.zeros((1, 0)), **how).tolist() == [[0, 0], [0, 0]]
    assert service.apply(np.zeros((0, 1)), **how).tolist() == [[0, 0, 0]]


@pytest.mark.large
def test_auto_finds_a_gaussian_and_nothing_that_is_only_near_one(service, rng):
    x, squares = floats(rng, 1500, 2000), np.arange(-31, 32) ** 2
    gaussian = np.exp(-np.add.outer(squares, squares) / 128).astype(np.float32)
    assert check(service, "auto", x, gaussian).algorithm == "separable"
    gaussian[30, 29] *= 1.0001
    reply = service.run({"x": x, "mask": gaussian}, step())
    assert reply.algorithm == "fft"
    assert_close(reply.result, reference(x, gaussian), x, gaussian)


@pytest.mark.parametrize(
    ("dtype", "mask", "words"),
    [
        ("float32", np.float32([[1, 2], [3, 4]]), "product of a column and a row"),
        ("float32", np.float32([[1, 1e-20], [1e-20, 0]]), "product of a column and a row"),
        ("float32", np.float32([[0, np.nan]]), "product of a column and a row"),
        ("float32", np.float32([[1, np.inf]]), "product of a column and a row"),
        ("float32", np.pad(np.float32([[1]]), 31, constant_values=3.8e-9), "product of a column"),
        ("float32", np.ones((140, 17), np.float32), "156 rows and columns"),
        ("float32", np.float32([1, 2]), "one 2-D mask"),
        ("float32", np.ones((65, 65), np.float32), "16 KiB"),
        ("uint8", np.ones((3, 3), np.uint8), "needs floats"),
    ],
)
def test_refusals(service, dtype, mask, words):
    with refused("algorithm separable", words):
        service.apply(np.ones((4, 4), dtype), **step(mask=pack(mask), algorithm="separable"))
