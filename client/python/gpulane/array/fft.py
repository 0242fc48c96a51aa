"""The standard's extension for Fourier transforms. Any length takes O(n log n) steps."""

from __future__ import annotations

import operator
from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from gpulane._client import Client
from gpulane._expr.shapes import integers
from gpulane._expr.steps import Norm
from gpulane._rpc.arrays import dtype_from
from gpulane._rpc.errors import InvalidArgumentError
from gpulane._rpc.halves import kind_of
from gpulane.array._array import Array, Input, client_for, lazy_of
from gpulane.array._axes import axes_in, axis_in
from gpulane.array._lazy import apply, sequence, transform
from gpulane.array._manipulation import roll

__all__ = [
    "fft",
    "fftfreq",
    "fftn",
    "fftshift",
    "hfft",
    "ifft",
    "ifftn",
    "ifftshift",
    "ihfft",
    "irfft",
    "irfftn",
    "rfft",
    "rfftfreq",
    "rfftn",
]

# A Hermitian transform is the conjugate of a real one in the other direction.
_OTHER_DIRECTION: dict[Norm, Norm] = {"backward": "forward", "forward": "backward"}


def fft(x: Input, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    """The spectrum along one axis, which is first cut or padded with zeros to the length `n`."""
    return _along_one(x, n, axis, norm)


def ifft(x: Input, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    """The inverse of `fft`."""
    return _along_one(x, n, axis, norm, inverse=True)


def rfft(x: Input, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    """As `fft`, for a real signal. It gives the `n // 2 + 1` frequencies that are not negative."""
    return _along_one(x, n, axis, norm, real=True)


def irfft(x: Input, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    """The inverse of `rfft`. `n` is the signal's length, by default `2 * (m - 1)` for m inputs."""
    return _along_one(x, n, axis, norm, inverse=True, real=True)


def hfft(x: Input, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    """The real spectrum of a Hermitian signal, from its first half. `n` is as for `irfft`."""
    return irfft(_conjugate(x), n=n, axis=axis, norm=_OTHER_DIRECTION.get(norm, norm))


def ihfft(x: Input, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    """The inverse of `hfft`."""
    return _conjugate(rfft(x, n=n, axis=axis, norm=_OTHER_DIRECTION.get(norm, norm)))


def fftn(
    x: Input,
    /,
    *,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: Norm = "backward",
) -> Array:
    """As `fft`, over several axes or all. `s` has a length for each, or -1 for the whole axis."""
    return _over_several(x, s, axes, norm)


def ifftn(
    x: Input,
    /,
    *,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: Norm = "backward",
) -> Array:
    """The inverse of `fftn`."""
    return _over_several(x, s, axes, norm, inverse=True)


def rfftn(
    x: Input,
    /,
    *,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: Norm = "backward",
) -> Array:
    """As `fftn`, for a real signal. Along the last of the axes it is `rfft`."""
    return _over_several(x, s, axes, norm, real=True)


def irfftn(
    x: Input,
    /,
    *,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: Norm = "backward",
) -> Array:
    """The inverse of `rfftn`. `s` has the signal's lengths."""
    return _over_several(x, s, axes, norm, inverse=True, real=True)


def fftfreq(
    n: int, /, *, d: float = 1.0, dtype: DTypeLike | None = None, device: Client | None = None
) -> Array:
    """The frequencies of the results of `fft`, for `n` samples that are `d` apart."""
    return ifftshift(_frequencies(range(-(n // 2), (n + 1) // 2), n, d, dtype, device))


def rfftfreq(
    n: int, /, *, d: float = 1.0, dtype: DTypeLike | None = None, device: Client | None = None
) -> Array:
    """The frequencies of the results of `rfft`, for `n` samples that are `d` apart."""
    return _frequencies(range(n // 2 + 1), n, d, dtype, device)


def fftshift(x: Input, /, *, axes: int | Sequence[int] | None = None) -> Array:
    """With the frequency 0 in the middle of some axes, or of all."""
    return _shifted(x, axes, 1)


def ifftshift(x: Input, /, *, axes: int | Sequence[int] | None = None) -> Array:
    """The inverse of `fftshift`."""
    return _shifted(x, axes, -1)


def _along_one(
    x: Input, n: int | None, axis: int, norm: Norm, *, inverse: bool = False, real: bool = False
) -> Array:
    signal = lazy_of(x)
    along, length = axis_in(signal.ndim, axis), None if n is None else operator.index(n)
    return Array(
        apply(lambda a: a.fft(along, lengths=length, inverse=inverse, real=real, norm=norm), signal)
    )


def _over_several(
    x: Input,
    s: Sequence[int] | None,
    axes: Sequence[int] | None,
    norm: Norm,
    *,
    inverse: bool = False,
    real: bool = False,
) -> Array:
    signal = lazy_of(x)
    given = None if s is None else integers(s)
    if axes is None:
        axes = range(-(signal.ndim if given is None else len(given)), 0)
    over = axes_in(signal.ndim, axes)
    if given is not None and len(given) != len(over):
        raise InvalidArgumentError(f"s has {len(given)} lengths but there are {len(over)} axes")
    if not over:
        if real:
            raise InvalidArgumentError("a real transform needs at least one axis")
        return Array(signal)
    whole = [signal.shape[axis] for axis in over]
    if real and inverse:
        whole[-1] = 2 * (whole[-1] - 1)
    lengths = given and [own if n == -1 else n for n, own in zip(given, whole, strict=True)]
    return Array(
        apply(lambda a: a.fft(over, lengths=lengths, inverse=inverse, real=real, norm=norm), signal)
    )


def _conjugate(x: Input) -> Array:
    lazy = lazy_of(x)
    return Array(transform("conj", lazy) if lazy.dtype.kind == "c" else lazy)


def _frequencies(
    cycles: range, n: int, d: float, dtype: DTypeLike | None, device: Client | None
) -> Array:
    wanted = dtype_from(np.float64 if dtype is None else dtype)
    if kind_of(wanted) != "f":
        raise InvalidArgumentError(f"dtype is {wanted} but must be a real floating type")
    if n < 1 or d == 0:
        raise InvalidArgumentError(f"there are no frequencies for {n} samples that are {d} apart")
    counts = sequence(client_for(device), (len(cycles),), cycles.start, dtype=np.float64)
    return Array(transform("multiply", counts, 1 / (int(n) * float(d))).astype(wanted))


def _shifted(x: Input, axes: int | Sequence[int] | None, direction: int) -> Array:
    array = Array(lazy_of(x))
    along = tuple(axes_in(array.ndim, range(array.ndim) if axes is None else axes))
    return roll(array, tuple(direction * (array.shape[axis] // 2) for axis in along), axis=along)
