"""The steps that rearrange an array, on arrays, sound, images and tables."""

import numpy as np
import pytest
from PIL import Image
from scipy.io import wavfile

from tests.harness.data import assert_same, random_array

X = np.arange(24, dtype=np.int32).reshape(2, 3, 4)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("slice -1,1:,::-2", X[-1, 1:, ::-2]),
        ("slice None,...,:2", X[None, ..., :2]),
        ("reshape -1,4", X.reshape(-1, 4)),
        ("transpose", X.T),
        ("transpose 1,0,2", X.transpose(1, 0, 2)),
        ("broadcast 2,2,3,4", np.stack([X, X])),
        ("pad 1 --constant 9", np.pad(X, 1, constant_values=9)),
        ("pad 1,2 --boundary wrap --axis 0,2", np.pad(X, [(1, 2), (0, 0), (1, 2)], "wrap")),
        ("roll -5", np.roll(X, -5)),
        ("roll 1,2 --axis 0,2", np.roll(X, (1, 2), (0, 2))),
        ("repeat 2 --axis 1", X.repeat(2, 1)),
        ("concatenate x.npy --axis -1", np.concatenate([X, X], -1)),
        ("scatter 0,5 -1", np.where((X == 0) | (X == 5), -1, X)),
        ("gather order.npy --axis 2 --along-axis", X[..., ::-1]),
        ("searchsorted 4,9 --swap --right", np.searchsorted([4, 9], X, "right")),
        ("reduce --op max --axis 0,2", X.max((0, 2))),
        ("reduce --op all --axis 1", X.all(1)),
        ("astype uint8", X.astype(np.uint8)),
    ],
)
def test_a_step_as_a_command_and_in_a_chain(cli, command, expected):
    cli.file("x.npy", X)
    cli.file("order.npy", np.argsort(-X))
    name, *rest = command.split()
    assert_same(cli.array(name, "x.npy", *rest), expected)
    assert_same(cli.array("run", "x.npy", f"copy | {command}"), expected)


@pytest.mark.parametrize("channels", [3, 4])
@pytest.mark.parametrize(
    ("steps", "numpys"),
    [
        ("slice 2:9,::2", lambda x: x[2:9, ::2]),
        ("pad 2 --boundary nearest", lambda x: np.pad(x, [(2, 2), (2, 2), (0, 0)], "edge")),
        ("transpose 1,0,2", lambda x: x.swapaxes(0, 1)),
        ("repeat 2 --axis y | roll 3 --axis x", lambda x: np.roll(x.repeat(2, 0), 3, 1)),
        ("concatenate in.png --axis x", lambda x: np.hstack([x, x])),
    ],
)
def test_an_image_keeps_its_channels(cli, rng, channels, steps, numpys):
    pixels = random_array(rng, "uint8", (10, 12, channels))
    Image.fromarray(pixels).save(cli.folder / "in.png")
    cli("run", "in.png", steps, "-o", "out.png")
    assert_same(np.asarray(Image.open(cli.folder / "out.png")), numpys(pixels))


@pytest.mark.parametrize(
    ("steps", "numpys"),
    [
        ("slice 10:50", lambda x: x[10:50]),
        ("pad 0,7", lambda x: np.pad(x, [(0, 7), (0, 0)])),
        ("roll 3 | repeat 2", lambda x: np.roll(x, 3, 0).repeat(2, 0)),
        ("concatenate in.wav", lambda x: np.vstack([x, x])),
    ],
)
def test_sound_is_moved_along_its_time(cli, rng, steps, numpys):
    samples = random_array(rng, "int16", (100, 2))
    wavfile.write(cli.folder / "in.wav", 8000, samples)
    cli("run", "in.wav", steps, "-o", "out.wav")
    rate, actual = wavfile.read(cli.folder / "out.wav")
    assert rate == 8000
    assert_same(actual, numpys(samples))


def test_a_table_keeps_its_names_only_while_they_fit(cli):
    cli.file("t.csv", "a,b\n1,2\n3,4\n5,6\n")
    for steps, text in [
        ("slice 1: | roll 1", "a,b\n5,6\n3,4\n"),
        ("slice :1,::-1", "2,1\n"),
        ("slice :2 | transpose", "1,3\n2,4\n"),
    ]:
        cli("run", "t.csv", steps, "-o", "out.csv")
        assert (cli.folder / "out.csv").read_text() == text


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("slice x.npy 1:2:3:4", "is not an index"),
        ("slice x.npy 1,,2", "is not an index"),
        ("slice x.npy 0.5:", "is not an index"),
        ("slice x.npy 0,0,0,0", "the slice is of 4 axes"),
        ("reshape x.npy 2x12", "is not an integer"),
        ("reshape x.npy 5", "cannot take the shape [5]"),
        ("pad x.npy 1,2,3", "one before and one after"),
        ("repeat x.npy 1,2", "is not a count"),
        ("roll in.png 1", "roll needs --axis y"),
    ],
)
def test_refusals(cli, command, words):
    cli.file("x.npy", X)
    Image.new("RGB", (4, 4)).save(cli.folder / "in.png")
    assert words in cli.refusal(*command.split())
