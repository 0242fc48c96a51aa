"""Our kernels, on CuPy's arrays."""

import ctypes
import os

import cupy as cp
import numpy as np

from bench.work import Work
from tests.harness.service import header, message

_library = ctypes.CDLL(os.environ["GPULANE_BENCH_LIBRARY"])
_library.GpulaneMeasure.restype = ctypes.c_double


def measure(work: Work, outputs: list[cp.ndarray], repeats: int) -> tuple[float, str, int]:
    """Gives the milliseconds of one run, the algorithm, and the first output's length."""
    inputs = work.inputs.items()
    described = {name: np.broadcast_to(np.zeros((), x.dtype), x.shape) for name, x in inputs}
    request = message("RunRequest", **header(described, *work.steps)["header"]).SerializeToString()
    arrays = [each.data.ptr for each in [*work.inputs.values(), *outputs]]
    addresses = (ctypes.c_void_p * len(arrays))(*arrays)
    count, text = ctypes.c_int64(), ctypes.create_string_buffer(512)
    cp.cuda.Device().synchronize()
    milliseconds = _library.GpulaneMeasure(
        request, len(request), addresses, repeats, ctypes.byref(count), text, len(text)
    )
    if milliseconds < 0:
        raise RuntimeError(text.value.decode())
    return milliseconds, text.value.decode(), count.value
