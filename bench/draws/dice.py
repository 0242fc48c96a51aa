"""Draws types, shapes and data. Choices are made on the host, and data on the device."""

import math
from collections.abc import Sequence
from typing import Any

import ml_dtypes
import numpy as np
import scipy.fft

SIGNED = ["int8", "int16", "int32", "int64"]
UNSIGNED = ["uint8", "uint16", "uint32", "uint64"]
INTEGERS = SIGNED + UNSIGNED
HALVES = ["float16", np.dtype(ml_dtypes.bfloat16).name]
# float32 is what most work comes in, so it is drawn more often than any other type.
FLOATS = [*HALVES, *["float32"] * 3, "float64"]
COMPLEX = ["complex64", "complex128"]
REALS = INTEGERS + FLOATS
NUMBERS = REALS + COMPLEX
ORDERED = ["bool", *REALS]
EVERY_TYPE = ["bool", *NUMBERS]

MAX_AXES = 4
# The right answer takes 8 or 16 bytes for each element, several times over.
MAX_COUNT = 1 << 26
NAN_SHARE = 1e-3

Shape = tuple[int, ...]


class Dice:
    def __init__(self, seed: Sequence[int], xp: Any, mib: tuple[float, float]) -> None:
        self.xp = xp
        self._mib = mib
        self._choices = np.random.default_rng(seed)
        self._elements = xp.random.default_rng(self.between(0, 1 << 31))
        # That of the last array from `data`.
        self.kind = ""

    def pick[T](self, choices: Sequence[T]) -> T:
        return choices[self.between(0, len(choices) - 1)]

    def chance(self, share: float) -> bool:
        return bool(self._choices.random() < share)

    def between(self, least: int, most: int) -> int:
        return int(self._choices.integers(least, most, endpoint=True))

    def order(self, count: int) -> list[int]:
        return [int(each) for each in self._choices.permutation(count)]

    def axes(self, x: Any, count: int, length: int = 1) -> tuple[int, ...]:
        """Some that are at least so long, and as often as not the last of those."""
        fit = [axis for axis in range(x.ndim) if x.shape[axis] >= length]
        if self.chance(0.5):
            return tuple(fit[-count:])
        return tuple(sorted(fit[each] for each in self.order(len(fit))[:count]))

    def axis(self, x: Any, length: int = 1) -> int:
        return self.axes(x, 1, length)[0]

    def axis_or_all(self, x: Any) -> int | None:
        return None if self.chance(0.25) else self.axis(x)

    def data(
        self,
        types: Sequence[str],
        *,
        axes: int = 1,
        length: int = 1,
        max_axes: int = MAX_AXES,
        bits: int = 64,
    ) -> Any:
        """An array with so many `axes` of at least `length`. Integers take up to `bits` bits."""
        dtype = np.dtype(self.pick(types))
        least, most = (math.ceil(each * 2**20 / dtype.itemsize) for each in self._mib)
        count = self._log_uniform(least, max(least, min(most, MAX_COUNT)))
        if count < length**axes:
            raise ValueError(f"--mib is too small for {axes} axes of {length} {dtype}")
        shape: Shape = ()
        while sum(each >= length for each in shape) < axes:
            shape = self._shape(count, self.between(axes, max_axes))
        kinds = ["random", "random", "sorted", "constant", "narrow"]
        self.kind = self.pick(kinds if dtype.kind in "biu" else [*kinds, "NaN"])
        return self.array(shape, dtype, self.kind, bits)

    def array(self, shape: Shape, dtype: Any, kind: str = "random", bits: int = 64) -> Any:
        dtype, count = np.dtype(dtype), math.prod(shape)
        if dtype.kind == "c":
            flat = self._floats(count, kind) + 1j * self._floats(count, kind)
        elif dtype.kind == "b":
            share = {"constant": 1, "narrow": 0.01}.get(kind, 0.5)
            flat = self.uniform(count) if kind != "sorted" else self.xp.linspace(1, 0, count)
            flat = flat < share
        elif dtype.kind in "iu":
            flat = self._integers(count, kind, min(bits, 8 * dtype.itemsize), dtype.kind == "i")
        else:
            flat = self._floats(count, kind)
        return flat.astype(dtype, copy=False).reshape(shape)

    def uniform(self, *shape: int) -> Any:
        return self._elements.random(shape)

    def below(self, limit: int, *shape: int) -> Any:
        return (self.uniform(*shape) * float(limit)).astype(np.int64)

    def _floats(self, count: int, kind: str) -> Any:
        if kind == "constant":
            return self.xp.full(count, 3.0)
        if kind == "narrow":
            return 1 + self.uniform(count) / 4
        x = self._elements.standard_normal(count)
        if kind == "NaN":
            return self.xp.where(self.uniform(count) < NAN_SHARE, np.nan, x)
        return self.xp.sort(x) if kind == "sorted" else x

    def _integers(self, count: int, kind: str, bits: int, signed: bool) -> Any:
        if kind == "constant":
            return self.xp.full(count, 3, np.int64)
        if kind == "narrow":
            return 16 + self.below(16, count)
        words = self.below(1 << 32, count) << 32 | self.below(1 << 32, count)
        x = (words if signed else words.view(np.uint64)) >> (64 - bits)
        return self.xp.sort(x) if kind == "sorted" else x

    def _shape(self, count: int, ndim: int) -> Shape:
        """Of at least `count` elements. One axis, in any place, has what the others leave."""
        lengths = [count]
        while math.prod(lengths) > count // 2:
            lengths = [self._length() for _ in range(ndim - 1)]
        rest = math.ceil(count / math.prod(lengths))
        lengths.append(rest | 1 if self.chance(0.3) else scipy.fft.next_fast_len(rest, real=True))
        return tuple(lengths[each] for each in self.order(ndim))

    def _length(self) -> int:
        short, power = self.between(2, 8), 1 << self.between(4, 13)
        return self.pick([short, power, self._log_uniform(9, 10_000) | 1])

    def _log_uniform(self, least: int, most: int) -> int:
        return round(least * math.pow(most / least, self._choices.random()))


def float_type(x: Any) -> Any:
    """That of the weights for such data: float32 if that holds its numbers, and else float64."""
    return np.finfo(np.promote_types(x.dtype, np.float32)).dtype


def by(lengths: Sequence[int]) -> str:
    return " x ".join(f"{each:,}" for each in lengths)


def along(axes: int | Sequence[int] | None) -> str:
    if axes is None:
        return "of all"
    return f"along {axes if isinstance(axes, int) else ' and '.join(map(str, axes))}"
