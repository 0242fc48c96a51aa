"""Raw frames, block by block, and files that are larger than the device."""

import signal

import numpy as np
import pytest
import scipy.io.wavfile
import scipy.signal

from tests.harness import convolution
from tests.harness.cli import Cli
from tests.harness.daemon import Daemon
from tests.harness.data import assert_same, random_array

STEREO = "--raw", "int16", "--channels", "2", "--rate", "48000"


def piped(cli, x, *arguments):
    done = cli(*arguments, "-o", "out.raw", stdin=x.tobytes())
    return np.fromfile(cli.folder / "out.raw", x.dtype), done.stderr


def test_each_block_comes_back_before_the_next_goes_in(cli, rng):
    x = random_array(rng, "int16", (5 * 256 + 7, 2)) // 4
    expected = scipy.signal.lfilter(scipy.signal.firwin(31, 2000, fs=48000), 1, x, axis=0)
    flags = "--block", "256", "--mode", "causal", "--mask", "lowpass:2000:31"
    received = b""
    with cli.start("convolve", "-", *STEREO, *flags) as process:
        for start in range(0, 5 * 256, 256):
            process.stdin.write(x[start : start + 256].tobytes())
            process.stdin.flush()
            received += process.stdout.read(1024)
        rest, errors = process.communicate(x[-7:].tobytes())
    assert (process.returncode, errors) == (0, b"")
    actual = np.frombuffer(received + rest, np.int16).reshape(x.shape)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=0.51)


@pytest.mark.parametrize("dtype", ["uint8", "int8", "int16", "int32", "float32", "float64"])
@pytest.mark.parametrize("sound", [[], ["--rate", 8000]])
def test_the_output_has_the_format_of_the_input(cli, rng, dtype, sound):
    x = random_array(rng, dtype, 5000)
    actual, errors = piped(cli, x, "convolve", "-", "--raw", dtype, *sound, "--mask", "0,0,1")
    silence = np.array([128 if sound and dtype == "uint8" else 0], dtype)
    assert_same(actual, np.r_[silence, x[:-1]])
    assert errors == ""


def test_unsigned_sound_swings_around_128(cli):
    x, flags = np.uint8([128, 178, 78, 255]), ("--raw", "uint8", "--rate", 8000)
    assert piped(cli, x, "run", "-", "negate", *flags)[0].tolist() == [128, 78, 178, 1]
    cli("convert", "-", *flags, "-o", "x.wav", stdin=x.tobytes())
    assert_same(scipy.io.wavfile.read(cli.folder / "x.wav")[1], x)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_pipe_keeps_its_frames(cli, rng, ending):
    x = random_array(rng, "int16", 200_000)
    with cli.start("increment", "-", "--raw", "int16", "-o", "y.raw") as process:
        # A pipe holds 64 KiB, so the rest has been read by then.
        process.stdin.write(x.tobytes())
        process.stdin.flush()
        process.send_signal(ending)
        assert process.wait(60) == 1
        y = np.fromfile(cli.folder / "y.raw", np.int16)
        assert f"interrupted; y.raw has the {y.size} frames" in process.stderr.read().decode()
    assert y.nbytes >= x.nbytes - 65536
    assert_same(y, x[: y.size] + 1)


def test_a_broken_last_frame_costs_a_pipe_no_others(cli):
    flags = "--raw", "int16", "-o", "y.raw"
    cli.refusal("increment", cli.file("x.raw", bytes(7)), *flags)
    assert (
        "y.raw has the 3 frames" in cli("increment", "-", *flags, stdin=bytes(7), status=2).stderr
    )
    assert np.fromfile(cli.folder / "y.raw", np.int16).tolist() == [1, 1, 1]


def test_clipping_is_counted(cli):
    x = np.int16([[100, -20000], [16384, 20000]])
    actual, errors = piped(cli, x, "run", "-", "multiply 2", *STEREO)
    assert actual.tolist() == [200, -32768, 32767, 32767]
    assert "2 values that int16 cannot hold were clipped" in errors


