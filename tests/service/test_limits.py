"""Each limit refuses by name, and leaves the daemon serving."""

import contextlib
import os
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest

from tests.harness import flow, storage
from tests.harness.callers import callers, token_flags
from tests.harness.calls import eventually, held_open, refused, stalled, unavailable
from tests.harness.convolve_step import step
from tests.harness.daemon import CPU, METRICS, Daemon, resident_mib
from tests.harness.data import assert_equal
from tests.harness.service import SERVICE, Service, collect, header, message, pack

EXHAUSTED = grpc.StatusCode.RESOURCE_EXHAUSTED
X = np.arange(1000, dtype=np.float32)
INCREMENT = {"increment": {}}
REFLECTION = "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"


@pytest.fixture(scope="module")
def strict():
    flags = ["--max-array-size", "1MiB", "--max-rank", "2", "--max-steps", "3", "--max-work", "1e8"]
    flags += ["--max-arrays", "2", "--max-regions", "1", "--max-run-time", "1h"]
    with Daemon(*CPU, *flags) as daemon:
        yield daemon.service
        daemon.service.await_idle()


def test_the_limits_are_stated(strict):
    limits = strict.call("ListDevices").limits
    assert (limits.max_array_bytes, limits.max_rank, limits.max_work) == (1 << 20, 2, 1e8)
    assert len(limits.ListFields()) == len(limits.DESCRIPTOR.fields)


@pytest.mark.parametrize("run", [Service.run, Service.run_stream, flow.run])
def test_rank_and_steps(strict, run):
    assert run(strict, {"x": X.reshape(10, 100)}, *[INCREMENT] * 3).result[0, 0] == 3
    with refused("--max-rank"):
        run(strict, {"x": X.reshape(10, 10, 10)}, INCREMENT)
    with refused("--max-steps"):
        run(strict, {"x": X}, *[INCREMENT] * 4)


def test_array_size_holds_for_inputs_results_and_stored_arrays(strict):
    x = np.zeros(1 << 20, np.uint8)
    assert strict.apply(x, increment={}).all()
    for attempt in [
        lambda: strict.run_stream({"x": np.tile(x, 2)}, INCREMENT),
        lambda: strict.apply(x, scan={}),
        lambda: storage.create(strict, np.tile(x, 2)),
    ]:
        with refused("--max-array-size", code=EXHAUSTED):
            attempt()


def test_work_goes_by_the_algorithm(strict):
    inputs = {"x": np.ones(200_000, np.float32), "mask": np.ones(1000, np.float32)}
    with refused("--max-work", "2.13e+08", code=EXHAUSTED):
        strict.run(inputs, step(algorithm="direct"))
    assert strict.run(inputs, step()).result[5000] == pytest.approx(1000)


def test_counts_of_arrays_and_regions(strict):
    handles = [storage.create(strict, X) for _ in range(2)]
    with refused("--max-arrays", code=EXHAUSTED):
        storage.create(strict, X)
    storage.delete(strict, *handles)
    strict.await_usage(stored_bytes=0)
    with storage.Region(strict, 100), refused("--max-regions", code=EXHAUSTED):
        storage.Region(strict, 100)


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def nested(field, content):
    return varint(field << 3 | 2) + varint(len(content)) + content


def test_a_message_that_would_parse_to_far_more_is_not_parsed(strict):
    steps = message("RunRequest", steps=[{}]).SerializeToString() * 2_000_000
    unknown = b"\xf8\x07\x00" * 3_000_000
    shape = message("Array").DESCRIPTOR.fields_by_name["shape"].number
    packed = nested(1, nested(shape, b"\x01" * 20_000_000))
    for method, request in [("Run", steps), ("Reduce", unknown), ("Sort", packed)]:
        with refused("so many fields", code=EXHAUSTED):
            strict.channel.unary_unary(f"{SERVICE}/{method}")(request)
    with refused("so many fields", code=EXHAUSTED):
        next(strict.channel.stream_stream(f"{SERVICE}/RunStream")(iter([nested(1, steps)])))


@pytest.mark.parametrize("method", [f"{SERVICE}/ListDevices", REFLECTION])
def test_a_question_is_short(strict, method):
    with refused("may take 64 KiB"):
        next(strict.channel.stream_stream(method)(iter([b"\xf8\x07\x00" * 100_000])))


def test_lists_of_arrays_count_as_replies():
    x = np.zeros(20 << 20, np.uint8)
    with Daemon(*CPU, "--device-memory", "64MiB", "--reply-memory", "20MiB") as daemon:
        service = daemon.service
        for _ in range(100):
            storage.create(service, X[:1])
        with stalled(service, x):
            service.await_usage(jobs_running=1)
            waiting = service.method("Increment").future({"input": pack(x)})
            service.await_usage(jobs_queued=1)
            with unavailable("queue-full", "--reply-memory"):
                service.call("ListArrays")
        waiting.result(60)
        assert len(eventually(lambda: service.call("ListArrays").arrays)) == 100


def test_each_connection_to_a_unix_socket_has_its_own_share():
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as folder,
        Daemon(*CPU, *METRICS, "--max-calls", "4", listen=f"unix:{folder}/s") as daemon,
        contextlib.ExitStack() as stack,
    ):
        for _ in range(3):
            stack.enter_context(held_open(daemon.service))
        eventually(lambda: assert_equal(daemon.metric("calls_in_flight"), 3))
        with unavailable("queue-full", "--caller-share"):
            daemon.service.run_stream({"x": X}, INCREMENT)
        assert Service(daemon.address).apply(X, increment={})[0] == 1


