"""The steps resample and iir, and the sample rate through a chain."""

import json

import numpy as np
import pytest
import scipy.signal
from PIL import Image
from scipy.io import wavfile

from tests.harness.data import random_array


def sound(cli, rng, rate, shape=(3000, 2), name="in.wav"):
    x = random_array(rng, "float32", shape) / 8
    wavfile.write(cli.folder / name, rate, x)
    return x.astype(float)


def assert_written(cli, rate, expected):
    written_rate, samples = wavfile.read(cli.folder / "out.wav")
    assert (written_rate, samples.dtype) == (rate, np.float32)
    np.testing.assert_allclose(samples, expected, rtol=0, atol=1e-6)


def butter(order, hertz, kind, rate):
    return scipy.signal.butter(order, hertz, kind, fs=rate, output="sos")


@pytest.mark.parametrize(("rate", "new"), [(44100, 48000), (48000, 8000), (8000, 8000), (97, 101)])
def test_resample_to_a_rate(cli, rng, rate, new):
    x = sound(cli, rng, rate)
    assert cli("resample", "in.wav", "--to", new, "-o", "out.wav").stderr == ""
    assert_written(cli, new, scipy.signal.resample_poly(x, new, rate))


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--up 6 --down 4", lambda x: scipy.signal.resample_poly(x, 3, 2, axis=1)),
        ("--down 3 --axis 0", lambda x: scipy.signal.resample_poly(x, 1, 3)),
        (
            "--up 2 --boundary nearest",
            lambda x: scipy.signal.resample_poly(x, 2, 1, 1, padtype="edge"),
        ),
        (
            "--up 4 --down 2 --taps 1,2,3,4,5 --mode full",
            lambda x: scipy.signal.upfirdn([1, 2, 3, 4, 5], x, 4, 2),
        ),
    ],
)
def test_resample_by_a_ratio(cli, rng, flags, expected):
    x = rng.standard_normal((40, 101))
    result = cli.array("resample", cli.file("x.npy", x), *flags.split())
    np.testing.assert_allclose(result, expected(x), rtol=0, atol=1e-12)


def test_a_preset_as_taps_is_for_the_high_rate(cli, rng):
    x = sound(cli, rng, 8000)
    cli("resample", "in.wav", "--to", 12000, "--taps", "lowpass:3000:91", "-o", "out.wav")
    taps = scipy.signal.firwin(91, 3000, fs=24000)
    assert_written(cli, 12000, scipy.signal.resample_poly(x, 3, 2, window=taps / 3))


def test_later_steps_see_the_new_rate(cli, rng):
    x, room = sound(cli, rng, 44100), sound(cli, rng, 16000, 20, "room.wav")
    chain = """resample --to 16000 | iir --design butter:3:highpass:500 |
        convolve --mask lowpass:3000:41 | convolve --mask room.wav | resample --to 8000"""
    cli("run", "in.wav", chain, "-o", "out.wav")
    x = scipy.signal.resample_poly(x, 160, 441)
    x = scipy.signal.sosfilt(butter(3, 500, "highpass", 16000), x, 0)
    x = scipy.signal.convolve(x, scipy.signal.firwin(41, 3000, fs=16000)[:, None], "same")
    assert_written(
        cli, 8000, scipy.signal.resample_poly(scipy.signal.convolve(x, room[:, None]), 1, 2)
    )
    assert "under 4000 Hz" in cli.refusal(
        "run", "in.wav", "resample --to 8000 | convolve --mask lowpass:5000"
    )


def test_each_value_has_its_own_rate(cli, rng):
    x = sound(cli, rng, 8000)
    chain = """resample --up 2 --as fast | abs --from input --as slow |
        reduce --op max | divide fast --swap --as scaled"""
    cli("run", "in.wav", chain, "--outputs", "fast,slow,scaled,input", "-o", "{}.wav")
    rates = [
        wavfile.read(cli.folder / f"{name}.wav")[0] for name in ["fast", "slow", "scaled", "input"]
    ]
    assert rates == [16000, 8000, 16000, 8000]
    cli("resample", "in.wav", "--down", 2, "--axis", 1, "-o", "out.wav")
    assert_written(cli, 8000, scipy.signal.resample_poly(x, 1, 2, axis=1)[:, 0])


