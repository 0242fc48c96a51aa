"""The rank filters, and convolve's masks and flags beyond one or two real axes."""

import numpy as np
import pytest
import scipy.ndimage
import scipy.signal
from PIL import Image
from scipy.io import wavfile

from tests.harness.data import assert_same, random_array

CROSS = np.array([[0, 1, 0], [1, 1, 1], [0, 1, 0]])
DISK = np.hypot(*np.mgrid[-5:6, -5:6]) <= 5
BALL = (np.mgrid[-2:3, -2:3, -2:3] ** 2).sum(0) <= 4
HOOK = np.array([[1, 0, 0, 0], [1, 1, 1, 1]], bool)

FILTERS = {
    "median-filter": scipy.ndimage.median_filter,
    "min-filter": scipy.ndimage.minimum_filter,
    "max-filter": scipy.ndimage.maximum_filter,
    "rank-filter --rank -2": lambda x, **how: scipy.ndimage.rank_filter(x, -2, **how),
}


@pytest.mark.parametrize("command", FILTERS)
@pytest.mark.parametrize(
    ("flags", "how"),
    [
        ("--size 3", {"size": 3}),
        ("--size 2,5", {"size": (1, 2, 5)}),
        ("--size 4 --axis 0 --origin -1", {"size": (4, 1, 1), "origin": (-1, 0, 0)}),
        ("--size 3,3 --origin -1,1", {"size": (1, 3, 3), "origin": (0, -1, 1)}),
        ("--size 3 --boundary wrap", {"size": 3, "mode": "wrap"}),
        ("--size 3 --constant -7", {"size": 3, "mode": "constant", "cval": -7}),
        ("--footprint disk:5", {"footprint": DISK[None]}),
        ("--footprint ball:2", {"footprint": BALL}),
        ("--footprint hook.npy --axis 0,2", {"footprint": HOOK[:, None]}),
        ("--footprint 0,1,0;1,1,1;0,1,0", {"footprint": CROSS[None]}),
        ("--footprint 1,0,0.5,1", {"footprint": [[[1, 0, 1, 1]]]}),
    ],
)
def test_rank_filters_are_scipys(cli, rng, command, flags, how):
    x = random_array(rng, "int16", (6, 13, 17))
    cli.file("hook.npy", HOOK)
    result = cli.array(*command.split(), cli.file("x.npy", x), *flags.split())
    assert_same(result, FILTERS[command](x, **how))


def test_an_image_is_ranked_over_its_pixels_and_keeps_its_alpha(cli, rng):
    pixels = random_array(rng, "uint8", (20, 30, 4))
    Image.fromarray(pixels).save(cli.folder / "in.png")
    cli("median-filter", "in.png", "--size", 5, "-o", "out.png")
    pixels[..., :3] = scipy.ndimage.median_filter(pixels[..., :3], (5, 5, 1))
    assert_same(np.asarray(Image.open(cli.folder / "out.png")), pixels)
    assert "no stack" in cli.refusal("median-filter", "in.png", "--size", "3,3,3")
    assert "rows and columns" in cli.refusal("median-filter", "in.png", "--footprint", "1,0,1")


def test_sound_is_ranked_along_time(cli, rng):
    x = random_array(rng, "int16", (500, 2))
    wavfile.write(cli.folder / "in.wav", 8000, x)
    cli("run", "in.wav", "copy | median-filter --size 7", "-o", "out.wav")
    assert_same(wavfile.read(cli.folder / "out.wav")[1], scipy.ndimage.median_filter(x, (7, 1)))
    assert "only time" in cli.refusal("max-filter", "in.wav", "--footprint", "disk:1")


