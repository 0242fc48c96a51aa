"""Images of many pages."""

import numpy as np
import pytest
import scipy.ndimage
from PIL import Image, ImageSequence

from tests.harness.data import assert_same, random_array


def save(cli, pages):
    first, *others = map(Image.fromarray, pages)
    first.save(cli.folder / "in.tif", save_all=True, append_images=others)
    return "in.tif"


def load(cli):
    with Image.open(cli.folder / "out.tif") as image:
        return np.array([np.asarray(page) for page in ImageSequence.Iterator(image)])


def blurred(pages, axes):
    return scipy.ndimage.gaussian_filter(pages.astype(float), 1.5, axes=axes)


@pytest.mark.parametrize(
    ("dtype", "shape"), [("uint16", (3, 40, 4)), ("float32", (5, 9, 30)), ("uint8", (2, 20, 30, 3))]
)
def test_each_page_is_filtered_alone(cli, rng, dtype, shape):
    pages = random_array(rng, dtype, shape)
    cli("convolve", save(cli, pages), "--mask", "gaussian:1.5", "-o", "out.tif")
    assert load(cli).dtype == dtype
    rounding = 1e-5 if dtype == "float32" else 0.52
    np.testing.assert_allclose(load(cli), blurred(pages, (1, 2)), rtol=0, atol=rounding)


def test_alpha_is_left_alone(cli, rng):
    pages = random_array(rng, "uint8", (3, 10, 12, 4))
    cli("convolve", save(cli, pages), "--mask", "box:3", "--mode", "valid", "-o", "out.tif")
    assert_same(load(cli)[..., 3], pages[:, 1:-1, 1:-1, 3])


@pytest.mark.parametrize("first", ["reduce --op max --axis 0", "gather 2 --axis 0"])
def test_a_projection_or_a_page_is_still_an_image(cli, rng, first):
    pages = random_array(rng, "uint8", (4, 20, 30, 3))
    cli("run", save(cli, pages), f"{first} | convolve --mask gaussian:1.5", "-o", "out.tif")
    image = pages.max(0) if "max" in first else pages[2]
    np.testing.assert_allclose(load(cli), [blurred(image, (0, 1))], rtol=0, atol=0.501)


def test_dtype_sets_the_depth_that_is_written(cli, rng):
    pages = random_array(rng, "uint16", (2, 5, 6))
    cli("run", save(cli, pages), "negate", "--dtype", "float32", "-o", "out.tif")
    assert_same(load(cli), -np.float32(pages))
