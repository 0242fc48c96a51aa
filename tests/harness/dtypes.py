"""The 16-bit float types and the complex ones. NumPy knows bfloat16 once this is imported."""

import ml_dtypes
import numpy as np

from tests.harness.service import DTYPES

HALVES = ["float16", np.dtype(ml_dtypes.bfloat16).name]
COMPLEX = ["complex64", "complex128"]
EVERY_TYPE = DTYPES + HALVES + COMPLEX


def every_pattern(dtype):
    return np.arange(2**16, dtype=np.uint16).view(dtype)


def ladder(dtype):
    """A half type's values from 0 up, with the power of two at which it overflows for infinity."""
    count = int(np.array(np.inf, dtype).view(np.uint16))
    finite = every_pattern(dtype)[:count].astype(np.float64)
    return np.append(finite, 2 * finite[-1] - finite[-2])


def nearest_half(x, dtype):
    """Rounded once, with ties to even. ml_dtypes rounds wide numbers to float32 first."""
    x, steps = np.asarray(x), ladder(dtype)
    with np.errstate(invalid="ignore"):
        exact = x.astype(np.float32 if x.dtype.name in HALVES else x.dtype).astype(np.longdouble)
        middles = ((steps[:-1] + steps[1:]) / 2).astype(np.longdouble)
        down, up = (np.searchsorted(middles, abs(exact), side) for side in ["left", "right"])
    bits = np.where(down % 2, up, down) + np.isnan(exact) + 0x8000 * np.signbit(exact)
    return np.asarray(bits, np.uint16).view(dtype)


def from_parts(real, imag, dtype=np.clongdouble):
    """Unlike real + 1j * imag, it keeps infinities and the signs of zeros."""
    z = np.empty(np.broadcast(real, imag).shape, dtype)
    z.real, z.imag = real, imag
    return z
