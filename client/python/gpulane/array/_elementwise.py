"""The standard's elementwise functions. Each is the contract's function of its name.

The names are spelled out for type checkers, and a test holds them to the contract's enum.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import TypeVar

from gpulane._expr.functions import ElementwiseMethods, Function
from gpulane.array._array import Array, Input, client_for, elementwise, lazy_of
from gpulane.array._dtypes import iinfo

F = TypeVar("F", bound=Callable[..., Array])


def _named(function: F, name: Function, operands: str) -> F:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"{inspect.getdoc(getattr(ElementwiseMethods, name))}{operands}"
    return function


def _unary(name: Function) -> Callable[[Input], Array]:
    def function(x: Input, /) -> Array:
        return elementwise(name, x)

    return _named(function, name, "")


def _binary(name: Function) -> Callable[[Input, Input], Array]:
    def function(x1: Input, x2: Input, /) -> Array:
        return elementwise(name, x1, x2)

    return _named(function, name, "\n\nHere x is `x1`, and a is `x2`.")


def clip(x: Input, /, min: Input | None = None, max: Input | None = None) -> Array:
    """Each element, or the bound that it is past, in the type of `x`. NaN wins."""
    clipped = given = Array(lazy_of(x, client_for(None, x, min, max)))
    if given.dtype.kind in "iu":
        # The daemon refuses numbers that the type cannot hold, but these bound nothing.
        min = None if isinstance(min, int) and min < iinfo(given).min else min
        max = None if isinstance(max, int) and max > iinfo(given).max else max
    if min is not None:
        clipped = elementwise("maximum", clipped, min)
    if max is not None:
        clipped = elementwise("minimum", clipped, max)
    return Array(lazy_of(clipped).astype(given.dtype))


abs = _unary("abs")
acos = _unary("acos")
acosh = _unary("acosh")
add = _binary("add")
asin = _unary("asin")
asinh = _unary("asinh")
atan = _unary("atan")
atan2 = _binary("atan2")
atanh = _unary("atanh")
bitwise_and = _binary("bitwise_and")
bitwise_invert = _unary("bitwise_invert")
bitwise_left_shift = _binary("bitwise_left_shift")
bitwise_or = _binary("bitwise_or")
bitwise_right_shift = _binary("bitwise_right_shift")
bitwise_xor = _binary("bitwise_xor")
ceil = _unary("ceil")
conj = _unary("conj")
copysign = _binary("copysign")
cos = _unary("cos")
cosh = _unary("cosh")
divide = _binary("divide")
equal = _binary("equal")
exp = _unary("exp")
expm1 = _unary("expm1")
floor = _unary("floor")
floor_divide = _binary("floor_divide")
greater = _binary("greater")
greater_equal = _binary("greater_equal")
hypot = _binary("hypot")
imag = _unary("imag")
isfinite = _unary("isfinite")
isinf = _unary("isinf")
isnan = _unary("isnan")
less = _binary("less")
less_equal = _binary("less_equal")
log = _unary("log")
log10 = _unary("log10")
log1p = _unary("log1p")
log2 = _unary("log2")
logaddexp = _binary("logaddexp")
logical_and = _binary("logical_and")
logical_not = _unary("logical_not")
logical_or = _binary("logical_or")
logical_xor = _binary("logical_xor")
maximum = _binary("maximum")
minimum = _binary("minimum")
multiply = _binary("multiply")
negative = _unary("negative")
nextafter = _binary("nextafter")
not_equal = _binary("not_equal")
positive = _unary("positive")
pow = _binary("pow")
real = _unary("real")
reciprocal = _unary("reciprocal")
remainder = _binary("remainder")
round = _unary("round")
sign = _unary("sign")
signbit = _unary("signbit")
sin = _unary("sin")
sinh = _unary("sinh")
sqrt = _unary("sqrt")
square = _unary("square")
subtract = _binary("subtract")
tan = _unary("tan")
tanh = _unary("tanh")
trunc = _unary("trunc")
