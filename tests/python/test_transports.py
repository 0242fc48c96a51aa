"""The choice among the ways, the falls back, and shared arrays."""

import gc
import itertools
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gpulane
from tests.harness.calls import eventually
from tests.harness.daemon import CPU, Daemon
from tests.harness.data import assert_equal
from tests.harness.service import MESSAGES
from tests.python.helpers import MIB, handles, pattern, proxied, run_python


def increment(gpu, size, **options):
    """Gives the transport that it took."""
    x = pattern(size)
    assert np.array_equal(gpu.increment(x, **options), x + 1)
    assert gpu.last_report.timing.bytes_in == gpu.last_report.timing.bytes_out == size
    return gpu.last_report.transport


@pytest.mark.parametrize("way", ["local", "stream", "parallel", "shared", "flow"])
def test_either_side_of_a_chunk_and_more_than_all_windows(gpu, daemon, way):
    for size in [2 * MIB - 1, 2 * MIB, 16 * MIB + 1, 130 * MIB + 3]:
        assert increment(gpu, size, transport=way) == way
        assert not handles(daemon)


@pytest.fixture
def afar(daemon):
    """A client that a proxy keeps from the local transport."""
    with proxied(lambda *_: daemon) as client:
        yield client


def test_on_the_daemons_host_every_size_is_local(gpu):
    sizes = [0, 1, 16 << 10, (16 << 10) + 1, 2 * MIB, 2 * MIB + 1, 70 * MIB]
    assert {increment(gpu, size) for size in sizes} == {"local"}


def test_small_calls_take_a_stream_once_there_have_been_several(afar):
    assert [increment(afar, 9) for _ in range(8)] == ["unary"] * 6 + ["exchange"] * 2


def test_but_not_through_a_proxy_that_spreads_them():
    with Daemon(*CPU) as first, Daemon(*CPU) as second:
        turns = itertools.cycle([first, second])
        with proxied(lambda *_: next(turns)) as gpu:
            assert {increment(gpu, 9) for _ in range(30)} == {"unary"}


def test_a_proxy_that_denies_the_stream_is_asked_once(daemon):
    asked = []
    with proxied(lambda name, _: asked.append(name) if name == "Exchange" else daemon) as gpu:
        assert {increment(gpu, 9) for _ in range(10)} == {"unary"}
        assert len(asked) == 1
        with pytest.raises(gpulane.PermissionDeniedError):
            increment(gpu, 9, transport="exchange")
        with pytest.raises(gpulane.FailedPreconditionError, match="proxy"):
            increment(gpu, 9, transport="local")


def test_elsewhere_the_way_goes_by_size(afar):
    sizes = [MIB, MIB + 1, 16 * MIB, 16 * MIB + 1]
    assert [increment(afar, size) for size in sizes] == ["unary", "stream", "stream", "shared"]


def test_a_large_result_of_a_small_request_is_no_single_message(afar):
    for size, taken in [(16 * MIB, "unary"), (16 * MIB + 1, "shared")]:
        assert np.array_equal(afar.full(size, 7, np.uint8), np.full(size, 7, np.uint8))
        assert afar.last_report.transport == taken


def test_the_windows_stay_warm_until_the_client_closes(backend):
    with Daemon("--backend", backend, "--device-memory", "256MiB") as daemon:
        opened = []
        with proxied(lambda name, _: opened.append(name) or daemon) as gpu:
            for _ in range(2):
                assert increment(gpu, MIB, transport="shared") == "shared"
            assert (opened.count("OpenRegion"), gpu.status().region_bytes) == (1, 128 * MIB)
        eventually(lambda: assert_equal(daemon.service.call("ListDevices").region_bytes, 0))


def test_the_windows_leave_no_thread_and_keep_no_array(gpu):
    before, x = set(sys._current_frames()), pattern(40 * MIB + 5)
    y = gpu.increment(x, transport="shared")
    assert np.array_equal(y, x + 1)
    # Both are views, and a piece would keep what they are views of.
    arrays = [weakref.ref(x.base), weakref.ref(y.base)]
    del x, y
    eventually(lambda: assert_equal([each() is None for each in arrays], [True, True]))
    eventually(lambda: assert_equal(set(sys._current_frames()) - before, set()))


