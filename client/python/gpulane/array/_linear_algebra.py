"""The linear algebra of the standard's main namespace, of which gpulane has no matrix product."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NoReturn

import numpy as np

from gpulane._rpc.errors import InvalidArgumentError
from gpulane._rpc.halves import computed_dtype
from gpulane.array._array import Array, Input, lazies_of, lazy_of, not_offered
from gpulane.array._axes import axis_in
from gpulane.array._dtypes import result_type
from gpulane.array._lazy import apply, transform


def matmul(x1: Input, x2: Input, /) -> NoReturn:
    """Not offered."""
    raise not_offered("matmul")


def tensordot(
    x1: Input, x2: Input, /, *, axes: int | tuple[Sequence[int], Sequence[int]] = 2
) -> NoReturn:
    """Not offered."""
    raise not_offered("tensordot")


def matrix_transpose(x: Input, /) -> Array:
    return Array(lazy_of(x)).mT


def vecdot(x1: Input, x2: Input, /, *, axis: int = -1) -> Array:
    """The sum of the products along an axis, which both have in one length. Others broadcast.

    Complex elements of `x1` are conjugated.
    """
    pair = lazies_of(x1, x2)
    shape = np.broadcast_shapes(*(each.shape for each in pair))
    from_end = axis_in(len(shape), axis) - len(shape)
    first, second = (each.shape[axis_in(each.ndim, from_end)] for each in pair)
    if first != second:
        raise InvalidArgumentError(f"axis {axis} has the lengths {first} and {second}")
    if pair[0].dtype.kind == "c":
        pair[0] = transform("conj", pair[0])
    total = apply(lambda a, b: a.dot(b, from_end), *(each.broadcast_to(shape) for each in pair))
    return Array(total.astype(computed_dtype(result_type(*map(Array, pair)))))
