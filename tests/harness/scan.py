"""The reference for Scan."""

import numpy as np

UFUNCS = {"sum": np.add, "prod": np.multiply, "min": np.minimum, "max": np.maximum}


def step(op="sum", axis=None, exclusive=False):
    return {"scan": {"op": f"REDUCTION_{op.upper()}", "axis": axis, "exclusive": exclusive}}


def identity(op, dtype):
    if op in ["sum", "prod"]:
        return op == "prod"
    if dtype.kind == "f":
        return np.inf if op == "min" else -np.inf
    limits = (False, True) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return limits[op == "min"]


def reference(x, op="sum", axis=None, exclusive=False):
    """Sums and products of floats are left in extended precision."""
    if axis is None:
        x, axis = x.ravel(), 0
    wide = {"f": np.longdouble, "u": np.uint64}.get(x.dtype.kind, np.int64)
    with np.errstate(all="ignore"):
        totals = UFUNCS[op].accumulate(x, axis, wide if op in ["sum", "prod"] else x.dtype)
    if exclusive and x.size:
        totals = np.roll(totals, 1, axis)
        np.moveaxis(totals, axis, 0)[0] = identity(op, x.dtype)
    return totals
