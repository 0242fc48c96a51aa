import struct
import zlib

import numpy as np
import pytest
import scipy.ndimage
from PIL import Image

from tests.harness.convolution import TUNED, reference
from tests.harness.data import assert_same, random_array


def save(cli, pixels, **options):
    Image.fromarray(pixels).save(cli.folder / "in.png", **options)
    return "in.png"


def load(cli, name="out.png"):
    return np.asarray(Image.open(cli.folder / name))


def png(width, height, rows, interlaced=0):
    """An 8-bit grey PNG, for what Pillow will not write."""

    def chunk(name, data):
        return (
            struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))
        )

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, interlaced))
    data = chunk(b"IDAT", zlib.compress(b"".join(bytes([0, *row]) for row in rows)))
    return b"\x89PNG\r\n\x1a\n" + header + data + chunk(b"IEND", b"")


@pytest.mark.parametrize(
    ("dtype", "shape"),
    [("uint16", (9, 7))] + [("uint8", (9, 7, *c)) for c in [(), (2,), (3,), (4,)]],
)
def test_convert_keeps_depth_channels_and_resolution(offline, rng, dtype, shape):
    pixels = random_array(rng, dtype, shape)
    offline("convert", save(offline, pixels, dpi=(300, 300), icc_profile=b"abc"), "-o", "out.png")
    assert_same(load(offline), pixels)
    assert_same(offline.array("convert", "in.png"), pixels)
    assert Image.open(offline.folder / "out.png").info == Image.open(offline.folder / "in.png").info


def test_a_palette_one_bit_and_interlacing_are_expanded(offline, rng):
    image = Image.fromarray(random_array(rng, "uint8", (8, 9, 3)))
    for stored, mode in [(image.quantize(5), "RGB"), (image.convert("1"), "L")]:
        stored.save(offline.folder / "in.png")
        assert_same(offline.array("convert", "in.png"), np.asarray(stored.convert(mode)))
    interlaced = offline.file("in.png", png(2, 2, [[1], [2], [3, 4]], interlaced=1))
    assert offline.array("convert", interlaced).tolist() == [[1, 2], [3, 4]]


def test_an_rgb_image_is_filtered_on_the_tuned_kernels(cli, rng, backend):
    pixels, mask = random_array(rng, "uint8", (700, 900, 3)), rng.random((7, 7)) / 30
    blurred = scipy.ndimage.gaussian_filter(pixels.astype(float), 2, axes=(0, 1))
    filtered = reference(pixels, mask, boundary="reflect", axes=[0, 1])
    edges = reference(pixels, np.array([[1, 0], [0, -1]]), boundary="reflect", axes=[0, 1])
    source = save(cli, pixels, compress_level=0)
    for given, expected in [
        ("gaussian:2", blurred),
        (cli.file("m.npy", mask), filtered),
        ("1,0;0,-1", edges),
    ]:
        reply = cli.json("convolve", source, "--mask", given, "-o", "out.png")
        algorithms = {step["algorithm"] for step in reply["steps"]}
        assert algorithms <= TUNED[backend]
        # Half a step of rounding, and float32's error.
        np.testing.assert_allclose(load(cli), expected.clip(0, 255), rtol=0, atol=0.501)


def test_alpha_is_left_alone(cli, rng):
    pixels = random_array(rng, "uint8", (10, 12, 4))
    source, alpha = save(cli, pixels), pixels[..., 3]
    cli("convolve", source, "--mask", "box:3", "-o", "out.png", "--normalize")
    assert_same(load(cli)[..., 3], alpha)
    assert (load(cli)[..., :3].min(), load(cli)[..., :3].max()) == (0, 255)
    cli("convolve", source, "--mask", "box:3", "--mode", "valid", "-o", "out.png")
    assert_same(load(cli)[..., 3], alpha[1:-1, 1:-1])
    cli("increment", source, "-o", "out.png")
    assert_same(load(cli), pixels + np.uint8([1, 1, 1, 0]))


def test_arrays_round_saturate_or_stretch(offline):
    file = offline.file("x.npy", np.array([[-100, 0.5], [1.5, 410]]))
    assert "2 values outside 0 to 255" in offline("convert", file, "-o", "out.png").stderr
    assert load(offline).tolist() == [[0, 0], [2, 255]]
    assert offline("convert", file, "-o", "out.png", "--normalize").stderr == ""
    assert load(offline).tolist() == [[0, 50], [51, 255]]
    offline("convert", offline.file("x.npy", np.array([[True, False]])), "-o", "out.png")
    assert load(offline).tolist() == [[255, 0]]


def test_an_animation_is_said_to_be_cut_to_one_frame(offline):
    frames = [Image.new("L", (1, 1), level) for level in [5, 6]]
    frames[0].save(offline.folder / "in.png", save_all=True, append_images=frames[1:])
    done = offline("convert", "in.png")
    assert (done.stdout, "first frame" in done.stderr) == ("5\n", True)


def test_refusals(offline):
    whole = png(2, 2, [[1, 2], [3, 4]])
    assert "cut short" in offline.refusal("convert", offline.file("x.png", whole[:-20]))
    assert "CRC" in offline.refusal(
        "convert", offline.file("x.png", whole[:17] + b"\1" + whole[18:])
    )
    assert "more pixels" in offline.refusal(
        "convert", offline.file("x.png", png(10**6, 10**6, [[1]]))
    )
    file = offline.file("x.npy", np.ones(5))
    assert "rows by columns" in offline.refusal("convert", file, "-o", "out.png")


@pytest.mark.parametrize("name", ["out.png", "out.tif"])
def test_dtype_sets_the_depth_and_keeps_the_opacity(offline, name):
    deep = np.uint16([[[10, 20, 30, 65535], [40, 50, 60, 100 * 257]]])
    offline("convert", offline.file("x.npy", deep), "-o", "in.png")
    assert offline("convert", "in.png", "--dtype", "uint8", "-o", name).stderr == ""
    assert_same(offline.array("convert", name), np.uint8([[[10, 20, 30, 255], [40, 50, 60, 100]]]))


def test_a_lost_calibration_is_named(offline):
    Image.new("L", (2, 2)).save(offline.folder / "in.png")
    whole = (offline.folder / "in.png").read_bytes()
    scale = b"sCAL\x010.5\x000.5"
    framed = struct.pack(">I", len(scale) - 4) + scale + struct.pack(">I", zlib.crc32(scale))
    offline.file("in.png", whole[:33] + framed + whole[33:])
    assert "calibration" in offline("convert", "in.png", "-o", "out.png").stderr
