"""Calls of every size, from the caller's array to the caller's result, beside the peers."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import cupy as cp
import cupyx.scipy.ndimage
import cupyx.scipy.signal
import numpy as np
import scipy.signal

import gpulane
from bench import plot
from bench.daemon.load import load, serving
from bench.daemon.peer_services import connect_to_flight, through_flight
from bench.report import Comparisons, Table, format_size
from tests.harness.daemon import Daemon
from tests.harness.service import Array

KIB, MIB = 1 << 10, 1 << 20
# The least ratio of CuPy's time to ours.
TARGETS = {4 * KIB: 0.45, 64 * KIB: 0.6, MIB: 0.8, 4 * MIB: 1, 16 * MIB: 1.5, 64 * MIB: 3}
TARGETS[256 * MIB] = 4
# Each of these may take no longer than the next larger size that has a target.
BETWEEN = [16 * KIB, 32 * KIB, 256 * KIB, 512 * KIB, 2 * MIB, 3 * MIB, 8 * MIB, 32 * MIB, 128 * MIB]
TCP_SIZES = [64 * KIB, MIB, 2 * MIB, 4 * MIB, 16 * MIB, 64 * MIB]
SMALL = "--size", "4KiB"

Call = Callable[[], Any]


def milliseconds(*calls: Call, seconds: float = 0.15) -> list[float]:
    """The median time of each call. They take turns, so that a drift of the host meets them all.

    Each result is kept until the next has come, as in a loop that assigns it.
    """
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(3):
        for call, own in zip(calls, times, strict=True):
            for _ in range(2):
                _result = call()
            end = time.perf_counter() + seconds / 3
            while (start := time.perf_counter()) < end:
                _result = call()
                own.append(time.perf_counter() - start)
    return [1000 * statistics.median(own) for own in times]


def random(size: int) -> Array:
    return np.random.default_rng().standard_normal(size // 4, np.float32)


def check(who: str, actual: Array, expected: Array) -> None:
    if not np.linalg.norm(actual - expected) <= 1e-5 * np.linalg.norm(expected):
        raise SystemExit(f"{who} gave a wrong result")


def sorts(gpu: gpulane.Client, x: Array) -> tuple[Call, list[Call], list[Call]]:
    """Our call, CuPy's ways and the CPU's."""

    def in_cupy() -> Any:
        on_device = cp.asarray(x)
        on_device.sort()
        return on_device.get()

    return partial(gpu.sort, x), [in_cupy], [partial(np.sort, x)]


def convolutions(gpu: gpulane.Client, x: Array) -> tuple[Call, list[Call], list[Call]]:
    mask = random(4 * 127)
    on_device = cp.asarray(mask)
    in_cupy: list[Call] = [
        lambda: cupyx.scipy.ndimage.convolve1d(cp.asarray(x), on_device, mode="constant").get(),
        lambda: cupyx.scipy.signal.oaconvolve(cp.asarray(x), on_device, "same").get(),
    ]
    on_cpu: list[Call] = [partial(scipy.signal.oaconvolve, x, mask, "same")]
    if x.nbytes <= 4 * MIB:
        on_cpu.append(partial(np.convolve, x, mask, "same"))
    return partial(gpu.convolve, x, mask), in_cupy, on_cpu


def by_size(gpu: gpulane.Client) -> bool:
    print("\nMilliseconds from a NumPy array of float32 to a NumPy array, on the daemon's host.")
    table = Table("Work", "Size", "gpulane", "CuPy", "CPU", "CuPy over ours", "Target", words=2)
    panels = {}
    for work, calls in [("Sort", sorts), ("127 taps", convolutions)]:
        lines: dict[str, dict[int, float]] = {"gpulane": {}, "CuPy": {}, "CPU": {}}
        for size in sorted([*TARGETS, *BETWEEN]):
            ours, in_cupy, on_cpu = calls(gpu, random(size))
            start = time.perf_counter()
            expected = on_cpu[0]()
            once = 1000 * (time.perf_counter() - start)
            for each in [ours, *in_cupy]:
                check(f"{work} of {size} bytes", each(), expected)
            lines["gpulane"][size], *theirs = milliseconds(ours, *in_cupy)
            lines["CuPy"][size] = min(theirs)
            lines["CPU"][size] = once if once > 50 else min(milliseconds(*on_cpu, seconds=0.05))
        for size, own in lines["gpulane"].items():
            ratio = lines["CuPy"][size] / own
            if size in TARGETS:
                verdict = table.judge(ratio, TARGETS[size])
            else:
                limit = lines["gpulane"][min(each for each in TARGETS if each > size)]
                table.all_met &= own <= limit
                verdict = (
                    f"{ratio:.2f}",
                    "" if own <= limit else "slower than a larger size, MISSED",
                )
            table.row(
                work, format_size(size), *(f"{each[size]:.3g}" for each in lines.values()), *verdict
            )
        panels[work] = lines
    print(f"\nDrew {plot.draw_sizes(panels, Path.cwd())}.")
    return table.all_met


def small_local_calls(table: Comparisons, gpu: gpulane.Client) -> None:
    bare = float(subprocess.check_output(os.environ["GPULANE_BARE_CALL"]))
    ours = load(gpu.address, "increment", *SMALL, "--transport", "local")["p50_ms"]
    table.add("4 KiB increment, C++", ours, "A bare program", bare, 2.5, "ms")

    x = random(4 * KIB)
    stored, on_device = gpu.put(x), cp.asarray(x)

    def in_cupy() -> Any:
        result = on_device + 1
        cp.cuda.get_current_stream().synchronize()
        return result

    check("A stored step", gpu.put(stored + 1).get(), x + 1)
    ours, theirs = milliseconds(lambda: gpu.put(stored + 1), in_cupy, seconds=0.6)
    table.add("A step on a stored 4 KiB array, Python", ours, "CuPy, with a wait", theirs, 8, "ms")


def threads(gpu: gpulane.Client) -> None:
    """It has no target."""
    x = random(4 * MIB)

    def sort_many(count: int) -> None:
        with ThreadPoolExecutor(count) as pool:
            for _ in pool.map(lambda _: gpu.sort(x)[0], range(240)):
                pass

    one, twelve = milliseconds(partial(sort_many, 1), partial(sort_many, 12))
    print(f"\nTwelve threads on one client sort 4 MiB arrays {one / twelve:.2f} x as fast as one.")


def small_calls_over_tcp(table: Comparisons, address: str) -> None:
    many = "--callers", "64"
    with serving(os.environ["GPULANE_EMPTY_SERVER"]) as empty:
        unary = "copy", *SMALL, "--transport", "unary"
        empty_one, empty_many = load(empty, *unary), load(empty, *unary, *many)
    exchange = "increment", *SMALL, "--transport", "exchange"
    one, crowd = load(address, *exchange), load(address, *exchange, *many, "--connections", "8")
    peer = "The empty unary call"
    table.add("4 KiB increment by Exchange", one["p50_ms"], peer, empty_one["p50_ms"], 1, "ms")
    ours, theirs = (each["calls_per_second"] / 1e3 for each in [crowd, empty_many])
    table.add("The same, 64 in flight on 8 streams", ours, peer, theirs, 1.5, "calls/ms")


def python_over_tcp(table: Comparisons, gpu: gpulane.Client) -> None:
    with serving(sys.executable, "-B", "-m", "bench.daemon.peer_services") as address:
        flight = connect_to_flight(address)
        for size in TCP_SIZES:
            x = random(size)
            out = np.zeros_like(x)
            for _ in range(1 if size > 4 * MIB else 8):
                check("An increment over TCP", gpu.increment(x), x + 1)
            echo = partial(through_flight, flight, x, out)
            ours, theirs = milliseconds(partial(gpu.increment, x), echo, seconds=0.5)
            check("Flight", out, x)
            work = f"Increment of {format_size(size)} from Python, {gpu.last_report.transport}"
            table.add(work, ours, "Arrow Flight's echo", theirs, 1, "ms")


def run() -> bool:
    """Tells whether all targets were met."""
    flags = "--backend", "cuda", "--device-memory", "16GiB"
    with Daemon(*flags) as daemon, gpulane.connect(daemon.address) as gpu:
        met = by_size(gpu)
        threads(gpu)
        table = Comparisons()
        small_local_calls(table, gpu)
    # With no regions, a client on this host goes as one on another does.
    with Daemon(*flags, "--region-memory", "0") as daemon, gpulane.connect(daemon.address) as gpu:
        small_calls_over_tcp(table, daemon.address)
        python_over_tcp(table, gpu)
    return met and table.all_met
