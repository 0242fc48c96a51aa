"""Callers that stall, trickle or give up."""

import queue
import socket
import time

import grpc
import numpy as np
import pytest

from tests.harness import flow, storage
from tests.harness.calls import eventually, held_open, refused, trailer
from tests.harness.convolution import assert_close, reference
from tests.harness.convolve_step import step
from tests.harness.daemon import CPU, METRICS, Daemon
from tests.harness.data import assert_equal, random_array
from tests.harness.service import SERVICE, chunks, collect, header, message, pack, unpack
from tests.harness.timeline import KERNEL, intervals

TIMED_OUT = grpc.StatusCode.DEADLINE_EXCEEDED
X = np.arange(1000, dtype=np.float32)
INCREMENT = {"increment": {}}


def filled(count):
    return {"generate": {"fill": 1, "dtype": "DTYPE_UINT8", "shape": [count]}}


@pytest.fixture
def hasty():
    flags = ["--stall-timeout", "1", "--min-rate", "64MiB", "--flow-idle-timeout", "3"]
    with Daemon(*CPU, *METRICS, *flags, "--device-memory", "256MiB") as daemon:
        yield daemon
        daemon.service.await_idle()
        eventually(lambda: assert_equal(daemon.metric("calls_in_flight"), 0))


def await_timeout(daemon, method, flag):
    def logged():
        events = daemon.events(method=method, code="DEADLINE_EXCEEDED")
        assert [flag in each["message"] for each in events] == [True]

    eventually(logged)


def test_senders_that_stall_at_any_point(hasty):
    start, whole = header({"x": X}, INCREMENT), list(chunks("x", X, 2000))
    with (
        held_open(hasty.service) as (silent, _),
        held_open(hasty.service, method="Flow") as (silent_flow, _),
        held_open(hasty.service, start, whole[0]) as (halfway, _),
        held_open(hasty.service, start, *whole) as (never_closed, _),
    ):
        for call in [silent, silent_flow, halfway, never_closed]:
            with refused("--stall-timeout", code=TIMED_OUT) as caught:
                list(call)
            assert trailer(caught, "request-id")


@pytest.mark.parametrize("method", ["Sort", "ListDevices", "CreateArray", "Download"])
def test_a_single_request_that_never_comes(hasty, method):
    pending = queue.Queue()
    call = hasty.service.channel.stream_stream(f"{SERVICE}/{method}")(iter(pending.get, None))
    with refused("--stall-timeout", code=TIMED_OUT):
        next(call)
    pending.put(None)


def trickle(first, rest):
    yield first
    for each in rest:
        time.sleep(0.1)
        yield each


def test_a_sender_that_trickles(hasty):
    with refused("--min-rate", code=TIMED_OUT):
        collect(hasty.service.stream(trickle(header({"x": X}, INCREMENT), chunks("x", X, 4))))


def test_an_upload_that_trickles_frees_its_range(hasty):
    handle = storage.create(hasty.service, X)
    messages = trickle({"range": {"handle": handle}}, [{"data": b"abcd"}] * 1000)
    with refused("--min-rate", code=TIMED_OUT):
        storage.upload_call(hasty.service)(messages, timeout=60)
    assert storage.upload(hasty.service, handle, X.tobytes()).array.missing_bytes == 0


def test_a_slow_sender_that_keeps_the_rate_is_served():
    with Daemon(*CPU, "--stall-timeout", "2", "--min-rate", "100") as daemon:
        messages = trickle(header({"x": X}, INCREMENT), chunks("x", X, 128))
        assert np.array_equal(collect(daemon.service.stream(messages)).result, X + 1)


def test_time_in_the_queue_is_not_held_against_a_caller():
    x = np.zeros(20 << 20, np.uint8)
    flags = ["--device-memory", "64MiB", "--stall-timeout", "2", "--min-rate", "100"]
    with (
        Daemon(*CPU, *flags) as daemon,
        held_open(daemon.service, header({"x": x}, INCREMENT)) as (first, send),
    ):
        daemon.service.await_usage(jobs_running=1)
        second = daemon.service.stream([header({"x": x}, INCREMENT), *chunks("x", x)])
        for each in trickle(next(chunks("x", X)), chunks("x", X, 128)):
            send(each)
        daemon.service.await_usage(jobs_running=1, jobs_queued=1)
        first.cancel()
        assert collect(second).result.all()


def test_readers_that_stall(hasty):
    request = {"steps": [filled(100 << 20)]}
    stream = hasty.service.stream([{"header": request}])
    await_timeout(hasty, "RunStream", "--stall-timeout")
    hasty.service.await_idle()
    with refused("--stall-timeout", code=TIMED_OUT):
        list(stream)

    stored = hasty.service.call("Run", **request, options={"store": {}}).outputs[0].array.handle
    download = storage.download(hasty.service, stored)
    await_timeout(hasty, "Download", "--stall-timeout")
    with refused("--stall-timeout", code=TIMED_OUT):
        list(download)


def frame(kind, flags, stream, payload=b""):
    return len(payload).to_bytes(3) + bytes([kind, flags]) + stream.to_bytes(4) + payload


