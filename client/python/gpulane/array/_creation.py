"""The standard's functions that make arrays. Their `device` is a client."""

from __future__ import annotations

import math
import operator
from typing import Any, Literal, cast

import numpy as np
from numpy.typing import DTypeLike

from gpulane._client import Client
from gpulane._expr.functions import Function
from gpulane._rpc.arrays import ShapeLike, accept, dtype_from, shape_from
from gpulane._rpc.errors import InvalidArgumentError
from gpulane._stored import StoredArray
from gpulane.array._array import Array, Input, client_for, lazies_of, lazy_as, lazy_of
from gpulane.array._lazy import Lazy, Number, capture, concatenate, sequence, transform

# The daemon gets the numbers of a sequence as doubles.
_EXACT_IN_DOUBLE = 2**53


def asarray(
    obj: object,
    /,
    *,
    dtype: DTypeLike | None = None,
    device: Client | None = None,
    copy: bool | None = None,
) -> Array:
    """An array of what `obj` has now. Later changes to `obj` do not reach it.

    It takes what `numpy.asarray` takes, anything with `__dlpack__` on the host or a GPU, and
    chains and stored arrays, which are computed at once.
    """
    wanted = None if dtype is None else dtype_from(dtype)
    same = isinstance(obj, Array) and device in (None, obj.device)
    if isinstance(obj, Array) and same and (wanted is None or wanted == obj.dtype) and not copy:
        return obj
    if copy is False:
        raise ValueError("this needs a copy, since no array shares its elements with another")
    if isinstance(obj, Array):
        obj = obj.to_device(device or obj.device)
    elif (inner := _first_array(obj)) is not None:
        # NumPy would fetch each of them.
        client = device or inner.device
        rows = [lazy_of(asarray(x, dtype=wanted, device=client)) for x in cast("list[Any]", obj)]
        return Array(concatenate([row.reshape((1, *row.shape)) for row in rows], 0))
    return Array(lazy_as(wanted, obj, client_for(device, obj)))


def from_dlpack(x: object, /, *, device: Client | None = None, copy: bool | None = None) -> Array:
    """As `asarray`, for an object with `__dlpack__`."""
    if not hasattr(x, "__dlpack__"):
        raise AttributeError(f"a {type(x).__name__} has no __dlpack__")
    if copy is False and not (isinstance(x, Array) and device in (None, x.device)):
        raise BufferError("this needs a copy, since the daemon cannot use another's memory")
    return asarray(x, device=device, copy=copy)


def full(
    shape: ShapeLike,
    fill_value: Number | Input,
    *,
    dtype: DTypeLike | None = None,
    device: Client | None = None,
) -> Array:
    """An array with one value everywhere. Only that value is sent."""
    value = asarray(fill_value, dtype=dtype, device=device)
    return Array(lazy_of(value).broadcast_to(shape_from(shape)))


def zeros(
    shape: ShapeLike, *, dtype: DTypeLike | None = None, device: Client | None = None
) -> Array:
    return full(shape, 0.0, dtype=dtype, device=device)


def ones(
    shape: ShapeLike, *, dtype: DTypeLike | None = None, device: Client | None = None
) -> Array:
    return full(shape, 1.0, dtype=dtype, device=device)


def empty(
    shape: ShapeLike, *, dtype: DTypeLike | None = None, device: Client | None = None
) -> Array:
    """The same as `zeros`."""
    return zeros(shape, dtype=dtype, device=device)


def full_like(
    x: Input,
    /,
    fill_value: Number | Input,
    *,
    dtype: DTypeLike | None = None,
    device: Client | None = None,
) -> Array:
    like = x if isinstance(x, Array | StoredArray) else accept(x)
    dtype = like.dtype if dtype is None else dtype
    return full(like.shape, fill_value, dtype=dtype, device=device or client_for(None, x))


def zeros_like(
    x: Input, /, *, dtype: DTypeLike | None = None, device: Client | None = None
) -> Array:
    return full_like(x, 0, dtype=dtype, device=device)


def ones_like(
    x: Input, /, *, dtype: DTypeLike | None = None, device: Client | None = None
) -> Array:
    return full_like(x, 1, dtype=dtype, device=device)


def empty_like(
    x: Input, /, *, dtype: DTypeLike | None = None, device: Client | None = None
) -> Array:
    """The same as `zeros_like`."""
    return zeros_like(x, dtype=dtype, device=device)


