"""--dry-run says what a command would do, and does none of it."""

import json

import numpy as np
import pytest
from PIL import Image

from tests.harness.cli import Cli
from tests.harness.daemon import Daemon

X = np.arange(12_000, dtype=np.float32).reshape(30, 400)


def rows(printed):
    return [line.split("  ") for line in printed.splitlines() if line.startswith("  ")]


def cells(printed):
    return [[cell.strip() for cell in row if cell] for row in rows(printed)[1:]]


@pytest.mark.parametrize(
    "command",
    [
        ("convolve", "x.npy", "--mask", "box:9", "--mode", "valid"),
        ("sort", "x.npy", "--indices", "--top", 5),
        ("sort", "t.csv", "--by-column", "n", "--indices"),
        ("greater", "x.npy", 3),
        ("run", "x.npy", "cast int16 | sqrt | reduce --op mean --axis 0"),
        ("run", "in.png", "reduce --op mean --axis 2 | convolve --mask gaussian:1"),
    ],
    ids=str,
)
def test_it_agrees_with_the_run(cli, command):
    cli.file("x.npy", X)
    cli.file("t.csv", "name,n\na,3\nb,1\n")
    Image.new("RGB", (30, 20)).save(cli.folder / "in.png")
    before = set(cli.folder.iterdir())
    planned = cli.json(*command, "-o", "out.npy", "--dry-run")
    assert set(cli.folder.iterdir()) == before

    ran = cli.json(*command, "-o", "out.npy")
    (output,) = planned["outputs"]
    assert output["dtype"] == "DTYPE_" + ran["result"]["dtype"].upper()
    assert output["shape"] == ran["result"]["shape"]
    for key in ["operation", "algorithm"]:
        assert [step[key] for step in planned["steps"]] == [step[key] for step in ran["steps"]]
    assert planned["device"] == ran["device"]
    assert planned["memory_bytes"] > 0


def test_each_step_has_its_type_shape_and_algorithm(cli):
    chain = "abs | greater 3 --as high | filter high --from input | unique --counts"
    command = ("run", cli.file("x.npy", X), chain, "--dry-run")
    printed = cli(*command).stdout
    algorithms = [step["algorithm"] for step in cli.json(*command)["steps"]]
    assert cells(printed) == [
        ["abs", "float32[30, 400]", algorithms[0]],
        ["greater", "high: bool[30, 400]", algorithms[1]],
        ["filter", "float32[12000] at most", algorithms[2]],
        ["unique", "values: float32[12000] at most", algorithms[3]],
        ["counts: int64[12000] at most"],
    ]
    assert "KiB of device memory" in printed


def test_a_name_stays_text(cli):
    printed = cli("run", cli.file("x.npy", X), "abs --as \x1b[2J", "--dry-run").stdout
    assert "\x1b" not in printed
    assert r"\x1b[2J: float32" in printed


def test_it_stores_nothing_and_leaves_an_old_output(cli):
    file = cli.file("x.npy", X)
    stored = cli.json("arrays", "list")["arrays"]
    cli("sort", file, "-o", "@", "--dry-run")
    assert cli.json("arrays", "list")["arrays"] == stored
    cli("sort", file, "-o", cli.file("old.csv", "kept"), "--dry-run")
    assert (cli.folder / "old.csv").read_text() == "kept"


def test_a_mistake_is_refused_as_in_the_run(cli):
    for command in [
        ("run", cli.file("x.npy", X), "abs | add 1,2"),
        ("abs", "x.npy", "-o", "y.doc"),
    ]:
        assert cli.refusal(*command, "--dry-run") == cli.refusal(*command)


def test_many_files(cli):
    command = ("scan", cli.file("a.npy", X), cli.file("b.npy", X[:2]), "--output-dir", "out")
    files = cli.json(*command, "--dry-run")["files"]
    assert [(each["input"], each["output"], each["outputs"][0]["shape"]) for each in files] == [
        ("a.npy", "out/a.npy", [12_000]),
        ("b.npy", "out/b.npy", [800]),
    ]
    assert "\nb.npy: would run on" in cli(*command, "--dry-run").stdout
    assert not (cli.folder / "out").exists()


def test_many_files_go_on_past_one_that_fails(cli):
    files = cli.file("a.npy", X), cli.file("b.npy", np.array(1)), cli.file("c.npy", X)
    done = cli("sort", *files, "--output-dir", "out", "--dry-run", "--json", status=2)
    assert ["error" in each for each in json.loads(done.stdout)["files"]] == [False, True, False]
    assert "b.npy: " in done.stderr
    assert "1 of 3 files would not be done" in done.stderr


def test_a_pipe_is_planned_as_a_flow(cli):
    raw = ("-", "--raw", "int16", "--rate", 8000, "--channels", 2, "--dry-run")
    printed = cli("convolve", *raw, "--mask", "box:5").stdout
    assert "as a flow" in printed
    assert cells(printed)[0][:2] == ["convolve", "float32[n, 2]"]
    assert "the input is read whole" in cli.refusal("sort", *raw)


def test_bench(cli):
    printed = cli("bench", "sort", "--shape", "3,5", "--dtype", "int8", "--dry-run").stdout
    assert cells(printed)[0][:2] == ["sort", "int8[3, 5]"]


def test_a_call_that_is_too_large_flows_or_fails(backend, tmp_path):
    with Daemon("--backend", backend, "--device-memory", "32MiB") as daemon:
        cli = Cli(tmp_path, daemon.address)
        file = cli.file("x.npy", np.zeros(12_000_000, np.float32))
        assert "as a flow" in cli("abs", file, "--dry-run").stdout
        assert cli.json("abs", file, "-o", "y.npy")["transport"] == "flow"

        done = cli("sort", file, "--dry-run", "--json", status=1)
        planned = json.loads(done.stdout)
        assert planned["refusal_reason"] == "job-too-large"
        assert planned["memory_bytes"] > 32 << 20
        assert planned["refusal"] in done.stderr

        # A call does not fall back on a flow for inputs as small as these.
        for axis, shape in enumerate([(300, 1, 1), (1, 200, 1), (1, 1, 200)]):
            cli.file(f"{axis}.npy", np.ones(shape, np.float32))
        command = "run", "0.npy", "add 1.npy | add 2.npy | reduce --op sum"
        assert cli(*command, "--dry-run", status=1).stderr == cli(*command, status=1).stderr
