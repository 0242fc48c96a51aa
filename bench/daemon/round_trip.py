"""Whole calls through a daemon: where the time goes, and what overlaps on the GPU."""

import contextlib
import itertools
import json
import os
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import scipy.signal

from bench.report import Table
from tests.harness.daemon import Daemon
from tests.harness.service import Array, Service, pack
from tests.harness.timeline import COPY_IN, COPY_OUT, KERNEL, intervals, overlap, time_with

STAGES = ["stage_in", "copy_in", "kernel", "copy_out", "stage_out"]
CALLS = 5
FIVE_STEPS_TARGET = 1.3


def check(actual: Array, expected: Array) -> None:
    if not np.linalg.norm(actual - expected) < 1e-6 * np.linalg.norm(expected):
        raise SystemExit("the daemon gave a wrong result")


@contextlib.contextmanager
def with_files(x: Array, mask: Array) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "x.npy"), x)
        np.save(Path(folder, "mask.npy"), mask)
        yield folder


def command_line(address: str, x: Array, mask: Array, expected: Array) -> None:
    print("\nMilliseconds for a 127-tap convolution of 256 MiB, by the command line over TCP.")
    table = Table("Transport", *(stage.replace("_", " ") for stage in STAGES), "round trip")
    with with_files(x, mask) as folder:
        command = [os.environ["GPULANE"], "convolve", "x.npy", "--mask", "mask.npy", "-o", "y.npy"]
        for transport in ["stream", "unary"]:
            flags = ["--server", address, "--transport", transport, "--json"]
            replies = [
                json.loads(subprocess.check_output(command + flags, cwd=folder))
                for _ in range(CALLS)
            ]
            check(np.load(Path(folder, "y.npy")), expected)
            times = [[reply["timing"][f"{stage}_ms"] for reply in replies] for stage in STAGES]
            times.append([reply["round_trip_ms"] for reply in replies])
            table.row(transport, *(f"{statistics.median(t):.1f}" for t in times))


def overlap_within_a_call(service: Service, x: Array, mask: Array, expected: Array) -> None:
    reply = service.run({"x": x}, {"convolve": {"mask": pack(mask)}}, options={"timeline": True})
    check(reply.result, expected)
    kernels, copies = intervals(reply.report, KERNEL), intervals(reply.report, COPY_IN, COPY_OUT)
    hidden = overlap(kernels, copies) / time_with(1, kernels)
    both_ways = time_with(2, copies) / time_with(1, copies)
    print(f"\nOne unary call of that size, in {len(kernels)} pieces:")
    print(f"  {hidden:.0%} of the kernel time lies under a copy")
    print(f"  for {both_ways:.0%} of the copy time, data moves both ways at once")


def overlap_between_calls(service: Service, x: Array, mask: Array) -> None:
    callers = 8
    inputs, step = (
        {"x": x, "mask": mask},
        {"convolve": {"mask": {"ref": "mask"}, "algorithm": "basic"}},
    )
    with ThreadPoolExecutor(callers) as pool:
        replies = list(
            pool.map(
                lambda _: service.run(inputs, step, options={"timeline": True}), range(callers)
            )
        )
    for reply in replies:
        check(reply.result, scipy.signal.fftconvolve(x.astype(float), mask.astype(float), "same"))
    kernels = [span for reply in replies for span in intervals(reply.report, KERNEL)]
    peak = max(count for count in range(1, callers + 1) if time_with(count, kernels) > 0)
    total = sum(end - start for start, end in kernels)
    print(f"\n{callers} concurrent calls of {x.size:,} samples and {mask.size:,} taps:")
    print(
        f"  {total:.0f} ms of kernels ran in {time_with(1, kernels):.0f} ms, up to {peak} at once"
    )


def five_steps_beside_one(address: str, x: Array, mask: Array, expected: Array) -> bool:
    """Tells whether the target was met."""
    convolve = "convolve --mask mask.npy"
    smooth = scipy.signal.oaconvolve(np.abs(expected), np.full(31, 1 / 31), "same")
    chains = {
        convolve: expected,
        f"{convolve} | abs | convolve --mask box:31 | multiply 0.5 | sqrt": np.sqrt(smooth / 2),
    }
    times: dict[str, list[float]] = {chain: [] for chain in chains}
    with with_files(x, mask) as folder:
        # In turns, so that a drift of the host meets both.
        for turn, chain in itertools.product(range(CALLS), chains):
            command = [os.environ["GPULANE"], "run", "x.npy", chain, "-o", "y.npy", "--json"]
            reply = subprocess.check_output([*command, "--server", address], cwd=folder)
            times[chain].append(json.loads(reply)["round_trip_ms"])
            if turn == 0:
                check(np.load(Path(folder, "y.npy")), chains[chain])
    one, five = map(statistics.median, times.values())
    met = five <= FIVE_STEPS_TARGET * one
    print(f"\nRound trip of that one step {one:.0f} ms, and of five chained steps {five:.0f} ms:")
    print(f"  {five / one:.2f} times; target {FIVE_STEPS_TARGET}{'' if met else ' MISSED'}")
    return met


def run() -> bool:
    rng = np.random.default_rng()
    x, mask = rng.standard_normal(1 << 26, np.float32), rng.standard_normal(127, np.float32)
    expected = scipy.signal.oaconvolve(x.astype(float), mask.astype(float), "same")
    with Daemon("--backend", "cuda", "--device-memory", "4GiB") as daemon:
        command_line(daemon.address, x, mask, expected)
        met = five_steps_beside_one(daemon.address, x, mask, expected)
        overlap_within_a_call(daemon.service, x, mask, expected)
        overlap_between_calls(daemon.service, x[:1024], x[-200_000:])
    return met