def test_one_channel_through_a_stereo_room(cli):
    scipy.io.wavfile.write(cli.folder / "room.wav", 8000, np.float32([[1, 0], [0, 0.5]]))
    flags = "--raw", "int16", "--rate", 8000, "--mask", "room.wav", "--block", 1
    actual, _ = piped(cli, np.int16([10, 20]), "convolve", "-", *flags)
    assert actual.tolist() == [10, 0, 20, 5, 0, 10]


def test_totals_are_printed_and_other_formats_take_the_whole(cli, rng):
    x = random_array(rng, "int16", 9000)
    name = cli.file("x.bin", x.tobytes())
    assert (
        int(cli("reduce", name, "--raw", "int16", "--op", "sum", "--block", 99).stdout) == x.sum()
    )
    assert_same(cli.array("sort", name, "--raw", "int16"), np.sort(x))
    cli("convert", name, *STEREO, "-o", "x.wav")
    assert_same(scipy.io.wavfile.read(cli.folder / "x.wav")[1], x.reshape(-1, 2))
    reply = cli.json("scan", name, *STEREO, "--op", "max", "-o", "peaks.pcm")
    assert (reply["transport"], reply["result"]["shape"]) == ("flow", [4500, 2])
    assert piped(cli, x[:0], "increment", "-", "--raw", "int16")[0].size == 0


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["sort", "-o", "y.raw"], "sort cannot flow: it needs all rows at once; with -o FILE.npy"),
        (["convolve", "--mask", "1,1", "--boundary", "wrap"], "boundary wrap"),
        (["increment", "--channels", 30, "--rate", 9, "-o", "y.raw"], "20 bytes into a frame"),
        (["increment", "--channels", 3, "--rate", 9, "-o", "y.npy"], "2 bytes into a frame of 6"),
        (["increment", "--channels", 2], "--rate"),
        (["increment", "--normalize"], "--normalize"),
        (["increment", "--block", 4, "-o", "y.npy"], "--block is for raw output"),
        (["increment", "--block", 1 << 30], "lower --block"),
        (["increment", "--transport", "unary"], "transport flow"),
        (["reduce", "--op", "sum", "-o", "y.raw"], "no signal"),
        (["run", "abs --as a | negate --as b", "--outputs", "a,b"], "one result"),
    ],
)
def test_refusals(cli, arguments, words):
    assert words in cli.refusal(
        arguments[0], "-", *arguments[1:], "--raw", "int16", stdin=bytes(20)
    )


def test_a_refusal_does_not_wait_for_the_input(cli):
    with cli.start("sort", "-", *STEREO) as process:
        assert process.wait(60) == 2


def test_a_file_larger_than_the_device_flows_by_itself(backend, tmp_path, rng):
    x, y = random_array(rng, "float32", (2, 3000, 1500))
    with Daemon("--backend", backend, "--device-memory", "16MiB") as daemon:
        cli = Cli(tmp_path, daemon.address)
        reply = cli.json("convolve", cli.file("x.npy", x), "--mask", "1,0;2,-1", "-o", "z.npy")
        assert reply["transport"] == "flow"
        mask = np.float32([[1, 0], [2, -1]])
        convolution.assert_close(
            np.load(tmp_path / "z.npy"), convolution.reference(x, mask), x, mask
        )

        chain = f"maximum {cli.file('y.npy', y)} --as larger | reduce --op argmin --as at"
        outputs = cli.json("run", "x.npy", chain, "--outputs", "at,larger", "-o", "{}.npy")[
            "outputs"
        ]
        assert list(outputs) == ["at", "larger"]
        assert_same(np.load(tmp_path / "larger.npy"), np.maximum(x, y))
        assert np.load(tmp_path / "at.npy") == np.maximum(x, y).argmin()

        errors = cli("sort", "x.npy", "--axis", 0, status=1).stderr
        assert "--device-memory" in errors
        assert "sort cannot flow" in errors

        errors = cli("increment", cli.file("wide.npy", x.reshape(1, -1)), status=1).stderr
        assert "As a flow: one block, with the rows that its masks reach, needs" in errors
        assert errors.count("use Flow") == 1
