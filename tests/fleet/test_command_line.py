"""The command line takes layouts from Describe, and finds the same ones for a daemon of 0.1."""

import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy.io import wavfile

from tests.fleet.scripted_proxy import ScriptedProxy
from tests.harness.cli import Cli

# The input, the steps and the output's extension.
CHAINS = [
    ("t.csv", "abs | sort --axis 0", "csv"),
    ("t.csv", "reverse --axis 1", "csv"),
    ("t.csv", "gather 2,0 --axis 0 | scan --axis 0", "csv"),
    ("t.csv", "reduce --op max --axis 0 | subtract input --swap", "csv"),
    ("t.csv", "sort --indices --axis 0", "csv"),
    ("in.png", "multiply 0.5 | convolve --mask 1,1", "png"),
    ("in.png", "reverse --axis 0 | add 1", "png"),
    ("in.png", "reduce --op mean --axis 2 | convolve --mask gaussian:1", "png"),
    ("stack.tif", "abs | convolve --mask box:3", "tif"),
    ("stack.tif", "reduce --op max --axis 0 | convolve --mask box:3", "tif"),
    ("stack.tif", "gather 1 --axis 0 | convolve --mask box:3", "tif"),
    ("in.wav", "reverse | scan --op max | convolve --mask 0,1", "wav"),
    ("in.wav", "reduce --op mean --axis 1 | sort", "wav"),
]


@pytest.fixture
def proxy(pair):
    with ScriptedProxy(pair[:1]) as running:
        yield running


@pytest.fixture
def cli(proxy, tmp_path, rng):
    (tmp_path / "t.csv").write_text("a,b\n3,-1\n1,5\n2,0\n")
    Image.fromarray(rng.integers(0, 255, (6, 7, 4), np.uint8)).save(tmp_path / "in.png")
    tifffile.imwrite(tmp_path / "stack.tif", rng.integers(0, 999, (5, 6, 7), np.uint16))
    wavfile.write(tmp_path / "in.wav", 8000, rng.random((50, 2), np.float32) / 9)
    return Cli(tmp_path, proxy.addresses[0])


def count(proxy, rpc):
    return sum(name == rpc for name, _ in proxy.seen)


def written(cli, file, chain, extension):
    out = cli.folder / f"out.{extension}"
    said = cli("run", file, chain, "-o", out.name).stderr
    # A WAV file of floats has the time of its writing.
    return said, wavfile.read(out)[1].tobytes() if extension == "wav" else out.read_bytes()


@pytest.mark.filterwarnings("ignore::scipy.io.wavfile.WavFileWarning")
@pytest.mark.parametrize(("file", "chain", "extension"), CHAINS)
def test_both_daemons_give_the_same_file(cli, proxy, file, chain, extension):
    described = written(cli, file, chain, extension)
    assert count(proxy, "Describe") > 0
    proxy.is_old = lambda rpc: True
    assert written(cli, file, chain, extension) == described


def test_a_dry_run_says_that_the_daemon_is_too_old(cli, proxy):
    proxy.is_old = lambda rpc: True
    assert "Describe" in cli("abs", "t.csv", "--dry-run", status=1).stderr
    assert count(proxy, "Run") == 0


def test_a_plain_array_costs_no_description(cli, proxy):
    cli("run", cli.file("x.npy", np.arange(9)), "convolve --mask 1,1 | abs | sort")
    assert (count(proxy, "Describe"), count(proxy, "Run")) == (0, 1)


def test_files_of_one_shape_share_their_descriptions(cli, proxy):
    files = [cli.file(f"{index}.csv", f"a,b\n{index},1\n2,3\n") for index in range(30)]
    cli("abs", *files, "--output-dir", "out", "--transport", "unary")
    assert count(proxy, "Run") == 30
    # Each of up to eight workers may ask before the first has its answer.
    assert 1 <= count(proxy, "Describe") <= 8
