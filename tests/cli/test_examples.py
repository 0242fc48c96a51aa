"""The scripts in examples/, against NumPy and SciPy."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import scipy.ndimage
import scipy.signal
import scipy.special
import scipy.stats
from PIL import Image, ImageSequence
from scipy.io import wavfile

from tests.harness.cli import PROGRAM, Cli
from tests.harness.data import assert_same, random_array

EXAMPLES = Path("examples").absolute()
SCRIPTS = sorted(path.name for path in EXAMPLES.glob("*.sh") if path.name != "demo.sh")


def shell(cli, *command):
    environment = cli.environment | {
        "PATH": f"{PROGRAM.parent}:{cli.environment['PATH']}",
        "PYTHONPATH": os.pathsep.join(sys.path),
    }
    return subprocess.check_output(command, cwd=cli.folder, env=environment, text=True)


def example(cli, name, *arguments):
    """Runs it, and gives its outputs by name."""
    # Two calls would print two objects, which is not JSON.
    reply = json.loads(shell(cli, EXAMPLES / name, *arguments, "-o", "{}.npy", "--json"))
    return {each: np.load(cli.folder / f"{each}.npy") for each in reply.get("outputs", ["result"])}


def sound(cli, name, samples, rate=48000):
    wavfile.write(cli.folder / name, rate, samples)
    return name


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """The folder in which make_inputs.py has run."""
    folder = tmp_path_factory.mktemp("inputs")
    shell(Cli(folder, f"unix:{folder}/none"), sys.executable, EXAMPLES / "make_inputs.py")
    return folder


@pytest.mark.parametrize("name", SCRIPTS)
def test_the_command_in_its_header_works(cli, inputs, name):
    for file in inputs.iterdir():
        (cli.folder / file.name).symlink_to(file)
    (cli.folder / "examples").symlink_to(EXAMPLES)
    command = shlex.split((EXAMPLES / name).read_text().splitlines()[3].removeprefix("#"))
    printed = shell(cli, *command)
    assert (cli.folder / command[-1]).stat().st_size > 1000 if "-o" in command else printed


@pytest.mark.parametrize("channels", [(), (3,), (4,)])
def test_edges(cli, rng, channels):
    pixels = random_array(rng, "uint8", (70, 90, *channels))
    Image.fromarray(pixels).save(cli.folder / "in.png")
    planes = np.moveaxis(np.atleast_3d(pixels), 2, 0).astype(float)
    edges = [
        np.hypot(scipy.ndimage.sobel(each, 0), scipy.ndimage.sobel(each, 1)) for each in planes
    ]
    expected = np.dstack([*edges[:3], *planes[3:]]).reshape(pixels.shape)
    np.testing.assert_allclose(example(cli, "edges.sh", "in.png")["result"], expected, rtol=1e-15)


def test_reverb(cli, rng):
    dry = random_array(rng, "float32", (200_000, 2)) / 8
    room = np.float32(rng.standard_normal((30_000, 2)) * np.geomspace(0.1, 1e-4, 30_000)[:, None])
    files = sound(cli, "dry.wav", dry), sound(cli, "the room.wav", room)
    wet = scipy.signal.fftconvolve(dry.astype(float), room.astype(float), axes=0)
    result = example(cli, "reverb.sh", *files)["result"]
    np.testing.assert_allclose(result, 0.9 * wet / np.abs(wet).max(), rtol=0, atol=1e-6)


def test_envelope(cli, rng):
    x = np.float32(rng.standard_normal((40_000, 2)) * np.hanning(40_000)[:, None] / 8)
    band = scipy.signal.firwin(529, [300, 3000], pass_zero=False, fs=48000)
    rectified = np.abs(scipy.signal.fftconvolve(x.astype(float), band[:, None], "same"))
    smooth = scipy.ndimage.uniform_filter1d(rectified, 401, axis=0, mode="constant")
    result = example(cli, "envelope.sh", sound(cli, "in.wav", x))["result"]
    np.testing.assert_allclose(result, smooth / smooth.max(), rtol=0, atol=2e-6)
    assert result.max() == 1


def test_standardize(cli, rng):
    x = rng.normal(1000, 5, (300, 701))
    result = example(cli, "standardize.sh", cli.file("x.npy", x))["result"]
    np.testing.assert_allclose(result, scipy.stats.zscore(x, axis=1), rtol=0, atol=1e-12)


@pytest.mark.parametrize("threshold", [1.5, 99])
def test_peaks(cli, rng, threshold):
    x = np.round(random_array(rng, "float32", 50_000), 2)
    outputs = example(cli, "peaks.sh", cli.file("x.npy", x), str(threshold))
    positions = np.flatnonzero(x > threshold)
    positions = positions[np.argsort(-x[positions], kind="stable")]
    assert_same(outputs["position"], positions)
    assert_same(outputs["value"], x[positions])


def test_distribution(cli, rng):
    x = rng.poisson(40, 50_000)
    outputs = example(cli, "distribution.sh", cli.file("x.npy", x))
    expected = scipy.stats.ecdf(x).cdf
    assert_same(outputs["value"], np.int64(expected.quantiles))
    assert_same(outputs["share"], expected.probabilities)


def test_summary(cli, rng):
    keys, values = rng.integers(20, size=50_000), rng.gamma(2, size=50_000)
    outputs = example(cli, "summary.sh", cli.file("x.npy", np.column_stack([keys, values])))
    assert_same(outputs["quartiles"], np.quantile(values, [0.25, 0.5, 0.75]))
    for name, expected in zip(["counts", "edges"], np.histogram(values), strict=True):
        assert_same(outputs[name], expected)
    assert_same(outputs["keys"], np.arange(20.0))
    np.testing.assert_allclose(
        outputs["means"], np.bincount(keys, values) / np.bincount(keys), 1e-12
    )


def test_softmax(cli, rng):
    # Without the subtraction of each row's greatest, these would overflow float32.
    scores = rng.normal(90, 3, (7, 32_000)).astype(ml_dtypes.bfloat16)
    raw = cli.file("scores.bin", scores.tobytes()), "40", "--raw", "bfloat16", "--shape", "7,32000"
    outputs = example(cli, "softmax.sh", *raw)
    positions = np.argsort(-scores.astype(float), stable=True)[:, :40]
    expected = np.take_along_axis(scipy.special.softmax(scores.astype(float), 1), positions, 1)
    assert_same(outputs["position"], positions)
    np.testing.assert_allclose(outputs["probability"], np.float32(expected), 1e-6, strict=True)


def test_clean_stack(cli, inputs):
    with Image.open(inputs / "cells.tif") as image:
        stack = np.array([np.asarray(page) for page in ImageSequence.Iterator(image)])
    clean = scipy.ndimage.median_filter(stack, 3).astype(float)
    smooth = scipy.ndimage.gaussian_filter(clean, (0.7, 1.5, 1.5))
    disk = np.hypot(*np.mgrid[-15:16, -15:16]) <= 15
    contrast = scipy.ndimage.white_tophat(smooth, footprint=disk[None])
    mask = example(cli, "clean_stack.sh", inputs / "cells.tif", "15")["result"]
    decided = np.abs(contrast - 15) > 1e-3
    assert_same(mask[decided], contrast[decided] > 15)
    # Of 36 cells, some touch.
    assert 20 <= scipy.ndimage.label(mask)[1] <= 36


def test_deconvolve(cli, inputs):
    files = inputs / "blurred.npy", inputs / "psf.npy"
    shell(cli, sys.executable, EXAMPLES / "deconvolve.py", *files, "-o", "sharp.npy")
    blurred, psf = (np.load(file).astype(float) for file in files)
    expected = blurred.copy()
    for _ in range(50):
        expected *= scipy.ndimage.correlate(blurred / scipy.ndimage.convolve(expected, psf), psf)
    np.testing.assert_allclose(np.load(cli.folder / "sharp.npy"), expected, rtol=1e-3)


def demodulated(capture, offset):
    samples = (np.fromfile(capture, np.uint8) / 128 - 1).view(complex)
    tuned = samples * np.exp(-2j * np.pi * offset * np.arange(samples.size) / 960_000)
    station = scipy.signal.resample_poly(tuned, 1, 4)
    turn = np.angle(station * np.conj(np.r_[station[0], station[:-1]]))
    emphasis = scipy.signal.butter(1, 2122, fs=240_000)
    sound = scipy.signal.lfilter(*emphasis, turn * 240_000 / (2 * np.pi * 75_000))
    return scipy.signal.resample_poly(sound, 1, 5)


@pytest.mark.parametrize(("offset", "pitch"), [(250_000, 440), (-150_000, 1000)])
def test_fm_radio(cli, inputs, offset, pitch):
    shell(cli, EXAMPLES / "fm_radio.sh", inputs / "radio.cu8", str(offset), "-o", "radio.wav")
    rate, heard = wavfile.read(cli.folder / "radio.wav")
    assert rate == 48000
    np.testing.assert_allclose(heard, demodulated(inputs / "radio.cu8", offset), rtol=0, atol=1e-5)
    hertz, power = scipy.signal.periodogram(heard[:12000], rate)
    assert hertz[power.argmax()] == pitch


def test_fm_radio_as_a_pipe(cli, inputs):
    shell(cli, EXAMPLES / "fm_radio.sh", inputs / "radio.cu8", "250000", "-o", "radio.raw")
    expected = 128 + 128 * demodulated(inputs / "radio.cu8", 250_000)
    np.testing.assert_allclose(np.fromfile(cli.folder / "radio.raw", np.uint8), expected, atol=0.51)
