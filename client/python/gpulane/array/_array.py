"""The class Array, and how other objects become operands beside one."""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import EllipsisType, ModuleType
from typing import Any, ClassVar, NoReturn, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from gpulane._client import Client, client_of, default_client
from gpulane._expr.chain import Chain
from gpulane._expr.functions import Function
from gpulane._rpc.arrays import Dtype, Shape, format_spec
from gpulane._rpc.errors import InvalidArgumentError
from gpulane._rpc.halves import computed_dtype, is_bfloat16, kind_of
from gpulane._stored import StoredArray
from gpulane.array import _indexing
from gpulane.array._lazy import Lazy, Operand, capture, transform

API_VERSION = "2025.12"
# Programs that were written for these run unchanged.
_EARLIER_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12")

# DLPack's kDLCPU, and the device's number.
_DLPACK_HOST = (1, 0)

Input: TypeAlias = "Array | ArrayLike"
_IndexItem: TypeAlias = "SupportsIndex | slice | EllipsisType | Input | None"
Index: TypeAlias = "_IndexItem | tuple[_IndexItem, ...]"


def _unary(function: Function) -> Callable[[Array], Array]:
    def method(self: Array, /) -> Array:
        return elementwise(function, self)

    return method


def _binary(function: Function, *, reflected: bool = False) -> Callable[[Array, Input], Array]:
    def method(self: Array, other: Input, /) -> Array:
        if not is_operand(other):
            return NotImplemented  # type: ignore[no-any-return]
        return elementwise(function, *((other, self) if reflected else (self, other)))

    return method


def _arithmetic(function: Function) -> tuple[Callable[[Array, Input], Array], ...]:
    """The operator, its reflection, and its form in place."""

    def in_place(self: Array, other: Input, /) -> Array:
        if not is_operand(other):
            return NotImplemented  # type: ignore[no-any-return]
        return overwrite(self, elementwise(function, self, other))

    return _binary(function), _binary(function, reflected=True), in_place


