"""Reductions, scans, and chains that reduce each row and use the result on it."""

from typing import Any

from bench.draws.case import Case, SciPy, Torch
from bench.draws.dice import EVERY_TYPE, FLOATS, NUMBERS, ORDERED, REALS, Dice, along
from gpulane import Chain

# Keeps a row whose elements are all but equal from magnifying the rounding of its mean.
EPSILON = 1e-3

REDUCTIONS = dict.fromkeys(["sum", "mean", "var", "std"], NUMBERS)
REDUCTIONS |= dict.fromkeys(["min", "max", "argmin", "argmax"], REALS)
REDUCTIONS |= dict.fromkeys(["any", "count_nonzero"], EVERY_TYPE) | {"nansum": FLOATS}
ARITHMETIC = ["sum", "nansum", "mean", "var", "std"]


def softmax(x: Any, axis: int) -> Case:
    def ours(x: Chain) -> Chain:
        powers = (x - x.max(axis, keepdims=True)).transform("exp")
        return powers / powers.sum(axis, keepdims=True)

    def peer(on: SciPy, x: Any) -> Any:
        powers = on.xp.exp(on.xp.subtract(x, x.max(axis, keepdims=True), dtype=on.dtype))
        return powers / powers.sum(axis, keepdims=True)

    name = f"softmax {along(axis)}"
    return Case(name, [x], ours, {"steps": peer}, lambda on, x: x.softmax(axis, dtype=on.dtype))


def standardising(x: Any, axis: int) -> Case:
    def ours(x: Chain) -> Chain:
        spread = (x.reduce("var", axis, keepdims=True) + EPSILON).transform("sqrt")
        return (x - x.mean(axis, keepdims=True)) / spread

    def peer(on: SciPy, x: Any) -> Any:
        each = {"axis": axis, "dtype": on.dtype, "keepdims": True}
        return (x - x.mean(**each)) / on.xp.sqrt(x.var(**each) + EPSILON)

    def in_torch(on: Torch, x: Any) -> Any:
        x = on.cast(x)
        if axis == x.ndim - 1:
            return on.torch.nn.functional.layer_norm(x, x.shape[-1:], eps=EPSILON)
        variance, mean = on.torch.var_mean(x, axis, correction=0, keepdim=True)
        return (x - mean).div_((variance + EPSILON).sqrt())

    return Case(f"standardise {along(axis)}", [x], ours, {"steps": peer}, in_torch, scale=1)


def normalising(x: Any, axis: int) -> Case:
    def peer(on: SciPy, x: Any) -> Any:
        return x / on.xp.sqrt(on.xp.square(x, dtype=on.dtype).sum(axis, keepdims=True))

    return Case(
        f"normalise {along(axis)}",
        [x],
        lambda x: x / (x * x).sum(axis, keepdims=True).transform("sqrt"),
        {"steps": peer},
        lambda on, x: x / on.torch.linalg.vector_norm(x, 2, axis, True, dtype=on.dtype),
    )


def rows(dice: Dice) -> Case:
    make = dice.pick([softmax, standardising, normalising])
    x = dice.data(FLOATS + ["uint8", "int16"] * (make is standardising), axes=2)
    return make(x, dice.axis(x))


def reduction(dice: Dice) -> Case:
    name = dice.pick(list(REDUCTIONS))
    x = dice.data(REDUCTIONS[name])
    several = x.ndim > 2 and not name.startswith("arg") and dice.chance(0.25)
    axis = dice.axes(x, 2) if several else dice.axis_or_all(x)

    def peer(on: SciPy, x: Any) -> Any:
        widens = name in ARITHMETIC and x.dtype.kind != "c" and x.dtype != on.dtype
        return getattr(on.xp, name)(x, axis, **({"dtype": on.dtype} if widens else {}))

    def in_torch(on: Torch, x: Any) -> Any:
        routine = getattr(on.torch, {"min": "amin", "max": "amax"}.get(name, name))
        if name in ["var", "std"]:
            return routine(on.cast(x), axis, correction=0)
        widens = name in ARITHMETIC and on.dtype.is_floating_point
        where = {} if axis is None else {"dim": axis}
        return routine(x, **where, **({"dtype": on.dtype} if widens else {}))

    return Case(
        f"{name} {along(axis)}",
        [x],
        lambda x: x.reduce(name.removeprefix("nan"), axis, skip_nan=name == "nansum"),
        {name: peer},
        in_torch,
        exact=name not in ARITHMETIC,
    )


def running_sum(dice: Dice) -> Case:
    x = dice.data(EVERY_TYPE)
    axis = dice.axis(x)
    return Case(
        f"running sum {along(axis)}",
        [x],
        lambda x: x.scan("sum", axis),
        {"cumsum": lambda on, x: x.cumsum(axis, on.dtype)},
        lambda on, x: x.cumsum(axis, dtype=on.dtype if x.is_floating_point() else None),
    )


def running_maximum(dice: Dice) -> Case:
    x = dice.data(ORDERED)
    axis = dice.axis(x)
    return Case(
        f"running maximum {along(axis)}",
        [x],
        lambda x: x.scan("max", axis),
        {"accumulate": lambda on, x: on.xp.maximum.accumulate(x, axis)},
        lambda on, x: x.cummax(axis).values,
        exact=True,
    )


def scan(dice: Dice) -> Case:
    return running_sum(dice) if dice.chance(0.8) else running_maximum(dice)
