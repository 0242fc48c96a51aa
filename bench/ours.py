"""Our kernels, on CuPy's arrays."""

import ctypes
import os

import cupy as cp
import numpy as np

from tests.harness.service import Fields, header, message

_library = ctypes.CDLL(os.environ["GPULANE_BENCH_LIBRARY"])
_library.GpulaneMeasure.restype = ctypes.c_double


def measure(x: cp.ndarray, step: Fields, out: cp.ndarray, repeats: int) -> tuple[float, str]:
    """Runs `step` from `x` into `out`. Gives the milliseconds of one run, and the algorithm."""
    described = np.broadcast_to(np.zeros((), x.dtype), x.shape)
    request = message("RunRequest", **header({"x": described}, step)["header"]).SerializeToString()
    arrays = (ctypes.c_void_p * 2)(x.data.ptr, out.data.ptr)
    text = ctypes.create_string_buffer(512)
    cp.cuda.Device().synchronize()
    milliseconds = _library.GpulaneMeasure(request, len(request), arrays, repeats, text, len(text))
    if milliseconds < 0:
        raise RuntimeError(text.value.decode())
    return milliseconds, text.value.decode()
