"""Scans: total each block, scan the totals, and scan each block on from what came before it."""

from dataclasses import dataclass
from typing import get_args

import dask.array as da
from numpy.typing import ArrayLike

from gpulane._expr.chain import chain
from gpulane._expr.functions import Function
from gpulane._expr.steps import Running
from gpulane._rpc.arrays import Array, Dtype
from gpulane._rpc.errors import InvalidArgumentError
from gpulane.dask._blocks import (
    Lazy,
    accept,
    axis_of,
    check_ordered,
    dtype_of,
    is_inexact,
    meta,
    total_dtype,
    wide_dtype,
    worker_client,
)

_JOINS: dict[Running, Function] = {
    "sum": "add",
    "prod": "multiply",
    "min": "minimum",
    "max": "maximum",
}


def scan(
    x: Lazy | ArrayLike,
    op: Running = "sum",
    axis: int | None = None,
    *,
    exclusive: bool = False,
    server: str | None = None,
) -> Lazy:
    """As `Client.scan`. Each block is read twice, and none waits for the one before it."""
    if op not in get_args(Running):
        raise InvalidArgumentError(f"op is {op!r} but must be one of {', '.join(_JOINS)}")
    array = accept(x) if axis is not None else accept(accept(x).ravel())
    along = axis_of(array, axis or 0)
    extreme = op in ("min", "max")
    if extreme:
        check_ordered(array, op)
    dtype = dtype_of(array) if extreme else total_dtype(array.dtype)
    if array.size == 0:
        return array.astype(dtype)
    wide = wide_dtype(dtype) if is_inexact(dtype) and not extreme else dtype
    job = _Job(op, along, exclusive, wide, dtype, server)

    one_each = [(1,) * len(each) if i == along else each for i, each in enumerate(array.chunks)]
    totals = array.map_blocks(job.total, chunks=one_each, meta=meta(wide, array.ndim))
    carries = totals.rechunk({along: -1}).map_blocks(job.carries, meta=meta(wide, array.ndim))
    return da.map_blocks(
        job.scan,
        array,
        carries.rechunk({along: 1}),
        chunks=array.chunks,
        meta=meta(dtype, array.ndim),
    )


@dataclass(frozen=True)
class _Job:
    op: Running
    axis: int
    exclusive: bool
    wide: Dtype
    dtype: Dtype
    server: str | None

    def total(self, block: Array) -> Array:
        widened = chain(block).cast(self.wide)
        return worker_client(self.server).reduce(widened, self.op, self.axis, keepdims=True)

    def carries(self, totals: Array) -> Array:
        return worker_client(self.server).scan(totals, self.op, self.axis, exclusive=True)

    def scan(self, block: Array, carry: Array) -> Array:
        own = chain(block).cast(self.wide).scan(self.op, self.axis, exclusive=self.exclusive)
        return worker_client(self.server).cast(own.transform(_JOINS[self.op], carry), self.dtype)
