"""Random chains of steps that branch, and what NumPy makes of them."""

import numpy as np

from tests.harness import (
    convolution,
    convolve_nd,
    convolve_step,
    elementwise,
    fourier,
    iir,
    moves,
    rank_filter,
    resample,
    scan,
    spectra,
)
from tests.harness.contract import OPERANDS, REVISIONS
from tests.harness.data import pick, random_array
from tests.harness.elementwise import transform
from tests.harness.service import pack
from tests.harness.windows import in_floats, random_boundary, random_origins

# Devices differ in the sign that they give a NaN. Those of 0.1 come more often, since only a pass
# of nothing else takes the light kernel.
FUNCTIONS = [each for each in elementwise.EXACT if each not in ["signbit", "copysign"]]
FUNCTIONS += 3 * [each for each in FUNCTIONS if REVISIONS[each] == 1]


class Chain:
    """Steps whose results are exact, and what NumPy makes of each. Any may read any earlier one."""

    def __init__(self, rng, inputs):
        self.rng, self.values, self.steps = rng, dict(inputs), []

    def grow(self, kinds):
        names = list(self.values)
        self.name = pick(self.rng, [*names, *names[-1:] * len(names)])
        x = self.values[self.name]
        try:
            made = getattr(self, pick(self.rng, kinds))(x)
        except (elementwise.RefusedError, LookupError):
            return
        if made is not None and all(np.size(each) < 20_000 for each in made[1:]):
            names = [f"v{len(self.values) + i}" for i in range(len(made) - 1)]
            self.steps.append(made[0] | {"input": self.name, "outputs": names})
            self.values |= zip(names, map(np.asarray, made[1:]), strict=True)

    def other(self, fits):
        names = [name for name, value in self.values.items() if fits(value)]
        if not names:
            raise LookupError
        return pick(self.rng, names)

    def axis(self, x):
        if x.ndim == 0:
            raise LookupError
        return int(self.rng.integers(-x.ndim, x.ndim))

    def transform(self, x):
        function = pick(self.rng, FUNCTIONS)
        operands, shape = [], x.shape
        for _ in OPERANDS[function]:
            name = self.other(lambda y, shape=shape: broadcasts(shape, y.shape))
            operands.append(pick(self.rng, [name, name, 3, 0.25]))
            shape = np.broadcast_shapes(shape, self.values[name].shape)
        arrays = [self.values.get(each, each) for each in operands]
        return transform(function, *operands), elementwise.reference(function, x, *arrays)

    def cast(self, x):
        dtype = pick(self.rng, ["bool", "int8", "uint16", "int32", "int64", "float32", "float64"])
        return transform("cast", dtype=dtype), elementwise.cast(x, dtype)

    def increment(self, x):
        if x.dtype != bool:
            return {"increment": {"by": 7}}, elementwise.reference("add", x, 7)
        return None

    def convolve(self, x):
        if x.dtype.kind != "i" or x.size == 0:
            return None
        mask = self.rng.integers(-5, 6, self.rng.integers(1, 6))
        how = {"mode": pick(self.rng, ["same", "full"]), "axes": [self.axis(x)]}
        how["boundary"] = pick(self.rng, list(convolve_step.PADS))
        return convolve_step.step(mask=pack(mask), **how), convolution.reference(x, mask, **how)

    def window(self, x):
        """Lengths along some axes, and where the window lies."""
        axes = self.rng.permutation(x.ndim)[: self.rng.integers(1, 4)].tolist()
        if x.size == 0 or not axes:
            raise LookupError
        sizes = self.rng.integers(1, 5, len(axes)).tolist()
        place = {"axes": axes, "origins": random_origins(self.rng, sizes)}
        return sizes, place | random_boundary(self.rng)

    def correlate(self, x):
        if x.dtype.kind != "i":
            return None
        sizes, how = self.window(x)
        how |= {"mask": self.rng.integers(-5, 6, sizes), "correlate": True}
        return convolve_nd.step(**how), convolve_nd.reference(x, **how)

    def rank_filter(self, x):
        # Which of two zeros it picks is open, and a later division would tell.
        if np.signbit(x[x == 0]).any():
            return None
        sizes, how = self.window(x)
        how |= {"choice": pick(self.rng, rank_filter.OPS), "sizes": sizes}
        return rank_filter.step(**how), rank_filter.reference(x, **how)

    def signal_axis(self, x):
        """Only of integers so small that the floats of the next four steps are exact."""
        if x.dtype.kind not in "biu" or x.size == 0 or np.abs(x.astype(float)).max() > 500:
            raise LookupError
        return self.axis(x)

    def resample(self, x):
        up, down, length = self.rng.integers(1, 5, 3).tolist()
        how = {"axis": self.signal_axis(x), "up": up, "down": down} | random_boundary(self.rng)
        how |= {"taps": self.rng.integers(1, 6, length) / 2, "mode": pick(self.rng, resample.MODES)}
        return resample.step(**how), resample.reference(x, **how)

    def iir(self, x):
        how = {"axis": self.signal_axis(x), "b": [1, 2], "a": [1, -1]}
        return iir.step(**how), iir.reference(x, **how)[0].astype(in_floats(x))

    def fft(self, x):
        how = {"axes": [self.signal_axis(x)], "lengths": [2], "real": True, "inverse": True}
        return fourier.step(**how), fourier.reference(x, **how).astype(in_floats(x))

    def spectrogram(self, x):
        how = {"axis": self.signal_axis(x), "hop": int(self.rng.integers(1, 4))}
        how |= {"kind": "power", "window": np.array([1, 2])}
        return spectra.step(**how), spectra.reference(x, **how).astype(in_floats(x))

    def sort(self, x):
        axis, top = self.axis(x), pick(self.rng, [None, 3])
        order = np.argsort(x, axis, kind="stable")
        order = np.take(order, range(order.shape[axis])[:top], axis)
        step = {"sort": {"axis": axis, "indices": True, "top": top}}
        return step, np.take_along_axis(x, order, axis), order

    def reduce(self, x):
        if x.size == 0:
            return None
        op, axis = pick(self.rng, ["max", "argmin"]), pick(self.rng, [None, self.axis(x)])
        keep = bool(self.rng.integers(2))
        step = {"reduce": {"op": f"REDUCTION_{op.upper()}", "axis": axis, "keep_dims": keep}}
        return step, getattr(np, op)(x, axis, keepdims=keep)

    def scan(self, x):
        how = "max" if x.dtype.kind == "f" else "sum", pick(self.rng, [None, self.axis(x)])
        return scan.step(*how), scan.reference(x, *how)

    def condition(self, x):
        name = self.other(lambda y: y.dtype == bool and y.shape == x.shape)
        return {"condition": {"ref": name}}, self.values[name]

    def filter(self, x):
        how, chosen = self.condition(x)
        return {"filter": how | {"indices": True}}, x[chosen], np.flatnonzero(chosen)

    def partition(self, x):
        how, chosen = self.condition(x)
        return {"partition": how}, np.concatenate([x[chosen], x[~chosen]]), chosen.sum()

    def gather(self, x):
        name = self.other(lambda y: y.dtype.kind == "i" and ((y >= -x.size) & (y < x.size)).all())
        return {"gather": {"indices": {"ref": name}}}, np.take(x, self.values[name])

    def take(self, x):
        axis = self.axis(x)
        n = x.shape[axis]
        name = self.other(
            lambda y: y.dtype.kind == "i" and y.ndim == 1 and ((y >= -n) & (y < n)).all()
        )
        step = {"gather": {"indices": {"ref": name}, "axis": axis}}
        return step, np.take(x, self.values[name], axis)

    def total(self, x):
        if x.dtype.kind not in "ib":
            return None
        axis = pick(self.rng, [None, self.axis(x)])
        return {"reduce": {"op": "REDUCTION_SUM", "axis": axis}}, x.sum(axis, np.int64)

    def unique(self, x):
        return {"unique": {"counts": True}}, *np.unique(x, return_counts=True)

    def reverse(self, x):
        return {"reverse": {}}, np.flip(x)

    def move(self, x):
        return moves.random_move(self.rng, x)

    def concatenate(self, x):
        axis = self.axis(x)
        rest = np.delete(x.shape, axis).tolist()
        name = self.other(
            lambda y: (
                (y.dtype, y.ndim) == (x.dtype, x.ndim) and np.delete(y.shape, axis).tolist() == rest
            )
        )
        step = {"concatenate": {"operands": [{"ref": name}], "axis": axis}}
        return step, np.concatenate([x, self.values[name]], axis)

    def totals(self, x):
        axes = self.rng.permutation(x.ndim)[: self.rng.integers(2, 4)].tolist()
        op, keep = pick(self.rng, ["any", "all", "count_nonzero"]), bool(self.rng.integers(2))
        step = {"reduce": {"op": f"REDUCTION_{op.upper()}", "axes": axes, "keep_dims": keep}}
        return step, getattr(np, op)(x, tuple(axes), keepdims=keep)

    def search(self, x):
        name = self.other(lambda y: y.ndim == 1 and y.dtype == x.dtype and is_sorted(y))
        step = {"search": {"values": {"ref": name}, "swap": True}}
        return step, np.searchsorted(self.values[name], x)

    def quantile(self, x):
        if x.size == 0:
            return None
        axis = self.axis(x)
        step = {"quantile": {"quantile": 0.4, "axes": [axis], "method": "INTERPOLATION_LOWER"}}
        # NumPy takes no bool.
        found = np.quantile(x.view("u1") if x.dtype == bool else x, 0.4, axis, method="lower")
        return step, found.astype(x.dtype)

    def histogram(self, x):
        step = {"histogram": {"bins": 5, "low": -3, "high": 4}}
        return step, *np.histogram(x.view("u1") if x.dtype == bool else x, 5, (-3, 4))

    def group(self, x):
        name = self.other(lambda y: y.dtype.kind != "f" and y.shape == x.shape)
        keys = self.values[name]
        greatest = np.array([x[keys == key].max() for key in np.unique(keys)], x.dtype)
        step = {"reduce_by_key": {"op": "REDUCTION_MAX", "keys": {"ref": name}}}
        return step, np.unique(keys), greatest

    def generate(self, x):
        return {"generate": {"sequence": {}}}, np.arange(x.size).reshape(x.shape)


