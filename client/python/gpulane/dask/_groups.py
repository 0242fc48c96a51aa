"""Histograms and reductions by key: the daemons sum up each block, and then those sums."""

import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, get_args

import dask
import dask.array as da
import numpy as np
from numpy.typing import ArrayLike

from gpulane._expr.chain import Chain, chain, where
from gpulane._expr.steps import Grouped
from gpulane._rpc.arrays import Array, Dtype, packed
from gpulane._rpc.arrays import accept as accept_on_host
from gpulane._rpc.errors import InvalidArgumentError
from gpulane._rpc.halves import widened_dtype
from gpulane.dask._blocks import (
    Lazy,
    accept,
    check_ordered,
    dtype_of,
    is_inexact,
    mean_dtype,
    spread_dtype,
    total_dtype,
    wide_dtype,
    worker_client,
)
from gpulane.dask._reduce import reduce

# How many blocks' groups one call merges.
_FAN_IN = 16
_ENDS: tuple[Literal["min"], Literal["max"]] = ("min", "max")

_delayed: Any = dask.delayed


def histogram(
    x: Lazy | ArrayLike,
    bins: int | ArrayLike = 10,
    range: tuple[float, float] | None = None,
    *,
    weights: Lazy | ArrayLike | None = None,
    server: str | None = None,
) -> tuple[Lazy, Lazy]:
    """As `Client.histogram`. Equal bins with no `range` take a pass to find it."""
    array = accept(x)
    check_ordered(array, "histogram")
    if isinstance(bins, numbers.Integral):
        # They depend on nothing of the data but its type and its two ends.
        ends = [] if range or not array.size else [reduce(array, op, server=server) for op in _ENDS]
        edges = _delayed(_even_edges)(ends, dtype_of(array), int(bins), range, server)
        shape, dtype = (int(bins) + 1,), mean_dtype(array.dtype)
    elif range is not None:
        raise InvalidArgumentError("range is for a number of bins, and not for their edges")
    else:
        given = packed(accept_on_host(bins))
        given = given.astype(widened_dtype(given.dtype))
        edges, shape, dtype = _delayed(given), given.shape, given.dtype
    if len(shape) != 1 or shape[0] < 2:
        raise InvalidArgumentError("bins must be 1 or more, or a list of at least two edges")

    summed = None if weights is None else _beside(array, weights, "weights")
    total = np.dtype("int64") if summed is None else total_dtype(summed.dtype)
    wide = wide_dtype(total) if is_inexact(total) else total
    parts = [
        da.from_delayed(_delayed(_count)(block, edges, own, wide, server), (shape[0] - 1,), wide)
        for block, own in zip(
            _blocks(array),
            [None] * array.npartitions if summed is None else _blocks(summed),
            strict=True,
        )
    ]
    return da.stack(parts).sum(0).astype(total), da.from_delayed(edges, shape, dtype)


def reduce_by_key(
    x: Lazy | ArrayLike,
    keys: Lazy | ArrayLike,
    op: Grouped = "sum",
    *,
    skip_nan: bool = False,
    ddof: int = 0,
    server: str | None = None,
) -> tuple[Lazy, Lazy]:
    """As `Client.reduce_by_key`, with a key for each element. The results have one chunk each."""
    array = accept(x)
    if op not in get_args(Grouped):
        raise InvalidArgumentError(
            f"op is {op!r} but must be one of {', '.join(get_args(Grouped))}"
        )
    if ddof < 0 or (ddof and op not in ("var", "std")):
        raise InvalidArgumentError(f"ddof is {ddof} but must be 0, or for var and std more")
    if op in _ENDS:
        check_ordered(array, op)
    labels = _beside(array, keys, "keys")
    job = _Job(op, skip_nan and is_inexact(array.dtype), ddof, dtype_of(array), server)
    parts = [*map(_delayed(job.part), _blocks(array), _blocks(labels))]
    while len(parts) > 1:
        starts = np.arange(0, len(parts), _FAN_IN)
        parts = [_delayed(job.merge)(parts[start : start + _FAN_IN]) for start in starts]
    found = _delayed(job.finish)(parts[0])
    return (
        da.from_delayed(found[0], (np.nan,), dtype_of(labels)),
        da.from_delayed(found[1], (np.nan,), job.result_dtype),
    )


