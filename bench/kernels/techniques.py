"""What each CUDA technique gains: the same work without it and with it."""

import ctypes
import statistics
import time

import cupy as cp
import cupyx
import numpy as np

from bench import ours
from bench.kernels.convolutions import IMAGE, SIGNAL, alone, exact_convolution
from bench.report import Table
from bench.timing import SAMPLES, check, time_ours, time_queued
from bench.work import COUNT, Work, random
from tests.harness.convolve_step import step
from tests.harness.service import Array

# The daemon copies pinned memory in pieces of 8 MiB.
PIECES = 32


def round_trip(source: Array, target: Array, streams: int) -> float:
    """Milliseconds to copy in, add 1 and copy out, piece by piece."""
    device = cp.empty(COUNT, cp.float32)
    lanes = [cp.cuda.Stream(non_blocking=True) for _ in range(streams)]
    inwards, computing, outwards = (lanes[i % streams] for i in range(3))
    pieces = list(
        zip(*(each.reshape(PIECES, -1) for each in [source, device, target]), strict=True)
    )
    times = []
    for _ in range(SAMPLES):
        target[:] = 0
        start = time.perf_counter()
        for given, held, result in pieces:
            held.set(given, inwards)
            computing.wait_event(inwards.record())
            with computing:
                held += 1
            outwards.wait_event(computing.record())
            held.get(outwards, out=result, blocking=False)
        outwards.synchronize()
        times.append(1e3 * (time.perf_counter() - start))
    if not np.array_equal(target, source + 1):
        raise SystemExit("a round trip gave a wrong result")
    return statistics.median(times)


def by(algorithm: str, *taps: int, outer_product: bool = False) -> float:
    shape = [SIGNAL, IMAGE][len(taps) - 1]
    work = alone(shape, taps, algorithm=algorithm, outer_product=outer_product)
    return time_ours(algorithm, work).milliseconds


def tiled_with_a_global_mask() -> float:
    """A mask that is on the device already cannot be a kernel's parameter."""
    x, mask = random(*IMAGE), random(7, 7)
    steps, expected = [step(algorithm="tiled")], exact_convolution(x, mask)
    work = Work({"x": x, "mask": mask}, steps, expected, ["float32"], [])
    return time_ours("tiled", work).milliseconds


def there_and_back(padded: bool) -> float:
    x, y, table = random(COUNT), cp.zeros(COUNT, cp.float32), cp.empty(4096, cp.complex64)
    addresses = [ctypes.c_void_p(each.data.ptr) for each in [table, x, y]]

    library = ctypes.CDLL(ours.LIBRARY.with_name("libgpulane_banks.so"))

    def launch() -> None:
        if error := library.GpulaneThereAndBack(padded, *addresses, COUNT // 2):
            raise SystemExit(f"the transform failed with CUDA's error {error}")

    milliseconds = time_queued(launch)
    check("the transform", y, x.astype(cp.float64), 1e-6)
    return milliseconds


def run() -> bool:
    """It has no targets."""
    x = np.random.default_rng().standard_normal(COUNT, np.float32)
    pinned = cupyx.empty_like_pinned(x), cupyx.empty_like_pinned(x)
    pinned[0][:] = x
    one_stream = round_trip(*pinned, 1)
    basic, tiled = by("basic", 7, 7), by("tiled", 7, 7)
    pairs: dict[str, tuple[float, float]] = {
        "Pinned memory": (round_trip(x, np.empty_like(x), 1), one_stream),
        "Several streams": (one_stream, round_trip(*pinned, 3)),
        "Mask in constant memory": (tiled_with_a_global_mask(), tiled),
        "Tiles in shared memory": (basic, tiled),
        "Halo from the L2 cache": (tiled, by("cached", 7, 7)),
        "Textures": (basic, by("texture", 7, 7)),
        "Many outputs a thread": (tiled, by("register", 7, 7)),
        "No bank conflicts": (there_and_back(False), there_and_back(True)),
        "Overlap-save in shared memory": (by("register", 255), by("fft", 255)),
        "Separable passes": (
            by("fft", 63, 63, outer_product=True),
            by("separable", 63, 63, outer_product=True),
        ),
    }
    table = Table("Technique", "Without, ms", "With, ms", "Gain")
    for name, (without, with_it) in pairs.items():
        table.row(name, f"{without:.3g}", f"{with_it:.3g}", f"{without / with_it:.2f}")
    return True
