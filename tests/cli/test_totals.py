"""Quantiles, histograms and groups."""

import json
import os
import pty

import numpy as np
import pytest

from tests.harness.data import assert_same

X = np.float32([[1, 2, 2], [3, 9, 4]])
SALES = 'shop,units,price\nb,1,0.5\n=a,2,1.5\nb,4,\n"c, d",8,2\n'


@pytest.fixture(autouse=True)
def files(cli):
    cli.file("x.npy", X)
    cli.file("sales.csv", SALES)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("reduce --op median", np.asarray(np.median(X))),
        ("quantile 0.5 --axis 1", np.median(X, 1)),
        ("quantile 0,0.9 --method lower", np.float32([1, 4])),
    ],
)
def test_quantiles(cli, command, expected):
    name, *rest = command.split()
    assert_same(cli.array(name, "x.npy", *rest), expected)
    assert_same(cli.array("run", "x.npy", f"copy | {command}"), expected)


@pytest.mark.parametrize(
    ("flags", "rows"),
    [
        ("--bins 2", "1.0,5.0,5\n5.0,9.0,1\n"),
        ("--bins 2 --range -2:2", "-2.0,0.0,0\n0.0,2.0,3\n"),
        ("--edges 0,2,100 --weights x.npy", "0,2,1.0\n2,100,20.0\n"),
    ],
)
def test_a_histogram_is_a_table(cli, flags, rows):
    assert cli("histogram", "x.npy", *flags.split()).stdout == "low,high,count\n" + rows


def test_a_histogram_in_files_and_in_json(cli):
    cli("histogram", "x.npy", "-o", "{}.npy")
    outputs = json.loads(cli("histogram", "x.npy", "--json").stdout)["outputs"]
    for name, expected in zip(["counts", "edges"], np.histogram(X), strict=True):
        assert_same(np.load(cli.folder / f"{name}.npy"), expected)
        assert_same(np.array(outputs[name]["values"], expected.dtype), expected)


def test_a_histogram_on_a_terminal_has_bars(cli):
    ours, theirs = pty.openpty()
    with cli.start("histogram", "x.npy", "--edges", "0,2,4,5,6", stdout=theirs) as process:
        assert process.wait(60) == 0
    os.close(theirs)
    with os.fdopen(ours, "rb", buffering=0) as terminal:
        rows = [line.split() for line in terminal.read(4096).decode().splitlines()]
    assert [row[:4] for row in rows[:2]] == [["0", "to", "2", "1"], ["2", "to", "4", "3"]]
    # A third of a column shows only where the terminal has UTF-8.
    assert [len("".join(row[4:]).rstrip("▍")) for row in rows] == [13, 40, 13, 0]


@pytest.mark.parametrize(
    ("flags", "text"),
    [
        ("--op sum --column units", 'shop,units\n\'=a,2\nb,5\n"c, d",8\n'),
        ("--op mean --skip-nan", 'shop,units,price\n\'=a,2.0,1.5\nb,2.5,0.5\n"c, d",8.0,2.0\n'),
        ("--op count", 'shop,count\n\'=a,1\nb,2\n"c, d",1\n'),
    ],
)
def test_groups_by_a_column_of_text(cli, flags, text):
    done = cli("reduce", "sales.csv", "--by-column", "shop", *flags.split(), "-o", "out.csv")
    assert (cli.folder / "out.csv").read_text() == text
    assert "formula" in done.stderr


def test_groups_by_a_file_or_by_a_step(cli):
    cli.file("keys.npy", np.int8([[7, 7, -1], [7, -1, -1]]))
    assert cli("reduce", "x.npy", "--op", "max", "--by", "keys.npy").stdout == (
        "keys,result\n-1,9.0\n7,3.0\n"
    )
    steps = "remainder 2 --as odd | reduce --op count --by odd --from input"
    assert cli("run", "x.npy", steps).stdout == "keys,result\n0.0,3\n1.0,3\n"


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("quantile x.npy 50", "must be from 0 to 1"),
        ("quantile x.npy half", "is not a number"),
        ("histogram x.npy --range 1", "with a colon"),
        ("histogram x.npy --bins 2 --edges 0,1", "excludes"),
        ("reduce x.npy --op sum --by-column 1", "needs a table"),
        ("reduce sales.csv --op sum --by-column town", "town"),
        ("reduce sales.csv --op sum --by-column units", 'column 1: "b" is not a number'),
        ("reduce sales.csv --op sum --by-column shop -o y.npy", "gives a table"),
        ("reduce sales.csv --op sum --by-column shop --axis 0", "excludes"),
    ],
)
def test_refusals(cli, command, words):
    assert words in cli.refusal(*command.split())
