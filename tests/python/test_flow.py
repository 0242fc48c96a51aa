"""The generator over Flow."""

import itertools
import queue

import numpy as np
import pytest
from scipy import signal

import gpulane
from tests.harness.calls import eventually
from tests.harness.daemon import CPU, METRICS, Daemon
from tests.harness.data import assert_equal, assert_same
from tests.python.helpers import MIB, pattern


def test_any_cut_gives_the_rows_of_the_whole(gpu, rng):
    x, mask = rng.integers(-99, 99, (5000, 3)), rng.integers(-9, 9, (7, 1))
    blocks = np.split(x.astype(">i8"), [0, 1, 1, 4, 900, 4999])
    stored = gpu.put(mask)
    rows = list(gpu.flow(lambda x: x.convolve(stored, "full") + np.arange(3), blocks))
    assert_same(np.concatenate(rows), signal.convolve(x, mask, method="direct") + np.arange(3))
    assert all(each.flags.writeable for each in rows)
    assert (gpu.last_report.transport, len(gpu.last_report.steps)) == ("flow", 2)


@pytest.mark.parametrize("width", [999, 3 * MIB])
def test_chunks_that_end_within_a_row(gpu, width):
    x = pattern((9 * MIB // width, width))
    assert np.array_equal(np.concatenate(list(gpu.flow(gpulane.Chain.increment, [x]))), x + 1)


def test_a_result_comes_before_the_next_block_exists(gpu):
    blocks = queue.Queue()
    blocks.put([1])
    seen = []
    for rows in gpu.flow(lambda x: x.scan(), iter(blocks.get, None), timeout=60):
        seen += rows.tolist()
        blocks.put(rows if len(seen) < 5 else None)
    assert seen == [1, 2, 4, 8, 16]


def test_a_source_may_reuse_its_buffer(gpu):
    def blocks():
        buffer = np.empty(1000, np.int32)
        for i in range(50):
            buffer[:] = i
            yield buffer

    assert_same(np.concatenate(list(gpu.flow(abs, blocks()))), np.int32(range(50)).repeat(1000))


def test_several_sources_and_outputs(gpu, rng):
    x, y = rng.integers(-99, 99, (2, 3000))
    parts = {0: [], 1: [], 2: []}
    for position, rows in gpu.flow(
        lambda a, b: (a.dot(b), a - b, a), np.split(x, 3), np.array_split(y, 17)
    ):
        parts[position].append(rows)
    assert_same(*parts[0], np.asarray(x @ y))
    assert_same(np.concatenate(parts[1]), x - y)
    assert_same(np.concatenate(parts[2]), x)


def test_a_source_of_large_blocks_waits_for_one_of_small_ones(gpu):
    # Sent block for block, the first would be further ahead than the daemon allows.
    x = pattern(72 * MIB)
    (count,) = gpu.flow(lambda a, b: (a == b).sum(), [x], np.split(x, 72))
    assert count == x.size


def test_nothing(gpu):
    assert list(gpu.flow(abs, [])) == []
    assert list(gpu.flow(abs, [np.zeros(0)])) == []
    assert list(gpu.flow(lambda x: x.sum(), [np.zeros(0)])) == [0]


def test_what_is_refused(gpu):
    for kind, words, arguments in [
        (ValueError, "sort", (lambda x: x.sort(), [[2, 1]])),
        (ValueError, r"float64\[1\] does not continue int64\[n\]", (abs, [[1], [1.5]])),
        (ValueError, r"int64\[1, 3\] does not continue", (abs, [[[1, 2]], [[1, 2, 3]]])),
        (ValueError, "gave a number", (abs, [1, 2])),
        (ValueError, "is empty", (max, [[1]], [])),
        (ValueError, r"complex128\[1\] does not continue", (abs, [[1], [1j]])),
        (TypeError, "no object", (abs, [[1], [None]])),
        (TypeError, "iterable of blocks", (abs, np.zeros((2, 2)))),
        (TypeError, "must return a chain", (lambda x: None, [[1]])),
    ]:
        with pytest.raises(kind, match=words):
            list(gpu.flow(*arguments))


@pytest.fixture
def watched():
    """A client, and then a check that its one flow was cancelled rather than ended."""
    with Daemon(*CPU, *METRICS) as daemon, gpulane.connect(daemon.address) as gpu:
        yield gpu
        cancelled = {"method": "Flow", "code": "CANCELLED"}
        eventually(lambda: assert_equal(daemon.metric("calls_total", **cancelled), 1))


def test_closing_the_generator_cancels_the_call(watched):
    rows = watched.flow(abs, itertools.repeat([-1]))
    assert next(rows)[0] == 1
    rows.close()


def test_so_does_leaving_a_loop_while_the_source_is_silent(watched):
    blocks = queue.Queue()
    blocks.put([-1])
    for rows in watched.flow(abs, iter(blocks.get, None)):
        assert rows[0] == 1
        break
    blocks.put(None)


@pytest.mark.parametrize("failure", [OSError("the microphone is gone"), SystemExit(3)])
def test_an_exception_in_the_source_reaches_the_caller(watched, caplog, failure):
    answered = queue.Queue()

    def blocks():
        yield [-1]
        raise answered.get()

    rows = watched.flow(abs, blocks())
    assert next(rows)[0] == 1
    answered.put(failure)
    with pytest.raises(type(failure)) as caught:
        next(rows)
    assert caught.value is failure
    assert not caplog.records
