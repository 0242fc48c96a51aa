"""A program written for gpulane.dask of 0.1."""

import dask.array as da
import numpy as np
import pytest

import gpulane.dask
from tests.compat.v0_1 import reference as ref
from tests.compat.v0_1.reference import HOLES, A, X, check, convolved, order

MASK = A[:2, :3]

# The function, its input, its other arguments, and its result.
CALLS = [
    ("convolve", X, {"mask": MASK}, convolved(X, MASK)),
    (
        "convolve",
        X,
        {"mask": A[0, :3], "mode": "full", "boundary": "mirror", "axes": 0, "correlate": True},
        convolved(X, A[0, 2::-1], "full", "mirror", [0]),
    ),
    ("convolve", X, {"mask": MASK, "algorithm": "fft"}, convolved(X, MASK)),
    *[("reduce", X, {"op": op, "axis": 1}, getattr(np, op)(X, 1)) for op in ref.REDUCTIONS],
    ("reduce", X.astype("float16"), {"op": "max", "axis": 0}, X.max(0)),
    (
        "reduce",
        HOLES,
        {"op": "var", "keepdims": True, "skip_nan": True, "ddof": 1},
        np.nanvar(HOLES, keepdims=True, ddof=1),
    ),
    ("scan", X.astype("int8"), {}, X.astype("int8").cumsum()),
    ("scan", X, {"op": "max", "axis": 1}, np.maximum.accumulate(X, 1)),
    ("scan", X, {"axis": 0, "exclusive": True}, X.cumsum(0) - X),
    ("top", X, {"k": 3}, (-np.sort(-X)[:, :3], order(X, descending=True)[:, :3])),
    ("top", X, {"k": 2, "axis": 0, "descending": False}, (np.sort(X, 0)[:2], order(X, 0)[:2])),
]


@pytest.mark.parametrize(("name", "x", "arguments", "expected"), CALLS, ids=[c[0] for c in CALLS])
def test_functions(server, name, x, arguments, expected):
    assert name in gpulane.dask.__all__
    lazy = getattr(gpulane.dask, name)(da.from_array(x, (3, 4)), **arguments, server=server.address)
    pairs = zip(lazy, expected, strict=True) if name == "top" else [(lazy, expected)]
    for result, wanted in pairs:
        assert isinstance(result, da.Array)
        assert (result.dtype, result.shape) == (wanted.dtype, wanted.shape)
        check(result.compute(scheduler="synchronous"), wanted)
