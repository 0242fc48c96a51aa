"""What the operations share: a client for each process, and the handling of blocks."""

import operator
import os
import sys
import threading
from typing import Any, TypeAlias

import dask.array as da
import numpy as np
from numpy.typing import ArrayLike

from gpulane._client import Client, connect
from gpulane._rpc.arrays import Array, Dtype, sent_dtype
from gpulane._rpc.errors import InvalidArgumentError
from gpulane._rpc.halves import computed_dtype, kind_of, widened_dtype

Lazy: TypeAlias = da.Array

_lock = threading.Lock()
_clients: dict[tuple[int, str | None, str], Client] = {}


def worker_client(server: str | None) -> Client:
    """The client of the worker that calls."""
    key = os.getpid(), server, _worker_ip()
    with _lock:
        if key not in _clients:
            _clients[key] = connect(server, prefer=key[2])
        return _clients[key]


def _worker_ip() -> str:
    try:
        return str(sys.modules["distributed"].get_worker().ip)
    except (KeyError, ValueError):
        return "127.0.0.1"


def accept(x: Lazy | ArrayLike) -> Lazy:
    """In the type in which it travels, and with no empty block unless an axis is empty."""
    array = da.asarray(x)
    if np.isnan(array.size):
        raise InvalidArgumentError(
            "the chunks' sizes are unknown; call compute_chunk_sizes() first"
        )
    chunks = tuple(tuple(filter(None, sizes)) or (0,) for sizes in array.chunks)
    return array.rechunk(chunks).astype(sent_dtype(array.dtype))


def axis_of(x: Lazy, axis: int) -> int:
    if not -x.ndim <= operator.index(axis) < x.ndim:
        raise InvalidArgumentError(f"axis is {axis} but the array has {x.ndim} axes")
    return int(axis % x.ndim)


def dtype_of(x: Lazy) -> Dtype:
    """The type in which the daemons' steps get its blocks."""
    return widened_dtype(x.dtype)


def is_inexact(dtype: Dtype) -> bool:
    return kind_of(dtype) in "fc"


def check_ordered(x: Lazy, op: str) -> None:
    if x.dtype.kind == "c":
        raise InvalidArgumentError(f"{op} needs an order, and {x.dtype} has none")


def total_dtype(dtype: Dtype) -> Dtype:
    """Of a sum or a product."""
    if is_inexact(dtype):
        return computed_dtype(dtype)
    return np.dtype("uint64" if dtype.kind == "u" else "int64")


def mean_dtype(dtype: Dtype) -> Dtype:
    return computed_dtype(dtype) if is_inexact(dtype) else np.dtype("float64")


def spread_dtype(dtype: Dtype) -> Dtype:
    """Of a variance, which is real."""
    return np.empty(0, mean_dtype(dtype)).real.dtype


def wide_dtype(dtype: Dtype) -> Dtype:
    """The type in which floats of this one are merged, so that they are rounded only once."""
    return np.dtype("complex128" if dtype.kind == "c" else "float64")


def records(**fields: Array) -> Array:
    """Arrays of one shape as one, which is how several results pass through Dask's trees."""
    shape = next(iter(fields.values())).shape
    packed = np.empty(shape, [(name, each.dtype) for name, each in fields.items()])
    for name, each in fields.items():
        packed[name] = each
    return packed


def start_of(block_info: Any) -> list[int]:
    """Where the block that `map_blocks` passes begins in the whole array."""
    return [start for start, _ in block_info[0]["array-location"]]


def meta(dtype: Dtype, axes: int) -> Array:
    """With this, Dask does not try a function out to learn its type, which would need a daemon."""
    return np.empty((0,) * axes, dtype)


def unchanged(part: Array, **_: object) -> Array:
    """The first level of a tree whose parts are made already."""
    return part
