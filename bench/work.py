"""A piece of work to measure: its steps, its right answer, and the peers that can do it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cupy as cp

from tests.harness.service import Fields

SIDE = 8192
COUNT = SIDE * SIDE


@dataclass
class Peer:
    library: str
    run: Callable[[], Any]
    # The part of its result that should agree with the right answer. With None, it does the
    # same work by another definition, and is only timed.
    compared: Callable[[cp.ndarray], cp.ndarray] | None = lambda result: result


@dataclass
class Work:
    inputs: dict[str, cp.ndarray]
    steps: list[Fields]
    # The first result. In float64 where that is rounded, and otherwise exact.
    expected: cp.ndarray
    # The type of each result.
    dtypes: list[str]
    peers: list[Peer]
    # The second result, where that is checked too.
    second: cp.ndarray | None = None
    # Multiply-adds by the definition.
    products: int = 0


@dataclass
class Row:
    name: str
    make: Callable[[], Work]
    # The least ratio of the fastest peer's time to ours.
    target: float


@dataclass
class Variant:
    name: str
    make: Callable[[], Work]
    # The name of a Row, and how many times its time for an element this one may take.
    like: str
    target: float


def random(*shape: int, dtype: str = "float32") -> cp.ndarray:
    return cp.random.standard_normal(shape, dtype=dtype)
