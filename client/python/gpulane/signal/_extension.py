"""Signals that are extended past both ends, in the ways of `upfirdn`."""

import numpy as np

from gpulane._expr.chain import Chain, concatenate
from gpulane._expr.steps import Boundary
from gpulane._scipy.data import Data, precision_of

# The ways that the daemon's steps have themselves.
BOUNDARIES: dict[str, Boundary] = {
    "constant": "zero",
    "edge": "nearest",
    "symmetric": "reflect",
    "reflect": "mirror",
    "wrap": "wrap",
}
WAYS = (*BOUNDARIES, "antireflect", "antisymmetric", "smooth", "line")

# The names that filtfilt and stft have for some of them.
PAD_TYPES = {"even": "reflect", "odd": "antireflect", "constant": "edge"}


def extended(x: Data, axis: int, width: int, way: str) -> Data:
    """Longer by `width` at each end. It has to be of floats, and `axis` counted from the start."""
    if way != "antisymmetric" and way not in BOUNDARIES and x.length(axis) == 1:
        # A single sample has no slope.
        way = "edge"
    if not width:
        return x
    if way in BOUNDARIES:
        return _longer(x, x.pad(width, BOUNDARIES[way], axes=axis), axis, width)
    if way in ("smooth", "line"):
        return _along_lines(x, axis, width, through_ends=way == "line")
    while width:
        # One reflection reaches only as far as the signal is long.
        reach = min(width, x.length(axis) - (way == "antireflect"))
        x, width = _turned(x, axis, reach, about_ends=way == "antireflect"), width - reach
    return x


def _turned(x: Data, axis: int, width: int, *, about_ends: bool) -> Data:
    """Reflected and upside down: about its first and last samples, or else about zero."""
    skipped, backwards = int(about_ends), x.part(axis, step=-1)
    before = x.part(axis, skipped, skipped + width).flip(axis)
    after: Chain = backwards.part(axis, skipped, skipped + width)
    if about_ends:
        before, after = 2 * x.part(axis, 0, 1) - before, 2 * x.part(axis, -1) - after
    else:
        before, after = -before, -after
    return _longer(x, concatenate([before, x, after], axis), axis, width)


def _along_lines(x: Data, axis: int, width: int, *, through_ends: bool) -> Data:
    first, last = x.part(axis, 0, 1), x.part(axis, -1)
    if through_ends:
        rise_before = rise_after = (last - first) / (x.length(axis) - 1)
    else:
        rise_before, rise_after = x.part(axis, 1, 2) - first, last - x.part(axis, -2, -1)
    distances = np.arange(1, width + 1, dtype=precision_of(x.dtype))
    distances = distances.reshape(-1, *[1] * (x.ndim - 1 - axis))
    parts = [first - rise_before * distances[::-1], x, last + rise_after * distances]
    return _longer(x, concatenate(parts, axis), axis, width)


def _longer(x: Data, chain: Chain, axis: int, width: int) -> Data:
    return x.resized(chain, axis, lambda length: length + 2 * width)
