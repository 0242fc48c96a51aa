"""Fourier transforms, and NumPy's answer in float64."""

import numpy as np

from tests.harness.windows import assert_norm_close, enums, in_double, in_floats

BOUNDS = {32: 2e-6, 64: 1e-14}


def step(norm=None, **fields):
    return {"fft": enums(norm=norm) | fields}


def result_type(x, real):
    """Real or complex, in the precision of the input."""
    precision = np.finfo(in_floats(x)).dtype
    return precision if real else np.result_type(precision, np.complex64)


def reference(x, axes=None, lengths=None, inverse=False, real=False, norm=None):
    transform = getattr(np.fft, "i" * inverse + "r" * real + "fftn")
    return transform(in_double(x), lengths, axes or range(-len(lengths or [0]), 0), norm)


def assert_right(actual, x, **how):
    context = x.dtype, x.shape, how
    assert actual.dtype == result_type(x, how.get("real") and how.get("inverse")), context
    assert_norm_close(actual, reference(x, **how), BOUNDS, context)


def check(service, x, **how):
    assert_right(service.apply(x, **step(**how)), x, **how)
