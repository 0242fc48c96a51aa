"""gpulane.dask on a cluster of two workers and two daemons, against the whole array."""

import contextlib
import itertools
import warnings

import dask.array as da
import distributed
import numpy as np
import pytest

import gpulane
import gpulane.dask as gd
from tests.fleet.hosts import IPS, Hosts
from tests.harness.calls import eventually
from tests.harness.convolution import MODES, assert_close, reference
from tests.harness.convolve_step import PADS
from tests.harness.daemon import CPU, METRICS, Daemon
from tests.harness.data import assert_equal, assert_same, pick, random_array, sprinkle
from tests.harness.service import DTYPES

REDUCTIONS = [
    "sum",
    "prod",
    "min",
    "max",
    "mean",
    "var",
    "std",
    "argmin",
    "argmax",
    "count_nonzero",
]
QUIET = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}


@pytest.fixture(scope="module")
def hosts():
    with Hosts(count=2) as running:
        yield running


@pytest.fixture(scope="module", autouse=True)
def cluster(hosts):
    """Each worker is a process on the address of one host, and knows of both daemons."""
    env = {"GPULANE_SERVER": hosts.list, "PYTHONPATH": "client/python"}
    workers = {
        ip: {"cls": distributed.Nanny, "options": {"host": ip, "nthreads": 2, "env": env, **QUIET}}
        for ip in IPS[:2]
    }
    scheduler = {"cls": distributed.Scheduler, "options": {"host": "127.0.0.1", **QUIET}}
    with distributed.SpecCluster(workers, scheduler) as both, distributed.Client(both) as client:
        yield client


@pytest.fixture(scope="module")
def gpu(hosts):
    with gpulane.connect(hosts.list) as client:
        yield client


def uneven(rng, x):
    """With blocks of any lengths, some of them 1 and some 0."""
    cuts = [np.sort(rng.integers(0, n + 1, rng.integers(1, 5))) for n in x.shape]
    sizes = [np.diff([0, *at, n]).tolist() for at, n in zip(cuts, x.shape, strict=True)]
    return da.from_array(x, tuple(map(tuple, sizes)))


def computed(lazy):
    """It turns out as it said that it would."""
    result = np.asarray(lazy.compute())
    # Dask's scheduler can mix up a graph that it is still releasing with one that shares its keys.
    scheduler = distributed.get_client().cluster.scheduler
    eventually(lambda: assert_equal(len(scheduler.tasks), 0))
    assert (result.shape, result.dtype) == (lazy.shape, lazy.dtype)
    return result


@pytest.mark.parametrize("boundary", PADS)
@pytest.mark.parametrize("mode", MODES)
def test_convolve(rng, mode, boundary):
    # Even and odd masks, masks longer than a block, and longer than the array.
    cases = [((200,), (6,), [0]), ((50,), (21,), [0]), ((7,), (30,), [0]), ((1,), (4,), [0])]
    cases += [((40, 33), (5, 4), [0, 1]), ((20, 3, 25), (2, 7), [2, 0]), ((30, 9), (1,), [0])]
    for shape, taps, axes in cases:
        x, mask = (random_array(rng, "float32", each) for each in (shape, taps))
        how = {"boundary": boundary, "axes": axes, "correlate": bool(rng.integers(2))}
        if mode == "valid" and taps[0] > shape[axes[0]]:
            with pytest.raises(ValueError, match="no longer than the array"):
                gd.convolve(x, mask, mode, **how)
            continue
        lazy = gd.convolve(uneven(rng, x), mask, mode, **how)
        expected = reference(x, mask, mode, **how)
        assert_close(computed(lazy), expected, x, mask, (shape, taps))
        last = tuple(slice(-each[-1], None) for each in lazy.chunks)
        assert_close(computed(lazy.blocks[(-1,) * x.ndim]), expected[last], x, mask)


def test_convolve_has_the_daemons_types(gpu):
    for data, mask in itertools.product(DTYPES, repeat=2):
        x, taps = np.ones(4, data), np.ones(2, mask)
        try:
            expected = gpu.convolve(x, taps).dtype
        except ValueError:
            continue
        assert gd.convolve(x, taps).dtype == expected, (data, mask)


def test_blocks_keep_their_places():
    x = da.ones((100, 90), chunks=((10, 55, 35), (70, 20)))
    assert gd.convolve(x, np.ones((5, 4)), boundary="wrap").chunks == x.chunks
    assert gd.scan(x, axis=1).chunks == x.chunks


