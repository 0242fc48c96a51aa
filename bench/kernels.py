"""Kernel times with the data on the device, beside the peers'."""

import re
import statistics
from collections.abc import Callable
from typing import Any

import cupy as cp
import torch

from bench import convolutions, operations, ours
from bench.work import Work

ROWS = convolutions.SHORT | convolutions.OTHERS | convolutions.BY_NAME
ROWS |= operations.EVERYDAY | operations.CHAINED

# The least ratio to the fastest peer.
TARGETS = {"1-D, 127 taps": 4.0, "2-D, 7 x 7": 4.0}
TARGETS |= dict.fromkeys(convolutions.OTHERS | operations.CHAINED, 0.9)

LIBRARIES = ["NPP", "CuPy", "PyTorch"]
SAMPLES = 7
REPEATS = 5


def check(who: str, actual: cp.ndarray, expected: cp.ndarray, tolerance: float) -> None:
    if expected.dtype != cp.float64:
        right = bool((actual == expected).all())
    else:
        error = cp.linalg.norm((actual - expected).ravel()) / cp.linalg.norm(expected.ravel())
        right = bool(error < tolerance)
    if not right:
        raise SystemExit(f"{who} gave a wrong result")


def measure_peer(run: Callable[[], Any]) -> float:
    """As ours.measure. All three libraries work on the default stream."""
    begin, end = cp.cuda.Event(), cp.cuda.Event()
    run()
    begin.record()
    for _ in range(REPEATS):
        run()
    end.record()
    end.synchronize()
    return float(cp.cuda.get_elapsed_time(begin, end)) / REPEATS


def best_of_each_library(name: str, work: Work) -> dict[str, float]:
    best: dict[str, float] = {}
    for peer in work.peers:
        result = cp.asarray(peer.run()).reshape(work.expected.shape)
        # Peers may use an FFT, or sum in float32.
        check(f"{name}: {peer.library}", peer.compared(result), peer.compared(work.expected), 1e-3)
        median = statistics.median(measure_peer(peer.run) for _ in range(SAMPLES))
        best[peer.library] = min(median, best.get(peer.library, median))
    return best


def print_row(*cells: str) -> None:
    print(
        f"| {cells[0]:<17} | {cells[1]:<12} | " + " | ".join(f"{c:>7}" for c in cells[2:]) + " |",
        flush=True,
    )


def run(only: str) -> bool:
    """Prints the rows whose name matches `only`, and tells whether all met their targets."""
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    print(f"{torch.cuda.get_device_name()}; CuPy {cp.__version__}, PyTorch {torch.__version__}")
    print("Milliseconds for 256 MiB of input; the ratio is the fastest peer's time over ours.\n")
    print_row("Work", "Algorithm", "gpulane", "Spread", *LIBRARIES, "Ratio", "Target")
    print_row("---", "---", *["--:"] * 7)
    all_met = True
    for name in [name for name in ROWS if re.search(only, name)]:
        work = ROWS[name]()
        # Poisoned, so that an element that is never written shows.
        outputs = [cp.full(work.inputs["x"].size, -(2**31)).astype(each) for each in work.dtypes]
        samples = [ours.measure(work, outputs, REPEATS) for _ in range(SAMPLES)]
        result = outputs[0][: samples[0][2]].reshape(work.expected.shape)
        check(f"{name}: gpulane", result, work.expected, 1e-6)
        times = sorted(sample[0] for sample in samples)
        median = statistics.median(times)

        peers = best_of_each_library(name, work)
        ratio = min(peers.values()) / median
        met = ratio >= TARGETS.get(name, 0)
        all_met &= met
        print_row(
            name,
            samples[0][1],
            f"{median:.3f}",
            f"{(times[-1] - times[0]) / median:.1%}",
            *[f"{peers[each]:.3f}" if each in peers else "" for each in LIBRARIES],
            f"{ratio:.2f}",
            f"{TARGETS[name]:g}{'' if met else ' MISSED'}" if name in TARGETS else "",
        )
    return all_met
