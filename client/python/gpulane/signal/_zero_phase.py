"""Filters that run forwards and then backwards."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gpulane._expr.chain import Chain, concatenate
from gpulane._rpc.arrays import Array
from gpulane._scipy.call import Call, Input
from gpulane._scipy.data import Data, in_floats, promoted
from gpulane._scipy.library import scipy_module
from gpulane._scipy.recipes import remembered
from gpulane.signal._extension import PAD_TYPES, extended
from gpulane.signal._recursive import (
    cascade,
    is_one_step,
    order_of,
    polynomials,
    sections,
    signal_of,
    transfer,
)


@remembered
def filtfilt(
    b: ArrayLike,
    a: ArrayLike,
    x: Input,
    axis: int = -1,
    padtype: str | None = "odd",
    padlen: int | None = None,
    method: str = "pad",
    irlen: int | None = None,
) -> Any:
    """As `scipy.signal.filtfilt`."""
    if method not in ("pad", "gust"):
        raise ValueError(f"method must be 'pad' or 'gust', not {method!r}")
    call = Call(x)
    b, a = polynomials(b, a)
    signal, axis = signal_of(call, x, axis)
    signal = signal.astype(promoted(signal.dtype, in_floats(promoted(b.dtype, a.dtype))))
    if method == "gust":
        return call.give(_by_gustafsson(b, a, signal.moved(axis, -1), irlen).moved(-1, axis))
    return call.give(transfer_both_ways(b, a, signal, axis, padtype, padlen))


@remembered
def sosfiltfilt(
    sos: ArrayLike, x: Input, axis: int = -1, padtype: str | None = "odd", padlen: int | None = None
) -> Any:
    """As `scipy.signal.sosfiltfilt`."""
    call, sos = Call(x), sections(sos)
    signal, axis = signal_of(call, x, axis)
    signal = signal.astype(promoted(signal.dtype, in_floats(sos.dtype)))
    return call.give(cascade_both_ways(sos, signal, axis, padtype, padlen))


def transfer_both_ways(
    b: Array, a: Array, x: Data, axis: int, padtype: str | None = "odd", padlen: int | None = None
) -> Data:
    order = order_of(b, a)
    usual = 3 * (order + 1)
    width = _width(x, axis, padtype, usual if padlen is None else padlen)
    if (padtype, width) == ("odd", usual) and is_one_step(order, b, a):
        return x.like(x.iir(b=b.real, a=a.real, axis=axis, zero_phase=True))
    settled = scipy_module("signal").lfilter_zi(b, a) if order else np.empty(0)
    return _both_ways(functools.partial(transfer, b, a), settled, x, axis, padtype, width)


def cascade_both_ways(
    sos: Array, x: Data, axis: int, padtype: str | None = "odd", padlen: int | None = None
) -> Data:
    of_first_order = min(np.sum(sos[:, 2] == 0), np.sum(sos[:, 5] == 0))
    usual = 3 * (2 * len(sos) + 1 - int(of_first_order))
    width = _width(x, axis, padtype, usual if padlen is None else padlen)
    if (padtype, width) == ("odd", usual) and is_one_step(2 * len(sos), sos):
        return x.like(x.iir(sos.real, axis=axis, zero_phase=True))
    settled = scipy_module("signal").sosfilt_zi(sos)
    return _both_ways(functools.partial(cascade, sos), settled, x, axis, padtype, width)


def _width(x: Data, axis: int, padtype: str | None, padlen: int) -> int:
    if padtype is not None and padtype not in PAD_TYPES:
        raise ValueError(f"padtype must be 'even', 'odd', 'constant', or None, not {padtype!r}")
    width, length = 0 if padtype is None else max(padlen, 0), x.shape[axis]
    if length is not None and length <= width:
        raise ValueError(
            f"The length of the input vector x must be greater than padlen, which is {width}."
        )
    return width


def _both_ways(
    run: Callable[[Data, int, Data], tuple[Data, Data | None]],
    settled: Array,
    x: Data,
    axis: int,
    padtype: str | None,
    width: int,
) -> Data:
    """`settled` is the filter's state after ones for ever, and each way starts as if from such."""
    *batch, order = settled.shape
    unit = settled.reshape(*batch, *(order if each == axis else 1 for each in range(x.ndim)))
    shape = (*batch, *x.shape[:axis], order, *x.shape[axis + 1 :])
    if padtype is not None:
        x = extended(x, axis, width, PAD_TYPES[padtype])
    for _ in range(2):
        state = Data(x.part(axis, 0, 1) * unit, promoted(x.dtype, unit.dtype), shape)
        x = run(x, axis, state)[0].part(axis, step=-1)
    return x.part(axis, width, -width or None)


def _by_gustafsson(b: Array, a: Array, x: Data, irlen: int | None) -> Data:
    """Along the last axis, from the states with which the order of the two ways matters least.

    Those are linear in the difference between the two orders from states of zero. So the least
    squares are solved for the filter alone, and the device applies the solution.
    """
    axis, length = x.ndim - 1, x.length(-1)

    def forwards(signal: Data) -> Data:
        return transfer(b, a, signal, axis)[0]

    def backwards(signal: Data) -> Data:
        return forwards(signal.part(axis, step=-1)).part(axis, step=-1)

    result = backwards(forwards(x))
    if not order_of(b, a) or not length:
        return result
    gap = forwards(backwards(x)) - result

    def corrected(part: slice, on_gap: Array, on_result: Array) -> Chain:
        solution = np.linalg.pinv(on_gap, np.finfo(float).eps)
        states = (gap[..., None, part] * solution).sum(-1, keepdims=True)
        return (result[..., part] + (states * on_result.T).sum(-2)).astype(x.dtype)

    reach = length if irlen is None or length <= 2 * irlen else irlen
    once, twice = _responses_to_states(b, a, reach)
    start, end = (twice - once, twice), (once[::-1] - twice[::-1], once[::-1])
    if reach == length:
        return x.like(corrected(slice(None), *map(np.hstack, zip(start, end, strict=True))))
    first, last = corrected(slice(reach), *start), corrected(slice(-reach, None), *end)
    return x.like(concatenate([first, result[..., reach:-reach], last], axis))


def _responses_to_states(b: Array, a: Array, length: int) -> tuple[Array, Array]:
    """A column for each element of the state: its response, and that filtered backwards."""
    order, lfilter = order_of(b, a), scipy_module("signal").lfilter
    once, _ = lfilter(b, a, np.zeros((length, order)), axis=0, zi=np.eye(order))
    return once, lfilter(b, a, once[::-1], axis=0)[::-1]
