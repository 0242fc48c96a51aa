"""Top k: the daemons keep the first k of each block, and then of those, up a tree."""

import operator
from dataclasses import dataclass
from typing import Any

import dask.array as da
import numpy as np
from numpy.typing import ArrayLike

from gpulane._expr.chain import chain
from gpulane._rpc.arrays import Array
from gpulane._rpc.errors import InvalidArgumentError
from gpulane.dask._blocks import (
    Lazy,
    accept,
    axis_of,
    check_ordered,
    dtype_of,
    meta,
    records,
    start_of,
    unchanged,
    worker_client,
)


def top(
    x: Lazy | ArrayLike,
    k: int,
    axis: int = -1,
    *,
    descending: bool = True,
    server: str | None = None,
) -> tuple[Lazy, Lazy]:
    """The k largest along an axis, or smallest, and their positions, as by `Client.sort`."""
    array = accept(x)
    if operator.index(k) < 1:
        raise InvalidArgumentError(f"k is {k} but must be 1 or more")
    check_ordered(array, "top")
    job = _Job(k, axis_of(array, axis), descending, server)
    kept = meta(np.dtype([("value", dtype_of(array)), ("position", "int64")]), array.ndim)
    chunks = list(array.chunks)
    chunks[job.axis] = tuple(min(k, each) for each in chunks[job.axis])
    merged = da.reduction(
        array.map_blocks(job.part, chunks=chunks, meta=kept),
        unchanged,
        job.merge,
        axis=job.axis,
        keepdims=True,
        dtype=kept.dtype,
        name="gpulane-top",
        output_size=min(k, array.shape[job.axis]),
        meta=kept,
    )
    return merged["value"], merged["position"]


@dataclass(frozen=True)
class _Job:
    k: int
    axis: int
    descending: bool
    server: str | None

    def part(self, block: Array, block_info: Any = None) -> Array:
        x = chain(block)
        value, position = worker_client(self.server).run(
            x.sort(self.axis, descending=self.descending, top=self.k),
            x.argsort(self.axis, descending=self.descending, top=self.k),
        )
        return records(value=value, position=position + start_of(block_info)[self.axis])

    def merge(self, parts: Array, computing_meta: bool = False, **_: object) -> Array:
        """The parts come in their blocks' order, so a stable sort keeps the first of a tie."""
        if computing_meta:
            return parts
        value, position = worker_client(self.server).sort_pairs(
            parts["value"], parts["position"], self.axis, descending=self.descending, top=self.k
        )
        return records(value=value, position=position)
