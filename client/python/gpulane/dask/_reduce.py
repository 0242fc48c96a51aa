"""Reductions: the daemons reduce each block, and a tree of small tasks merges what they give."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, TypeAlias, get_args

import dask.array as da
import numpy as np
from numpy.typing import ArrayLike

from gpulane._expr.chain import Chain, chain
from gpulane._expr.steps import Running
from gpulane._rpc.arrays import Array, Dtype
from gpulane._rpc.errors import InvalidArgumentError
from gpulane._rpc.halves import computed_dtype, is_bfloat16
from gpulane.dask._blocks import (
    Lazy,
    accept,
    axis_of,
    check_ordered,
    dtype_of,
    is_inexact,
    mean_dtype,
    meta,
    records,
    spread_dtype,
    start_of,
    total_dtype,
    unchanged,
    wide_dtype,
    worker_client,
)

# Those whose results for blocks can be merged.
Reduction: TypeAlias = Literal[Running, "mean", "var", "std", "argmin", "argmax", "count_nonzero"]
Axes: TypeAlias = tuple[int, ...]

_MOMENTS = ("mean", "var", "std")
_POSITIONS = ("argmin", "argmax")


def reduce(
    x: Lazy | ArrayLike,
    op: Reduction,
    axis: int | None = None,
    *,
    keepdims: bool = False,
    skip_nan: bool = False,
    ddof: int = 0,
    server: str | None = None,
) -> Lazy:
    """As `Client.reduce`. Floats are merged in float64, and rounded once."""
    array = accept(x)
    if op not in get_args(Reduction):
        raise InvalidArgumentError(
            f"op is {op!r} but must be one of {', '.join(get_args(Reduction))}"
        )
    if op in ("min", "max", *_POSITIONS):
        check_ordered(array, op)
    axes = tuple(range(array.ndim)) if axis is None else (axis_of(array, axis),)
    skips, dtype = skip_nan and is_inexact(array.dtype), dtype_of(array)
    job = _Job(op, None if axis is None else axes[0], skips, ddof, array.shape, dtype, server)
    chunks = [(1,) * len(each) if i in axes else each for i, each in enumerate(array.chunks)]
    like_result, like_part = meta(job.result_dtype, array.ndim), meta(job.part_dtype, array.ndim)
    if all(array.numblocks[each] == 1 for each in axes):
        result = array.map_blocks(job.whole, chunks=chunks, meta=like_result)
    else:
        merged = da.reduction(
            array.map_blocks(job.part, chunks=chunks, meta=like_part),
            unchanged,
            job.merge,
            axis=axes,
            keepdims=True,
            dtype=job.part_dtype,
            name=f"gpulane-{op}",
            meta=like_part,
        )
        result = merged.map_blocks(job.finish, meta=like_result)
    return result if keepdims else result.squeeze(axes)


@dataclass(frozen=True)
class _Job:
    op: Reduction
    axis: int | None
    skip_nan: bool
    ddof: int
    shape: tuple[int, ...]
    dtype: Dtype
    server: str | None

    @property
    def result_dtype(self) -> Dtype:
        if self.op in _MOMENTS:
            return mean_dtype(self.dtype) if self.op == "mean" else spread_dtype(self.dtype)
        if self.op in ("sum", "prod"):
            return total_dtype(self.dtype)
        return self.dtype if self.op in ("min", "max") else np.dtype("int64")

    @property
    def part_dtype(self) -> Dtype:
        if self.op in _MOMENTS:
            mean = wide_dtype(self.dtype)
            return np.dtype([("count", "int64"), ("mean", mean), ("squares", "float64")])
        if self.op in _POSITIONS:
            return np.dtype([("value", computed_dtype(self.dtype)), ("position", "int64")])
        widens = self.op in ("sum", "prod") and is_inexact(self.dtype)
        return wide_dtype(self.dtype) if widens else computed_dtype(self.result_dtype)

    def whole(self, block: Array) -> Array:
        return worker_client(self.server).run(self._reduced(chain(block), self.op, self.ddof))

    def part(self, block: Array, block_info: Any = None) -> Array:
        gpu, x = worker_client(self.server), chain(block)
        if is_inexact(self.dtype) and self.op in ("sum", "prod", *_MOMENTS):
            x = x.cast(wide_dtype(self.dtype))
        elif is_bfloat16(self.dtype):
            # NumPy merges the parts, so they have types of its own.
            x = x.cast("float32")
        if self.op in _POSITIONS:
            best = self._reduced(x, "min" if self.op == "argmin" else "max")
            # A block of nothing but NaN is no error, as others may have numbers.
            first = (
                self._reduced(x == best, "argmax") if self.skip_nan else self._reduced(x, self.op)
            )
            value, position = gpu.run(best, first)
            return records(value=value, position=self._placed(position, block.shape, block_info))
        if self.op not in _MOMENTS:
            return gpu.run(self._reduced(x, self.op))
        wanted = [
            self._reduced(x, "mean"),
            self._reduced(x, "mean" if self.op == "mean" else "var"),
        ]
        if self.skip_nan:
            mean, variance, count = gpu.run(wanted[0], wanted[1], self._reduced(x == x, "sum"))
        else:
            mean, variance = gpu.run(wanted[0], wanted[1])
            count = np.full(mean.shape, block.size if self.axis is None else block.shape[self.axis])
        return records(count=count, mean=mean, squares=variance * count)

    def merge(self, parts: Array, axis: Axes, keepdims: bool = True) -> Array:
        with np.errstate(all="ignore"):
            if self.op in _MOMENTS:
                return _merge_moments(parts, axis)
            if self.op in _POSITIONS:
                return _merge_positions(parts, axis, self._merger(self.op.removeprefix("arg")))
            return self._merger(self.op)(parts, axis)

    def finish(self, merged: Array) -> Array:
        with np.errstate(all="ignore"):
            if self.op in _POSITIONS:
                if self.skip_nan and np.isnan(merged["value"]).any():
                    raise InvalidArgumentError(f"{self.op} found nothing but NaN")
                merged = merged["position"]
            elif self.op == "mean":
                merged = merged["mean"]
            elif self.op in _MOMENTS:
                merged = _variance(merged, self.ddof) ** (0.5 if self.op == "std" else 1)
            return merged.astype(self.result_dtype)

    def _reduced(self, x: Chain, op: Reduction, ddof: int = 0) -> Chain:
        return x.reduce(op, self.axis, keepdims=True, skip_nan=self.skip_nan, ddof=ddof)

    def _merger(self, op: str) -> Callable[[Array, Axes], Array]:
        extremes = (np.fmin, np.fmax) if self.skip_nan else (np.minimum, np.maximum)
        ufuncs = {"prod": np.multiply, "min": extremes[0], "max": extremes[1]}
        return partial(ufuncs.get(op, np.add).reduce, keepdims=True)

    def _placed(self, position: Array, shape: tuple[int, ...], block_info: Any) -> Array:
        """A position in a block, as one in the whole array."""
        start = start_of(block_info)
        if self.axis is not None:
            return position + start[self.axis]
        index = [at + by for at, by in zip(np.unravel_index(position, shape), start, strict=True)]
        return np.asarray(np.ravel_multi_index(index, self.shape))


def _merge_moments(parts: Array, axis: Axes) -> Array:
    """Squares are taken about each part's own mean, so a large mean costs no digits."""

    def total(x: Array) -> Array:
        return np.asarray(np.sum(x, axis, keepdims=True, where=parts["count"] > 0))

    count = total(parts["count"])
    mean = total(parts["count"] * parts["mean"]) / count
    squares = total(parts["squares"] + parts["count"] * abs(parts["mean"] - mean) ** 2)
    return records(count=count, mean=mean, squares=squares)


def _variance(moments: Array, ddof: int) -> Array:
    freedom = moments["count"] - ddof
    return np.where(freedom > 0, moments["squares"] / freedom, np.nan)


def _merge_positions(parts: Array, axis: Axes, extreme: Callable[[Array, Axes], Array]) -> Array:
    values = parts["value"]
    best = extreme(values, axis)
    ties = (values == best) | ((values != values) & (best != best))
    first = np.min(parts["position"], axis, keepdims=True, where=ties, initial=2**63 - 1)
    return records(value=best, position=first)
