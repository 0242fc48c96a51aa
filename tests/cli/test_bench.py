from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from tests.harness.cli import Cli
from tests.harness.convolve_step import ALGORITHMS
from tests.harness.daemon import Daemon
from tests.harness.service import MESSAGES, SERVICE

BRIEF = "--duration", "100ms"


@pytest.mark.parametrize(
    ("arguments", "checked"),
    [
        (["increment", "--size", "4KiB", "--callers", 4], "definition"),
        (["increment", "--size", "4KiB", "--callers", 4, "--connections", 2], "definition"),
        (["sort", "--shape", "30,500"], "definition"),
        (["reduce"], "definition"),
        (["scan", "--in-region"], "definition"),
        (["convolve", "--shape", "2,60,70", "--taps", "4,5"], "definition"),
        (["convolve --mask 1,2,1", "--transport", "parallel"], "definition"),
        (["abs | unique --counts", "--dtype", "int16", "--in-region"], "repetition"),
    ],
)
def test_it_measures_and_checks(cli, backend, arguments, checked):
    row = cli.json("bench", *arguments, *BRIEF)
    assert (row["checked"], row["device"]["kind"]) == (checked, backend)
    assert row["transport"] == ("parallel" if "--transport" in arguments else "local")
    assert 0 < row["timing"]["kernel_ms"] < row["p50_ms"] <= row["p99_ms"]
    assert row["gb_per_second"] == pytest.approx(row["calls_per_second"] * row["bytes"] / 1e9, 1e-4)


def test_a_rate_sets_how_many_calls_there_are(cli):
    assert cli.json("bench", "increment", "--size", 64, "--rate", 195, *BRIEF)["calls"] == 20


def test_calls_that_find_the_queue_full_are_counted_and_the_rest_go_on(tmp_path):
    with Daemon("--backend", "cpu", "--max-jobs", "1", "--queue-length", "1") as daemon:
        crowd = "--size", "1MiB", "--callers", 16, "--duration", "500ms"
        row = Cli(tmp_path, daemon.address).json("bench", "sort", *crowd)
    assert row["refused"] > 0
    assert row["calls"] > 0


def test_compare_ranks_the_devices_algorithms(cli, backend):
    flags = "bench", "convolve", "--shape", "200,200", "--taps", "5,5", "--compare", *BRIEF
    ranking = cli.json(*flags)["ranking"]
    assert sorted(row["algorithm"] for row in ranking) == sorted(ALGORITHMS[backend])
    times = [row["timing"]["kernel_ms"] for row in ranking]
    assert times == sorted(times)
    assert "calls/s" in cli(*flags).stdout
    assert cli("arrays", "list").stdout == ""


@pytest.mark.parametrize(
    ("steps", "right_for", "words"),
    [(op, 0, "a wrong answer") for op in ["increment", "sort", "scan", "convolve"]]
    + [("copy", 3, "two answers")],
)
def test_it_notices_wrong_answers(tmp_path, steps, right_for, words):
    calls = []

    def echo(request, _):
        calls.append(request)
        if right_for and len(calls) > right_for:
            request.inputs[0].array.data = request.inputs[0].array.data[::-1]
        return MESSAGES["gpulane.v1.RunResponse"](outputs=request.inputs[:1]).SerializeToString()

    run = grpc.unary_unary_rpc_method_handler(echo, MESSAGES["gpulane.v1.RunRequest"].FromString)
    server = grpc.server(
        ThreadPoolExecutor(1), [grpc.method_handlers_generic_handler(SERVICE[1:], {"Run": run})]
    )
    cli = Cli(tmp_path, f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}")
    server.start()
    try:
        assert words in cli("bench", steps, "--size", "4KiB", status=1).stderr
    finally:
        server.stop(None).wait()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["sort", "--compare"], "one convolve step"),
        (["sort", "--shape", "3,0"], "not a length"),
        (["sort", "--rate", "0"], "not a rate"),
        (["sort", "--in-region", "--transport", "stream"], "auto and shared"),
        (["srot"], "not a step"),
    ],
)
def test_refusals(cli, arguments, words):
    assert words in cli.refusal("bench", *arguments)
