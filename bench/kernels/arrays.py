"""The rows of quantiles, groups, moves, elementwise functions, and complex and 16-bit floats."""

from collections.abc import Callable
from functools import partial
from typing import Any

import cupy as cp
import torch

from bench.kernels.operations import MATRIX, SHORT_ROWS, Function, floats, row, transform
from bench.work import COUNT, SIDE, Peer, Row, Work, random
from tests.harness.service import Fields

Maker = Callable[[], Work]
QUARTILES = [0.25, 0.5, 0.75]
BINS, ENDS = 256, (-4.0, 4.0)


def median(shape: tuple[int, ...], axis: int | None = None) -> Maker:
    """PyTorch's gives the lower of two middle elements, and is timed all the same."""

    def make() -> Work:
        x = random(*shape)
        tensor = torch.as_tensor(x)
        lower = partial(torch.median, tensor) if axis is None else lambda: tensor.median(axis)[0]
        peers = [Peer("CuPy", partial(cp.median, x, axis)), Peer("PyTorch", lower, compared=None)]
        step = {"op": "REDUCTION_MEDIAN"} | ({} if axis is None else {"axis": axis})
        return Work({"x": x}, [{"reduce": step}], cp.median(x, axis), ["float32"], peers)

    return make


def quartiles() -> Work:
    """torch.quantile refuses so many elements."""
    x = random(COUNT)
    expected = cp.quantile(x.astype(cp.float64), QUARTILES)
    peers = [Peer("CuPy", partial(cp.quantile, x, cp.array(QUARTILES)))]
    return Work({"x": x}, [{"quantile": {"quantiles": QUARTILES}}], expected, ["float32"], peers)


def histogram(first: Function = lambda x: x) -> Work:
    x = first(random(COUNT))
    tensor = torch.as_tensor(x)
    peers = [
        Peer("CuPy", lambda: cp.histogram(x, BINS, ENDS)[0]),
        # It rounds otherwise at the edges.
        Peer("PyTorch", lambda: tensor.histc(BINS, *ENDS), compared=None),
    ]
    step = {"histogram": {"bins": BINS, "low": ENDS[0], "high": ENDS[1]}}
    return Work({"x": x}, [step], peers[0].run(), ["int64", "float32"], peers)


def sum_by_key(distinct: int) -> Work:
    """The peers add with atomics, and are told the range of the keys."""
    x, keys = random(COUNT), cp.random.randint(0, distinct, COUNT, cp.int32)
    values, indices = torch.as_tensor(x), torch.as_tensor(keys)
    used = cp.unique(keys)
    sums = cp.bincount(keys, x.astype(cp.float64))[used]
    peers = [
        Peer("CuPy", partial(cp.bincount, keys, x, distinct), compared=None),
        Peer(
            "PyTorch",
            lambda: values.new_zeros(distinct).index_add_(0, indices, values),
            compared=None,
        ),
    ]
    step = {"reduce_by_key": {"op": "REDUCTION_SUM", "keys": {"ref": "y"}}}
    return Work({"x": x, "y": keys}, [step], used, ["int32", "float32"], peers, second=sums)


