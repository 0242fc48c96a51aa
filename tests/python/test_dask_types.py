"""gpulane.dask on complex numbers and 16-bit floats, against the client on the whole array."""

import dask
import dask.array as da
import numpy as np
import pytest
from ml_dtypes import bfloat16

import gpulane
import gpulane.dask as gd
from gpulane.dask import _blocks

HALVES = [np.dtype(np.float16), np.dtype(bfloat16)]
COMPLEX = [np.dtype(np.complex64), np.dtype(np.complex128)]
TOTALS = ["sum", "prod", "mean", "var", "std", "count_nonzero"]
CHUNKS = ((1, 6, 5), (4, 3))


@pytest.fixture(autouse=True)
def in_this_thread(daemon, no_settings_from_outside, monkeypatch):
    monkeypatch.setenv("GPULANE_SERVER", daemon.address)
    monkeypatch.setattr(_blocks, "_clients", clients := {})
    with dask.config.set(scheduler="synchronous"):
        yield
    for client in clients.values():
        client.close()


@pytest.fixture
def x(rng, dtype):
    real, imag = rng.uniform(0.5, 1.5, (2, 12, 7))
    return (real + 1j * (imag - 1) if dtype.kind == "c" else real).astype(dtype)


def check(lazy, expected):
    if isinstance(lazy, tuple):
        for pair in zip(lazy, expected, strict=True):
            check(*pair)
        return
    result = np.asarray(lazy.compute())
    assert (lazy.dtype, result.dtype, result.shape) == (expected.dtype,) * 2 + (expected.shape,)
    close = 1e-12 if result.dtype in (np.float64, np.complex128) else 1e-5
    np.testing.assert_allclose(result.astype(complex), expected.astype(complex), close)


def cases(ordered, unordered):
    pairs = [(dtype, op) for dtype in HALVES for op in ordered]
    pairs += [(dtype, op) for dtype in HALVES + COMPLEX for op in unordered]
    return pytest.mark.parametrize(("dtype", "op"), pairs, ids=str)


@cases(["min", "max", "argmin", "argmax"], TOTALS)
@pytest.mark.parametrize("skip_nan", [False, True])
def test_reduce(gpu, x, op, skip_nan):
    x[2, 3] = np.nan if skip_nan else 1
    for axis, chunks in [(None, CHUNKS), (0, CHUNKS), (1, (5, -1))]:
        lazy = gd.reduce(da.from_array(x, chunks), op, axis, skip_nan=skip_nan)
        check(lazy, gpu.reduce(x, op, axis, skip_nan=skip_nan))


@cases(["min", "max"], ["sum", "prod"])
def test_scan(gpu, x, op):
    for axis, exclusive in [(0, False), (1, True), (None, False)]:
        lazy = gd.scan(da.from_array(x, CHUNKS), op, axis, exclusive=exclusive)
        check(lazy, gpu.scan(x, op, axis, exclusive=exclusive))


@cases(["min", "max"], ["sum", "mean", "count", "var", "std"])
def test_reduce_by_key(gpu, rng, x, op):
    keys = rng.integers(0, 4, x.shape).astype(x.dtype if x.dtype in HALVES else int)
    check(gd.reduce_by_key(da.from_array(x, CHUNKS), keys, op), gpu.reduce_by_key(x, keys, op))


@pytest.mark.parametrize("dtype", HALVES + COMPLEX, ids=str)
def test_weights(gpu, rng, x):
    data = rng.random(x.shape)
    lazy = gd.histogram(da.from_array(data, CHUNKS), 3, weights=x)
    check(lazy, gpu.histogram(data, 3, weights=x))


@pytest.mark.parametrize("dtype", HALVES, ids=str)
def test_the_other_functions_of_halves(gpu, x):
    lazy, edges = da.from_array(x, CHUNKS), np.array([0.5, 0.75, 1.25], x.dtype)
    first = {"axis": 0, "descending": True, "top": 3}
    check(gd.top(lazy, 3, 0), (gpu.sort(x, **first), gpu.argsort(x, **first)))
    for bins in [5, edges]:
        check(gd.histogram(lazy, bins), gpu.histogram(x, bins))
    for mask in [edges, np.int8([1, 2]), [1, 2]]:
        for boundary in ["zero", "wrap"]:
            check(
                gd.convolve(lazy, mask, boundary=boundary), gpu.convolve(x, mask, boundary=boundary)
            )


def test_float16_blocks_travel_in_16_bits():
    x = np.ones(50_000, np.float16)
    assert gd.reduce(x, "max").compute() == 1
    assert _blocks.worker_client(None).last_report.timing.bytes_in == x.nbytes


def test_complex_numbers_have_no_order():
    z = np.complex64([1, 2])
    for wrong in [
        lambda: gd.reduce(z, "argmax"),
        lambda: gd.scan(z, "min"),
        lambda: gd.top(z, 1),
        lambda: gd.histogram(z),
        lambda: gd.reduce_by_key(z, [0, 1], "max"),
    ]:
        with pytest.raises(gpulane.InvalidArgumentError, match="complex64 has none"):
            wrong()
