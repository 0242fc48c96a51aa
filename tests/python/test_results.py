"""A large result takes the memory of one that was dropped, and never of one that is in use."""

import contextlib
import gc
import pickle
import tracemalloc
import weakref

import numpy as np
import pytest

import gpulane
from gpulane._transport.copier import Copier
from tests.python.helpers import MIB, WAYS

SHAPE = (32, MIB)


@pytest.fixture
def held_mib():
    # Memory has to come back with its last reference, and not at some later collection.
    gc.disable()
    tracemalloc.start()
    yield lambda: tracemalloc.get_traced_memory()[0] // MIB
    tracemalloc.stop()
    gc.enable()


def test_a_loop_reuses_its_memory(gpu):
    stored = gpu.put(gpulane.full(SHAPE, 1, np.uint8))
    for call in [
        stored.get,
        lambda: gpu.copy(stored),
        lambda: gpu.copy(stored, transport="stream"),
    ]:
        block = call().base.base.obj
        result = call()
        assert np.shares_memory(result, block)
        assert (result.flags.writeable, result.min(), result.max()) == (True, 1, 1)
        del result


def test_idle_copying_threads_keep_no_piece():
    source, target = np.ones(9 * MIB + 1, np.uint8), np.zeros(9 * MIB + 1, np.uint8)
    arrays = [weakref.ref(source), weakref.ref(target)]
    with contextlib.closing(Copier()) as copier:
        copier.copy(target, source)
        assert target.all()
        del source, target
        assert [each() is None for each in arrays] == [True, True]


@pytest.mark.parametrize(
    "keep",
    [
        lambda x: x,
        lambda x: x[3:].T[::2].view(np.int8),
        lambda x: x.view(np.recarray)[1:],
        memoryview,
        np.from_dlpack,
        lambda x: pickle.loads(pickle.dumps(x, 5)),
    ],
    ids=["itself", "view", "subclass", "memoryview", "dlpack", "pickle"],
)
def test_what_is_still_in_use_is_left_alone(gpu, keep):
    kept = keep(gpu.full(SHAPE, 1, np.uint8))
    assert gpu.full(SHAPE, 2, np.uint8).min() == 2
    assert np.asarray(kept).max() == 1


def test_one_block_is_kept_until_the_client_closes(gpu, held_mib):
    results = [gpu.full((rows, MIB), 1, np.uint8) for rows in [32, 33, 34]]
    assert held_mib() == 32 + 33 + 34
    del results[1]
    del results[1]
    assert held_mib() == 32 + 34
    gpu.close()
    assert held_mib() == 32
    del results[0]
    assert held_mib() == 0


@pytest.mark.parametrize("way", WAYS)
def test_results_that_are_alike_share_no_memory(gpu, way):
    x = np.arange(3)
    results = gpu.run(gpulane.chain(x) * 1, gpulane.chain(x) * 1, x, x, x, transport=way)
    for each in results:
        assert each.tolist() == [0, 1, 2]
        each += 1


def test_nor_do_those_of_a_flow(gpu):
    seen = []
    for position, rows in gpu.flow(lambda x: (x + 1, x + 1, x + 1), [[1, 2]]):
        seen.append((position, rows.tolist()))
        rows += 1
    assert seen == [(0, [2, 3]), (1, [2, 3]), (2, [2, 3])]
