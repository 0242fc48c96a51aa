"""Calls in an exchange, on either carrier: each has its own id, deadline, status and report."""

import grpc
import numpy as np
import pytest

from tests.harness import storage
from tests.harness.calls import eventually, refused, refused_for, stalled, trailer, unavailable
from tests.harness.daemon import CPU, METRICS, Daemon
from tests.harness.data import assert_equal
from tests.harness.exchange import GrpcExchange, checked, reply_of, run_request
from tests.harness.service import Service, message, unpack

Code = grpc.StatusCode
X = np.arange(1000, dtype=np.float32)[::-1]
INCREMENT = run_request({"x": X}, {"increment": {}})
# It waits for the memory that a `stalled` call of HOG holds on `crowded`.
WAITS = {"steps": [{"generate": {"shape": [40 << 20], "dtype": "DTYPE_UINT8", "fill": 1}}]}
WAITS["steps"].append({"reduce": {"op": "REDUCTION_SUM"}})
HOG = np.zeros(20 << 20, np.uint8)


@pytest.fixture(scope="module")
def crowded():
    with Daemon(*CPU, *METRICS, "--device-memory", "64MiB") as daemon:
        yield daemon


def test_many_calls_at_once_each_get_their_own_answer(exchange, rng):
    inputs = [rng.integers(0, 99, rng.integers(0, 500)) for _ in range(200)]
    sent = {exchange.begin(run=run_request({"x": x}, {"sort": {}})): x for x in inputs}
    request_ids = set()
    while sent:
        response = exchange.receive()
        assert np.array_equal(reply_of(response).result, np.sort(sent.pop(response.id)))
        request_ids.add(response.run.report.request_id)
    assert len(request_ids) == len(inputs)


def test_a_call_that_fails_leaves_the_stream_open(exchange, daemon):
    with refused("axis is 3") as caught:
        exchange.run({"x": X}, {"sort": {"axis": 3}})
    logged = {"request_id": trailer(caught, "request-id"), "method": "Run"}
    eventually(lambda: assert_equal(len(daemon.events(**logged)), 1))
    with refused_for("unknown-handle"):
        exchange.call(run={"inputs": [{"array": {"handle": "0" * 32}}], "steps": [{"copy": {}}]})
    for seconds in [-1, float("nan")]:
        with refused("timeout_seconds"):
            exchange.call(run=INCREMENT, timeout_seconds=seconds)
    assert reply_of(exchange.call(run=INCREMENT, timeout_seconds=float("inf"))).result[0] == 1000


def test_an_unknown_field_fails_only_its_call(exchange):
    request = message("ExchangeRequest", id=7, run=INCREMENT)
    request.run.steps[0].increment.MergeFromString(b"\xf8\x01\x01")
    exchange.send_bytes(request.SerializeToString())
    with refused_for("unknown-field", "field 31 of Increment"):
        checked(exchange.receive())
    assert exchange.call(run=INCREMENT).HasField("run")


def test_describe(exchange):
    (output,) = exchange.call(describe=INCREMENT).description.outputs
    assert list(output.shape) == [1000]


def test_a_later_call_overtakes_one_that_waits_and_is_then_cancelled(crowded, carrier):
    with carrier(crowded.service) as exchange, stalled(crowded.service, HOG):
        crowded.service.await_usage(jobs_running=1)
        waiting = exchange.begin(run=WAITS)
        crowded.service.await_usage(jobs_queued=1)
        assert exchange.call(run=INCREMENT).HasField("run")
        exchange.send(id=waiting, cancel={})
        response = exchange.receive()
        assert (response.id, response.failure.code) == (waiting, Code.CANCELLED.value[0])
        # It is too late for this one, which has no answer.
        exchange.send(id=waiting, cancel={})
        with refused(code=Code.DEADLINE_EXCEEDED):
            exchange.call(run=WAITS, timeout_seconds=0.05)
    crowded.service.await_idle()


def test_closing_cancels_what_is_left(crowded, carrier):
    with stalled(crowded.service, HOG):
        crowded.service.await_usage(jobs_running=1)
        with carrier(crowded.service) as exchange:
            exchange.begin(run=WAITS)
            crowded.service.await_usage(jobs_queued=1)
        crowded.service.await_usage(jobs_queued=0)
    eventually(lambda: assert_equal(crowded.metric("exchanges"), 0))


def test_a_stream_whose_caller_has_finished_writing_answers_and_ends(service):
    with GrpcExchange(service) as exchange:
        ids = {exchange.begin(run=INCREMENT) for _ in range(20)}
        exchange.close_writing()
        assert {checked(exchange.receive()).id for _ in ids} == ids
        with refused(code=Code.OK):
            exchange.receive()