ORDER_AND_TOTALS: dict[str, tuple[Maker, float]] = {
    "median": (median((COUNT,)), 5),
    "three quantiles": (quartiles, 4),
    "median of rows": (median(SHORT_ROWS, 1), 4),
    "median of 16 frames": (median((16, COUNT // 16), 0), 15),
    "histogram": (histogram, 2),
    "histogram, one bin": (partial(histogram, cp.ones_like), 2),
    "sum by 1,000 keys": (partial(sum_by_key, 1000), 3),
    "sum by 4 million keys": (partial(sum_by_key, 4_000_000), 0.4),
    "search": (
        row({"search": {"values": {"ref": "x"}}, "input": "y"})(
            lambda x, y: cp.searchsorted(y, x),
            lambda x, y: torch.searchsorted(y, x),
            others=lambda: [cp.sort(random(1 << 20))],
        ),
        2,
    ),
    "transpose": (
        row({"transpose": {}})(lambda x: x.T.copy(), lambda x: x.T.contiguous(), shape=MATRIX),
        2.5,
    ),
}


def sliced(shape: tuple[int, ...], *spans: slice, **options: Any) -> Maker:
    items = [
        {name: n for name in ["start", "stop", "step"] if (n := getattr(span, name)) is not None}
        for span in spans
    ]
    return row({"slice": {"items": items}})(
        lambda x: x[spans].copy(),
        lambda x: x[spans].clone(memory_format=torch.contiguous_format),
        shape=shape,
        **options,
    )


def transposed(shape: tuple[int, ...], *axes: int, **options: Any) -> Maker:
    return row({"transpose": {"axes": axes}})(
        lambda x: x.transpose(axes).copy(),
        lambda x: x.permute(axes).contiguous(),
        shape=shape,
        **options,
    )


def as_bytes(x: cp.ndarray) -> cp.ndarray:
    return x.view(cp.uint8)


ALL, INNER = slice(None), slice(1, -2)
MOVES: dict[str, Maker] = {
    "slice, crop": sliced(MATRIX, INNER, INNER),
    "slice, crop uint8": sliced(MATRIX, INNER, INNER, first=as_bytes),
    "slice, all but the first": sliced((COUNT,), slice(1, None)),
    "slice, every other": sliced((COUNT,), slice(None, None, 2)),
    "slice, one of 3 channels": sliced((COUNT // 3, 3), ALL, slice(1, 2)),
    "transpose uint8": transposed(MATRIX, 1, 0, first=as_bytes),
    "transpose, channels first": transposed((4096, 5461, 3), 2, 0, 1),
    "transpose, channels last": transposed((3, 4096, 5461), 1, 2, 0),
    "transpose, outer axes": transposed((256, 512, 512), 1, 0, 2),
    "broadcast": row({"broadcast": {"shape": [4, COUNT // 4]}})(
        lambda x: cp.broadcast_to(x, (4, COUNT // 4)).copy(),
        lambda x: x.expand(4, -1).contiguous(),
        shape=(COUNT // 4,),
    ),
    "concatenate": row({"concatenate": {"operands": [{"ref": "y"}], "axis": 1}})(
        lambda *both: cp.concatenate(both, 1),
        lambda *both: torch.cat(both, 1),
        shape=(SIDE, SIDE // 2),
        others=floats(SIDE, SIDE // 2),
    ),
    "pad": row({"pad": {"widths": [{"before": 3, "after": 3}]}})(
        lambda x: cp.pad(x, 3), lambda x: torch.nn.functional.pad(x, [3] * 4), shape=MATRIX
    ),
    "roll": row({"roll": {"shifts": [5], "axes": [1]}})(
        lambda x: cp.roll(x, 5, 1), lambda x: x.roll(5, 1), shape=MATRIX
    ),
    "repeat": row({"repeat": {"count": 2}})(
        lambda x: x.repeat(2), lambda x: x.repeat_interleave(2), shape=(COUNT // 2,)
    ),
}


def as_complex(x: cp.ndarray) -> cp.ndarray:
    """With no zeros to divide by."""
    return x.view(cp.complex64) + 0.001


def as_double(x: cp.ndarray) -> cp.ndarray:
    return x[: x.size // 2].astype(cp.float64)


def as_half(x: cp.ndarray) -> cp.ndarray:
    return cp.concatenate([x, -x]).astype(cp.float16)


def as_integers(x: cp.ndarray) -> cp.ndarray:
    return cp.abs(x * 1000).astype(cp.int32) + 1


def function(
    name: str, operands: int = 1, convert: Function = lambda x: x, *, rounded: bool = True
) -> Maker:
    """Both libraries know it by the standard's name."""
    torchs = {"conj": "conj_physical"}.get(name, name)
    return row(transform(name, *["y"] * (operands - 1)))(
        getattr(cp, name),
        getattr(torch, torchs),
        first=convert,
        others=lambda: [convert(random(COUNT)) for _ in range(operands - 1)],
        rounded=rounded,
    )


def cast(name: str, convert: Function = lambda x: x) -> Maker:
    return row(transform("cast", dtype=f"DTYPE_{name.upper()}"))(
        lambda x: x.astype(name), lambda x: x.to(getattr(torch, name)), first=convert
    )


SUM: Fields = {"reduce": {"op": "REDUCTION_SUM"}}
FUNCTIONS: dict[str, Maker] = {
    **{name: function(name) for name in ["sin", "tan", "atan", "tanh", "asinh", "expm1"]},
    **{name: function(name, rounded=False) for name in ["floor", "sign", "isnan"]},
    **{name: function(name, 2) for name in ["atan2", "hypot", "logaddexp"]},
    "remainder": function(
        "remainder", 2, lambda x: as_integers(x).astype(cp.float32), rounded=False
    ),
    "log10": function("log10", 1, lambda x: cp.abs(x) + 1),
    "pow": function("pow", 2, cp.abs),
    "sin, float64": function("sin", 1, as_double),
    "pow, float64": function("pow", 2, lambda x: as_double(cp.abs(x))),
    **{
        f"{name}, int32": function(name, 2, as_integers, rounded=False)
        for name in ["bitwise_and", "floor_divide"]
    },
}
TYPES: dict[str, Maker] = {
    **{
        f"{name}, complex64": function(name, 2, as_complex)
        for name in ["add", "multiply", "divide"]
    },
    **{
        f"{name}, complex64": function(name, 1, as_complex)
        for name in ["abs", "conj", "exp", "sqrt", "log", "sin"]
    },
    "multiply, complex128": function("multiply", 2, lambda x: as_double(x).view(cp.complex128)),
    "sum, complex64": row(SUM)(lambda x: x.sum(), first=as_complex, rounded=True),
    "scan, complex64": row({"scan": {}})(lambda x: x.cumsum(0), first=as_complex, rounded=True),
    "cast to float16": cast("float16"),
    "cast from float16": cast("float32", as_half),
    "add, float16": row(transform("add", "y"))(
        lambda x, y: cp.add(x, y, dtype=cp.float32),
        lambda x, y: x.float().add_(y),
        first=as_half,
        others=lambda: [as_half(random(COUNT))],
    ),
    "maximum, float16": function("maximum", 2, as_half, rounded=False),
    "sum, float16": row(SUM)(
        lambda x: x.sum(dtype=cp.result_type(x, cp.float32)),
        lambda x: x.sum(dtype=torch.float32),
        first=lambda x: cp.abs(as_half(x)),
        rounded=True,
    ),
    "max, float16": row({"reduce": {"op": "REDUCTION_MAX"}})(lambda x: x.max(), first=as_half),
    "sort, float16": row({"sort": {}})(cp.sort, lambda x: x.sort().values, first=as_half),
}

ROWS = [Row(name, make, target) for name, (make, target) in ORDER_AND_TOTALS.items()]
ROWS += [Row(name, make, 0.9) for name, make in (MOVES | FUNCTIONS | TYPES).items()]