def test_a_plan_changes_the_rate_too(cli, rng):
    x = sound(cli, rng, 8000, 100)
    plan = json.dumps({"steps": [{"resample": {"taps": {"values": [1], "weak": True}, "down": 2}}]})
    cli("run", "in.wav", "--plan", cli.file("plan.json", plan), "-o", "out.wav")
    assert_written(cli, 4000, x[::2])


def test_a_rate_that_is_not_whole(cli, rng):
    x = sound(cli, rng, 8000)
    assert "rounded to 2667" in cli("resample", "in.wav", "--down", 3, "-o", "out.wav").stderr
    assert_written(cli, 2667, scipy.signal.resample_poly(x, 1, 3))
    assert "whole rate" in cli.refusal("run", "in.wav", "resample --down 3 | resample --to 100")
    assert "no sound file" in cli.refusal("resample", "in.wav", "--down", 20000, "-o", "slow.wav")


def test_an_image_is_resampled_both_ways_with_its_alpha(cli, rng):
    pixels = random_array(rng, "uint8", (30, 40, 4))
    Image.fromarray(pixels).save(cli.folder / "in.png")
    expected = pixels.astype(float)
    for axis in [0, 1]:
        expected = scipy.signal.resample_poly(expected, 3, 2, axis, padtype="symmetric")
    result = cli.array("resample", "in.png", "--up", 3, "--down", 2)
    np.testing.assert_allclose(result, expected, rtol=0, atol=1e-3)
    said = cli("run", "in.png", "resample --down 2 | abs", "-o", "out.png").stderr
    assert "alpha channel no longer fits" in said


@pytest.mark.parametrize("zero_phase", [False, True])
@pytest.mark.parametrize("order", [1, 2, 5, 12])
@pytest.mark.parametrize(
    ("kind", "hertz"),
    [
        ("lowpass", [48]),
        ("lowpass", [20000]),
        ("highpass", [300.5]),
        ("bandpass", [1000, 1100]),
        ("bandpass", [300, 20000]),
    ],
)
def test_a_design_is_butterworths(cli, rng, kind, hertz, order, zero_phase):
    x = rng.standard_normal(6000)
    design = ":".join(map(str, ["butter", order, kind, *hertz]))
    flags = "--rate", 48000, "--design", design, *["--zero-phase"] * zero_phase
    apply = scipy.signal.sosfiltfilt if zero_phase else scipy.signal.sosfilt
    expected = apply(butter(order, np.squeeze(hertz), kind, 48000), x)
    np.testing.assert_allclose(
        cli.array("iir", cli.file("x.npy", x), *flags), expected, rtol=0, atol=1e-9
    )


def test_sections_from_a_file_or_typed(cli, rng):
    x, sos = sound(cli, rng, 8000), scipy.signal.ellip(5, 1, 40, 0.3, output="sos")
    np.savetxt(cli.folder / "sos.csv", sos, delimiter=",")
    typed = ",".join(map(str, sos[0]))
    for given, used in [(cli.file("sos.npy", sos), sos), ("sos.csv", sos), (typed, sos[:1])]:
        cli("iir", "in.wav", "--sos", given, "-o", "out.wav")
        assert_written(cli, 8000, scipy.signal.sosfilt(used, x, 0))