def numpy_reduce(x, op, axis, skip_nan, ddof):
    wide = x.astype(float) if x.dtype.kind == "f" else x
    if op == "count_nonzero":
        return np.count_nonzero((x != 0) & (x == x) if skip_nan else x, axis)
    with warnings.catch_warnings(action="ignore"):
        extra = {"ddof": ddof} if op in ("var", "std") else {}
        return getattr(np, "nan" * skip_nan + op)(wide, axis, **extra)


@pytest.mark.parametrize("op", REDUCTIONS)
@pytest.mark.parametrize("dtype", ["float32", "float64", "int16", "uint64", "bool"])
def test_reduce(rng, gpu, op, dtype):
    for axis, skip_nan in itertools.product([None, 0, -1], [False, True]):
        # Few values, so that there are ties.
        x = rng.integers(0 if op != "prod" else 1, 3, (9, 23)).astype(dtype)
        if x.dtype.kind == "f" and (skip_nan or axis == 0):
            x = sprinkle(rng, x, [np.nan], 0.1)
        how = {"skip_nan": skip_nan, "ddof": int(op in ("var", "std")), "keepdims": axis == 0}
        result = computed(gd.reduce(uneven(rng, x), op, axis, **how))
        direct = gpu.reduce(x, op, axis, **how)
        assert (result.shape, result.dtype) == (direct.shape, direct.dtype)
        expected = np.reshape(numpy_reduce(x, op, axis, skip_nan, how["ddof"]), result.shape)
        if result.dtype.kind == "f":
            np.testing.assert_allclose(result, expected, rtol=8 * np.finfo(result.dtype).eps)
        else:
            np.testing.assert_array_equal(result, expected)


def test_a_deep_tree_loses_no_digits(rng):
    x = (rng.standard_normal(3000) + 1e4).astype(np.float32)
    blocks, wide = da.from_array(x, 30), x.astype(float)
    for op in ["sum", "mean", "var", "argmax"]:
        assert computed(gd.reduce(blocks, op)) == pytest.approx(getattr(np, op)(wide), rel=1e-7)
    assert_same(computed(gd.scan(blocks)), np.cumsum(wide).astype(np.float32))
    assert_same(computed(gd.top(blocks, 50)[1]), np.argsort(-x, stable=True)[:50])


@pytest.mark.parametrize("op", REDUCTIONS)
def test_reduce_of_little_but_nan_or_of_nothing(gpu, op):
    nan, inf = np.nan, np.inf
    arrays = [[nan, nan, 1, 2], [nan] * 4, [nan, nan, nan, 3], [inf, 1, 2, 3], []]
    for x, skip_nan in itertools.product(map(np.array, arrays), [False, True]):
        how = {"skip_nan": skip_nan, "ddof": int(op in ("var", "std"))}
        lazy = gd.reduce(da.from_array(x, 2), op, **how)
        try:
            expected = gpu.reduce(x, op, **how)
        except ValueError:
            with pytest.raises(gpulane.InvalidArgumentError):
                lazy.compute()
        else:
            np.testing.assert_allclose(computed(lazy), expected, 1e-15, err_msg=str((x, skip_nan)))


@pytest.mark.parametrize("op", ["sum", "prod", "min", "max"])
@pytest.mark.parametrize("dtype", ["float32", "int8", "uint16", "bool"])
def test_scan(rng, gpu, op, dtype):
    ufunc = {"sum": np.add, "prod": np.multiply, "min": np.minimum, "max": np.maximum}[op]
    for axis in [None, 0, -1]:
        x = rng.integers(op == "prod", 3, (6, 11)).astype(dtype)
        if dtype == "float32":
            x[4, 7] = np.nan
        expected = ufunc.accumulate(x.ravel() if axis is None else x, axis or 0)
        assert_same(computed(gd.scan(uneven(rng, x), op, axis)), expected)
        exclusive = gd.scan(uneven(rng, x), op, axis, exclusive=True)
        assert_same(computed(exclusive), gpu.scan(x, op, axis, exclusive=True))


