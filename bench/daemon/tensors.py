"""Calls on a PyTorch tensor that is on the daemon's GPU, beside CuPy in the caller."""

from functools import partial
from typing import Any

import cupy as cp
import cupyx.scipy.ndimage
import cupyx.scipy.signal
import torch

import gpulane
from bench.daemon.calls import Call, milliseconds
from bench.report import Table
from bench.timing import check
from gpulane import ndimage
from tests.harness.daemon import Daemon

SIDE = 8192
TARGET = 2.5


def waited_for(call: Call) -> Any:
    result = call()
    torch.cuda.synchronize()
    return result


def compare(
    table: Table, gpu: gpulane.Client, work: str, x: Any, ours: Any, peers: list[Any]
) -> None:
    """`ours` takes a tensor, and each peer the same memory as CuPy's array."""
    shared = torch.from_dlpack(gpu.copy(x, transport="device"))
    calls = [partial(lambda each: torch.from_dlpack(ours(each)), each) for each in (x, shared)]
    theirs = [partial(waited_for, partial(peer, cp.from_dlpack(x))) for peer in peers]
    for call in calls:
        check(work, cp.from_dlpack(call()), theirs[0]().astype(cp.float64), 1e-5)
    own, in_place, *others = milliseconds(*calls, *theirs, seconds=0.6)
    figures = [f"{each:.2f}" for each in (own, in_place, min(others))]
    table.row(work, *figures, *table.judge(min(others) / own, TARGET))


def run() -> bool:
    print("\nMilliseconds from 256 MiB of float32 in a PyTorch tensor to a PyTorch tensor.")
    table = Table("Work", "gpulane", "From shared memory", "CuPy", "Ratio", "Target")
    with Daemon("--device-memory", "16GiB") as daemon, gpulane.connect(daemon.address) as gpu:
        gpulane.set_default(gpu)
        x, mask = torch.randn(SIDE * SIDE, device="cuda"), torch.randn(127).numpy()
        taps = cp.asarray(mask)
        convolutions = [
            partial(cupyx.scipy.ndimage.convolve1d, weights=taps, mode="constant"),
            partial(cupyx.scipy.signal.oaconvolve, in2=taps, mode="same"),
        ]
        compare(table, gpu, "127 taps", x, partial(gpu.convolve, mask=mask), convolutions)
        medians = [partial(cupyx.scipy.ndimage.median_filter, size=5)]
        median = partial(ndimage.median_filter, size=5)
        compare(table, gpu, "median filter, 5 x 5", x.view(SIDE, SIDE), median, medians)
        gpulane.set_default(None)
    return table.all_met
