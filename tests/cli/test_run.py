"""`gpulane run` and `gpulane scan`."""

import json

import numpy as np
import pytest
import scipy.ndimage
from PIL import Image
from scipy.io import wavfile

from tests.harness.data import assert_same, random_array

X = np.array([3.0, -1.0, 4.0, 1.0, -5.0, 9.0, 4.0])


def test_scan(cli, rng):
    x = rng.integers(-9, 9, (4, 5))
    file = cli.file("x.npy", x)
    assert_same(cli.array("scan", file), np.cumsum(x))
    assert_same(cli.array("scan", file, "--op", "max", "--axis", 0), np.maximum.accumulate(x))
    assert cli("scan", "-", "--op", "prod", "--exclusive", stdin=b"2 3 4").stdout == "1\n2\n6\n"
    assert "none of sum, prod, min, max" in cli.refusal("scan", file, "--op", "mean")


def test_top(cli):
    assert_same(
        cli.array("sort", cli.file("x.npy", X), "--top", 2, "--descending"), np.array([9.0, 4])
    )
    table = cli.file("t.csv", "name,n\na,1\nb,3\nc,2\n")
    assert cli("sort", table, "--by-column", "n", "--top", 2).stdout == "name,n\na,1\nc,2\n"


@pytest.mark.parametrize(
    ("chain", "expected"),
    [
        (
            "convolve --mask 1,2,1 | abs | greater 5.5 | reduce --op sum",
            (np.abs(np.convolve(X, [1, 2, 1], "same")) > 5.5).sum(),
        ),
        ("add -.5|maximum -inf|less-equal 3.5", X - 0.5 <= 3.5),
        ("subtract 1 --swap | clip -2 2 | cast int8", np.int8(np.clip(1 - X, -2, 2))),
        ("less 0 | where 0 input", np.where(X < 0, 0, X)),
        ("multiply 1,2,3,4,5,6,7 | increment --by 2", X * np.arange(1, 8) + 2),
        ("multiply 'a file.npy'", X * X),
        ("gather 0,-1 | reverse", X[[-1, 0]]),
        ("gather 2", X[2]),
        ("greater 1 --as big | filter big --from input | scan", np.cumsum(X[X > 1])),
        ("less 0 --as minus | partition minus --from input | negate", -X[[1, 4, 0, 2, 3, 5, 6]]),
        ("unique", np.unique(X)),
        (
            "abs --as size | add 1 --from input | sort --by size",
            (X + 1)[np.argsort(np.abs(X), kind="stable")],
        ),
        ("square --as y | reduce --op dot --with y --from input", X @ X**2),
        (
            "fill 2 --shape 3 --as mask | convolve --mask mask --from input",
            np.convolve(X, [2] * 3, "same"),
        ),
        ("sequence 10 -2 --dtype int16", np.int16(10 - 2 * np.arange(7))),
    ],
)
def test_chains(cli, chain, expected):
    assert_same(cli.array("run", cli.file("a file.npy", X), chain), np.asarray(expected))


def test_the_report_has_each_step(cli):
    reply = cli.json("run", cli.file("x.npy", X), "abs | sqrt | sort")
    assert [step["operation"] for step in reply["steps"]] == ["transform", "transform", "sort"]
    assert reply["steps"][0]["algorithm"] == "fused"


def test_several_outputs(cli):
    file, chain = cli.file("x.txt", "7 5 7"), "unique --counts"
    assert cli("run", file, chain).stdout == "values,counts\n5,1\n7,2\n"
    assert cli("run", file, f"{chain} --as v,=n", "--outputs", "=n,v").stdout == "'=n,v\n1,5\n2,7\n"
    reply = cli.json("run", file, f"""{chain} --as 'a"b,n'""")
    assert (
        reply["result"]
        == reply["outputs"]['a"b']
        == {"dtype": "int64", "shape": [2], "values": [5, 7]}
    )

    cli("run", file, chain, "-o", "the-{}.npy")
    assert np.load(cli.folder / "the-counts.npy").tolist() == [1, 2]
    assert "{}" in cli.refusal("run", file, chain, "-o", "both.npy")
    assert "int64[3]" in cli.refusal("run", file, "reduce --op sum --as s", "--outputs", "s,input")
    assert "file's name" in cli.refusal("run", file, f"{chain} --as a,../b", "-o", "{}.npy")


def test_a_plan_file(cli):
    steps = [
        {
            "transform": {"function": "FUNCTION_MULTIPLY", "operands": [{"ref": "w"}]},
            "outputs": ["y"],
        },
        {
            "input": "input",
            "transform": {"function": "FUNCTION_ADD", "operands": [{"values": [1]}]},
            "outputs": ["z"],
        },
    ]
    text = json.dumps({"steps": steps, "outputs": ["z", "y"]})
    flags = (
        "--input",
        "w=" + cli.file("w.txt", "10 20"),
        "--plan",
        cli.file("p.json", text.encode("utf-16")),
    )
    assert cli("run", cli.file("x.txt", "1 2"), *flags).stdout == "z,y\n2,10\n3,40\n"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"steps": [{"sort": {}}', "p.json"),
        ('{"steps": [{"srot": {}}]}', "srot"),
        ('{"steps": [{"reduce": {"op": "sum"}}]}', "sum"),
        ('{"inputs": [{}], "steps": [{"sort": {}}]}', "--input NAME=FILE"),
        ('{"steps": [{"sort": {}}, {"input": "y", "sort": {}}]}', "steps[1]: input"),
        ("{}", "steps has 0 entries"),
    ],
)
def test_a_bad_plan(cli, text, words):
    assert words in cli.refusal("run", cli.file("x.npy", X), "--plan", cli.file("p.json", text))