def is_sorted(x):
    return np.array_equal(x, np.sort(x), equal_nan=True)


def broadcasts(a, b):
    return all(m == n or 1 in (m, n) for m, n in zip(a[::-1], b[::-1], strict=False))


ELEMENTWISE = ["transform"] * 6 + ["cast", "increment"]
FILTERS = ["correlate", "rank_filter", "resample", "iir", "fft", "spectrogram"]
EVERYTHING = [*ELEMENTWISE, "convolve", "sort", "reduce", "scan", "partition", "gather", "unique"]
EVERYTHING += ["reverse", "generate", "filter", "filter", "filter", "take", "total"]
EVERYTHING += ["move", "move", "move", "concatenate", "totals"]
EVERYTHING += ["search", "quantile", "histogram", "group", *FILTERS]


def random_chain(rng, kinds):
    shape = rng.integers(1, 14, rng.integers(1, 4))
    inputs = {
        "a": rng.integers(-20, 20, shape, pick(rng, ["int8", "int32", "int64"])),
        "b": random_array(rng, pick(rng, ["float32", "float64"]), shape),
        "c": random_array(rng, "bool", shape),
    }
    chain = Chain(rng, inputs)
    while len(chain.steps) < 14:
        chain.grow(kinds)
    return inputs, chain
