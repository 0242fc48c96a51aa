"""Scripts written for the command line of 0.1: what it makes of tables, sound, images and pipes."""

import csv
import wave
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageSequence
from scipy import ndimage, signal

from tests.compat.v0_1.reference import check, convolved, order, sample


def check_levels(actual, expected):
    """Levels are rounded from float32, so one that lies about half way may go either way."""
    assert actual.shape == expected.shape
    assert np.abs(actual - expected.astype(float)).max() <= 0.6


# Tables

TABLE = np.int64([[3, 10], [1, 30], [2, 20]])


@pytest.mark.parametrize(
    ("text", "flags", "expected"),
    [
        ("3,10\n1,30\n2,20\n", "", TABLE),
        ("a\tb\n3\t10\n1\t30\n2\t20\n", "", TABLE),
        ("a,b\n3,10\n1,30\n2,20\n", "--column b", TABLE[:, 1]),
        ("a,b\n3,10\n1,30\n2,20\n", "--column 1 --dtype uint8", np.uint8([3, 1, 2])),
        ("name,score\nada,1.5\nbo,2.5\n", "--column score", np.float64([1.5, 2.5])),
        ("a,b\n1.5,NA\n,2.5\n", "", np.float64([[1.5, np.nan], [np.nan, 2.5]])),
        ("2020,2021\n3,10\n1,30\n2,20\n", "--header --delimiter ,", TABLE),
        ("3|10\n1|30\n2|20\n", "--no-header --delimiter '|'", TABLE),
        ("3 10\n1 30\n2 20\n", "--delimiter space --decimal .", TABLE),
        ("3\t10\n1\t30\n2\t20\n", "--delimiter tab", TABLE),
        ("1,5;2,5\n3,5;4,5\n", "--delimiter ';' --decimal ,", np.float64([[1.5, 2.5], [3.5, 4.5]])),
        ("1,5\n2,5\n", "--delimiter none --decimal ,", np.float64([1.5, 2.5])),
        ("a,b\ns,V\n3,10\n1,30\n2,20\n", "--units", TABLE),
        ("Title\na,b\n3,10\n1,30\n2,20\nThe end\n", "--lines 2-5", TABLE),
    ],
)
def test_reading_tables(command, text, flags, expected):
    Path("in.csv").write_text(text)
    check(command.array(f"run in.csv copy {flags}"), expected)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("sort in.csv --by-column b --descending", "a,b 1,30 2,20 3,10"),
        ("sort in.csv --axis 0", "a,b 1,10 2,20 3,30"),
        ("scan in.csv --column b", "b 10 40 60"),
        ("run in.csv 'multiply 2 | reverse --axis 0 | scan --axis 0'", "a,b 4,40 6,100 12,120"),
        ("run in.csv 'increment | gather 2,0 --axis 0'", "a,b 3,21 4,11"),
        # The names no longer fit.
        ("run in.csv 'increment | reverse --axis 1'", "11,4 31,2 21,3"),
        ("run in.csv 'increment | reduce --op sum --axis 1'", "15 33 24"),
        ("run in.csv 'greater 2 | cast int8 | unique --counts'", "values,counts 0,2 1,4"),
    ],
)
def test_a_header_is_kept_while_it_fits(command, line, expected):
    Path("in.csv").write_text("a,b\n3,10\n1,30\n2,20\n")
    command(f"{line} -o out.csv")
    assert Path("out.csv").read_text().split() == expected.split()


def test_sorting_by_a_column_keeps_rows_whole(command):
    Path("in.csv").write_text('name,score\nada,2.5\n"bo, jr",9\ncy,4\n')
    command("sort in.csv --by-column score --descending --top 2 -o out.csv")
    rows = list(csv.reader(Path("out.csv").read_text().splitlines()))
    assert rows == [["name", "score"], ["bo, jr", "9"], ["cy", "4"]]


@pytest.mark.parametrize(("extension", "delimiter"), [("csv", ","), ("tsv", "\t"), ("txt", " ")])
def test_written_floats_read_back_to_the_same_bits(command, extension, delimiter):
    np.save("in", TABLE / 7)
    command(f"convert in.npy -o out.{extension}")
    np.testing.assert_array_equal(np.loadtxt(f"out.{extension}", delimiter=delimiter), TABLE / 7)


# Sound

RATE = 8000
PCM = sample((600, 2), "int16", -3000, 3000)
SOUND = PCM / np.float32(32768)


def write_sound(path, pcm):
    with wave.open(path, "wb") as file:
        file.setparams((pcm[0].size, 2, RATE, 0, "NONE", ""))
        file.writeframes(pcm.tobytes())


def check_sound(path, expected):
    with wave.open(path) as file:
        assert (file.getframerate(), file.getsampwidth()) == (RATE, 2)
        pcm = np.frombuffer(file.readframes(file.getnframes()), "int16")
        check_levels(pcm.reshape(-1, file.getnchannels()), expected * 32768)


