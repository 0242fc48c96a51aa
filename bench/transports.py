"""From the caller's array to the caller's result, beside the peers and the hardware's limit."""

import contextlib
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import cupy as cp
import cupyx
import grpc
import numpy as np
import pyarrow.flight as flight

import gpulane
from bench.load import load
from bench.peer_services import UNLIMITED, through_flight
from bench.report import Table
from bench.work import COUNT
from tests.harness.daemon import Daemon
from tests.harness.service import Array

BYTES = 4 * COUNT
LARGE, SMALL = ("--size", "256MiB"), ("--size", "4KiB")


@contextlib.contextmanager
def serving(*command: str) -> Iterator[str]:
    """The address of a server that prints it, and ends with its standard input."""
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as server:
        assert server.stdout
        yield server.stdout.readline().strip()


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


def grpcio_and_cupy(x: Array) -> dict[str, float]:
    speeds = {}
    with serving(sys.executable, "-B", "-m", "bench.peer_services", "cupy") as address:
        channel = grpc.insecure_channel(address, UNLIMITED)
        for name, expected in [("increment", x + 1), ("sort", np.sort(x))]:
            method = channel.unary_unary(f"/peer/{name}")
            answers: list[Array] = []

            def call(method: Any = method, answers: list[Array] = answers) -> None:
                answers[:] = [np.frombuffer(method(x.tobytes()), np.float32)]

            speeds[name] = speed(call, samples=1)
            check("grpcio and CuPy", answers[0], expected)
    return speeds


def arrow_flight(x: Array) -> dict[int, float]:
    speeds = {}
    own_connection = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]
    with serving(sys.executable, "-B", "-m", "bench.peer_services", "flight") as address:
        for count in [1, 8]:
            out = np.zeros_like(x)
            clients = [
                flight.connect(f"grpc://{address}", generic_options=own_connection)
                for _ in range(count)
            ]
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


def python_client(x: Array, address: str) -> float:
    """With no `out`, so the client reuses the memory of the result before the last."""
    answers: list[Array] = []
    with gpulane.connect(address) as gpu:

        def sort() -> None:
            answers[:] = [gpu.sort(x)]

        measured = speed(sort)
    check("The Python client", answers[0], np.sort(x))
    return measured


class Comparisons(Table):
    def __init__(self) -> None:
        super().__init__("Work", "Peer", "gpulane", "Its figure", "Ratio", "Target", words=2)

    def add(
        self, work: str, ours: float, peer: str, theirs: float, target: float, unit: str
    ) -> None:
        """Times may be at most `target` times the peer's, and speeds at least."""
        verdict = self.judge(ours / theirs, target, at_most=unit == "ms")
        self.row(work, peer, f"{ours:.3g} {unit}", f"{theirs:.3g}", *verdict)


def large_arrays(table: Comparisons, address: str) -> None:
    x = np.random.default_rng().standard_normal(COUNT, np.float32)
    python, arrow, (pcie, in_turn) = grpcio_and_cupy(x), arrow_flight(x), pinned(x)

    def ours(*arguments: str) -> float:
        return float(BYTES / load(address, *arguments, *LARGE)["p50_ms"] / 1e6)

    for op in ["increment", "sort"]:
        parallel, stream = (ours(op, "--transport", way) for way in ["parallel", "stream"])
        table.add(f"{op}, 8 connections", parallel, "grpcio and CuPy", python[op], 30, "GB/s")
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
        ("sort, ordinary array, from Python", python_client(x, address)),
    ]:
        table.add(work, measured, "CuPy in process", pageable, 3, "GB/s")


def small_calls(table: Comparisons, address: str) -> None:
    many = "--callers", "64"
    with serving(os.environ["GPULANE_EMPTY_SERVER"]) as empty:
        empty_one, empty_many = load(empty, "copy", *SMALL), load(empty, "copy", *SMALL, *many)
    one, crowd = load(address, "increment", *SMALL), load(address, "increment", *SMALL, *many)
    table.add("4 KiB, latency", one["p50_ms"], "the empty call", empty_one["p50_ms"], 1.25, "ms")
    rates = [each["calls_per_second"] / 1e3 for each in [crowd, empty_many]]
    table.add("4 KiB, 64 callers", rates[0], "the empty call", rates[1], 0.7, "calls/ms")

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
