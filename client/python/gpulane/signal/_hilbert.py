"""The analytic signal."""

import operator
from typing import Any

import numpy as np

from gpulane._expr.chain import sequence, where
from gpulane._scipy.call import Call, Input
from gpulane._scipy.data import Data, in_floats, promoted
from gpulane._scipy.recipes import remembered


@remembered
def hilbert(x: Input, N: int | None = None, axis: int = -1) -> Any:
    """As `scipy.signal.hilbert`."""
    call = Call(x)
    if (signal := call.take(x)).is_complex:
        raise ValueError("x must be real.")
    axis, signal = signal.axis(axis), signal.astype(in_floats(signal.dtype))
    length = signal.length(axis) if N is None else operator.index(N)
    if length <= 0:
        raise ValueError(f"N must be positive, not {length}")
    # Along the last axis, transforms round alike whichever axis was named.
    signal = signal.moved(axis, -1)
    half, frequencies = signal.fft(lengths=length, real=True), sequence(length // 2 + 1)
    has_no_twin = (frequencies == 0) | (2 * frequencies == length)
    # The inverse transform fills in zeros for the negative frequencies.
    analytic = where(has_no_twin, half, 2 * half).fft(lengths=length, inverse=True)
    dtype, shape = promoted(signal.dtype, np.complex64), (*signal.shape[:-1], length)
    return call.give(Data(analytic, dtype, shape).moved(-1, axis))