def along_time(mask, x=SOUND, mode="same"):
    return convolved(x, mask, mode, axes=[0])


def firwin(taps, cutoff, **how):
    return signal.firwin(taps, cutoff, fs=RATE, **how)


SOUND_CHAINS = {
    "copy": SOUND,
    "convolve --mask lowpass:1000": along_time(firwin(255, 1000)),
    "convolve --mask lowpass:90": along_time(firwin(295, 90)),
    "convolve --mask highpass:1000:31": along_time(firwin(31, 1000, pass_zero=False)),
    "convolve --mask bandpass:500:1500:41": along_time(firwin(41, [500, 1500], pass_zero=False)),
    "abs | convolve --mask 0.5,0.25 | reverse": along_time([0.5, 0.25], abs(SOUND))[::-1],
    "multiply 0.25 | sort --top 20 | scan": np.sort(SOUND / 4, 0)[:20].cumsum(0),
    "reverse | scan --op max | reverse": np.maximum.accumulate(SOUND[::-1])[::-1],
    "multiply 1,0.5 | sort --descending --top 9": -np.sort(-SOUND * np.float32([1, 0.5]), 0)[:9],
    "reduce --op max --axis 1 --keep-dims | reverse": SOUND.max(1, keepdims=True)[::-1],
    "gather 1,0 --axis 1 | convolve --mask 1,-1": along_time([1, -1], SOUND[:, ::-1]),
    "abs --as size | reduce --op max --as peak | divide peak --from size | divide 2 | sort": (
        np.sort(abs(SOUND) / abs(SOUND).max() / 2, 0)
    ),
}


@pytest.mark.parametrize("steps", SOUND_CHAINS)
def test_steps_on_sound_run_along_time(command, steps):
    write_sound("in.wav", PCM)
    check(command.array(f"run in.wav '{steps}'"), SOUND_CHAINS[steps])
    command(f"run in.wav '{steps}' -o out.wav")
    check_sound("out.wav", SOUND_CHAINS[steps])


@pytest.mark.parametrize("channels", [[0, 1], [0, 0]], ids=["stereo", "mono"])
def test_a_mask_that_is_sound_is_an_impulse_response(command, channels):
    write_sound("in.wav", PCM[:, : len(set(channels))])
    write_sound("room.wav", PCM[:20])
    command("convolve in.wav --mask room.wav -o out.wav")
    wet = [np.convolve(SOUND[:, source], SOUND[:20, i]) for i, source in enumerate(channels)]
    check_sound("out.wav", np.stack(wet, 1))


def test_the_flags_for_sound(command):
    write_sound("in.wav", PCM)
    check(command.array("convert in.wav --column 2"), SOUND[:, 1])
    check(command.array("run in.wav negate --normalize"), -SOUND / abs(SOUND).max())
    np.save("pcm", PCM)
    command(f"run pcm.npy reverse --rate {RATE} -o out.wav")
    check_sound("out.wav", SOUND[::-1])


@pytest.mark.parametrize(
    ("extension", "magic"), [("flac", b"fLaC"), ("aiff", b"FORM"), ("aif", b"FORM")]
)
def test_other_sound_formats(command, extension, magic):
    write_sound("in.wav", PCM)
    command(f"convert in.wav -o out.{extension}")
    assert Path(f"out.{extension}").read_bytes().startswith(magic)
    command(f"convert out.{extension} --max-unpacked 1MiB -o back.wav")
    check_sound("back.wav", SOUND)


# Images

RGBA = sample((12, 16, 4), "uint8", 0, 256)
RGB, GREY, ALPHA = RGBA[..., :3], RGBA[..., 0], RGBA[..., 3:]
PAGES = sample((3, 12, 16), "uint16", 0, 60_000)


def blurred(x, axes=(0, 1)):
    return ndimage.gaussian_filter(x.astype(float), [float(i in axes) for i in range(x.ndim)])


def write_image(path, pixels):
    if path.endswith("pages.tif"):
        first, *rest = map(Image.fromarray, pixels)
        first.save(path, save_all=True, append_images=rest)
    else:
        Image.fromarray(pixels).save(path)


def read_image(path):
    with Image.open(path) as image:
        pages = [np.array(page) for page in ImageSequence.Iterator(image)]
    return np.stack(pages) if len(pages) > 1 else pages[0]


IMAGES = {"grey.png": GREY, "deep.png": PAGES[0], "rgb.png": RGB, "rgba.png": RGBA}
IMAGES |= {"rgb.tiff": RGB, "float.tif": GREY / np.float32(7), "pages.tif": PAGES}
BLUR = "convolve --mask gaussian:1"

