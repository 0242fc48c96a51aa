import numpy as np
import pytest
import scipy.ndimage
import scipy.signal

from tests.harness.data import assert_same


@pytest.mark.parametrize(("name", "axis"), [("sobel-x", 1), ("sobel-y", 0)])
def test_sobel_is_scipys(cli, rng, name, axis):
    x = rng.integers(0, 256, (8, 9))
    result = cli.array("convolve", cli.file("x.npy", x), "--mask", name, "--boundary", "reflect")
    assert_same(result, scipy.ndimage.sobel(x, axis))


def test_sharpen_takes_away_the_laplacian(cli, rng):
    x = rng.integers(0, 256, (8, 9))
    result = cli.array(
        "convolve", cli.file("x.npy", x), "--mask", "sharpen", "--boundary", "reflect"
    )
    assert_same(result, x - scipy.ndimage.laplace(x))


@pytest.mark.parametrize(
    ("preset", "taps", "cutoff", "kind"),
    [
        ("lowpass:1000", 255, 1000, "lowpass"),
        ("low-pass:50", 2911, 50, "lowpass"),
        ("lowpass:1000:64", 64, 1000, "lowpass"),
        ("lowpass:1000:1", 1, 1000, "lowpass"),
        ("highpass:5000.5", 255, 5000.5, "highpass"),
        ("bandpass:1000:1100", 1457, [1000, 1100], "bandpass"),
        ("bandpass:300,3000:101", 101, [300, 3000], "bandpass"),
    ],
)
def test_filters_in_hertz_are_firwins(cli, preset, taps, cutoff, kind):
    flags = "--rate", 44100, "--dtype", "float64", "--mode", "full", "--mask", preset
    mask = cli.array("convolve", cli.file("impulse.npy", np.ones(1)), *flags)
    expected = scipy.signal.firwin(taps, cutoff, pass_zero=kind, fs=44100)
    np.testing.assert_allclose(mask, expected, rtol=0, atol=1e-14)


@pytest.mark.parametrize(
    ("preset", "words"),
    [
        ("lowpass:4000", "under 4000 Hz"),
        ("lowpass:nan", "above 0"),
        ("bandpass:900:300", "above 900"),
        ("bandpass:300", "bandpass:LOW:HIGH"),
        ("highpass:300:64", "odd number"),
        ("lowpass:300:0", "taps"),
        ("sobel", "sobel-x"),
    ],
)
def test_refusals(offline, preset, words):
    file = offline.file("x.npy", np.ones(9))
    assert words in offline.refusal("convolve", file, "--rate", 8000, "--mask", preset)


def test_hertz_need_a_sample_rate(offline):
    file = offline.file("x.npy", np.ones(9))
    assert "--rate" in offline.refusal("convolve", file, "--mask", "lowpass:100")
