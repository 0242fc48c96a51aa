"""The command line's memory and time for one column of a large table, beside numpy.loadtxt's."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bench.report import Table
from tests.harness.daemon import Daemon

MIB = 1 << 20
ROWS = 10_000_000
# A child's peak begins at its parent's, so this process never holds the table.
WRITE = f"""
import random
random.seed(1)
with open("t.csv", "w") as file:
    file.write("id,a,b\\n")
    for row in range({ROWS}):
        file.write(f"{{row}},{{random.random() * 100:.4f}},{{random.random():.6f}}\\n")
"""
LOADTXT = "import numpy; print(numpy.loadtxt('t.csv', delimiter=',', skiprows=1)[:, 1].sum())"


def measure(command: list[str], folder: str) -> tuple[float, float, float]:
    """The number that it prints, its peak resident MiB, and its seconds."""
    start = time.perf_counter()
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as process:
        peak = os.wait4(process.pid, 0)[2].ru_maxrss / 1024
        return float(process.communicate()[0]), peak, time.perf_counter() - start


def run() -> bool:
    """Tells whether the target was met."""
    with tempfile.TemporaryDirectory() as folder, Daemon("--backend", "cpu") as daemon:
        subprocess.run([sys.executable, "-c", WRITE], cwd=folder, check=True)
        size = Path(folder, "t.csv").stat().st_size / MIB
        command = [os.environ["GPULANE"], "reduce", "t.csv", "--column", "a", "--op", "sum"]
        total, peak, seconds = measure([*command, "--server", daemon.address], folder)
        expected, peer_peak, peer_seconds = measure([sys.executable, "-c", LOADTXT], folder)
    if abs(total - expected) > 1e-9 * expected:
        raise SystemExit("the command line gave a wrong sum")

    print(f"\nThe sum of one column in three, of a CSV of {ROWS:,} rows and {size:.0f} MiB.")
    table = Table("Figure", "Against", "gpulane", "Reference", "Ratio", "Target", words=2)
    most = size + 2 * 8 * ROWS / MIB
    table.row(
        "Peak MiB",
        "the file and twice the numbers",
        f"{peak:.0f}",
        f"{most:.0f}",
        *table.judge(peak / most, 1, at_most=True),
    )
    for figure, ours, theirs in [("Peak MiB", peak, peer_peak), ("Seconds", seconds, peer_seconds)]:
        table.row(
            figure, "numpy.loadtxt", f"{ours:.4g}", f"{theirs:.4g}", f"{ours / theirs:.2f}", ""
        )
    return table.all_met
