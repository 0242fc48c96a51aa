"""Rank filters, and a reference that sorts each window.

SciPy's own go wrong with NaN, with integers past 2^53 and with windows longer than the data.
"""

import numpy as np

from tests.harness.data import assert_same, widened
from tests.harness.windows import enums, extended

OPS = ["median", "min", "max"]


def step(choice, sizes, footprint=None, boundary=None, **fields):
    """`choice` is a rank or one of OPS."""
    chosen = {"op": f"REDUCTION_{choice.upper()}"} if choice in OPS else {"rank": choice}
    window = {
        "sizes": sizes,
        "footprint": None if footprint is None else footprint.ravel().tolist(),
    }
    return {"rank_filter": chosen | window | enums(boundary=boundary) | fields}


def windows_of(x, sizes, footprint=None, axes=None, boundary="reflect", constant=0, origins=(0,)):
    """Each position's elements, along a new last axis."""
    axes = tuple(axes or range(-x.ndim if len(sizes) == 1 else -len(sizes), 0))
    sizes = np.broadcast_to(sizes, len(axes))
    before = sizes // 2 + origins
    widths = {axis: (before[i], sizes[i] - 1 - before[i]) for i, axis in enumerate(axes)}
    padded = widened(extended(x, widths, boundary, x.dtype.type(constant)))
    boxes = np.lib.stride_tricks.sliding_window_view(padded, sizes, axes)
    return boxes[..., np.ones(sizes, bool) if footprint is None else footprint]


def reference(x, choice, **window):
    windows = windows_of(x, **window)
    if choice in ["min", "max"]:
        return getattr(windows, choice)(-1).astype(x.dtype)
    rank = windows.shape[-1] // 2 if choice == "median" else choice
    return np.partition(windows, rank)[..., rank].astype(x.dtype)


def assert_right(actual, x, **how):
    assert_same(actual, reference(x, **how), (x.dtype, x.shape, how))


def check(service, x, choice, sizes, **window):
    actual = service.apply(x, **step(choice, sizes, **window))
    assert_right(actual, x, choice=choice, sizes=sizes, **window)
