"""Steps that move elements: by a rule of the shape, or as a mask or indices select them."""

from collections.abc import Callable
from typing import Any

import gpulane
from bench.draws.case import Case, Routine, SciPy, Torch
from bench.draws.dice import EVERY_TYPE, Dice, along


def moved(
    name: str, arrays: list[Any], ours: Callable[..., Any], peer: Routine, in_torch: Routine
) -> Case:
    return Case(name, arrays, ours, {name.split()[0]: peer}, in_torch, exact=True)


def transpose(dice: Dice) -> Case:
    x = dice.data(EVERY_TYPE, axes=2)
    while (order := dice.order(x.ndim)) == sorted(order):
        pass
    return moved(
        f"transpose to {order}",
        [x],
        lambda x: x.transpose(order),
        lambda on, x: x.transpose(order).copy(),
        lambda on, x: x.permute(order).contiguous(),
    )


def part(dice: Dice) -> Case:
    x = dice.data(EVERY_TYPE)
    choices = {":": slice(None), "1:": slice(1, None), ":-1": slice(-1), "::2": slice(0, None, 2)}
    while set(typed := [dice.pick(list(choices)) for _ in x.shape]) == {":"}:
        pass
    spans = tuple(choices[each] for each in typed)
    return moved(
        f"slice [{', '.join(typed)}]",
        [x],
        lambda x: x[spans],
        lambda on, x: x[spans].copy(),
        lambda on, x: x[spans].clone(memory_format=on.torch.contiguous_format),
    )


def flip(dice: Dice) -> Case:
    x = dice.data(EVERY_TYPE)
    axis = dice.axis(x)
    return moved(
        f"flip {along(axis)}",
        [x],
        lambda x: x.flip(axis),
        lambda on, x: on.xp.flip(x, axis).copy(),
        lambda on, x: x.flip(axis),
    )


def pad(dice: Dice) -> Case:
    x = dice.data(EVERY_TYPE, length=16)
    width, axes = dice.between(1, 8), dice.axes(x, dice.between(1, 3), 16)
    widths = [(width, width) if axis in axes else (0, 0) for axis in range(x.ndim)]
    return moved(
        f"pad by {width} {along(axes)}",
        [x],
        lambda x: x.pad(widths),
        lambda on, x: on.xp.pad(x, widths),
        lambda on, x: on.torch.nn.functional.pad(x, [n for both in widths[::-1] for n in both]),
    )


def roll(dice: Dice) -> Case:
    x = dice.data(EVERY_TYPE)
    axis = dice.axis(x)
    shift = dice.between(1, x.shape[axis] - 1)
    return moved(
        f"roll by {shift:,} {along(axis)}",
        [x],
        lambda x: x.roll(shift, axis),
        lambda on, x: on.xp.roll(x, shift, axis),
        lambda on, x: x.roll(shift, axis),
    )


def repeat(dice: Dice) -> Case:
    x = dice.data(EVERY_TYPE)
    count, axis = dice.between(2, 4), dice.axis(x)
    return moved(
        f"repeat {count} times {along(axis)}",
        [x],
        lambda x: x.repeat(count, axis),
        lambda on, x: x.repeat(count, axis),
        lambda on, x: x.repeat_interleave(count, axis),
    )


def concatenate(dice: Dice) -> Case:
    x = dice.data(EVERY_TYPE)
    axis = dice.axis(x)
    return moved(
        f"concatenate {along(axis)}",
        [x, dice.array(x.shape, x.dtype)],
        lambda *both: gpulane.concatenate(both, axis),
        lambda on, *both: on.xp.concatenate(both, axis),
        lambda on, *both: on.torch.cat(both, axis),
    )


def move(dice: Dice) -> Case:
    return dice.pick([transpose, transpose, part, flip, pad, roll, repeat, concatenate])(dice)


def masked(dice: Dice, x: Any) -> tuple[str, list[Any]]:
    share = dice.pick([0.01, 0.1, 0.5, 0.9])
    return f"{share:.0%}", [x, dice.uniform(*x.shape) < share]


def filtering(dice: Dice, x: Any) -> Case:
    share, arrays = masked(dice, x)

    def peer(on: SciPy | Torch, x: Any, kept: Any) -> Any:
        return x[kept]

    return moved(f"filter {share}", arrays, lambda x, kept: x.filter(kept), peer, peer)


def partition(dice: Dice, x: Any) -> Case:
    share, arrays = masked(dice, x)
    return moved(
        f"partition {share}",
        arrays,
        lambda x, first: x.partition(first)[0],
        lambda on, x, first: on.xp.concatenate([x[first], x[~first]]),
        lambda on, x, first: on.torch.cat([x[first], x[~first]]),
    )


def take(dice: Dice, x: Any) -> Case:
    axis = dice.axis(x)
    return moved(
        f"take {along(axis)}",
        [x, dice.below(x.shape[axis], x.shape[axis])],
        lambda x, at: x.take(at, axis),
        lambda on, x, at: x.take(at, axis),
        lambda on, x, at: x.index_select(axis, at),
    )


def gather(dice: Dice, x: Any) -> Case:
    axis = dice.axis(x)
    return moved(
        f"take_along_axis {along(axis)}",
        [x, dice.below(x.shape[axis], *x.shape)],
        lambda x, at: x.take_along_axis(at, axis),
        lambda on, x, at: on.xp.take_along_axis(x, at, axis),
        lambda on, x, at: x.gather(axis, at),
    )


def scatter(dice: Dice, x: Any) -> Case:
    """To distinct positions, since the peers leave it open which of equal ones wins."""
    step = dice.pick([2, 10, 100])
    count = x.size // step

    def peer(on: SciPy, x: Any, at: Any, values: Any) -> Any:
        result = x.copy()
        result.ravel()[at] = values
        return result

    return moved(
        f"scatter to 1 in {step}",
        [x, dice.uniform(count).argsort() * step, dice.array((count,), x.dtype)],
        lambda x, at, values: x.scatter(at, values),
        peer,
        lambda on, x, at, values: x.view(-1).scatter(0, at, values).view(x.shape),
    )


def selection(dice: Dice) -> Case:
    make = dice.pick([filtering, filtering, partition, take, gather, scatter])
    return make(dice, dice.data(EVERY_TYPE))