# The input, the steps, and the levels of a result in the input's format and type.
IMAGE_CHAINS = [
    *[(name, BLUR, blurred(IMAGES[name])) for name in ["grey.png", "deep.png", "rgb.tiff"]],
    ("float.tif", "multiply 700", GREY * 100.0),
    ("grey.png", "convolve --mask sobel-x | abs", abs(ndimage.sobel(1.0 * GREY, 1)).clip(0, 255)),
    ("grey.png", "greater 100", (GREY > 100) * 255),
    ("rgb.png", f"reverse --axis 1 | multiply 0.5 | {BLUR}", blurred(RGB[:, ::-1] / 2)),
    ("rgb.png", f"reduce --op mean --axis 2 | {BLUR}", blurred(RGB.mean(2))),
    ("rgb.png", f"gather 1 --axis 2 | {BLUR}", blurred(RGB[..., 1])),
    ("rgb.png", f"{BLUR} --as soft | maximum soft --from input", np.maximum(RGB, blurred(RGB))),
    # Steps that filter leave alpha alone, and those that only move or reduce take it along.
    ("rgba.png", f"subtract 255 --swap | {BLUR}", np.dstack([blurred(255 - RGB), ALPHA])),
    (
        "rgba.png",
        "convolve --mask box:3 --mode valid",
        np.dstack(
            [convolved(1.0 * RGB, np.ones((3, 3)) / 9, "valid", axes=[0, 1]), ALPHA[1:-1, 1:-1]]
        ),
    ),
    ("rgba.png", "reverse --axis 0 | reverse --axis 1", RGBA[::-1, ::-1]),
    ("rgba.png", "reduce --op max --axis 2", RGBA.max(2)),
    ("rgba.png", f"{BLUR} | reduce --op max --axis 2", blurred(RGB).max(2)),
    # Pages are a first axis, and each is filtered alone.
    ("pages.tif", f"reverse --axis 0 | {BLUR}", blurred(PAGES[::-1], (1, 2))),
    ("pages.tif", f"reduce --op max --axis 0 | {BLUR}", blurred(PAGES.max(0))),
    ("pages.tif", f"gather 2 --axis 0 | {BLUR}", blurred(PAGES[2])),
]


@pytest.mark.parametrize(
    ("name", "steps", "expected"), IMAGE_CHAINS, ids=[f"{c[0]} {c[1]}" for c in IMAGE_CHAINS]
)
def test_steps_on_images(command, name, steps, expected):
    write_image(name, IMAGES[name])
    output = "out" + Path(name).suffix
    command(f"run {name} '{steps}' -o {output}")
    pixels = read_image(output)
    assert pixels.dtype == IMAGES[name].dtype
    check_levels(pixels, expected)


@pytest.mark.parametrize("name", IMAGES)
def test_images_are_read_in_their_own_depth(command, name):
    write_image(name, IMAGES[name])
    check(command.array(f"convert {name}"), IMAGES[name])


def test_the_flags_for_images(command):
    write_image("pages.tif", PAGES)
    write_image("rgb.png", RGB)
    check(command.array("convert pages.tif --page 2"), PAGES[1])
    check(command.array("convert rgb.png --column 3"), RGB[..., 2])
    check(command.array(f"run rgb.png '{BLUR}'"), blurred(RGB).astype("float32"))
    command("convert pages.tif --page 1 --normalize -o out.png")
    check_levels(read_image("out.png"), (PAGES[0] - PAGES[0].min()) / np.ptp(PAGES[0]) * 65535)
    command("convert rgb.png --column 1 --dtype uint16 -o out.png")
    check(read_image("out.png"), GREY.astype("uint16"))


@pytest.mark.parametrize("name", ["out.jpg", "out.jpeg"])
def test_jpeg(command, name):
    smooth = blurred(RGB).astype("uint8")
    write_image("in.png", smooth)
    command(f"convert in.png -o {name}")
    assert Path(name).read_bytes().startswith(b"\xff\xd8")
    for pixels in read_image(name), command.array(f"convert {name}"):
        assert (pixels.dtype, pixels.shape) == (smooth.dtype, smooth.shape)
        assert np.abs(pixels - smooth.astype(float)).mean() < 3


# Raw elements and pipes


def test_raw_files(command):
    PAGES.tofile("in.bin")
    check(command.array("convert in.bin --raw uint16 --shape -1,12,16"), PAGES)
    command("sort in.bin --raw uint16 --indices -o out.bin")
    check(np.fromfile("out.bin", "int64"), order(PAGES.ravel()))


def test_a_pipe_is_filtered_in_its_own_format(command):
    flags = f"--raw int16 --channels 2 --rate {RATE} --block 256"
    done = command.run(f"convolve - {flags} --mask lowpass:800:31 --mode causal", PCM.tobytes())
    filtered = np.frombuffer(done.stdout, "int16").reshape(-1, 2)
    check_levels(filtered, along_time(firwin(31, 800), mode="causal") * 32768)
    assert command("reduce - --raw int16 --op sum", PCM.tobytes()) == f"{PCM.sum()}\n"
    PCM.tofile("in.raw")
    assert command.json("increment in.raw --raw int16 -o out.raw")["result"]["shape"] == [PCM.size]
    check(np.fromfile("out.raw", "int16"), PCM.ravel() + 1)
