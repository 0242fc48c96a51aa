"""The rows of convolution."""

from collections.abc import Callable
from functools import partial

import cupy as cp
import cupyx.scipy.ndimage
import cupyx.scipy.signal
import numpy as np
import torch

from bench import npp
from bench.work import COUNT, SIDE, Peer, Work, random
from tests.harness.service import pack

# Past this many taps, direct peers take seconds and cannot be the fastest.
MAX_DIRECT_TAPS = 300


def exact_convolution(x: cp.ndarray, mask: cp.ndarray) -> cp.ndarray:
    """Over the leading axes, in float64: by the definition, or for a long mask by CuPy's FFT."""
    if mask.size > MAX_DIRECT_TAPS:
        return cupyx.scipy.signal.fftconvolve(x.astype(cp.float64), mask.astype(cp.float64), "same")
    pads = [(taps // 2, taps // 2) for taps in mask.shape] + [(0, 0)] * (x.ndim - mask.ndim)
    padded = cp.pad(x.astype(cp.float64), pads)
    total = cp.zeros(x.shape)
    for offset, weight in np.ndenumerate(np.flip(mask.get())):
        window = tuple(slice(at, at + n) for at, n in zip(offset, x.shape, strict=False))
        total += float(weight) * padded[window]
    return total


def fft_peers(x: cp.ndarray, mask: cp.ndarray) -> list[Peer]:
    wide = mask.reshape(mask.shape + (1,) * (x.ndim - mask.ndim))
    routines = cupyx.scipy.signal.oaconvolve, cupyx.scipy.signal.fftconvolve
    return [Peer("CuPy", partial(routine, x, wide, "same")) for routine in routines]


def direct_peers(x: cp.ndarray, mask: cp.ndarray) -> list[Peer]:
    if mask.ndim == 1:
        direct = partial(cupyx.scipy.ndimage.convolve1d, x, mask, 0, mode="constant")
    else:
        wide = mask.reshape(mask.shape + (1,) * (x.ndim - mask.ndim))
        direct = partial(cupyx.scipy.ndimage.convolve, x, wide, mode="constant")

    channels = x.size // int(np.prod(x.shape[: mask.ndim]))
    planes = torch.as_tensor(x).reshape(1, *x.shape[: mask.ndim], channels).movedim(-1, 1)
    weights = torch.as_tensor(cp.tile(cp.flip(mask), (channels, 1) + (1,) * mask.ndim))
    conv = [torch.nn.functional.conv1d, torch.nn.functional.conv2d][mask.ndim - 1]
    return [
        Peer("CuPy", direct),
        Peer("PyTorch", lambda: conv(planes, weights, None, 1, "same", 1, channels).movedim(1, -1)),
    ]


def npp_peers(x: cp.ndarray, mask: cp.ndarray) -> list[Peer]:
    """NPP has no zero border and no long rows, so it filters an image, whose edges do not count."""
    inside = slice(max(mask.shape), -max(mask.shape))
    if x.ndim == 1:
        rows = npp.convolution(x.reshape(SIDE, SIDE), mask)
        return [Peer("NPP", rows, lambda result: result.reshape(SIDE, SIDE)[:, inside])]
    if mask.ndim == 2:
        return [Peer("NPP", npp.convolution(x, mask), lambda result: result[inside, inside])]
    return []


def convolution(
    shape: tuple[int, ...], taps: tuple[int, ...], algorithm: str = "auto", dtype: str = "float32"
) -> Work:
    """Mode same, boundary zero. An axis past the mask's holds interleaved channels."""
    x, mask = random(*shape, dtype=dtype), random(*taps, dtype=dtype)
    peers = fft_peers(x, mask)
    if mask.size <= MAX_DIRECT_TAPS:
        peers += direct_peers(x, mask) + (npp_peers(x, mask) if dtype == "float32" else [])
    how = {"mask": pack(mask.get()), "axes": range(mask.ndim), "algorithm": algorithm}
    return Work({"x": x}, [{"convolve": how}], exact_convolution(x, mask), [dtype], peers)


def separable(taps: int) -> Work:
    x, first, second = random(SIDE, SIDE), random(taps), random(taps)
    along = partial(cupyx.scipy.ndimage.convolve1d, mode="constant")
    conv = partial(torch.nn.functional.conv2d, padding="same")
    image, down, across = (
        torch.as_tensor(each) for each in [x, first[::-1].copy(), second[::-1].copy()]
    )
    peers = [
        Peer("CuPy", lambda: along(along(x, first, 0), second, 1)),
        Peer(
            "PyTorch",
            lambda: conv(conv(image[None], down.view(1, 1, -1, 1)), across.view(1, 1, 1, -1)),
        ),
    ]
    step = {"convolve": {"mask": pack(first.get()), "second_mask": pack(second.get())}}
    expected = exact_convolution(x, cp.outer(first.astype(cp.float64), second))
    return Work({"x": x}, [step], expected, ["float32"], peers)


SIGNAL, IMAGE = (COUNT,), (SIDE, SIDE)

SHORT: dict[str, Callable[[], Work]] = {
    **{f"1-D, {k} taps": partial(convolution, SIGNAL, (k,)) for k in [5, 15, 31, 63, 127, 255]},
    "stereo, 127 taps": partial(convolution, (COUNT // 2, 2), (127,)),
    **{f"2-D, {k} x {k}": partial(convolution, IMAGE, (k, k)) for k in [3, 5, 7, 11, 15]},
    "RGB, 7 x 7": partial(convolution, (4096, 5461, 3), (7, 7)),
}

OTHERS: dict[str, Callable[[], Work]] = {
    **{f"1-D, {k} taps": partial(convolution, SIGNAL, (k,)) for k in [1023, 4095]},
    **{f"2-D, {k} x {k}": partial(convolution, IMAGE, (k, k)) for k in [31, 63]},
    "separable, 31": partial(separable, 31),
    "float64, 127 taps": partial(convolution, (COUNT // 2,), (127,), dtype="float64"),
    "float64, 7 x 7": partial(convolution, (SIDE // 2, SIDE), (7, 7), dtype="float64"),
}

BY_NAME: dict[str, Callable[[], Work]] = {
    f"7 x 7 by {name}": partial(convolution, IMAGE, (7, 7), name)
    for name in ["basic", "tiled", "cached", "texture", "fft"]
}
