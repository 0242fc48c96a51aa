"""Sound whose header has no length, or a wrong one."""

import struct
import subprocess

import numpy as np
import pytest
from scipy.io import wavfile

from tests.harness.data import assert_same
from tests.harness.wav import chunk, wav

LEVELS = np.int16(9000 * np.sin(np.arange(800) / 9))
SOUND = np.float32(LEVELS / 32768)
ID3V1 = b"TAG" + b"Title".ljust(125, b"\0")
ID3V2 = b"ID3\3\0\0\0\0\0\x20" + bytes(32)


def read(cli, content, name="x.wav"):
    """The samples and the warnings."""
    said = cli("convert", cli.file(name, content), "-o", "x.npy").stderr
    return np.load(cli.folder / "x.npy"), said


def patched(content, at, form, value):
    return content[:at] + struct.pack(form, value) + content[at + struct.calcsize(form) :]


def with_length(content, length):
    return patched(patched(content, 4, "<I", min(length + 36, 0xFFFFFFFF)), 40, "<I", length)


def converted(cli, name, *flags, levels=LEVELS, rate=8000):
    wavfile.write(cli.folder / "in.wav", rate, levels)
    subprocess.run(["sndfile-convert", *flags, "in.wav", name], cwd=cli.folder, check=True)
    return (cli.folder / name).read_bytes()


@pytest.mark.parametrize(
    "length", [0, 2_000_000_000, 0x7FFF0000, 0x7FFFF000, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF]
)
def test_a_placeholder_is_no_promise(offline, length):
    samples, said = read(offline, with_length(wav(LEVELS.tobytes()), length))
    assert_same(samples, SOUND)
    assert said == ""


@pytest.mark.parametrize(
    "tags", [chunk(b"LIST", b"INFO" + chunk(b"INAM", b"A title\0")), chunk(b"id3 ", ID3V2), ID3V1]
)
def test_tags_behind_sound_of_unknown_length_are_no_sound(offline, tags):
    samples, _ = read(offline, with_length(wav(LEVELS.tobytes()), 0x7FFF0000) + tags)
    assert_same(samples, SOUND)


@pytest.mark.parametrize(
    ("name", "marker", "offset", "form", "overhead", "placeholder"),
    [
        ("x.wav", b"data", 4, "<I", 0, 0x80000000),
        ("x.aiff", b"SSND", 4, ">I", 8, 0x7F000008),
        ("x.au", b".snd", 8, ">I", 0, 0xFFFFFFFF),
        ("x.caf", b"data", 4, ">q", 4, -1),
        ("x.w64", b"data", 16, "<q", 24, 2**63 - 1),
        ("x.rf64", b"ds64", 16, "<q", 0, -1),
    ],
)
def test_each_container_gives_all_its_sound(
    offline, name, marker, offset, form, overhead, placeholder
):
    whole = converted(offline, name)
    if name in ["x.wav", "x.aiff"]:
        whole = patched(whole, 4, form, whole.index(marker) + overhead + 400)
    for length in [placeholder, 0, overhead + 400]:
        samples, said = read(offline, patched(whole, whole.index(marker) + offset, form, length))
        assert_same(samples, SOUND)
        assert ("400 bytes of sound, but 1600 follow" in said) == (length == overhead + 400)


def test_compressed_sound_past_a_stale_length_is_read(offline):
    whole = converted(offline, "x.wav", "-ima-adpcm", levels=np.tile(LEVELS, 4))
    stale = patched(patched(whole, 4, "<I", 308), whole.index(b"data") + 4, "<I", 256)
    assert_same(read(offline, stale)[0], read(offline, whole)[0])


def test_a_header_that_contradicts_itself_and_joined_files_are_refused(offline):
    whole = wav(LEVELS.tobytes())
    stale = offline.file("x.wav", patched(whole, 40, "<I", 400))
    assert "400 bytes of sound, but 1600 follow" in offline.refusal("convert", stale)
    assert "joined" in offline.refusal("convert", offline.file("x.wav", whole + whole))


