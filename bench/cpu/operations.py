"""The CPU device beside NumPy and SciPy, in one process and so on the same cores."""

import os
import statistics
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import scipy.fft
import scipy.signal

from bench import ours
from bench.report import Table
from tests.harness.convolve_step import step
from tests.harness.service import Array, Fields, pack

SIDE = 2048
SAMPLES = 3
# Past this many taps SciPy's direct method takes many seconds, and is far behind its FFT.
MAX_DIRECT_TAPS = {1: 255, 2: 9}
COLUMNS = "Work", "Algorithm", "Fastest peer", "gpulane", "Peer", "Ratio", "Target"


def random(shape: int | tuple[int, ...]) -> Array:
    return np.random.default_rng().standard_normal(shape, np.float32)


def time_peer(run: Callable[[], Array]) -> tuple[float, Array]:
    times = []
    for _ in range(SAMPLES):
        start = time.perf_counter()
        result = run()
        times.append(1e3 * (time.perf_counter() - start))
    return statistics.median(times), result


def compare(
    table: Table,
    name: str,
    x: Array,
    how: Fields,
    peers: dict[str, Callable[[], Array]],
    target: float,
    tolerance: float = 0,
) -> None:
    """The peers' results have the type and the shape of ours."""
    timed = {peer: time_peer(run) for peer, run in peers.items()}
    fastest = min(timed, key=lambda peer: timed[peer][0])
    theirs, expected = timed[fastest]
    # Poisoned, so that an element that is never written shows.
    output = np.full(expected.shape, -(2**31)).astype(expected.dtype)
    samples = sorted(ours.measure({"x": x}, [how], [output], 1) for _ in range(SAMPLES))
    sample = samples[SAMPLES // 2]
    if not np.linalg.norm(output - expected) <= tolerance * np.linalg.norm(expected):
        raise SystemExit(f"{name}: gpulane and {fastest} disagree")
    cells = f"{sample.milliseconds:.1f}", f"{theirs:.1f}"
    table.row(
        name, sample.algorithm, fastest, *cells, *table.judge(theirs / sample.milliseconds, target)
    )


def run() -> bool:
    """Tells whether the targets were met."""
    cores = len(os.sched_getaffinity(0))
    print(f"\nThe CPU device on {cores} cores. Milliseconds for {SIDE * SIDE:,} float32.")
    table = Table(*COLUMNS, words=3)
    keys = random(SIDE * SIDE)
    compare(table, "sort", keys, {"sort": {}}, {"np.sort": partial(np.sort, keys)}, 1.0)
    for taps in [
        (5,),
        (31,),
        (127,),
        (1023,),
        (4095,),
        (3, 3),
        (7, 7),
        (15, 15),
        (31, 31),
        (63, 63),
    ]:
        x, mask = random(SIDE * SIDE if len(taps) == 1 else (SIDE, SIDE)), random(taps)
        peers = {"oaconvolve": partial(scipy.signal.oaconvolve, x, mask, "same")}
        if mask.size <= MAX_DIRECT_TAPS[mask.ndim]:
            direct = (
                scipy.signal.convolve2d
                if mask.ndim == 2
                else partial(scipy.signal.convolve, method="direct")
            )
            peers["direct"] = partial(direct, x, mask, "same")
        name = f"{taps[0]} taps" if len(taps) == 1 else " x ".join(map(str, taps))
        with scipy.fft.set_workers(cores):
            compare(table, name, x, step(mask=pack(mask)), dict(peers), 2.0, 2e-6)
    return table.all_met
