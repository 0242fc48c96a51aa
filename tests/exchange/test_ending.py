"""How the daemon ends an exchange: every call that has begun is answered first."""

import grpc
import numpy as np
import pytest

from tests.harness.calls import eventually, refused, refused_for, stalled, unavailable
from tests.harness.daemon import CPU, METRICS, Daemon
from tests.harness.data import assert_equal
from tests.harness.exchange import checked, reply_of, run_request
from tests.harness.service import Service

Code = grpc.StatusCode
INCREMENT = run_request({"x": np.arange(3)}, {"increment": {}})
# It waits for the memory that a `stalled` call of HOG holds.
ONES = {"generate": {"shape": [40 << 20], "dtype": "DTYPE_UINT8", "fill": 1}}
WAITS = {"steps": [ONES, {"reduce": {"op": "REDUCTION_SUM"}}]}
HOG = np.zeros(20 << 20, np.uint8)
SMALL = (*CPU, "--device-memory", "64MiB")


def begin_waiting(service, exchange):
    service.await_usage(jobs_running=1)
    exchange.begin(run=WAITS)
    service.await_usage(jobs_queued=1)


def test_a_daemon_that_drains_finishes_the_calls_that_have_begun(carrier):
    with Daemon(*SMALL) as daemon, carrier(daemon.service) as exchange:
        with stalled(daemon.service, HOG) as hog:
            begin_waiting(daemon.service, exchange)
            daemon.terminate()
            eventually(lambda: assert_equal(daemon.service.health(), "NOT_SERVING"))

            def is_refused():
                with unavailable("draining"):
                    exchange.call(run=INCREMENT)

            eventually(is_refused)
        list(hog)
        assert reply_of(exchange.receive()).result == 40 << 20
        with unavailable("draining"):
            exchange.receive()
        assert daemon.process.wait(30) == 0


def test_an_idle_exchange_does_not_keep_a_daemon_from_stopping(carrier):
    with Daemon(*CPU, "--drain-timeout", "10m") as daemon, carrier(daemon.service) as exchange:
        exchange.call(run=INCREMENT)
        daemon.terminate()
        assert daemon.process.wait(30) == 0
        with unavailable("draining"):
            exchange.receive()


@pytest.mark.parametrize("instead", ["", f"eve {'a' * 32}\n"], ids=["withdrawn", "renamed"])
def test_a_token_that_lapses_ends_the_calls_and_the_stream(carrier, tmp_path, instead):
    tokens = tmp_path / "tokens"
    tokens.write_text(f"ada {'a' * 32}\nbob {'b' * 32}\n")
    tokens.chmod(0o600)
    with Daemon(*SMALL, "--token-file", tokens) as daemon:
        ada, bob = (Service(daemon.address, letter * 32) for letter in "ab")
        with carrier(ada) as exchange, stalled(bob, HOG):
            begin_waiting(bob, exchange)
            tokens.write_text(f"{instead}bob {'b' * 32}\n")
            answer = exchange.receive()
            with refused(code=Code.UNAUTHENTICATED):
                checked(answer)
            with refused(code=Code.UNAUTHENTICATED):
                exchange.receive()


def test_a_message_that_cannot_be_parsed_ends_it_after_the_answers(carrier):
    with (
        Daemon(*SMALL) as daemon,
        carrier(daemon.service) as exchange,
        stalled(daemon.service, HOG),
    ):
        begin_waiting(daemon.service, exchange)
        exchange.send_bytes(b"\xff")
        assert exchange.receive().failure.code == Code.INVALID_ARGUMENT.value[0]
        with refused("ExchangeRequest"):
            exchange.receive()


def test_one_that_lies_idle_ends_with_ok(carrier):
    with Daemon(*CPU, *METRICS, "--stall-timeout", "1s") as daemon:
        with carrier(daemon.service) as exchange:
            exchange.call(run=INCREMENT)
            with refused(code=Code.OK):
                exchange.receive()
        eventually(lambda: assert_equal(daemon.metric("exchanges"), 0))
    assert not daemon.events(event="failed_call") + daemon.events(event="slow_call")


def test_one_that_is_too_old_begins_no_more_calls(carrier):
    with (
        Daemon(*SMALL, "--max-connection-age", "8s") as daemon,
        carrier(daemon.service) as exchange,
    ):
        with stalled(daemon.service, HOG) as hog:
            begin_waiting(daemon.service, exchange)

            def is_refused():
                with refused_for("exchange-expired"):
                    exchange.call(run=INCREMENT)

            eventually(is_refused)
        list(hog)
        assert reply_of(exchange.receive()).result == 40 << 20
        with refused(code=Code.OK):
            exchange.receive()


def test_a_caller_that_does_not_read_is_cut_off_and_holds_little(carrier):
    large = {"steps": [{"generate": {"shape": [1 << 20], "dtype": "DTYPE_UINT8", "fill": 1}}]}
    with (
        Daemon(*CPU, *METRICS, "--stall-timeout", "2s") as daemon,
        carrier(daemon.service) as exchange,
    ):
        for _ in range(200):
            exchange.begin(run=large)
        eventually(lambda: assert_equal(len(daemon.events(reason="stalled", method="Exchange")), 1))
        eventually(lambda: assert_equal(daemon.metric("exchanges"), 0))
        assert daemon.metric("reply_bytes") == 0
