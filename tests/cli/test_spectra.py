"""The steps fft, stft, spectrogram and welch, and the picture of a spectrogram."""

import numpy as np
import pytest
import scipy.signal
from PIL import Image
from scipy.io import wavfile

from tests.harness.data import random_array

RATE = 8000
# The rows and columns of a picture that lie inside its scales.
PLOT = np.s_[16:528, 128:1152]


def assert_near(actual, expected, error=1e-12):
    assert actual.shape == expected.shape
    assert np.linalg.norm(actual - expected) <= error * np.linalg.norm(expected)


def scipys(name, x, axis=-1, **how):
    """With segments where the samples were, and the frequencies last."""
    result = getattr(scipy.signal, name)(x, axis=axis, **how)[-1]
    return result if name == "welch" else result.swapaxes(axis % x.ndim, -1)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("", np.fft.fft),
        ("--inverse", np.fft.ifft),
        ("--real --axis 0,1", np.fft.rfft2),
        ("--real --inverse --length 9", lambda x: np.fft.irfft(x, 9)),
        ("--axis 0 --length 16 --norm ortho", lambda x: np.fft.fft(x, 16, 0, "ortho")),
    ],
)
def test_fft_is_numpys(cli, rng, flags, expected):
    x = rng.standard_normal((6, 37))
    assert_near(cli.array("fft", cli.file("x.npy", x), *flags.split()), expected(x))


def test_sound_is_transformed_along_time_and_back(cli, rng):
    x = random_array(rng, "float32", (1000, 2)) / 8
    wavfile.write(cli.folder / "in.wav", RATE, x)
    assert_near(cli.array("fft", "in.wav"), np.fft.fft(x, axis=0), 2e-6)
    assert "needs --axis here" in cli.refusal("run", "in.wav", "fft | fft --inverse")
    cli("run", "in.wav", "fft --real | fft --real --inverse --axis 0", "-o", "out.wav")
    rate, back = wavfile.read(cli.folder / "out.wav")
    assert rate == RATE
    assert_near(back, x, 4e-6)


def test_an_image_is_transformed_over_its_pixels(cli, rng):
    pixels = random_array(rng, "uint8", (12, 10, 3))
    Image.fromarray(pixels).save(cli.folder / "in.png")
    assert_near(cli.array("fft", "in.png"), np.fft.fft2(pixels, axes=(0, 1)), 2e-6)
    assert "needs --axis y" in cli.refusal("welch", "in.png")
    result = cli.array("welch", "in.png", "--axis", "x", "--segment", 4)
    assert_near(result, scipys("welch", pixels / 1, 1, nperseg=4), 2e-6)


STEPS = pytest.mark.parametrize("name", ["stft", "spectrogram", "welch"])


@STEPS
@pytest.mark.parametrize(
    ("flags", "how"),
    [
        ("", {}),
        ("--segment 101", {"nperseg": 101}),
        (
            "--segment 64 --hop 10 --detrend linear",
            {"nperseg": 64, "noverlap": 54, "detrend": "linear"},
        ),
        (
            "--window 1,3,4,2 --detrend none",
            {"window": np.array([1, 3, 4, 2]), "nperseg": 4, "detrend": False},
        ),
    ],
)
def test_segments_are_scipys(cli, rng, name, flags, how):
    x = rng.normal(1, 1, (3, 2000))
    assert_near(cli.array(name, cli.file("x.npy", x), *flags.split()), scipys(name, x, **how))


@pytest.mark.parametrize(
    "window",
    [
        "hann",
        "hamming",
        "blackman",
        "blackmanharris",
        "flattop",
        "bartlett",
        "boxcar",
        ("tukey", 0),
        ("tukey", 0.6),
        ("kaiser", 8.6),
    ],
    ids=str,
)
@pytest.mark.parametrize("segment", [1, 32, 33])
def test_windows_are_scipys(cli, rng, window, segment):
    x = rng.standard_normal(200)
    typed = window if isinstance(window, str) else ":".join(map(str, window))
    result = cli.array("stft", cli.file("x.npy", x), "--window", typed, "--segment", segment)
    assert_near(result, scipys("stft", x, window=window, nperseg=segment))


@STEPS
def test_sound_is_cut_along_time_at_its_rate(cli, rng, name):
    x = random_array(rng, "float32", (6000, 2)) / 8
    wavfile.write(cli.folder / "in.wav", RATE, x)
    result = cli.array("run", "in.wav", f"resample --to 6000 | {name}")
    assert result.real.dtype == np.float32
    assert_near(result, scipys(name, scipy.signal.resample_poly(x / 1, 3, 4), 0, fs=6000), 2e-6)


@STEPS
def test_a_complex_signal_has_negative_frequencies(cli, rng, name):
    x = rng.standard_normal(4000).view(complex)
    assert_near(cli.array(name, cli.file("x.npy", x)), scipys(name, x, return_onesided=False))