class Array:
    """An array of a client, which is computed when its elements are needed. `asarray` makes one.

    No two arrays share elements: assignment changes the array that it is made to, and no other.
    """

    __slots__ = ("__weakref__", "_lazy")

    # What stands for each of NumPy's functions, and for each method of its ufuncs.
    _numpy_functions: ClassVar[dict[object, Callable[..., Any]]] = {}

    def __init__(self, lazy: Lazy) -> None:
        self._lazy = lazy

    @property
    def dtype(self) -> Dtype:
        return self._lazy.dtype

    @property
    def device(self) -> Client:
        """The client whose daemon computes it."""
        return self._lazy.client

    @property
    def ndim(self) -> int:
        return self._lazy.ndim

    @property
    def shape(self) -> Shape:
        """If a length depends on the data, as that of `x[x > 0]` does, this computes the array."""
        return self._lazy.shape

    @property
    def size(self) -> int:
        return self._lazy.size

    @property
    def T(self) -> Array:
        """With the axes in reverse order."""
        return Array(self._lazy.transpose(range(self.ndim)[::-1]))

    @property
    def mT(self) -> Array:
        """With the last two axes exchanged."""
        if self.ndim < 2:
            raise InvalidArgumentError(f"a matrix has two axes but the array has {self.ndim}")
        *batch, rows, columns = range(self.ndim)
        return Array(self._lazy.transpose([*batch, columns, rows]))

    def to_device(self, device: Client, /, *, stream: None = None) -> Array:
        """An array of another client. The elements travel through this host."""
        if stream is not None:
            raise InvalidArgumentError("gpulane has no streams, so stream must be None")
        if device is self.device:
            return self
        return Array(capture(client_for(device), self._lazy.fetch()))

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        if api_version not in (None, API_VERSION, *_EARLIER_VERSIONS):
            raise InvalidArgumentError(f"api_version is {api_version!r} but ours is {API_VERSION}")
        return sys.modules["gpulane.array"]

    def __getitem__(self, key: Index, /) -> Array:
        return Array(_indexing.read(self._lazy, self._key(key)))

    def __setitem__(self, key: Index, value: Input, /) -> None:
        given = lazy_as(self.dtype, value, client_for(self.device, value))
        self._lazy = _indexing.replace(self._lazy, self._key(key), given)

    def __len__(self) -> int:
        if self.ndim == 0:
            raise TypeError("an array of no axes has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Array]:
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, value: Input, /) -> bool:
        return bool(np.any(self == value))

    __abs__ = _unary("abs")
    __invert__ = _unary("bitwise_invert")
    __neg__ = _unary("negative")
    __pos__ = _unary("positive")

    __add__, __radd__, __iadd__ = _arithmetic("add")
    __sub__, __rsub__, __isub__ = _arithmetic("subtract")
    __mul__, __rmul__, __imul__ = _arithmetic("multiply")
    __truediv__, __rtruediv__, __itruediv__ = _arithmetic("divide")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _arithmetic("floor_divide")
    __mod__, __rmod__, __imod__ = _arithmetic("remainder")
    __pow__, __rpow__, __ipow__ = _arithmetic("pow")
    __and__, __rand__, __iand__ = _arithmetic("bitwise_and")
    __or__, __ror__, __ior__ = _arithmetic("bitwise_or")
    __xor__, __rxor__, __ixor__ = _arithmetic("bitwise_xor")
    __lshift__, __rlshift__, __ilshift__ = _arithmetic("bitwise_left_shift")
    __rshift__, __rrshift__, __irshift__ = _arithmetic("bitwise_right_shift")

    __lt__ = _binary("less")
    __le__ = _binary("less_equal")
    __gt__ = _binary("greater")
    __ge__ = _binary("greater_equal")
    __eq__ = _binary("equal")  # type: ignore[assignment]
    __ne__ = _binary("not_equal")  # type: ignore[assignment]

    def __divmod__(self, other: Input, /) -> tuple[Array, Array]:
        return self // other, self % other

    def __rdivmod__(self, other: Input, /) -> tuple[Array, Array]:
        return elementwise("floor_divide", other, self), elementwise("remainder", other, self)

    def __matmul__(self, other: Input, /) -> NoReturn:
        raise not_offered("matmul")

    __rmatmul__ = __imatmul__ = __matmul__

    def __bool__(self) -> bool:
        if self.size != 1:
            raise ValueError(f"an array of {self.size} elements is neither true nor false")
        return bool(self._lazy.fetch())

    def __int__(self) -> int:
        return int(self._number())

    def __float__(self) -> float:
        return float(self._number())

    def __complex__(self) -> complex:
        return complex(self._number())

    def __index__(self) -> int:
        if self.dtype.kind not in "iu":
            raise TypeError(f"an array of {self.dtype} is no index")
        return int(self)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("the array is on the device, so it has to be copied")
        return np.asarray(self._lazy.fetch(), dtype)

    def __dlpack__(
        self,
        /,
        *,
        stream: None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        """Exports a copy in this host's memory."""
        if copy is False or dl_device not in (None, _DLPACK_HOST):
            raise BufferError("the array can be exported only as a copy on the host")
        # NumPy 1 has no such argument.
        version: dict[str, Any] = {} if max_version is None else {"max_version": max_version}
        return self._lazy.fetch().__dlpack__(stream=stream, **version)

    def __dlpack_device__(self, /) -> tuple[int, int]:
        """Where `__dlpack__` puts it."""
        return _DLPACK_HOST

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **keywords: Any) -> Any:
        if not all(map(is_operand, inputs)):
            return NotImplemented
        name = ufunc.__name__ + ("" if method == "__call__" else f".{method}")
        return self._stand_in((ufunc, method), name)(*inputs, **keywords)

    def __array_function__(
        self,
        function: Callable[..., Any],
        types: Iterable[type],
        arguments: Iterable[Any],
        keywords: Mapping[str, Any],
    ) -> Any:
        if not all(issubclass(each, Array | np.ndarray) for each in types):
            return NotImplemented
        return self._stand_in(function, function.__name__)(*arguments, **keywords)

    def __copy__(self) -> Array:
        return Array(self._lazy)

    def __deepcopy__(self, _: object) -> Array:
        return Array(self._lazy)

    def __reduce__(self) -> NoReturn:
        raise TypeError("an array of a client cannot be pickled; fetch it with numpy.asarray")

    def __repr__(self) -> str:
        elements = np.array2string(self._lazy.fetch(), separator=", ", prefix="Array(")
        shape = f", shape={self.shape}" if self.size == 0 else ""
        return f"Array({elements}{shape}, dtype={self.dtype})"

    def __str__(self) -> str:
        return str(self._lazy.fetch())

    def __format__(self, spec: str) -> str:
        elements = self._lazy.fetch()
        # To NumPy's formats, bfloat16 is text.
        return format(elements.item() if spec and self.ndim == 0 else elements, spec)

    def _number(self) -> Any:
        if self.ndim != 0:
            raise TypeError(f"only an array of no axes is a number, and this has {self.ndim}")
        return self._lazy.fetch().item()

    def _key(self, key: object) -> _indexing.Key:
        return [self._item(each) for each in (key if isinstance(key, tuple) else (key,))]

    def _item(self, item: Any) -> _indexing.Item:
        if item is None or item is ...:
            return item
        if isinstance(item, slice):
            parts = item.start, item.stop, item.step
            return slice(*(each if each is None else operator.index(each) for each in parts))
        if hasattr(item, "__index__") and not isinstance(
            item, bool | np.bool_ | Array | np.ndarray
        ):
            return operator.index(item)
        if is_operand(item):
            index = indices_of(item, client_for(self.device, item))
            if index.dtype.kind in "biu":
                return index
        raise IndexError("an index is an integer, a slice, ..., None, or integers or bools")

    def _stand_in(self, key: object, name: str) -> Callable[..., Any]:
        if key not in self._numpy_functions:
            raise TypeError(
                f"gpulane.array does not offer NumPy's {name}; to compute that on this host, fetch "
                "the array with numpy.asarray"
            )
        return self._numpy_functions[key]


