"""The rows of convolution."""

from functools import partial
from typing import Any

import cupy as cp
import cupyx.scipy.ndimage
import cupyx.scipy.signal
import numpy as np
import torch

from bench.designs import MAX_DIRECT_TAPS
from bench.kernels import npp
from bench.kernels.operations import transform
from bench.work import COUNT, SIDE, Peer, Row, Variant, Work, random
from tests.harness.convolve_step import PADS, step
from tests.harness.service import Fields, pack


def exact_convolution(x: cp.ndarray, mask: cp.ndarray, boundary: str = "zero") -> cp.ndarray:
    """Over the leading axes, in doubles: by the definition, or for a long mask by CuPy's FFT."""
    double = cp.result_type(x.dtype, mask.dtype, cp.float64)
    mask = mask.reshape(mask.shape + (1,) * (x.ndim - mask.ndim)).astype(double)
    pads = [(taps // 2, (taps - 1) // 2) for taps in mask.shape]
    padded = cp.pad(x.astype(double), pads, PADS[boundary])
    if mask.size > MAX_DIRECT_TAPS:
        return cupyx.scipy.signal.fftconvolve(padded, mask, "valid")
    total = cp.zeros(x.shape, double)
    for offset, weight in np.ndenumerate(np.flip(mask.get())):
        window = tuple(slice(at, at + n) for at, n in zip(offset, x.shape, strict=True))
        total += weight.item() * padded[window]
    return total


def fft_peers(x: cp.ndarray, mask: cp.ndarray) -> list[Peer]:
    routines = cupyx.scipy.signal.oaconvolve, cupyx.scipy.signal.fftconvolve
    return [Peer("CuPy", partial(routine, x, mask, "same")) for routine in routines]


def direct_peers(x: cp.ndarray, mask: cp.ndarray) -> list[Peer]:
    if mask.ndim == 1:
        direct = partial(cupyx.scipy.ndimage.convolve1d, x, mask, 0, mode="constant")
    else:
        direct = partial(cupyx.scipy.ndimage.convolve, x, mask, mode="constant")

    plane, weights = (torch.as_tensor(each)[None, None] for each in [x, cp.flip(mask).copy()])
    conv = getattr(torch.nn.functional, f"conv{mask.ndim}d")
    return [
        Peer("CuPy", direct),
        Peer("PyTorch", partial(conv, plane, weights, padding="same")),
    ]


def npp_peers(x: cp.ndarray, mask: cp.ndarray) -> list[Peer]:
    """NPP has no zero border and no long rows, so it filters an image, whose edges do not count."""
    inside = slice(max(mask.shape), -max(mask.shape))
    if x.ndim == 1:
        rows = npp.convolution(x.reshape(SIDE, SIDE), mask)
        return [Peer("NPP", rows, lambda result: result.reshape(SIDE, SIDE)[:, inside])]
    return [Peer("NPP", npp.convolution(x, mask), lambda result: result[inside, inside])]


def all_peers(x: cp.ndarray, mask: cp.ndarray) -> list[Peer]:
    peers = fft_peers(x, mask)
    if mask.size <= MAX_DIRECT_TAPS:
        peers += direct_peers(x, mask)
        if x.dtype == "float32" and x.ndim < 3:
            peers += npp_peers(x, mask)
    return peers


def operands(x: cp.ndarray, mask: cp.ndarray) -> tuple[dict[str, cp.ndarray], Fields | None]:
    """The inputs, and the mask for the step if it has at most 16 KiB and so can go there."""
    if mask.nbytes <= 16 << 10:
        return {"x": x}, pack(mask.get())
    return {"x": x, "mask": mask}, None


def convolution_of(x: cp.ndarray, mask: cp.ndarray) -> Work:
    """Mode same, boundary zero, over every axis."""
    inputs, given = operands(x, mask)
    products = x.size * mask.size * (4 if mask.dtype.kind == "c" else 1)
    expected, peers = exact_convolution(x, mask), all_peers(x, mask)
    return Work(inputs, [step(mask=given)], expected, [x.dtype.name], peers, products=products)


def convolution(shape: tuple[int, ...], taps: tuple[int, ...], dtype: str = "float32") -> Work:
    return convolution_of(random(*shape, dtype=dtype), random(*taps, dtype=dtype))


def alone(
    shape: tuple[int, ...],
    taps: tuple[int, ...],
    boundary: str = "zero",
    axis: int = 0,
    dtype: str = "float32",
    algorithm: str = "auto",
    outer_product: bool = False,
) -> Work:
    """The same from `axis` on, with no peers: it is compared with another of our rows."""
    x = cp.random.randint(0, 256, shape, dtype) if dtype == "uint8" else random(*shape)
    mask = cp.outer(*map(random, taps)) if outer_product else random(*taps)
    axes = range(axis, axis + mask.ndim)
    steps = [step("same", boundary, pack(mask.get()), axes=axes, algorithm=algorithm)]
    expected = exact_convolution(x, mask.reshape((1,) * axis + taps), boundary)
    return Work({"x": x}, steps, expected, ["float32"], [], products=x.size * mask.size)


def between_transforms(shape: tuple[int, ...], taps: tuple[int, ...]) -> Work:
    """With no peers: the size of the sums of squares, up to a limit."""
    x, mask = random(*shape), random(*taps)
    convolve = step(mask=pack(mask.get()), axes=range(mask.ndim))
    steps = [transform("square"), convolve, transform("abs"), transform("minimum", 9)]
    expected = abs(exact_convolution(x * x, mask)).clip(None, 9)
    return Work({"x": x}, steps, expected, ["float32"], [], products=x.size * mask.size)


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
    pair = step(mask=pack(first.get()), second_mask=pack(second.get()))
    expected = exact_convolution(x, cp.outer(first.astype(cp.float64), second))
    return Work({"x": x}, [pair], expected, ["float32"], peers)


SIGNAL, IMAGE = (COUNT,), (SIDE, SIDE)
RGB_4K = (2160, 3840, 3)


def named(*taps: int) -> str:
    return f"1-D, {taps[0]} taps" if len(taps) == 1 else f"2-D, {taps[0]} x {taps[1]}"


# The least ratio to the fastest peer, by the mask's size.
SIGNAL_TARGETS = {5: 1.0, 15: 2.6, 31: 2.8, 63: 4.3, 127: 6.0, 255: 5.0, 1023: 5.0, 4095: 4.0}
IMAGE_TARGETS = {3: 1.1, 5: 1.35, 7: 6.5, 11: 6.5, 15: 6.5, 31: 2.0, 63: 2.0}

ROWS = [
    *(Row(named(k), partial(convolution, SIGNAL, (k,)), t) for k, t in SIGNAL_TARGETS.items()),
    *(Row(named(k, k), partial(convolution, IMAGE, (k, k)), t) for k, t in IMAGE_TARGETS.items()),
    *(Row(named(k), partial(convolution, SIGNAL, (k,)), 2.5) for k in [100_001, 1_000_001]),
    *(Row(named(k, k), partial(convolution, IMAGE, (k, k)), 2.5) for k in [127, 255]),
    Row("separable pair, 31", partial(separable, 31), 0.9),
    Row("float64, 127 taps", partial(convolution, (COUNT // 2,), (127,), "float64"), 0.9),
    Row("float64, 1023 taps", partial(convolution, (COUNT // 2,), (1023,), "float64"), 0.9),
    Row("float64, 7 x 7", partial(convolution, (SIDE // 2, SIDE), (7, 7), "float64"), 0.9),
]


def between(shape: tuple[int, ...], taps: tuple[int, ...], boundary: str = "zero") -> Variant:
    """A size with no row of its own, against the next that has one."""
    sizes = [SIGNAL_TARGETS, IMAGE_TARGETS][len(taps) - 1]
    up = min(size for size in sizes if size >= max(taps))
    notes = [] if shape in [SIGNAL, IMAGE] else ["odd size"]
    name = ", ".join([named(*taps), *notes, *[boundary] * (boundary != "zero")])
    return Variant(name, partial(alone, shape, taps, boundary), named(*[up] * len(taps)), 1.3)


def brought(name: str, shape: tuple[int, ...], *taps: int, **how: Any) -> Variant:
    """A shape that people bring, against the same mask on the plain one."""
    like = named(*taps)
    return Variant(
        name + like.removeprefix(like[:3]), partial(alone, shape, taps, **how), like, 1.5
    )


ODD = (SIDE - 1, SIDE + 3)
VARIANTS = [
    *(between(SIGNAL, (k,)) for k in [2, 16, 64, 100, 128, 256, 1024, 2500]),
    between((COUNT - 3,), (31,), "wrap"),
    *(between(IMAGE, k) for k in [(2, 2), (4, 4), (6, 6), (9, 4), (2, 15), (12, 12), (16, 16)]),
    between(IMAGE, (40, 40)),
    *(between(ODD, (k, k), "reflect") for k in [3, 7, 15, 31]),
    *(brought("stereo", (COUNT // 2, 2), k) for k in [15, 127, 1023]),
    *(brought("10,000 x 4,096", (10_000, 4096), k, axis=1) for k in [15, 127, 1023]),
    *(brought("columns", IMAGE, k) for k in [15, 127, 1023]),
    *(brought("4K RGB uint8", RGB_4K, k, k, dtype="uint8", boundary="reflect") for k in [3, 7, 15]),
    brought("outer product", IMAGE, 63, 63, outer_product=True),
    *(
        Variant(f"3 transforms, {named(*k)}", partial(between_transforms, shape, k), named(*k), 1.5)
        for shape, k in [(SIGNAL, (15,)), (IMAGE, (5, 5))]
    ),
]
