"""The rows of 3-D and complex convolutions, resampling, IIR, spectra and rank filters."""

from functools import partial
from typing import Any

import cupy as cp
import cupyx.scipy.ndimage
import cupyx.scipy.signal
import numpy as np
import scipy.signal
import torch

from bench import designs
from bench.designs import HOP, SEGMENT, SIGMA
from bench.kernels.convolutions import IMAGE, SIGNAL, convolution_of
from bench.kernels.operations import row
from bench.work import COUNT, Peer, Row, Work, random
from tests.harness.service import Array

VOLUME = (256, 512, 512)


def as_complex(x: cp.ndarray) -> cp.ndarray:
    return x.view(cp.complex64)


def on_host_in_doubles(x: cp.ndarray) -> Array:
    return np.asarray(x.get(), np.result_type(x.dtype, np.float64))


def cube(side: int) -> Work:
    return convolution_of(random(*VOLUME), random(side, side, side))


def complex_taps(count: int) -> Work:
    return convolution_of(as_complex(random(COUNT)), as_complex(random(2 * count)))


def gaussian() -> Work:
    """PyTorch extends by zeros, so its edges do not count."""
    x, taps = random(*VOLUME), torch.as_tensor(cp.asarray(designs.gaussian_taps()))
    volume, inside = torch.as_tensor(x)[None], slice(4 * SIGMA, -4 * SIGMA)

    def along_each_axis() -> Any:
        result = volume
        for shape in [(-1, 1, 1), (1, -1, 1), (1, 1, -1)]:
            result = torch.nn.functional.conv3d(result, taps.view(1, 1, *shape), padding="same")
        return result

    blur = partial(cupyx.scipy.ndimage.gaussian_filter, sigma=SIGMA)
    peers = [
        Peer("CuPy", partial(blur, x)),
        Peer("PyTorch", along_each_axis, lambda result: result[inside, inside, inside]),
    ]
    steps = [designs.gaussian_step(x.ndim)]
    return Work({"x": x}, steps, blur(x.astype(cp.float64)), ["float32"], peers)


def resampling(x: cp.ndarray, up: int, down: int) -> Work:
    taps = designs.resampling_taps(up, down)
    expected = cp.asarray(scipy.signal.upfirdn(taps, on_host_in_doubles(x), up, down))
    peers = [Peer("CuPy", partial(cupyx.scipy.signal.upfirdn, cp.asarray(taps), x, up, down))]
    return Work({"x": x}, [designs.resample_step(taps, up, down)], expected, [x.dtype.name], peers)


