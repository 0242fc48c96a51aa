import contextlib
import itertools
import queue
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest

from tests.harness.calls import eventually, refused
from tests.harness.convolution import assert_close, reference
from tests.harness.convolve_step import step
from tests.harness.daemon import Daemon
from tests.harness.data import assert_same, assert_same_bits, random_array
from tests.harness.dtypes import EVERY_TYPE
from tests.harness.elementwise import transform
from tests.harness.service import chunks, collect, describe, header, pack, unpack
from tests.harness.storage import create, delete, download, get, put, upload, upload_call

NOT_FOUND, EXHAUSTED = grpc.StatusCode.NOT_FOUND, grpc.StatusCode.RESOURCE_EXHAUSTED
STORE = {"store": {}}
MIB = 1 << 20


@pytest.fixture(scope="module")
def two(backend):
    flags = "--devices", "0,0", "--device-memory", "256MiB", "--pinned-memory", "64MiB"
    with Daemon("--backend", backend, *flags) as daemon:
        yield daemon.service


@pytest.fixture
def store(two):
    """Two devices, which hold nothing once the test's arrays are deleted."""
    yield two
    delete(two, *(each.handle for each in two.call("ListArrays").arrays))
    for device in [0, 1]:
        two.await_usage(device, stored_bytes=0, memory_reserved_bytes=0, pinned_in_use_bytes=0)


def missing(service, handle):
    return service.call("ListArrays", handle=handle).arrays[0].missing_bytes


@contextlib.contextmanager
def uploading(service, handle, offset, length, data):
    """An upload that has sent `data`, and waits for more from the queue that this gives."""
    requests = queue.Queue()
    requests.put({"range": {"handle": handle, "offset": offset, "length": length}, "data": data})
    call = upload_call(service).future(iter(requests.get, None))
    service.await_usage(jobs_running=1)
    try:
        yield call, requests
    finally:
        requests.put(None)


@pytest.mark.parametrize("dtype", EVERY_TYPE)
def test_what_is_put_is_got(store, rng, dtype):
    for shape in [(), (0, 3), (5, 7), (700_001,)]:
        x = random_array(rng, dtype, shape)
        assert_same_bits(get(store, put(store, x)), x)


def test_ranges_move_in_any_order_and_at_once(store, rng):
    x = random_array(rng, "float64", 1_500_000)
    data, handle = x.tobytes(), create(store, x)
    cuts = [0, *sorted(rng.integers(0, len(data), 30).tolist()), len(data)]
    ranges = rng.permutation(list(itertools.pairwise(cuts))).tolist()

    def fetch(begin, end):
        return b"".join(each.data for each in download(store, handle, begin, end - begin))

    with ThreadPoolExecutor(8) as pool:
        replies = pool.map(
            lambda r: upload(store, handle, data[r[0] : r[1]], r[0], chunk=99_991), ranges
        )
        assert sum(reply.timing.bytes_in for reply in replies) == len(data)
        assert all(pool.map(lambda r: fetch(*r) == data[r[0] : r[1]], ranges))


def test_nothing_can_be_read_until_all_is_there(store):
    # Its memory most likely held this.
    delete(store, put(store, np.full(1000, 7, np.uint8)))
    handle = create(store, np.zeros(1000, np.uint8))
    assert upload(store, handle, bytes(999)).array.missing_bytes == 1
    with refused("lacks 1 of its 1000 bytes"):
        list(download(store, handle, 0, 10))
    with refused("lacks 1"):
        store.call("Increment", input={"handle": handle})
    upload(store, handle, b"\5", 999)
    assert get(store, handle).tolist() == [0] * 999 + [5]


def test_each_byte_is_uploaded_once(store):
    handle = create(store, np.zeros(100, np.uint8), device=0)
    upload(store, handle, b"a" * 20, 40)
    for offset, length in [(40, 20), (30, 11), (59, 5), (45, 1), (0, 100)]:
        with refused("overlaps bytes 40 to 59", "uploaded already"):
            upload(store, handle, b"x" * length, offset)
    with uploading(store, handle, 0, 40, b"b" * 39) as (call, requests):
        with refused("another call is uploading"):
            upload(store, handle, b"x", 39)
        requests.put({"data": b"b"})
    call.result()
    upload(store, handle, b"c" * 40, 60)
    with refused("complete, and cannot be changed"):
        upload(store, handle, b"x")
    assert get(store, handle).tobytes() == b"b" * 40 + b"a" * 20 + b"c" * 40


@pytest.mark.parametrize(
    ("offset", "length", "words"),
    [
        (-1, 1, "offset is -1"),
        (101, 0, "offset is 101"),
        (100, 1, "length is 1"),
        (0, -1, "length is -1"),
        (2**63 - 1, 2**63 - 1, "offset is"),
        (50, 2**63 - 1, "length is"),
        (-(2**63), 50, "offset is"),
    ],
)
def test_a_range_outside_the_array(store, offset, length, words):
    x = np.zeros(100, np.uint8)
    with refused(words):
        upload(store, create(store, x), b"", offset, length)
    with refused(words):
        list(download(store, put(store, x), offset, length))