def test_a_copy_that_fails_in_one_piece_fails_the_call(gpu, daemon, monkeypatch):
    copy, once = np.copyto, threading.Lock()

    def fail_once(target, source):
        if once.acquire(blocking=False):
            raise MemoryError
        copy(target, source)

    monkeypatch.setattr(np, "copyto", fail_once)
    with pytest.raises(MemoryError):
        gpu.increment(pattern(40 * MIB), transport="shared")
    assert not handles(daemon)
    assert increment(gpu, 40 * MIB, transport="shared") == "shared"


def test_a_large_call_outlives_the_main_thread(daemon):
    program = """
import sys, threading, numpy, gpulane
def late():
    threading.main_thread().join()
    gpu = gpulane.connect(sys.argv[1])
    print(gpu.increment(numpy.zeros(40 << 20, "u1"), transport="shared").min())
threading.Thread(target=late).start()
"""
    assert run_python(program, daemon.address) == "1\n"


def test_what_one_message_cannot_hold(gpu):
    with pytest.raises(gpulane.ResourceExhaustedError, match="under 2 GiB"):
        gpu.increment(np.empty(2 << 30, np.uint8), transport="unary")


@pytest.mark.parametrize(
    ("flags", "taken"),
    [(["--region-memory", "0"], "parallel"), (["--stored-memory", "30MiB"], "local")],
)
def test_a_way_that_the_daemon_has_closed(backend, flags, taken):
    with (
        Daemon("--backend", backend, "--device-memory", "256MiB", *flags) as daemon,
        gpulane.connect(daemon.address) as gpu,
    ):
        assert increment(gpu, 20 * MIB) == taken
        with pytest.raises(gpulane.ResourceExhaustedError, match=flags[0]):
            increment(gpu, 20 * MIB, transport="shared")
        assert not handles(daemon)


def test_what_the_device_cannot_hold_flows(backend):
    with (
        Daemon("--backend", backend, "--device-memory", "32MiB") as daemon,
        gpulane.connect(daemon.address) as gpu,
    ):
        x = pattern(40 * MIB)
        assert gpu.dot(x, x[::-1]) == np.einsum("i,i", x, x[::-1], dtype=np.uint64)
        assert gpu.last_report.transport == "flow"
        with pytest.raises(gpulane.ResourceExhaustedError, match=r"--device-memory.*As a flow"):
            gpu.sort(x)
        with pytest.raises(gpulane.InvalidArgumentError, match="has rows"):
            gpu.increment(1, transport="flow")


def elsewhere(name, response):
    """Puts regions out of reach."""
    if name != "OpenRegion":
        return response
    offer = MESSAGES["gpulane.v1.OpenRegionResponse"].FromString(response)
    offer.socket += "-elsewhere"
    return offer.SerializeToString()


def test_from_another_host(daemon):
    calls = []

    def route(name, context):
        calls.append((name, context.peer()))
        return daemon

    with proxied(route, elsewhere) as gpu:
        assert increment(gpu, 30 * MIB) == "parallel"
        with pytest.raises(gpulane.FailedPreconditionError, match="another host"):
            gpu.shared_zeros(1)
    assert [name for name, _ in calls].count("OpenRegion") == 1
    assert len({peer for name, peer in calls if name == "Upload"}) > 1


def test_a_proxy_that_spreads_connections():
    with Daemon(*CPU) as first, Daemon(*CPU) as second:
        peers = []

        def route(_, context):
            peers.append(context.peer())
            return first if context.peer() == peers[0] else second

        with proxied(route, elsewhere) as gpu:
            assert increment(gpu, 20 * MIB) == "stream"
            stored = gpu.put(pattern(20 * MIB))
            assert np.array_equal(stored.get(), pattern(20 * MIB))
            assert (gpu.last_report.transport, handles(first)) == ("stream", {stored.handle})


