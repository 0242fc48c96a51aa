"""Turns the arguments of the operations into steps."""

import functools
import numbers
from collections.abc import Iterable, Sequence
from typing import Literal, SupportsFloat, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from gpulane._expr.functions import Function
from gpulane._expr.graph import HostArray, Step, Value
from gpulane._rpc.arrays import Shape, encode_dtype
from gpulane._rpc.contract import choices, message
from gpulane._rpc.errors import InvalidArgumentError

Scalar: TypeAlias = SupportsFloat | complex
Mode: TypeAlias = Literal["same", "full", "valid", "causal"]
Boundary: TypeAlias = Literal["zero", "nearest", "reflect", "mirror", "wrap"]
Norm: TypeAlias = Literal["backward", "ortho", "forward"]
Detrend: TypeAlias = Literal["none", "constant", "linear"]
Side: TypeAlias = Literal["left", "right"]
Running: TypeAlias = Literal["sum", "prod", "min", "max"]
Reduction: TypeAlias = Literal[
    Running,
    "mean",
    "var",
    "std",
    "argmin",
    "argmax",
    "count_nonzero",
    "any",
    "all",
    "median",
    "count",
]
Grouped: TypeAlias = Literal["sum", "mean", "min", "max", "count", "var", "std"]
Interpolation: TypeAlias = Literal["linear", "lower", "higher", "nearest", "midpoint"]


def choose(enum: str, argument: str, name: str) -> int:
    known = choices(enum)
    if not isinstance(name, str) or name not in known:
        raise InvalidArgumentError(f"{argument} is {name!r} but must be one of {', '.join(known)}")
    return known[name]


def step(
    operation: str,
    source: Value | None,
    operands: Iterable[tuple[str, Value]] = (),
    /,
    **settings: object,
) -> Step:
    for name, value in settings.items():
        if isinstance(value, np.generic):
            settings[name] = value.item()
    encoded = message(operation.title().replace("_", ""), **settings).SerializeToString()
    return Step(operation, encoded, source, tuple(operands))


def increment(source: Value, by: SupportsFloat) -> Step:
    number = real_number("by", by)
    if isinstance(number, int):
        return step("increment", source, by_integer=str(int(number)))
    return step("increment", source, by=number)


def sort(
    source: Value, payload: Value | None, axis: int, descending: bool, top: int | None
) -> Step:
    if axis is None:
        # To NumPy that means all elements, and to the daemon the last axis.
        raise InvalidArgumentError("a sort runs along one axis; flatten the array first")
    operands = [] if payload is None else [("payload", payload)]
    return step("sort", source, operands, axis=axis, descending=descending, top=top)


def transform(
    function: Function | Literal["astype", "cast"],
    source: Value,
    operands: Sequence[Value],
    *,
    swap: bool = False,
    dtype: int | None = None,
) -> Step:
    settings = _transform_settings(choose("Function", "function", function), swap, dtype)
    return Step("transform", settings, source, tuple([("operands", each) for each in operands]))


@functools.cache
def _transform_settings(function: int, swap: bool, dtype: int | None) -> bytes:
    return step("transform", None, function=function, swap=swap, dtype=dtype).settings


def quantile(
    source: Value, q: ArrayLike, axes: list[int] | None, method: Interpolation, **settings: object
) -> Step:
    fractions = np.asarray(q)
    if fractions.ndim > 1 or fractions.dtype.kind not in "fiu":
        raise InvalidArgumentError("q must be a number, or a list of them")
    settings["quantiles" if fractions.ndim else "quantile"] = fractions.tolist()
    return step(
        "quantile", source, axes=axes, method=choose("Interpolation", "method", method), **settings
    )


def generate(like: Shape | Value, dtype: DTypeLike | None, **pattern: Scalar) -> Step:
    """The pattern is `fill`, or `start` and `step`."""
    values = {name: real_number(name, value) for name, value in pattern.items()}
    # The daemon gets only doubles, and would take 1.0 for an integer.
    chosen = np.result_type(*map(np.asarray, pattern.values())) if dtype is None else dtype
    doubles = {name: float(value) for name, value in values.items()}
    settings = doubles if "fill" in doubles else {"sequence": doubles}
    if not isinstance(like, tuple):
        return step("generate", like, dtype=encode_dtype(chosen), **settings)
    # With no axes in its shape, the step takes that of its input.
    source = None if like else HostArray(np.zeros((), np.uint8))
    return step("generate", source, shape=like, dtype=encode_dtype(chosen), **settings)


def real_number(argument: str, value: object) -> int | float:
    # NumPy's, or a tensor.
    if getattr(value, "ndim", None) == 0 and hasattr(value, "item"):
        value = value.item()
    if not isinstance(value, numbers.Real):
        raise TypeError(f"{argument} is a {type(value).__name__} but must be a real number")
    return value if isinstance(value, int) else float(value)