def test_a_range_with_the_wrong_number_of_bytes_stays_free(store):
    handle = create(store, np.zeros(100, np.uint8))
    with refused("60 of the 100 bytes"):
        upload(store, handle, bytes(40), length=100)
    with refused("1 bytes more"):
        upload(store, handle, bytes(101), length=100)
    assert missing(store, handle) == 100
    assert upload(store, handle, bytes(100)).array.missing_bytes == 0


def test_an_upload_has_its_range_first_and_once(store):
    first = {"range": {"handle": create(store, np.zeros(9, np.uint8))}}
    for messages, words in [
        ([], "no header"),
        ([{"data": b"x"}], "first message"),
        ([first, first], "first message"),
    ]:
        with refused(words):
            upload_call(store)(iter(messages))


def test_a_client_killed_halfway_leaves_its_range_free(store):
    x = np.arange(MIB, dtype=np.int64)
    handle = create(store, x, device=0)
    script = f"""
import itertools, time
from tests.harness.dtypes import EVERY_TYPE
from tests.harness.service import Service
from tests.harness.storage import upload_call
half = [{{"range": {{"handle": "{handle}"}}}}, *[{{"data": bytes({2 * MIB})}}] * 2]
upload_call(Service("{store.address}"))(itertools.chain(half, iter(lambda: time.sleep(99), 0)))
"""
    with subprocess.Popen([sys.executable, "-B", "-c", script]) as client:
        try:
            store.await_usage(jobs_running=1)
        finally:
            client.kill()
    store.await_usage(jobs_running=0)
    eventually(lambda: upload(store, handle, x.tobytes()))
    assert_same(get(store, handle), x)


def test_a_reader_that_stops_holds_no_lane_and_outlasts_a_delete(store, rng):
    x = random_array(rng, "uint8", 100 * MIB)
    handle = put(store, x, device=0)
    responses = download(store, handle)
    next(responses)
    store.await_usage(jobs_running=1, lanes_in_use=0)
    delete(store, handle)
    assert store.call("Increment", input={"values": [1]}, options={"device": 0}).result.values == [
        2
    ]
    usage = store.call("ListDevices").devices[0].usage
    assert (usage.stored_bytes, usage.jobs_running) == (x.nbytes, 1)
    assert b"".join(each.data for each in responses) == x.tobytes()


def test_a_handle_is_any_input_and_nothing_travels(store, rng):
    x, mask = random_array(rng, "float32", 50_000), random_array(rng, "float32", 9)
    how = step(mask={"handle": put(store, mask, device=0)})
    response = store.call(
        "Convolve", input={"handle": put(store, x, device=0)}, options=STORE, **how
    )
    timing, result = response.report.timing, response.result
    assert (timing.bytes_in, timing.bytes_out, result.data, list(result.shape)) == (
        0,
        0,
        b"",
        [50_000],
    )
    assert_close(get(store, result.handle), reference(x, mask), x, mask)


def test_some_outputs_stay_and_the_others_travel(store):
    x = np.array([5, 3, 5])
    options = {"store": {"names": ["x", "counts"]}}
    start = header(
        {"x": x},
        {"unique": {"counts": True}, "outputs": ["values", "counts"]},
        outputs=["x", "values", "counts"],
        options=options,
    )
    responses = list(store.stream([start, *chunks("x", x)]))
    handles = {
        each.output.name: each.output.array.handle for each in responses if each.HasField("output")
    }
    assert [each.chunk.name for each in responses if each.HasField("chunk")] == ["values"]
    assert (get(store, handles["x"]).tolist(), handles["values"]) == ([5, 3, 5], "")
    assert get(store, handles["counts"]).tolist() == [1, 2]


def test_many_small_inputs_are_all_there_before_they_are_stored(store):
    inputs = {f"x{i}": np.full(50, i) for i in range(100)}
    named = [{"name": name, "array": pack(x)} for name, x in inputs.items()]
    response = store.call("Run", inputs=named, steps=[{"sort": {}}], outputs=inputs, options=STORE)
    for output in response.outputs:
        assert_same(get(store, output.array.handle), inputs[output.name])


def test_a_failed_call_stores_nothing(store):
    with refused("outside", code=grpc.StatusCode.OUT_OF_RANGE):
        store.run({"x": np.ones(3)}, {"gather": {"indices": {"values": [3]}}}, options=STORE)
    assert not store.call("ListArrays").arrays


def test_deleting_an_array_that_a_job_is_using(store, rng):
    x, y = rng.integers(0, 99, (2, 300_000))
    handle = put(store, x, device=0)
    requests = queue.Queue()
    requests.put(header({"y": y}, transform("add", "x")))
    requests.queue[0]["header"]["inputs"].append({"name": "x", "array": {"handle": handle}})
    call = store.stream(iter(requests.get, None))
    store.await_usage(jobs_running=1)
    delete(store, handle)
    # It would take the deleted array's memory, if that were free.
    put(store, np.zeros_like(x), device=0)
    for request in [*chunks("y", y), None]:
        requests.put(request)
    assert_same(collect(call).result, x + y)


