"""A Flow as a call: when results come, what it holds, and callers that misbehave."""

import queue
import time

import grpc
import numpy as np
import pytest

from tests.harness import convolve_step, flow
from tests.harness.calls import eventually, refused, stalled
from tests.harness.daemon import Daemon, resident_mib
from tests.harness.data import assert_same
from tests.harness.service import collect

MIB = 1 << 20
INCREMENT = {"increment": {}}


def opened(service, first):
    requests = queue.Queue()
    requests.put(first)
    return requests, service.stream(iter(requests.get, None), method="Flow")


def test_each_chunk_is_answered_at_once_and_the_device_is_free_between(service):
    x, mask = np.arange(40, dtype=np.float32), np.float32([1, 2, 3])
    step = convolve_step.step("causal")
    requests, call = opened(service, flow.header({"x": x}, step, fixed={"mask": mask}))
    assert next(call).output.array.shape == [-1]
    expected = np.convolve(x, mask)
    for start in range(0, 40, 8):
        requests.put(flow.chunk(x[start : start + 8]))
        assert_same(np.frombuffer(next(call).chunk.data, np.float32), expected[start : start + 8])
        service.await_idle()
    requests.put(None)
    (last,) = call
    assert last.report.timing.bytes_out == x.nbytes
    assert last.report.steps[0].kernel_ms > 0


@pytest.mark.parametrize(
    ("known", "sent", "words"),
    [
        (False, [("x", 12), ("y", 8)], '"x" ended 4 bytes into a row of 8'),
        (False, [("x", 16), ("y", 8)], "ended after 2 rows, and another after 1"),
        (False, [("z", 8)], "no such input flows"),
        (False, [("x", 3 * MIB)] * 23, "ahead of another"),
        (True, [("x", 8), ("y", 8)], "after 1 of its 2 rows"),
        (True, [("x", 17)], "more than the 2 rows"),
    ],
)
def test_chunks_that_do_not_add_up(service, known, sent, words):
    first = flow.header({"x": np.ones(2), "y": np.ones(2)}, INCREMENT, known=known)
    requests = [first, *(flow.chunk(size, name) for name, size in sent)]
    with refused(words):
        collect(service.stream(requests, method="Flow"))
    service.await_idle()


def test_headers_that_make_no_flow(service):
    x = np.ones(2)
    first = flow.header({"x": x}, INCREMENT)
    for requests, words in [
        ([], "no header"),
        ([flow.chunk(8)], "first message must be a header"),
        ([first, first], "only once"),
        ([flow.header({}, INCREMENT, fixed={"x": x})], "no input flows"),
        ([flow.header({"x": np.ones((2, 0))}, INCREMENT)], "no rows of elements"),
        ([flow.header({"x": x, "y": x[:1]}, INCREMENT, known=True)], "same first length"),
        ([flow.header({"x": x}, INCREMENT, options={"store": {}})], "options.store"),
        ([flow.header({"x": x}, INCREMENT, options={"device": 9}), flow.chunk(8)], "devices 0 to"),
    ]:
        with refused(words):
            collect(service.stream(requests, method="Flow"))
    with refused("long axis the first", code=grpc.StatusCode.RESOURCE_EXHAUSTED):
        flow.run(service, {"x": np.zeros((0, 1 << 28))}, INCREMENT)


def test_a_caller_that_does_not_read_is_held_back(service):
    sent = []

    def requests():
        yield flow.header({"x": np.ones(0, np.uint8)}, INCREMENT)
        for _ in range(2048):
            sent.append(MIB)
            yield flow.chunk(MIB)

    call = service.stream(requests(), method="Flow")

    def has_stopped():
        before = len(sent)
        time.sleep(0.3)
        assert 16 < before == len(sent)

    eventually(has_stopped)
    assert sum(sent) < 256 * MIB
    assert service.apply(np.arange(3), **INCREMENT).tolist() == [1, 2, 3]
    call.cancel()
    service.await_idle()


def test_a_full_queue_does_not_end_a_flow(backend):
    flags = "--backend", backend, "--device-memory", "64MiB", "--queue-length", "1"
    with Daemon(*flags) as daemon:
        service = daemon.service
        x = np.zeros(MIB, np.uint8)
        requests, call = opened(service, flow.header({"x": x}, INCREMENT))
        requests.put(flow.chunk(x))
        assert [next(call).WhichOneof("part") for _ in "12"] == ["output", "chunk"]
        large = np.zeros(20 * MIB, np.uint8)
        with stalled(service, large) as holding:
            service.await_usage(jobs_running=1)
            with stalled(service, large) as waiting:
                service.await_usage(jobs_queued=1)
                requests.put(flow.chunk(x))
                service.await_usage(jobs_queued=2)
        requests.put(None)
        assert [collect(each).result.size for each in [holding, waiting]] == [large.size] * 2
        assert next(call).chunk.data == bytes(x + 1)
        assert next(call).HasField("report")


@pytest.mark.large
def test_memory_is_the_same_at_ten_times_the_length(backend):
    block = np.ones((1 << 17, 2), np.float32)
    steps = convolve_step.step("same", axes=[0]), {"scan": {"op": "REDUCTION_MAX", "axis": 0}}

    def peak(daemon, blocks):
        first = flow.header({"x": block}, *steps, fixed={"mask": np.ones(9, np.float32)})
        requests = [first, *[flow.chunk(block)] * blocks]
        received, most = 0, 0
        for response in daemon.service.stream(requests, method="Flow"):
            received += len(response.chunk.data)
            most = max(most, resident_mib(daemon.pid))
            if response.chunk.data:
                assert response.chunk.data[-4:] == np.float32(9).tobytes()
        assert received == blocks * block.nbytes
        return most

    with Daemon("--backend", backend, "--device-memory", "16MiB") as daemon:
        short = peak(daemon, 80)
        # Holding on to even a quarter of it would show.
        assert peak(daemon, 800) - short < 180
