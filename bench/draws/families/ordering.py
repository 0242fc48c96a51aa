"""Sorts, top k, unique, quantiles and searches."""

from typing import Any

import numpy as np

from bench.draws.case import Case, SciPy, Torch
from bench.draws.dice import ORDERED, REALS, Dice, along

QUANTILES = [[0.99], [0.25, 0.5, 0.75], [0.01, 0.05, 0.5, 0.95, 0.99]]


def values(dice: Dice, x: Any) -> Case:
    axis = dice.axis(x)
    return Case(
        f"sort {along(axis)}",
        [x],
        lambda x: x.sort(axis),
        {"sort": lambda on, x: on.xp.sort(x, axis)},
        lambda on, x: x.sort(axis).values,
        exact=True,
    )


def positions(dice: Dice, x: Any) -> Case:
    axis = dice.axis(x)
    return Case(
        f"argsort {along(axis)}",
        [x],
        lambda x: x.argsort(axis),
        {"argsort": lambda on, x: on.xp.argsort(x, axis, kind="stable")},
        lambda on, x: x.argsort(dim=axis, stable=True),
    )


def top(dice: Dice, x: Any) -> Case:
    """The least, because the libraries put NaN in different places when they descend."""
    axis = dice.axis(x, 8)
    k = dice.pick([each for each in [1, 5, 10, 50, 100, 1000] if each < x.shape[axis]])
    first = (*[slice(None)] * axis, slice(k))
    return Case(
        f"top {k} {along(axis)}",
        [x],
        lambda x: x.sort(axis, top=k),
        {"partition": lambda on, x: on.xp.sort(on.xp.partition(x, k - 1, axis)[first], axis)},
        lambda on, x: x.topk(k, axis, largest=False).values,
        reference=lambda on, x: on.xp.sort(x, axis)[first],
        exact=True,
    )


def unique(dice: Dice, x: Any) -> Case:
    counts = dice.chance(0.5)
    return Case(
        "unique, counts" if counts else "unique",
        [x],
        lambda x: x.unique_counts() if counts else x.unique(),
        {"unique": lambda on, x: on.xp.unique(x, return_counts=counts)},
        lambda on, x: x.unique(return_counts=counts),
        exact=True,
    )


def sort(dice: Dice) -> Case:
    return dice.pick([values, positions, top, unique])(dice, dice.data(ORDERED, length=8))


def quantile(dice: Dice) -> Case:
    x = dice.data(REALS)
    axis = dice.axis_or_all(x)
    is_median = dice.chance(0.5)
    shares = [0.5] if is_median else dice.pick(QUANTILES)

    def reference(on: SciPy, x: Any, q: Any) -> Any:
        """CuPy's quantile overlooks NaN, and both libraries subtract integers in their own type."""
        x = on.cast(x)
        found = on.xp.where(on.xp.isnan(x).any(axis), np.nan, on.xp.quantile(x, q, axis))
        return found[0] if is_median else found

    def lower_median(on: Torch, x: Any, q: Any) -> Any:
        """PyTorch does not take the mean of two middle elements, and is timed all the same."""
        return x.median() if axis is None else x.median(axis).values

    arrays = [x, dice.xp.asarray(shares)]
    if is_median:
        return Case(
            f"median {along(axis)}",
            arrays,
            lambda x, q: x.median(axis),
            {"median": lambda on, x, q: on.xp.median(x, axis)},
            lower_median,
            reference=reference,
        )
    return Case(
        f"quantiles, {len(shares)} {along(axis)}",
        arrays,
        lambda x, q: x.quantile(shares, axis),
        {"quantile": lambda on, x, q: on.xp.quantile(x, q, axis)},
        lambda on, x, q: on.cast(x).quantile(on.cast(q), axis),
        reference=reference,
    )


def search(dice: Dice) -> Case:
    x = dice.data(REALS)
    length, side = dice.pick([10, 256, 5000, 100_000, 1 << 20]), dice.pick(["left", "right"])
    return Case(
        f"search in {length:,}, {side}",
        [x, dice.array((length,), x.dtype, "sorted")],
        lambda x, table: table.searchsorted(x, side),
        {"searchsorted": lambda on, x, table: on.xp.searchsorted(table, x, side)},
        lambda on, x, table: on.torch.searchsorted(table, x, side=side),
    )
