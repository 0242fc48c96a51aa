import fcntl
import os
import queue
import socket
import subprocess
import sys
import threading

import grpc
import numpy as np
import pytest

from tests.harness.calls import eventually, refused
from tests.harness.convolution import assert_close, reference
from tests.harness.convolve_step import step
from tests.harness.daemon import Daemon
from tests.harness.data import assert_same, random_array
from tests.harness.elementwise import transform
from tests.harness.service import chunks, collect, header, pack, unpack
from tests.harness.storage import (
    Region,
    create,
    delete,
    download,
    run_shared,
    show_ticket,
    upload_call,
)
from tests.harness.timeline import COPY_IN, COPY_OUT, KERNEL, intervals, overlap

MIB = 1 << 20
# Not every build of Python has these.
F_ADD_SEALS, F_SEAL_GROW = 1033, 4


def await_regions(service, size):
    def check():
        assert service.call("ListDevices").region_bytes == size

    eventually(check)


def test_an_everyday_call_reads_and_writes_a_region(service, rng):
    x = random_array(rng, "float32", 5000)
    with Region(service, MIB) as region:
        assert not region.bytes.any()
        options = {"output_region": region.span(x.nbytes, 100_000)}
        response = service.call(
            "Sort", input=region.place(x), sort={"indices": True}, options=options
        )
        assert (response.sorted.data, response.indices.data) == (b"", b"")
        assert [response.sorted.region.offset, response.indices.region.offset] == [20_000, 40_032]
        assert_same(region.read(response.sorted), np.sort(x))
        assert_same(region.read(response.indices), np.argsort(x, stable=True))
        assert not region.bytes[80_032:].any()


def test_an_output_that_does_not_fit_comes_in_the_reply(service):
    x = np.int8([3, 1, 2])
    with Region(service, 1000) as region:
        options = {"output_region": region.span(0, 64 + 23)}
        response = service.call("Sort", input=pack(x), sort={"indices": True}, options=options)
        assert region.read(response.sorted).tolist() == [1, 2, 3]
        assert unpack(response.indices).tolist() == [1, 2, 0]
        assert not region.bytes[3:].any()


@pytest.mark.large
def test_a_large_convolution_goes_in_pieces_with_no_staging(service, rng):
    x, mask = random_array(rng, "float32", 20_000_003), random_array(rng, "float32", 9)
    reply = run_shared(service, {"x": x, "mask": mask}, step(), room=x.nbytes)
    assert_close(reply.result, reference(x, mask), x, mask)
    assert reply.report.timing.stage_out_ms == 0


@pytest.mark.large
@pytest.mark.gpu_only
def test_copies_run_both_ways_at_once(service):
    x = np.ones(1 << 25, np.float32)
    with Region(service, 2 * x.nbytes) as region:
        options = {"output_region": region.span(x.nbytes, x.nbytes), "timeline": True}
        array = region.place(x)
        # Streams that changed direction between calls would overlap only in the first.
        for _ in range(4):
            report = service.call("Increment", input=array, options=options).report
            into, kernels, out = (intervals(report, each) for each in [COPY_IN, KERNEL, COPY_OUT])
            assert min(overlap(into, out), overlap(into, kernels)) > 0


def test_stored_arrays_move_through_a_region(service, rng):
    x = random_array(rng, "uint8", 9 * MIB + 1)
    handle = create(service, x)
    with Region(service, 2 * x.size) as region:
        first = {"range": {"handle": handle}, "region": region.place(x)["region"]}
        assert upload_call(service)(iter([first])).array.missing_bytes == 0
        responses = download(service, handle, 5, region=region.span(x.size, x.size - 5))
        assert not any(each.data for each in responses)
        assert_same(region.bytes[x.size : -5], x[5:])
        with refused("region.length is 7 but the range has 8"):
            list(download(service, handle, 0, 8, region=region.span(0, 7)))
    delete(service, handle)


def test_a_client_that_rewrites_its_region_gets_a_mixture_and_harms_nothing(service, rng):
    table, count = np.arange(1000) * 3, 500_000
    with Region(service, 8 * count) as region:
        indices = region.place(np.zeros(count, np.int64))
        stop = threading.Event()

        def rewrite():
            while not stop.is_set():
                for index in [999, 2**40, 7]:
                    region.bytes.view(np.int64)[rng.integers(0, count, 2)] = index
                region.bytes.view(np.int64)[:] = 7

        writer = threading.Thread(target=rewrite)
        writer.start()
        try:
            for _ in range(15):
                keys = unpack(service.call("Sort", input=indices).sorted)
                assert (np.diff(keys) >= 0).all()
                try:
                    assert (service.apply(table, gather={"indices": indices}) % 3 == 0).all()
                except grpc.RpcError as error:
                    if error.code() != grpc.StatusCode.OUT_OF_RANGE:
                        raise
        finally:
            stop.set()
            writer.join()


