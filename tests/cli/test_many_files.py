import json
import os

import numpy as np
import pytest
import scipy.io.wavfile
import scipy.ndimage
from PIL import Image

from tests.harness.calls import stalled
from tests.harness.cli import Cli
from tests.harness.daemon import CPU, Daemon
from tests.harness.data import assert_same, random_array
from tests.harness.launch import limit
from tests.harness.relay import Relay


def test_500_tiffs_share_one_connection_and_a_bad_one_is_named(cli, daemon, rng):
    images = {f"{i:03}.tif": random_array(rng, "uint16", (20 + i % 7, 30)) for i in range(500)}
    for name, pixels in images.items():
        Image.fromarray(pixels).save(cli.folder / name)
    cli.file("250.tif", (cli.folder / "250.tif").read_bytes()[:-9])
    with Relay(daemon.address) as relay:
        flags = ["--mask", "gaussian:1", "--output-dir", "out/soft", "--server", relay.address]
        said = cli("convolve", *images, *flags, status=2).stderr.splitlines()
        assert relay.connections == 1
    assert said[0].startswith("gpulane: 250.tif: ")
    assert said[1:] == ["gpulane: 1 of 500 files were not done"]
    del images["250.tif"]
    assert sorted(each.name for each in (cli.folder / "out/soft").iterdir()) == list(images)
    for name, pixels in images.items():
        expected = scipy.ndimage.gaussian_filter(pixels.astype(float), 1)
        np.testing.assert_allclose(Image.open(cli.folder / "out/soft" / name), expected, atol=0.52)


def test_calls_overlap(offline):
    names = [offline.file(f"{i}.npy", np.zeros(3 << 20, np.uint8)) for i in range(4)]
    with Daemon(*CPU, "--device-memory", "16MiB") as daemon:
        with stalled(daemon.service, np.zeros(6 << 20, np.uint8)):
            daemon.service.await_usage(jobs_running=1)
            flags = ["--output-dir", "out", "--server", daemon.address]
            process = offline.start("increment", *names, *flags)
            daemon.service.await_usage(jobs_queued=4)
        process.communicate(timeout=60)
    assert process.returncode == 0


def test_steps_a_format_a_piped_mask_and_one_report(cli, backend):
    names = [cli.file("a.txt", "1 2 3"), cli.file("b {}.csv", "n\n4\n5\n"), "absent.csv"]
    flags = ["--output-dir", "out", "--format", "npy", "--json", "--timing", "--trace", "t.json"]
    done = cli("run", *names, "convolve --mask - | scan", *flags, stdin=b"2", status=2)
    assert_same(np.load(cli.folder / "out/a.npy"), np.array([2, 6, 12]))
    assert_same(np.load(cli.folder / "out/b {}.npy"), np.array([8, 18]))
    report = json.loads(done.stdout)
    a, b, absent = report["files"]
    assert (a["input"], b["output"]) == ("a.txt", "out/b {}.npy")
    assert "No such file" in absent["error"]
    assert report["device"]["kind"] == backend
    total = a["timing"]["kernel_ms"] + b["timing"]["kernel_ms"]
    assert report["timing"]["kernel_ms"] == pytest.approx(total)
    assert "2 calls in sum ran on " in done.stderr
    events = json.loads((cli.folder / "t.json").read_text())["traceEvents"]
    calls = {event["args"]["request_id"] for event in events if event["ph"] == "X"}
    assert calls == {a["request_id"], b["request_id"]}


def test_convert_needs_no_daemon_and_a_name_stays_text(offline):
    names = [offline.file("a.csv", "1,2"), offline.file("Thumbs\x1b[2J.db", "3")]
    said = offline("convert", *names, "--output-dir", "out", status=2).stderr
    assert r"Thumbs\x1b[2J.db: its name ends in no format" in said
    assert [each.name for each in (offline.folder / "out").iterdir()] == ["a.csv"]


def test_a_name_that_is_not_utf8_leaves_the_json_valid(cli):
    name = cli.file(os.fsdecode(b"caf\xe9.txt"), "1")
    assert cli.json("increment", name, "--output-dir", "out")["files"][0]["input"][:3] == "caf"
    assert (cli.folder / "out" / name).read_text() == "2\n"


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("sort a.txt a.csv", "needs --output-dir"),
        ("run a.txt abs sort", "one pair of quotes"),
        ("sort a.txt --output-dir .", "would replace the input a.txt"),
        ("sort a.txt a.csv --output-dir out --format npy", "would both be written to out/a.npy"),
        ("sort a.txt - --output-dir out", "must be files"),
        ("sort a.txt --output-dir out -o b.txt", "excludes"),
        ("convert a.txt --output-dir a.csv/out", "cannot make the folder"),
    ],
)
def test_refusals(offline, command, words):
    offline.file("a.txt", "1"), offline.file("a.csv", "1")
    assert words in offline.refusal(*command.split())


