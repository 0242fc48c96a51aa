import wave

import numpy as np
import pytest
import scipy.signal
from scipy.io import wavfile

from tests.harness.convolution import TUNED


def write_pcm(path, levels, width, rate=44100):
    """`levels` are signed integers, frames by channels."""
    stored = (levels + 128 * (width == 1)).astype("<i4")
    with wave.open(str(path), "wb") as file:
        file.setparams((levels.shape[1], width, rate, 0, "NONE", ""))
        file.writeframes(stored.view(np.uint8).reshape(-1, 4)[:, :width].tobytes())
    return path


def noise(rng, frames, channels, peak=8000):
    return rng.integers(-peak, peak, (frames, channels))


@pytest.mark.parametrize("width", [1, 2, 3])
def test_convert_changes_nothing(offline, rng, width):
    top = 1 << (8 * width - 1)
    levels = np.concatenate([noise(rng, 5000, 2, top), [[-top, top - 1]]])
    source = write_pcm(offline.folder / "in.wav", levels, width, 22050)
    assert offline("convert", source, "-o", "out.wav").stderr == ""
    assert (offline.folder / "out.wav").read_bytes() == source.read_bytes()
    np.testing.assert_array_equal(
        offline.array("convert", source), np.float32(levels / top), strict=True
    )


@pytest.mark.parametrize("dtype", ["int16", "int32", "float32"])
def test_an_array_becomes_sound_at_a_given_rate(offline, dtype):
    x = np.array([0, 1, -2, 3], dtype)
    file = offline.file("x.npy", x)
    assert "--rate" in offline.refusal("convert", file, "-o", "x.wav")
    offline("convert", file, "-o", "x.wav", "--rate", 8000)
    rate, samples = wavfile.read(offline.folder / "x.wav")
    assert (rate, samples.dtype, samples.tolist()) == (8000, x.dtype, x.tolist())


def test_a_stereo_recording_is_filtered_along_time_on_the_tuned_kernel(cli, rng, backend):
    levels, taps = noise(rng, 400_000, 2), scipy.signal.firwin(127, 0.2)
    source = write_pcm(cli.folder / "in.wav", levels, 2)
    reply = cli.json("convolve", source, "--mask", cli.file("fir.npy", taps), "-o", "out.wav")
    assert reply["steps"][0]["algorithm"] in TUNED[backend]
    rate, samples = wavfile.read(cli.folder / "out.wav")
    assert (rate, samples.dtype) == (44100, np.int16)
    # Half a step of rounding, and float32's error.
    expected = scipy.signal.oaconvolve(levels, taps[:, None], "same", axes=0)
    np.testing.assert_allclose(samples, expected, rtol=0, atol=0.51)


@pytest.mark.parametrize(("channels", "mask_channels"), [(2, 2), (2, 1), (1, 2)])
def test_a_mask_that_is_sound_is_an_impulse_response(cli, rng, channels, mask_channels):
    dry, room = noise(rng, 3000, channels), noise(rng, 700, mask_channels, 900)
    write_pcm(cli.folder / "dry.wav", dry, 2)
    write_pcm(cli.folder / "room.wav", room, 2)
    cli("convolve", "dry.wav", "--mask", "room.wav", "-o", "wet.wav")
    expected = scipy.signal.fftconvolve(dry, room / 32768, axes=0)
    np.testing.assert_allclose(wavfile.read(cli.folder / "wet.wav")[1], expected, rtol=0, atol=0.51)


def test_clipping_is_said_and_normalize_avoids_it(cli):
    source = write_pcm(cli.folder / "in.wav", np.array([[20000], [-30000], [3000]]), 2)
    assert "2 samples were clipped" in cli("convolve", source, "--mask", 2, "-o", "a.wav").stderr
    assert wavfile.read(cli.folder / "a.wav")[1].tolist() == [32767, -32768, 6000]
    assert cli("convolve", source, "--mask", 2, "-o", "b.wav", "--normalize").stderr == ""
    assert wavfile.read(cli.folder / "b.wav")[1].tolist() == [21845, -32768, 3277]


def test_int16_samples_keep_their_scale_through_a_filter(cli):
    file = cli.file("x.npy", np.int16([[0, 4], [4000, 8], [0, 4]]))
    cli("convolve", file, "--mask", "0.25,0.5,0.25", "--rate", 8000, "-o", "x.wav")
    assert wavfile.read(cli.folder / "x.wav")[1].tolist() == [[1000, 4], [2000, 6], [1000, 4]]
    loud = cli("convert", cli.file("x.npy", np.float32([0, 9])), "--rate", 8000, "-o", "x.wav")
    assert "past full scale" in loud.stderr


def test_a_length_left_open_by_a_pipe_is_no_truncation(offline, rng):
    whole = write_pcm(offline.folder / "in.wav", noise(rng, 100, 1), 2).read_bytes()
    piped = whole[:4] + b"\xff" * 4 + whole[8:40] + b"\xff" * 4 + whole[44:]
    assert offline.array("convert", "-", stdin=piped).shape == (100,)


def test_refusals(cli, rng):
    whole = write_pcm(cli.folder / "in.wav", noise(rng, 1000, 2), 2).read_bytes()
    write_pcm(cli.folder / "slow.wav", noise(rng, 10, 2), 2, 8000)
    write_pcm(cli.folder / "three.wav", noise(rng, 10, 3), 2)
    assert "8000 samples a second" in cli.refusal("convolve", "in.wav", "--mask", "slow.wav")
    assert "3 channels" in cli.refusal("convolve", "in.wav", "--mask", "three.wav")
    assert "1-D mask" in cli.refusal("convolve", "in.wav", "--mask", "1,2;3,4")
    assert "resample --to" in cli.refusal("convert", "in.wav", "--rate", 8000, "-o", "out.wav")
    assert "cut short" in cli.refusal("convert", cli.file("cut.wav", whole[:-400]))
    assert "as sound" in cli.refusal("convert", cli.file("stub.wav", whole[:20]))
    unfinished = cli.file("unfinished.wav", whole[:40] + bytes(4) + whole[44:])
    assert "interrupted" in cli.refusal("convert", unfinished)