@pytest.mark.parametrize(
    "trailer",
    [ID3V1, ID3V2, bytes(404), b"\n", chunk(b"abcd", b"odd"), chunk(b"abcd", b"") + ID3V1],
)
def test_what_follows_the_sound_is_no_more_of_it(offline, trailer):
    for content in [wav(LEVELS.tobytes()) + trailer, wav(LEVELS.tobytes(), after=trailer)]:
        samples, said = read(offline, content)
        assert_same(samples, SOUND)
        assert said == ""


def test_a_chunk_behind_the_sound_of_a_w64_is_no_more_of_it(offline):
    trailer = b"junk".ljust(16, b"x") + struct.pack("<q", 32) + b"12345678"
    assert_same(read(offline, converted(offline, "x.w64") + trailer)[0], SOUND)


@pytest.mark.parametrize("name", ["x.ogg", "x.flac"])
def test_joined_streams_are_all_read(offline, name):
    whole = converted(offline, name)
    assert_same(read(offline, whole + whole, name)[0], np.tile(read(offline, whole, name)[0], 2))
    mixed = offline.file(name, whole + converted(offline, name, rate=16000))
    assert "16000 Hz" in offline.refusal("convert", mixed)


def mp3(cli, *flags):
    """Noise and then silence, so that the first frame tells nothing of the others' sizes."""
    levels = np.zeros(132300, np.int16)
    levels[:20000] = np.random.default_rng(1).integers(-9000, 9000, 20000)
    wavfile.write(cli.folder / "in.wav", 44100, levels)
    return subprocess.check_output(["lame", "--quiet", *flags, "in.wav", "-"], cwd=cli.folder)


@pytest.mark.parametrize("flags", ["-t -V 2", "-t -b 128", "-t --abr 96"])
def test_an_mp3_with_no_length_gives_every_frame(offline, rng, flags):
    whole = mp3(offline, *flags.split())
    samples, said = read(offline, whole, "x.mp3")
    assert (samples.shape, said) == ((133632,), "")
    for content in [
        ID3V2 + whole + ID3V1,
        ID3V2 + bytes(700) + whole,
        whole + b"picture" + rng.bytes(100_000),
        wav(whole, encoding=0x55),
    ]:
        same, said = read(offline, content, "x.mp3")
        assert_same(same, samples)
        assert said == ""
    assert_same(offline.array("convert", "-", stdin=whole), samples)


def test_an_mp3s_length_is_no_limit(offline):
    whole = converted(offline, "x.mp3", levels=np.tile(LEVELS, 50), rate=44100)
    assert len(read(offline, whole, "x.mp3")[0]) == 40000
    assert len(read(offline, whole + whole, "x.mp3")[0]) >= 80000
    mixed = offline.file("x.mp3", whole + converted(offline, "y.mp3", rate=32000))
    assert "32000 Hz" in offline.refusal("convert", mixed)


def test_damage_to_an_mp3_with_no_length_is_said(offline):
    whole = mp3(offline, "-t", "-b", "128")
    samples, said = read(offline, whole[:9000] + bytes(2000) + whole[11000:], "x.mp3")
    assert len(samples) >= 133632 - 6 * 1152
    assert "damaged after" in said
    samples, said = read(offline, whole[:-100], "x.mp3")
    assert len(samples) == 133632 - 1152
    assert "cut short" in said
    assert "no frames of MP3" in offline.refusal("convert", offline.file("x.mp3", "1,2,3"))


@pytest.mark.parametrize(
    ("how", "words"),
    [
        ({"bits": 64}, "64-bit integers"),
        ({"bits": 48, "mask": 4}, "48-bit integers"),
        ({"bits": 16, "encoding": 3}, "16-bit floats"),
        ({"encoding": 0x2000}, "compression, number 0x2000"),
    ],
    ids=str,
)
def test_an_encoding_that_cannot_be_read_is_named(offline, how, words):
    said = offline.refusal("convert", offline.file("x.wav", wav(bytes(48), **how)))
    assert words in said
    assert "damaged" not in said


def test_so_is_the_depth_of_an_aiff_or_a_caf(offline):
    for name, marker, offset in [("x.aiff", b"COMM", 14), ("x.caf", b"desc", 42)]:
        whole = converted(offline, name)
        deep = offline.file(name, patched(whole, whole.index(marker) + offset, ">H", 64))
        assert "64-bit integers" in offline.refusal("convert", deep)
