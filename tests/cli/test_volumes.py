"""Filtering a TIFF stack in 3-D, and page by page."""

import numpy as np
import pytest
import scipy.ndimage
import scipy.signal
import tifffile

from tests.harness.data import assert_same, random_array

MASK = np.arange(27, dtype=np.float32).reshape(3, 3, 3) / 351


def save(cli, pixels, axes="ZYX", **options):
    metadata = {"axes": axes, "spacing": 2.5, "unit": "um"}
    tifffile.imwrite(cli.folder / "in.tif", pixels, imagej=True, metadata=metadata, **options)
    return "in.tif"


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ("median-filter --size 3", lambda x: scipy.ndimage.median_filter(x, (1, 3, 3))),
        ("median-filter --size 3,5", lambda x: scipy.ndimage.median_filter(x, (1, 3, 5))),
        ("median-filter --size 3,5,2", lambda x: scipy.ndimage.median_filter(x, (3, 5, 2))),
        ("min-filter --size 3 --axis 0,1,2", lambda x: scipy.ndimage.minimum_filter(x, 3)),
        ("max-filter --size 3 --axis z", lambda x: scipy.ndimage.maximum_filter1d(x, 3, 0)),
        (
            "max-filter --footprint ball:1",
            lambda x: scipy.ndimage.grey_dilation(
                x, footprint=scipy.ndimage.generate_binary_structure(3, 1)
            ),
        ),
        ("convolve --mask gaussian:1,2", lambda x: scipy.ndimage.gaussian_filter(x, (0, 1, 2))),
        ("convolve --mask gaussian:1,2,2", lambda x: scipy.ndimage.gaussian_filter(x, (1, 2, 2))),
        ("convolve --mask gaussian:1 --axis 0,1,2", lambda x: scipy.ndimage.gaussian_filter(x, 1)),
        ("convolve --mask mask.npy", lambda x: scipy.ndimage.convolve(x, MASK)),
    ],
)
def test_a_stack(cli, rng, step, expected):
    stack = random_array(rng, "uint16", (6, 20, 24))
    cli.file("mask.npy", MASK)
    assert cli("run", save(cli, stack), step, "-o", "out.tif").stderr == ""
    with tifffile.TiffFile(cli.folder / "out.tif") as file:
        assert (file.series[0].axes, file.imagej_metadata["spacing"]) == ("ZYX", 2.5)
        result = file.asarray()
    assert result.dtype == np.uint16
    np.testing.assert_allclose(result, expected(stack.astype(float)), rtol=0, atol=0.53)


def test_the_colours_of_a_volume_stay_apart(cli, rng):
    stack = random_array(rng, "uint8", (5, 9, 8, 3))
    result = cli.array("median-filter", save(cli, stack, "ZYXS"), "--size", "3,3,3")
    assert_same(result, scipy.ndimage.median_filter(stack, (3, 3, 3, 1)))


def test_a_hyperstack_needs_its_axes_named(cli, rng):
    stack = random_array(rng, "uint8", (5, 2, 9, 8))
    command = "median-filter", save(cli, stack, "ZCYX"), "--size", "3,3,3"
    assert "--axis z,y,x" in cli.refusal(*command)
    result = cli.array(*command, "--axis", "z,y,x")
    assert_same(result, scipy.ndimage.median_filter(stack, (3, 1, 3, 3)))


def test_a_resampled_stack_loses_the_spacing_that_changed(cli, rng):
    source = save(cli, random_array(rng, "float32", (6, 8, 10)), resolution=(4, 4))
    for flags, shape, spacing, resolution in [
        (["--axis", "z"], (12, 8, 10), None, (4, 4)),
        ([], (6, 16, 20), 2.5, (1, 1)),
    ]:
        said = cli("resample", source, "--up", 2, *flags, "-o", "out.tif").stderr
        with tifffile.TiffFile(cli.folder / "out.tif") as file:
            assert file.series[0].shape == shape
            assert file.imagej_metadata.get("spacing") == spacing, said
            assert file.pages[0].resolution == resolution
            assert ("resolution" in said) == (resolution != (4, 4))
