"""The Python client with tensors on a GPU, of a library that has only the protocols."""

import asyncio
import gc
import signal
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.ndimage
import scipy.signal

import gpulane
import gpulane.aio
import gpulane.array as xp
from gpulane import ndimage
from gpulane import signal as gsignal
from gpulane._fleet import device_regions
from gpulane._gpu import strided
from gpulane._transport import tensors
from tests.device.tensors import MIB, Foreign, OnlyDlpack, address_of, write
from tests.harness.daemon import CPU, Daemon
from tests.harness.data import assert_same
from tests.harness.service import DTYPES
from tests.python.helpers import proxied, without_revision

X = np.float32([3, -1, 2])

VIEWS = {
    "whole": lambda x: x,
    "rows": lambda x: x[1:4],
    "crop": lambda x: x[1:, 2:7, 1:-3],
    "steps": lambda x: x[::2, ::3, ::2],
    "transposed": lambda x: x.transpose(2, 0, 1),
    "reversed": lambda x: x[::-1, :, ::-1],
    "one": lambda x: x[2, 3, 4, ...],
    "empty": lambda x: x[:, :0],
}


def on_gpu(result, expected):
    assert isinstance(result, gpulane.DeviceArray)
    assert_same(np.asarray(result), np.asarray(expected))


def crossed(gpu):
    report = gpu.last_report
    assert (report.transport, report.through_host) == ("device", "")
    return report.timing.bytes_in + report.timing.bytes_out


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32", "float64", "complex128"])
def test_any_strides_and_alignment_in_and_out(gpu, rng, view, dtype):
    base = rng.integers(1, 99, (5, 9, 16)).astype(dtype)
    for skew in (0, 1, 6):
        x = Foreign(base, VIEWS[view], skew=skew)
        on_gpu(gpu.copy(x), x.on_host)
        assert crossed(gpu) == 0

        out, expected = Foreign(0 * base, VIEWS[view], skew=skew), 0 * base
        assert gpu.transform(x, "add", x, out=out) is out
        VIEWS[view](expected)[...] = 2 * x.on_host
        assert_same(out.base_now(), expected)


def test_a_broadcast_tensor_is_an_input_and_no_output(gpu):
    x = Foreign(X, lambda x: np.broadcast_to(x, (4, 3)))
    on_gpu(gpu.sort(x), np.sort(x.on_host))
    with pytest.raises(gpulane.InvalidArgumentError, match="not broadcast"):
        gpu.sort(x, out=x)
    with pytest.raises(gpulane.InvalidArgumentError, match="writable"):
        gpu.sort(X, out=Foreign(X, read_only=True))


@pytest.mark.parametrize("dtype", [*DTYPES, "float16", "bfloat16", "complex64", "complex128"])
def test_every_type_goes_out_and_in_by_dlpack(gpu, dtype):
    result = gpu.astype(Foreign(np.uint8([[0, 1, 1]])), dtype)
    assert result.dtype.name == dtype
    again = gpu.astype(OnlyDlpack(result), "complex128")
    on_gpu(again, np.complex128([[0, 1, 1]]))
    assert gpu.describe(gpulane.chain(OnlyDlpack(result)).copy()).outputs[0].dtype.name == (
        "float32" if dtype == "float16" else dtype
    )


def test_a_capsule_keeps_the_memory_even_through_an_exception(gpu):
    result = gpu.sort(Foreign(X))
    block = weakref.ref(result._tensor.owner)
    capsules = [result.__dlpack__()]
    del result
    assert block() is not None
    with pytest.raises(ZeroDivisionError):
        # The capsule is dropped while that is pending.
        print(capsules.pop(), 1 / 0)
    assert block() is None


def test_a_result_converts_to_the_host(gpu):
    total = gpu.reduce(Foreign(X), "sum")
    assert (float(total), int(total), bool(total), total.shape) == (4, 4, True, ())
    result = gpu.sort(Foreign(X))
    assert len(result) == 3
    assert_same(np.from_dlpack(result, device="cpu"), np.sort(X))
    with pytest.raises(BufferError):
        result.__dlpack__(dl_device=(1, 0), copy=False)


