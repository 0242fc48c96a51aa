"""How the data travels: each way, the choice among them, and stored arrays."""

import contextlib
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


@pytest.mark.parametrize(
    "transport", ["unary", "stream", "parallel", "shared", "local", "exchange"]
)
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


def test_on_the_daemons_host_every_size_is_local(cli):
    assert {increment(cli, n) for n in [1, MIB + 1, 16 * MIB + 1]} == {"local"}


def test_from_afar_the_way_goes_by_size(afar):
    taken = [increment(afar, n) for n in [MIB, MIB + 1, 16 * MIB + 1]]
    assert taken == ["unary", "stream", "parallel"]


def test_a_large_result_of_a_small_request_is_no_single_message(cli, afar):
    for size, taken in [(16 * MIB, "unary"), (16 * MIB + 1, "parallel")]:
        chain = f"fill 7 --shape {size} --dtype uint8"
        stored = cli("run", "-", chain, "-o", "@", stdin=b"0").stdout.strip()
        for caller, way in [(afar, taken), (cli, "local")]:
            assert caller.json("increment", stored, "-o", "y.npy")["transport"] == way
            assert_same(np.load(caller.folder / "y.npy"), np.full(size, 8, np.uint8))
        assert "not stored" in cli.refusal("increment", stored, "--transport", "flow")
        assert "moves only by" in cli.refusal("arrays", "get", stored, "--transport", "unary")
        cli("arrays", "delete", stored)


def test_a_flow_gives_the_same(cli):
    for size in [0, 100, 2 * MIB, 70 * MIB + 3]:
        assert increment(cli, size, "--transport", "flow") == "flow"


@pytest.mark.parametrize(
    ("flags", "taken"),
    [(["--region-memory", "0"], "parallel"), (["--stored-memory", "30MiB"], "local")],
)
def test_a_way_that_the_daemon_has_closed(backend, tmp_path, flags, taken):
    with Daemon("--backend", backend, "--device-memory", "256MiB", *flags) as daemon:
        cli = Cli(tmp_path, daemon.address)
        assert increment(cli, 20 * MIB) == taken
        assert flags[0] in cli("increment", "x.npy", "--transport", "shared", status=1).stderr
        assert not daemon.service.call("ListArrays").arrays


class Proxy(grpc.GenericRpcHandler):
    """Passes each call to the daemon that `route` picks, if any. Its socket is out of reach."""

    def __init__(self, route):
        self.route = route

    def service(self, details):
        name = details.method.rsplit("/", 1)[1]

        def forward(requests, context):
            daemon = self.route(name, context.peer())
            if daemon is None:
                context.abort(grpc.StatusCode.PERMISSION_DENIED, "not through here")
            try:
                for response in daemon.service.channel.stream_stream(details.method)(requests):
                    if name in ("OpenRegion", "OpenLocalExchange"):
                        offer = MESSAGES[f"gpulane.v1.{name}Response"].FromString(response)
                        offer.socket += "-elsewhere"
                        yield offer.SerializeToString()
                    else:
                        yield response
            except grpc.RpcError as error:
                context.abort(error.code(), error.details())

        return grpc.stream_stream_rpc_method_handler(forward)


@contextlib.contextmanager
def proxied(folder, route):
    server = grpc.server(
        ThreadPoolExecutor(16), [Proxy(route)], options=[("grpc.max_receive_message_length", -1)]
    )
    cli = Cli(folder, f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}")
    server.start()
    try:
        yield cli
    finally:
        server.stop(None).wait()


@pytest.fixture
def afar(daemon, tmp_path):
    """The command line as on another host."""
    with proxied(tmp_path, lambda *_: daemon) as cli:
        yield cli


def test_from_afar_a_full_store_leaves_a_stream(tmp_path):
    with (
        Daemon("--backend", "cpu", "--stored-memory", "30MiB") as daemon,
        proxied(tmp_path, lambda *_: daemon) as cli,
    ):
        assert increment(cli, 20 * MIB) == "stream"
        assert not daemon.service.call("ListArrays").arrays


@pytest.mark.parametrize(("spreads", "taken"), [(False, "parallel"), (True, "stream")])
def test_behind_a_proxy(tmp_path, spreads, taken):
    with Daemon("--backend", "cpu") as first, Daemon("--backend", "cpu") as second:
        with proxied(
            tmp_path, lambda name, _: second if spreads and name == "Upload" else first
        ) as cli:
            assert increment(cli, 20 * MIB) == taken
            refusal = cli("increment", "x.npy", "--transport", "shared", status=1)
            assert "another host" in refusal.stderr
        assert not first.service.call("ListArrays").arrays


def test_a_proxy_that_denies_the_store(tmp_path):
    with (
        Daemon("--backend", "cpu") as daemon,
        proxied(tmp_path, lambda name, _: daemon if "Run" in name else None) as cli,
    ):
        assert increment(cli, 20 * MIB) == "stream"


def test_arrays_through_a_proxy_that_spreads_connections(tmp_path, rng):
    x = random_array(rng, "uint8", 20 * MIB)
    with Daemon("--backend", "cpu") as first, Daemon("--backend", "cpu") as second:
        peers = []

        def route(_, peer):
            peers.append(peer)
            return first if peer == peers[0] else second

        with proxied(tmp_path, route) as cli:
            stored = cli("arrays", "put", cli.file("x.npy", x)).stdout.strip()
            peers.clear()
            assert_same(cli.array("arrays", "get", stored), x)
        assert len(set(peers)) > 1
        assert len(first.service.call("ListArrays").arrays) == 1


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
