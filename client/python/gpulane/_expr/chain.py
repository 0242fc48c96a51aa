"""Chains: computations that are written as method calls, and sent as one request."""

from __future__ import annotations

import numbers
import operator
from collections.abc import Callable, Iterable
from typing import SupportsFloat, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from gpulane._expr import steps
from gpulane._expr.filters import FilterMethods
from gpulane._expr.functions import ElementwiseMethods, Function
from gpulane._expr.graph import GpuInput, HostArray, Result, Step, Value
from gpulane._expr.shapes import (
    Index,
    Integers,
    PadWidths,
    axes_from,
    integers,
    pad_widths,
    slice_items,
)
from gpulane._expr.steps import (
    Boundary,
    Grouped,
    Interpolation,
    Reduction,
    Running,
    Scalar,
    Side,
    choose,
    step,
)
from gpulane._gpu.device_array import converts_to_numpy, tensor_of, to_host
from gpulane._gpu.tensor import TensorLike
from gpulane._rpc.arrays import (
    Array,
    ArrayRef,
    Dtype,
    ShapeLike,
    accept,
    dtype_from,
    encode_dtype,
    shape_from,
)
from gpulane._rpc.errors import InvalidArgumentError
from gpulane._rpc.halves import is_widened, kind_of

Operand: TypeAlias = "Chain | ArrayLike | TensorLike"


def _binary(function: Function, swap: bool = False) -> Callable[[Chain, Operand], Chain]:
    def method(self: Chain, other: Operand, /) -> Chain:
        return _result(steps.transform(function, self._value, [value_of(other)], swap=swap))

    return method


