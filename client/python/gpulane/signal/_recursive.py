"""Filters that are given as a transfer function, or as second-order sections."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gpulane._expr.chain import concatenate
from gpulane._gpu.device_array import to_host
from gpulane._rpc.arrays import Array, Dtype, accept
from gpulane._scipy.call import Call, Input
from gpulane._scipy.convolution import DIRECT, convolve
from gpulane._scipy.data import Data, in_floats, is_inexact, promoted
from gpulane._scipy.recipes import remembered

# Of one step, by the contract.
MAX_ORDER = 128


@remembered
def lfilter(b: ArrayLike, a: ArrayLike, x: Input, axis: int = -1, zi: Input | None = None) -> Any:
    """As `scipy.signal.lfilter`."""
    call = Call(x, zi)
    b, a = polynomials(b, a)
    signal, axis = signal_of(call, x, axis)
    state = None if zi is None else _broadcast_state(call.take(zi), signal, axis, order_of(b, a))
    dtype = _result_dtype(signal, state, b, a)
    result, final = transfer(b, a, signal.astype(in_floats(dtype)), axis, state)
    return _give(call, dtype, result, final)


@remembered
def sosfilt(sos: ArrayLike, x: Input, axis: int = -1, zi: Input | None = None) -> Any:
    """As `scipy.signal.sosfilt`."""
    call = Call(x, zi)
    signal, axis = signal_of(call, x, axis)
    sos, state = sections(sos), None if zi is None else call.take(zi)
    expected = (len(sos), *_state_shape(signal, axis, 2))
    if state is not None and state.shape != expected:
        raise ValueError(f"Invalid zi shape: it is {state.shape} but must be {expected}")
    dtype = _result_dtype(signal, state, sos)
    result, final = cascade(sos, signal.astype(in_floats(dtype)), axis, state)
    return _give(call, dtype, result, final)


def signal_of(call: Call, x: Input, axis: int) -> tuple[Data, int]:
    if (signal := call.take(x)).ndim == 0:
        raise ValueError("x must be at least 1-D")
    return signal, signal.axis(axis)


def polynomials(b: ArrayLike, a: ArrayLike) -> tuple[Array, Array]:
    b, a = np.atleast_1d(accept(to_host(b))), np.atleast_1d(accept(to_host(a)))
    for name, each in (("b", b), ("a", a)):
        if each.ndim != 1 or not each.size:
            raise ValueError(f"{name} must be a non-empty 1-D array, but its shape is {each.shape}")
    if not a[0]:
        raise ValueError("a[0] must not be 0")
    return b, a


def sections(sos: ArrayLike) -> Array:
    table = np.atleast_2d(accept(to_host(sos)))
    if table.ndim != 2 or table.shape[1] != 6 or not table.size:
        raise ValueError(f"sos array must be shape (n_sections, 6), not {table.shape}")
    if np.any(table[:, 3] != 1):
        raise ValueError("sos[:, 3] should be all ones")
    return table


def order_of(b: Array, a: Array) -> int:
    return max(len(b), len(a)) - 1


def is_one_step(order: int, *coefficients: Array) -> bool:
    return 0 < order <= MAX_ORDER and not any(each.imag.any() for each in coefficients)


def transfer(
    b: Array, a: Array, x: Data, axis: int, state: Data | None = None
) -> tuple[Data, Data | None]:
    """The filtered signal, which has the type of `x`, and with a state the final one."""
    order = order_of(b, a)
    if is_one_step(order, b, a) and (len(a) > 1 or state is not None):
        return _step(x, state, b=b.real, a=a.real, axis=axis)
    if len(a) - 1 > MAX_ORDER:
        raise NotImplementedError(
            f"gpulane runs recursions up to order {MAX_ORDER}, and a has order {len(a) - 1}; give "
            "the filter to sosfilt in sections"
        )
    # Otherwise the numerator is a convolution, which a recursion in float64 may follow.
    work = promoted(x.dtype, np.float64) if len(a) > 1 else x.dtype
    leading = a[:1].astype(promoted(a.dtype, np.float64))
    b, a = b / leading, a / leading
    if state is None or order == 0:
        driven = convolve(x, Data.of(b), [axis], work, "causal", algorithm=DIRECT)
        return _feedback(a, driven, axis).astype(x.dtype), state
    # The state is what earlier samples add to the first sums, and so is what is left over.
    sums = _convolved(b, order, x, axis, work)
    start = sums.part(axis, 0, order) + state.astype(work)
    sums = sums.like(concatenate([start, sums.part(axis, order)], axis))
    result, final = _feedback(a, sums.part(axis, 0, -order), axis), sums.part(axis, -order)
    if len(a) > 1:
        final = final.like(final - _convolved(a, order, result, axis, work).part(axis, -order))
    return result.astype(x.dtype), state.like(final, work)


def cascade(sos: Array, x: Data, axis: int, state: Data | None = None) -> tuple[Data, Data | None]:
    """As `transfer`, for sections."""
    if is_one_step(2 * len(sos), sos):
        return _step(x, state, sos=sos.real, axis=axis)
    result, finals = x.astype(promoted(x.dtype, np.float64)), []
    for i, section in enumerate(sos):
        its_state = None if state is None else Data(state[i], state.dtype, state.shape[1:])
        result, final = transfer(section[:3], section[3:], result, axis, its_state)
        finals += [] if final is None else [final[None]]
    joined = None if state is None else state.like(concatenate(finals), result.dtype)
    return result.astype(x.dtype), joined


def _step(x: Data, state: Data | None, **settings: Any) -> tuple[Data, Data | None]:
    if state is None:
        return x.like(x.iir(**settings)), None
    result, final = x.iir_with_state(state, **settings)
    return x.like(result), state.like(final, promoted(x.dtype, np.float64))


def _convolved(polynomial: Array, order: int, x: Data, axis: int, dtype: Dtype) -> Data:
    """All the sums, which are `order` more than the samples."""
    taps = np.pad(polynomial, (0, order + 1 - len(polynomial)))
    return convolve(x, Data.of(taps), [axis], dtype, "full", algorithm=DIRECT)


def _feedback(a: Array, x: Data, axis: int) -> Data:
    """Through the filter 1 / a, where a[0] is 1."""
    if len(a) == 1:
        return x
    if not a.imag.any():
        return x.like(x.iir(b=[1], a=a.real, axis=axis))
    for pole in np.roots(a):
        # The daemon's coefficients are real. A pole's conjugate, above and below, makes them so.
        above = convolve(x, Data.of([1, -pole.conjugate()]), [axis], x.dtype, "causal")
        x = x.like(above.iir(b=[1], a=[1, -2 * pole.real, abs(pole) ** 2], axis=axis))
    return x


def _state_shape(x: Data, axis: int, order: int) -> tuple[int | None, ...]:
    return (*x.shape[:axis], order, *x.shape[axis + 1 :])


def _broadcast_state(state: Data, x: Data, axis: int, order: int) -> Data:
    expected = _state_shape(x, axis, order)
    if state.shape == expected:
        return state
    fits = state.ndim == x.ndim and state.shape[axis] == order
    if not fits or any(n not in (1, k) for n, k in zip(state.shape, expected, strict=True)):
        raise ValueError(f"Unexpected shape for zi: expected {expected}, found {state.shape}")
    lengths = [order if each == axis else x.length(each) for each in range(x.ndim)]
    return Data(state.broadcast_to(lengths), state.dtype, lengths)


def _result_dtype(x: Data, state: Data | None, *coefficients: Array) -> Dtype:
    dtype = promoted(*(each.dtype for each in (x, state, *coefficients) if each is not None))
    if not is_inexact(dtype):
        raise NotImplementedError(
            f"input type '{dtype}' not supported: the signal or the filter has to be of floats"
        )
    return dtype


def _give(call: Call, dtype: Dtype, result: Data, final: Data | None) -> Any:
    if final is None:
        return call.give(result.astype(dtype))
    return call.give_all(result.astype(dtype), final.astype(dtype))