def test_several_results_and_lengths_that_depend_on_the_data(gpu):
    x = gpulane.chain(Foreign(X))
    results = gpu.run(x.sort(), x.argsort(), x.filter(x > 0), x.sort(), x)
    for result, expected in zip(
        results, [np.sort(X), np.argsort(X), X[X > 0], np.sort(X), X], strict=True
    ):
        on_gpu(result, expected)
    assert len({*map(address_of, results)}) == len(results)
    out = Foreign(X[:2])
    gpu.run(x.filter(x > 0), out=out)
    assert_same(out.base_now(), X[X > 0])
    for wrong in (x.filter(x > 2), x.sort()):
        with pytest.raises(gpulane.InvalidArgumentError, match=r"out is float32\[2\]"):
            gpu.run(wrong, out=out)


@pytest.mark.parametrize("count", [3, 300_000, 5_000_000])
def test_tensors_mix_with_the_host_and_the_store(gpu, rng, count):
    a, b = rng.random((2, count), np.float32)
    on_gpu(gpu.transform(Foreign(a), "add", b), a + b)
    assert crossed(gpu) == b.nbytes
    on_gpu(gpu.increment(b, transport="device"), b + 1)
    assert_same(gpu.increment(Foreign(a), out=np.empty_like(a)), a + 1)
    with gpu.put(Foreign(a)) as stored:
        assert crossed(gpu) == 0
        on_gpu(gpu.transform(stored, "add", Foreign(b)), a + b)
        on_gpu(stored.get(transport="device"), a)
        assert_same(stored.get(out=Foreign(b)).base_now(), a)
        assert crossed(gpu) == 0


def test_buffers_are_used_in_place(gpu):
    x, out = gpu.device_zeros(3, "float32"), gpu.device_zeros(3, "float32")
    on_gpu(x, 0 * X)
    write(address_of(x), X)
    assert gpu.transform(x, "abs", out=out, timeline=True) is out
    assert {span.activity for span in gpu.last_report.timeline} == {"kernel"}
    on_gpu(out, np.abs(X))
    on_gpu(gpu.sort(x, out=x), np.sort(X))
    address = address_of(x)
    del x
    again = gpu.device_zeros(3, "float32")
    assert address_of(again) == address
    on_gpu(again, 0 * X)


def test_a_loop_reuses_its_memory_and_an_idle_client_gives_that_back(gpu, service, monkeypatch):
    monkeypatch.setattr(device_regions, "IDLE_SECONDS", 0.2)
    x = Foreign(np.zeros(10 * MIB, np.float32))
    addresses = set()
    for _ in range(8):
        addresses.add(address_of(x := gpu.increment(x)))
    on_gpu(x, np.full(10 * MIB, 8, np.float32))
    assert len(addresses) == 2
    service.await_usage(stored_bytes=40 * MIB)
    del x
    service.await_usage(stored_bytes=0)


def test_threads_and_tasks_share_a_client(gpu, daemon):
    def work(seed):
        x = np.random.default_rng(seed).random(1000 * seed, np.float32)
        on_gpu(gpu.sort(Foreign(x)), np.sort(x))

    with ThreadPoolExecutor(6) as threads:
        list(threads.map(work, range(1, 60)))

    async def main():
        async with gpulane.aio.connect(daemon.address) as client:
            return await client.sort(Foreign(X), out=await client.device_zeros(3, "float32"))

    on_gpu(asyncio.run(main()), np.sort(X))


def test_memory_that_an_interrupted_call_may_still_write_is_not_reused(gpu):
    def interrupted(*_):
        raise KeyboardInterrupt

    x = gpu.device_zeros(3, "float32")
    first = address_of(gpu.increment(x))
    with pytest.raises(gpulane.OutOfRangeError):
        gpu.take(x, [3])
    assert address_of(gpu.increment(x)) == first
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tensors, "run_if_exchanged", interrupted)
        with pytest.raises(KeyboardInterrupt):
            gpu.increment(x)
    result = gpu.increment(x)
    assert not 0 <= address_of(result) - address_of(x) < 32 * MIB
    on_gpu(result, np.ones(3, np.float32))

    # The arrays in that region are still used in place.
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(strided, "copy")
        gpu.increment(result, out=x)
    on_gpu(x, np.full(3, 2, np.float32))