class Chain(ElementwiseMethods["Chain"], FilterMethods["Chain"]):
    """An array that has yet to be computed. `gpulane.chain` starts one.

    Each method and operator gives a new chain and leaves this one as it is, so chains can branch
    and join. Nothing is read or sent until `Client.run` or `Client.put`. The methods that `Client`
    has too are explained there.
    """

    __slots__ = ("_value",)

    # Has NumPy leave `array + chain` to the chain.
    __array_ufunc__ = None

    def __init__(self, value: Value) -> None:
        self._value = value

    def increment(self, by: SupportsFloat = 1) -> Chain:
        return _result(steps.increment(self._value, by))

    def sort(self, axis: int = -1, *, descending: bool = False, top: int | None = None) -> Chain:
        return _result(steps.sort(self._value, None, axis, descending, top), "sorted")

    def argsort(self, axis: int = -1, *, descending: bool = False, top: int | None = None) -> Chain:
        return _result(steps.sort(self._value, None, axis, descending, top), "indices")

    def sort_pairs(
        self, payload: Operand, axis: int = -1, *, descending: bool = False, top: int | None = None
    ) -> tuple[Chain, Chain]:
        both = steps.sort(self._value, value_of(payload), axis, descending, top)
        return _result(both, "sorted"), _result(both, "payload")

    def reduce(
        self,
        op: Reduction,
        axis: Integers | None = None,
        *,
        keepdims: bool = False,
        skip_nan: bool = False,
        ddof: int = 0,
    ) -> Chain:
        axes = axes_from(axis)
        # A daemon of 0.1 knows only the field for one.
        along = {"axis": axes[0]} if axes and len(axes) == 1 else {"axes": axes}
        rest = {**along, "keep_dims": keepdims, "skip_nan": skip_nan, "ddof": ddof}
        return _result(step("reduce", self._value, op=choose("Reduction", "op", op), **rest))

    def dot(
        self,
        other: Operand,
        axis: int | None = None,
        *,
        keepdims: bool = False,
        skip_nan: bool = False,
    ) -> Chain:
        rest = {"axis": axis, "keep_dims": keepdims, "skip_nan": skip_nan}
        op = choose("Reduction", "op", "dot")
        return _result(step("reduce", self._value, [("other", value_of(other))], op=op, **rest))

    def sum(self, axis: Integers | None = None, *, keepdims: bool = False) -> Chain:
        return self.reduce("sum", axis, keepdims=keepdims)

    def min(self, axis: Integers | None = None, *, keepdims: bool = False) -> Chain:
        return self.reduce("min", axis, keepdims=keepdims)

    def max(self, axis: Integers | None = None, *, keepdims: bool = False) -> Chain:
        return self.reduce("max", axis, keepdims=keepdims)

    def mean(self, axis: Integers | None = None, *, keepdims: bool = False) -> Chain:
        return self.reduce("mean", axis, keepdims=keepdims)

    def std(self, axis: Integers | None = None, *, keepdims: bool = False, ddof: int = 0) -> Chain:
        return self.reduce("std", axis, keepdims=keepdims, ddof=ddof)

    def any(self, axis: Integers | None = None, *, keepdims: bool = False) -> Chain:
        return self.reduce("any", axis, keepdims=keepdims)

    def all(self, axis: Integers | None = None, *, keepdims: bool = False) -> Chain:
        return self.reduce("all", axis, keepdims=keepdims)

    def median(
        self, axis: Integers | None = None, *, keepdims: bool = False, skip_nan: bool = False
    ) -> Chain:
        return self.reduce("median", axis, keepdims=keepdims, skip_nan=skip_nan)

    def quantile(
        self,
        q: ArrayLike,
        axis: Integers | None = None,
        *,
        method: Interpolation = "linear",
        keepdims: bool = False,
        skip_nan: bool = False,
    ) -> Chain:
        rest = {"keep_dims": keepdims, "skip_nan": skip_nan}
        return _result(steps.quantile(self._value, to_host(q), axes_from(axis), method, **rest))

    def histogram(
        self,
        bins: int | Operand = 10,
        range: tuple[float, float] | None = None,
        *,
        weights: Operand | None = None,
    ) -> tuple[Chain, Chain]:
        operands = [] if weights is None else [("weights", value_of(weights))]
        low, high = (None, None) if range is None else to_host(range)
        if isinstance(bins, numbers.Integral):
            both = step("histogram", self._value, operands, bins=int(bins), low=low, high=high)
        else:
            operands.append(("edges", value_of(bins)))
            both = step("histogram", self._value, operands, low=low, high=high)
        return _result(both, "counts"), _result(both, "edges")

    def bincount(self, length: int, *, weights: Operand | None = None) -> Chain:
        source = self._value.array if isinstance(self._value, HostArray) else self._value
        if isinstance(source, np.ndarray | GpuInput | ArrayRef) and kind_of(source.dtype) in "fc":
            raise TypeError(f"bincount takes integers, not {source.dtype}; use histogram")
        return self.histogram(length, (-0.5, length - 0.5), weights=weights)[0]

    def reduce_by_key(
        self, keys: Operand, op: Grouped = "sum", *, skip_nan: bool = False, ddof: int = 0
    ) -> tuple[Chain, Chain]:
        rest = {"op": choose("Reduction", "op", op), "skip_nan": skip_nan, "ddof": ddof}
        both = step("reduce_by_key", self._value, [("keys", value_of(keys))], **rest)
        return _result(both, "keys"), _result(both)

    def scan(
        self, op: Running = "sum", axis: int | None = None, *, exclusive: bool = False
    ) -> Chain:
        number = choose("Reduction", "op", op)
        return _result(step("scan", self._value, op=number, axis=axis, exclusive=exclusive))

    def transform(self, function: Function, *operands: Operand) -> Chain:
        return _result(steps.transform(function, self._value, [*map(value_of, operands)]))

    def cast(self, dtype: DTypeLike) -> Chain:
        return _result(steps.transform("cast", self._value, [], dtype=encode_dtype(dtype)))

    def astype(self, dtype: DTypeLike) -> Chain:
        """As `cast`, but a float is rounded towards 0, as by NumPy."""
        return _result(steps.transform("astype", self._value, [], dtype=encode_dtype(dtype)))

    def clip(self, min: Operand | None = None, max: Operand | None = None) -> Chain:
        if min is None:
            return self if max is None else self.transform("minimum", max)
        return self.transform("maximum", min) if max is None else self.transform("clip", min, max)

    def take(self, indices: Operand, axis: int | None = None) -> Chain:
        return _result(step("gather", self._value, [_indices(indices)], axis=axis))

    def take_along_axis(self, indices: Operand, axis: int = -1) -> Chain:
        return _result(step("gather", self._value, [_indices(indices)], axis=axis, along_axis=True))

    def scatter(self, indices: Operand, values: Operand, axis: int | None = None) -> Chain:
        operands = [_indices(indices), ("values", value_of(values))]
        return _result(step("scatter", self._value, operands, axis=axis))

    def searchsorted(self, values: Operand, side: Side = "left") -> Chain:
        if side not in ("left", "right"):
            raise InvalidArgumentError(f"side is {side!r} but must be one of left, right")
        operands = [("values", value_of(values))]
        return _result(step("search", self._value, operands, right=side == "right"))

    def reshape(self, shape: Integers, *more: int) -> Chain:
        return _result(step("reshape", self._value, shape=[*integers(shape), *integers(more)]))

    def transpose(self, axes: Integers | None = None, *more: int) -> Chain:
        order = None if axes is None else [*integers(axes), *integers(more)]
        return _result(step("transpose", self._value, axes=order))

    @property
    def T(self) -> Chain:
        return self.transpose()

    def broadcast_to(self, shape: ShapeLike) -> Chain:
        return _result(step("broadcast", self._value, shape=shape_from(shape)))

    def pad(
        self,
        widths: PadWidths,
        boundary: Boundary = "zero",
        *,
        axes: Integers | None = None,
        constant: float = 0,
    ) -> Chain:
        value = steps.real_number("constant", constant)
        rest = {"widths": pad_widths(widths), "axes": axes_from(axes), "constant": value}
        number = choose("Boundary", "boundary", boundary)
        return _result(step("pad", self._value, boundary=number, **rest))

    def roll(self, shift: Integers, axis: Integers | None = None) -> Chain:
        return _result(step("roll", self._value, shifts=integers(shift), axes=axes_from(axis)))

    def repeat(self, count: int, axis: int | None = None) -> Chain:
        return _result(step("repeat", self._value, count=count, axis=axis))

    def filter(self, condition: Operand) -> Chain:
        return _result(step("filter", self._value, [("condition", value_of(condition))]))

    def argfilter(self, condition: Operand) -> Chain:
        return _result(step("filter", self._value, [("condition", value_of(condition))]), "indices")

    def partition(self, condition: Operand) -> tuple[Chain, Chain]:
        both = step("partition", self._value, [("condition", value_of(condition))])
        return _result(both), _result(both, "count")

    def unique(self) -> Chain:
        return self.unique_counts()[0]

    def unique_counts(self) -> tuple[Chain, Chain]:
        both = step("unique", self._value)
        return _result(both, "values"), _result(both, "counts")

    def unique_all(self, *, equal_nan: bool = True) -> tuple[Chain, Chain, Chain, Chain]:
        found = step("unique", self._value, distinct_nans=not equal_nan)
        return (
            _result(found, "values"),
            _result(found, "indices"),
            _result(found, "inverse"),
            _result(found, "counts"),
        )

    def flip(self, axis: int | None = None) -> Chain:
        return _result(step("reverse", self._value, axis=axis))

    def copy(self) -> Chain:
        return _result(step("copy", self._value))

    def __getitem__(self, index: Index) -> Chain:
        """NumPy's basic indexing: integers, slices, `...` and None."""
        return _result(step("slice", self._value, items=slice_items(index)))

    # Or Python would iterate by indexing, for ever.
    __iter__ = None

    __add__ = _binary("add")
    __radd__ = _binary("add", swap=True)
    __sub__ = _binary("subtract")
    __rsub__ = _binary("subtract", swap=True)
    __mul__ = _binary("multiply")
    __rmul__ = _binary("multiply", swap=True)
    __truediv__ = _binary("divide")
    __rtruediv__ = _binary("divide", swap=True)
    __floordiv__ = _binary("floor_divide")
    __rfloordiv__ = _binary("floor_divide", swap=True)
    __mod__ = _binary("remainder")
    __rmod__ = _binary("remainder", swap=True)
    __pow__ = _binary("pow")
    __rpow__ = _binary("pow", swap=True)
    __and__ = _binary("bitwise_and")
    __rand__ = _binary("bitwise_and", swap=True)
    __or__ = _binary("bitwise_or")
    __ror__ = _binary("bitwise_or", swap=True)
    __xor__ = _binary("bitwise_xor")
    __rxor__ = _binary("bitwise_xor", swap=True)
    __lshift__ = _binary("bitwise_left_shift")
    __rlshift__ = _binary("bitwise_left_shift", swap=True)
    __rshift__ = _binary("bitwise_right_shift")
    __rrshift__ = _binary("bitwise_right_shift", swap=True)
    __lt__ = _binary("less")
    __le__ = _binary("less_equal")
    __gt__ = _binary("greater")
    __ge__ = _binary("greater_equal")
    __eq__ = _binary("equal")  # type: ignore[assignment]
    __ne__ = _binary("not_equal")  # type: ignore[assignment]

    def __divmod__(self, other: Operand, /) -> tuple[Chain, Chain]:
        return self // other, self % other

    def __rdivmod__(self, other: Operand, /) -> tuple[Chain, Chain]:
        return divmod(chain(other), self)

    def __pos__(self) -> Chain:
        return self.transform("positive")

    def __invert__(self) -> Chain:
        return self.transform("bitwise_invert")

    def __neg__(self) -> Chain:
        return self.transform("negate")

    def __abs__(self) -> Chain:
        return self.transform("abs")

    def __bool__(self) -> bool:
        raise TypeError("a chain is neither true nor false until Client.run has computed it")

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        raise TypeError("a chain has no elements until Client.run has computed it")

    def __repr__(self) -> str:
        value = self._value
        last = f"ending in {value.step.operation}" if isinstance(value, Result) else "of no steps"
        return f"<gpulane.Chain {last}>"

    def _step(
        self, operation: str, operands: Iterable[tuple[str, Operand]] = (), /, **settings: object
    ) -> Step:
        values = [(field, value_of(operand)) for field, operand in operands]
        return step(operation, self._value, values, **settings)

    def _chain_of(self, step: Step, result: str = "result") -> Chain:
        return _result(step, result)


