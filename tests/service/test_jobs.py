"""ListJobs and CancelJob on every kind of call, and the limit on a call's time."""

import socket

import grpc
import numpy as np
import pytest

from tests.harness.callers import callers, token_flags
from tests.harness.calls import held_open, refused, refused_for, stalled, the_event, trailer
from tests.harness.daemon import CPU, METRICS, Daemon
from tests.harness.data import assert_same
from tests.harness.exchange import GrpcExchange, SocketExchange, checked
from tests.harness.jobs import RUNAWAY_STEPS, await_jobs, jobs_of, runaway, running_away, state_of
from tests.harness.service import chunks, collect, header
from tests.harness.storage import Region, delete, get, put

X = np.arange(1000, dtype=np.float32)
MIB = 1 << 20


@pytest.fixture(scope="module")
def shared(backend, tmp_path_factory):
    tokens = token_flags(tmp_path_factory.mktemp("tokens"), "ada", "bob", "ops")
    flags = "--operator", "ops", "--slow-call", "200ms", "--device-memory", "2GiB"
    with Daemon("--backend", backend, *tokens, *flags, *METRICS) as daemon:
        yield daemon


@pytest.fixture
def people(shared):
    everyone = callers(shared, "ada", "bob", "ops")
    yield everyone
    everyone[-1].await_idle()
    assert not jobs_of(everyone[-1])


def totals_of(service):
    return {each.caller: each for each in service.call("ListJobs").callers}


def test_an_operator_finds_and_stops_a_runaway_call(backend, shared, people):
    ada, bob, ops = people
    with running_away(ada, backend) as call:
        [job] = await_jobs(ops, where=lambda job: job.progress > 0 and job.kernel_seconds > 0)
        assert (job.caller, job.method, job.steps) == ("ada", "Run", RUNAWAY_STEPS)
        assert job.peer.startswith("ipv4:127.0.0.1:")
        assert job.memory_bytes >= 256 * MIB
        assert job.HasField("device")
        assert job.progress < 1
        [later] = await_jobs(ops, where=lambda later: later.progress > job.progress)
        assert later.age_seconds > job.age_seconds
        assert later.kernel_seconds > job.kernel_seconds
        assert totals_of(ops)["ada"].job_bytes == job.memory_bytes
        assert shared.metric("oldest_job_seconds") > job.age_seconds

        assert not jobs_of(bob)
        assert "ada" not in totals_of(bob)
        with refused_for("unknown-job", "another caller's"):
            bob.call("CancelJob", request_id=job.request_id)
        assert call.running()

        ops.call("CancelJob", request_id=job.request_id)
        with refused_for("cancelled-by-operator", "an operator") as caught:
            call.result()
    assert trailer(caught, "request-id") == job.request_id
    the_event(shared, event="job_cancelled", request_id=job.request_id, caller="ops", owner="ada")
    with refused_for("unknown-job", "has ended"):
        ops.call("CancelJob", request_id=job.request_id)
    assert totals_of(ops)["ada"].kernel_seconds >= later.kernel_seconds
    assert_same(ada.apply(X, increment={}), X + 1)


def test_kernel_time_counts_and_a_slow_call_is_logged_while_it_runs(backend, shared, people):
    _, bob, _ = people
    before = shared.metric("caller_kernel_seconds_total", caller="bob")
    with running_away(bob, backend) as call:
        [job] = await_jobs(bob, where=lambda job: job.kernel_seconds > 0)
        counted = shared.metric("caller_kernel_seconds_total", caller="bob") - before
        assert counted >= 0.99 * job.kernel_seconds
        event = the_event(shared, request_id=job.request_id)
        assert call.running()
    assert (event["event"], event["caller"]) == ("slow_call_running", "bob")
    assert event["steps"] == ",".join(RUNAWAY_STEPS)
    assert event["total_ms"] >= 200


def test_a_caller_stops_its_own_call_from_another_connection(backend, shared, people):
    [other_connection] = callers(shared, "ada")
    with running_away(people[0], backend) as call:
        [job] = jobs_of(other_connection)
        assert not other_connection.call("ListJobs").is_operator
        other_connection.call("CancelJob", request_id=job.request_id)
        with refused_for("cancelled-by-caller"):
            call.result()


@pytest.mark.parametrize("carrier", [GrpcExchange, SocketExchange])
def test_a_call_in_an_exchange_is_stopped_alone(backend, people, carrier):
    ada, _, ops = people
    with carrier(ada) as exchange:
        exchange.begin(run={"steps": runaway(backend)})
        [job] = await_jobs(ops)
        assert (job.caller, job.steps) == ("ada", RUNAWAY_STEPS)
        ops.call("CancelJob", request_id=job.request_id)
        with refused_for("cancelled-by-operator"):
            checked(exchange.receive())
        assert_same(exchange.run({"x": X}, {"increment": {}}).result, X + 1)


def test_a_stream_that_waits_for_its_caller(people):
    ada, _, ops = people
    with stalled(ada, X) as call:
        [job] = await_jobs(ops, where=lambda job: state_of(job) == "WAITING")
        assert (job.method, job.steps, job.progress) == ("RunStream", ["increment"], 0)
        ops.call("CancelJob", request_id=job.request_id)
        with refused_for("cancelled-by-operator"):
            collect(call)