def _blocks(array: Lazy) -> list[Any]:
    return list(array.to_delayed().ravel())


def _beside(array: Lazy, other: Lazy | ArrayLike, name: str) -> Lazy:
    accepted = accept(other)
    if accepted.shape != array.shape:
        raise InvalidArgumentError(
            f"{name} has the shape {accepted.shape} but needs that of x, {array.shape}"
        )
    return accepted.rechunk(array.chunks)


def _even_edges(
    ends: Sequence[Array],
    dtype: Dtype,
    bins: int,
    range: tuple[float, float] | None,
    server: str | None,
) -> Array:
    return worker_client(server).histogram(np.array(ends, dtype), bins, range)[1]


def _count(
    block: Array, edges: Array, weights: Array | None, wide: Dtype, server: str | None
) -> Array:
    widened = None if weights is None else chain(weights).cast(wide)
    return worker_client(server).run(chain(block).histogram(edges, weights=widened)[0])


class _Groups(NamedTuple):
    keys: Array
    counts: Array
    # The sums, or the least or the greatest elements.
    totals: Array
    # The sums of squared deviations from the means. Only var and std need them.
    spreads: Array | None = None


@dataclass(frozen=True)
class _Job:
    op: Grouped
    skip_nan: bool
    ddof: int
    dtype: Dtype
    server: str | None

    @property
    def result_dtype(self) -> Dtype:
        if self.op in ("sum", "count"):
            return total_dtype(self.dtype) if self.op == "sum" else np.dtype("int64")
        if self.op in _ENDS:
            return self.dtype
        return mean_dtype(self.dtype) if self.op == "mean" else spread_dtype(self.dtype)

    def part(self, block: Array, keys: Array) -> _Groups:
        x = chain(block)
        if self.op not in _ENDS and is_inexact(self.result_dtype):
            x = x.cast(wide_dtype(self.dtype))
        distinct, counts = x.reduce_by_key(keys, "count", skip_nan=self.skip_nan)
        totals = x.reduce_by_key(keys, self._total, skip_nan=self.skip_nan)[1]
        if self.op not in ("var", "std"):
            return self._run(distinct, counts, totals)
        variances = x.reduce_by_key(keys, "var", skip_nan=self.skip_nan)[1]
        return self._run(distinct, counts, totals, where(counts > 0, variances * counts, 0.0))

    def merge(self, parts: Sequence[_Groups]) -> _Groups:
        keys, counts, totals, *spreads = (
            chain(np.concatenate(each)) for each in zip(*parts, strict=True) if each[0] is not None
        )
        distinct, count = counts.reduce_by_key(keys)
        # A NaN among sums is that of two infinities, and not one to skip.
        total = totals.reduce_by_key(
            keys, self._total, skip_nan=self.skip_nan and self.op in _ENDS
        )[1]
        if not spreads:
            return self._run(distinct, count, total)
        shifts = totals / counts - (total / count).take(distinct.searchsorted(keys))
        spread = where(counts > 0, spreads[0] + counts * abs(shifts).square(), 0.0)
        return self._run(distinct, count, total, spread.reduce_by_key(keys)[1])

    def finish(self, groups: _Groups) -> tuple[Array, Array]:
        counts = chain(groups.counts)
        result = counts if self.op == "count" else chain(groups.totals)
        if groups.spreads is not None:
            result = chain(groups.spreads) / (counts - self.ddof).maximum(0)
            result = where(counts > self.ddof, result, np.nan) if self.skip_nan else result
        elif self.op == "mean":
            result = result / counts
        result = result.sqrt() if self.op == "std" else result
        return groups.keys, worker_client(self.server).run(result.cast(self.result_dtype))

    @property
    def _total(self) -> Grouped:
        return self.op if self.op in _ENDS else "sum"

    def _run(self, keys: Chain, counts: Chain, *more: Chain) -> _Groups:
        return _Groups(*worker_client(self.server).run(keys, counts, *more))