def test_an_unused_connection_makes_room():
    flags = ["--max-connections", "1", "--connection-idle-timeout", "2"]
    with Daemon(*CPU, *flags) as daemon:
        daemon.service.call("ListDevices")
        with refused(code=grpc.StatusCode.UNAVAILABLE):
            Service(daemon.address).call("ListDevices")
        eventually(lambda: Service(daemon.address).call("ListDevices"))


@pytest.mark.parametrize("size", [10, 100_000])
def test_bytes_that_are_no_message(strict, size):
    with refused("no SortRequest"):
        strict.channel.unary_unary(f"{SERVICE}/Sort")(b"\xff" * size)
    with refused("no RunStreamRequest"):
        next(strict.channel.stream_stream(f"{SERVICE}/Flow")(iter([b"\xff" * size])))


def test_a_compressed_message_is_refused(strict):
    with refused("gzip", code=grpc.StatusCode.UNIMPLEMENTED):
        strict.method("Sort")({"input": pack(np.zeros(9999))}, compression=grpc.Compression.Gzip)


@pytest.mark.parametrize("limit", ["calls", "streams"])
def test_calls_in_flight_are_shared_out(tmp_path, limit):
    flags = [*METRICS, f"--max-{limit}", "4", *token_flags(tmp_path, "heavy", "light", "third")]
    with Daemon(*CPU, *flags) as daemon:
        heavy, light, third = callers(daemon, "heavy", "light", "third")
        with contextlib.ExitStack() as stack:
            for _ in range(3):
                stack.enter_context(held_open(heavy))
            eventually(lambda: assert_equal(daemon.metric(f"{limit}_in_flight"), 3))
            with unavailable("queue-full", f"--max-{limit}", "--caller-share"):
                heavy.run_stream({"x": X}, INCREMENT)
            stack.enter_context(held_open(light))
            eventually(lambda: assert_equal(daemon.metric(f"{limit}_in_flight"), 4))
            with unavailable("queue-full", f"--max-{limit}") as caught:
                third.run_stream({"x": X}, INCREMENT)
            assert "--caller-share" not in caught.value.details()
            assert third.call("ListDevices").devices
            assert third.health() == "SERVING"
        eventually(lambda: heavy.run_stream({"x": X}, INCREMENT))


def test_a_heavy_caller_fills_neither_the_queue_nor_the_turns(tmp_path):
    x = np.zeros(20 << 20, np.uint8)
    flags = ["--device-memory", "64MiB", "--queue-length", "8"]
    with Daemon(*CPU, *flags, *token_flags(tmp_path, "heavy", "light")) as daemon:
        heavy, light = callers(daemon, "heavy", "light")
        with contextlib.ExitStack() as stack:
            calls = []
            for queued in range(7):
                calls.append(stack.enter_context(held_open(heavy, header({"x": x}, INCREMENT)))[0])
                light.await_usage(jobs_running=1, jobs_queued=queued)
            with unavailable("queue-full", "--queue-length", "--caller-share"):
                heavy.apply(x, increment={})
            late = light.method("Increment").future({"input": pack(x)})
            light.await_usage(jobs_queued=7)
            # It came last, and waits for one of the six.
            calls[0].cancel()
            light.await_usage(jobs_running=1, jobs_queued=6)
            calls[1].cancel()
            assert late.result(60).result.data == (x + 1).tobytes()
            light.await_usage(jobs_running=1, jobs_queued=4)


def test_a_heavy_caller_leaves_others_some_of_the_running_jobs(tmp_path):
    with Daemon(*CPU, "--max-jobs", "4", *token_flags(tmp_path, "heavy", "light")) as daemon:
        heavy, light = callers(daemon, "heavy", "light")
        with contextlib.ExitStack() as stack:
            calls = [stack.enter_context(stalled(heavy, X)) for _ in range(10)]
            light.await_usage(jobs_running=3, jobs_queued=7)
            assert light.apply(X, increment={})[0] == 1
        assert all(collect(each).result[0] == 1 for each in calls)


def test_ten_times_too_many_callers_get_an_answer_or_a_refusal():
    x = np.zeros(1 << 20, np.uint8)
    flags = ["--device-memory", "8MiB", "--queue-length", "3", "--lanes", "2"]
    with Daemon(*CPU, *flags) as daemon, ThreadPoolExecutor(60) as pool:
        barrier = threading.Barrier(60)

        def call(_):
            barrier.wait()
            try:
                return daemon.service.run_stream({"x": x}, INCREMENT, chunk=1 << 16).result.all()
            except grpc.RpcError as error:
                return dict(error.trailing_metadata())["gpulane-reason"]

        outcomes = pool.map(call, range(180))
        for _ in range(20):
            usage = daemon.service.call("ListDevices").devices[0].usage
            assert usage.jobs_queued <= 3
            assert usage.memory_held_bytes <= 8 << 20
        assert set(outcomes) == {True, "queue-full"}
        daemon.service.await_idle()


@pytest.mark.skipif("ASAN_OPTIONS" in os.environ, reason="needs the daemon's own allocator")
def test_memory_that_a_burst_took_goes_back_while_calls_go_on():
    with Daemon(*CPU, "--pinned-memory", "8MiB") as daemon:
        before = resident_mib(daemon.pid)
        daemon.service.apply(np.zeros(200 << 20, np.uint8), increment={})
        assert resident_mib(daemon.pid) > before + 200

        def trimmed():
            daemon.service.apply(X, increment={})
            assert resident_mib(daemon.pid) < before + 60

        eventually(trimmed)
