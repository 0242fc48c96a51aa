"""The rows of every operation but convolution."""

from collections.abc import Callable
from functools import partial
from typing import Any

import cupy as cp
import torch

from bench.work import COUNT, SIDE, Peer, Row, Work, random
from tests.harness.service import Fields

Function = Callable[..., Any]
TOP = 1000


def work(
    steps: list[Fields],
    cupys: Function,
    torchs: Function | None = None,
    *,
    others: Callable[[], list[cp.ndarray]] = list,
    shape: tuple[int, ...] = (COUNT,),
    rounded: bool = False,
    also: str | None = None,
    second: Function | None = None,
    first: Function = lambda x: x,
) -> Work:
    """On random data, x, and `others`, y and z. CuPy's answer, in double precision if it is
    `rounded`, is the right one. `also` is the type of a second result, and `second` its right
    answer."""
    arrays = [first(random(*shape)), *others()]
    peers = [
        Peer("CuPy", partial(cupys, *arrays)),
        Peer("PyTorch", partial(torchs or cupys, *map(torch.as_tensor, arrays))),
    ]
    dtypes = [cupys(*arrays).dtype.name] + [also] * (also is not None)
    precise = arrays[0].astype(cp.result_type(arrays[0], cp.float64)) if rounded else arrays[0]
    expected = cupys(precise, *arrays[1:])
    inputs = dict(zip("xyz", arrays, strict=False))
    return Work(
        inputs, steps, expected, list(map(str, dtypes)), peers, second(*arrays) if second else None
    )


def transform(function: str, *operands: str | float, **fields: Any) -> Fields:
    given = [{"ref": each} if isinstance(each, str) else {"values": [each]} for each in operands]
    return {"transform": {"function": f"FUNCTION_{function.upper()}", "operands": given, **fields}}


def total(op: str, **fields: Any) -> Fields:
    return {"reduce": {"op": f"REDUCTION_{op.upper()}", **fields}}


def floats(*shape: int) -> Callable[[], list[cp.ndarray]]:
    return lambda: [random(*shape)]


def half_true() -> list[cp.ndarray]:
    return [random(COUNT) > 0]


def row(*steps: Fields) -> Callable[..., Callable[[], Work]]:
    return lambda *peers, **options: partial(work, list(steps), *peers, **options)


