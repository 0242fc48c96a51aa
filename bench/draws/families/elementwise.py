"""Functions of one array and of two, short chains of them, and casts."""

from typing import Any

import gpulane
from bench.draws.case import Case, SciPy, Torch
from bench.draws.dice import COMPLEX, EVERY_TYPE, FLOATS, HALVES, NUMBERS, REALS, SIGNED, Dice, by

# Each has this name in all libraries.
OF_ONE = dict.fromkeys(["exp", "log", "sqrt", "sin", "tanh"], NUMBERS)
OF_ONE |= {"abs": SIGNED + FLOATS + COMPLEX, "floor": FLOATS}
OF_TWO = dict.fromkeys(["add", "subtract", "multiply", "divide"], NUMBERS)
OF_TWO |= dict.fromkeys(["maximum", "greater"], REALS) | {"bitwise_xor": ["bool", *SIGNED]}
# The exponential of such an integer is finite in float32.
SMALL_BITS = 6


def call(on: SciPy, name: str, x: Any, *others: Any) -> Any:
    """A ufunc casts as it reads, which saves a pass."""
    widens = x.dtype.kind != "c" and on.dtype.kind == "f"
    return getattr(on.xp, name)(x, *others, **({"dtype": on.dtype} if widens else {}))


def promoted(on: Torch, x: Any) -> Any:
    """PyTorch by itself takes integers to float32, but no further, and keeps 16-bit floats."""
    by_itself = on.dtype == on.torch.float32 and not x.is_floating_point()
    return x if by_itself or on.dtype == on.torch.bool else on.cast(x)


def of_one(dice: Dice) -> Case:
    name = dice.pick(list(OF_ONE))
    return Case(
        name,
        [dice.data(OF_ONE[name], bits=SMALL_BITS)],
        lambda x: x.transform(name),
        {name: lambda on, x: call(on, name, x)},
        lambda on, x: getattr(on.torch, name)(promoted(on, x)),
    )


def of_two(dice: Dice) -> Case:
    name = dice.pick(list(OF_TWO))
    x = dice.data(OF_TWO[name])
    shape = tuple(1 if dice.chance(0.5) else n for n in x.shape) if dice.chance(0.6) else x.shape
    return Case(
        f"{name} {by(shape)}",
        [x, dice.array(shape, x.dtype)],
        lambda x, y: x.transform(name, y),
        {name: lambda on, x, y: call(on, name, x, y)},
        lambda on, x, y: getattr(on.torch, name)(promoted(on, x), y),
    )


def rescaling(dice: Dice) -> Case:
    return Case(
        "scale, shift and clip",
        [dice.data(REALS, bits=SMALL_BITS)],
        lambda x: (x * 1.5 + 1).clip(0, 40),
        {"clip": lambda on, x: (call(on, "multiply", x, 1.5) + 1).clip(0, 40)},
        lambda on, x: (promoted(on, x) * 1.5).add_(1).clamp_(0, 40),
    )


def choice(dice: Dice) -> Case:
    x = dice.data(EVERY_TYPE)
    return Case(
        "where",
        [x, dice.array(x.shape, x.dtype), dice.array(x.shape, bool)],
        lambda x, y, condition: gpulane.where(condition, x, y),
        {"where": lambda on, x, y, condition: on.xp.where(condition, x, y)},
        lambda on, x, y, condition: on.torch.where(condition, x, y),
        exact=True,
    )


def cast(dice: Dice) -> Case:
    x = dice.data(REALS)
    others = SIGNED if x.dtype.kind in "iu" else HALVES
    wanted = dice.pick([each for each in [*others, "float32", "float64"] if each != x.dtype.name])
    return Case(
        f"cast to {wanted}",
        [x],
        lambda x: x.astype(wanted),
        {"astype": lambda on, x: x.astype(on.dtype)},
        lambda on, x: x.to(on.dtype),
    )


def draw(dice: Dice) -> Case:
    return dice.pick([of_one, of_one, of_two, of_two, of_two, rescaling, choice, cast])(dice)
