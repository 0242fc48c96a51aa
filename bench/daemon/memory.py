"""Host memory of the daemon and of the command line, as an array grows."""

import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from bench.report import Table
from tests.harness.daemon import Daemon, resident_mib

MIB = 1 << 20
# Even the smaller fills the windows of eight connections.
SIZES = [1024, 3072]
# What the command line may need beyond its input and output, and the daemon beyond what the smaller
# array took, in MiB.
CLIENT_TARGET = 256
DAEMON_TARGET = 128


def peaks(daemon: Daemon, folder: str, size: int, way: str) -> tuple[float, float]:
    """Of the command line and of the daemon during one increment, read every 2 ms."""
    command = [os.environ["GPULANE"], "increment", f"{size}.npy", "-o", "y.npy", "--transport", way]
    client, server = 0.0, 0.0
    with subprocess.Popen([*command, "--server", daemon.address], cwd=folder) as process:
        while process.poll() is None:
            client, server = (
                max(client, resident_mib(process.pid)),
                max(server, resident_mib(daemon.pid)),
            )
            time.sleep(0.002)
    if process.returncode != 0 or not (np.load(Path(folder, "y.npy"), "r") == 8).all():
        raise SystemExit("the daemon gave a wrong result")
    return client, server


def run() -> bool:
    """Tells whether the targets were met."""
    ways = ["stream", "parallel", "shared", "flow"]
    measured: dict[tuple[int, str], tuple[float, float]] = {}
    with tempfile.TemporaryDirectory() as folder:
        for size in SIZES:
            np.save(Path(folder, f"{size}.npy"), np.full(size * MIB, 7, np.uint8))
        for way in ways:
            with Daemon("--backend", "cuda") as daemon:
                measured |= {(size, way): peaks(daemon, folder, size, way) for size in SIZES}

    small, large = SIZES
    print(f"\nPeak resident MiB for an increment of {large} MiB.")
    beyond = "Command line, beyond input and output", f"Daemon, beyond {small} MiB's peak"
    table = Table("Way", beyond[0], "Target", beyond[1], "Target")
    for way in ways:
        client, server = measured[large, way]
        table.row(
            way,
            *table.judge(client - 2 * large, CLIENT_TARGET, at_most=True),
            *table.judge(server - measured[small, way][1], DAEMON_TARGET, at_most=True),
        )
    return table.all_met
