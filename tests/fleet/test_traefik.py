"""What passes through the proxy of deploy/traefik, and what the clients say of what cannot."""

import queue

import numpy as np
import pytest

import gpulane
from tests.fleet.hosts import Guard, Hosts, traefik
from tests.harness.cli import Cli
from tests.harness.data import assert_same

X = np.arange(5_000_000, dtype=np.int32)
SPREADS = "spreads calls over several daemons"


@pytest.fixture(scope="module")
def guard(tmp_path_factory):
    return Guard(tmp_path_factory.mktemp("traefik"))


@pytest.fixture(scope="module")
def address(guard):
    with Hosts(*guard.flags) as hosts, traefik(hosts, guard) as proxy:
        yield proxy
        for each in hosts.addresses:
            with gpulane.connect(each, **guard.settings) as gpu:
                assert gpu.arrays() == []


@pytest.fixture
def gpu(address, guard):
    with gpulane.connect(address, **guard.settings) as client:
        yield client


@pytest.fixture
def cli(address, guard, tmp_path):
    cli = Cli(tmp_path, address)
    cli.environment |= guard.environment
    cli.file("x.npy", X)
    return cli


@pytest.mark.parametrize("transport", ["unary", "stream", "flow", "exchange", "auto"])
def test_calls_of_one_rpc_pass(gpu, cli, transport):
    taken = "stream" if transport == "auto" else transport
    assert_same(gpu.increment(X, transport=transport), X + 1)
    assert gpu.last_report.transport == taken
    report = cli.json("increment", "x.npy", "--transport", transport, "-o", "y.npy")
    assert_same(np.load(cli.folder / "y.npy"), X + 1)
    assert report["transport"] == taken


def test_many_small_calls_still_spread_over_the_daemons(gpu):
    ran = []
    for number in range(300):
        assert gpu.increment([number]) == [number + 1]
        ran.append(gpu.last_report.daemon_id)
    assert len(set(ran[-20:])) > 1


def test_a_flow_answers_each_block_before_the_next_is_sent(gpu):
    answered = queue.SimpleQueue()

    def blocks():
        for number in range(5):
            yield np.array([number])
            answered.get(timeout=60)

    for total, expected in zip(
        gpu.flow(lambda x: x.scan(), blocks()), [0, 1, 3, 6, 10], strict=True
    ):
        assert total == [expected]
        answered.put(None)


def test_refusals_and_tokens_pass(gpu, address, guard):
    with pytest.raises(ValueError, match="axis") as caught:
        gpu.sort(X, axis=3)
    assert caught.value.request_id
    with (
        gpulane.connect(address, **guard.settings | {"token": "wrong"}) as stranger,
        pytest.raises(gpulane.UnauthenticatedError),
    ):
        stranger.sort([1])


@pytest.mark.parametrize(
    "call",
    [
        lambda gpu: gpu.put(X),
        lambda gpu: gpu.put(gpulane.chain([1]) + 1),
        lambda gpu: gpu.sort(X, transport="parallel"),
        lambda gpu: gpu.sort(X, transport="shared"),
        lambda gpu: gpu.put(X, transport="exchange"),
        lambda gpu: gpu.shared_zeros(5),
        lambda gpu: gpu.attach("0" * 32),
        lambda gpu: gpu.arrays(),
    ],
)
def test_python_notices_that_it_cannot_keep_to_one_daemon(gpu, call):
    with pytest.raises(gpulane.FailedPreconditionError, match=SPREADS):
        call(gpu)


@pytest.mark.parametrize(
    "command",
    [
        "arrays put x.npy",
        "sort x.npy -o @",
        "sort x.npy --transport parallel -o y.npy",
        "sort x.npy --transport shared -o y.npy",
        "sort @" + "0" * 32,
        "arrays list",
    ],
)
def test_the_command_line_notices_too(cli, command):
    assert SPREADS in cli(*command.split(), status=1).stderr
