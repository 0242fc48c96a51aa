"""The functions inside Dask's map_overlap, on a cluster of two processes that share a daemon."""

import functools

import dask.array as da
import distributed
import numpy as np
import pytest
import scipy.signal

import gpulane
from gpulane import ndimage, signal
from tests.harness.daemon import CPU, METRICS, Daemon
from tests.harness.data import random_array
from tests.scipy.comparison import assert_close, scipy_of

QUIET = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
TAPS = scipy.signal.firwin(9, 0.3).astype("float32")


@pytest.fixture(scope="module")
def server():
    """The workers know its address. This process, which builds the graphs, has no daemon."""
    with Daemon(*CPU, *METRICS) as daemon, pytest.MonkeyPatch.context() as patch:
        patch.setenv("GPULANE_SERVER", "unix:/nonexistent")
        env = {"GPULANE_SERVER": daemon.address, "PYTHONPATH": "client/python"}
        options = {"host": "127.0.0.1", "nthreads": 2, "env": env, **QUIET}
        workers = {i: {"cls": distributed.Nanny, "options": options} for i in range(2)}
        scheduler = {"cls": distributed.Scheduler, "options": {"host": "127.0.0.1", **QUIET}}
        with distributed.SpecCluster(workers, scheduler) as cluster, distributed.Client(cluster):
            yield daemon


@pytest.mark.parametrize(
    ("function", "dtype", "settings"),
    [
        (ndimage.gaussian_filter, "float32", {"sigma": 1}),
        (ndimage.median_filter, "uint16", {"size": 3}),
        (ndimage.grey_opening, "uint8", {"size": (3, 5, 4)}),
        (ndimage.binary_dilation, "bool", {"iterations": 2}),
        (ndimage.sobel, "int16", {"axis": 1}),
        (signal.fftconvolve, "float32", {"in2": TAPS.reshape(1, 3, 3), "mode": "same"}),
        (signal.medfilt, "float64", {"kernel_size": (1, 3, 5)}),
    ],
    ids=lambda each: getattr(each, "__name__", None),
)
def test_map_overlap(server, rng, function, dtype, settings):
    x = random_array(rng, dtype, (20, 30, 40))
    x = x & (rng.random(x.shape) < 0.02) if dtype == "bool" else x
    blocks, before = da.from_array(x, (10, 15, 14)), server.metric("calls_total")
    of_block = functools.partial(function, **settings)
    result = blocks.map_overlap(of_block, depth=4, boundary="none", meta=np.empty((0,) * 3, dtype))
    assert_close(result.compute(), scipy_of(function)(x, **settings))
    assert server.metric("calls_total") >= before + blocks.npartitions


def test_dask_can_find_the_type_by_a_trial(server, rng):
    x = random_array(rng, "uint8", (30, 40))
    with gpulane.connect(server.address) as gpu:
        gpulane.set_default(gpu)
        of_block = functools.partial(ndimage.laplace, output=np.float32)
        result = da.from_array(x, 16).map_overlap(of_block, 1, "none")
        gpulane.set_default(None)
    assert result.dtype == np.float32
    assert_close(result.compute(), scipy_of(ndimage.laplace)(x, np.float32))
