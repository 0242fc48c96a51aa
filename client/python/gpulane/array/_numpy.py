"""What NumPy's functions and ufuncs do when they are given an Array: the same, on the device.

Each stand-in has NumPy's signature, less what the daemon cannot do. So an argument that would be
ignored is a TypeError, as is a function that has no stand-in.
"""

from __future__ import annotations

import copy
import functools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, cast, get_args

import numpy as np
from numpy.typing import DTypeLike

from gpulane._expr.chain import Chain
from gpulane._expr.functions import Function
from gpulane._expr.steps import Interpolation, Norm, Running, Side
from gpulane._rpc.halves import kind_of
from gpulane.array import _creation, _dtypes, _linear_algebra, _manipulation, _searching, fft
from gpulane.array import _statistics as statistics
from gpulane.array._array import Array, Input, client_for, elementwise, lazy_of, overwrite
from gpulane.array._axes import Axes
from gpulane.array._elementwise import clip
from gpulane.array._lazy import apply, apply_all

_StandIn = Callable[..., Any]

# The ufuncs that NumPy 1 has only under names of its own.
_UFUNC_NAMES = {
    **{name: f"arc{name[1:]}" for name in get_args(Function) if name[:3] in ("aco", "asi", "ata")},
    "bitwise_invert": "invert",
    "bitwise_left_shift": "left_shift",
    "bitwise_right_shift": "right_shift",
    "pow": "power",
    "round": "rint",
}

# The ufuncs whose methods `reduce` and `accumulate` the daemon has.
_RUNNING: dict[np.ufunc, Running] = {
    np.add: "sum",
    np.multiply: "prod",
    np.minimum: "min",
    np.maximum: "max",
}


def register() -> None:
    Array._numpy_functions.update(_ufuncs())
    for name, stand_in in _functions().items():
        # NumPy 1 lacks some.
        if hasattr(np, name):
            Array._numpy_functions[getattr(np, name)] = _with_out(name, stand_in)
    for name, stand_in in _fft_functions().items():
        Array._numpy_functions[getattr(np.fft, name)] = _with_out(f"fft.{name}", stand_in)


def _ufuncs() -> Iterator[tuple[object, _StandIn]]:
    called: dict[object, _StandIn] = {
        getattr(np, _UFUNC_NAMES.get(name, name), None): functools.partial(elementwise, name)
        for name in get_args(Function)
    }
    called[np.divmod] = lambda a, b: (
        elementwise("floor_divide", a, b),
        elementwise("remainder", a, b),
    )
    called[np.reciprocal] = _reciprocal
    called[np.matmul] = _linear_algebra.matmul
    called[getattr(np, "vecdot", None)] = _linear_algebra.vecdot
    for ufunc, stand_in in called.items():
        if isinstance(ufunc, np.ufunc):
            yield (ufunc, "__call__"), _with_out(ufunc.__name__, stand_in)
    reductions: dict[np.ufunc, str] = {**_RUNNING, np.logical_and: "all", np.logical_or: "any"}
    for ufunc, name in reductions.items():
        reduce = functools.partial(getattr(statistics, name), axis=0)
        yield (ufunc, "reduce"), _with_out(f"{ufunc.__name__}.reduce", reduce)
    for ufunc, op in _RUNNING.items():
        scan = functools.partial(_scan(op), axis=0)
        yield (ufunc, "accumulate"), _with_out(f"{ufunc.__name__}.accumulate", scan)


def _round(a: Array, decimals: int = 0) -> Array:
    if decimals != 0:
        raise TypeError("on the device, round takes no decimals; scale the array instead")
    return elementwise("round", a)