def test_an_id_can_be_used_again_once_it_is_answered_and_no_sooner(crowded, carrier):
    with carrier(crowded.service) as exchange, stalled(crowded.service, HOG):
        for _ in range(200):
            exchange.send(id=5, run=INCREMENT)
            assert checked(exchange.receive()).id == 5
        crowded.service.await_usage(jobs_running=1)
        for _ in range(2):
            exchange.send(id=5, run=WAITS)
        assert "unanswered call" in exchange.receive().failure.message
        with refused("the id 5"):
            exchange.receive()
    with carrier(crowded.service) as exchange, refused("not 0"):
        exchange.send(run=INCREMENT)
        exchange.receive()


def test_a_run_of_no_steps_stores_and_fetches(exchange, service):
    put = exchange.call(run=run_request({"x": X}, outputs=["x"], options={"store": {}})).run
    handle = put.outputs[0].array.handle
    assert np.array_equal(storage.get(service, handle), X)
    fetch = {"inputs": [{"name": "x", "array": {"handle": handle}}], "outputs": ["x"]}
    assert np.array_equal(unpack(exchange.call(run=fetch).run.outputs[0].array), X)
    storage.delete(service, handle)


def test_deletions_ride_along(exchange, service):
    handles = [storage.put(service, X) for _ in range(3)]

    def left():
        return {each.handle for each in service.call("ListArrays").arrays} & set(handles)

    with refused("axis"):
        exchange.call(run=run_request({"x": X}, {"sort": {"axis": 2}}), delete_handles=handles[:1])
    assert left() == set(handles[1:])
    assert exchange.call(delete_handles=[*handles[:2], "nonsense"]).WhichOneof("part") is None
    assert left() == set(handles[2:])
    exchange.send(delete_handles=handles)
    assert exchange.call(run=INCREMENT).HasField("run")
    assert not left()


def test_each_call_is_counted_and_logged_as_one(carrier):
    parent = "00-" + "a" * 32 + "-" + "b" * 16 + "-01"
    with Daemon(*CPU, *METRICS) as daemon, carrier(daemon.service) as exchange:
        for _ in range(5):
            exchange.call(run=INCREMENT)
        with refused():
            exchange.call(run={}, traceparent=parent)
        assert daemon.metric("calls_total", method="Run", code="OK") == 5
        assert daemon.metric("calls_total", method="Run", code="INVALID_ARGUMENT") == 1
        assert daemon.metric("copied_bytes_total", direction="in") == 5 * X.nbytes
        assert (daemon.metric("exchanges"), daemon.metric("calls_in_flight")) == (1, 0)
    assert [line.get("traceparent") for line in daemon.events(event="failed_call")] == [parent]


def test_the_limits_on_calls_apply(carrier):
    flags = ["--max-calls", "2", "--caller-share", "100", "--device-memory", "64MiB"]
    with (
        Daemon(*CPU, *flags, "--max-message-size", "64KiB") as daemon,
        carrier(daemon.service) as exchange,
    ):
        with refused_for("message-too-large", "--max-message-size"):
            exchange.run({"x": np.zeros(70_000, np.uint8)}, {"copy": {}})
        with stalled(daemon.service, HOG):
            daemon.service.await_usage(jobs_running=1)
            exchange.begin(run=WAITS)
            with unavailable("queue-full", "--max-calls"):
                exchange.call(run=INCREMENT)


def test_exchanges_count_as_connections_and_not_as_streams(carrier):
    flags = ["--max-streams", "1", "--max-connections", "3", "--caller-share", "100"]
    with Daemon(*CPU, *flags) as daemon:
        exchanges = [carrier(daemon.service) for _ in range(3)]
        for each in exchanges:
            each.call(run=INCREMENT)
        assert daemon.service.run_stream({"x": X}, {"copy": {}}).result[0] == 999
        with carrier(daemon.service) as more, unavailable("queue-full", "--max-connections"):
            more.call(run=INCREMENT)
        for each in exchanges:
            each.close()


def test_arrays_are_those_of_the_caller_that_opened_it(carrier, tmp_path):
    tokens = tmp_path / "tokens"
    tokens.write_text(f"ada {'a' * 32}\nbob {'b' * 32}\n")
    tokens.chmod(0o600)
    with Daemon(*CPU, *METRICS, "--token-file", tokens) as daemon:
        ada, bob = (Service(daemon.address, letter * 32) for letter in "ab")
        handle = storage.put(ada, X)
        fetch = {"inputs": [{"name": "x", "array": {"handle": handle}}], "outputs": ["x"]}
        with carrier(bob) as exchange, refused_for("unknown-handle"):
            exchange.call(run=fetch, delete_handles=[handle])
        with carrier(ada) as exchange:
            assert np.array_equal(reply_of(exchange.call(run=fetch)).result, X)
        assert daemon.metric("caller_calls_total", caller="bob") >= 1
        with refused(code=Code.UNAUTHENTICATED), carrier(daemon.service) as exchange:
            exchange.call(run=INCREMENT)
