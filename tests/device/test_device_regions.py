"""Regions in a device's memory, through stock gRPC."""

import contextlib
import signal
import subprocess
import sys
import threading

import grpc
import numpy as np
import pytest
from scipy.ndimage import median_filter

from tests.device.tensors import MIB, DeviceRegion
from tests.harness import rank_filter
from tests.harness.callers import callers, token_flags
from tests.harness.calls import refused, refused_for
from tests.harness.data import assert_same
from tests.harness.exchange import SocketExchange, checked
from tests.harness.service import collect, pack
from tests.harness.storage import Region, create, delete, download, get, upload_call
from tests.python.helpers import python_environment

MASK = np.float32([1, -2, 3, 5, 4])
ABS = {"transform": {"function": "FUNCTION_ABS"}}

# Those that work in place and those that get private copies, with the results that they give.
STEPS = {
    "increment": ([{"increment": {}}], lambda x: x + 1),
    "abs": ([ABS], np.abs),
    "convolve": ([{"convolve": {"mask": pack(MASK)}}], lambda x: np.convolve(x, MASK, "same")),
    "median": ([rank_filter.step("median", [5])], lambda x: median_filter(x, 5, mode="reflect")),
    "sort": ([{"sort": {}}], np.sort),
    "abs, sort": ([ABS, {"sort": {}}], lambda x: np.sort(np.abs(x))),
    "sort, abs": ([{"sort": {}}, ABS], lambda x: np.abs(np.sort(x))),
    "reshape": ([{"reshape": {"shape": [1, -1]}}], lambda x: x.reshape(1, -1)),
    "unique": ([{"unique": {}}], np.unique),
}


@pytest.fixture
def region(service):
    with DeviceRegion(service, 24 * MIB) as opened:
        yield opened
    service.await_usage(stored_bytes=0, memory_reserved_bytes=0)


def run(service, array, steps, room=None, **options):
    options |= {"output_region": room} if room else {}
    return service.call("Run", inputs=[{"array": array}], steps=steps, options=options)


@pytest.mark.parametrize("name", STEPS)
@pytest.mark.parametrize("count", [5, 1000, 2_500_001])
def test_steps_from_a_region_to_a_region(service, region, rng, name, count):
    steps, reference = STEPS[name]
    # The same plan at each alignment, which decides whether it is used in place.
    for skew_in, skew_out in [(0, 0), (4, 0), (0, 8), (1, 3), (0, 0)]:
        x = rng.integers(-99, 99, count).astype(np.float32)
        room = region.span(12 * MIB + skew_out, 11 * MIB)
        region.place(np.full(x.nbytes + 64, 0xEE, np.uint8), 12 * MIB + skew_out)
        response = run(service, region.place(x, skew_in), steps, room)
        result = response.outputs[0].array
        assert_same(region.read(result), reference(x))
        assert_same(region.bytes(skew_in, x.nbytes).view(np.float32), x)
        assert set(region.bytes(result.region.offset + result.region.length, 64)) == {0xEE}
        # Only a mask and a length cross the bus.
        assert response.report.timing.bytes_in + response.report.timing.bytes_out <= MASK.nbytes


def test_elementwise_steps_copy_nothing_and_a_sort_copies_both_ways(service, region):
    x, room = region.place(np.ones(1 << 20, np.float32)), region.span(8 * MIB, 4 * MIB)

    def activities(step):
        timeline = run(service, x, [step], room, timeline=True).report.timeline
        return {span.activity for span in timeline}

    copy_in, kernel, copy_out = 1, 2, 3
    assert activities(ABS) == {kernel}
    assert activities({"sort": {}}) == {copy_in, kernel, copy_out}


def test_regions_mix_with_the_host_and_the_store(service, region):
    x = np.float32([3, 1, 2])
    placed, room = region.place(x), region.span(256, 64 + 24)
    assert_same(
        np.frombuffer(run(service, placed, [{"sort": {}}]).outputs[0].array.data, "f4"), np.sort(x)
    )
    assert_same(region.read(run(service, pack(x), [ABS], room).outputs[0].array), x)

    keys, indices = run(service, placed, [{"sort": {"indices": True}}], room).outputs
    assert_same(region.read(keys.array), np.sort(x))
    assert_same(region.read(indices.array), np.argsort(x))
    too_large = run(service, placed, [ABS], region.span(256, 8)).outputs[0].array
    assert too_large.data == x.tobytes()

    inputs = [{"name": "x", "array": placed}]
    stored = service.call("Run", inputs=inputs, outputs=["x"], options={"store": {}})
    handle = stored.outputs[0].array.handle
    region.place(-x)
    assert_same(get(service, handle), x)
    assert_same(region.read(run(service, {"handle": handle}, [ABS], room).outputs[0].array), x)
    delete(service, handle)

    header = {"inputs": inputs, "steps": [ABS]}
    assert_same(collect(service.stream([{"header": header}])).result, x)


def test_what_the_host_has_to_reach_is_refused(service, region):
    x = np.zeros(4, np.uint8)
    handle, span = create(service, x), region.span(0, 4)
    with refused("on a device"):
        upload_call(service)(iter([{"range": {"handle": handle}, "region": span}]))
    with refused("on a device"):
        list(download(service, handle, region=span))
    delete(service, handle)
    with SocketExchange(service) as exchange, refused("on a device"):
        request = {"inputs": [{"array": pack(x)}], "steps": [ABS]}
        checked(exchange.call(run=request, windows={"input": span, "output": span}))
    with refused("overlaps"):
        run(service, region.place(x), [ABS], span)
    with refused("device is 1"):
        service.call("OpenRegion", bytes=1, device=1)
    with refused("too large"):
        service.call("OpenRegion", bytes=2**63 - 1, device=0)