def test_a_tensor_that_numpy_converts_gives_numpy_as_it_always_has(gpu):
    class Converts(Foreign):
        def __array__(self, dtype=None, copy=None):
            return self.base_now()

    result = gpu.sort(Converts(X))
    assert type(result) is np.ndarray
    assert crossed(gpu) == result.nbytes
    on_gpu(gpu.sort(Converts(X), transport="device"), np.sort(X))
    on_gpu(ndimage.maximum_filter(Converts(X), 3), scipy.ndimage.maximum_filter(X, 3))


@pytest.mark.parametrize("refused", ["__dlpack_device__", "__dlpack__"])
def test_an_array_that_refuses_dlpack_is_read_by_numpy(gpu, refused):
    def refuse(*_, **__):
        raise BufferError("it is on several devices")

    methods = {"__dlpack_device__": lambda _: (2, 0), refused: refuse}
    spread = type("Spread", (), methods | {"__array__": lambda *_, **__: X})
    assert_same(gpu.sort(spread()), np.sort(X))
    with pytest.raises(BufferError, match="several devices"):
        gpu.sort(type("Opaque", (), methods)())


def test_small_arguments_can_be_tensors(gpu):
    x, half = Foreign(X), gpu.copy(np.array(0.5), transport="device")
    on_gpu(gpu.quantile(x, Foreign([0.0, 1.0])), gpu.quantile(X, [0.0, 1.0]))
    on_gpu(gpu.histogram(x, 2, (half, 3))[0], np.histogram(X, 2, (0.5, 3))[0])
    on_gpu(gpu.increment(x, half), X + np.float32(0.5))
    assert_same(gpu.run(gpulane.full(2, half)), np.full(2, 0.5))
    expected = scipy.signal.resample_poly(X, 2, 1, window=X)
    np.testing.assert_allclose(gsignal.resample_poly(x, 2, 1, window=x).get(), expected)
    image = X.reshape(1, 3)
    expected = scipy.signal.convolve2d(image, image, fillvalue=0.5)
    np.testing.assert_allclose(gsignal.convolve2d(image, image, fillvalue=half), expected)
    expected = scipy.ndimage.minimum_filter(X, 3, mode="constant", cval=0.5)
    on_gpu(ndimage.minimum_filter(x, 3, mode="constant", cval=half), expected)


def check_through_host(client, why, ordinal=0, **options):
    x = Foreign(np.arange(12, dtype=np.float32).reshape(3, 4), np.transpose, ordinal=ordinal)
    result = client.increment(x, **options)
    on_gpu(result, x.on_host + 1)
    assert result.__dlpack_device__() == (2, ordinal)
    assert why in client.last_report.through_host
    assert client.last_report.transport != "device"
    client.increment(result, out=x, **options)
    assert_same(x.base_now(), x.base + 2)


def test_the_cpu_device_takes_the_data_through_the_host(library):
    with Daemon(*CPU) as daemon, gpulane.connect(daemon.address) as client:
        check_through_host(client, "no GPU")
        with pytest.raises(gpulane.FailedPreconditionError, match="no GPU"):
            client.sort(Foreign(X), transport="device")
        with pytest.raises(gpulane.FailedPreconditionError, match="no GPU"):
            client.device_zeros(3)


def test_so_does_another_gpu(gpu, backend):
    if backend == "cuda":
        pytest.skip("only the stand-in is sure to have two")
    check_through_host(gpu, "not the tensor's GPU", ordinal=1)


@pytest.mark.parametrize("flag", ["--region-memory", "--stored-memory", "--max-regions"])
def test_so_does_a_daemon_that_lends_no_region(start, flag):
    with start(flag, "0") as daemon, gpulane.connect(daemon.address) as client:
        check_through_host(client, flag)


def test_so_does_another_transport(gpu):
    check_through_host(gpu, "the transport is stream", transport="stream")
    blocks = gpu.flow(lambda x: x.convolve(Foreign(X), mode="full"), [Foreign(X), Foreign(X)])
    assert_same(np.concatenate(list(blocks)), np.convolve(np.tile(X, 2), X))