@pytest.mark.parametrize(
    ("chain", "words"),
    [
        ("abs | | sqrt", "steps[1]: the step is empty"),
        ("abs | sqroot", 'steps[1]: "sqroot" is not a step'),
        ("add", "add needs 1 operand"),
        ("abs 3", 'abs has no use for "3"'),
        ("sort --backwards", 'sort has no flag "--backwards"'),
        ("abs | reduce", "steps[1]: --op is required"),
        ("add y", '"y" is not a number, a file, or a name'),
        ("abs --from y", '--from "y"'),
        ("cast real", "real"),
        ("fill 9007199254740993", "would be rounded"),
        ("add 'x.npy", "never closed"),
        ("abs | add 1,2", "steps[1]: float64[7] and int64[2] cannot be broadcast"),
        ("abs | gather 7", "steps[1]: indices has an entry outside -7 to 6"),
    ],
)
def test_a_bad_chain(cli, chain, words):
    assert words in cli.refusal("run", cli.file("x.npy", X), chain)


def test_run_needs_steps_or_a_plan(offline):
    assert "STEPS or --plan" in offline.refusal("run", "x.npy")
    assert "excludes" in offline.refusal("run", "x.npy", "abs", "--plan", "p.json")


def test_sound_stays_sound_and_runs_along_time(cli, rng):
    x = random_array(rng, "float32", (500, 2)) / 99
    wavfile.write(cli.folder / "in.wav", 8000, x)
    cli(
        "run",
        "in.wav",
        "reverse | scan --op max | convolve --mask 0,1 --mode causal",
        "-o",
        "out.wav",
    )
    rate, samples = wavfile.read(cli.folder / "out.wav")
    assert rate == 8000
    assert_same(samples[1:], np.maximum.accumulate(x[::-1])[:-1])


def test_an_image_keeps_its_alpha(cli, rng):
    pixels = random_array(rng, "uint8", (6, 7, 4))
    Image.fromarray(pixels).save(cli.folder / "in.png")
    cli("run", "in.png", "subtract 255 --swap", "-o", "out.png")
    expected = np.dstack([255 - pixels[..., :3], pixels[..., 3]])
    assert_same(np.asarray(Image.open(cli.folder / "out.png")), expected)
    assert "--axis" in cli.refusal("run", "in.png", "reverse")

    assert_same(cli.array("run", "in.png", "reverse --axis 1"), pixels[:, ::-1])
    assert_same(cli.array("run", "in.png", "subtract in.png"), pixels * np.uint8([0, 0, 0, 1]))
    assert "alpha" in cli("run", "in.png", "reverse --axis 1 | abs", "-o", "out.png").stderr
    assert_same(np.asarray(Image.open(cli.folder / "out.png")), pixels[:, ::-1, :3])


def test_an_image_stays_one_without_its_channels(cli, rng):
    pixels = random_array(rng, "uint8", (20, 30, 3))
    Image.fromarray(pixels).save(cli.folder / "in.png")
    result = cli.array("run", "in.png", "reduce --op mean --axis 2 | convolve --mask gaussian:1")
    np.testing.assert_allclose(result, scipy.ndimage.gaussian_filter(pixels.mean(2), 1))
    named = "fill 1 --shape 3 --as k | gather 0 --axis 2 --from input | convolve --mask k"
    assert_same(
        cli.array("run", "in.png", named),
        scipy.ndimage.convolve(np.int64(pixels[..., 0]), np.ones((3, 3))),
    )
    assert "--axis" in cli.refusal(
        "run", "in.png", "reduce --op max --axis 0 | convolve --mask 1,1"
    )


def test_sound_stays_sound_when_its_channels_change(cli, rng):
    x = random_array(rng, "float32", (500, 2)) / 99
    wavfile.write(cli.folder / "in.wav", 8000, x)
    assert_same(
        cli.array("run", "in.wav", "gather 1,0 --axis 1 | scan --op max"),
        np.maximum.accumulate(x[:, ::-1]),
    )


def test_a_stereo_response_widens_only_its_own_step(cli):
    wavfile.write(cli.folder / "in.wav", 8000, np.float32([0.25, 0.5]))
    wavfile.write(cli.folder / "room.wav", 8000, np.float32([[1, 0.5]]))
    chain = "reduce --op sum --as total | convolve --from input --mask room.wav --as wet"
    outputs = cli.json("run", "in.wav", chain, "--outputs", "total,wet")["outputs"]
    assert (outputs["total"]["values"], outputs["wet"]["values"]) == (
        [0.75],
        [0.25, 0.125, 0.5, 0.25],
    )
    assert "reads the input" in cli.refusal("run", "in.wav", "abs | convolve --mask room.wav")


def test_nan_in_sound_is_not_called_clipping(cli):
    wavfile.write(cli.folder / "in.wav", 8000, np.int16([0, 0, 5]))
    assert "2 samples are NaN" in cli("run", "in.wav", "divide input", "-o", "out.wav").stderr


def test_a_header_stays_only_above_its_own_columns(cli):
    table = cli.file("t.csv", "a,b\n1,2\n3,4\n")
    assert cli("run", table, "scan --axis 0 | negate").stdout == "a,b\n-1,-2\n-4,-6\n"
    assert cli("run", table, "reverse --axis 1").stdout == "2,1\n4,3\n"
    assert cli("run", table, "abs --as y | unique", "--outputs", "y").stdout == "a,b\n1,2\n3,4\n"
    plan = cli.file("p.json", '{"steps": [{"reverse": {"axis": 1}}]}')
    assert cli("run", table, "--plan", plan).stdout == "2,1\n4,3\n"