def test_an_image_is_filtered_both_ways(cli, rng):
    pixels = random_array(rng, "uint8", (30, 40, 3))
    Image.fromarray(pixels).save(cli.folder / "in.png")
    sos = scipy.signal.butter(2, 0.2, output="sos")
    result = cli.array("iir", "in.png", "--sos", cli.file("sos.npy", sos), "--zero-phase")
    expected = scipy.signal.sosfiltfilt(sos, scipy.signal.sosfiltfilt(sos, pixels / 1, 0), 1)
    np.testing.assert_allclose(result, expected, rtol=0, atol=1e-3)


def test_a_pipe_is_resampled_and_filtered_live(cli, rng):
    x = random_array(rng, "int16", (10 * 441, 2)) // 4
    expected = scipy.signal.resample_poly(x / 1, 160, 147)
    expected = scipy.signal.sosfilt(butter(4, 5000, "lowpass", 48000), expected, 0)
    chain = "resample --to 48000 | iir --design butter:4:lowpass:5000"
    flags = "--raw", "int16", "--channels", 2, "--rate", 44100, "--block", 441
    received = b""
    with cli.start("run", "-", chain, *flags) as process:
        for block in np.split(x, 10):
            process.stdin.write(block.tobytes())
            process.stdin.flush()
            # Of a block's 480 frames, the last few wait for the next block.
            received += process.stdout.read(4 * (480 if received else 460))
        process.stdin.close()
        received += process.stdout.read()
        assert (process.wait(60), process.stderr.read()) == (0, b"")
    actual = np.frombuffer(received, np.int16).reshape(-1, 2)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=0.52)


def test_taps_that_are_longer_than_the_signal_do_not_flow(cli, rng):
    x = rng.standard_normal(50)
    result = cli.array("resample", cli.file("x.npy", x), "--up", 7, "--transport", "flow")
    np.testing.assert_allclose(result, scipy.signal.resample_poly(x, 7, 1), rtol=0, atol=1e-12)


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("resample", "needs --to, --up or --down"),
        ("resample --to 100", "sound or have --rate"),
        ("resample --rate 8000 --to 0", "less than 1"),
        ("resample --rate 8000 --to 100 --axis 1", "along time"),
        ("resample --to 100 --up 2", "excludes"),
        ("resample --up 1000003 --down 2", "simpler ratio"),
        ("resample --up 2 --mode valid", "none of same, full, causal"),
        ("resample --up 2 --taps nothing", "--taps"),
        ("iir", "needs --sos or --design"),
        ("iir --sos 1,2,3", "rows of b0,b1,b2,a0,a1,a2"),
        ("iir --design butter:2:lowpass:100", "sound or have --rate"),
        ("iir --rate 8000 --design cheby:2:lowpass:100", "is not butter:ORDER"),
        ("iir --rate 8000 --design butter:2:notch:100", "is not butter:ORDER"),
        ("iir --rate 8000 --design butter:2:bandpass:100", "two frequencies"),
        ("iir --rate 8000 --design butter:0:lowpass:100", "order from 1 to 128"),
        ("iir --rate 8000 --design butter:65:bandpass:100:200", "order from 1 to 64"),
        ("iir --rate 8000 --design butter:2:lowpass:4000", "under 4000 Hz"),
        ("iir --rate 8000 --design butter:2:bandpass:900:300", "above 900"),
    ],
)
def test_a_mistake_needs_no_daemon(offline, command, words):
    name, *flags = command.split()
    assert words in offline.refusal(name, offline.file("x.npy", np.ones((9, 2))), *flags)


def test_a_table_with_a_rate_keeps_its_header(cli):
    table = cli.file("in.csv", "left,right\n1,2\n3,4\n5,6\n")
    cli("iir", table, "--rate", 100, "--design", "butter:2:lowpass:10", "-o", "out.csv")
    assert (cli.folder / "out.csv").read_text().startswith("left,right\n")


def test_more_channels_than_frames_are_warned_of(cli):
    rows = cli.file("in.npy", np.zeros((2, 600), np.float32))
    done = cli("resample", rows, "--rate", 100, "--to", 50, "-o", "out.npy")
    assert "2 frames of 600 channels" in done.stderr
