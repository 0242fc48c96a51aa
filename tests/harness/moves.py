"""The steps that rearrange an array, each with what NumPy makes of it."""

import numpy as np

from tests.harness.convolve_step import PADS
from tests.harness.data import pick


def sliced(*index):
    def item(each):
        if isinstance(each, slice):
            return {"start": each.start, "stop": each.stop, "step": each.step}
        if each is None or each is ...:
            return {"new_axis" if each is None else "ellipsis": True}
        return {"index": each}

    return {"slice": {"items": [item(each) for each in index]}}


def padded(*widths, boundary="zero", **rest):
    pairs = [{"before": before, "after": after} for before, after in widths]
    return {"pad": {"widths": pairs, "boundary": f"BOUNDARY_{boundary.upper()}", **rest}}


def some_axes(rng, x):
    axes = rng.permutation(x.ndim)[: rng.integers(x.ndim + 1)]
    return [int(axis - x.ndim * rng.integers(2)) for axis in axes]


def _slice(rng, x):
    def item(n):
        if n > 0 and rng.random() < 0.15:
            return int(rng.integers(-n, n))
        start, stop = (pick(rng, [None, None, int(rng.integers(-n - 2, n + 3))]) for _ in range(2))
        return slice(start, stop, pick(rng, [None, None, 1, 2, 3, -1, -2]))

    index = [item(n) for n in x.shape]
    first, last = sorted(rng.integers(x.ndim + 1, size=2))
    index[first:last] = [...] if last < x.ndim or rng.integers(2) else []
    if x.ndim < 6 and rng.random() < 0.2:
        index.insert(rng.integers(len(index) + 1), None)
    return sliced(*index), x[tuple(index)]


def _reshape(rng, x):
    shape = [int(n) for n in rng.permutation(x.shape)] if x.ndim else []
    if len(shape) > 1 and rng.integers(2):
        shape[:2] = [shape[0] * shape[1]]
    if x.size > 0 and shape and rng.integers(2):
        shape[rng.integers(len(shape))] = -1
    return {"reshape": {"shape": shape}}, x.reshape(shape)


def _transpose(rng, x):
    axes = pick(rng, [[], rng.permutation(x.ndim).tolist()])
    return {"transpose": {"axes": axes}}, x.transpose(axes or None)


def _broadcast(rng, x):
    shape = [2] * (x.ndim < 4) + [pick(rng, [1, 3]) if n == 1 else n for n in x.shape]
    return {"broadcast": {"shape": shape}}, np.broadcast_to(x, shape)


def _pad(rng, x):
    boundary = pick(rng, list(PADS)) if x.size else "zero"
    axes = some_axes(rng, x)
    given = rng.integers(0, pick(rng, [3, 3, 12]), (pick(rng, [1, len(axes or x.shape) or 1]), 2))
    widths = np.zeros((x.ndim, 2), int)
    widths[axes or slice(None)] = given
    return padded(*given.tolist(), boundary=boundary, axes=axes), np.pad(
        x, widths, PADS[boundary]
    ) if x.ndim else x


def _roll(rng, x):
    axes = some_axes(rng, x)
    axes += axes[: rng.integers(2)]
    shifts = rng.integers(-20, 20, pick(rng, [1, len(axes) or 1])).tolist()
    return {"roll": {"shifts": shifts, "axes": axes}}, np.roll(x, shifts, axes or None)


def _repeat(rng, x):
    count, axis = pick(rng, [0, 1, 2, 2, 3, 3]), pick(rng, [None, *some_axes(rng, x)])
    return {"repeat": {"count": count, "axis": axis}}, np.repeat(x, count, axis)


def random_move(rng, x):
    """A step for x, and its result."""
    kinds = [_slice, _slice, _reshape, _transpose, _broadcast, _pad, _roll, _repeat]
    step, result = pick(rng, kinds)(rng, x)
    return step, np.asarray(result)