CONDITION = {"condition": {"ref": "y"}}
MATRIX = (SIDE, SIDE)
SHORT_ROWS = (COUNT // 1024, 1024)


EVERYDAY: dict[str, Callable[[], Work]] = {
    "sort": row({"sort": {}})(cp.sort, lambda x: x.sort().values),
    "argsort": row({"sort": {"indices": True, "omit_sorted": True}})(
        cp.argsort, partial(torch.argsort, stable=True)
    ),
    "sum": row(total("sum"))(lambda x: x.sum(), rounded=True),
    "increment": row({"increment": {}})(lambda x: x + 1),
    "sort rows, indices": row({"sort": {"indices": True}})(
        lambda x: cp.take_along_axis(x, cp.argsort(x), -1),
        lambda x: x.sort(stable=True).values,
        shape=SHORT_ROWS,
        also="int64",
        second=cp.argsort,
    ),
}


def along(op: str, axis: int, shape: tuple[int, int]) -> Callable[[], Work]:
    return row(total(op, axis=axis))(
        lambda x: getattr(x, op)(axis),
        lambda x: getattr(torch, {"max": "amax"}.get(op, op))(x, axis),
        shape=shape,
        rounded=op == "sum",
    )


ALONG_AXES: dict[str, Callable[[], Work]] = {
    **{
        f"{op} {lines}": along(op, axis, MATRIX)
        for op in ["sum", "max"]
        for axis, lines in enumerate(["columns", "rows"])
    },
    "sum rows of 64": along("sum", 1, (COUNT // 64, 64)),
    "sum 3 columns": along("sum", 0, (COUNT // 3, 3)),
    "sort rows of 100": row({"sort": {}})(
        cp.sort, lambda x: x.sort().values, shape=(COUNT // 100, 100)
    ),
    "top 10 of rows": row({"sort": {"top": 10, "indices": True}})(
        lambda x: cp.sort(x)[:, :10],
        lambda x: x.topk(10, largest=False).values,
        second=lambda x: cp.argsort(x)[:, :10],
        shape=SHORT_ROWS,
        also="int64",
    ),
    "top 50 of rows, float16": row({"sort": {"top": 50, "indices": True}})(
        lambda x: cp.sort(x)[:, :50],
        lambda x: x.topk(50, largest=False).values,
        second=lambda x: cp.argsort(x)[:, :50],
        first=lambda x: x.astype(cp.float16),
        shape=(64, COUNT // 64),
        also="int64",
    ),
    "sort long rows": row({"sort": {}})(cp.sort, lambda x: x.sort().values, shape=MATRIX),
    "sort columns": row({"sort": {"axis": 0}})(
        lambda x: cp.sort(x, 0), lambda x: x.sort(0).values, shape=MATRIX
    ),
}

CHAINED: dict[str, Callable[[], Work]] = {
    f"top {TOP}": row({"sort": {"top": TOP, "indices": True}})(
        lambda x: cp.sort(cp.partition(x, TOP)[:TOP]),
        lambda x: x.topk(TOP, largest=False).values,
        second=lambda x: cp.argsort(x)[:TOP],
        also="int64",
    ),
    "scan": row({"scan": {}})(lambda x: x.cumsum(0), rounded=True),
    "scan rows": row({"scan": {"axis": 1}})(lambda x: x.cumsum(1), shape=MATRIX, rounded=True),
    "scan columns": row({"scan": {"axis": 0}})(lambda x: x.cumsum(0), shape=MATRIX, rounded=True),
    "add": row(transform("add", "y"))(lambda x, y: x + y, others=floats(COUNT)),
    "multiply by 3": row(transform("multiply", 3))(lambda x: x * 3),
    "divide by column": row(transform("divide", "y"))(
        lambda x, y: x / y, shape=MATRIX, others=floats(SIDE, 1)
    ),
    "subtract row": row(transform("subtract", "y"))(
        lambda x, y: x - y, shape=MATRIX, others=floats(SIDE)
    ),
    "greater": row(transform("greater", 0.5))(lambda x: x > 0.5),
    "where": row(transform("where", "x", "z") | {"input": "y"})(
        lambda x, y, z: cp.where(y, x, z),
        lambda x, y, z: torch.where(y, x, z),
        others=lambda: [*half_true(), random(COUNT)],
    ),
    "exp": row(transform("exp"))(cp.exp, torch.exp, rounded=True),
    "clip": row(transform("clip", -1, 1))(lambda x: x.clip(-1, 1)),
    "cast to float64": row(transform("cast", dtype="DTYPE_FLOAT64"))(
        lambda x: x.astype(cp.float64), lambda x: x.double()
    ),
    "five fused": row(
        transform("multiply", 3),
        transform("add", 1),
        transform("abs"),
        transform("sqrt"),
        transform("minimum", 2),
    )(
        lambda x: cp.sqrt(abs(x * 3 + 1)).clip(None, 2),
        lambda x: abs(x * 3 + 1).sqrt().clip(None, 2),
    ),
    "squares, summed in rows": row(transform("square"), total("sum", axis=1))(
        lambda x: (x * x).sum(1), shape=MATRIX, rounded=True
    ),
    "mean distance": row(transform("subtract", "y"), transform("abs"), total("mean"))(
        lambda x, y: abs(x - y).mean(), others=floats(COUNT), rounded=True
    ),
    "gather": row({"gather": {"indices": {"ref": "y"}}})(
        lambda x, y: x.take(y), others=lambda: [cp.random.randint(0, COUNT, COUNT, cp.int64)]
    ),
    "reverse": row({"reverse": {}})(lambda x: x[::-1].copy(), lambda x: x.flip(0)),
    "filter": row({"filter": CONDITION})(lambda x, y: x[y], others=half_true),
    "partition": row({"partition": CONDITION})(
        lambda x, y: cp.concatenate([x[y], x[~y]]),
        lambda x, y: torch.cat([x[y], x[~y]]),
        others=half_true,
        also="int64",
    ),
    "unique, counts": row({"unique": {"counts": True}})(
        lambda x: cp.unique(x, return_counts=True)[0],
        lambda x: x.unique(return_counts=True)[0],
        first=lambda x: cp.rint(x * 100_000),
        also="int64",
    ),
    "fill": row({"generate": {"fill": 1.5, "dtype": "DTYPE_FLOAT32"}})(
        lambda x: cp.full_like(x, 1.5), lambda x: torch.full_like(x, 1.5)
    ),
    "sequence": row({"generate": {"sequence": {}, "dtype": "DTYPE_INT32"}})(
        lambda _: cp.arange(COUNT, dtype=cp.int32),
        lambda x: torch.arange(COUNT, dtype=torch.int32, device=x.device),
    ),
}

TARGETS = {"sort": 1.15, "argsort": 1.2, "sort rows, indices": 1.5, "top 50 of rows, float16": 2.5}
TARGETS |= dict.fromkeys(["squares, summed in rows", "mean distance"], 2.0)
TARGETS |= dict.fromkeys(["sum", "increment", f"top {TOP}", "top 10 of rows"], 1.0)
ROWS = [
    Row(name, make, TARGETS.get(name, 0.9))
    for name, make in (EVERYDAY | ALONG_AXES | CHAINED).items()
]
