"""Sound files that libsndfile's own program and the FLAC encoder have written."""

import re
import struct
import subprocess

import numpy as np
import pytest
from scipy.io import wavfile

from tests.harness.data import assert_same

CONTAINERS = ["flac", "aiff", "aifc", "au", "caf", "w64", "rf64", "wavex", "nist", "voc"]


@pytest.fixture
def levels(offline, rng):
    levels = rng.integers(-20000, 20000, (20000, 2), np.int16)
    wavfile.write(offline.folder / "in.wav", 22050, levels)
    return levels


def convert(cli, source, name, *flags):
    subprocess.run(["sndfile-convert", *flags, source, name], cwd=cli.folder, check=True)
    return name


@pytest.mark.parametrize("container", CONTAINERS)
def test_each_container_reads_alike_and_is_refused_when_cut(offline, levels, container):
    name = convert(offline, "in.wav", f"x.{container}")
    whole = (offline.folder / name).read_bytes()
    assert_same(offline.array("convert", "-", stdin=whole), np.float32(levels / 32768))
    for size in [len(whole) // 2, len(whole) - 400]:
        assert "cut short" in offline.refusal("convert", offline.file(name, whole[:size]))


@pytest.mark.parametrize("name", ["x.ogg", "x.mp3"])
def test_lossy_ones_are_read_and_refused_when_cut(offline, name):
    tone = np.float32(0.5 * np.sin(np.arange(200_000) / 9))
    wavfile.write(offline.folder / "in.wav", 44100, tone)
    read = offline.array("convert", convert(offline, "in.wav", name))
    assert read.shape == tone.shape
    assert np.std(read - tone) < 0.02
    whole = (offline.folder / name).read_bytes()
    cut = offline.file(name, whole[: len(whole) * 3 // 4])
    assert "cut short" in offline.refusal("convert", cut)


@pytest.mark.parametrize("depth", ["-pcms8", "-pcm16", "-pcm24"])
@pytest.mark.parametrize("output", ["out.flac", "out.aiff", "out.wav"])
def test_rate_channels_and_depth_are_kept(offline, levels, depth, output):
    source = convert(offline, "in.wav", "x.aif", depth)
    assert offline("convert", source, "-o", output).stderr == ""
    said = subprocess.check_output(["sndfile-info", output], cwd=offline.folder, text=True)
    encoding = {"-pcms8": "[15]", "-pcm16": "2", "-pcm24": "3"}[depth]
    assert re.search(rf"Format +: 0x\w+000{encoding}\n", said)
    rate, written = wavfile.read(offline.folder / convert(offline, output, "a.wav", "-pcm32"))
    assert (rate, written.shape) == (22050, levels.shape)
    assert_same(
        written, wavfile.read(offline.folder / convert(offline, source, "b.wav", "-pcm32"))[1]
    )


def test_a_flac_is_sound_to_its_own_decoder_and_damage_is_noticed(offline, levels):
    offline("convert", "in.wav", "-o", "x.flac")
    subprocess.run(["flac", "--silent", "--decode", "x.flac"], cwd=offline.folder, check=True)
    assert_same(wavfile.read(offline.folder / "x.wav")[1], levels)
    whole = (offline.folder / "x.flac").read_bytes()
    offline.file("x.flac", whole[:30000] + bytes(50) + whole[30050:])
    assert "damaged" in offline.refusal("convert", "x.flac")


def test_silence_cannot_unpack_past_the_limit(offline):
    wavfile.write(offline.folder / "in.wav", 8000, np.zeros(1 << 20, np.int16))
    name = convert(offline, "in.wav", "x.flac")
    assert "--max-unpacked" in offline.refusal("convert", name, "--max-unpacked", "1MiB")


def test_long_tags_do_not_hide_that_a_file_is_cut(offline):
    def chunk(name, data):
        return name + struct.pack("<I", len(data)) + data

    form = chunk(b"fmt ", struct.pack("<HHIIHH", 1, 1, 8000, 16000, 2, 16))
    tags = b"".join(chunk(name, b"x" * 1499 + b"\0") for name in [b"ICMT", b"INAM", b"IART"])
    rest = chunk(b"LIST", b"INFO" + tags) + chunk(b"data", bytes(2000))
    whole = chunk(b"RIFF", b"WAVE" + form + rest)
    assert offline.array("convert", offline.file("x.wav", whole)).shape == (1000,)
    assert "cut short" in offline.refusal("convert", offline.file("x.wav", whole[:-1000]))
