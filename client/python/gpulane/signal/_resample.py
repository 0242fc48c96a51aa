"""Changes of rate."""

import math
import operator
from typing import Any

import numpy as np

from gpulane._expr.chain import Chain
from gpulane._expr.steps import Mode, Reduction
from gpulane._gpu.device_array import to_host
from gpulane._rpc.arrays import Array, accept
from gpulane._scipy.call import Call, Input
from gpulane._scipy.convolution import weights_for, with_constant
from gpulane._scipy.data import Data, is_inexact, precision_of, promoted
from gpulane._scipy.library import scipy_module
from gpulane._scipy.recipes import remembered
from gpulane.signal._extension import BOUNDARIES, WAYS, extended
from gpulane.signal._recursive import cascade, transfer
from gpulane.signal._zero_phase import cascade_both_ways, transfer_both_ways

# The pad types of resample_poly that extend each signal by a statistic of it.
_LEVELS: dict[str, Reduction] = {
    "mean": "mean",
    "median": "median",
    "minimum": "min",
    "maximum": "max",
}

# SciPy's designs: the zero crossings on each side of a sinc, and a Chebyshev filter's order, its
# ripple in decibels, and the part of the new band that it passes.
_CROSSINGS = 10
_CHEBYSHEV_ORDER, _RIPPLE, _PASSBAND = 8, 0.05, 0.8


@remembered
def upfirdn(
    h: Input,
    x: Input,
    up: int = 1,
    down: int = 1,
    axis: int = -1,
    mode: str = "constant",
    cval: complex = 0,
) -> Any:
    """As `scipy.signal.upfirdn`."""
    call = Call(h, x)
    taps, signal = call.take(h), call.take(x)
    if min(int(up), int(down)) < 1:
        raise ValueError(f"Both up and down must be >= 1, but are {up} and {down}")
    if mode.lower() not in WAYS:
        raise ValueError(f"Unknown mode {mode!r}: it must be one of {', '.join(WAYS)}")
    rates = int(up), int(down)
    return call.give(_resampled(signal, taps, *rates, axis, "full", mode.lower(), cval))


@remembered
def resample_poly(
    x: Input,
    up: int,
    down: int,
    axis: int = 0,
    window: Any = ("kaiser", 5.0),
    padtype: str = "constant",
    cval: complex | None = None,
) -> Any:
    """As `scipy.signal.resample_poly`."""
    for name, rate in (("up", up), ("down", down)):
        if rate != int(rate) or rate < 1:
            raise ValueError(f"{name} must be an integer of 1 or more, not {rate}")
    if padtype not in WAYS and padtype not in _LEVELS:
        raise ValueError(f"padtype must be one of {', '.join([*_LEVELS, *WAYS])}, not {padtype!r}")
    if cval is not None and padtype != "constant":
        raise ValueError(f"cval has no effect when padtype is {padtype!r}")
    call = Call(x)
    signal, common = call.take(x), math.gcd(int(up), int(down))
    up, down = int(up) // common, int(down) // common
    if up == down:
        return call.give(signal)
    taps = Data.of(_low_pass(signal, max(up, down), window) * up)
    if padtype not in _LEVELS:
        return call.give(_resampled(signal, taps, up, down, axis, "same", padtype, cval or 0))
    averaged = padtype in ("mean", "median") and not is_inexact(signal.dtype)
    signal = signal.astype(promoted(signal.dtype, np.float64 if averaged else np.float32))
    level = signal.reduce(_LEVELS[padtype], signal.axis(axis), keepdims=True)
    result = _resampled(signal.like(signal - level), taps, up, down, axis, "same")
    return call.give(result.like(result + level))


