"""NPP's float32 filters, on CuPy's arrays."""

import ctypes
import functools
import shutil
from collections.abc import Callable
from ctypes import c_int, c_size_t, c_void_p
from pathlib import Path

import cupy as cp

# The only border that these filters have.
REPLICATE = 2


class Pair(ctypes.Structure):
    """NppiSize and NppiPoint."""

    _fields_ = (("x", c_int), ("y", c_int))


class StreamContext(ctypes.Structure):
    _fields_ = (
        ("stream", c_void_p),
        ("device", c_int),
        ("multiprocessors", c_int),
        ("threads_per_multiprocessor", c_int),
        ("threads_per_block", c_int),
        ("shared_memory_per_block", c_size_t),
        ("major", c_int),
        ("minor", c_int),
        ("stream_flags", c_int),
        ("reserved", c_int),
    )


@functools.cache
def library() -> ctypes.CDLL:
    """From the CUDA Toolkit whose nvcc is on PATH, or else from its usual place."""
    toolkit = Path(shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc").resolve().parent.parent
    for name in ["libnppc", "libnppif"]:
        loaded = ctypes.CDLL(str(min(toolkit.glob(f"lib64/{name}.so*"))), ctypes.RTLD_GLOBAL)
    return loaded


def context() -> StreamContext:
    gpu = cp.cuda.runtime.getDeviceProperties(0)
    names = ["multiProcessorCount", "maxThreadsPerMultiProcessor", "maxThreadsPerBlock"]
    names += ["sharedMemPerBlock", "major", "minor"]
    return StreamContext(None, 0, *(gpu[name] for name in names), 0, 0)


def convolution(image: cp.ndarray, mask: cp.ndarray) -> Callable[[], cp.ndarray]:
    """Along each row, or over rows and columns, with a mask of odd size."""
    out = cp.empty_like(image)
    size = Pair(image.shape[1], image.shape[0])
    window: list[int] | list[Pair]
    if mask.ndim == 1:
        name, window = "nppiFilterRowBorder_32f_C1R_Ctx", [mask.size, mask.size // 2]
    else:
        name = "nppiFilterBorder_32f_C1R_Ctx"
        window = [Pair(*mask.shape[::-1]), Pair(mask.shape[1] // 2, mask.shape[0] // 2)]
    function, stream = getattr(library(), name), context()

    def run() -> cp.ndarray:
        source = [c_void_p(image.data.ptr), image.strides[0], size, Pair(0, 0)]
        target = [c_void_p(out.data.ptr), out.strides[0], size]
        status = function(*source, *target, c_void_p(mask.data.ptr), *window, REPLICATE, stream)
        if status != 0:
            raise RuntimeError(f"{name} gave status {status}")
        return out

    return run