def test_a_read_only_folder_is_said_once(offline):
    # Takes CAP_DAC_OVERRIDE from root by PR_CAPBSET_DROP. Other users do not have it.
    obey_permissions = "ctypes.CDLL(None).prctl(24, 1, 0, 0, 0)"
    names = [offline.file(f"{i}.txt", "1") for i in range(500)]
    (offline.folder / "out").mkdir(0o555)
    said = offline.refusal("convert", *names, "--output-dir", "out", first=obey_permissions)
    assert said == "gpulane: out: cannot write: Permission denied\n"


def test_a_full_disk_is_said_once(offline):
    names = [offline.file(f"{i}.txt", "1") for i in range(50)]
    done = offline("convert", *names, "--output-dir", "out", status=1, first=limit("FSIZE", 0))
    (said,) = done.stderr.splitlines()
    assert "cannot write" in said
    assert said.endswith("50 of 50 files were not done")


def test_a_refused_token_is_said_once(tmp_path):
    (tmp_path / "tokens").write_text("ada 0123456789abcdef\n")
    with Daemon(*CPU, "--token-file", tmp_path / "tokens") as daemon:
        cli = Cli(tmp_path, daemon.address)
        names = [cli.file(f"{i}.txt", "1") for i in range(50)]
        (said,) = cli("sort", *names, "--output-dir", "out", status=1).stderr.splitlines()
    assert "50 of 50 files were not done; give yours by --token-file" in said


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ("convolve --mask gausian:2", "gausian"),
        ("convolve --mask gaussian:-2", "sigma above 0"),
        ("convolve --mask box:0", "box needs"),
        ("convolve --mask cut.npy", "cut.npy"),
        ("abs | add absent.npy", "absent.npy"),
        ("sort --by absent.npy", "absent.npy"),
        ("add @" + "0" * 32, "0" * 32),
        ("convolve --mask bandpass:500", "LOW:HIGH"),
        ("convolve --mask bandpass:500:400", "frequency above 500"),
        ("convolve --mask lowpass:abc", "abc"),
        ("convolve --mask lowpass:1000:0", "taps, not"),
        ("convolve --mask highpass:1000:4", "odd number"),
        ("add", "needs 1 operand"),
        ("abs 3", "no use for"),
        ("abs --from nowhere", "nowhere"),
        ("cast float31", "float31"),
        ("fill many", "not a number"),
        ("reduce --op dot", "go together"),
    ],
)
def test_a_mistake_in_the_steps_is_said_once_and_blames_no_input(cli, steps, cause):
    cli.file("cut.npy", b"\x93NUMPY")
    names = [cli.file(f"input{i}.txt", "1") for i in range(50)]
    done = cli("run", *names, steps, "--rate", "8000", "--output-dir", "out", status=2)
    (said,) = done.stderr.splitlines()
    assert cause in said
    assert said.endswith("50 of 50 files were not done")
    assert ".txt" not in said


def test_a_filter_that_suits_only_some_sample_rates_does_those(cli):
    for rate in [8000, 48000]:
        scipy.io.wavfile.write(cli.folder / f"{rate}.wav", rate, np.zeros(100, np.int16))
    flags = ["--mask", "lowpass:5000", "--output-dir", "out"]
    said = cli("convolve", "8000.wav", "48000.wav", *flags, status=2).stderr.splitlines()
    assert said[0].startswith("gpulane: 8000.wav: --mask: lowpass needs a frequency")
    assert said[1:] == ["gpulane: 1 of 2 files were not done"]
    assert [each.name for each in (cli.folder / "out").iterdir()] == ["48000.wav"]


def test_a_refusal_that_many_files_meet_is_said_once(cli):
    names = [cli.file(f"input{i}.txt", "1") for i in range(50)]
    said = cli("sort", *names, "--device", 99, "--output-dir", "out", status=2).stderr
    assert (said.count("device is 99"), len(said.splitlines())) == (1, 3)
    assert all(name in said for name in names)