def test_a_table_is_ranked_down_its_rows(cli):
    table = cli.file("in.csv", "a,b\n1,9\n8,0\n2,7\n")
    assert cli("median-filter", table, "--size", 3).stdout == "a,b\n1,9\n2,7\n2,7\n"


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (
            "--mask gaussian:1,2,0.5 --boundary reflect",
            lambda x: scipy.ndimage.gaussian_filter(x, (1, 2, 0.5)),
        ),
        (
            "--mask gaussian:0,1.5 --axis 2,0",
            lambda x: scipy.ndimage.gaussian_filter(x, (1.5, 0, 0), mode="constant"),
        ),
        (
            "--mask box:3,5 --boundary wrap",
            lambda x: scipy.ndimage.uniform_filter(x, (1, 3, 5), mode="wrap"),
        ),
        (
            "--mask box:3 --axis 0,1,2 --origin 1,0,-1 --correlate --boundary nearest",
            lambda x: scipy.ndimage.uniform_filter(x, 3, mode="nearest", origin=(1, 0, -1)),
        ),
        (
            "--mask 1,2,4 --origin -1 --constant 2.5",
            lambda x: scipy.ndimage.convolve1d(x, [1, 2, 4], mode="constant", cval=2.5, origin=-1),
        ),
        ("--mask 1,0.5-2j,3", lambda x: scipy.signal.convolve(x, [[[1, 0.5 - 2j, 3]]], "same")),
        (
            "--mask 1j,2;3,-4j --correlate --mode full",
            lambda x: scipy.signal.correlate(x, [[[1j, 2], [3, -4j]]]),
        ),
    ],
)
def test_convolve_is_scipys(cli, rng, flags, expected):
    x = rng.standard_normal((9, 20, 11))
    result = cli.array("convolve", cli.file("x.npy", x), *flags.split())
    np.testing.assert_allclose(result, expected(x), rtol=0, atol=1e-12, strict=True)


def test_a_complex_mask_of_three_axes_from_a_file(cli, rng):
    x, mask = rng.standard_normal((7, 8, 9)), rng.standard_normal((3, 2, 8)).view(complex)
    result = cli.array("convolve", cli.file("x.npy", x), "--mask", cli.file("mask.npy", mask))
    np.testing.assert_allclose(result, scipy.signal.convolve(x, mask, "same"), rtol=0, atol=1e-12)


def test_skip_zeros(cli):
    command = "convolve", cli.file("x.npy", np.array([1, np.nan, 3])), "--mask", "1,0,1"
    assert np.isnan(cli.array(*command)).all()
    assert_same(cli.array(*command, "--skip-zeros"), np.array([np.nan, 4, np.nan]))


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("median-filter", "needs --size or --footprint"),
        ("median-filter --size 3,0", "0 is not a length"),
        ("median-filter --size 3 --footprint disk:1", "excludes"),
        ("rank-filter --size 3", "--rank is required"),
        ("min-filter --footprint disk:-1", "radius from 0 to 511"),
        ("min-filter --footprint ball:51", "radius from 0 to 50"),
        ("min-filter --footprint square:3", "disk:R or ball:R"),
        ("min-filter --footprint 1,1j", "real numbers"),
        ("min-filter --footprint @" + 32 * "a", "stored array"),
        ("convolve --mask gaussian:1,-2", "sigma above 0"),
        ("convolve --mask box:3,", "taps"),
        ("convolve --mask 1,1 --constant x", '"x" is not a number'),
    ],
)
def test_a_mistake_needs_no_daemon(offline, command, words):
    name, *flags = command.split()
    assert words in offline.refusal(name, offline.file("x.npy", np.ones((4, 4))), *flags)


@pytest.mark.parametrize(
    ("step", "words"),
    [
        ("rank-filter --rank 9 --size 3", "rank"),
        ("median-filter --footprint 0,0", "footprint"),
        ("median-filter --size 3 --origin 2", "origin"),
        ("median-filter --size 3,3,3", "axes"),
        ("convolve --mask gaussian:1,1,1", "axes"),
        ("convolve --mask 1,1 --constant 1 --boundary wrap", "constant"),
    ],
)
def test_the_daemon_refuses_a_window_that_does_not_fit(cli, step, words):
    assert words in cli.refusal("run", cli.file("x.npy", np.ones((4, 4))), step)


def test_a_footprint_is_not_overwritten(offline):
    files = offline.file("x.npy", np.ones(4)), "--footprint", offline.file("f.npy", np.ones(3))
    assert "would replace" in offline.refusal("max-filter", *files, "-o", "f.npy")


def test_bench_takes_a_mask_of_three_axes(cli, rng):
    mask = cli.file("mask.npy", random_array(rng, "float32", (3, 3, 3)))
    cli("bench", f"convolve --mask {mask}", "--shape", "8,9,10", "--duration", 0.05)


def test_a_dry_run_names_the_steps_as_they_are_typed(cli):
    chain = "max-filter --size 3 | rank-filter --rank 0 --size 3 | spectrogram"
    plan = cli("run", cli.file("x.npy", np.ones(300)), chain, "--dry-run").stdout
    names = [line.split()[0] for line in plan.splitlines()[2:-1]]
    assert names == ["max_filter", "rank_filter", "spectrogram"]