_OPERANDS = Array, int, float, complex, np.ndarray, np.generic, list, tuple, range, Chain


def is_operand(value: object) -> bool:
    return isinstance(value, _OPERANDS) or hasattr(value, "__dlpack__")


def is_number(value: object) -> bool:
    """As in NumPy 2, subclasses such as numpy.float64 are not Python's weak numbers."""
    return type(value) in (bool, int, float, complex)


def client_for(device: Client | None, *operands: object) -> Client:
    """The device if one is named, else that of the operands, and else the default."""
    if device is not None and not isinstance(device, Client):
        raise InvalidArgumentError(f"the device is {device!r} but must be a gpulane.Client")
    for each in operands:
        if isinstance(each, Array) and each.device is not (device := device or each.device):
            raise InvalidArgumentError("the arrays are of two clients; move one with to_device")
    if device is not None:
        return device
    stored = (client_of(each) for each in operands if isinstance(each, StoredArray))
    return next(stored, None) or default_client()


def lazy_of(value: object, client: Client | None = None) -> Lazy:
    """What it has now. Host data goes to the client, or else to the default one."""
    return value._lazy if isinstance(value, Array) else capture(client_for(client, value), value)


def lazy_as(dtype: Dtype | None, value: object, client: Client) -> Lazy:
    """As `lazy_of`, in a type. It is an OverflowError if that cannot hold a Python integer."""
    plain = isinstance(value, int | float | complex | list | tuple | range)
    # ml_dtypes takes no large integers, and rounds twice on the way from float64.
    on_host = np.dtype(np.float64) if dtype is not None and is_bfloat16(dtype) else dtype
    lazy = lazy_of(np.asarray(value, on_host) if plain else value, client)
    return lazy if dtype is None else lazy.astype(dtype)


def lazies_of(*values: object) -> list[Lazy]:
    client = client_for(None, *values)
    return [lazy_of(each, client) for each in values]


def indices_of(value: object, client: Client) -> Lazy:
    # To NumPy an empty list has floats, but not as indices.
    empty = isinstance(value, list | tuple | range) and not value
    return lazy_of(np.empty(0, np.int64) if empty else value, client)


def elementwise(function: Function, *inputs: Any) -> Array:
    client = client_for(None, *inputs)
    operands: list[Operand] = [x if is_number(x) else lazy_of(x, client) for x in inputs]
    for i, each in enumerate(operands):
        # The daemon's integers have 64 bits, but floats can meet larger ones.
        large = isinstance(each, int) and not -(2**63) <= each < 2**64
        if large and any(isinstance(x, Lazy) and kind_of(x.dtype) in "fc" for x in operands):
            operands[i] = float(inputs[i])
    return Array(transform(function, *operands, client=client))


def overwrite(target: Array, result: Array) -> Array:
    """As NumPy's operators in place, it keeps the target's shape and type."""
    old, new = target._lazy, result._lazy
    client_for(None, target, result)
    same_kind = np.can_cast(computed_dtype(new.dtype), computed_dtype(old.dtype), "same_kind")
    if not same_kind or new.shape != old.shape:
        raise (InvalidArgumentError if same_kind else TypeError)(
            f"the result is {format_spec(new.dtype, new.shape)}, which cannot replace "
            f"{format_spec(old.dtype, old.shape)} in place"
        )
    target._lazy = new.astype(old.dtype)
    return target


def not_offered(name: str) -> NotImplementedError:
    return NotImplementedError(
        f"gpulane does not offer {name}, or any linear algebra but vecdot; fetch the arrays with "
        "numpy.asarray"
    )