def _result(of: Step, name: str = "result") -> Chain:
    return Chain(Result(of, name))


def _indices(indices: Operand) -> tuple[str, Value]:
    # To NumPy an empty list has floats, but not as indices.
    empty = isinstance(indices, list | tuple | range) and not indices
    return "indices", value_of(accept([]).astype("int64") if empty else indices)


def value_of(operand: Operand) -> Value:
    if isinstance(operand, Chain):
        return operand._value
    if (tensor := tensor_of(operand)) is not None:
        return GpuInput(tensor, is_widened(tensor.dtype), converts_to_numpy(operand))
    array = accept(operand)
    # As in NumPy 2, subclasses such as numpy.float64 are not weak.
    return HostArray(array, type(operand) in (int, float, complex), is_widened(array.dtype))


def chain(x: Operand) -> Chain:
    """Starts a chain from an array, which is not copied: it is read each time the chain runs."""
    return x if isinstance(x, Chain) else Chain(value_of(x))


def where(condition: Operand, x: Operand, y: Operand) -> Chain:
    """A chain of `x` where the condition is not 0, and otherwise `y`."""
    return chain(condition).transform("where", x, y)


def concatenate(arrays: Iterable[Operand], axis: int = 0) -> Chain:
    """A chain of the arrays end to end, as `numpy.concatenate`."""
    values = [*map(value_of, arrays)]
    if not values:
        raise InvalidArgumentError("concatenate needs at least one array")
    operands = (("operands", each) for each in values[1:])
    return _result(step("concatenate", values[0], operands, axis=operator.index(axis)))


