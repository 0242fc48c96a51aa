"""When gpulane.array computes, what it sends and keeps, and how it cuts long programs."""

import collections
import functools
import gc
import itertools
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gpulane
import gpulane.array as xp
from gpulane._expr.graph import steps_behind
from gpulane._rpc.contract import message
from tests.harness.calls import eventually
from tests.harness.daemon import CPU, Daemon
from tests.harness.data import assert_equal, assert_same_bits
from tests.python.helpers import MIB, handles

# Of elements that are too many for the client to keep.
LARGE = 5000


class Watch:
    """Counts a client's calls, the steps that they run, and the bytes that they move."""

    def __init__(self, client, monkeypatch):
        self.counts = collections.Counter()
        for name in ["describe", "put", "_evaluate", "_get"]:
            monkeypatch.setattr(client, name, self._watched(client, name))

    def take(self):
        taken, self.counts = self.counts, collections.Counter()
        return taken

    def _watched(self, client, name):
        method = getattr(client, name)

        def call(*arguments, **keywords):
            self.counts[name.lstrip("_")] += 1
            result = method(*arguments, **keywords)
            if name != "describe":
                report = client.last_report
                self.counts.update(step.operation for step in report.steps)
                self.counts.update(sent=report.timing.bytes_in, fetched=report.timing.bytes_out)
            return result

        return call


@pytest.fixture
def watch(default_gpu, monkeypatch):
    return Watch(default_gpu, monkeypatch)


@pytest.fixture
def own():
    """Gives a client of a daemon that has these flags."""
    daemons, clients = [], []

    def start(*flags):
        daemons.append(Daemon(*CPU, *flags))
        clients.append(gpulane.connect(daemons[-1].address))
        return clients[-1]

    yield start
    for daemon, client in zip(daemons, clients, strict=True):
        with daemon:
            client.close()


def test_nothing_runs_until_a_value_is_needed_and_then_in_one_call(watch, rng):
    host = rng.random(LARGE)
    x = xp.asarray(host)
    assert watch.take()["sent"] == host.nbytes
    unneeded = xp.sort(x)
    total = np.sum(np.sqrt(x[x > 0.5]) * 2)
    assert (total.shape, total.dtype, unneeded.shape) == ((), xp.float64, (LARGE,))
    assert watch.take().keys() == {"describe"}
    assert float(total) == pytest.approx(np.sum(np.sqrt(host[host > 0.5]) * 2))
    counts = watch.take()
    assert (counts["evaluate"], counts["put"], counts["sort"]) == (1, 0, 0)
    assert counts["sent"] + counts["fetched"] < 100


def test_a_length_that_depends_on_the_data_is_computed_when_it_is_needed(watch):
    x = xp.arange(LARGE)
    few, many = x[x < 3] + 1, x[x >= 3]
    assert (few.ndim, few.dtype, watch.take()["filter"]) == (1, xp.int64, 0)
    assert (few.shape, many.shape) == ((3,), (LARGE - 3,))
    assert watch.take()["filter"] == 2
    with pytest.raises(ValueError, match=r"int64\[2\] and int64\[3\]"):
        x[x < 2] + few


def test_what_the_program_refers_to_is_kept_and_the_rest_is_not(watch, default_gpu):
    x = xp.sort(xp.arange(LARGE) % 7)
    later = xp.cumulative_sum(x) + 1
    assert int(xp.max(later * 2)) == 2 * (np.sum(np.arange(LARGE) % 7) + 1)
    assert len(default_gpu.arrays()) == 2
    watch.take()
    assert (int(x[-1]), int(later[0])) == (6, 1)
    assert watch.take().keys() == {"describe", "evaluate", "slice", "sent", "fetched"}
    del x, later
    assert default_gpu.arrays() == []


@pytest.mark.parametrize("size", [10, LARGE])
def test_a_dropped_value_that_two_arrays_need_is_computed_once(watch, size):
    shared = xp.sort(-xp.arange(size))
    first, second, view = shared[0], shared[-1], xp.reshape(shared, (2, -1))
    del shared
    assert (int(first), int(second), int(xp.min(view))) == (1 - size, 0, 1 - size)
    assert watch.take()["sort"] == 1


def test_the_results_of_one_step_are_computed_together(watch):
    values, counts = xp.unique_counts(xp.arange(LARGE) % 2)
    assert (str(values), str(counts)) == ("[0 1]", "[2500 2500]")
    assert watch.take()["unique"] == 1


