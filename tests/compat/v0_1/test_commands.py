"""Scripts written for the command line of 0.1: its commands, steps, flags and JSON."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

from tests.compat.v0_1 import reference as ref
from tests.compat.v0_1.contract import check_fields, values_of
from tests.compat.v0_1.reference import HOLES, LONG, A, B, X, check, convolved, order

INT16 = X.astype("int16")
TAPS = [1, 2, 4]


@pytest.fixture(autouse=True)
def inputs(command):
    arrays = {"x": X, "a": A, "b": B, "holes": HOLES, "long": LONG, "int16": INT16}
    arrays |= {"half": X.astype("float16"), "keep": A > 0, "mask": np.float64(TAPS)}
    for name, array in arrays.items():
        np.save(name, array)


def from_json(result):
    values = np.array([float(each) for each in result["values"]])
    return values.astype(result["dtype"]).reshape(result["shape"])


def check_report(report):
    check_fields(report, "Report", but=["timeline"])
    assert isinstance(report["transport"], str)
    assert report["round_trip_ms"] > 0


COMMANDS = {
    "increment int16.npy": INT16 + 1,
    "increment x.npy --by -2.5": X - 2.5,
    "increment x.npy --dtype int64 --by 4611686018427387905": X.astype("int64") + (2**62 + 1),
    "convolve x.npy --mask 0.5,2": convolved(X, [0.5, 2]),
    "convolve int16.npy --mask 1,2,4": convolved(X, TAPS).astype("int64"),
    "convolve int16.npy --mask 0.5,2": convolved(X, [0.5, 2]),
    "convolve x.npy --mask mask.npy": convolved(X, TAPS).astype("float64"),
    "convolve x.npy --mask '1,0,2;0,-1,3'": convolved(X, [[1, 0, 2], [0, -1, 3]]),
    "convolve x.npy --mask 1,2,4 --correlate --axis 0": convolved(X, TAPS[::-1], axes=[0]),
    "convolve x.npy --mask 1,2,4 --axis 0,1 --algorithm auto": convolved(X, np.outer(TAPS, TAPS)),
    **{f"convolve x.npy --mask 1,2,4 --mode {m}": convolved(X, TAPS, m) for m in values_of("Mode")},
    **{
        f"convolve x.npy --mask 1,2,4,8 --boundary {b}": convolved(X, [*TAPS, 8], boundary=b)
        for b in ref.PADS
    },
    "convolve x.npy --mask gaussian:1.5": ndimage.gaussian_filter1d(X, 1.5, mode="constant"),
    "convolve x.npy --mask box:3": ndimage.uniform_filter1d(X, 3, mode="constant"),
    "convolve x.npy --mask sobel-x": ndimage.sobel(X, 1, mode="constant"),
    "convolve x.npy --mask sobel-y": ndimage.sobel(X, 0, mode="constant"),
    "convolve x.npy --mask sharpen": X - ndimage.laplace(X, mode="constant"),
    "sort holes.npy": np.sort(HOLES),
    "sort x.npy --axis 0 --descending --top 2": -np.sort(-X, 0)[:2],
    "sort x.npy --indices": order(X),
    "sort x.npy --by a.npy": np.take_along_axis(X, order(A), -1),
    "sort x.npy --by-column 2": X[order(X[:, 1])],
    "sort half.npy": np.sort(X),
    **{f"reduce x.npy --op {op} --axis 1": getattr(np, op)(X, 1) for op in ref.REDUCTIONS},
    "reduce int16.npy --op sum": INT16.sum(),
    "reduce x.npy --op dot --with a.npy": (X * A).sum(),
    "reduce holes.npy --op var --skip-nan --ddof 1 --keep-dims": np.nanvar(
        HOLES, ddof=1, keepdims=True
    ),
    "scan int16.npy": INT16.cumsum(),
    "scan x.npy --axis 0 --exclusive": X.cumsum(0) - X,
    **{f"scan x.npy --op {op} --axis -1": f.accumulate(X, 1) for op, f in ref.SCANS.items()},
    "convert half.npy": X,
    "convert x.npy --column 3": X[:, 2],
    "convert x.npy --dtype uint8": X.clip(0, None).astype("uint8"),
}

# Each runs on x.npy.
CHAINS = {
    **{
        " ".join([name, *["a.npy", "b.npy"][: len(operands)]]): expected
        for name in ref.FUNCTIONS
        for operands, expected in [ref.transformed(name)]
    },
    **{f"abs | cast {dtype}": abs(X).astype(dtype) for dtype in values_of("Dtype")},
    "subtract 1 --swap | clip -inf -.5": np.minimum(1 - X, -0.5),
    "greater-equal 1,2,3,4,0,-1,-2,-3": np.greater_equal(X, [1, 2, 3, 4, 0, -1, -2, -3]),
    "add half.npy | copy": X + X,
    "gather 9,-1": X.take([9, -1]),
    "gather 3 --axis 1": X[:, 3],
    "reverse": np.flip(X),
    "reverse --axis 0": X[::-1],
    "filter keep.npy": X[A > 0],
    "unique": np.unique(X),
    "fill 7": np.full(X.shape, 7),
    "fill 0.5 --shape 2,3 --dtype float32": np.full((2, 3), 0.5, "float32"),
    "sequence": np.arange(X.size).reshape(X.shape),
    "sequence 2 0.5 --shape 4": np.array([2, 2.5, 3, 3.5]),
    "sequence 5 --shape 3 --dtype uint8": np.uint8([5, 6, 7]),
    "increment --by 2 | convolve --mask '1,2;3,4' --mode valid | scan --op max --axis 1": (
        np.maximum.accumulate(convolved(X + 2, [[1, 2], [3, 4]], "valid"), 1)
    ),
    "greater 0 --as high | filter high --from input | sort --descending": -np.sort(-X[X > 0]),
    "negate --as keys | sort --by keys --from input": -np.sort(-X),
    "abs --as size | reduce --op dot --with size --from input": (X * abs(X)).sum(),
    "gather 0,1,2 --as taps | convolve --mask taps --from input": convolved(X, X[0, :3]),
}


@pytest.mark.parametrize("line", COMMANDS)
def test_commands(command, line):
    check(command.array(line), COMMANDS[line])


@pytest.mark.parametrize("steps", CHAINS)
def test_chains(command, steps):
    check(command.array(f'run x.npy "{steps}"'), CHAINS[steps])


@pytest.mark.parametrize(
    ("arguments", "names", "expected"),
    [
        ("'unique --counts'", ["values", "counts"], np.unique(X, return_counts=True)),
        ("'partition keep.npy'", ["result", "count"], ref.partitioned(X, A > 0)),
        ("'filter keep.npy --indices'", ["result", "indices"], (X[A > 0], np.flatnonzero(A > 0))),
        ("'sort --indices --as keys,places'", ["keys", "places"], (np.sort(X), order(X))),
        ("'abs --as p | negate --as n' --outputs n,p", ["n", "p"], (-abs(X), abs(X))),
    ],
)
def test_several_outputs(command, arguments, names, expected):
    command(f"run x.npy {arguments} -o {{}}.npy")
    check(tuple(np.load(f"{name}.npy") for name in names), expected)
    reply = command.json(f"run x.npy {arguments}")
    assert list(reply["outputs"]) == names
    check(tuple(map(from_json, reply["outputs"].values())), expected)
    check(from_json(reply["result"]), expected[0])


PLAN = """{
  "steps": [
    {"reduce": {"op": "REDUCTION_MEAN", "axis": -1, "keep_dims": true}, "outputs": ["mean"]},
    {
      "input": "input",
      "transform": {"function": "FUNCTION_SUBTRACT", "operands": [{"ref": "mean"}]}
    },
    {"transform": {"function": "FUNCTION_MULTIPLY", "operands": [{"ref": "gain"}]}},
    {"transform": {"function": 1, "operands": [{"ref": "offset"}]}},
    {
      "convolve": {"mask": {"values": [1, 2]}, "secondMask": {"values": [3]}, "mode": "MODE_FULL"},
      "outputs": ["smooth"]
    }
  ],
  "outputs": ["smooth", "mean"]
}"""


def test_a_plan_file(command):
    Path("plan.json").write_text(PLAN)
    command("run x.npy --plan plan.json --input gain=a.npy --input offset=b.npy -o {}.npy")
    mean = X.mean(-1, keepdims=True)
    check(np.load("mean.npy"), mean)
    check(np.load("smooth.npy"), convolved((X - mean) * A + B, [[3], [6]], "full"))


def test_standard_input_and_output(command):
    assert command("sort -", b"3\n1\n2\n").split() == ["1", "2", "3"]
    assert command("reduce - --op sum", Path("int16.npy").read_bytes()) == f"{INT16.sum()}\n"
    lines = command("run x.npy 'divide 3'").splitlines()
    check(np.loadtxt(lines, "float32", delimiter=","), X / 3)


def test_the_json_of_a_call(command):
    reply = command.json("run x.npy 'divide 0 | sort' --device 1")
    check_report(reply)
    assert [step["operation"] for step in reply["steps"]] == ["transform", "sort"]
    assert reply["device"]["index"] == 1
    assert set(reply["result"]["values"]) == {"-inf", "inf", "nan"}
    result = command.json("sort int16.npy")["result"]
    assert (result["dtype"], result["shape"]) == ("int16", [5, 8])
    assert result["values"] == np.sort(INT16).ravel().tolist()
    result = command.json("sort x.npy --output sorted.npy")["result"]
    assert (result["dtype"], result["shape"]) == ("float32", [5, 8])
    check(np.load("sorted.npy"), np.sort(X))


@pytest.mark.parametrize("transport", ["auto", *ref.TRANSPORTS])
def test_transports(command, transport):
    flags = f"--transport {transport} --timeout 2m --retry-for 0 --no-spawn"
    reply = command.json(f"convolve long.npy --mask 1,2,4 {flags} -o out.npy")
    assert transport in ("auto", reply["transport"])
    check(np.load("out.npy"), convolved(LONG, TAPS))


def test_forced_algorithms(command):
    np.save("image", ref.IMAGE)
    np.save("mask", ref.SEPARABLE)
    for name in ref.ALGORITHMS[command.json("devices")["devices"][0]["device"]["kind"]]:
        reply = command.json(f"convolve image.npy --mask mask.npy --algorithm {name} -o out.npy")
        assert [step["algorithm"] for step in reply["steps"]] == [name]
        check(np.load("out.npy"), convolved(ref.IMAGE, ref.SEPARABLE))


def test_timing_and_trace(command):
    assert command.run("sort long.npy -o out.npy --timing").stderr
    reply = command.json("sort long.npy -o out.npy --trace trace.json")
    spans = [e for e in json.loads(Path("trace.json").read_text())["traceEvents"] if e["ph"] == "X"]
    kernel = next(each for each in spans if each["cat"] == "kernel")
    assert kernel.keys() >= {"name", "pid", "tid", "ts", "dur"}
    assert kernel["args"]["request_id"] == reply["request_id"]
    assert kernel["args"]["algorithm"] == reply["steps"][0]["algorithm"]


def test_many_files(command):
    reply = command.json("sort x.npy a.npy --output-dir sorted")
    check_report(reply)
    for entry, name, x in zip(reply["files"], ["x.npy", "a.npy"], [X, A], strict=True):
        check_report(entry)
        assert (entry["input"], entry["output"]) == (name, f"sorted/{name}")
        check(np.load(entry["output"]), np.sort(x))
    command("run x.npy a.npy 'abs | negate' --output-dir tables --format csv")
    command("convert x.npy b.npy --output-dir tables --format tsv")
    check(np.loadtxt("tables/a.csv", "float32", delimiter=","), -abs(A))
    check(np.loadtxt("tables/b.tsv", "float32", delimiter="\t"), B)


@pytest.mark.parametrize("transport", ["auto", *ref.STORE_TRANSPORTS])
def test_put_and_get(command, transport):
    printed = command(f"arrays put long.npy --transport {transport}")
    assert re.fullmatch(r"@\S+\n", printed)
    check(command.array(f"arrays get {printed} --transport {transport}"), LONG)
    command(f"arrays delete {printed}")


def test_stored_arrays(command):
    stored = command.json("arrays put half.npy --expiry 10m --device 1")
    check_fields(stored, "StoredArray")
    facts = {"dtype": "DTYPE_FLOAT32", "shape": [5, 8], "device": 1, "expiry_seconds": 600}
    assert facts.items() <= stored.items()
    x = "@" + stored["handle"]
    mask = command("arrays put mask.npy --dtype float32").strip()
    smooth = command(f"convolve {x} --mask {mask} -o @ --expiry 300").strip()
    total = "@" + command.json(f"run a.npy 'add {smooth}' -o @")["result"]["handle"]
    check(command.array(f"arrays get {total}"), A + convolved(X, TAPS))
    check(command.array(f"reduce {x} --op max"), X.max())

    made = {x, mask, smooth, total}
    listed = command.json("arrays list")
    check_fields(listed, "ListArraysResponse")
    assert made <= {"@" + each["handle"] for each in listed["arrays"]}
    assert made <= set(command("arrays list").split())
    command(f"arrays delete {' '.join(made)}")
    assert not made & set(command("arrays list").split())


def test_devices_and_health(command):
    status = command.json("devices")
    check_fields(status, "ListDevicesResponse")
    assert len(status["devices"]) == 2
    assert status["devices"][0]["device"]["name"] in command("devices")
    assert command("health --timeout 60s") == "SERVING\n"
    assert command.json("health")["status"] == "SERVING"


def test_the_server_flag_overrides_the_variable(command, tmp_path):
    nowhere = f"unix:{tmp_path}/none"
    assert command(f"health --server {command.address}", GPULANE_SERVER=nowhere) == "SERVING\n"


def check_measurement(row):
    check_fields(row["device"], "Device")
    check_fields(row["timing"], "Timing")
    assert all(isinstance(row[key], str) for key in ["transport", "algorithm", "checked"])
    assert min(row[key] for key in ["calls", "calls_per_second", "gb_per_second"]) > 0
    assert row["refused"] == 0
    assert 0 < row["p50_ms"] <= row["p99_ms"]


@pytest.mark.parametrize(
    ("arguments", "facts"),
    [
        ("increment --size 4KiB --callers 2 --transport stream", {"transport": "stream"}),
        ("reduce --shape 16,32 --dtype int16", {"bytes": 1024}),
        ("'abs | scan' --size 64KiB --rate 100 --callers 1 --in-region", {"bytes": 65536}),
        ("convolve --size 4KiB --taps 5", {"checked": "definition"}),
    ],
)
def test_bench(command, arguments, facts):
    row = command.json(f"bench {arguments} --duration 100ms")
    check_measurement(row)
    assert facts.items() <= row.items()


def test_bench_compares_algorithms(command):
    reply = command.json("bench convolve --shape 32,32 --taps 3,3 --compare --duration 100ms")
    assert "fft" in [row["algorithm"] for row in reply["ranking"]]
    for row in reply["ranking"]:
        check_measurement(row)


@pytest.mark.parametrize(
    "line",
    ["--version", "--help", "run --help", "completion bash", "completion zsh", "completion fish"],
)
def test_commands_that_only_print(command, line):
    assert command(line).strip()
