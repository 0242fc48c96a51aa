"""The daemon at ten times its capacity, beside itself at its capacity."""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from bench.daemon.load import load
from bench.report import Table
from tests.harness.callers import token_flags, token_of
from tests.harness.daemon import METRICS, Daemon, host_has_gpu

SECONDS = 3
MIB = 1 << 20
JOBS = 8


def watched(daemon: Daemon, *arguments: str) -> tuple[Any, float, float]:
    """The heavy caller's load, and the daemon's peak MiB on the host and on the device."""
    host, device = 0.0, 0.0
    with ThreadPoolExecutor(1) as pool:
        heavy = token_of("heavy")
        running = pool.submit(load, daemon.address, *arguments, seconds=SECONDS, token=heavy)
        while not running.done():
            host = max(host, daemon.metric("resident_bytes") / MIB)
            device = max(device, daemon.metric("device_held_bytes") / MIB)
            time.sleep(0.1)
    return running.result(), host, device


def run() -> bool:
    """Tells whether the targets were met."""
    # A small request for much work, so that the callers' own host can offer ten times too many.
    count = 1 << (25 if host_has_gpu() else 21)
    work = f"sequence --shape {count} --dtype float32 | sort | reduce --op max", "--size", "64KiB"
    budget = 64 * JOBS * count // 4
    limits = ["--device-memory", str(budget), "--max-jobs", str(JOBS), "--queue-length", "16"]
    with (
        tempfile.TemporaryDirectory() as folder,
        Daemon(*METRICS, *limits, *token_flags(Path(folder), "heavy", "light")) as daemon,
    ):
        full, full_host, _ = watched(daemon, *work, "--callers", str(JOBS))
        flood = *work, "--rate", str(10 * full["calls_per_second"]), "--callers", "64"
        over, host, device = watched(daemon, *flood)
        with ThreadPoolExecutor(1) as pool:
            flooding = pool.submit(watched, daemon, *flood)
            light = load(daemon.address, *work, seconds=SECONDS, token=token_of("light"))
            flooding.result()

    offered = (over["calls"] + over["refused"]) / over["calls"] * over["calls_per_second"]
    print(f"\nOne caller offered {offered / full['calls_per_second']:.1f} times the capacity.")
    print(f"Beside it, another had {light['calls']} calls served and {light['refused']} refused.")
    table = Table("Figure", "Against", "Overloaded", "Reference", "Ratio", "Target", words=2)
    for name, against, ours, theirs, target, at_most in [
        (
            "Calls a second",
            "at capacity",
            over["calls_per_second"],
            full["calls_per_second"],
            0.9,
            False,
        ),
        ("Host memory, MiB", "at capacity", host, full_host, 1.25, True),
        ("Device memory, MiB", "--device-memory", device, budget / MIB, 1, True),
        ("The other's median, ms", "at capacity", light["p50_ms"], full["p50_ms"], 2, True),
    ]:
        cells = f"{ours:.4g}", f"{theirs:.4g}"
        table.row(name, against, *cells, *table.judge(ours / theirs, target, at_most))
    return table.all_met and light["refused"] == 0