def test_a_unary_reply_that_is_never_read(hasty):
    """No gRPC library stalls so, short of a stopped process. This speaks HTTP/2 itself."""
    fields = {":method": "POST", ":scheme": "http", ":path": f"{SERVICE}/Run", ":authority": "x"}
    fields |= {"content-type": "application/grpc", "te": "trailers"}
    headers = "".join(f"\0{chr(len(k))}{k}{chr(len(v))}{v}" for k, v in fields.items()).encode()
    request = message("RunRequest", steps=[filled(20 << 20)]).SerializeToString()
    opening = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(4, 0, 0) + frame(4, 1, 0)
    call = frame(1, 4, 1, headers) + frame(0, 1, 1, b"\0" + len(request).to_bytes(4) + request)
    host, port = hasty.address.split(":")
    with socket.create_connection((host, int(port))) as connection:
        connection.sendall(opening + call)
        await_timeout(hasty, "Run", "--stall-timeout")
        eventually(lambda: assert_equal(hasty.metric("reply_bytes"), 0))


def test_a_flow_may_be_slow_and_has_its_own_limit(hasty):
    with held_open(hasty.service, flow.header({"x": X}, INCREMENT), method="Flow") as (call, send):
        next(call)
        for sample in X[:20]:
            send(flow.chunk(sample.tobytes()))
            assert next(call).chunk.data == (sample + 1).tobytes()
            time.sleep(0.1)
        with refused("--flow-idle-timeout", code=TIMED_OUT):
            next(call)


def test_empty_chunks_do_not_keep_a_flow_open(hasty):
    def nudges():
        yield flow.header({"x": X}, INCREMENT)
        for _ in range(600):
            yield flow.chunk(b"")
            time.sleep(0.1)

    with refused("--flow-idle-timeout", code=TIMED_OUT):
        list(hasty.service.stream(nudges(), method="Flow"))


def test_a_flow_whose_reader_stalls(hasty):
    requests = [flow.header({"x": X}, INCREMENT), *[flow.chunk(bytes(1 << 20))] * 200]
    call = hasty.service.stream(requests, method="Flow")
    await_timeout(hasty, "Flow", "--flow-idle-timeout")
    with refused("--flow-idle-timeout", code=TIMED_OUT):
        list(call)


def test_a_deadline_takes_a_call_out_of_the_queue():
    x = np.zeros(20 << 20, np.uint8)
    with (
        Daemon(*CPU, "--device-memory", "64MiB") as daemon,
        held_open(daemon.service, header({"x": x}, INCREMENT)),
    ):
        daemon.service.await_usage(jobs_running=1)
        waiting = daemon.service.method("Run").future({"steps": [filled(40 << 20)]}, timeout=2)
        daemon.service.await_usage(jobs_queued=1)
        assert waiting.exception().code() == TIMED_OUT
        daemon.service.await_usage(jobs_running=1, jobs_queued=0)


@pytest.mark.large
def test_a_convolution_that_would_take_minutes_stops_when_cancelled(service, backend):
    slowest, taps = {"cpu": ("direct", 100_000), "cuda": ("basic", 400_000)}[backend]
    mask = pack(np.ones(taps, np.float32))
    steps = [filled(200 << 20), step(mask=mask, algorithm=slowest)]
    call = service.method("Run").future({"steps": [*steps, {"reduce": {"op": "REDUCTION_MAX"}}]})
    service.await_usage(lanes_in_use=1)
    time.sleep(0.5)
    assert call.cancel()
    service.await_idle()


@pytest.mark.large
@pytest.mark.parametrize(
    ("shape", "boundary", "dtype", "on_gpu"),
    [
        ((3, 1_500_001), "wrap", "f4", "tiled"),
        ((3, 1_500_001), "reflect", "u1", "basic"),
        ((2100, 2200), "wrap", "u1", "texture"),
        ((2100, 2200), "reflect", "f4", "tiled"),
    ],
)
def test_a_convolution_in_slices_is_right(service, backend, rng, shape, boundary, dtype, on_gpu):
    cores = service.call("ListDevices").devices[0].device.multiprocessors
    taps = cores * 700 + 1
    x = random_array(rng, dtype, shape)
    mask = random_array(rng, "f4", taps if shape[0] == 3 else (taps // 301 + 1, 301))
    how = step(boundary=boundary, algorithm={"cpu": "direct", "cuda": on_gpu}[backend])
    # Stored arrays are there whole, so only their work makes several launches of them.
    handles = [storage.put(service, each) for each in [x, mask]]
    inputs = [{"name": "x", "array": {"handle": handles[0]}}]
    how["convolve"]["mask"] = {"handle": handles[1]}
    response = service.call("Run", inputs=inputs, steps=[how], options={"timeline": True})
    storage.delete(service, *handles)
    assert len(intervals(response.report, KERNEL)) >= 3
    expected = reference(x.astype("f4"), mask, "same", boundary)
    assert_close(unpack(response.outputs[0].array), expected, x, mask)