@pytest.mark.parametrize("k", [1, 7, 100])
@pytest.mark.parametrize("descending", [False, True])
def test_top(rng, k, descending):
    for shape, axis in [((60,), 0), ((30, 5), 0), ((4, 40), -1)]:
        x = rng.integers(0, 9, shape).astype(pick(rng, ["float32", "int64"]))
        if x.dtype.kind == "f":
            x = sprinkle(rng, x, [np.nan], 0.1)
        order = np.argsort(-x if descending else x, axis, stable=True)
        first = np.take(order, range(min(k, shape[axis])), axis)
        values, positions = gd.top(uneven(rng, x), k, axis, descending=descending)
        assert_same(computed(positions), first)
        assert_same(computed(values), np.take_along_axis(x, first, axis))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda x: gd.convolve(x, [1], "wide"), "mode is 'wide'"),
        (lambda x: gd.convolve(x, [1], boundary="edge"), "boundary is 'edge'"),
        (lambda x: gd.convolve(x, [[1]], axes=[0, 0]), "the mask has the shape"),
        (lambda x: gd.convolve(x, []), "needs elements"),
        (lambda x: gd.reduce(x, "median"), "op is 'median'"),
        (lambda x: gd.reduce(x[x > 0], "sum"), "compute_chunk_sizes"),
        (lambda x: gd.scan(x, "mean"), "op is 'mean'"),
        (lambda x: gd.scan(x, axis=1), "axis is 1"),
        (lambda x: gd.top(x, 0), "k is 0"),
    ],
)
def test_mistakes_show_before_any_work(call, words):
    with pytest.raises(gpulane.InvalidArgumentError, match=words):
        call(da.ones(9, chunks=4))


def test_each_worker_uses_the_daemon_on_its_host(cluster):
    def calls(daemon):
        return daemon.metric("stage_seconds_count", stage="kernel")

    with contextlib.ExitStack() as stack:
        daemons = [stack.enter_context(Daemon(*CPU, *METRICS, listen=f"{ip}:0")) for ip in IPS[:2]]
        server = ",".join(each.address for each in daemons)
        for blocks, ip in zip([4, 7], IPS, strict=False):
            lazy = gd.convolve(da.ones(10 * blocks, chunks=10), [1, 1], server=server)
            assert cluster.compute(lazy, workers=[ip]).result().sum() == 20 * blocks - 1
        eventually(lambda: assert_equal([calls(each) for each in daemons], [4, 7]))


@pytest.mark.parametrize("dtype", ["int16", "float32"])
@pytest.mark.parametrize(
    "how", [{}, {"bins": 3, "range": (-1, 50)}, {"bins": [-1, 0, 900]}], ids=str
)
def test_histograms(rng, dtype, how):
    x, weights = random_array(rng, dtype, (30, 20)), rng.integers(9, size=(30, 20))
    for given in [None, weights]:
        lazy = gd.histogram(da.from_array(x, (17, 8)), weights=given, **how)
        expected = np.histogram(x, weights=given, **how)
        for actual, whole, planned in zip(da.compute(*lazy), expected, lazy, strict=True):
            assert_same(actual, whole)
            assert (planned.shape, planned.dtype) == (whole.shape, whole.dtype)


@pytest.mark.parametrize("op", ["sum", "mean", "min", "max", "count", "var", "std"])
@pytest.mark.parametrize(
    ("dtype", "skip_nan"), [("int8", False), ("float32", False), ("float64", True)]
)
def test_reductions_by_key(gpu, rng, op, dtype, skip_nan):
    x, keys = random_array(rng, dtype, (20, 18)), rng.integers(40, size=(20, 18))
    x = sprinkle(rng, x, [np.nan], 0.7 if skip_nan else 0.03) if x.dtype.kind == "f" else x
    how = {"skip_nan": skip_nan, "ddof": int(op == "var")}
    # More blocks than one call merges.
    lazy = gd.reduce_by_key(da.from_array(x, (4, 5)), keys, op, **how)
    whole = gpu.reduce_by_key(x, keys, op, **how)
    for actual, expected, planned in zip(da.compute(*lazy), whole, lazy, strict=True):
        rtol = 2 * np.finfo("float32").eps if dtype == "float32" else 1e-12
        np.testing.assert_allclose(actual, expected, rtol, 1e-14, strict=True)
        assert planned.dtype == expected.dtype


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda x: gd.histogram(x, 0), "1 or more"),
        (lambda x: gd.histogram(x, [0, 1], (0, 1)), "range is for a number of bins"),
        (lambda x: gd.histogram(x, weights=[1]), "weights has the shape"),
        (lambda x: gd.reduce_by_key(x, [1]), "keys has the shape"),
        (lambda x: gd.reduce_by_key(x, x, "prod"), "must be one of sum"),
        (lambda x: gd.reduce_by_key(x, x, ddof=1), "ddof is 1"),
        (lambda x: gd.reduce(x, "median"), "must be one of sum"),
    ],
)
def test_groups_that_make_no_sense(make, words):
    with pytest.raises(gpulane.InvalidArgumentError, match=words):
        make(da.ones(4))
