"""Recursive filters, and SciPy's answer in float64."""

import numpy as np
import scipy.signal

from tests.harness.windows import assert_norm_close, in_double, in_floats, packed

BOUNDS = {32: 1e-6, 64: 1e-10}


def step(sos=(), b=(), a=(), state=None, **fields):
    numbers = {"sos": np.ravel(sos).tolist(), "b": list(b), "a": list(a)}
    return {"iir": numbers | {"state": packed(state)} | fields}


def lowpass(order, cutoff=0.2, form="sos"):
    """A Butterworth filter, with the cut-off as a share of the rate."""
    design = scipy.signal.butter(order, cutoff, fs=1, output=form)
    return {"sos": design} if form == "sos" else dict(zip("ba", design, strict=True))


def state_shape(x, sos=None, b=None, a=(1,), axis=-1):
    shape = list(x.shape)
    shape[axis] = max(len(b), len(a)) - 1 if sos is None else 2
    return shape if sos is None else [len(sos), *shape]


def reference(x, sos=None, b=None, a=(1,), axis=-1, state=None, zero_phase=False):
    """The result and, but for zero phase, the final state."""
    if sos is None:
        design, once, twice = (b, a), scipy.signal.lfilter, scipy.signal.filtfilt
    else:
        design = [np.divide(sos, np.asarray(sos)[:, 3:4])]
        once, twice = scipy.signal.sosfilt, scipy.signal.sosfiltfilt
    if zero_phase:
        return twice(*design, in_double(x), axis), None
    state = np.zeros(state_shape(x, sos, b, a, axis)) if state is None else state
    return once(*design, in_double(x), axis, in_double(state))


def assert_right(actual, x, **how):
    context = x.dtype, x.shape, how
    assert actual.dtype == in_floats(x), context
    assert_norm_close(actual, reference(x, **how)[0], BOUNDS, context)


def check(service, x, **how):
    assert_right(service.apply(x, **step(**how)), x, **how)
