"""Resampling, and its reference from the definition."""

import numpy as np

from tests.harness.windows import assert_sums_close, enums, extended, in_double, in_floats, packed

MODES = ["full", "same", "causal"]


def step(taps, mode=None, boundary=None, **fields):
    return {"resample": {"taps": packed(taps)} | enums(mode=mode, boundary=boundary) | fields}


def reference(x, taps, up=1, down=1, axis=-1, mode="full", boundary="zero", constant=0):
    x, taps = np.moveaxis(in_double(x), axis, -1), in_double(taps)
    span = (x.shape[-1] - 1) * up + taps.size if mode == "full" else x.shape[-1] * up
    places = np.arange(0, span, down) + (taps.size - 1) // 2 * (mode == "same")
    newest, phase = np.divmod(places, up)
    reach = taps.size // up + 1
    padded = extended(x, {-1: (reach, reach)}, boundary, constant)
    total = np.zeros((*x.shape[:-1], places.size), np.result_type(x, taps))
    with np.errstate(invalid="ignore"):
        for age in range(reach):
            tap = phase + age * up
            products = taps.take(tap, mode="clip") * padded[..., reach + newest - age]
            total += np.where(tap < taps.size, products, 0)
    return np.moveaxis(total, -1, axis)


def assert_right(actual, x, taps, **how):
    context = x.dtype, x.shape, taps.dtype, taps.size, how
    assert actual.dtype == in_floats(x, taps), context
    assert_sums_close(actual, reference(x, taps, **how), x, taps, how.get("constant", 0), context)


def check(service, x, taps, **how):
    assert_right(service.apply(x, **step(taps, **how)), x, taps, **how)
