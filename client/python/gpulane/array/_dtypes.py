"""The standard's functions about types. A type is NumPy's dtype, of those that the contract has."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from gpulane._client import Client
from gpulane._rpc.arrays import Dtype, dtype_from
from gpulane._rpc.errors import InvalidArgumentError
from gpulane._rpc.halves import is_bfloat16, kind_of
from gpulane.array._array import Array, Input, client_for, is_number, lazy_of
from gpulane.array._lazy import Number, Operand, capture, transform

Kind: TypeAlias = Dtype | str

# In NumPy's letters.
_KINDS = {
    "bool": "b",
    "signed integer": "i",
    "unsigned integer": "u",
    "integral": "iu",
    "real floating": "f",
    "complex floating": "c",
    "numeric": "iufc",
}


@dataclass(frozen=True)
class FloatInfo:
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: Dtype


@dataclass(frozen=True)
class IntegerInfo:
    bits: int
    max: int
    min: int
    dtype: Dtype


def astype(
    x: Input, dtype: DTypeLike, /, *, copy: bool = True, device: Client | None = None
) -> Array:
    """In another type. A float is rounded towards 0 and saturates, and an integer wraps."""
    array = x if isinstance(x, Array) else Array(lazy_of(x, device))
    if copy or dtype_from(dtype) != array.dtype:
        array = Array(lazy_of(array).astype(dtype))
    return array if device is None else array.to_device(device)


def result_type(*arrays_and_dtypes: Array | Number | DTypeLike) -> Dtype:
    """The type in which the daemon would combine them."""
    client = client_for(None, *arrays_and_dtypes)
    numbers: list[Any] = [each for each in arrays_and_dtypes if is_number(each)]
    dtypes = [_dtype_of(each) for each in arrays_and_dtypes if not is_number(each)]
    if not dtypes:
        raise InvalidArgumentError("result_type needs at least one array or type")
    first, *others = (capture(client, np.zeros((), each)) for each in dtypes)
    operands: list[Operand] = [*others, *numbers]
    return functools.reduce(functools.partial(transform, "where", first), operands, first).dtype


def can_cast(from_: Array | DTypeLike, to: DTypeLike, /) -> bool:
    """Whether promotion with `to` gives `to`."""
    try:
        return result_type(from_, to) == dtype_from(to)
    except InvalidArgumentError:
        return False


def finfo(type: Array | DTypeLike, /) -> FloatInfo:
    """Of a complex type, it describes each of the two parts."""
    dtype = _dtype_of(type)
    if is_bfloat16(dtype):
        most = (2 - 2**-7) * 2**127
        return FloatInfo(16, 2**-7, most, -most, 2**-126, dtype)
    info = np.finfo(dtype)
    eps, most, least, normal = map(float, (info.eps, info.max, info.min, info.smallest_normal))
    return FloatInfo(info.bits, eps, most, least, normal, info.dtype)


def iinfo(type: Array | DTypeLike, /) -> IntegerInfo:
    info = np.iinfo(_dtype_of(type))
    return IntegerInfo(info.bits, info.max, info.min, _dtype_of(type))


def isdtype(dtype: Dtype, kind: Kind | tuple[Kind, ...]) -> bool:
    """Whether it is that type, or of a kind such as "integral", or any in a tuple of those."""
    if isinstance(kind, tuple):
        return any(isdtype(dtype, each) for each in kind)
    if not isinstance(kind, str):
        return dtype_from(dtype) == dtype_from(kind)
    if kind not in _KINDS:
        raise InvalidArgumentError(f"kind is {kind!r} but must be one of {', '.join(_KINDS)}")
    return kind_of(dtype_from(dtype)) in _KINDS[kind]


def _dtype_of(given: Any) -> Dtype:
    return dtype_from(given.dtype if isinstance(given, Array | np.ndarray | np.generic) else given)