def _functions() -> dict[str, _StandIn]:
    plain = ["min", "max", "argmin", "argmax", "all", "any", "count_nonzero"]
    return {
        **{name: _positional(getattr(statistics, name), "axis") for name in plain},
        "amin": _positional(statistics.min, "axis"),
        "amax": _positional(statistics.max, "axis"),
        "sum": _positional(statistics.sum, "axis", "dtype"),
        "prod": _positional(statistics.prod, "axis", "dtype"),
        "mean": _mean,
        "var": _spread(statistics.var),
        "std": _spread(statistics.std),
        "median": _median(skip_nan=False),
        "nanmedian": _median(skip_nan=True),
        "quantile": _quantile(1, skip_nan=False),
        "nanquantile": _quantile(1, skip_nan=True),
        "percentile": _quantile(100, skip_nan=False),
        "nanpercentile": _quantile(100, skip_nan=True),
        "histogram": _histogram,
        "cumsum": _scan("sum"),
        "cumprod": _scan("prod"),
        "cumulative_sum": statistics.cumulative_sum,
        "cumulative_prod": statistics.cumulative_prod,
        "diff": _positional(statistics.diff, "n", "axis", "prepend", "append"),
        "sort": _sorting(_searching.sort),
        "argsort": _sorting(_searching.argsort),
        "searchsorted": _searchsorted,
        "nonzero": _searching.nonzero,
        "flatnonzero": lambda a: Array(lazy_of(a).nonzero_positions()),
        "where": lambda a, *rest: _searching.where(a, *rest) if rest else _searching.nonzero(a),
        "isin": _searching.isin,
        "unique": _unique,
        "unique_all": _searching.unique_all,
        "unique_counts": _searching.unique_counts,
        "unique_inverse": _searching.unique_inverse,
        "unique_values": _searching.unique_values,
        "clip": _clip,
        "round": _round,
        "real": lambda val: elementwise("real", val),
        "imag": lambda val: elementwise("imag", val),
        "isclose": _isclose,
        "allclose": lambda *given, **named: bool(statistics.all(_isclose(*given, **named))),
        "array_equal": _array_equal,
        "shape": lambda a: a.shape,
        "ndim": lambda a: a.ndim,
        "size": lambda a, axis=None: a.size if axis is None else a.shape[axis],
        "result_type": _dtypes.result_type,
        "astype": _dtypes.astype,
        "copy": copy.copy,
        "reshape": _manipulation.reshape,
        "ravel": lambda a: Array(lazy_of(a).flatten()),
        "transpose": lambda a, axes=None: a.T if axes is None else _permuted(a, axes),
        "matrix_transpose": _linear_algebra.matrix_transpose,
        "moveaxis": lambda a, source, destination: _manipulation.moveaxis(a, source, destination),
        "swapaxes": _swapaxes,
        "expand_dims": _manipulation.expand_dims,
        "squeeze": _squeeze,
        "broadcast_to": _manipulation.broadcast_to,
        "broadcast_arrays": _manipulation.broadcast_arrays,
        "concatenate": _positional(_manipulation.concat, "axis"),
        "stack": _positional(_manipulation.stack, "axis"),
        "unstack": _manipulation.unstack,
        "flip": _positional(_manipulation.flip, "axis"),
        "roll": _positional(_manipulation.roll, "shift", "axis"),
        "repeat": lambda a, repeats, axis=None: _manipulation.repeat(a, repeats, axis=axis),
        "tile": lambda a, reps: _manipulation.tile(a, reps),
        "take": _take,
        "take_along_axis": lambda arr, indices, axis=-1: _manipulation.take_along_axis(
            _flat_unless(axis, arr), indices, axis=axis or 0
        ),
        "meshgrid": _creation.meshgrid,
        "tril": _positional(_creation.tril, "k"),
        "triu": _positional(_creation.triu, "k"),
        "zeros_like": _positional(_creation.zeros_like, "dtype"),
        "ones_like": _positional(_creation.ones_like, "dtype"),
        "empty_like": _positional(_creation.empty_like, "dtype"),
        "full_like": _positional(_creation.full_like, "fill_value", "dtype"),
        "tensordot": lambda a, b, axes=2: _linear_algebra.tensordot(a, b, axes=axes),
    }


def _fft_functions() -> dict[str, _StandIn]:
    functions = {
        name: _fft_along_one(getattr(fft, name))
        for name in ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"]
    }
    for name in ["fft", "ifft", "rfft", "irfft"]:
        functions[f"{name}2"] = _fft_over_several(getattr(fft, f"{name}n"), (-2, -1))
        functions[f"{name}n"] = _fft_over_several(getattr(fft, f"{name}n"), None)
    functions["fftshift"] = lambda x, axes=None: fft.fftshift(x, axes=axes)
    functions["ifftshift"] = lambda x, axes=None: fft.ifftshift(x, axes=axes)
    return functions