def test_so_does_a_daemon_of_0_1(daemon):
    edit = without_revision("ListDevices", "Run", "RunStream")
    with proxied(lambda *_: daemon, edit) as client:
        check_through_host(client, "revision 2")
        on_gpu(client.sort(Foreign(X.astype(np.float16))), np.sort(X))


def test_so_does_a_call_that_does_not_fit_beside_its_regions(start):
    flags = "--device-memory", "200MiB", "--stored-memory", "150MiB"
    with start(*flags) as daemon, gpulane.connect(daemon.address) as client:
        values = np.arange(10 * MIB, dtype=np.int32)
        on_gpu(client.sort(Foreign(values, np.flip)), values)
        assert "memory" in client.last_report.through_host


def test_idle_regions_make_room_for_a_stored_array(start):
    with start("--stored-memory", "48MiB") as daemon, gpulane.connect(daemon.address) as client:
        client.increment(Foreign(X))
        assert client.put(np.ones(40 * MIB, np.uint8)).get().all()


def test_idle_regions_make_room_under_a_quota(start):
    with start("--stored-memory", "100MiB") as daemon, gpulane.connect(daemon.address) as client:
        for size in (30, 1, 45):
            result = client.increment(Foreign(np.zeros(size * MIB, np.uint8)))
            assert crossed(client) == 0
            assert np.asarray(result).all()
            del result


def test_a_result_outlives_its_client_and_a_daemon_that_dies(start, gpu):
    with (
        start(status=-signal.SIGKILL) as doomed,
        gpulane.connect(doomed.address, retry_for=0) as client,
    ):
        result = client.sort(Foreign(X))
        doomed.process.kill()
        doomed.process.wait()
        with pytest.raises(gpulane.UnavailableError):
            client.sort(result)
    gc.collect()
    on_gpu(result, np.sort(X))
    on_gpu(gpu.increment(result), np.sort(X) + 1)


def test_scipys_functions(gpu, rng):
    image = rng.random((40, 50), np.float32)
    x, cross = Foreign(image, np.transpose), scipy.ndimage.generate_binary_structure(2, 1)
    expected = scipy.ndimage.median_filter(image.T, footprint=cross)
    on_gpu(ndimage.median_filter(x, footprint=Foreign(cross)), expected)
    assert crossed(gpu) == 0
    assert ndimage.median_filter(x, footprint=cross, output=x) is x
    assert_same(x.base_now(), expected.T)

    # It takes several requests.
    seeds, mask = image > 0.99, image > 0.5
    grown = ndimage.binary_dilation(Foreign(seeds), iterations=0, mask=Foreign(mask))
    on_gpu(grown, scipy.ndimage.binary_dilation(seeds, iterations=0, mask=mask))
    on_gpu(ndimage.gaussian_filter(Foreign(image[:0]), 2), image[:0])

    sos, sound = scipy.signal.butter(4, 0.2, output="sos"), rng.random(5000)
    filtered = gsignal.sosfilt(Foreign(sos), Foreign(sound))
    np.testing.assert_allclose(filtered.get(), scipy.signal.sosfilt(sos, sound), atol=1e-12)
    convolved = gsignal.convolve(sound, Foreign(sound[:9]))
    np.testing.assert_allclose(convolved.get(), np.convolve(sound, sound[:9]))
    _, density = gsignal.welch(Foreign(sound))
    np.testing.assert_allclose(density.get(), scipy.signal.welch(sound)[1])


def test_the_array_api_captures_a_tensor(gpu, rng):
    values = rng.random(100_000, np.float32)
    captured = xp.from_dlpack(OnlyDlpack(gpu.copy(values, transport="device")))
    assert crossed(gpu) == 0
    assert_same(np.asarray(captured + xp.asarray(Foreign(values))), 2 * values)


def test_what_cannot_be_read_is_refused(gpu):
    with pytest.raises(TypeError, match="little-endian"):
        gpu.sort(Foreign(X.astype(">f4")))
    with pytest.raises(gpulane.InvalidArgumentError, match="axes"):
        gpu.put(Foreign(np.zeros([2] * 10), np.transpose))
    with pytest.raises(gpulane.OutOfRangeError):
        gpu.take(Foreign(X), Foreign(np.int64([3])))
    with pytest.raises(gpulane.InvalidArgumentError, match="device is 5"):
        gpu.sort(Foreign(X), device=5)
