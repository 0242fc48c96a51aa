import threading
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest

from tests.harness.calls import refused, stalled
from tests.harness.convolution import assert_close, reference
from tests.harness.convolve_step import step
from tests.harness.daemon import Daemon
from tests.harness.data import assert_same, random_array
from tests.harness.service import chunks, collect, header, pack
from tests.harness.timeline import COPY_IN, COPY_OUT, KERNEL, intervals, overlap, time_with

TIMELINE = {"timeline": True}


def together(count, work):
    barrier = threading.Barrier(count)

    def after_barrier(index):
        barrier.wait()
        return work(index)

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(after_barrier, range(count)))


# On a CPU, overlap depends on how many cores are free.
gpu_only = pytest.mark.gpu_only


def test_32_callers_each_get_the_answer_to_their_own_mask(service, rng, algorithm):
    image = (200, 300), (7, 7)
    shapes = [image if algorithm == "texture" else ((60_000,), (127,)), image] * 16
    calls = [(random_array(rng, "f4", x), random_array(rng, "f4", taps)) for x, taps in shapes]

    def call(index):
        x, mask = calls[index]
        runs = [service.run, service.run_stream] * 4
        return [run({"x": x}, step(mask=pack(mask), algorithm=algorithm)).result for run in runs]

    for (x, mask), results in zip(calls, together(32, call), strict=True):
        expected = reference(x, mask)
        for result in results:
            assert_close(result, expected, x, mask)
    service.await_idle()


@gpu_only
def test_kernels_of_concurrent_calls_overlap(service, rng):
    # Few outputs and many taps: each kernel runs long and leaves most of the GPU free.
    inputs = {"x": random_array(rng, "f4", 1024), "mask": random_array(rng, "f4", 200_000)}
    direct = step(algorithm="basic")
    reports = together(8, lambda _: service.run(inputs, direct, options=TIMELINE).report)
    kernels = [span for report in reports for span in intervals(report, KERNEL)]
    assert len(kernels) == 8
    assert time_with(2, kernels) > 0


@gpu_only
def test_copies_and_kernels_of_one_convolution_overlap(service, rng):
    x, mask = random_array(rng, "f4", 1 << 25), random_array(rng, "f4", 127)
    report = service.run({"x": x}, step(mask=pack(mask)), options=TIMELINE).report
    copies_in, kernels, copies_out = (intervals(report, a) for a in [COPY_IN, KERNEL, COPY_OUT])
    assert overlap(kernels, copies_in) > 0
    assert overlap(kernels, copies_out) > 0
    assert overlap(copies_in, copies_out) > 0


def test_a_large_convolution_is_a_pipeline_on_three_lanes(service, rng):
    x = random_array(rng, "f4", 1 << 24)
    report = service.run({"x": x}, step(mask={"values": [1, 2, 1]}), options=TIMELINE).report
    assert len({span.lane for span in report.timeline}) == 3
    assert intervals(report, COPY_OUT)[0][1] <= intervals(report, COPY_IN)[-1][0]
    kernel_ms = sum(end - start for start, end in intervals(report, KERNEL))
    assert kernel_ms == pytest.approx(report.timing.kernel_ms, rel=1e-3)


@pytest.mark.parametrize("pinned", ["2MiB", "4MiB", "14MiB"])
def test_callers_share_the_smallest_pools(backend, rng, pinned):
    x, mask = random_array(rng, "uint8", 3_000_001), np.array([1, 2, 3])
    flags = ["--lanes", "2", "--pinned-memory", pinned, "--device-memory", "128MiB"]
    with Daemon("--backend", backend, *flags) as daemon:
        runs = [daemon.service.run, daemon.service.run_stream] * 3
        replies = together(6, lambda i: runs[i]({"x": x}, step(mask=pack(mask))))
        expected = reference(x, mask)
        for reply in replies:
            assert np.array_equal(reply.result, expected)
        daemon.service.await_idle()


def test_calls_cancelled_at_any_moment_leave_nothing(service, rng):
    x = random_array(rng, "int32", 3_000_000)
    request = {"input": pack(x)}
    delays = rng.uniform(0, 0.04, (4, 12))

    def cancel_some(index):
        for turn, delay in enumerate(delays[index]):
            if turn % 2:
                call = service.stream([header({"x": x}, {"increment": {}}), *chunks("x", x)])
            else:
                call = service.method("Increment").future(request)
            time.sleep(delay)
            call.cancel()

    together(4, cancel_some)
    service.await_idle()
    assert_same(service.apply(x, increment={}), x + 1)


def test_admission(backend):
    x = np.zeros(20 << 20, np.uint8)
    with Daemon("--backend", backend, "--device-memory", "64MiB", "--queue-length", "1") as daemon:
        service = daemon.service
        with stalled(service, x) as first:
            service.await_usage(jobs_running=1, memory_reserved_bytes=2 * x.nbytes, lanes_in_use=0)
            with stalled(service, x) as cancelled:
                service.await_usage(jobs_queued=1)
                cancelled.cancel()
                service.await_usage(jobs_queued=0)

            second = service.method("Increment").future({"input": pack(x)})
            service.await_usage(jobs_queued=1)
            with refused("--queue-length", code=grpc.StatusCode.UNAVAILABLE) as caught:
                service.apply(x, increment={})
            assert dict(caught.value.trailing_metadata())["gpulane-reason"] == "queue-full"
            # A small call overtakes.
            assert service.apply(np.int8([1]), increment={}) == 2
            assert not second.done()
        assert collect(first).result.all()
        assert second.result(60).result.data == (x + 1).tobytes()
        service.await_idle()


def test_unary_replies_have_a_budget():
    x = np.zeros(20 << 20, np.uint8)
    with Daemon(
        "--backend", "cpu", "--device-memory", "64MiB", "--reply-memory", "30MiB"
    ) as daemon:
        service = daemon.service
        with stalled(service, x):
            service.await_usage(jobs_running=1)
            waiting = service.method("Increment").future({"input": pack(x)})
            service.await_usage(jobs_queued=1)
            with refused("--reply-memory", code=grpc.StatusCode.UNAVAILABLE):
                service.apply(x, increment={})
        assert waiting.result(60).result.data == (x + 1).tobytes()
        service.await_idle()
        assert service.apply(x[: 8 << 20], increment={}).all()
