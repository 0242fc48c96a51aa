"""Morphology of grey values."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gpulane._rpc.arrays import Dtype
from gpulane._rpc.halves import computed_dtype
from gpulane._scipy.call import Input
from gpulane._scipy.data import Data, promoted
from gpulane._scipy.recipes import remembered
from gpulane.ndimage._arguments import Axes, Modes, Origins, Sizes
from gpulane.ndimage._output import Output, begin, converted, dtype_for, is_array
from gpulane.ndimage._windows import GREATEST, LEAST, Window, pick, window_of


@remembered
def grey_erosion(
    input: Input,
    size: Sizes | None = None,
    footprint: ArrayLike | None = None,
    structure: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Origins = 0,
    *,
    axes: Axes = None,
) -> Any:
    """As `scipy.ndimage.grey_erosion`."""
    return _apply(_eroded, input, size, footprint, structure, output, mode, cval, origin, axes)


@remembered
def grey_dilation(
    input: Input,
    size: Sizes | None = None,
    footprint: ArrayLike | None = None,
    structure: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Origins = 0,
    *,
    axes: Axes = None,
) -> Any:
    """As `scipy.ndimage.grey_dilation`."""
    return _apply(_dilated, input, size, footprint, structure, output, mode, cval, origin, axes)


@remembered
def grey_opening(
    input: Input,
    size: Sizes | None = None,
    footprint: ArrayLike | None = None,
    structure: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Origins = 0,
    *,
    axes: Axes = None,
) -> Any:
    """As `scipy.ndimage.grey_opening`."""
    return _apply(_opened, input, size, footprint, structure, output, mode, cval, origin, axes)


@remembered
def grey_closing(
    input: Input,
    size: Sizes | None = None,
    footprint: ArrayLike | None = None,
    structure: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Origins = 0,
    *,
    axes: Axes = None,
) -> Any:
    """As `scipy.ndimage.grey_closing`."""
    return _apply(_closed, input, size, footprint, structure, output, mode, cval, origin, axes)


@remembered
def white_tophat(
    input: Input,
    size: Sizes | None = None,
    footprint: ArrayLike | None = None,
    structure: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Origins = 0,
    *,
    axes: Axes = None,
) -> Any:
    """As `scipy.ndimage.white_tophat`."""
    return _apply(_peaks, input, size, footprint, structure, output, mode, cval, origin, axes)


@remembered
def black_tophat(
    input: Input,
    size: Sizes | None = None,
    footprint: ArrayLike | None = None,
    structure: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Origins = 0,
    *,
    axes: Axes = None,
) -> Any:
    """As `scipy.ndimage.black_tophat`."""
    return _apply(_troughs, input, size, footprint, structure, output, mode, cval, origin, axes)


@remembered
def morphological_gradient(
    input: Input,
    size: Sizes | None = None,
    footprint: ArrayLike | None = None,
    structure: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Origins = 0,
    *,
    axes: Axes = None,
) -> Any:
    """As `scipy.ndimage.morphological_gradient`."""
    # SciPy ignores an output that is only a type.
    output = output if is_array(output) else None
    return _apply(_spread, input, size, footprint, structure, output, mode, cval, origin, axes)


def _apply(
    operation: Callable[[Data, Window, Dtype], Data],
    input: Input,
    size: Sizes | None,
    footprint: ArrayLike | None,
    structure: ArrayLike | None,
    output: Output,
    mode: Modes,
    cval: float,
    origin: Origins,
    axes: Axes,
) -> Any:
    if size is None and footprint is None and structure is None:
        raise ValueError("size, footprint, or structure must be specified")
    call, x = begin(input, output)
    window = window_of(x, size, footprint, structure, mode, cval, origin, axes)
    return call.give(operation(x, window, dtype_for(output, x)), output)


def _eroded(x: Data, window: Window, dtype: Dtype) -> Data:
    return converted(pick(x, LEAST, window), dtype)


def _dilated(x: Data, window: Window, dtype: Dtype) -> Data:
    return converted(pick(x, GREATEST, window.mirrored()), dtype)


def _opened(x: Data, window: Window, dtype: Dtype) -> Data:
    return _dilated(_eroded(x, window, _between_passes(x)), window, dtype)


def _closed(x: Data, window: Window, dtype: Dtype) -> Data:
    return _eroded(_dilated(x, window, _between_passes(x)), window, dtype)


def _between_passes(x: Data) -> Dtype:
    """SciPy's bools are bytes, and keep what a structure has added to them."""
    return np.dtype(np.uint8) if x.dtype == bool else x.dtype


def _peaks(x: Data, window: Window, dtype: Dtype) -> Data:
    return _difference(x, _opened(x, window, dtype), dtype)


def _troughs(x: Data, window: Window, dtype: Dtype) -> Data:
    return _difference(_closed(x, window, dtype), x, dtype)


def _spread(x: Data, window: Window, dtype: Dtype) -> Data:
    return _difference(_dilated(x, window, x.dtype), _eroded(x, window, dtype), dtype)


def _difference(a: Data, b: Data, dtype: Dtype) -> Data:
    common = computed_dtype(promoted(a.dtype, b.dtype))
    a, b = a.astype(common), b.astype(common)
    return converted(a.like(a ^ b if common.kind == "b" else a - b), dtype)
