"""Histograms, and reductions by key."""

import math
from typing import Any

import numpy as np

from bench.draws.case import Case, Routine, SciPy, Torch
from bench.draws.dice import HALVES, REALS, Dice

# The peers count and add integers in floats, which hold these exactly.
INTEGER_BITS = 20
# Our sums repeat bit for bit, and the peers' atomic ones do not. With millions of keys that costs
# a sort, so they have a target of their own.
MANY_KEYS, TARGET_OF_MANY_KEYS = 1_000_000, 0.4


def histogram(dice: Dice) -> Case:
    """The bins' width is a power of two, so that their edges are the same in any precision."""
    x = dice.data(REALS, bits=INTEGER_BITS)
    bins = dice.pick([10, 100, 256, 1000, 4096, 65_536])
    span = 2 ** min(INTEGER_BITS, 8 * x.itemsize) if x.dtype.kind in "iu" else 8
    span = bins * 2.0 ** math.ceil(math.log2(span / bins))
    ends = (0.0, span) if x.dtype.kind == "u" else (-span / 2, span / 2)

    def peer(on: SciPy, x: Any) -> Any:
        return on.xp.histogram(x.astype(np.float32) if x.dtype.name in HALVES else x, bins, ends)[0]

    return Case(
        f"histogram, {bins:,} bins",
        [x],
        lambda x: x.histogram(bins, ends)[0],
        {"histogram": peer},
        lambda on, x: (x if x.element_size() > 2 and x.is_signed() else x.float()).histc(
            bins, *ends
        ),
    )


def sums(distinct: int, mean: bool) -> tuple[dict[str, Routine], Routine]:
    def by_bincount(on: SciPy, x: Any, keys: Any) -> Any:
        totals = on.xp.bincount(keys, x, distinct)
        return totals / on.xp.bincount(keys, minlength=distinct) if mean else totals

    def by_add_at(on: SciPy, x: Any, keys: Any) -> Any:
        totals = on.xp.zeros(distinct, on.dtype)
        on.xp.add.at(totals, keys, on.cast(x))
        return totals / on.xp.bincount(keys, minlength=distinct) if mean else totals

    def in_torch(on: Torch, x: Any, keys: Any) -> Any:
        x = on.cast(x) if on.dtype.is_floating_point else x.long()
        totals = x.new_zeros(distinct).index_add_(0, keys, x)
        return totals / keys.bincount(minlength=distinct) if mean else totals

    return {"bincount": by_bincount, "add.at": by_add_at}, in_torch


def maxima(distinct: int) -> tuple[dict[str, Routine], Routine]:
    def peer(on: SciPy, x: Any, keys: Any) -> Any:
        greatest = x[:distinct].copy()
        on.xp.maximum.at(greatest, keys, x)
        return greatest

    def in_torch(on: Torch, x: Any, keys: Any) -> Any:
        return x[:distinct].scatter_reduce(0, keys.long(), x, "amax")

    return {"maximum.at": peer}, in_torch


def group(dice: Dice) -> Case:
    """The peers are told the keys' range. The first elements have one key each, so all occur."""
    x = dice.data(REALS, max_axes=1, bits=INTEGER_BITS)
    op = dice.pick(["sum", "sum", "mean", "max"])
    distinct = min(dice.pick([10, 1000, 30_000, MANY_KEYS, 4 * MANY_KEYS]), x.size // 2)
    keys, order = dice.below(distinct, x.size), dice.pick(["random", "random", "sorted"])
    if order == "sorted":
        keys.sort()
    keys[:distinct] = dice.xp.arange(distinct)
    keys = keys.astype(dice.pick(["int32", "int64"]))
    peers, in_torch = maxima(distinct) if op == "max" else sums(distinct, op == "mean")
    return Case(
        f"{op} by {distinct:,} {order} {keys.dtype} keys",
        [x, keys],
        lambda x, keys: x.reduce_by_key(keys, op)[1],
        peers,
        in_torch,
        exact=op == "max",
        target=TARGET_OF_MANY_KEYS if op == "sum" and distinct >= MANY_KEYS else None,
    )
