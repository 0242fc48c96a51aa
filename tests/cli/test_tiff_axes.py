"""The axes that ImageJ, OME and tifffile give a TIFF's pages."""

import numpy as np
import pytest
import scipy.ndimage
import tifffile

from tests.harness.data import assert_same, random_array

KINDS = pytest.mark.parametrize("kind", ["imagej", "ome", "shaped"])


def save(cli, pixels, kind, axes, **options):
    metadata = {"axes": axes}
    options |= {kind: True, "photometric": "minisblack"}
    tifffile.imwrite(cli.folder / "in.tif", pixels, metadata=metadata, **options)
    return "in.tif"


def load(cli):
    with tifffile.TiffFile(cli.folder / "out.tif") as file:
        return file.series[0].axes, file.asarray()


@pytest.mark.parametrize("byteorder", "<>")
@pytest.mark.parametrize("kind", ["imagej", "shaped"])
def test_a_stack_with_one_directory_is_read_whole(offline, rng, kind, byteorder):
    pixels = random_array(rng, "uint16", (5, 4, 6))
    save(offline, pixels, kind, "ZYX", truncate=True, byteorder=byteorder)
    assert_same(offline.array("convert", "in.tif"), pixels)
    assert_same(offline.array("convert", "in.tif", "--page", 4), pixels[3])
    assert offline("convert", "in.tif", "-o", "out.tif").stderr == ""
    assert_same(load(offline)[1], pixels)
    offline.file("in.tif", (offline.folder / "in.tif").read_bytes()[:-60])
    assert "5 pages, but it holds only 3" in offline.refusal("convert", "in.tif")


@KINDS
@pytest.mark.parametrize("name", "tzcyx")
def test_an_axis_is_picked_by_its_name(cli, rng, kind, name):
    pixels = random_array(rng, "uint16", (4, 3, 2, 5, 6))
    source = save(cli, pixels, kind, "TZCYX")
    expected = pixels.max("tzcyx".index(name))
    result = cli.array("reduce", source, "--op", "max", "--axis", name)
    assert_same(result if name in "tzc" else result.reshape(expected.shape), expected)
    if name in "tzc":
        assert cli("reduce", source, "--op", "max", "--axis", name, "-o", "out.tif").stderr == ""
        axes, written = load(cli)
        assert axes == "TZCYX".replace(name.upper(), "")
        assert_same(written, expected)


def test_omes_order_of_axes_is_followed(cli, rng):
    pixels = random_array(rng, "uint8", (2, 3, 5, 6))
    source = save(cli, pixels, "ome", "CZYX")
    assert_same(cli.array("reduce", source, "--op", "max", "--axis", "z"), pixels.max(1))


@KINDS
def test_a_number_for_merged_pages_warns(cli, rng, kind):
    pixels = random_array(rng, "uint16", (3, 2, 5, 6))
    source = save(cli, pixels, kind, "ZCYX")
    said = cli("reduce", source, "--op", "max", "--axis", 0, "-o", "x.npy").stderr
    assert "merges 3 z by 2 c" in said
    assert_same(np.load(cli.folder / "x.npy"), pixels.max((0, 1)))
    assert cli("reduce", source, "--op", "max", "--axis", 1, "-o", "x.npy").stderr == ""


def test_names_hold_through_a_chain(cli, rng):
    pixels = random_array(rng, "float32", (3, 2, 9, 8))
    source = save(cli, pixels, "imagej", "ZCYX")
    chain = "reduce --op max --axis z | convolve --mask gaussian:1 | gather 1 --axis c"
    expected = scipy.ndimage.gaussian_filter(pixels.max(0)[1], 1)
    np.testing.assert_allclose(cli.array("run", source, chain), expected, atol=1e-5)
    volume = cli.array("convolve", source, "--mask", "gaussian:1", "--axis", "z,y,x")
    expected = scipy.ndimage.gaussian_filter(pixels, 1, axes=(0, 2, 3))
    np.testing.assert_allclose(volume, expected, atol=1e-5)


def test_refusals(cli, rng):
    source = save(cli, random_array(rng, "uint8", (3, 2, 5, 6)), "imagej", "ZCYX")
    assert "are z, c, y, x" in cli.refusal("reduce", source, "--op", "max", "--axis", "t")
    assert "name this one too" in cli.refusal("run", source, "reverse --axis z | sort --axis 1")
    array = cli.file("x.npy", np.ones((2, 2)))
    assert "no names" in cli.refusal("reduce", array, "--op", "max", "--axis", "z")


@KINDS
@pytest.mark.parametrize(("axes", "shape"), [("TZCYX", (2, 5, 3, 4, 6)), ("CYX", (3, 4, 6))])
def test_a_column_of_a_hyperstack_is_a_channel(offline, rng, kind, axes, shape):
    pixels = random_array(rng, "uint16", shape)
    offline("convert", save(offline, pixels, kind, axes), "--column", 2, "-o", "out.tif")
    assert_same(load(offline)[1], pixels[..., 1, :, :])


def test_planes_that_are_stored_as_colours_get_a_warning(cli, rng):
    pixels = random_array(rng, "uint16", (3, 6, 7))
    tifffile.imwrite(cli.folder / "in.tif", pixels, photometric="rgb", planarconfig="separate")
    done = cli("reduce", "in.tif", "--op", "max", "--axis", "c", "-o", "max.npy")
    assert "--axis c runs over them" in done.stderr
    assert_same(np.load(cli.folder / "max.npy"), pixels.max(0))
