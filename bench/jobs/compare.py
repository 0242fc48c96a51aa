"""Whole jobs from NumPy's arrays to NumPy's, through a daemon and on CuPy in the caller."""

from collections.abc import Sequence
from functools import partial

import cupy as cp
import cupyx.scipy.ndimage
import cupyx.scipy.signal
import numpy as np
import scipy.fft
import scipy.ndimage
import scipy.signal

import gpulane
import gpulane.array
import gpulane.ndimage
import gpulane.signal
from bench.daemon.calls import MIB, milliseconds
from bench.jobs.scripts import JOBS, Job, Library
from bench.report import Table, format_size
from tests.harness.daemon import Daemon
from tests.harness.service import Array

GPULANE = Library(gpulane.array, gpulane.ndimage, gpulane.signal, np.asarray)
CUPY = Library(cp, cupyx.scipy.ndimage, cupyx.scipy.signal, cp.asnumpy)
SCIPY = Library(np, scipy.ndimage, scipy.signal, np.asarray)
# The least ratio of CuPy's time to ours.
TARGETS = {16 * MIB: 2, 256 * MIB: 3}
# Past this size SciPy takes minutes. CuPy's results, which it has checked up to here, stand in.
MAX_SCIPY_BYTES = 16 * MIB


def agree(job: Job, results: Sequence[Array], expected: Sequence[Array]) -> bool:
    def close(result: Array, right: Array) -> bool:
        if result.shape != right.shape or right.dtype.kind in "iu":
            return np.array_equal(result, right)
        error = np.linalg.norm(np.subtract(result, right, dtype=np.float64))
        return bool(error <= job.tolerance * np.linalg.norm(right.astype(np.float64)))

    return all(close(*pair) for pair in zip(results, expected, strict=True))


def compare(table: Table, job: Job, size: int) -> bool:
    """Tells whether the results were right."""
    inputs = job.inputs(size)
    ours, cupys = (partial(job.run, each, inputs) for each in [GPULANE, CUPY])
    if size <= MAX_SCIPY_BYTES:
        judge, expected, checked = "SciPy", job.run(SCIPY, inputs), {"gpulane": ours, "CuPy": cupys}
    else:
        judge, expected, checked = "CuPy", cupys(), {"gpulane": ours}
    wrong = [name for name, call in checked.items() if not agree(job, call(), expected)]
    check = f"{judge}: {' and '.join(wrong)} WRONG" if wrong else judge
    own, theirs = milliseconds(ours, cupys, seconds=0.6)
    verdict = table.judge(theirs / own, TARGETS[size])
    table.row(job.name, format_size(size), check, f"{own:.1f}", f"{theirs:.1f}", *verdict)
    return not wrong


def run() -> bool:
    """Tells whether all results were right and all targets met."""
    print("\nMilliseconds for a whole job, from NumPy's arrays to NumPy's, on the daemon's host.")
    table = Table("Job", "Input", "Checked by", "gpulane", "CuPy", "Ratio", "Target", words=3)
    with (
        Daemon("--backend", "cuda", "--device-memory", "32GiB") as daemon,
        gpulane.connect(daemon.address) as gpu,
        scipy.fft.set_workers(-1),
    ):
        gpulane.set_default(gpu)
        right = [compare(table, job, size) for job in JOBS for size in TARGETS]
        gpulane.set_default(None)
    return all(right) and table.all_met
