"""Random chains that also have 16-bit floats and complex numbers."""

import numpy as np

from tests.harness import complex_functions, scan
from tests.harness.chains import Chain, broadcasts
from tests.harness.contract import OPERANDS
from tests.harness.data import pick, random_array, widened
from tests.harness.dtypes import COMPLEX, HALVES, from_parts, nearest_half
from tests.harness.elementwise import transform

MOVES = ["filter", "partition", "gather", "take", "reverse", "move", "concatenate"]
# These keep a half type. The reductions, scans and groups of a Chain are minima and maxima.
KEEPING = [*MOVES, "sort", "reduce", "scan", "unique", "quantile", "group", "rank_filter"]
SELECTING = [f"FUNCTION_{name}" for name in ["MINIMUM", "MAXIMUM", "CLIP", "WHERE"]]


class MixedChain(Chain):
    """Until `finish`, it holds a half as float32, which promotes as the half computes."""

    def __init__(self, rng, inputs):
        super().__init__(rng, {name: widened(x) for name, x in inputs.items()})
        self.halves = {name: x.dtype.name for name, x in inputs.items() if x.dtype.name in HALVES}

    def grow(self, kinds):
        self.kind, self.half, before = pick(self.rng, kinds), None, len(self.values)
        super().grow(["any_step"])
        for name in list(self.values)[before:]:
            if self.half and self.values[name].dtype == np.float32:
                self.halves[name] = self.half
                self.values[name] = widened(nearest_half(self.values[name], self.half))

    def finish(self):
        self.values |= {
            name: nearest_half(self.values[name], to) for name, to in self.halves.items()
        }

    def other(self, fits):
        takes_complex = self.values[self.name].dtype.kind == "c"
        return super().other(lambda y: (takes_complex or y.dtype.kind != "c") and fits(y))

    def any_step(self, x):
        if x.dtype.kind == "c":
            if self.kind in [*MOVES, "totals", "generate"]:
                return getattr(self, self.kind)(x)
            return getattr(self, f"complex_{self.kind}", self.complex_transform)(x)
        if self.kind == "cast" and self.rng.random() < 0.7:
            to = pick(self.rng, HALVES + COMPLEX)
            self.half = to if to in HALVES else None
            cast = widened(nearest_half(x, to)) if self.half else x.astype(to)
            return transform("cast", dtype=to), cast
        made = getattr(self, self.kind)(x)
        self.half = made and self.half_kept_by(made[0])
        return made

    def half_kept_by(self, step):
        (how,) = step.values()
        typed = [self.name, *(each["ref"] for each in how.get("operands", []) if "ref" in each)]
        if self.kind not in KEEPING and how.get("function") not in SELECTING:
            return None
        typed = typed[1:] if how.get("function") == "FUNCTION_WHERE" else typed
        # A half holds every value of a type of one byte.
        types = {self.halves.get(name) for name in typed if self.values[name].itemsize > 1}
        return types.pop() if len(types) == 1 else None

    def complex_transform(self, z):
        function = pick(self.rng, [each for each in complex_functions.EXACT if each != "where"])
        names = [self.other(lambda y: broadcasts(z.shape, y.shape)) for _ in OPERANDS[function]]
        operands = [pick(self.rng, [name, name, 3, 0.25 - 2j]) for name in names]
        arrays = [self.values.get(each, each) for each in operands]
        return transform(function, *operands), complex_functions.exact_result(function, z, *arrays)

    def complex_cast(self, z):
        to = pick(self.rng, [*COMPLEX, "bool"])
        with np.errstate(over="ignore"):
            return transform("cast", dtype=to), z.astype(to)

    def complex_increment(self, z):
        return {"increment": {"by": 7}}, z + 7

    def complex_total(self, z):
        axis = pick(self.rng, [None, self.axis(z)])
        step = {"reduce": {"op": "REDUCTION_SUM", "axis": axis}}
        return (step, z.sum(axis)) if sums_are_exact(z) else None

    def complex_scan(self, z):
        axis = pick(self.rng, [None, self.axis(z)])
        return (scan.step("sum", axis), z.cumsum(axis)) if sums_are_exact(z) else None

    def complex_unique(self, z):
        # Which of the values with a NaN stands for them is open.
        return None if np.isnan(z).any() else self.unique(z)


def sums_are_exact(z):
    return (z == z.round()).all() and abs(z).sum() < 2**23


def random_mixed_chain(rng, kinds):
    shape = rng.integers(1, 14, rng.integers(1, 4))
    inputs = {
        "a": rng.integers(-20, 20, shape, pick(rng, ["int8", "int16", "int64"])),
        "c": random_array(rng, "bool", shape),
        "g": random_array(rng, pick(rng, HALVES), shape),
        "h": random_array(rng, pick(rng, HALVES), shape),
        "z": from_parts(*rng.integers(-9, 9, (2, *shape)), pick(rng, COMPLEX)),
    }
    chain = MixedChain(rng, inputs)
    while len(chain.steps) < 14:
        chain.grow([*kinds, "cast", "cast"])
    chain.finish()
    return inputs, chain