def full(shape: ShapeLike | Chain, fill_value: Scalar, dtype: DTypeLike | None = None) -> Chain:
    """A chain that starts on the device, as `numpy.full`. Another chain can lend its shape."""
    fill_value = to_host(fill_value)
    if _is_complex(fill_value):
        # The step takes only real numbers.
        value = np.asarray(fill_value, _complex_dtype(dtype, fill_value))
        return where(full(shape, True), value, value)
    like = value_of(shape) if isinstance(shape, Chain) else shape_from(shape)
    return _result(steps.generate(like, dtype, fill=fill_value))


def sequence(
    shape: ShapeLike | Chain, start: Scalar = 0, step: Scalar = 1, dtype: DTypeLike | None = None
) -> Chain:
    """As `full`, but element i in C order is `start + i * step`."""
    start, step = to_host(start), to_host(step)
    if _is_complex(start) or _is_complex(step):
        wanted = _complex_dtype(dtype, start, step)
        return (sequence(shape, dtype=float) * complex(step) + complex(start)).cast(wanted)
    like = value_of(shape) if isinstance(shape, Chain) else shape_from(shape)
    return _result(steps.generate(like, dtype, start=start, step=step))


def _is_complex(number: Scalar) -> bool:
    return isinstance(number, complex | np.ndarray | np.generic) and np.iscomplexobj(number)


def _complex_dtype(like: DTypeLike | None, *numbers: Scalar) -> Dtype:
    dtype = dtype_from(np.result_type(*map(np.asarray, numbers)) if like is None else like)
    if dtype.kind != "c":
        raise TypeError(f"{dtype} cannot hold complex numbers")
    if any(np.asarray(each).ndim for each in numbers):
        raise TypeError("an array has axes, but a single number is needed")
    return dtype
