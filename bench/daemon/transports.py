"""Large arrays by each transport, beside the peers and the hardware's limit."""

import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import cupy as cp
import cupyx
import numpy as np

from bench.daemon.load import load, serving
from bench.daemon.peer_services import connect_to_flight, through_flight
from bench.report import Comparisons
from bench.work import COUNT
from tests.harness.daemon import Daemon
from tests.harness.service import Array

BYTES = 4 * COUNT
LARGE, SMALL = ("--size", "256MiB"), ("--size", "4KiB")


def speed(run: Callable[[], Any], samples: int = 5) -> float:
    """GB/s of input, by the median time after a first run."""
    times = []
    for _ in range(samples + 1):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return BYTES / statistics.median(times[1:]) / 1e9


def check(who: str, actual: Array, expected: Array) -> None:
    if not np.array_equal(actual, expected):
        raise SystemExit(f"{who} gave a wrong result")


def arrow_flight(x: Array) -> dict[int, float]:
    speeds = {}
    with serving(sys.executable, "-B", "-m", "bench.daemon.peer_services") as address:
        for count in [1, 8]:
            out = np.zeros_like(x)
            clients = [connect_to_flight(address) for _ in range(count)]
            with ThreadPoolExecutor(count) as pool:
                work = partial(
                    pool.map, through_flight, clients, np.split(x, count), np.split(out, count)
                )
                speeds[count] = speed(lambda work=work: list(work()))  # type: ignore[misc]
            check("Flight", out, x)
    return speeds


def pinned(x: Array) -> tuple[float, float]:
    """Copies both ways at once, and a copy in, CuPy's sort and a copy out in turn."""
    source, target = cupyx.empty_like_pinned(x), cupyx.empty_like_pinned(x)
    source[:] = x
    first, second = cp.empty(x.shape, x.dtype), cp.asarray(x)
    inwards, outwards = cp.cuda.Stream(non_blocking=True), cp.cuda.Stream(non_blocking=True)

    def both_ways() -> None:
        first.set(source, inwards)
        second.get(outwards, out=target, blocking=False)
        cp.cuda.Device().synchronize()

    def sort() -> None:
        first.set(source)
        first.sort()
        first.get(out=target)

    cp.cuda.Device().synchronize()
    return speed(both_ways), speed(sort)


def large_arrays(table: Comparisons, address: str) -> None:
    x = np.random.default_rng().standard_normal(COUNT, np.float32)
    arrow, (pcie, in_turn) = arrow_flight(x), pinned(x)

    def ours(*arguments: str) -> float:
        return float(BYTES / load(address, *arguments, *LARGE)["p50_ms"] / 1e6)

    for op in ["increment", "sort"]:
        parallel, stream = (ours(op, "--transport", way) for way in ["parallel", "stream"])
        table.add(f"{op}, 8 connections", parallel, "Flight, 8 connections", arrow[8], 1.1, "GB/s")
        table.add(f"{op}, one stream", stream, "Flight, one", arrow[1], 1.25, "GB/s")
    for op, work in [("increment", "increment"), ("convolve", "127 taps")]:
        table.add(
            f"{work}, in a region", ours(op, "--in-region"), "PCIe both ways", pcie, 0.85, "GB/s"
        )
    table.add(
        "sort, in a region", ours("sort", "--in-region"), "copy, sort, copy", in_turn, 0.85, "GB/s"
    )
    pageable = speed(lambda: cp.sort(cp.asarray(x)).get())
    for work, measured in [
        ("sort, ordinary array, shared", ours("sort", "--transport", "shared")),
        ("sort, ordinary array, local", ours("sort", "--transport", "local")),
    ]:
        table.add(work, measured, "CuPy in process", pageable, 3, "GB/s")


def small_calls(table: Comparisons, address: str) -> None:
    many = "--callers", "64"
    crowd = load(address, "increment", *SMALL, *many)
    with ThreadPoolExecutor(1) as pool:
        sorts = pool.submit(
            load, address, "sort", *LARGE, "--in-region", "--callers", "2", seconds=3
        )
        p99 = 0.0
        # The sorts take seconds to begin, so the worst stretch counts.
        while not sorts.done():
            p99 = max(p99, load(address, "increment", *SMALL, *many, seconds=1)["p99_ms"])
        sorts.result()
    table.add("4 KiB, 64 callers, p99 beside sorts", p99, "itself, idle", crowd["p99_ms"], 5, "ms")


def run() -> bool:
    """Tells whether all targets were met."""
    table = Comparisons()
    with Daemon("--backend", "cuda", "--device-memory", "16GiB") as daemon:
        large_arrays(table, daemon.address)
        small_calls(table, daemon.address)
    return table.all_met
