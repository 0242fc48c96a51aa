"""NumPy's arrays as the daemon has them: of the contract's types, little-endian, in C order."""

import functools
import math
import operator
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpulane._rpc.contract import Message, choices
from gpulane._rpc.errors import InvalidArgumentError, malformed
from gpulane._rpc.halves import BFLOAT16, bfloat16, is_bfloat16

Array: TypeAlias = NDArray[Any]
Bytes: TypeAlias = NDArray[np.uint8]
Dtype: TypeAlias = np.dtype[Any]
Shape: TypeAlias = tuple[int, ...]
ShapeLike: TypeAlias = SupportsIndex | Iterable[SupportsIndex]

MIB = 1 << 20
CHUNK_BYTES = 2 * MIB

# The values of the enum Dtype have NumPy's names.
_NUMBERS = choices("Dtype")
NUMPY_DTYPES = {name: np.dtype("<" + np.dtype(name).char) for name in _NUMBERS if name != BFLOAT16}
_BY_NUMBER = {_NUMBERS[name]: dtype for name, dtype in NUMPY_DTYPES.items()}
_BY_LAYOUT = {(dtype.kind, dtype.itemsize): number for number, dtype in _BY_NUMBER.items()}


@dataclass(eq=False)
class ArrayRef:
    """A stored array, as a request names it."""

    handle: str = field(repr=False)
    dtype: Dtype
    shape: Shape

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


def encode_dtype(like: DTypeLike) -> int:
    dtype = bfloat16() if isinstance(like, str) and like == BFLOAT16 else np.dtype(like)
    if is_bfloat16(dtype):
        return _NUMBERS[BFLOAT16]
    number = _BY_LAYOUT.get((dtype.kind, dtype.itemsize))
    if number is None:
        name = "structured" if dtype.names else "string" if dtype.kind in "SUT" else dtype.name
        raise TypeError(f"gpulane has no {name} arrays, only {', '.join(_NUMBERS)}")
    return number


def decode_dtype(number: int) -> Dtype:
    if number in _BY_NUMBER:
        return _BY_NUMBER[number]
    if number == _NUMBERS[BFLOAT16]:
        return bfloat16()
    raise malformed()


def dtype_from(like: DTypeLike) -> Dtype:
    """The contract's type of that name, or with those elements in any byte order."""
    return sent_dtype(like) if isinstance(like, np.dtype) else decode_dtype(encode_dtype(like))


@functools.lru_cache(maxsize=256)
def sent_dtype(dtype: Dtype) -> Dtype:
    """The type in which an array of this one travels."""
    return decode_dtype(encode_dtype(dtype))


def accept(value: object) -> Array:
    """An array that can be sent. One that is an array already is not copied."""
    if isinstance(value, np.ma.MaskedArray):
        raise TypeError("gpulane has no masked arrays; use filled() or compressed() first")
    if isinstance(value, int) and not -(2**63) <= value < 2**64:
        raise InvalidArgumentError("an integer has more than 64 bits; give it as a float")
    array = _from_dlpack(value) if _has_only_dlpack(value) else np.asarray(value)
    sent_dtype(array.dtype)
    return array


def _has_only_dlpack(value: object) -> bool:
    return not hasattr(value, "__array__") and hasattr(value, "__dlpack__")


def _from_dlpack(value: Any) -> Array:
    try:
        return np.from_dlpack(value)
    except (BufferError, RuntimeError) as error:
        raise TypeError(
            f"cannot read a {type(value).__name__} through DLPack, which needs it in this host's "
            f"memory and of a type that NumPy has: {error}"
        ) from error


def packed(array: Array) -> Array:
    """The array as it travels, which is a copy only if it has to be."""
    return np.asarray(array, sent_dtype(array.dtype), order="C")


def bytes_of(array: Array) -> Bytes:
    """A view of a packed array."""
    return array.reshape(-1).view(np.uint8)


def chunks_of(data: Bytes) -> Iterator[memoryview]:
    for start in range(0, data.size, CHUNK_BYTES):
        yield data[start : start + CHUNK_BYTES].data


def address_of(array: Array) -> int:
    return int(array.__array_interface__["data"][0])


def array_fields(array: Array) -> dict[str, object]:
    """The fields of an Array message, but for the elements."""
    return {"dtype": encode_dtype(array.dtype), "shape": array.shape}


def spec_of(described: Message) -> tuple[Dtype, Shape]:
    return decode_dtype(described.dtype), tuple(described.shape)


def format_spec(dtype: Dtype, shape: Iterable[object]) -> str:
    """As the daemon's messages do: float32[3, 4]."""
    return f"{dtype}[{', '.join(map(str, shape))}]"


def shape_from(like: ShapeLike) -> Shape:
    many = isinstance(like, Iterable) and getattr(like, "ndim", 1) > 0
    shape = tuple(map(operator.index, like if many else [like]))  # type: ignore[arg-type]
    if any(length < 0 for length in shape):
        raise InvalidArgumentError(f"the shape {shape} has a negative length")
    return shape


class Filler:
    """Fills some memory with bytes as they arrive."""

    def __init__(self, memory: Bytes) -> None:
        self._unfilled = memory

    def append(self, data: bytes | memoryview) -> None:
        if len(data) > self._unfilled.size:
            raise malformed()
        self._unfilled[: len(data)] = np.frombuffer(data, np.uint8)
        self._unfilled = self._unfilled[len(data) :]

    def finish(self) -> None:
        if self._unfilled.size:
            raise malformed()