def test_a_proxy_that_denies_the_store(daemon):
    with proxied(lambda name, _: daemon if "Run" in name else None) as gpu:
        assert increment(gpu, 20 * MIB) == "stream"


@pytest.mark.parametrize(("way", "method"), [("stream", "RunStream"), ("parallel", "Download")])
def test_a_result_that_is_cut_short_is_not_returned(daemon, way, method):
    def edit(name, response):
        return b"" if name == method and len(response) > MIB // 2 else response

    with proxied(lambda *_: daemon, edit) as gpu, pytest.raises(gpulane.Error) as caught:
        increment(gpu, MIB, transport=way)
    assert caught.value.code == "DATA_LOSS"


def test_threads_share_a_client_and_not_their_reports(gpu, daemon):
    ways = [
        "local",
        "local",
        "exchange",
        "exchange",
        "unary",
        "stream",
        "shared",
        "shared",
        "parallel",
        "flow",
    ]
    together = threading.Barrier(len(ways), timeout=60)

    def work(i):
        for _ in range(3):
            x = pattern(3 * MIB + i) + i
            assert np.array_equal(gpu.increment(x, transport=ways[i]), x + 1)
            together.wait()
            assert gpu.last_report.timing.bytes_in == x.size
        return gpu.last_report.transport

    with ThreadPoolExecutor(len(ways)) as pool:
        assert list(pool.map(work, range(len(ways)))) == ways
    assert not hasattr(gpu, "last_report")
    assert not handles(daemon)


@pytest.mark.parametrize(
    ("size", "shared_in", "shared_out", "methods"),
    [
        (17 * MIB, True, True, {"Run"}),
        (17 * MIB, True, False, {"Run", "Download"}),
        (17 * MIB, False, True, {"Upload", "Run"}),
        (2 * MIB, False, True, {"RunStream"}),
    ],
)
def test_shared_arrays_are_used_in_place(daemon, size, shared_in, shared_out, methods):
    called = set()
    with proxied(lambda name, _: called.add(name) or daemon) as gpu:
        memory = gpu.shared_zeros((2, size + 1), np.uint8)
        assert not memory.any()
        x = memory[0, 1:] if shared_in else np.empty(size, np.uint8)
        out = memory[1, 1:] if shared_out else None
        x[:] = pattern(size)
        result = gpu.increment(x, out=out)
        assert np.array_equal(result, x + 1)
        assert (result is out, gpu.last_report.transport) == (shared_out, "shared")
    assert called & {"Upload", "Run", "RunStream", "Download"} == methods


def test_shared_arrays_and_stored_ones(gpu):
    x, out = gpu.shared_zeros((2, 3 * MIB), np.uint8)
    x[:] = pattern(x.size)
    gpu.put(x, transport="shared").get(out=out, transport="shared")
    assert np.array_equal(out, x)
    assert np.array_equal(gpu.increment(x[::2]), x[::2] + 1)
    with pytest.raises(ValueError, match="but the result is"):
        gpu.increment(x[1:], out=out)
    assert gpu.shared_zeros((0, 3), "int16").shape == (0, 3)


def test_a_shared_array_lasts_as_long_as_its_last_view():
    with Daemon(*CPU) as daemon:
        with gpulane.connect(daemon.address) as gpu:
            view = gpu.shared_zeros(1000)[500:]
        view[:] = 7
        del gpu
        gc.collect()
        assert (daemon.service.call("ListDevices").region_bytes, view.sum()) == (8000, 3500)
        del view
        eventually(lambda: assert_equal(daemon.service.call("ListDevices").region_bytes, 0))


def test_a_client_outlasts_a_restart(socket_address):
    with Daemon(*CPU, listen=socket_address):
        gpu = gpulane.connect(socket_address)
        x = gpu.shared_zeros(MIB, np.uint8)
        x[:] = pattern(MIB)
        increment(gpu, MIB, transport="shared")
    assert not gpu.healthy()
    with Daemon(*CPU, listen=socket_address), gpu:
        eventually(lambda: assert_equal(gpu.healthy(), True))
        assert np.array_equal(gpu.increment(x, transport="shared"), pattern(MIB) + 1)
