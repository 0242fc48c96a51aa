"""gpulane jobs, top and cancel."""

import json
import re

import numpy as np
import pytest

from tests.harness.callers import callers, token_flags, token_of
from tests.harness.calls import refused_for
from tests.harness.cli import Cli
from tests.harness.daemon import CPU, METRICS, Daemon
from tests.harness.jobs import await_jobs, running_away
from tests.harness.service import Service
from tests.harness.storage import put
from tests.harness.terminal import on_terminal

# It would clear the screen, by each of the two ways to begin such a command.
HOSTILE = "é\x1b[2J\x9b2J"


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    flag, path = token_flags(tmp_path_factory.mktemp("tokens"), "ada", "bob", "ops")
    path.write_text(f"{path.read_text()}{HOSTILE} {token_of('hostile')}\n")
    with Daemon(*CPU, *METRICS, flag, path, "--operator", "ops") as daemon:
        yield daemon


@pytest.fixture
def cli_of(shared, tmp_path):
    def make(name):
        cli = Cli(tmp_path, shared.address)
        cli.environment["GPULANE_TOKEN"] = token_of(name)
        return cli

    yield make
    await_jobs(*callers(shared, "ops"), count=0)


def test_an_operator_lists_and_cancels_and_another_caller_cannot(shared, cli_of):
    ops, bob = cli_of("ops"), cli_of("bob")
    with running_away(*callers(shared, "ada")) as call:
        listed = ops.json("jobs")
        [job] = listed["jobs"]
        assert listed["is_operator"]
        heading, row, *_ = (done := ops("jobs")).stdout.splitlines()
        assert done.stderr == ""
        assert row.split()[:2] == [job["request_id"], "ada"]
        assert row[heading.index("STEPS") :].startswith("generate,generate,convolve,reduce ")
        assert re.search(r"^ada +1 \(2\d\d.* MiB\)", done.stdout, re.M)

        done = bob("jobs")
        assert "ada" not in done.stdout
        assert "only your own calls" in done.stderr
        assert "another caller's" in bob.refusal("cancel", job["request_id"])

        said = ops.refusal("cancel", "first", job["request_id"], "last")
        assert re.findall(r'"(\w+)"', said) == ["first", "last"]
        with refused_for("cancelled-by-operator"):
            call.result()


@pytest.mark.parametrize("transport", ["auto", "unary", "stream", "parallel"])
def test_a_cancelled_command_is_told_and_does_not_try_again(shared, cli_of, transport):
    ada, [ops] = cli_of("ada"), callers(shared, "ops")
    x, mask = (
        ada.file("x.npy", np.ones(1 << 23, "f4")),
        ada.file("mask.npy", np.ones(1 << 17, "f4")),
    )
    before = shared.metric("calls_total", code="ABORTED")
    flags = "--mask", mask, "--algorithm", "direct", "--transport", transport, "-o", "y.npy"
    with ada.start("convolve", x, *flags) as command:
        [job] = await_jobs(ops, where=lambda job: job.steps and job.kernel_seconds > 0)
        assert cli_of("ops")("cancel", job.request_id).stdout == ""
        assert command.wait(60) == 1
        assert b"an operator cancelled the call" in command.stderr.read()
    assert shared.metric("calls_total", code="ABORTED") == before + 1


def test_callers_text_stays_text(shared, cli_of):
    ops, hostile = cli_of("ops"), Service(shared.address, token_of("hostile"))
    handle = put(hostile, np.ones(3))
    with running_away(hostile):
        for command in (["jobs"], ["top"], ["arrays", "list", "--all"]):
            text = ops(*command).stdout
            assert r"é\x1b[2J\xc2\x9b2J" in text
            assert not set(text) & set("\x1b\x9b")
        text = ops("jobs", "--json").stdout
        assert not set(text) & set("\x1b\x9b")
        assert json.loads(text)["jobs"][0]["caller"] == HOSTILE
    ops("arrays", "delete", f"@{handle}")
    assert ops("arrays", "list", "--all").stdout == ""
    assert "only an operator" in cli_of("ada")("arrays", "list", "--all", status=1).stderr


def test_top_redraws_a_terminal(shared, cli_of):
    ops = cli_of("ops")
    ops.environment["TERM"] = "xterm"
    with on_terminal(ops, "top", "--interval", "50ms", stream="stdout") as (_, until):
        until(r"0 running")
        with running_away(*callers(shared, "ada")):
            drawn = until(r"(?s)BUSY.*\nada .* [1-9]\d*%.*\x1b\[J")
    frames = drawn.split("\x1b[H")
    assert len(frames) > 2
    assert "1 running" in frames[-2] + frames[-1]
    assert max(map(len, re.split(r"\x1b\[[HKJ]|\r\n", drawn))) < 80


def test_top_ends_by_itself_where_it_cannot_draw(cli_of):
    ops = cli_of("ops")
    once = ops("top").stdout
    assert once.count("REQUEST ID") == 1
    assert "\x1b" not in once
    lines = ops("top", "--count", 3, "--interval", "10ms", "--json").stdout.splitlines()
    assert [json.loads(line)["jobs"] for line in lines] == [[]] * 3
