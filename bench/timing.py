"""Checks and times work on the GPU: ours, the peers', and the least that it could take."""

import functools
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cupy as cp
import torch

from bench import ours
from bench.work import COUNT, Work, random

SAMPLES = 7
REPEATS = 5
DOUBLES = [cp.float64, cp.complex128]

torch.backends.cudnn.allow_tf32 = False
torch.backends.cudnn.benchmark = True


@dataclass
class Timing:
    milliseconds: float
    algorithm: str
    # From the quickest sample to the slowest, as a share of the median.
    spread: float
    # The hardware's limit, as a share of the time.
    share: float


def check(who: str, actual: cp.ndarray, expected: cp.ndarray, tolerance: float) -> None:
    if expected.dtype not in DOUBLES:
        right = bool((actual == expected).all())
    else:
        error = cp.linalg.norm((actual - expected).ravel()) / cp.linalg.norm(expected.ravel())
        right = bool(error < tolerance)
    if not right:
        raise SystemExit(f"{who} gave a wrong result")


def time_queued(run: Callable[[], Any], samples: int = SAMPLES, repeats: int = REPEATS) -> float:
    """As ours.measure, for work on the default stream, and the median of several."""
    times = []
    for _ in range(samples):
        begin, end = cp.cuda.Event(), cp.cuda.Event()
        run()
        begin.record()
        for _ in range(repeats):
            run()
        end.record()
        end.synchronize()
        times.append(float(cp.cuda.get_elapsed_time(begin, end)) / repeats)
    return statistics.median(times)


@functools.cache
def copy_time() -> float:
    """Of COUNT float32, within the device."""
    x, y = random(COUNT), random(COUNT)
    return time_queued(lambda: y.data.copy_from_device_async(x.data, x.nbytes))


def limit(moved_bytes: int, products: int = 0, itemsize: int = 4) -> float:
    """The milliseconds of moving these bytes as a copy does, or of the multiply-adds if more."""
    gpu = cp.cuda.Device().attributes
    lanes = 128 if itemsize == 4 else 128 / gpu["SingleToDoublePrecisionPerfRatio"]
    products_per_ms = gpu["MultiProcessorCount"] * lanes * gpu["ClockRate"]
    return float(max(moved_bytes / (8 * COUNT) * copy_time(), products / products_per_ms))


def time_ours(name: str, work: Work) -> Timing:
    # Poisoned, so that an element that is never written shows.
    room = max(work.inputs["x"].size, work.expected.size)
    outputs = [cp.full(room, -(2**31)).astype(each) for each in work.dtypes]
    samples = [ours.measure(work.inputs, work.steps, outputs, REPEATS) for _ in range(SAMPLES)]
    _, algorithm, length = samples[0]
    for output, expected in zip(outputs, [work.expected, work.second], strict=False):
        if expected is not None:
            tolerance = 1e-14 if output.dtype in DOUBLES else 1e-6
            check(f"{name}: gpulane", output[:length].reshape(expected.shape), expected, tolerance)

    times = sorted(sample.milliseconds for sample in samples)
    median = statistics.median(times)
    # A generator's input gives only its shape.
    read = [] if "generate" in work.steps[0] else list(work.inputs.values())
    moved = sum(each.nbytes for each in read) + sum(length * each.itemsize for each in outputs)
    products = 0 if algorithm in ["fft", "separable"] else work.products
    least = limit(moved, products, outputs[0].itemsize)
    return Timing(median, algorithm, (times[-1] - times[0]) / median, least / median)


def time_peers(name: str, work: Work, samples: int = SAMPLES) -> dict[str, float]:
    """Each library's best."""
    best: dict[str, float] = {}
    for peer in work.peers:
        if part := peer.compared:
            result = cp.asarray(peer.run()).reshape(work.expected.shape)
            # Peers may use an FFT, or sum in float32.
            check(f"{name}: {peer.library}", part(result), part(work.expected), 1e-3)
        median = time_queued(peer.run, samples)
        best[peer.library] = min(median, best.get(peer.library, median))
    return best
