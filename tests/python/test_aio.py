"""The client for asyncio."""

import asyncio
import contextlib
import inspect
import pickle
import threading

import numpy as np
import pytest

import gpulane
from gpulane import aio
from tests.harness.calls import eventually, stalled
from tests.harness.daemon import CPU, Daemon
from tests.harness.data import assert_equal
from tests.python.helpers import MIB, WAYS, handles, pattern

HOG = np.zeros(20 * MIB, np.uint8)


@pytest.fixture(scope="module")
def crowded():
    with Daemon(*CPU, "--device-memory", "64MiB") as daemon:
        yield daemon


def waits():
    """A chain that waits for the memory that a `stalled` call of HOG holds."""
    return gpulane.full(40 * MIB, 1, np.uint8).sum() + np.zeros(MIB // 8, np.uint64)


def with_client(daemon, work):
    async def main():
        async with aio.connect(daemon.address) as gpu:
            return await work(gpu)

    return asyncio.run(main())


def test_it_has_every_method_with_the_same_parameters():
    def public(kind):
        return {name: getattr(kind, name) for name in dir(kind) if not name.startswith("_")}

    for ours, theirs in [(aio.Client, gpulane.Client), (aio.StoredArray, gpulane.StoredArray)]:
        assert public(ours).keys() == public(theirs).keys()
    for name, method in public(aio.Client).items():
        if callable(method):
            assert inspect.iscoroutinefunction(method) or name == "flow"
            named = set(inspect.signature(getattr(gpulane.Client, name)).parameters) - {"expiry"}
            assert set(inspect.signature(method).parameters) == named


def test_tasks_share_a_client_and_not_their_reports(daemon):
    async def one(gpu, size, way):
        assert np.array_equal(await gpu.increment(pattern(size), transport=way), pattern(size) + 1)
        await asyncio.sleep(0.01)
        assert (gpu.last_report.timing.bytes_in, gpu.last_report.transport) == (size, way)

    async def work(gpu):
        await asyncio.gather(*(one(gpu, 1 + 999 * i, WAYS[i % len(WAYS)]) for i in range(200)))
        assert not hasattr(gpu, "last_report")

    with_client(daemon, work)


def test_errors_are_those_of_the_blocking_client(daemon, socket_address):
    async def work(gpu):
        await gpu.sort([1])
        with pytest.raises(gpulane.InvalidArgumentError, match="axis"):
            await gpu.sort([1], axis=3)
        assert not hasattr(gpu, "last_report")
        await gpu.close()
        with pytest.raises(gpulane.FailedPreconditionError, match="closed"):
            await gpu.sort([1])

    with_client(daemon, work)
    with pytest.raises(gpulane.UnavailableError):
        asyncio.run(aio.connect(socket_address))


def test_stored_arrays(daemon):
    async def work(gpu):
        async with await gpu.put(np.arange(4)) as x:
            doubled, total = await gpu.put(x * 2, x.sum())
            assert (doubled.shape, doubled.dtype, doubled.nbytes) == ((4,), np.int64, 32)
            assert (await doubled.get()).tolist() == [0, 2, 4, 6]
            assert await gpu.run(await gpu.attach(total.handle) + 1) == 7
            assert len(await gpu.arrays()) == 3
            for blocking in [np.asarray, pickle.dumps]:
                with pytest.raises(TypeError):
                    blocking(x)
        await doubled.delete()
        assert handles(daemon) == {total.handle}

    with_client(daemon, work)
    assert not handles(daemon)


@pytest.mark.parametrize("method", ["run", "put"])
@pytest.mark.parametrize("way", [way for way in WAYS if way != "flow"])
def test_a_waiting_call_leaves_the_loop_free_and_is_cancelled_with_its_task(crowded, way, method):
    async def work(gpu):
        task = asyncio.create_task(getattr(gpu, method)(waits(), transport=way))
        await asyncio.to_thread(crowded.service.await_usage, jobs_queued=1)
        assert (await gpu.sort([2, 1])).tolist() == [1, 2]
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        await asyncio.to_thread(crowded.service.await_usage, jobs_queued=0)
        assert not handles(crowded)

    with stalled(crowded.service, HOG):
        crowded.service.await_usage(jobs_running=1)
        with_client(crowded, work)
    crowded.service.await_idle()


def test_inputs_are_read_in_another_thread(daemon):
    class Input:
        def __array__(self, dtype=None, copy=None):
            assert threading.current_thread() is not threading.main_thread()
            return np.arange(3)

    assert with_client(daemon, lambda gpu: gpu.reduce(Input(), "sum")) == 3


def test_waiting_for_a_daemon_can_be_cancelled(socket_address):
    with pytest.raises(asyncio.TimeoutError):
        asyncio.run(asyncio.wait_for(aio.connect(socket_address, timeout=600), 0.1))


def test_a_flow_answers_an_async_source_while_that_runs(daemon):
    async def work(gpu):
        answered = asyncio.Queue()

        async def source():
            yield np.arange(3)
            yield await answered.get()

        results = []
        async for rows in gpu.flow(lambda x, y: x.scan() + y, source(), [np.zeros(6, int)]):
            results += rows.tolist()
            answered.put_nowait(rows)
        assert gpu.last_report.transport == "flow"
        return results

    assert with_client(daemon, work) == [0, 1, 3, 3, 4, 7]


def test_cancelling_a_flow_ends_its_source_and_its_call(crowded):
    async def work(gpu):
        answered, waiting, ended = asyncio.Event(), asyncio.Event(), asyncio.Event()

        async def source():
            try:
                yield np.arange(3)
                waiting.set()
                await asyncio.Event().wait()
            finally:
                ended.set()

        async def consume():
            async for _ in gpu.flow(abs, source()):
                answered.set()

        task = asyncio.create_task(consume())
        await answered.wait()
        # As in `async for`, a source that rests between two items has nothing to cancel.
        await waiting.wait()
        task.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await task
        await asyncio.wait_for(ended.wait(), 30)
        logged = {"method": "Flow", "code": "CANCELLED"}
        await asyncio.to_thread(eventually, lambda: assert_equal(len(crowded.events(**logged)), 1))

    with_client(crowded, work)


def test_behind_many_calls_a_timeout_holds_and_a_deletion_goes_through(crowded):
    async def work(gpu):
        stored = await gpu.put([1])
        with stalled(crowded.service, HOG):
            calls = [asyncio.create_task(gpu.run(waits())) for _ in range(130)]
            await asyncio.sleep(0)
            with pytest.raises(gpulane.DeadlineExceededError, match="behind other calls"):
                await gpu.sort([1], timeout=0.1)
            await stored.delete()
            assert await gpu.arrays() == []
            for call in calls:
                call.cancel()
            await asyncio.gather(*calls, return_exceptions=True)
        assert await gpu.increment([1], timeout=60) == [2]

    with_client(crowded, work)
