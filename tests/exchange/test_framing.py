"""Frames on the local socket that are malformed, too large, cut short or never finished."""

import struct

import grpc
import numpy as np
import pytest

from tests.harness.calls import eventually, refused, refused_for
from tests.harness.daemon import CPU, METRICS, Daemon
from tests.harness.data import assert_equal
from tests.harness.exchange import GrpcExchange, SocketExchange, reply_of, run_request
from tests.harness.service import Service, message
from tests.harness.storage import show_ticket

INCREMENT = run_request({"x": np.arange(3)}, {"increment": {}})
REQUEST = message("ExchangeRequest", id=1, run=INCREMENT).SerializeToString()
FRAME = struct.pack("<I", len(REQUEST)) + REQUEST


@pytest.fixture(scope="module")
def own():
    with Daemon(*CPU, *METRICS, "--stall-timeout", "2s") as daemon:
        yield daemon
    assert not daemon.events(event="failed_call", level="error")


@pytest.fixture
def local(own):
    """Whatever a test does on it, another caller is served, and nothing is left."""
    with SocketExchange(own.service) as exchange:
        yield exchange
        with SocketExchange(own.service) as other:
            assert reply_of(other.call(run=INCREMENT)).result.tolist() == [1, 2, 3]
    eventually(lambda: assert_equal(own.metric("exchanges"), 0))


def test_frames_may_arrive_in_any_pieces(local):
    for byte in FRAME:
        local.write(bytes([byte]))
    assert local.receive().HasField("run")
    local.write(struct.pack("<I", 0) * 3 + FRAME + FRAME[:7])
    assert local.receive().HasField("run")
    local.write(FRAME[7:])
    assert local.receive().HasField("run")


def test_the_largest_frame(local):
    x = np.zeros((2 << 20) - 100, np.uint8)
    assert local.run({"x": x}, {"increment": {}}).result.all()


@pytest.mark.parametrize("length", [(2 << 20) + 1, 2**31, 2**32 - 1])
def test_one_that_is_too_large_is_refused_by_its_length(local, length):
    local.write(struct.pack("<I", length))
    with refused_for("message-too-large", "2 MiB"):
        local.receive()


def test_one_that_is_malformed_is_refused_after_the_calls_before_it(local):
    local.write(FRAME)
    assert local.receive().HasField("run")
    local.send_bytes(b"\xff" * 9)
    with refused("no ExchangeRequest"):
        local.receive()


def test_a_malformed_message_ends_a_stream_too(own):
    with GrpcExchange(own.service) as exchange, refused("no ExchangeRequest"):
        exchange.send_bytes(b"\xff" * 9)
        exchange.receive()


def test_one_that_would_swell_when_parsed(local):
    local.send(id=1, run={"steps": [{}] * 900_000})
    with refused_for("message-too-large", "so many fields"):
        local.receive()


@pytest.mark.parametrize("size", [1, 4, len(FRAME) - 1])
def test_one_that_is_cut_short(local, size):
    local.write(FRAME[:size])
    local.close_writing()
    with refused("within a frame"):
        local.receive()


def test_one_that_is_never_finished(local):
    local.write(FRAME[:-1])
    with refused_for("stalled", "--stall-timeout"):
        local.receive()


def test_damaged_frames(own, rng):
    for _ in range(150):
        damaged = np.frombuffer(FRAME * 3, np.uint8).copy()
        damaged[rng.integers(0, damaged.size, 2)] = rng.integers(0, 256, 2)
        with SocketExchange(own.service) as exchange:
            exchange.write(damaged.tobytes())
            exchange.close_writing()
            with pytest.raises(grpc.RpcError) as caught:
                list(iter(exchange.receive, None))
        # The daemon has said why, and has not just hung up.
        assert caught.value.failure.request_id
    own.service.await_idle()


def test_a_ticket_works_once(own):
    offer = own.service.call("OpenLocalExchange")
    for answer in [b"\0", b"the ticket is unknown, used or expired"]:
        connection, said, _ = show_ticket(offer)
        connection.close()
        assert said == answer


def test_there_is_none_through_a_proxy_or_with_no_regions(own):
    proxied = Service(own.address, headers=(("x-forwarded-for", "192.0.2.1"),))
    with refused("proxy", code=grpc.StatusCode.FAILED_PRECONDITION):
        proxied.call("OpenLocalExchange")
    with (
        Daemon(*CPU, "--region-memory", "0") as daemon,
        refused("--region-memory", code=grpc.StatusCode.FAILED_PRECONDITION),
    ):
        daemon.service.call("OpenLocalExchange")
