"""How the data travels: each way, the choice among them, and stored arrays."""

from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest

from tests.harness.cli import Cli
from tests.harness.daemon import Daemon
from tests.harness.data import assert_same, random_array
from tests.harness.service import MESSAGES

MIB = 1 << 20


def increment(cli, size, *flags):
    """Gives the transport that it took."""
    x = np.resize(np.arange(251, dtype=np.uint8), size)
    reply = cli.json("increment", cli.file("x.npy", x), "-o", "y.npy", *flags)
    assert_same(np.load(cli.folder / "y.npy"), x + 1)
    assert reply["timing"]["bytes_in"] == reply["timing"]["bytes_out"] == size
    return reply["transport"]


@pytest.mark.parametrize("transport", ["unary", "stream", "parallel", "shared"])
def test_every_way_gives_the_same(cli, service, rng, transport):
    for size in [0, 100, 2 * MIB, 16 * MIB + 1, 70 * MIB + 3]:
        assert increment(cli, size, "--transport", transport) == transport
    x, keys = random_array(rng, "int16", (2, 900_000))
    chain = f"greater {cli.file('k.npy', keys)} --as c | filter c --from input --indices"
    cli("run", cli.file("x.npy", x), chain, "-o", "{}.npy", "--transport", transport)
    assert_same(np.load(cli.folder / "result.npy"), x[x > keys])
    assert_same(np.load(cli.folder / "indices.npy"), np.flatnonzero(x > keys))
    cli(
        "run",
        "x.npy",
        "abs --as y",
        "--outputs",
        "input,y",
        "-o",
        "{}.npy",
        "--transport",
        transport,
    )
    assert_same(np.load(cli.folder / "input.npy"), x)
    assert "outside" in cli.refusal("run", "x.npy", "gather 900000", "--transport", transport)
    assert not service.call("ListArrays").arrays


def test_the_way_goes_by_size(cli):
    assert [increment(cli, n) for n in [MIB, MIB + 1, 16 * MIB + 1]] == [
        "unary",
        "stream",
        "shared",
    ]


@pytest.mark.parametrize(
    ("flags", "taken"),
    [(["--region-memory", "0"], "parallel"), (["--stored-memory", "30MiB"], "stream")],
)
def test_a_way_that_the_daemon_has_closed(backend, tmp_path, flags, taken):
    with Daemon("--backend", backend, "--device-memory", "256MiB", *flags) as daemon:
        cli = Cli(tmp_path, daemon.address)
        assert increment(cli, 20 * MIB) == taken
        assert flags[0] in cli("increment", "x.npy", "--transport", "shared", status=1).stderr
        assert not daemon.service.call("ListArrays").arrays


class Proxy(grpc.GenericRpcHandler):
    """Passes each call to the daemon that `route` picks. Its regions' socket is out of reach."""

    def __init__(self, route):
        self.route = route

    def service(self, details):
        name = details.method.rsplit("/", 1)[1]

        def forward(requests, context):
            try:
                for response in self.route(name).channel.stream_stream(details.method)(requests):
                    if name == "OpenRegion":
                        offer = MESSAGES["gpulane.v1.OpenRegionResponse"].FromString(response)
                        offer.socket += "-elsewhere"
                        yield offer.SerializeToString()
                    else:
                        yield response
            except grpc.RpcError as error:
                context.abort(error.code(), error.details())

        return grpc.stream_stream_rpc_method_handler(forward)


@pytest.mark.parametrize(("spreads", "taken"), [(False, "parallel"), (True, "stream")])
def test_behind_a_proxy(tmp_path, spreads, taken):
    with Daemon("--backend", "cpu") as first, Daemon("--backend", "cpu") as second:
        proxy = Proxy(lambda name: (second if spreads and name == "Upload" else first).service)
        server = grpc.server(ThreadPoolExecutor(16), [proxy])
        cli = Cli(tmp_path, f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}")
        server.start()
        try:
            assert increment(cli, 20 * MIB) == taken
            assert (
                "another host"
                in cli("increment", "x.npy", "--transport", "shared", status=1).stderr
            )
        finally:
            server.stop(None).wait()
        assert not first.service.call("ListArrays").arrays


def test_arrays(cli, rng):
    x = random_array(rng, "int32", (300, 40))
    stored = cli("arrays", "put", cli.file("x.npy", x)).stdout.strip()
    mask = cli("arrays", "put", "-", "--expiry", "1m", stdin=b"1 0 -1").stdout.strip()
    listing = cli("arrays", "list").stdout.splitlines()
    assert any(line.startswith(stored) and line.endswith("int32[300, 40]") for line in listing)
    assert {each["expiry_seconds"] for each in cli.json("arrays", "list")["arrays"]} == {60, 3600}

    assert_same(cli.array("arrays", "get", stored), x)
    assert_same(cli.array("sort", stored, "--column", 2), np.sort(x[:, 1]))
    reply = cli.json("reduce", stored, "--op", "sum")
    assert (reply["result"]["values"], reply["timing"]["bytes_in"]) == ([x.sum()], 0)

    slope = cli("run", stored, f"convolve --mask {mask} --mode valid", "-o", "@").stdout.strip()
    assert_same(cli.array("arrays", "get", slope), np.int64(x[:, 2:]) - x[:, :-2])
    doubled = cli.json("run", "x.npy", f"add {stored}", "-o", "@")["result"]["handle"]
    assert_same(cli.array("arrays", "get", f"@{doubled}"), x + x)
    assert "arrays get" in cli.refusal("convert", stored)

    cli("arrays", "delete", stored, mask, slope, doubled)
    assert cli("arrays", "list").stdout == ""
    for command in [("arrays", "get"), ("arrays", "delete"), ("sort",)]:
        assert "upload it again" in cli.refusal(*command, stored)