@pytest.mark.parametrize("flags", [[], ["--region-memory", "0"]], ids=["local", "remote"])
@pytest.mark.parametrize("size", [LARGE, MIB // 4, 3 * MIB])
def test_one_request_fetches_a_result_and_keeps_it(own, monkeypatch, flags, size):
    gpu = own(*flags)
    watch = Watch(gpu, monkeypatch)
    x = xp.cumulative_sum(xp.ones(size, dtype=xp.int64, device=gpu))
    most, doubled = xp.max(x), x * 2
    first, expected = np.asarray(doubled), 2 * np.arange(1, size + 1)
    np.testing.assert_array_equal(first, expected)
    assert int(most) == size
    counts = watch.take()
    assert (counts["evaluate"], counts["get"], len(gpu.arrays())) == (1, 0, 2)
    first[:] = 0
    np.testing.assert_array_equal(np.asarray(doubled), expected)
    counts = watch.take()
    assert (counts["evaluate"], counts["get"]) == (0, 1)


def test_a_result_that_turns_out_small_is_fetched_as_a_copy(default_gpu):
    x = xp.arange(LARGE)
    few = x[x < 3]
    np.asarray(few)[:] = 9
    assert (str(few), len(default_gpu.arrays())) == ("[0 1 2]", 1)


def test_small_results_of_the_same_data_share_a_request(watch):
    x, y = xp.asarray(np.arange(LARGE)), xp.asarray(np.ones(LARGE))
    results = [xp.min(x), xp.max(x * 2), xp.sum(x * y) / xp.sum(y)]
    assert [*map(float, results)] == [0, 2 * LARGE - 2, (LARGE - 1) / 2]
    assert watch.take()["evaluate"] == 1


@pytest.mark.parametrize("reason", ["unrelated", "larger", "stored", "dropped"])
def test_other_small_results_wait(watch, reason):
    x, y = xp.asarray(np.arange(LARGE)), xp.asarray(np.arange(LARGE))
    source = {"unrelated": y, "larger": xp.concat([x, x])}.get(reason, x)
    running = xp.cumulative_sum(source)
    held = [xp.max(running)] * (reason != "dropped") + [running] * (reason == "stored")
    del source, running
    assert int(xp.min(x)) == 0
    assert watch.take()["scan"] == 0
    del held


def test_a_small_result_that_fails_is_tried_early_only_once(watch):
    x = xp.asarray(np.arange(LARGE))
    wrong = x[[LARGE]]
    assert [int(x[i]) for i in range(3)] == [0, 1, 2]
    assert watch.take()["evaluate"] == 4
    with pytest.raises(gpulane.OutOfRangeError):
        print(wrong)


# At the start, at the end, and at neither.
KEYS = [
    *np.s_[:3, 0, 2:9:3, (..., slice(4)), (None, slice(2), None), (1, slice(1, 3))],
    *np.s_[-3:, -1, -9:-2:3, (..., slice(-4, None)), (None, -2, None), (-1, slice(-3, -1))],
    *np.s_[::-1, 3:, :-3, -5:99, 3::-1, :0, :99, -99:, 9:2:-1],
]


@pytest.mark.parametrize("function", [xp.sort, xp.argsort])
@pytest.mark.parametrize("dtype", [np.float32, np.int8, bool])
def test_the_end_of_a_sort_is_that_of_the_whole(default_gpu, rng, function, dtype):
    choices = [-0.0, 0.0, np.nan, -np.nan, np.inf] if dtype == np.float32 else [-128, 0, 1, 127]
    x = xp.asarray(rng.choice(np.array(choices).astype(dtype), (20, 30)))
    for axis, descending in itertools.product([0, -1], [False, True]):
        sort = functools.partial(function, x, axis=axis, descending=descending)
        whole = np.asarray(sort())
        for key in KEYS:
            part = sort()[key]
            assert_same_bits(np.asarray(part), np.asarray(whole[key]))


@pytest.mark.parametrize(
    ("dtype", "read", "tops"),
    [
        (float, lambda x: [x[:3]], [3]),
        (float, lambda x: [x[7], x[2:5]], [8]),
        (int, lambda x: [x[-3:], x[-5]], [5]),
        (float, lambda x: [x[-3:]], [None]),
        (int, lambda x: [x[0], x[-1]], [None]),
        (int, lambda x: [x[:3], x + 1], [None]),
        (int, lambda x: [x[:3], x], [None]),
    ],
)
def test_a_sort_finds_only_the_end_that_is_read(default_gpu, monkeypatch, dtype, read, tops):
    host, evaluate, found = np.arange(LARGE, 0, -1, dtype), default_gpu._evaluate, []

    def watched(to_fetch, to_store, size):
        for each in steps_behind([value.step for value in to_fetch + to_store]):
            if each.operation == "sort":
                found.append(message("Sort").FromString(each.settings).top or None)
        return evaluate(to_fetch, to_store, size)

    monkeypatch.setattr(default_gpu, "_evaluate", watched)
    for part, expected in zip(read(xp.sort(host)), read(np.sort(host)), strict=True):
        np.testing.assert_array_equal(np.asarray(part), expected)
    assert found == tops


def test_views_and_constants_take_no_room(default_gpu):
    huge = xp.zeros((10**6, 10**6))
    x = xp.asarray(np.ones(LARGE))
    rows = xp.broadcast_to(xp.reshape(x, (1, -1)), (100, LARGE))
    total = xp.sum(rows)
    for _ in range(300):
        total += 1
    assert (float(total), huge.size) == (100 * LARGE + 300, 10**12)
    assert [each.shape for each in default_gpu.arrays()] == [(LARGE,)]


def test_a_small_result_is_read_with_no_further_call(watch, default_gpu):
    x = xp.reshape(xp.arange(12), (3, 4)) * 2
    assert int(x[0, 0]) == 0
    watch.take()
    assert [int(element) for row in x for element in row] == list(range(0, 24, 2))
    assert (watch.take(), default_gpu.arrays()) == ({}, [])


def test_ten_thousand_steps_ask_once_and_run_once(watch, default_gpu):
    x, expected = xp.arange(LARGE), np.arange(LARGE)
    for i in range(2500):
        x = (x * 3 + i) % 1009 ^ x
        expected = (expected * 3 + i) % 1009 ^ expected
        if i % 500 == 0:
            assert len(default_gpu.arrays()) <= 3
    np.testing.assert_array_equal(np.asarray(x), expected)
    counts = watch.take()
    assert counts["transform"] == 10_000
    assert counts["evaluate"] < 100
    # One for each step, and for each number of bits in `i`.
    assert counts["describe"] < 20


@pytest.mark.parametrize("max_steps", ["5", "256"])
def test_a_random_program_computes_nothing_twice(own, monkeypatch, rng, max_steps):
    gpu = own("--max-steps", max_steps)
    watch, recorded = Watch(gpu, monkeypatch), 0
    pairs = [(xp.arange(size, device=gpu), np.arange(size)) for size in [1, LARGE] * 4]
    for _ in range(2000):
        (x, a), (y, b) = (pairs[i] for i in rng.integers(len(pairs), size=2))
        match rng.integers(8):
            case 0:
                pair = xp.sum(x, keepdims=True), np.sum(a, keepdims=True)
            case 1:
                pair = xp.reshape(xp.reshape(x, (1, -1)), (-1,)), a
            case 2:
                pair = xp.broadcast_to(x, (LARGE,)), np.broadcast_to(a, LARGE)
            case _:
                pair = 3 * x - y, 3 * a - b
                recorded += 2
        pairs[rng.integers(len(pairs))] = pair
        if rng.random() < 0.02:
            np.testing.assert_array_equal(np.asarray(x), a)
    for x, a in pairs:
        np.testing.assert_array_equal(np.asarray(x), a)
    assert 0 < watch.take()["transform"] <= recorded


def test_a_loop_over_rows_asks_once(watch):
    x, expected = xp.zeros((200, 30)), np.zeros((200, 30))
    for i in range(1, 200):
        for each in x, expected:
            each[i] = np.roll(each[i - 1], i) + np.arange(30)
    np.testing.assert_array_equal(np.asarray(x), expected)
    assert watch.take()["describe"] < 20


def test_the_client_forgets_what_it_has_computed(default_gpu):
    x, counts = xp.zeros(LARGE), []
    gc.collect()
    gc.disable()
    try:
        for _ in range(3):
            for _ in range(1280):
                x = xp.reshape(xp.reshape(x, (2, -1)), (-1,))
            counts.append(sum(type(each).__name__ == "Call" for each in gc.get_objects()))
    finally:
        gc.enable()
    assert max(counts) < 200
    assert not xp.any(x)


@pytest.mark.parametrize("loop", ["history", "inputs", "independent"])
def test_loops_over_more_data_than_the_daemon_can_store(own, loop):
    gpu = own("--device-memory", "256MiB", "--stored-memory", "16MiB")
    block = np.ones(MIB // 8)
    x, sums = xp.asarray(block, device=gpu), []
    for i in range(100):
        if loop == "independent":
            x = xp.asarray(block * (i + 2), device=gpu)
        else:
            x = x + (1 if loop == "history" else block)
        sums.append(xp.sum(x))
    assert float(x[0]) == 101
    assert [float(each) / block.size for each in sums] == list(range(2, 102))


@pytest.mark.parametrize("size", [1, 2048, LARGE])
def test_more_arrays_than_a_request_takes(default_gpu, size):
    parts = [xp.asarray(np.full(size, i)) for i in range(600)]
    expected = np.repeat(np.arange(600), size)
    np.testing.assert_array_equal(np.asarray(xp.concat(parts)), expected)
    np.testing.assert_array_equal(np.asarray(xp.stack(parts)), expected.reshape(600, size))


def test_it_keeps_to_the_daemons_limit_on_steps(own):
    x = xp.arange(LARGE, device=own("--max-steps", "4"))
    alike = [x + 1 for _ in range(9)]
    assert int(xp.sum(xp.stack(alike))) == 9 * LARGE * (LARGE + 1) // 2


@pytest.mark.parametrize("steps", [0, 300])
def test_an_error_in_the_data_reaches_only_those_who_need_the_value(default_gpu, steps):
    x = xp.arange(LARGE) + 1
    wrong, right = x[[LARGE]] + 1, xp.sum(x)
    too_large = xp.ones((10**6, 1)) * xp.ones(10**6)
    del x
    for _ in range(steps):
        right += 0
    assert int(right) == LARGE * (LARGE + 1) // 2
    for each in wrong, wrong, wrong * 2:
        with pytest.raises(gpulane.OutOfRangeError):
            print(each)
    with pytest.raises(gpulane.ResourceExhaustedError):
        print(too_large)


def test_a_call_that_finds_no_room_can_be_tried_again(own):
    gpu = own("--stored-memory", "8MiB", "--caller-share", "100")
    filler = gpu.put(np.zeros(7 * MIB, np.uint8))
    x = xp.ones(2 * MIB, dtype=xp.uint8, device=gpu) + 1
    with pytest.raises(gpulane.ResourceExhaustedError):
        np.asarray(x)
    del filler
    assert np.all(np.asarray(x) == 2)


def test_an_array_does_not_expire(own):
    gpu = own("--array-expiry", "2s")
    x, plain = xp.asarray(np.ones(LARGE), device=gpu), gpu.put([1])
    eventually(lambda: assert_equal(len(gpu.arrays()), 1))
    time.sleep(1)
    assert float(xp.sum(x)) == LARGE
    with pytest.raises(gpulane.NotFoundError):
        plain.get()


def test_an_array_that_the_daemon_has_lost_stops_no_other(default_gpu):
    lost = xp.asarray(np.ones(LARGE)) + 1
    [stored] = default_gpu.arrays()
    stored.delete()
    x = xp.asarray(0)
    for _ in range(300):
        x += 1
    assert int(x) == 300
    with pytest.raises(gpulane.NotFoundError):
        print(lost)


def test_the_operands_choose_the_client(default_gpu, daemon):
    with gpulane.connect(daemon.address) as other:
        x, here = xp.arange(3, device=other), xp.arange(3)
        for each in x + np.ones(3), xp.where([True], 1, x), xp.zeros_like(x), xp.concat([[1], x]):
            assert each.device is other
        assert xp.sin(other.put([1.0])).device is xp.ones_like(other.put(1)).device is other
        assert xp.sin([1.0]).device is default_gpu
        with pytest.raises(ValueError, match="two clients"):
            x + here
        assert str(x.to_device(default_gpu) + here) == "[0 2 4]"
    with pytest.raises(gpulane.FailedPreconditionError, match="closed"):
        print(x + 1)


def test_arrays_keep_their_client_and_nothing_else_does(daemon):
    x = xp.asarray(np.ones(LARGE), device=gpulane.connect(daemon.address)) + 1
    client = weakref.ref(x.device)
    assert float(xp.sum(x)) == 2 * LARGE
    del x
    assert client() is None
    eventually(lambda: assert_equal(handles(daemon), set()))


def test_chains_and_stored_arrays_are_captured_on_the_device(watch, default_gpu):
    with default_gpu.put(np.arange(LARGE)) as stored:
        watch.take()
        x = xp.asarray(stored) + stored.flip()
    constant = xp.all(x == LARGE - 1)
    assert constant
    assert watch.take()["fetched"] == 1


def test_threads_share_arrays(default_gpu):
    shared = xp.arange(LARGE) * 2

    def work(amount):
        x = shared
        for _ in range(300):
            x = x + amount
        return int(x[1])

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(8))) == [2 + 300 * amount for amount in range(8)]
