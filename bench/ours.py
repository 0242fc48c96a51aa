"""Our kernels, on CuPy's arrays or on NumPy's."""

import ctypes
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tests.harness.service import Fields, header, message

LIBRARY = Path(os.environ["GPULANE_BENCH_LIBRARY"])
_library = ctypes.CDLL(LIBRARY)
_library.GpulaneMeasure.restype = ctypes.c_double


class Sample(NamedTuple):
    milliseconds: float
    algorithm: str
    # Of the first output's elements.
    length: int


class RefusedError(Exception):
    """The named algorithm does not serve the request."""


def measure(
    inputs: dict[str, Any], steps: Sequence[Fields], outputs: Sequence[Any], repeats: int
) -> Sample:
    """The mean of `repeats` runs, on the device that has the arrays."""
    described = {
        name: np.broadcast_to(np.zeros((), x.dtype), x.shape) for name, x in inputs.items()
    }
    request = message("RunRequest", **header(described, *steps)["header"]).SerializeToString()
    return measure_request(request, list(inputs.values()), outputs, repeats)


def measure_request(
    request: bytes, inputs: Sequence[Any], outputs: Sequence[Any], repeats: int
) -> Sample:
    """The same for a RunRequest whose inputs have only their types and shapes."""
    on_gpu = not isinstance(outputs[0], np.ndarray)
    if on_gpu:
        outputs[0].device.synchronize()
    arrays = [each.data.ptr if on_gpu else each.ctypes.data for each in [*inputs, *outputs]]
    addresses = (ctypes.c_void_p * len(arrays))(*arrays)
    count, text = ctypes.c_int64(), ctypes.create_string_buffer(512)
    milliseconds = _library.GpulaneMeasure(
        request,
        len(request),
        addresses,
        len(arrays),
        on_gpu,
        repeats,
        ctypes.byref(count),
        text,
        len(text),
    )
    if milliseconds < 0:
        words = text.value.decode()
        raise RefusedError(words) if words.startswith("algorithm ") else RuntimeError(words)
    return Sample(milliseconds, text.value.decode(), count.value)