def test_a_stream_that_is_not_read_ends_as_cancelled_and_not_as_stalled():
    with Daemon(*CPU, "--stall-timeout", "3") as daemon:
        generate = {"fill": 1, "dtype": "DTYPE_UINT8", "shape": [100 * MIB]}
        call = daemon.service.stream([{"header": {"steps": [{"generate": generate}]}}])
        [job] = await_jobs(daemon.service, where=lambda job: state_of(job) == "WAITING")
        daemon.service.call("CancelJob", request_id=job.request_id)
        assert the_event(daemon, method="RunStream")["code"] == "ABORTED"
        with refused("cancelled the call", code=grpc.StatusCode.ABORTED):
            list(call)


def test_a_flow_between_its_blocks(people):
    ada, _, ops = people
    endless = header({"x": X}, {"scan": {}})
    endless["header"]["inputs"][0]["array"]["shape"] = [-1]
    with held_open(ada, endless, *chunks("x", X), method="Flow") as (call, _):
        [job] = await_jobs(ops, where=lambda job: job.kernel_seconds and not job.memory_bytes)
        assert (job.method, job.steps, state_of(job)) == ("Flow", ["scan"], "WAITING")
        assert not job.HasField("progress")
        ops.call("CancelJob", request_id=job.request_id)
        with refused_for("cancelled-by-operator"):
            collect(call)


def test_a_queued_call_leaves_the_queue():
    with Daemon(*CPU, "--max-jobs", "1") as daemon, running_away(daemon.service) as first:
        service = daemon.service
        with running_away(service) as second:
            await_jobs(service, 2, lambda job: job.progress > 0 or state_of(job) == "QUEUED")
            running, queued = jobs_of(service)
            assert (state_of(running), state_of(queued)) == ("RUNNING", "QUEUED")
            assert (queued.progress, queued.kernel_seconds) == (0, 0)
            assert totals_of(service)[""].job_bytes == running.memory_bytes
            service.call("CancelJob", request_id=queued.request_id)
            with refused_for("cancelled-by-caller"):
                second.result()
        assert first.running()


def test_a_region_that_nobody_waits_for_leaves_the_queue():
    with Daemon(*CPU, "--max-jobs", "1") as daemon, running_away(daemon.service):
        offer = daemon.service.call("OpenRegion", bytes=1, device=0)
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect("\0" + offer.socket)
            connection.sendall(offer.ticket.encode())
            daemon.service.await_usage(jobs_queued=1)
        daemon.service.await_usage(jobs_queued=0, jobs_running=1)


def test_jobs_can_be_listed_and_stopped_when_no_other_call_is_let_in():
    with Daemon(*CPU, "--max-calls", "1") as daemon, running_away(daemon.service) as call:
        with refused_for("queue-full"):
            daemon.service.apply(X, increment={})
        daemon.service.call("CancelJob", request_id=jobs_of(daemon.service)[0].request_id)
        assert call.exception().code() == grpc.StatusCode.ABORTED


def test_totals_have_stored_arrays_and_regions(shared, people):
    ada, bob, ops = people
    handles = [put(bob, X), put(bob, X)]
    with Region(bob, MIB):
        own = totals_of(bob)["bob"]
        assert (own.stored_arrays, own.stored_bytes) == (2, 2 * X.nbytes)
        assert (own.regions, own.host_region_bytes, own.device_region_bytes) == (1, MIB, 0)
        assert totals_of(ops)["bob"] == own
        assert "bob" not in totals_of(ada)
        assert shared.metric("caller_stored_bytes", caller="bob") == 2 * X.nbytes
        assert shared.metric("caller_region_bytes", caller="bob") == MIB
    delete(bob, *handles)


def test_a_request_id_is_required(people):
    with refused("request_id is required"):
        people[2].call("CancelJob")


def test_a_call_that_runs_too_long_is_stopped(backend):
    with Daemon("--backend", backend, "--max-run-time", "500ms") as daemon:
        service = daemon.service
        assert service.call("ListDevices").limits.max_run_seconds == 0.5
        # It lasts longer than the limit, but only by waiting for its caller.
        with stalled(service, X) as patient:
            await_jobs(service)
            with refused_for("ran-too-long", "500ms", "--max-run-time"):
                service.call("Run", steps=runaway(backend))
        assert_same(collect(patient).result, X + 1)
        service.await_idle()


def test_a_log_of_all_calls_has_one_line_for_each():
    with Daemon(*CPU, "--slow-call", "0", "--max-run-time", "500ms") as daemon:
        with refused_for("ran-too-long"):
            daemon.service.call("Run", steps=runaway("cpu"))
        assert the_event(daemon, method="Run")["event"] == "failed_call"


def test_a_withdrawn_token_ends_a_unary_call(tmp_path):
    with Daemon(*CPU, *token_flags(tmp_path, "ada", "bob")) as daemon:
        ada, bob = callers(daemon, "ada", "bob")
        with running_away(ada) as revoked, running_away(bob) as kept:
            token_flags(tmp_path, "bob")
            assert revoked.exception().code() == grpc.StatusCode.UNAUTHENTICATED
            assert kept.running()


@pytest.mark.gpu_only
def test_an_idle_daemon_gives_its_memory_back(backend):
    with Daemon("--backend", backend, "--release-after", "300ms") as daemon:
        service = daemon.service
        for _ in range(2):
            service.await_usage(memory_held_bytes=0)
            with running_away(service, backend):
                await_jobs(service, where=lambda job: job.progress > 0)
                usage = service.call("ListDevices").devices[0].usage
                assert usage.memory_held_bytes >= 256 * MIB
        kept = put(service, X)
        service.await_usage(memory_held_bytes=32 * MIB)
        assert_same(get(service, kept), X)