def test_a_call_goes_to_its_stored_inputs_and_fetches_the_rest(store, rng):
    small, large = random_array(rng, "int32", 3), random_array(rng, "int32", (2_000_000, 3))
    for device in [0, 1]:
        inputs = [{"array": {"handle": put(store, small, device=1 - device)}}]
        inputs.append({"name": "y", "array": {"handle": put(store, large, device=device)}})
        response = store.call("Run", inputs=inputs, steps=[transform("add", "y")])
        assert (response.report.device.index, response.report.timing.bytes_in) == (device, 12)
        assert_same(unpack(response.outputs[0].array), small + large)


@pytest.mark.parametrize("device", [0, 1])
def test_a_copy_outlives_its_original(store, rng, device):
    x = random_array(rng, "uint32", 3_000_000).view(np.float32)
    handle = put(store, x, device=0)
    options = STORE | {"device": device}
    response = store.call(
        "Run", inputs=[{"array": {"handle": handle}}], steps=[{"copy": {}}], options=options
    )
    delete(store, handle)
    (listed,) = store.call("ListArrays").arrays
    assert (listed.handle, listed.device) == (response.outputs[0].array.handle, device)
    assert_same_bits(get(store, listed.handle), x)


def test_an_unknown_handle(store):
    handle = put(store, np.ones(3))
    delete(store, handle)
    for use in [
        get,
        delete,
        missing,
        lambda s, h: upload(s, h, b""),
        lambda s, h: s.call("Sort", input={"handle": h}),
    ]:
        with refused("upload it again", code=NOT_FOUND):
            use(store, handle)


def test_an_unused_array_expires(store):
    x = np.ones(3, np.uint8)
    idle, used, lasting = (put(store, x, expiry_seconds=s, device=0) for s in [0.01, 5, 1e99])
    filling = create(store, x, expiry_seconds=2, device=0)
    with uploading(store, filling, 0, 3, b"ab") as (call, requests):
        until = time.monotonic() + 5.6
        while time.monotonic() < until:
            get(store, used)
            time.sleep(0.1)
        requests.put({"data": b"c"})
    call.result()
    listed = {each.handle: each.expiry_seconds for each in store.call("ListArrays").arrays}
    assert listed == {used: 5, lasting: 3600, filling: 2}
    with refused("--array-expiry", code=NOT_FOUND):
        get(store, idle)


def test_the_quota(store):
    def like(mebibytes):
        return np.broadcast_to(np.uint8(0), mebibytes * MIB)

    first = create(store, like(100), device=0)
    with refused("--stored-memory", code=EXHAUSTED):
        create(store, like(29), device=0)
    fill = {"generate": {"fill": 0, "shape": [150 * MIB], "dtype": "DTYPE_UINT8"}}
    with refused("beside 100 MiB of stored arrays", code=EXHAUSTED):
        store.run({}, fill, options={"device": 0})
    # Unless a device is named, one with room takes it.
    assert store.call("CreateArray", **describe(like(29))).array.device == 1
    delete(store, first)
    create(store, like(128), device=0)


def test_a_waiting_call_that_can_no_longer_fit_is_refused(store):
    def waiting(mebibytes):
        requests = queue.Queue()
        x = np.broadcast_to(np.uint8(0), mebibytes * MIB // 2)
        requests.put(header({"x": x}, {"increment": {}}, options={"device": 0}))
        return requests, store.stream(iter(requests.get, None))

    first = waiting(100)
    store.await_usage(jobs_running=1)
    second = waiting(238)
    store.await_usage(jobs_queued=1)
    # Small, so it overtakes, and then leaves under 238 MiB for good.
    create(store, np.zeros(3 * MIB, np.uint8), device=0)
    with refused("beside 3 MiB of stored arrays", code=EXHAUSTED):
        collect(second[1])
    for requests, call in [first, second]:
        call.cancel()
        requests.put(None)


def test_refusals(store):
    handle = put(store, np.ones(3))
    for fields, words in [
        ({"input": {"handle": handle, "data": b"x"}}, "only one of"),
        ({"input": describe(np.ones(4)) | {"handle": handle}}, "the stored array is float64[3]"),
        (
            {"input": pack(np.ones(3)), "options": {"store": {"names": ["y"]}}},
            "not one of the outputs",
        ),
        (
            {"input": pack(np.ones(3)), "options": {"store": {"expiry_seconds": -1}}},
            "expiry_seconds",
        ),
    ]:
        with refused(words):
            store.call("Increment", **fields)
    with refused("stored already"):
        store.call(
            "Run",
            inputs=[{"array": {"handle": handle}}],
            steps=[{"sort": {}}],
            outputs=["input"],
            options=STORE,
        )
    for fields, words in [
        ({}, "dtype is required"),
        ({"dtype": 2, "shape": [-1]}, "negative"),
        ({"dtype": 2, "device": 2}, "devices 0 to 1"),
    ]:
        with refused(words):
            store.call("CreateArray", **fields)