def decimation(down: int) -> Work:
    """To PyTorch, the real and the imaginary parts are the two columns of an image."""
    parts = random(COUNT // 2, 2)
    work = resampling(as_complex(parts.ravel()), 1, down)
    taps = cp.asarray(designs.resampling_taps(1, down)[::-1].copy())
    image, weights = torch.as_tensor(parts)[None], torch.as_tensor(taps).view(1, 1, -1, 1)
    conv = partial(torch.nn.functional.conv2d, stride=(down, 1), padding=(taps.size - 1, 0))
    work.peers.append(Peer("PyTorch", lambda: torch.view_as_complex(conv(image, weights))))
    return work


def iir(*shape: int) -> Work:
    """CuPy computes in float32, and we in float64."""
    x, sections = random(*shape), designs.lowpass(8)
    expected = cp.asarray(scipy.signal.sosfilt(sections, on_host_in_doubles(x)))
    peers = [Peer("CuPy", partial(cupyx.scipy.signal.sosfilt, cp.asarray(sections), x))]
    return Work({"x": x}, [designs.iir_step(sections)], expected, ["float32"], peers)


def stft() -> Work:
    """The peers' results are transposed views, which cost them nothing."""
    x, window = random(COUNT), cp.asarray(designs.hann())

    def cupys(signal: cp.ndarray, weights: cp.ndarray) -> cp.ndarray:
        cut = {"nperseg": SEGMENT, "noverlap": SEGMENT - HOP, "boundary": None, "padded": False}
        return cupyx.scipy.signal.stft(signal, window=weights, **cut)[2].T

    tensor, weights = torch.as_tensor(x), torch.as_tensor(window)
    torchs = partial(torch.stft, window=weights, center=False, return_complex=True)
    peers = [
        Peer("CuPy", partial(cupys, x, window)),
        Peer("PyTorch", lambda: torchs(tensor, SEGMENT, HOP).T),
    ]
    expected = cupys(x.astype(cp.float64), window.astype(cp.float64))
    return Work({"x": x}, [designs.stft_step(designs.hann(), HOP)], expected, ["complex64"], peers)


def welch() -> Work:
    """PyTorch has no such routine."""
    x, window = random(COUNT), cp.asarray(designs.hann())
    density = partial(cupyx.scipy.signal.welch, nperseg=SEGMENT)
    expected = density(x.astype(cp.float64), window=window.astype(cp.float64))[1]
    peers = [Peer("CuPy", lambda: density(x, window=window)[1])]
    return Work({"x": x}, [designs.welch_step(designs.hann())], expected, ["float32"], peers)


def median(shape: tuple[int, ...], size: int, dtype: str = "float32") -> Work:
    """PyTorch has no such routine."""
    if dtype == "float32":
        x = random(*shape)
    else:
        x = cp.random.randint(0, np.iinfo(dtype).max + 1, shape, cp.int32).astype(dtype)
    peers = [Peer("CuPy", partial(cupyx.scipy.ndimage.median_filter, x, size))]
    return Work({"x": x}, [designs.rank_step("median", size)], peers[0].run(), [dtype], peers)


def maximum(size: int) -> Work:
    """A reflection repeats only what the window has already, so PyTorch's padding agrees."""
    x = random(*IMAGE)
    pool = partial(torch.nn.functional.max_pool2d, torch.as_tensor(x)[None], size, 1, size // 2)
    peers = [
        Peer("CuPy", partial(cupyx.scipy.ndimage.maximum_filter, x, size)),
        Peer("PyTorch", pool),
    ]
    return Work({"x": x}, [designs.rank_step("max", size)], peers[0].run(), ["float32"], peers)


def erosion(radius: int) -> Work:
    x, disk = random(*IMAGE), designs.disk(radius)
    peers = [Peer("CuPy", partial(cupyx.scipy.ndimage.grey_erosion, x, footprint=cp.asarray(disk)))]
    return Work({"x": x}, [designs.rank_step("min", disk)], peers[0].run(), ["float32"], peers)


# The least ratio to the fastest peer, by the mask's side.
CUBE_TARGETS = {3: 5, 5: 10, 7: 6, 15: 2, 31: 2}

complex_rows = row({"fft": {}})(
    cp.fft.fft, torch.fft.fft, shape=(COUNT // 2048, 2048), first=as_complex, rounded=True
)
real_signal = row({"fft": {"real": True}})(cp.fft.rfft, torch.fft.rfft, rounded=True)
real_image = row({"fft": {"real": True, "axes": [0, 1]}})(
    cp.fft.rfft2, torch.fft.rfft2, shape=IMAGE, rounded=True
)

ROWS = [
    *(Row(f"3-D, {k} x {k} x {k}", partial(cube, k), t) for k, t in CUBE_TARGETS.items()),
    Row(f"3-D Gaussian, sigma {SIGMA}", gaussian, 10),
    Row("complex64, 127 taps", partial(complex_taps, 127), 6),
    Row("resample by 160/147", lambda: resampling(random(*SIGNAL), 160, 147), 5),
    Row("decimate complex64 by 10", partial(decimation, 10), 4),
    Row("IIR of order 8, one signal", partial(iir, COUNT), 40),
    Row("IIR of order 8, 1,024 signals", partial(iir, 1024, COUNT // 1024), 15),
    Row("FFT, complex64 rows of 1,024", complex_rows, 0.95),
    Row("FFT, one real signal", real_signal, 0.95),
    Row("FFT, a real image", real_image, 0.95),
    Row("STFT, 1,024 by hops of 256", stft, 2.5),
    Row("Welch, 1,024", welch, 15),
    Row("median filter, 3 x 3", partial(median, IMAGE, 3), 5),
    Row("median filter, 5 x 5", partial(median, IMAGE, 5), 8),
    Row("median filter, 3 x 3 x 3", partial(median, VOLUME, 3), 6),
    Row("median filter, 3 x 3, 64 MiB of uint8", partial(median, IMAGE, 3, "uint8"), 8),
    Row("median filter, 7 x 7, 128 MiB of uint16", partial(median, IMAGE, 7, "uint16"), 12),
    Row("median filter, 15 x 15, 8 MiB of uint16", partial(median, (2048, 2048), 15, "uint16"), 40),
    Row("median filter, 101 samples, 16 MiB", partial(median, (1 << 22,), 101), 15),
    Row("maximum filter, 31 x 31", partial(maximum, 31), 12),
    Row("erosion by a disk of radius 7", partial(erosion, 7), 8),
]
