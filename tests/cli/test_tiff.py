import subprocess

import numpy as np
import pytest
import tifffile
from PIL import Image

from tests.harness.data import assert_same, assert_same_bits, random_array

GREY = {"photometric": "minisblack"}


def save(cli, pixels, **options):
    tifffile.imwrite(cli.folder / "in.tif", pixels, **options)
    return "in.tif"


@pytest.mark.parametrize(
    "dtype", ["uint8", "int8", "uint16", "int16", "uint32", "int64", "float32", "float64"]
)
def test_any_type_comes_back_as_it_was(offline, rng, dtype):
    for shape, options in [((9, 7), {}), ((9, 7, 3), {"photometric": "rgb"}), ((3, 9, 4), GREY)]:
        pixels = random_array(rng, dtype, shape)
        assert_same_bits(offline.array("convert", save(offline, pixels, **options)), pixels)
        assert offline("convert", "in.tif", "-o", "out.tiff").stderr == ""
        assert_same_bits(tifffile.imread(offline.folder / "out.tiff"), pixels)


@pytest.mark.parametrize(
    "options",
    [
        {"byteorder": ">"},
        {"bigtiff": True},
        {"rowsperstrip": 4},
        {"tile": (16, 32)},
        {"compression": "zlib", "predictor": True},
        {"compression": "lzma", "tile": (16, 16), "byteorder": ">"},
    ],
    ids=str,
)
def test_any_layout(offline, rng, options):
    pixels = random_array(rng, "uint16", (2, 21, 37, 3))
    source = save(offline, pixels, photometric="rgb", **options)
    assert_same(offline.array("convert", source), pixels)
    planes = np.moveaxis(pixels, 3, 1)
    save(offline, planes, photometric="rgb", planarconfig="separate", **options)
    assert_same(offline.array("convert", source), pixels)


@pytest.mark.parametrize("compression", ["lzw:2", "lzw:3", "packbits", "zstd"])
def test_libtiffs_compressions(offline, rng, compression):
    pixels = random_array(rng, "float32", (21, 37))
    command = ["tiffcp", "-c", compression, save(offline, pixels), "packed.tif"]
    subprocess.run(command, cwd=offline.folder, check=True)
    assert_same(offline.array("convert", "packed.tif"), pixels)


@pytest.mark.parametrize(
    ("mode", "compression", "read_as"),
    [("P", "raw", "RGB"), ("1", "group4", "L"), ("RGB", "jpeg", "RGB"), ("YCbCr", "jpeg", "RGB")],
)
def test_palettes_faxes_and_jpeg_inside(offline, rng, mode, compression, read_as):
    image = Image.fromarray(random_array(rng, "uint8", (24, 37, 3))).convert(mode)
    image.save(offline.folder / "in.tif", compression=compression)
    expected = np.asarray(Image.open(offline.folder / "in.tif").convert(read_as))
    assert_same(offline.array("convert", "in.tif"), expected)


def test_halves_are_widened_and_a_negative_is_turned(offline, rng):
    halves = random_array(rng, "float16", (5, 6))
    assert_same(offline.array("convert", save(offline, halves)), np.float32(halves))
    levels = random_array(rng, "uint16", (5, 6))
    assert_same(offline.array("convert", save(offline, levels, photometric="miniswhite")), ~levels)


def test_resolution_and_imagejs_axes_are_kept(offline, rng):
    pixels = random_array(rng, "uint16", (3, 2, 9, 7))
    metadata = {"axes": "ZCYX", "unit": "um"}
    save(offline, pixels, imagej=True, resolution=(2.5, 4), metadata=metadata)
    offline("convert", "in.tif", "-o", "out.tif")
    with tifffile.TiffFile(offline.folder / "out.tif") as written:
        assert_same(written.asarray(), pixels)
        assert (written.imagej_metadata["unit"], written.pages[0].resolution) == ("um", (2.5, 4))


def test_pages_that_differ_are_picked_and_thumbnails_skipped(offline):
    with tifffile.TiffWriter(offline.folder / "in.tif") as file:
        file.write(np.zeros((1, 1), np.uint8), subfiletype=1)
        file.write(np.ones((4, 5), np.uint8))
        file.write(np.full((2, 3), 2, np.uint8))
    assert "page 2 is uint8[2, 3]" in offline.refusal("convert", "in.tif")
    assert offline("convert", "in.tif", "--page", 2).stdout == "2,2,2\n2,2,2\n"
    assert "its last is 2" in offline.refusal("convert", "in.tif", "--page", 3)


def test_an_array_becomes_a_stack_and_fractions_are_said_to_be_black(offline, rng):
    x = rng.random((3, 5, 6))
    offline("convert", offline.file("x.npy", x), "-o", "x.tif", "--normalize")
    np.testing.assert_allclose(tifffile.imread(offline.folder / "x.tif"), (x - x.min()) / np.ptp(x))
    assert "only a TIFF holds several pages" in offline.refusal("convert", "x.tif", "-o", "x.png")
    assert "between 0 and 1" in offline("convert", "x.tif", "--page", 1, "-o", "x.png").stderr


def test_any_truncation_is_refused_or_harmless(offline, rng):
    pixels = random_array(rng, "uint16", (3, 9, 7))
    for options in [{}, {"compression": "zlib"}]:
        whole = (offline.folder / save(offline, pixels, **GREY, **options)).read_bytes()
        for size in range(5, len(whole), 23):
            with offline.start("convert", "-", "-o", "x.npy") as process:
                said = process.communicate(whole[:size], timeout=60)[1]
            if process.returncode == 0:
                assert_same(np.load(offline.folder / "x.npy"), pixels, size)
            else:
                assert (process.returncode, b"cut short" in said) == (2, True), said


def test_refusals(offline):
    for pixels, options, words in [
        (np.zeros((2, 2), np.complex64), {}, "complex"),
        (np.zeros((2, 2, 4), np.uint8), {"photometric": "separated"}, "CMYK"),
    ]:
        assert words in offline.refusal("convert", save(offline, pixels, **options))
    save(offline, np.zeros((2000, 2000), np.uint8), compression="zlib")
    assert "--max-unpacked" in offline.refusal("convert", "in.tif", "--max-unpacked", "1MiB")
    with tifffile.TiffFile(offline.folder / "in.tif", mode="r+") as file:
        file.pages[0].tags["ImageWidth"].overwrite(2_000_000_000)
    assert "more pixels than the file can hold" in offline.refusal("convert", "in.tif")
