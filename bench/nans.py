"""Convolution of data with one NaN in a thousand, beside the same data without."""

import importlib
import statistics
from typing import Any

import numpy as np
import scipy.signal

from bench import ours
from bench.report import Table
from tests.harness.convolve_step import step
from tests.harness.daemon import host_has_gpu
from tests.harness.service import Array, Fields, pack

SAMPLES = 7
TARGET = 2.5


def measure(x: Array, how: Fields, arrays: Any) -> tuple[float, str, Array]:
    """`arrays` is NumPy for the CPU device, and CuPy for a GPU."""
    inputs, output = {"x": arrays.asarray(x)}, arrays.zeros(x.shape, x.dtype)
    samples = [ours.measure(inputs, [how], [output], 3) for _ in range(SAMPLES)]
    milliseconds = statistics.median(sample.milliseconds for sample in samples)
    return milliseconds, samples[0].algorithm, output if arrays is np else output.get()


def run() -> bool:
    """Tells whether the targets were met."""
    print("\nMilliseconds for float32, clean and with one NaN in a thousand.")
    table = Table("Device", "Mask", "Algorithm", "Clean", "With NaN", "Ratio", "Target", words=3)
    devices: list[tuple[str, Any, int]] = [("CPU", np, 2048)]
    if host_has_gpu():
        devices.append(("GPU", importlib.import_module("cupy"), 8192))
    rng = np.random.default_rng()
    for device, arrays, side in devices:
        for shape, taps in [((side * side,), (1023,)), ((side, side), (25, 25))]:
            x, mask = rng.standard_normal(shape, np.float32), rng.standard_normal(taps, np.float32)
            chosen, how = rng.random(shape, np.float32) < 1e-3, step(mask=pack(mask))
            clean, algorithm, expected = measure(x, how, arrays)
            slow, _, result = measure(np.where(chosen, np.nan, x), how, arrays)
            counts = scipy.signal.oaconvolve(chosen.astype(np.float32), np.ones_like(mask), "same")
            expected[counts > 0.5] = np.nan
            if not np.allclose(result, expected, rtol=0, atol=1e-3, equal_nan=True):
                raise SystemExit(f"{taps} with NaN: gpulane gave a wrong result")
            cells = " x ".join(map(str, taps)), algorithm, f"{clean:.3f}", f"{slow:.3f}"
            table.row(device, *cells, *table.judge(slow / clean, TARGET, at_most=True))
    return table.all_met
