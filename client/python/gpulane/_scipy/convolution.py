"""The step of a convolution, for masks and constants as SciPy allows them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gpulane._expr.chain import Chain, full
from gpulane._expr.steps import Boundary, Mode
from gpulane._rpc.arrays import Dtype
from gpulane._scipy.data import Data, is_inexact, precision_of, promoted
from gpulane._transport.request import INLINE_BYTES

# For where SciPy sums directly. An FFT would spread each element's rounding past its window.
DIRECT = "direct"


def convolve(
    x: Data,
    mask: Data,
    axes: Sequence[int],
    dtype: Dtype,
    mode: Mode = "same",
    *,
    boundary: Boundary = "zero",
    constant: complex = 0,
    origins: Sequence[int] | None = None,
    channel_axis: int | None = None,
    **settings: Any,
) -> Data:
    """The sums for results of that type: int64 for integers, and otherwise floats as precise.

    The mask has an axis for each of `axes`, and then one for `channel_axis` if there is one.
    """
    if x.dtype == np.uint64 and not is_inexact(dtype):
        # The daemon refuses it beside a signed mask. The sums wrap alike in both types.
        x = x.astype(np.int64)
    lengths, origins = mask.lengths(), origins or [0] * len(axes)
    # The fewer axes a mask has, the quicker are the daemon's kernels.
    kept = [i for i in range(len(axes)) if lengths[i] > 1] or [len(axes) - 1]
    mask = weights_for(dtype, mask, [lengths[i] for i in kept] + lengths[len(axes) :])

    def step(source: Chain, constant: float) -> Chain:
        where = {"axes": [axes[i] for i in kept], "origin": [origins[i] for i in kept]}
        rest: dict[str, Any] = {**where, "channel_axis": channel_axis, **settings}
        return source.convolve(mask, mode, boundary=boundary, constant=constant, **rest)

    chain = with_constant(step, x, constant if boundary == "zero" else 0)
    growth = {"full": 1, "valid": -1}.get(mode, 0)
    shape = list(x.shape)
    for axis, taps in zip(axes, lengths, strict=False):
        shape[axis] = None if (length := shape[axis]) is None else length + growth * (taps - 1)
    return Data(chain, promoted(x.dtype, mask.dtype), shape)


def weights_for(dtype: Dtype, mask: Data, shape: Sequence[int]) -> Data:
    """The mask in that shape, and in the type for results of `dtype`. A real one stays real."""
    wanted = precision_of(dtype) if is_inexact(dtype) else np.dtype(np.int64)
    if mask.is_complex:
        wanted = promoted(wanted, np.complex64)
    # The daemon chooses algorithms by the values of a mask that comes in the request.
    if (small := mask.on_host) is not None and small.size * wanted.itemsize <= INLINE_BYTES:
        return Data.of(small.astype(wanted).reshape(shape))
    if tuple(shape) != mask.shape:
        mask = Data(mask.reshape(shape), mask.dtype, shape)
    return mask.astype(wanted)


def with_constant(step: Callable[[Chain, float], Chain], x: Data, constant: complex) -> Chain:
    """A linear step that extends `x` by a constant, of which the daemon takes only real ones."""
    result = step(x, constant.real)
    return result + 1j * step(full(x, 0, x.dtype), constant.imag) if constant.imag else result
