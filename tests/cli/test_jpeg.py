import io
import subprocess

import numpy as np
import pytest
import scipy.ndimage
from PIL import Image, ImageCms

from tests.harness.data import assert_same, random_array

ORIENTATION = 0x0112


@pytest.fixture
def photo(rng):
    return scipy.ndimage.gaussian_filter(random_array(rng, "uint8", (45, 67, 3)), 2, axes=(0, 1))


def jpeg(pixels, mode=None, **options):
    file = io.BytesIO()
    Image.fromarray(pixels).convert(mode).save(file, "JPEG", **options)
    return file.getvalue()


@pytest.mark.parametrize(
    "options",
    [{}, {"mode": "L"}, {"progressive": True}, {"subsampling": 0}, {"restart_marker_rows": 1}],
    ids=str,
)
def test_reads_as_pillow_does(offline, photo, options):
    content = jpeg(photo, **options)
    expected = np.asarray(Image.open(io.BytesIO(content)))
    assert_same(offline.array("convert", offline.file("x.jpg", content)), expected)
    # Phones append a video or a second image.
    assert_same(offline.array("convert", "-", stdin=content + jpeg(photo[:8])), expected)


@pytest.mark.parametrize("marker", [0xE0, 0xE1, 0xDB, 0xC0, 0xC4, 0xDA, 0xD9], ids=hex)
def test_fill_bytes_may_stand_before_any_marker(offline, photo, marker):
    exif = Image.Exif()
    exif[ORIENTATION] = 3
    content = jpeg(photo, exif=exif)
    at = content.index(bytes([0xFF, marker]))
    offline.file("x.jpg", content[:at] + b"\xff" * 3 + content[at:])
    assert "turned or mirrored" in offline("convert", "x.jpg", "-o", "x.npy").stderr
    assert_same(np.load(offline.folder / "x.npy"), np.asarray(Image.open(io.BytesIO(content))))


def test_a_lost_position_is_named(offline, photo):
    exif = Image.Exif()
    exif[0x8825] = {1: "N"}
    offline.file("x.jpg", jpeg(photo, exif=exif))
    assert "GPS position" in offline("convert", "x.jpg", "-o", "y.jpg").stderr


@pytest.mark.parametrize(("bits", "flags"), [(12, "-precision 12"), (16, "-precision 16")])
def test_deep_lossless_ones_keep_their_levels(offline, rng, bits, flags):
    levels = rng.integers(0, 1 << bits, (5, 7), np.uint16)
    grey = f"P5 7 5 {(1 << bits) - 1}\n".encode() + levels.astype(">u2").tobytes()
    content = subprocess.check_output(["cjpeg", "-lossless", "1", *flags.split()], input=grey)
    assert_same(offline.array("convert", offline.file("x.jpg", content)), levels)


@pytest.mark.parametrize("output", ["out.jpeg", "out.png", "out.tif"])
def test_resolution_profile_and_orientation_are_kept(offline, photo, output):
    exif = Image.Exif()
    exif[ORIENTATION] = 3
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    offline.file("x.jpg", jpeg(photo, dpi=(300, 150), icc_profile=profile, exif=exif))
    assert offline("convert", "x.jpg", "-o", output).stderr == ""
    written = Image.open(offline.folder / output)
    assert (written.info["icc_profile"], written.getexif()[ORIENTATION]) == (profile, 3)
    assert [float(each) for each in written.info["dpi"]] == pytest.approx([300, 150], abs=0.02)
    source = offline.array("convert", "x.jpg")
    assert np.abs(offline.array("convert", output) - source.astype(int)).max() <= 6
    assert "turned or mirrored" in offline("convert", "x.jpg", "-o", "x.npy").stderr


def test_alpha_is_said_to_be_dropped(offline):
    offline.file("x.npy", np.full((8, 8, 4), 77, np.uint8))
    assert "no alpha channel" in offline("convert", "x.npy", "-o", "x.jpg").stderr
    assert_same(np.asarray(Image.open(offline.folder / "x.jpg")), np.full((8, 8, 3), 77, np.uint8))


def test_refusals(offline, photo):
    whole = jpeg(photo)
    size = whole.index(b"\xff\xc0") + 5
    for content, words in [
        (whole[:-100], "cut short"),
        (whole[:30], "cut short"),
        (whole[:-100] + b"\xff\xd9", "premature end"),
        (whole[:size] + b"\xf0\x00" * 2 + whole[size + 4 :], "more pixels than the file can hold"),
        (jpeg(photo, "CMYK"), "CMYK"),
        (b"1,2,3", "not a .jpg file"),
    ]:
        assert words in offline.refusal("convert", offline.file("x.jpg", content))
    offline.file("x.jpg", whole)
    assert "--max-unpacked" in offline.refusal("convert", "x.jpg", "--max-unpacked", "1KiB")