@remembered
def decimate(
    x: Input,
    q: int,
    n: int | None = None,
    ftype: Any = "iir",
    axis: int = -1,
    zero_phase: bool = True,
) -> Any:
    """As `scipy.signal.decimate`."""
    call, q, n = Call(x), operator.index(q), None if n is None else operator.index(n)
    if q < 1:
        raise ValueError(f"q must be 1 or more, not {q}")
    signal = call.take(x)
    axis = signal.axis(axis)
    keeps_type = is_inexact(signal.dtype) and signal.dtype.itemsize > 2
    precision = precision_of(signal.dtype) if keeps_type else np.dtype(np.float64)
    mode: Mode = "same" if zero_phase else "causal"
    design = scipy_module("signal")

    if isinstance(ftype, design.dlti):
        roots, system = ftype.to_zpk(), ftype.to_tf()
        if not roots.poles.size:
            taps = Data.of(system.num / system.den)
            return call.give(_resampled(signal, taps, 1, q, axis, mode))
        if np.iscomplex([*roots.poles, roots.gain]).any():
            filtered = _by_transfer(system.num, system.den, signal, axis, zero_phase)
            return call.give(filtered.part(axis, step=q))
        sos = design.zpk2sos(roots.zeros, roots.poles, roots.gain)
    elif ftype == "iir":
        sos = design.cheby1(
            _CHEBYSHEV_ORDER if n is None else n, _RIPPLE, _PASSBAND / q, output="sos"
        )
    elif ftype == "fir":
        taps = design.firwin((2 * _CROSSINGS * q if n is None else n) + 1, 1 / q, window="hamming")
        return call.give(_resampled(signal, Data.of(taps.astype(precision)), 1, q, axis, mode))
    else:
        raise ValueError(f"invalid ftype {ftype!r}: it must be 'iir', 'fir' or a dlti")
    sos, signal = sos.astype(precision), signal.astype(promoted(signal.dtype, precision))
    filtered = cascade_both_ways(sos, signal, axis) if zero_phase else cascade(sos, signal, axis)[0]
    return call.give(filtered.part(axis, step=q))


def _by_transfer(b: Array, a: Array, x: Data, axis: int, zero_phase: bool) -> Data:
    x = x.astype(promoted(x.dtype, b.dtype, a.dtype))
    return transfer_both_ways(b, a, x, axis) if zero_phase else transfer(b, a, x, axis)[0]


def _resampled(
    x: Data,
    taps: Data,
    up: int,
    down: int,
    axis: int,
    mode: Mode,
    way: str = "constant",
    cval: complex = 0,
) -> Data:
    if taps.ndim != 1 or taps.is_empty:
        raise ValueError(f"the filter must be 1-D with non-zero length, but is {taps.shape}")
    axis, count = x.axis(axis), taps.length(0)
    dtype = promoted(x.dtype, taps.dtype, np.float32)
    if way not in BOUNDARIES:
        # As far as the taps reach, and so far that outputs fall where they did.
        unit = down // math.gcd(up, down)
        width = math.ceil(count / up / unit) * unit
        longer, extra = extended(x.astype(dtype), axis, width, way), width * up // down
        return _resampled(longer, taps, up, down, axis, mode).part(axis, extra, -extra)
    weights, boundary = weights_for(dtype, taps, [count]), BOUNDARIES[way]

    def step(source: Chain, constant: float) -> Chain:
        rest: dict[str, Any] = {"boundary": boundary, "constant": constant}
        return source.resample(weights, up, down, axis=axis, mode=mode, **rest)

    def outputs(length: int) -> int:
        at_high_rate = (length - 1) * up + count if mode == "full" else length * up
        return max(-(-at_high_rate // down), 0)

    if cval.imag and dtype.kind != "c":
        raise TypeError("cval cannot be complex when the signal and the filter are real")
    chain = with_constant(step, x, cval if boundary == "zero" else 0)
    return x.like(chain, dtype).resized(chain, axis, outputs)


def _low_pass(x: Data, rate: int, window: Any) -> Array:
    window = to_host(window)
    if isinstance(window, list) or getattr(window, "ndim", 0) > 0:
        return accept(window)
    taps = scipy_module("signal").firwin(2 * _CROSSINGS * rate + 1, 1 / rate, window=window)
    return np.asarray(taps, precision_of(x.dtype))