def test_a_call_runs_on_the_device_of_its_regions(start):
    with start("--devices", "0,0") as daemon, DeviceRegion(daemon.service, 1, 1) as second:
        service, x = daemon.service, np.float32([-1])
        assert run(service, pack(x), [ABS], second.span(0, 4)).report.device.index == 1
        with refused("a region is on device 1"):
            run(service, second.place(x), [ABS], device=0)
        with DeviceRegion(service, 1, 0) as first, refused("a region is on device"):
            run(service, first.place(x), [ABS], second.span(0, 4))


@contextlib.contextmanager
def rewritten(region, *contents):
    """Meanwhile, its start takes these in turn."""
    stop = threading.Event()

    def rewrite():
        while not stop.is_set():
            for each in contents:
                region.place(each)

    (thread := threading.Thread(target=rewrite)).start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


@pytest.mark.large
def test_a_buffer_that_is_rewritten_during_a_sort_spoils_nothing_else(service, region, rng):
    versions = [rng.integers(0, 1 << bits, 2 << 20, np.uint32) for bits in (4, 32)]
    allowed, keys = np.unique(np.concatenate(versions)), region.place(versions[0])
    with rewritten(region, *versions):
        for _ in range(10):
            output = run(service, keys, [{"sort": {}}], region.span(12 * MIB, 8 * MIB)).outputs[0]
            result = region.read(output.array)
            assert (result[:-1] <= result[1:]).all()
            assert (allowed[np.searchsorted(allowed, result)] == result).all()


@pytest.mark.large
def test_a_buffer_that_is_rewritten_during_a_gather_reads_nothing_else(service, region):
    good, wild = np.zeros(1 << 20, np.int64), np.full(1 << 20, 1 << 40)
    inputs = [{"array": pack(np.float32([7]))}, {"name": "at", "array": region.place(good)}]
    steps = [{"gather": {"indices": {"ref": "at"}}}]
    with rewritten(region, wild, good):
        for _ in range(30):
            call = service.method("Run").future({"inputs": inputs, "steps": steps})
            if call.code() != grpc.StatusCode.OUT_OF_RANGE:
                assert set(np.frombuffer(call.result().outputs[0].array.data, "f4")) == {7}
    assert service.health() == "SERVING"


def test_no_caller_sees_anothers_bytes(start, tmp_path):
    secret = np.full(8 * MIB, 0x5A, np.uint8)
    with start(*token_flags(tmp_path, "ada", "bob"), "--release-after", "1ms") as daemon:
        ada, bob = callers(daemon, "ada", "bob")
        with DeviceRegion(ada, 16 * MIB) as hers:
            placed = hers.place(secret)
            run(ada, placed, [{"sort": {}}], hers.span(8 * MIB, 8 * MIB))
            with refused_for("unknown-region"):
                run(bob, placed, [ABS])
            with refused_for("unknown-region"):
                run(bob, pack(secret[:1]), [ABS], hers.span(0, 1))
            # She keeps it mapped after the daemon has let go.
            hers.connection.close()
            bob.await_usage(stored_bytes=0, memory_held_bytes=0)
            with DeviceRegion(bob, 16 * MIB) as his:
                assert not his.bytes().any()
                # The job's own buffer for this result is as long as its input.
                ones = his.place(np.ones(8 * MIB, np.uint8))
                run(bob, ones, [{"unique": {}}], his.span(8 * MIB, 8 * MIB))
                assert set(np.unique(his.bytes())) == {0, 1}
                assert (hers.bytes() == 0x5A).all()


def test_regions_count_against_the_quotas(start, tmp_path):
    limits = "--stored-memory", "16MiB", "--max-regions", "4", "--caller-share", "50"
    with start(*token_flags(tmp_path, "ada", "bob"), *limits) as daemon:
        ada, bob = callers(daemon, "ada", "bob")
        with DeviceRegion(ada, 5 * MIB) as region:
            assert region.offer.bytes == 6 * MIB
            ada.await_usage(stored_bytes=6 * MIB)
            [totals] = ada.call("ListJobs").callers
            assert (totals.regions, totals.device_region_bytes) == (1, 6 * MIB)
            with refused_for("store-full", "--stored-memory", "--caller-share"):
                ada.call("OpenRegion", bytes=4 * MIB, device=0)
            with refused_for("store-full"):
                create(ada, np.zeros(4 * MIB, np.uint8))
            with Region(bob, 1), DeviceRegion(bob, 1), refused_for("regions-full"):
                bob.call("OpenRegion", bytes=1, device=0)
        ada.await_usage(stored_bytes=0)


BUSY_CLIENT = """
import sys, gpulane
with gpulane.connect(sys.argv[1]) as client:
    x = client.device_zeros(1 << 22, "float32")
    while True:
        client.sort(x)
        print(flush=True)
"""


def test_a_client_that_is_killed_leaves_nothing(daemon, service, library):
    command = [sys.executable, "-Bc", BUSY_CLIENT, daemon.address]
    environment = library | {"PYTHONPATH": python_environment()["PYTHONPATH"]}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as client:
        assert client.stdout.readline() == b"\n"
        assert service.call("ListDevices").devices[0].usage.stored_bytes >= 32 * MIB
        client.send_signal(signal.SIGKILL)
    service.await_usage(stored_bytes=0, memory_reserved_bytes=0)
    assert not service.call("ListJobs").jobs
    assert service.health() == "SERVING"
