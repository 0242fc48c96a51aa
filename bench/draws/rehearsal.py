"""Has CuPy compile the draws' kernels on all cores, into its cache on disk.

It compiles a kernel for each type, number of axes and mask. One after another, those take far
longer than the measurements.
"""

import contextlib
import multiprocessing
import os
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor

import cupy as cp
import cupyx.scipy.fft
import cupyx.scipy.ndimage
import cupyx.scipy.signal

import gpulane
from bench.draws import checks
from bench.draws.case import SciPy
from bench.draws.device import scipy_peers
from bench.draws.request import Request
from bench.draws.trial import PEERS_TOLERANCE, Draw

ON_GPU = SciPy(cp, cupyx.scipy.ndimage, cupyx.scipy.signal, cupyx.scipy.fft)
# Each holds a few GB of the GPU's memory.
MAX_PROCESSES = 12


def release_cupy() -> None:
    cp.fft.config.get_plan_cache().clear()
    cp.get_default_memory_pool().free_all_blocks()


def rehearse_one(planner_address: str, draw: Draw) -> None:
    release_cupy()
    case = draw.case(cp)
    with gpulane.connect(planner_address) as planner:
        dtypes = Request(case, planner).dtypes
    expected = checks.right_answer(case, ON_GPU, case.arrays, dtypes)
    for peer in scipy_peers("CuPy", ON_GPU, case, dtypes):
        with contextlib.suppress(Exception):
            checks.fault(cp, case, peer.run(), expected, PEERS_TOLERANCE)


def rehearse(draws: Sequence[Draw], planner_address: str) -> None:
    """Errors are dropped, since the trials meet them again and report them."""
    processes = min(MAX_PROCESSES, len(os.sched_getaffinity(0)), len(draws))
    with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn")) as pool:
        for draw in draws:
            pool.submit(rehearse_one, planner_address, draw)