@STEPS
def test_a_short_signal_is_one_segment(cli, rng, name):
    x = rng.standard_normal(400)
    said = cli("run", cli.file("x.npy", x), f"slice :90 | {name}", "-o", "y.npy").stderr
    assert "only 90 samples" in said
    assert_near(np.load(cli.folder / "y.npy"), scipys(name, x[:90], nperseg=90))


def test_a_pipe_gives_spectra_in_floats(cli, rng):
    x = random_array(rng, "int16", 5000)
    flags = "--raw", "int16", "--rate", RATE, "--block", 300
    cli("spectrogram", "-", *flags, "-o", "y.raw", stdin=x.tobytes())
    result = np.fromfile(cli.folder / "y.raw", np.float32).reshape(-1, 129)
    assert_near(result, scipys("spectrogram", x / 32768, fs=RATE), 2e-6)


def lightness(cli, *command):
    """Of the plot that the command draws, with its lowest row first."""
    assert cli(*command, "-o", "out.png").stderr == ""
    with Image.open(cli.folder / "out.png") as picture:
        assert (picture.size, picture.mode) == ((1280, 560), "RGB")
        return np.asarray(picture.convert("L"), int)[PLOT][::-1]


@pytest.mark.parametrize("name", ["spectrogram", "stft"])
@pytest.mark.parametrize("seconds", [2, 60])
def test_the_picture_has_time_across_and_frequency_upwards(cli, name, seconds):
    time = np.arange(seconds * RATE) / RATE
    sweep = np.float32(scipy.signal.chirp(time, 400, seconds, 3000))
    wavfile.write(cli.folder / "in.wav", RATE, np.column_stack([0 * sweep, sweep]))
    plot = lightness(cli, name, "in.wav")
    heights = (plot.argmax(0) + 0.5) / 512
    np.testing.assert_allclose(heights, np.linspace(400, 3000, 1024) / 4000, rtol=0, atol=0.02)


def test_the_picture_covers_80_decibels(cli):
    # Tones in the middle of bins, each 20 dB under the one before.
    bins = np.arange(16, 128, 16)
    tones = np.sin(2 * np.pi * np.outer(np.arange(4096), bins) / 256) @ 0.1 ** np.arange(7)
    plot = lightness(cli, "spectrogram", cli.file("x.npy", tones), "--window", "hann")
    levels = plot[np.int64((bins + 0.5) * 512 / 129), 500]
    assert levels[0] > 240
    assert (np.diff(levels[:5]) < -30).all()
    assert (levels[4:] == plot.min()).all()


def test_the_picture_of_a_complex_signal_has_zero_in_the_middle(cli):
    x = np.exp(-2j * np.pi * 0.25 * np.arange(4096))
    assert abs(lightness(cli, "spectrogram", cli.file("x.npy", x))[:, 0].argmax() - 128) <= 2


def test_silence_and_nan_are_dark(cli):
    x = np.r_[np.zeros(1000), np.nan, np.zeros(1000)]
    assert lightness(cli, "spectrogram", cli.file("x.npy", x)).max() < 5


def test_other_steps_and_formats_get_the_numbers(cli, rng):
    x = random_array(rng, "float32", 3000)
    expected = scipys("spectrogram", x)
    cli("spectrogram", cli.file("x.npy", x), "-o", "out.tif")
    assert_near(np.asarray(Image.open(cli.folder / "out.tif")), expected, 2e-6)
    cli("run", "x.npy", "spectrogram | sqrt", "--normalize", "-o", "out.png")
    assert np.asarray(Image.open(cli.folder / "out.png")).shape == expected.shape


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("fft --length 0", "0 is not a length"),
        ("stft --segment 0", "less than 1"),
        ("stft --hop 0", "less than 1"),
        ("stft --segment 301", "the signal only 300"),
        ("stft --segment 2000000000", "over 16777216"),
        ("stft --window 1,-1", "weights add up to 0"),
        ("welch --window 0,0", "squares add up to 0"),
        ("welch --window han", "hann, hamming"),
        ("welch --window tukey", "tukey:ALPHA needs a number from 0 to 1"),
        ("welch --window kaiser:-1", "kaiser:BETA needs a number"),
        ("spectrogram --window 1,2,1 --segment 4", "one weight for each sample"),
        ("spectrogram --window 1,2;3,4", "one weight for each sample"),
    ],
)
def test_a_mistake_needs_no_daemon(offline, command, words):
    name, *flags = command.split()
    assert words in offline.refusal(name, offline.file("x.npy", np.ones(300)), *flags)


def test_spectra_are_not_written_as_sound(cli):
    wavfile.write(cli.folder / "in.wav", 8000, np.zeros(2000, np.int16))
    assert "spectra are no sound" in cli.refusal("spectrogram", "in.wav", "-o", "out.wav")