def _fft_along_one(function: _StandIn) -> _StandIn:
    def call(a: Input, n: int | None = None, axis: int = -1, norm: Norm | None = None) -> Any:
        return function(a, n=n, axis=axis, norm=norm or "backward")

    return call


def _fft_over_several(function: _StandIn, default_axes: Sequence[int] | None) -> _StandIn:
    def call(
        a: Input,
        s: Sequence[int] | None = None,
        axes: Sequence[int] | None = default_axes,
        norm: Norm | None = None,
    ) -> Any:
        return function(a, s=s, axes=axes, norm=norm or "backward")

    return call


def _with_out(name: str, stand_in: _StandIn) -> _StandIn:
    """Adds the keyword `out`. NumPy's own arrays need that, for `array += x`."""

    def call(*arguments: Any, out: Any = None, **keywords: Any) -> Any:
        try:
            result = stand_in(*arguments, **keywords)
        except TypeError as error:
            raise TypeError(f"numpy.{name} of a gpulane array: {error}") from error
        if out is None:
            return result
        if not isinstance(result, Array):
            raise TypeError(f"numpy.{name} of a gpulane array takes no out")
        [target] = out if isinstance(out, tuple) else [out]
        if isinstance(target, Array):
            return overwrite(target, result)
        np.copyto(target, np.asarray(result))
        return target

    return call


def _positional(function: _StandIn, *names: str) -> _StandIn:
    """NumPy takes these keywords of the standard's function by position too."""

    def call(a: Input, *arguments: Any, **keywords: Any) -> Any:
        if len(arguments) > len(names):
            raise TypeError(f"give the arguments after {names[-1]} by keyword")
        return function(a, **dict(zip(names, arguments, strict=False)), **keywords)

    return call


def _flat_unless(axis: int | None, a: Input) -> Input:
    return Array(lazy_of(a).flatten()) if axis is None else a


def _as(dtype: DTypeLike | None, a: Input) -> Input:
    return a if dtype is None else _dtypes.astype(a, dtype)


def _reciprocal(x: Array) -> Array:
    """NumPy's keeps integers."""
    result = elementwise("reciprocal", x)
    return result if kind_of(x.dtype) in "fc" else _dtypes.astype(result, x.dtype)


def _mean(
    a: Input, axis: Axes | None = None, dtype: DTypeLike | None = None, *, keepdims: bool = False
) -> Input:
    return _as(dtype, statistics.mean(_as(dtype, a), axis=axis, keepdims=keepdims))


def _spread(function: _StandIn) -> _StandIn:
    def call(
        a: Input,
        axis: Axes | None = None,
        dtype: DTypeLike | None = None,
        *,
        ddof: float = 0,
        correction: float = 0,
        keepdims: bool = False,
    ) -> Input:
        spread = function(
            _as(dtype, a), axis=axis, correction=ddof or correction, keepdims=keepdims
        )
        return _as(dtype, spread)

    return call


def _median(*, skip_nan: bool) -> _StandIn:
    def call(a: Input, axis: Axes | None = None, *, keepdims: bool = False) -> Array:
        return Array(
            apply(lambda x: x.median(axis, keepdims=keepdims, skip_nan=skip_nan), lazy_of(a))
        )

    return call


def _quantile(whole: int, *, skip_nan: bool) -> _StandIn:
    """Its `q` runs from 0 to `whole`. That is a setting of the step, so it is fetched."""

    def call(
        a: Input,
        q: Input,
        axis: Axes | None = None,
        *,
        method: Interpolation = "linear",
        keepdims: bool = False,
    ) -> Array:
        fractions = np.asarray(q, np.float64) / whole

        def build(x: Chain) -> Chain:
            return x.quantile(fractions, axis, method=method, keepdims=keepdims, skip_nan=skip_nan)

        return Array(apply(build, lazy_of(a, client_for(None, a, q))))

    return call


