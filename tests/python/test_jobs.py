"""Client.jobs and Client.cancel, and calls that are stopped."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gpulane
import gpulane.array as xp
from tests.harness.daemon import CPU, METRICS, Daemon
from tests.harness.jobs import await_jobs

X, MASK = np.ones(5 << 20, np.float32), np.ones(1 << 17, np.float32)
WAYS = ["auto", "exchange", "unary", "stream", "parallel", "shared", "flow"]


def run_away(client, **options):
    return client.convolve(X, MASK, algorithm="direct", **options)


@pytest.fixture(scope="module")
def own():
    with Daemon(*CPU, *METRICS) as daemon:
        yield daemon


@pytest.mark.parametrize("transport", WAYS)
def test_a_cancelled_call_raises_and_is_not_tried_again(own, transport):
    with gpulane.connect(own.address) as client, ThreadPoolExecutor() as threads:
        call = threads.submit(run_away, client, transport=transport)
        await_jobs(own.service, where=lambda job: job.steps and job.kernel_seconds > 0)
        listed = client.jobs()
        [job] = listed.jobs
        assert (job.steps, job.caller, job.uid) == (("convolve",), "", os.geteuid())
        assert job.state in ("running", "waiting")
        assert job.pid == (os.getpid() if transport == "auto" else None)
        assert (job.progress is None) == (transport == "flow")
        assert listed.callers[0].jobs == 1

        client.cancel(job.request_id)
        with pytest.raises(gpulane.AbortedError, match="cancelled") as caught:
            call.result(60)
        assert (caught.value.reason, caught.value.request_id) == (
            "cancelled-by-caller",
            job.request_id,
        )
        with pytest.raises(gpulane.NotFoundError, match="has ended"):
            client.cancel(job.request_id)
        assert not client.jobs().jobs


def test_several_daemons_are_listed_and_searched(own):
    with Daemon(*CPU) as other, ThreadPoolExecutor() as threads:
        clients = [gpulane.connect(each.address) for each in (own, other)]
        calls = [threads.submit(run_away, each) for each in clients]
        for each in (own, other):
            await_jobs(each.service)
        with gpulane.connect(f"{own.address},{other.address}") as both:
            listed = both.jobs()
            [totals] = listed.callers
            assert totals.jobs == len(listed.jobs) == 2
            for job in listed.jobs:
                both.cancel(job.request_id)
        assert all(isinstance(call.exception(60), gpulane.AbortedError) for call in calls)
        for each in clients:
            each.close()


def test_a_call_that_ran_too_long_is_not_tried_by_another_transport():
    flags = "--max-run-time", "200ms", "--region-memory", "0"
    with Daemon(*CPU, *METRICS, *flags) as daemon, gpulane.connect(daemon.address) as client:
        with pytest.raises(gpulane.DeadlineExceededError, match="--max-run-time") as caught:
            run_away(client)
        assert caught.value.reason == "ran-too-long"
        assert daemon.metric("calls_total", method="RunStream") == 0


def test_what_the_array_api_had_stopped_does_not_run_again_with_other_work():
    with (
        Daemon(*CPU, "--max-run-time", "300ms") as daemon,
        gpulane.connect(daemon.address) as client,
    ):
        gpulane.set_default(client)
        try:
            tall, wide = xp.ones((1 << 15, 1)), xp.ones((1, 1 << 12))
            # Many cores would finish one sine in time.
            runaway = tall * wide
            for _ in range(40):
                runaway = xp.sin(runaway)
            runaway = xp.sum(runaway)
            with pytest.raises(gpulane.DeadlineExceededError):
                float(runaway)
            count = xp.asarray(0)
            for _ in range(client.status().limits.max_steps):
                count = count + xp.sum(xp.astype(wide, xp.int64))
            assert int(count) == client.status().limits.max_steps * wide.size
        finally:
            gpulane.set_default(None)


def test_a_daemon_of_0_1_is_too_old(old):
    with pytest.raises(gpulane.FailedPreconditionError, match="ListJobs needs revision 2"):
        old.jobs()
