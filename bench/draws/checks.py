"""The right answer to a case, and how a result differs from it."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from bench.draws.case import Case, SciPy
from bench.draws.request import as_tuple

# The relative L2 error that rounding explains, by the result's type.
TOLERANCES = {"bfloat16": 4e-3, "float16": 5e-4, "float32": 1e-5, "float64": 1e-10}
TOLERANCES |= {"complex64": TOLERANCES["float32"], "complex128": TOLERANCES["float64"]}


def widest(dtype: Any) -> Any:
    """Doubles for floats. Integers are exact as they are."""
    return dtype if dtype.kind in "biu" else np.dtype(complex if dtype.kind == "c" else float)


def widened(x: Any) -> Any:
    return x.astype(widest(x.dtype), copy=False)


def right_answer(case: Case, on: SciPy, arrays: Sequence[Any], dtypes: Sequence[Any]) -> list[Any]:
    reference = case.reference or next(iter(case.peers.values()))
    results = as_tuple(reference(on._replace(dtype=widest(dtypes[0])), *map(widened, arrays)))
    return [
        on.xp.asarray(x, dtype=widest(dtype), order="C")
        for x, dtype in zip(results, dtypes, strict=True)
    ]


def fault(
    xp: Any, case: Case, results: Sequence[Any], expected: Sequence[Any], least: float = 0
) -> str:
    """What is wrong with the results, or nothing. A rounded one may always be off by `least`."""
    for result, right in zip(results, expected, strict=True):
        tolerance = 0 if case.exact else max(least, TOLERANCES.get(result.dtype.name, 0))
        if words := difference(xp, result, right, tolerance, case.scale):
            return words
    return ""


def difference(xp: Any, result: Any, right: Any, tolerance: float, scale: float = 0) -> str:
    if result.shape != right.shape:
        return f"the shape is {result.shape}, not {right.shape}"
    # Flat, so that CuPy compiles each of these steps once for all shapes.
    result, right = widened(result.ravel()), widened(right.ravel())
    if right.dtype.kind == "b":
        result, right = result.view(np.uint8), right.view(np.uint8)
    unlike = result != right
    if right.dtype.kind in "fc":
        unlike &= ~(xp.isnan(result) & xp.isnan(right))
    rounded = tolerance > 0 and right.dtype.kind in "fc"
    if rounded:
        finite = xp.isfinite(result) & xp.isfinite(right)
        unlike &= ~finite
    if unlike.any():
        at = int(unlike.argmax())
        first = f"element {at:,} is {result[at]}, not {right[at]}"
        return f"{int(unlike.sum()):,} of {right.size:,} elements differ; {first}"
    if not rounded:
        return ""
    error, size = (norm(xp.where(finite, x, 0)) for x in [result - right, right])
    size = max(size, scale * math.sqrt(right.size))
    return "" if error <= tolerance * size else f"the L2 error is {error:.3g} in {size:.3g}"


def norm(x: Any) -> float:
    parts = x.view(np.float64)
    return math.sqrt(float((parts * parts).sum()))
