"""What is measured: each piece of work, its right answer, and the peers that can do it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import cupy as cp
import cupyx.scipy.ndimage
import cupyx.scipy.signal
import numpy as np
import torch

from bench import npp
from tests.harness.service import Fields, pack

SIDE = 8192
COUNT = SIDE * SIDE


@dataclass
class Peer:
    library: str
    run: Callable[[], Any]
    # The part of its result that should agree with the right answer.
    compared: Callable[[cp.ndarray], cp.ndarray] = lambda result: result


@dataclass
class Work:
    x: cp.ndarray
    step: Fields
    # In float64 where the result is rounded, and otherwise exact.
    expected: cp.ndarray
    dtype: str
    peers: list[Peer]


def random(*shape: int) -> cp.ndarray:
    return cp.random.standard_normal(shape, dtype=cp.float32)


def exact_convolution(x: cp.ndarray, mask: cp.ndarray) -> cp.ndarray:
    """Over the leading axes, by the definition."""
    pads = [(taps // 2, taps // 2) for taps in mask.shape] + [(0, 0)] * (x.ndim - mask.ndim)
    padded = cp.pad(x.astype(cp.float64), pads)
    total = cp.zeros(x.shape)
    for offset, weight in np.ndenumerate(np.flip(mask.get())):
        window = tuple(slice(at, at + n) for at, n in zip(offset, x.shape, strict=False))
        total += float(weight) * padded[window]
    return total


def convolution(shape: tuple[int, ...], taps: tuple[int, ...]) -> Work:
    """Mode same, boundary zero. An axis past the mask's holds interleaved channels."""
    x, mask = random(*shape), random(*taps)
    wide = mask.reshape(taps + (1,) * (x.ndim - mask.ndim))
    peers = [
        Peer("CuPy", partial(cupyx.scipy.signal.oaconvolve, x, wide, "same")),
        Peer("CuPy", partial(cupyx.scipy.signal.fftconvolve, x, wide, "same")),
    ]
    if mask.ndim == 1:
        direct = partial(cupyx.scipy.ndimage.convolve1d, x, mask, 0, mode="constant")
    else:
        direct = partial(cupyx.scipy.ndimage.convolve, x, wide, mode="constant")
    peers.append(Peer("CuPy", direct))

    channels = x.size // int(np.prod(shape[: mask.ndim]))
    planes = torch.as_tensor(x).reshape(1, *shape[: mask.ndim], channels).movedim(-1, 1)
    weights = torch.as_tensor(cp.tile(cp.flip(mask), (channels, 1) + (1,) * mask.ndim))
    conv = [torch.nn.functional.conv1d, torch.nn.functional.conv2d][mask.ndim - 1]
    peers.append(
        Peer("PyTorch", lambda: conv(planes, weights, None, 1, "same", 1, channels).movedim(1, -1))
    )

    # NPP has no zero border and no long rows, so it filters an image, whose edges do not count.
    edge = max(taps)
    if x.ndim == 1:
        rows = npp.convolution(x.reshape(SIDE, SIDE), mask)
        peers.append(Peer("NPP", rows, lambda result: result.reshape(SIDE, SIDE)[:, edge:-edge]))
    elif mask.ndim == 2:
        peers.append(
            Peer("NPP", npp.convolution(x, mask), lambda result: result[edge:-edge, edge:-edge])
        )

    step = {"convolve": {"mask": pack(mask.get()), "axes": range(mask.ndim)}}
    return Work(x, step, exact_convolution(x, mask), "float32", peers)


def on_floats(
    step: Fields,
    expected: Callable[[Any], Any],
    dtype: str,
    cupys: Callable[[Any], Any],
    torchs: Callable[[Any], Any],
) -> Work:
    x = random(COUNT)
    peers = [Peer("CuPy", partial(cupys, x)), Peer("PyTorch", partial(torchs, torch.as_tensor(x)))]
    return Work(x, step, cp.asarray(expected(x.get())), dtype, peers)


ROWS: dict[str, Callable[[], Work]] = {
    **{f"1-D, {k} taps": partial(convolution, (COUNT,), (k,)) for k in [5, 15, 31, 63, 127, 255]},
    "stereo, 127 taps": partial(convolution, (COUNT // 2, 2), (127,)),
    **{f"2-D, {k} x {k}": partial(convolution, (SIDE, SIDE), (k, k)) for k in [3, 5, 7, 11, 15]},
    "RGB, 7 x 7": partial(convolution, (4096, 5461, 3), (7, 7)),
    "sort": partial(
        on_floats, {"sort": {}}, np.sort, "float32", cp.sort, lambda x: x.sort().values
    ),
    "argsort": partial(
        on_floats,
        {"sort": {"indices": True, "omit_sorted": True}},
        partial(np.argsort, stable=True),
        "int64",
        cp.argsort,
        partial(torch.argsort, stable=True),
    ),
    "sum": partial(
        on_floats,
        {"reduce": {"op": "REDUCTION_SUM"}},
        partial(np.sum, dtype=np.float64),
        "float32",
        cp.sum,
        torch.sum,
    ),
    "increment": partial(
        on_floats, {"increment": {}}, lambda x: x + 1, "float32", lambda x: x + 1, lambda x: x + 1
    ),
}

# The least ratio to the fastest peer.
TARGETS = {"1-D, 127 taps": 4.0, "2-D, 7 x 7": 4.0}