def _histogram(
    a: Input,
    bins: int | Input = 10,
    range: tuple[float, float] | None = None,
    *,
    weights: Input | None = None,
) -> tuple[Array, ...]:
    if isinstance(bins, str):
        raise TypeError("bins must be a number, or the edges")
    client = client_for(None, a, bins, weights)
    count = operator.index(cast("int", bins)) if np.ndim(bins) == 0 else None
    limits = None if range is None else (float(range[0]), float(range[1]))
    given = {"x": a, "bins": bins if count is None else None, "weights": weights}
    operands = {name: lazy_of(each, client) for name, each in given.items() if each is not None}

    def build(*chains: Chain) -> tuple[Chain, Chain]:
        named: dict[str, Any] = {"bins": count, **dict(zip(operands, chains, strict=True))}
        return Chain.histogram(named.pop("x"), range=limits, **named)

    return tuple(map(Array, apply_all(build, *operands.values())))


def _scan(op: Running) -> _StandIn:
    def call(a: Input, axis: int | None = None, dtype: DTypeLike | None = None) -> Input:
        return _as(dtype, Array(apply(lambda x: x.scan(op, axis), lazy_of(_as(dtype, a)))))

    return call


def _sorting(function: _StandIn) -> _StandIn:
    def call(
        a: Input, axis: int | None = -1, kind: str | None = None, *, stable: bool | None = None
    ) -> Any:
        """A stable sort is one of every kind."""
        return function(_flat_unless(axis, a), axis=axis or 0)

    return call


def _searchsorted(a: Input, v: Input, side: Side = "left", sorter: Input | None = None) -> Array:
    # To NumPy's function, a Python number is not weak.
    values = _creation.asarray(v, device=client_for(None, a, v, sorter))
    return _searching.searchsorted(a, values, side=side, sorter=sorter)


def _unique(
    ar: Input,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    *,
    equal_nan: bool = True,
) -> Array | tuple[Array, ...]:
    results = apply_all(lambda x: x.unique_all(equal_nan=equal_nan), lazy_of(ar))
    asked = True, return_index, return_inverse, return_counts
    values, *others = (Array(each) for each, kept in zip(results, asked, strict=True) if kept)
    return (values, *others) if others else values


def _clip(
    a: Input,
    a_min: Input | None = None,
    a_max: Input | None = None,
    *,
    min: Input | None = None,
    max: Input | None = None,
) -> Array:
    """Unlike the standard's, it promotes."""
    bounds = (min if a_min is None else a_min), (max if a_max is None else a_max)
    array = _creation.asarray(a, device=client_for(None, a, *bounds))
    typed = [x if isinstance(x, Array | float) else np.asarray(x) for x in bounds if _promotes(x)]
    return clip(_dtypes.astype(array, _dtypes.result_type(array, *typed)), *bounds)


def _promotes(bound: object) -> bool:
    return bound is not None and type(bound) is not int


def _isclose(
    a: Input, b: Input, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Array:
    client = client_for(None, a, b)
    x, y = (_creation.asarray(each, device=client) for each in (a, b))
    y = y if kind_of(y.dtype) in "fc" else _dtypes.astype(y, np.float64)
    close = ((abs(x - y) <= atol + rtol * abs(y)) & elementwise("isfinite", y)) | (x == y)
    return close | (elementwise("isnan", x) & elementwise("isnan", y)) if equal_nan else close


def _array_equal(a1: Input, a2: Input, equal_nan: bool = False) -> bool:
    client = client_for(None, a1, a2)
    x, y = (_creation.asarray(each, device=client) for each in (a1, a2))
    if x.shape != y.shape:
        return False
    return bool(statistics.all((x == y) | ((x != x) & (y != y)) if equal_nan else x == y))


def _permuted(a: Input, axes: Sequence[int]) -> Array:
    return _manipulation.permute_dims(a, tuple(axes))


def _swapaxes(a: Array, axis1: int, axis2: int) -> Array:
    order = list(range(a.ndim))
    order[axis1], order[axis2] = order[axis2], order[axis1]
    return _permuted(a, order)


def _squeeze(a: Array, axis: Axes | None = None) -> Array:
    ones = tuple(i for i, length in enumerate(a.shape) if length == 1)
    return _manipulation.squeeze(a, ones if axis is None else axis)


def _take(a: Input, indices: Input, axis: int | None = None) -> Array:
    return _manipulation.take(_flat_unless(axis, a), indices, axis=axis)
