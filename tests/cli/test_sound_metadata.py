"""What a sound file says of itself is kept, or a warning names it."""

import subprocess

import numpy as np
import pytest

from tests.harness.wav import AMBISONIC_GUID, chunk, mask_of, wav


def sound(channels, **how):
    return wav(np.arange(16 * channels, dtype="<i2").tobytes(), channels, **how)


def convert(cli, source, name, *flags):
    """The file and the warnings."""
    said = cli("convert", source, "-o", name, *flags).stderr
    return (cli.folder / name).read_bytes(), said


@pytest.mark.parametrize(
    ("channels", "mask"), [(4, 0x107), (6, 0x60F), (8, 0x63F), (2, 0xC), (1, 0x8), (4, 0x3), (4, 0)]
)
def test_speakers_are_kept(offline, channels, mask):
    offline.file("in.wav", sound(channels, mask=mask))
    written, said = convert(offline, "in.wav", "out.wav")
    assert (mask_of(written), said) == (mask, "")
    assert convert(offline, "in.wav", "x.aiff")[1] == ""
    written, said = convert(offline, "x.aiff", "out.wav")
    assert (mask_of(written) or 0, said) == (mask, "")
    assert written.endswith(sound(channels)[44:])


def test_speakers_are_kept_through_a_filter(cli):
    cli("convolve", cli.file("in.wav", sound(4, mask=0x107)), "--mask", "1,1", "-o", "out.wav")
    assert mask_of((cli.folder / "out.wav").read_bytes()) == 0x107


def test_a_flacs_speakers_are_read_and_only_its_usual_ones_are_written(offline):
    offline.file("in.wav", sound(4, mask=0x107))
    assert "speaker positions" in convert(offline, "in.wav", "x.flac")[1]
    subprocess.run(["flac", "--silent", "--force", "in.wav"], cwd=offline.folder, check=True)
    written, said = convert(offline, "in.flac", "out.wav")
    assert (mask_of(written), said) == (0x107, "")
    assert convert(offline, offline.file("in.wav", sound(6, mask=0x60F)), "x.flac")[1] == ""
    assert mask_of(convert(offline, "x.flac", "out.wav")[0]) == 0x60F


def test_one_channel_does_not_take_the_speakers_of_all(offline):
    offline.file("in.wav", sound(4, mask=0x107))
    written, said = convert(offline, "in.wav", "out.wav", "--column", 1)
    assert mask_of(written) != 0x107
    assert "speaker positions" in said


def test_ambisonics_are_kept(offline):
    offline.file("in.wav", sound(4, mask=0, guid=AMBISONIC_GUID))
    written, said = convert(offline, "in.wav", "out.wav")
    assert (AMBISONIC_GUID in written, mask_of(written), said) == (True, 0, "")
    assert "speaker positions" in convert(offline, "in.wav", "x.flac")[1]


@pytest.mark.parametrize(
    ("extra", "words"),
    [
        (chunk(b"LIST", b"INFO" + chunk(b"INAM", b"Dawn\0\0")), "tags"),
        (chunk(b"bext", bytes(602)), "time code"),
        (chunk(b"cue ", bytes(4)), "markers"),
        (chunk(b"guan", b"Loc Position: 1 2"), 'chunk "guan"'),
    ],
    ids=["tags", "bext", "cue", "other"],
)
def test_what_is_not_kept_is_named(offline, extra, words):
    for place in ["before", "after"]:
        offline.file("in.wav", sound(2, **{place: extra}))
        assert words in convert(offline, "in.wav", "out.wav")[1]
        assert convert(offline, "in.wav", "out.npy")[1] == ""


def test_an_mp3s_tags_are_named(offline):
    offline.file("in.wav", wav(bytes(20000)))
    for flags, tagged in [([], False), (["--tt", "Dawn"], True)]:
        subprocess.run(
            ["lame", "--quiet", *flags, "in.wav", "x.mp3"], cwd=offline.folder, check=True
        )
        assert ("tags" in convert(offline, "x.mp3", "out.wav")[1]) == tagged
