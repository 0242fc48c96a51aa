"""Every step is a command."""

import numpy as np
import pytest

from tests.harness.data import assert_same

X = np.array([3.0, -1.0, 4.0, 1.0, -5.0, 9.0, 4.0])


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("abs x.npy", np.abs(X)),
        ("add x.npy -3", X - 3),
        ("add x.npy -.5", X - 0.5),
        ("subtract x.npy --swap 1", 1 - X),
        ("multiply x.npy x.npy", X * X),
        ("less-equal x.npy 3", X <= 3),
        ("less_equal x.npy 3", X <= 3),
        ("clip x.npy -2 2", np.clip(X, -2, 2)),
        ("where high.npy x.npy 0", np.where(X > 1, X, 0)),
        ("cast x.npy int8", np.int8(X)),
        ("negate x.npy --dtype float32", np.float32(-X)),
        ("gather x.npy 0,-1", X[[0, -1]]),
        ("reverse x.npy", X[::-1]),
        ("filter x.npy high.npy", X[X > 1]),
        ("unique x.npy", np.unique(X)),
        ("copy x.npy", X),
        ("fill x.npy 2 --shape 2,3 --dtype uint8", np.full((2, 3), 2, np.uint8)),
        ("sequence x.npy", np.arange(7)),
        ("sequence x.npy 10 -2", 10 - 2 * np.arange(7)),
    ],
)
def test_a_step_as_a_command(cli, command, expected):
    cli.file("x.npy", X)
    cli.file("high.npy", X > 1)
    assert_same(cli.array(*command.split()), expected)


def test_an_operand_that_looks_like_a_flag(cli):
    file = cli.file("x.txt", "1.5 2")
    assert "put -- before it" in cli.refusal("minimum", file, "-inf")
    assert cli("minimum", file, "--", "-inf").stdout == "-inf\n-inf\n"


def test_several_results(cli):
    file = cli.file("x.txt", "7 5 7")
    assert cli("unique", file, "--counts").stdout == "values,counts\n5,1\n7,2\n"
    cli("unique", file, "--counts", "-o", "{}.npy")
    assert np.load(cli.folder / "counts.npy").tolist() == [1, 2]


def test_the_operands_follow_many_inputs(cli):
    cli("clip", cli.file("a.npy", X), cli.file("b.npy", -X), 0, 3, "--output-dir", "out")
    assert_same(np.load(cli.folder / "out/a.npy"), np.clip(X, 0, 3))
    assert_same(np.load(cli.folder / "out/b.npy"), np.clip(-X, 0, 3))


def test_a_file_is_no_optional_operand(cli):
    files = [cli.file(f"{name}.npy", X) for name in "abc"]
    for start in [[], [5]]:
        cli("sequence", *files, *start, "--output-dir", "out")
        for file in files:
            assert_same(np.load(cli.folder / "out" / file), np.arange(7) + sum(start))


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("add x.npy", "add needs 1 operand, as in add A"),
        ("clip x.npy 1", "clip needs 2 operands, as in clip LOW HIGH"),
        ("abs x.npy 3", '"3" is a second input'),
        ("add x.npy y", '"y" is not a number'),
        ("cast x.npy real", '"real" is none of bool,'),
        ("abs x.npy --axis 1", 'abs has no flag "--axis"'),
        ("add 1", "add needs 1 operand"),
    ],
)
def test_a_mistake_needs_no_daemon(offline, command, words):
    offline.file("x.npy", X)
    assert words in offline.refusal(*command.split())


def test_an_integer_that_has_to_be_rounded_gets_a_warning(cli):
    assert "read as float64" in cli("less", cli.file("x.txt", "1"), 2**64).stderr
