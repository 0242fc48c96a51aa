"""The methods of a chain that filter signals and images, or give their spectra."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from gpulane._expr.graph import Step
from gpulane._expr.shapes import Integers, axes_from, integers, is_sequence
from gpulane._expr.steps import Boundary, Detrend, Mode, Norm, choose, real_number
from gpulane._gpu.device_array import to_host
from gpulane._gpu.tensor import TensorLike
from gpulane._rpc.arrays import Array, accept
from gpulane._rpc.errors import InvalidArgumentError
from gpulane._rpc.halves import kind_of

ChainT = TypeVar("ChainT")
Operand: TypeAlias = "FilterMethods[Any] | ArrayLike | TensorLike"
Settings: TypeAlias = dict[str, object]


class FilterMethods(Generic[ChainT]):
    """`Client` has the same methods, and explains them."""

    __slots__ = ()

    def _step(
        self, operation: str, operands: Iterable[tuple[str, Any]] = (), /, **settings: object
    ) -> Step:
        """A step that reads this chain."""
        raise NotImplementedError

    def _chain_of(self, step: Step, result: str = "result") -> ChainT:
        raise NotImplementedError

    def convolve(
        self,
        mask: Operand,
        mode: Mode = "same",
        *,
        boundary: Boundary = "zero",
        axes: Integers | None = None,
        channel_axis: int | None = None,
        second_mask: Operand | None = None,
        correlate: bool = False,
        algorithm: str = "auto",
        origin: Integers = 0,
        constant: float = 0,
        skip_zeros: bool = False,
    ) -> ChainT:
        masks = [("mask", mask)] + ([] if second_mask is None else [("second_mask", second_mask)])
        rest = {"channel_axis": channel_axis, "correlate": correlate, "algorithm": algorithm}
        settings = _convolution(mode, boundary, constant, axes, origin) | rest
        return self._chain_of(self._step("convolve", masks, skip_zeros=skip_zeros, **settings))

    def convolve_separable(
        self,
        factors: Iterable[Operand],
        mode: Mode = "same",
        *,
        boundary: Boundary = "zero",
        axes: Integers | None = None,
        channel_axis: int | None = None,
        correlate: bool = False,
        algorithm: str = "auto",
        origin: Integers = 0,
        constant: float = 0,
        skip_zeros: bool = False,
    ) -> ChainT:
        if not isinstance(factors, Iterable):
            raise TypeError(f"factors is a {type(factors).__name__} but must be a list of masks")
        if not (masks := [("factors", each) for each in factors]):
            raise InvalidArgumentError("a separable mask needs at least one factor")
        rest = {"channel_axis": channel_axis, "correlate": correlate, "algorithm": algorithm}
        settings = _convolution(mode, boundary, constant, axes, origin) | rest
        return self._chain_of(self._step("convolve", masks, skip_zeros=skip_zeros, **settings))

    def rank_filter(
        self,
        rank: int,
        size: Integers | None = None,
        *,
        footprint: ArrayLike | None = None,
        axes: Integers | None = None,
        boundary: Boundary = "reflect",
        constant: float = 0,
        origin: Integers = 0,
    ) -> ChainT:
        window = _window(size, footprint, axes, boundary, constant, origin)
        return self._chain_of(self._step("rank_filter", rank=operator.index(rank), **window))

    def median_filter(
        self,
        size: Integers | None = None,
        *,
        footprint: ArrayLike | None = None,
        axes: Integers | None = None,
        boundary: Boundary = "reflect",
        constant: float = 0,
        origin: Integers = 0,
    ) -> ChainT:
        return self._select("median", _window(size, footprint, axes, boundary, constant, origin))

    def minimum_filter(
        self,
        size: Integers | None = None,
        *,
        footprint: ArrayLike | None = None,
        axes: Integers | None = None,
        boundary: Boundary = "reflect",
        constant: float = 0,
        origin: Integers = 0,
    ) -> ChainT:
        return self._select("min", _window(size, footprint, axes, boundary, constant, origin))

    def maximum_filter(
        self,
        size: Integers | None = None,
        *,
        footprint: ArrayLike | None = None,
        axes: Integers | None = None,
        boundary: Boundary = "reflect",
        constant: float = 0,
        origin: Integers = 0,
    ) -> ChainT:
        return self._select("max", _window(size, footprint, axes, boundary, constant, origin))

    def resample(
        self,
        taps: Operand,
        up: int = 1,
        down: int = 1,
        *,
        axis: int = -1,
        mode: Mode = "full",
        boundary: Boundary = "zero",
        constant: float = 0,
    ) -> ChainT:
        rates = {"up": operator.index(up), "down": operator.index(down)}
        rest = {"mode": choose("Mode", "mode", mode), **_extension(boundary, constant)}
        return self._chain_of(self._step("resample", [("taps", taps)], axis=axis, **rates, **rest))

    def iir(
        self,
        sos: ArrayLike | None = None,
        *,
        b: ArrayLike | None = None,
        a: ArrayLike | None = None,
        axis: int = -1,
        zero_phase: bool = False,
    ) -> ChainT:
        design = _coefficients(sos, b, a)
        return self._chain_of(self._step("iir", axis=axis, zero_phase=zero_phase, **design))

    def iir_with_state(
        self,
        state: Operand | None,
        sos: ArrayLike | None = None,
        *,
        b: ArrayLike | None = None,
        a: ArrayLike | None = None,
        axis: int = -1,
    ) -> tuple[ChainT, ChainT]:
        operands = [] if state is None else [("state", state)]
        both = self._step("iir", operands, axis=axis, **_coefficients(sos, b, a))
        return self._chain_of(both), self._chain_of(both, "state")

    def fft(
        self,
        axes: Integers | None = None,
        *,
        lengths: Integers | None = None,
        inverse: bool = False,
        real: bool = False,
        norm: Norm = "backward",
    ) -> ChainT:
        along = {"axes": axes_from(axes), "lengths": None if lengths is None else integers(lengths)}
        kind = {"inverse": inverse, "real": real, "norm": choose("Norm", "norm", norm)}
        return self._chain_of(self._step("fft", **along, **kind))

    def stft(
        self,
        window: Operand,
        hop: int | None = None,
        *,
        fft_length: int | None = None,
        axis: int = -1,
        detrend: Detrend = "none",
        two_sided: bool = False,
        boundary: Boundary | None = None,
        pad_end: bool = False,
        scale: float = 1.0,
        power: bool = False,
    ) -> ChainT:
        cut = _segments(hop, fft_length, axis, detrend, two_sided, boundary, pad_end, scale)
        return self._chain_of(self._step("stft", [_weights(window)], segments=cut, power=power))

    def welch(
        self,
        window: Operand,
        hop: int | None = None,
        *,
        fft_length: int | None = None,
        axis: int = -1,
        detrend: Detrend = "none",
        two_sided: bool = False,
        boundary: Boundary | None = None,
        pad_end: bool = False,
        scale: float = 1.0,
    ) -> ChainT:
        cut = _segments(hop, fft_length, axis, detrend, two_sided, boundary, pad_end, scale)
        return self._chain_of(self._step("welch", [_weights(window)], segments=cut))

    def _select(self, op: str, window: Settings) -> ChainT:
        number = choose("Reduction", "op", op)
        return self._chain_of(self._step("rank_filter", op=number, **window))


def _extension(boundary: Boundary, constant: float) -> Settings:
    number = choose("Boundary", "boundary", boundary)
    return {"boundary": number, "constant": real_number("constant", constant)}


def _origins(origin: Integers) -> list[int] | None:
    """A daemon of 0.1 knows no origins, so the default stays out of the request."""
    origins = integers(origin)
    return origins if any(origins) else None


def _convolution(
    mode: Mode, boundary: Boundary, constant: float, axes: Integers | None, origin: Integers
) -> Settings:
    return {
        "mode": choose("Mode", "mode", mode),
        "axes": None if axes is None else integers(axes),
        "origins": _origins(origin),
        **_extension(boundary, constant),
    }


def _window(
    size: Integers | None,
    footprint: ArrayLike | None,
    axes: Integers | None,
    boundary: Boundary,
    constant: float,
    origin: Integers,
) -> Settings:
    if size is not None and footprint is None:
        sizes, members = integers(size), None
    elif size is None and footprint is not None:
        chosen = accept(to_host(footprint)).astype(bool)
        sizes, members = list(chosen.shape), None if chosen.all() else chosen.ravel().tolist()
    else:
        raise InvalidArgumentError("a window needs either a size or a footprint")
    if not sizes:
        raise InvalidArgumentError("a window needs at least one axis")
    if axes is None and (size is None or is_sequence(size)):
        # To the daemon, a window of one axis would otherwise mean that length along every axis.
        axes = range(-len(sizes), 0)
    placed = {"axes": axes_from(axes), "origins": _origins(origin)}
    return {"sizes": sizes, "footprint": members, **placed, **_extension(boundary, constant)}


def _coefficients(sos: ArrayLike | None, b: ArrayLike | None, a: ArrayLike | None) -> Settings:
    if sos is not None and b is None and a is None:
        sections = _reals("sos", sos)
        if sections.ndim > 2 or sections.shape[-1] != 6:
            raise InvalidArgumentError(f"sos has the shape {sections.shape} but must be (n, 6)")
        return {"sos": sections.ravel().tolist()}
    if sos is None and b is not None:
        return {"b": _polynomial("b", b), "a": None if a is None else _polynomial("a", a)}
    raise InvalidArgumentError("an IIR filter needs either sos, or b and perhaps a")


def _polynomial(argument: str, given: ArrayLike) -> list[float]:
    coefficients = _reals(argument, given)
    if coefficients.ndim > 1:
        raise InvalidArgumentError(f"{argument} has {coefficients.ndim} axes but must have one")
    return list(coefficients.tolist())


def _reals(argument: str, given: ArrayLike) -> Array:
    numbers = np.atleast_1d(accept(to_host(given)))
    if kind_of(numbers.dtype) == "c":
        raise TypeError(f"{argument} is {numbers.dtype} but must hold real numbers")
    if not numbers.size:
        raise InvalidArgumentError(f"{argument} is empty")
    return numbers.astype(float)


def _weights(window: Operand) -> tuple[str, Operand]:
    if isinstance(window, str):
        raise TypeError(
            f"window is a name but must be weights, as from scipy.signal.get_window({window!r}, n)"
        )
    return "segments.window", window


def _segments(
    hop: int | None,
    fft_length: int | None,
    axis: int,
    detrend: Detrend,
    two_sided: bool,
    boundary: Boundary | None,
    pad_end: bool,
    scale: float,
) -> Settings:
    return {
        "hop": hop,
        "fft_length": fft_length,
        "axis": axis,
        "detrend": choose("Detrend", "detrend", detrend),
        "two_sided": bool(two_sided),
        "boundary": None if boundary is None else choose("Boundary", "boundary", boundary),
        "pad_end": bool(pad_end),
        "scale": real_number("scale", scale),
    }