def test_a_region_cannot_be_resized_or_sealed(service):
    with Region(service, 8192) as region:
        for size in [4096, 16384]:
            with pytest.raises(PermissionError):
                os.ftruncate(region.descriptor, size)
        with pytest.raises(PermissionError):
            fcntl.fcntl(region.descriptor, F_ADD_SEALS, F_SEAL_GROW)


def test_a_closed_region_lasts_for_its_job_and_then_loses_its_pages(service):
    await_regions(service, 0)
    x = np.arange(1, 5000)
    with Region(service, MIB) as region:
        requests = queue.Queue()
        requests.put(
            header(
                {"y": x},
                {"transform": transform("add")["transform"] | {"operands": [region.place(x)]}},
            )
        )
        call = service.stream(iter(requests.get, None))
        service.await_usage(jobs_running=1)
        region.connection.close()

        def is_unknown():
            with refused("no such region", code=grpc.StatusCode.NOT_FOUND):
                service.call(
                    "Increment", input=pack(x), options={"output_region": region.span(0, 0)}
                )

        eventually(is_unknown)
        assert service.call("ListDevices").region_bytes == MIB
        for request in [*chunks("y", x), None]:
            requests.put(request)
        assert_same(collect(call).result, 2 * x)
        await_regions(service, 0)
        assert not region.bytes.any()


def test_a_killed_client_leaks_nothing(service):
    script = f"""
from tests.harness.service import Service
from tests.harness.storage import Region
region = Region(Service("{service.address}"), {3 * MIB})
input()
"""
    with subprocess.Popen([sys.executable, "-B", "-c", script], stdin=subprocess.PIPE) as client:
        try:
            await_regions(service, 3 * MIB)
        finally:
            client.kill()
    await_regions(service, 0)


def test_a_ticket_works_once_and_silence_gets_nothing(service):
    with Region(service, 100) as region:
        for ticket in [None, "0" * 32, region.offer.region]:
            connection, said, descriptors = show_ticket(region.offer, ticket)
            connection.close()
            assert (said, descriptors) == (b"the ticket is unknown, used or expired", [])
        with socket.socket(socket.AF_UNIX) as silent:
            silent.connect("\0" + region.offer.socket)
            assert silent.recv(99) == b"no ticket came"


@pytest.mark.parametrize(
    ("source", "target", "words"),
    [
        ((0, 23), (100, 100), "region.length is 23 but float64[3] needs 24"),
        ((990, 24), (100, 100), "do not lie within"),
        ((-8, 24), (100, 100), "do not lie within"),
        ((2**63 - 8, 24), (100, 100), "do not lie within"),
        ((0, 24), (100, 2**63 - 1), "options.output_region"),
        ((0, 24), (100, -1), "options.output_region"),
        ((0, 24), (23, 100), "overlaps"),
        ((50, 24), (0, 1000), "overlaps"),
    ],
)
def test_spans_that_are_refused(service, source, target, words):
    with Region(service, 1000) as region, refused(words):
        array = region.place(np.ones(3)) | {"region": region.span(*source)}
        service.call("Increment", input=array, options={"output_region": region.span(*target)})


@pytest.mark.large
def test_the_quota_and_a_stop_with_a_region_open(backend):
    with Daemon(
        "--backend", backend, "--device-memory", "64MiB", "--region-memory", "4MiB"
    ) as daemon:
        service = daemon.service
        late = service.call("OpenRegion", bytes=2 * MIB)
        region = Region(service, 3 * MIB)
        region.bytes[:] = 7
        with refused("--region-memory", code=grpc.StatusCode.RESOURCE_EXHAUSTED):
            service.call("OpenRegion", bytes=2 * MIB)
        connection, said, descriptors = show_ticket(late)
        connection.close()
        assert (b"--region-memory" in said, descriptors) == (True, [])
        with refused("bytes is 0"):
            service.call("OpenRegion")
    with region:
        assert region.connection.recv(1) == b""
        assert (region.bytes == 7).all()
