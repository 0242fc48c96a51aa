"""What someone at a terminal sees of a call: progress, Ctrl-C, timing and traces."""

import json
import re
import signal
import time

import numpy as np
import pytest

from tests.harness.calls import eventually, stalled
from tests.harness.cli import Cli
from tests.harness.daemon import CPU, METRICS, Daemon
from tests.harness.data import assert_same
from tests.harness.relay import Relay
from tests.harness.terminal import on_terminal
from tests.harness.timeline import overlap

LARGE = np.zeros(96 << 20, np.uint8)
CLEAR = "\r\x1b[K"


@pytest.fixture(scope="module")
def own():
    with Daemon(*CPU, *METRICS) as daemon:
        yield daemon


@pytest.mark.parametrize(
    ("transport", "way"),
    [
        ("flow", "up"),
        ("stream", "up"),
        ("stream", "down"),
        ("parallel", "up"),
        ("parallel", "down"),
    ],
)
def test_a_long_transfer_shows_a_bar_and_then_clears_it(own, tmp_path, transport, way):
    # A reversal sends nothing back until it has all of its input.
    word, step = ("sending", "copy") if way == "up" else ("receiving", "reverse")
    with Relay(own.address, **{way: 40 << 20}) as relay:
        cli = Cli(tmp_path, relay.address)
        flags = ["-o", "y.npy", "--transport", transport]
        with on_terminal(cli, "run", cli.file("x.npy", LARGE), step, *flags) as (process, until):
            until(rf"{word} \|█{{5,}}.* \| +[2-9]\d%  [\d.]+ MiB of 96")
            relay.opened.set()
            assert process.wait(60) == 0
            assert "\n" not in until(re.escape(CLEAR) + r"\Z")
    assert_same(np.load(tmp_path / "y.npy"), LARGE)


@pytest.mark.parametrize("command", ["arrays put x.npy", "sort x.npy -o y.npy"])
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_upload_leaves_nothing(own, tmp_path, command, ending):
    with Relay(own.address, up=20 << 20) as relay:
        cli = Cli(tmp_path, relay.address)
        cli.file("x.npy", LARGE)
        with cli.start(*command.split(), "--transport", "parallel") as process:
            assert relay.holding.wait(60)
            assert len(own.service.call("ListArrays").arrays) == 1
            process.send_signal(ending)
            time.sleep(0.2)
            relay.opened.set()
            assert process.communicate(timeout=60) == (b"", b"")
    assert process.returncode == -ending
    assert not own.service.call("ListArrays").arrays
    assert [each.name for each in tmp_path.iterdir()] == ["x.npy"]


@pytest.mark.parametrize("output", ["-o y.npy", "--output-dir out"])
def test_ctrl_c_cancels_on_the_daemon(tmp_path, output):
    x = np.zeros(5 << 20, np.uint8)
    with Daemon(*CPU, *METRICS, "--device-memory", "16MiB") as daemon, stalled(daemon.service, x):
        daemon.service.await_usage(jobs_running=1)
        cli = Cli(tmp_path, daemon.address)
        with on_terminal(cli, "sort", cli.file("x.npy", x[: 3 << 20]), *output.split()) as (
            process,
            until,
        ):
            daemon.service.await_usage(jobs_queued=1)
            until(r"waiting for the daemon|sending \||files \| +\| +0%  0 of 1")
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == -signal.SIGINT
        daemon.service.await_usage(jobs_queued=0)

        def counted():
            assert daemon.metric("calls_total", code="CANCELLED") == 1

        eventually(counted)


@pytest.mark.parametrize(("locale", "block"), [("C", "#"), ("en_GB.UTF-8", "█")])
def test_timing_draws_each_stage_in_proportion(cli, locale, block):
    cli.environment |= {"LC_ALL": locale}
    source = cli.file("x.npy", np.ones(1 << 20))
    said = cli("run", source, "sort | scan", "-o", "y.npy", "--timing").stderr
    rows = re.findall(r"^  ([a-z ]+?) +([\d.]+) ms(.*)", said, re.M)
    stages = {stage: (float(ms), rest.count(block)) for stage, ms, rest in rows}
    assert {"queue", "copy in", "sort", "scan", "copy out", "round trip"} < stages.keys()
    longest = max(ms for ms, _ in stages.values())
    for ms, blocks in stages.values():
        assert blocks == pytest.approx(30 * ms / longest, abs=1.01)


def test_a_trace_shows_copies_beside_kernels(cli, backend):
    source = cli.file("x.npy", np.ones(16 << 20, np.float32))
    flags = ["--mask", "box:127", "--algorithm", "register" if backend == "cuda" else "direct"]
    report = cli.json("convolve", source, *flags, "-o", "y.npy", "--trace", "t.json")
    events = json.loads((cli.folder / "t.json").read_text())["traceEvents"]
    spans = {"copy in": [], "convolve": [], "copy out": []}
    for event in events:
        if event["ph"] == "X":
            spans[event["name"]].append((event["ts"], event["ts"] + event["dur"]))
    kernel_ms = sum(end - start for start, end in spans["convolve"]) / 1000
    assert kernel_ms == pytest.approx(report["timing"]["kernel_ms"], rel=0.01)
    assert min(map(len, spans.values())) > 1
    # On a CPU, overlap depends on how many cores are free.
    if backend == "cuda":
        assert overlap(spans["convolve"], spans["copy in"] + spans["copy out"]) > 0
    labels = {event["args"]["name"] for event in events if event["ph"] == "M"}
    assert {f"lane {event['tid'] - 1}" for event in events if event["ph"] == "X"} < labels
    assert any(report["device"]["name"] in label for label in labels)
    assert "cannot write" in cli.refusal("sort", source, "--trace", "absent/t.json")