def arange(
    start: float,
    /,
    stop: float | None = None,
    step: float = 1,
    *,
    dtype: DTypeLike | None = None,
    device: Client | None = None,
) -> Array:
    """From `start` up to but not including `stop`. With one argument, from 0 up to that."""
    client = client_for(device)
    start, stop, step = map(_real, (0, start, step) if stop is None else (start, stop, step))
    if step == 0:
        raise InvalidArgumentError("step is 0")
    whole = all(isinstance(each, int) for each in (start, stop, step))
    length = max(-int((start - stop) // step) if whole else math.ceil((stop - start) / step), 0)
    wanted = dtype_from((np.int64 if whole else np.float64) if dtype is None else dtype)
    if length == 0:
        return zeros(0, dtype=wanted, device=client)
    if not whole or wanted.kind not in "iu":
        return Array(_spaced(client, length, start, step).astype(wanted))
    limits, last = np.iinfo(wanted), start + (length - 1) * step
    if not limits.min <= min(start, last) <= max(start, last) <= limits.max:
        raise OverflowError(f"{wanted} cannot hold the numbers from {start} to {last}")
    if max(abs(start), abs(step)) < _EXACT_IN_DOUBLE:
        return Array(sequence(client, (length,), start, step, wanted))
    # Arithmetic that wraps is exact for signed numbers too.
    steps = transform("multiply", sequence(client, (length,), dtype=np.uint64), step % 2**64)
    return Array(transform("add", steps, start % 2**64).astype(wanted))


def linspace(
    start: complex,
    stop: complex,
    /,
    num: int,
    *,
    dtype: DTypeLike | None = None,
    device: Client | None = None,
    endpoint: bool = True,
) -> Array:
    """`num` evenly spaced numbers, of which with `endpoint` the last is exactly `stop`."""
    client, [num] = client_for(device), shape_from(operator.index(num))
    gaps = max(num - 1 if endpoint else num, 1)
    first, last = _real_or_complex(start), _real_or_complex(stop)
    points = _between(client, num, first.real, last.real, gaps)
    if isinstance(first, complex) or isinstance(last, complex):
        imaginary = _between(client, num, first.imag, last.imag, gaps)
        points = transform("add", points, transform("multiply", imaginary, 1j))
    if endpoint and num > 1:
        points = points.scatter(capture(client, -1), last)
    return Array(points if dtype is None else points.astype(dtype))


def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    *,
    k: int = 0,
    dtype: DTypeLike | None = None,
    device: Client | None = None,
) -> Array:
    """Ones on the diagonal that is `k` above the main one, and zeros elsewhere."""
    shape = shape_from((n_rows, n_rows if n_cols is None else n_cols))
    diagonal = _compare_with_diagonal("equal", client_for(device), *shape, k=k)
    return Array(diagonal.astype(np.float64 if dtype is None else dtype))


def tril(x: Input, /, *, k: int = 0) -> Array:
    """Each matrix with zeros above the diagonal that is `k` above the main one."""
    return _triangle("less_equal", lazy_of(x), k)


def triu(x: Input, /, *, k: int = 0) -> Array:
    """Each matrix with zeros below the diagonal that is `k` above the main one."""
    return _triangle("greater_equal", lazy_of(x), k)


def meshgrid(*arrays: Input, indexing: Literal["xy", "ij"] = "xy") -> tuple[Array, ...]:
    """For each vector, its coordinate at every point of the grid that they span."""
    if indexing not in ("xy", "ij"):
        raise InvalidArgumentError(f"indexing is {indexing!r} but must be one of xy, ij")
    vectors = lazies_of(*arrays) if arrays else []
    axes = list(range(len(vectors)))
    if indexing == "xy":
        axes[:2] = axes[:2][::-1]
    shape = tuple(vectors[axis].size for axis in axes)
    return tuple(
        Array(vector.reshape((vector.size, *[1] * (len(axes) - axis - 1))).broadcast_to(shape))
        for vector, axis in zip(vectors, axes, strict=True)
    )


def _first_array(nested: object) -> Array | None:
    """The first element of nested lists, if that is an array."""
    while isinstance(nested, list | tuple) and nested:
        nested = nested[0]
    return nested if isinstance(nested, Array) else None


def _real(number: Any) -> float:
    """One of Python's, and an integer if it was one."""
    try:
        return operator.index(number)
    except TypeError:
        return float(number)


def _real_or_complex(number: Any) -> complex:
    """One of Python's."""
    kind = getattr(getattr(number, "dtype", None), "kind", None)
    return complex(number) if isinstance(number, complex) or kind == "c" else float(number)


def _between(client: Client, length: int, start: float, stop: float, gaps: int) -> Lazy:
    if math.isinf(stop - start):
        halves = _spaced(client, length, start / 2, (stop / 2 - start / 2) / gaps)
        return transform("multiply", halves, 2.0)
    return _spaced(client, length, start, (stop - start) / gaps)


def _spaced(client: Client, length: int, start: float, step: float) -> Lazy:
    return sequence(client, (length,), float(start), float(step), np.float64)


def _compare_with_diagonal(
    function: Function, client: Client, rows: int, columns: int, *, k: int
) -> Lazy:
    first = min(max(operator.index(k), -rows), columns)
    return transform(function, sequence(client, (columns,)), sequence(client, (rows, 1), first))


def _triangle(function: Function, x: Lazy, k: int) -> Array:
    if x.ndim < 2:
        raise InvalidArgumentError(f"a matrix has two axes but the array has {x.ndim}")
    inside = _compare_with_diagonal(function, x.client, *x.shape[-2:], k=k)
    return Array(transform("where", inside, x, capture(x.client, np.zeros((), x.dtype))))
