"""Random work on the CPU device, beside NumPy and SciPy in one process and so on the same cores."""

import os
import statistics
import time
from functools import partial
from typing import Any

import numpy as np
import scipy.fft

import gpulane
from bench.draws.device import ON_HOST, Device, Peer, scipy_peers
from bench.draws.options import Options
from bench.draws.summary import compare
from bench.draws.trial import SAMPLES, SLOW_MILLISECONDS, chosen_draws
from tests.harness.daemon import CPU, Daemon

MIB = 16, 16
TARGET = 0.5


def time_peer(peer: Peer) -> tuple[float, list[Any]]:
    times: list[float] = []
    while len(times) < SAMPLES and sum(times[:1]) < SLOW_MILLISECONDS:
        start = time.perf_counter()
        results = peer.run()
        times.append(1e3 * (time.perf_counter() - start))
    return statistics.median(times), results


def run(options: Options) -> bool:
    """Tells whether all results were right and all targets met."""
    draws, cores = chosen_draws(options, MIB), len(os.sched_getaffinity(0))
    print(f"\nThe CPU device on {cores} cores; NumPy {np.__version__}, SciPy {scipy.__version__}")
    peers = partial(scipy_peers, "", ON_HOST)
    device = Device(ON_HOST, peers, time_peer, 1, to_host=lambda x: x, release=lambda: None)
    with (
        Daemon(*CPU) as daemon,
        gpulane.connect(daemon.address) as planner,
        scipy.fft.set_workers(cores),
        np.errstate(all="ignore"),
    ):
        return compare(draws, device, planner, lambda _: TARGET)
