"""Convolution: extend the array by its boundary, overlap the blocks, and keep what is valid."""

from collections.abc import Sequence
from functools import partial
from typing import Any, get_args

import dask.array as da
import numpy as np
from dask.array.overlap import ensure_minimum_chunksize
from numpy.typing import ArrayLike

from gpulane._expr.steps import Boundary, Mode
from gpulane._rpc import arrays as _arrays
from gpulane._rpc.arrays import Array, Dtype
from gpulane._rpc.errors import InvalidArgumentError
from gpulane._rpc.halves import computed_dtype
from gpulane.dask._blocks import Lazy, accept, axis_of, is_inexact, meta, worker_client


def convolve(
    x: Lazy | ArrayLike,
    mask: ArrayLike,
    mode: Mode = "same",
    *,
    boundary: Boundary = "zero",
    axes: int | Sequence[int] | None = None,
    correlate: bool = False,
    algorithm: str = "auto",
    server: str | None = None,
) -> Lazy:
    """As `Client.convolve`, with a mask that fits one host. Blocks shorter than it are joined."""
    array, taps = accept(x), _arrays.packed(_arrays.accept(mask))
    for name, given, known in ("mode", mode, Mode), ("boundary", boundary, Boundary):
        if given not in get_args(known):
            names = ", ".join(get_args(known))
            raise InvalidArgumentError(f"{name} is {given!r} but must be one of {names}")
    wanted = range(-taps.ndim, 0) if axes is None else np.atleast_1d(axes).tolist()
    along = [axis_of(array, each) for each in wanted]
    if taps.ndim not in (1, 2) or taps.size == 0 or not len(set(along)) == len(along) == taps.ndim:
        raise InvalidArgumentError(
            f"the mask has the shape {taps.shape} and the axes are {along}, but it needs elements, "
            "and one or two axes that each have another of the array's"
        )
    dtype = _result_dtype(array.dtype, taps.dtype)
    how = {"axes": along, "correlate": correlate, "algorithm": algorithm}
    if any(array.shape[axis] == 0 for axis in along):
        raise InvalidArgumentError(f"the array of shape {array.shape} has nothing to convolve")

    depth: dict[int, tuple[int, int]] = dict.fromkeys(range(array.ndim), (0, 0))
    chunks = list(array.chunks)
    for axis, k in zip(along, taps.shape, strict=True):
        if mode == "valid" and k > array.shape[axis]:
            raise InvalidArgumentError(
                f"mode valid needs a mask no longer than the array, but it has {k} elements "
                f"along an axis of {array.shape[axis]}"
            )
        reach = {"same": (k // 2, (k - 1) // 2), "full": (k - 1, k - 1), "causal": (k - 1, 0)}
        before, after = reach.get(mode, (0, 0))
        array = _extended(array, axis, before, after, boundary, least=k)
        depth[axis] = before, k - 1 - before
        sizes = list(array.chunks[axis])
        sizes[0] -= depth[axis][0]
        sizes[-1] -= depth[axis][1]
        chunks[axis] = tuple(sizes)
    return da.map_overlap(
        partial(_valid_part, mask=taps, how=how, server=server),
        array,
        depth=depth,
        boundary="none",
        trim=False,
        chunks=tuple(chunks),
        meta=meta(dtype, array.ndim),
    )


def _valid_part(block: Array, mask: Array, how: dict[str, Any], server: str | None) -> Array:
    return worker_client(server).convolve(block, mask, "valid", **how)


def _result_dtype(data: Dtype, mask: Dtype) -> Dtype:
    if is_inexact(data) or is_inexact(mask):
        return np.result_type(computed_dtype(data), computed_dtype(mask))
    return np.dtype("int64")


def _extended(x: Lazy, axis: int, before: int, after: int, boundary: Boundary, least: int) -> Lazy:
    """The extensions join the outer blocks, and every block is at least `least` long.

    Dask's own boundaries have no mirror, and reach no further than one block.
    """
    n = x.shape[axis]

    def outside(positions: Array) -> Lazy:
        if boundary != "zero":
            return da.take(x, _inside(positions, n, boundary), axis).rechunk({axis: -1})
        chunks = (*x.chunks[:axis], (len(positions),), *x.chunks[axis + 1 :])
        return da.zeros(tuple(map(sum, chunks)), chunks=chunks, dtype=x.dtype)

    head = [outside(np.arange(-before, 0))] if before else []
    tail = [outside(np.arange(n, n + after))] if after else []
    sizes = list(x.chunks[axis])
    sizes[0] += before
    sizes[-1] += after
    joined = da.concatenate([*head, x, *tail], axis)
    return joined.rechunk({axis: ensure_minimum_chunksize(least, tuple(sizes))})


def _inside(positions: Array, n: int, boundary: Boundary) -> Array:
    """The elements that stand at these positions outside the array."""
    if boundary == "nearest" or n == 1:
        return np.clip(positions, 0, n - 1)
    if boundary == "wrap":
        return positions % n
    period = 2 * n if boundary == "reflect" else 2 * n - 2
    turned = positions % period
    return np.where(turned < n, turned, period - turned - (boundary == "reflect"))
