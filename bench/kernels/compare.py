"""Kernel times with the data on the device, beside the peers'."""

import re

import cupy as cp
import torch

from bench.kernels import arrays, convolutions, filters, operations
from bench.report import Table
from bench.timing import copy_time, time_ours, time_peers

LIBRARIES = ["NPP", "CuPy", "PyTorch"]


def run(only: str = "") -> bool:
    """Prints the rows whose name matches `only`, and tells whether all met their targets."""
    print(f"{torch.cuda.get_device_name()}; CuPy {cp.__version__}, PyTorch {torch.__version__}")
    print(f"Milliseconds for 256 MiB of input. A copy of that takes {copy_time():.3f}.")
    variants = [each for each in convolutions.VARIANTS if re.search(only, each.name)]
    needed = {each.like for each in variants}
    per_element = {}
    spread = 0.0

    table = Table(
        "Work", "Algorithm", "gpulane", *LIBRARIES, "Ratio", "Target", "Of the limit", words=2
    )
    for row in convolutions.ROWS + operations.ROWS + arrays.ROWS + filters.ROWS:
        if not re.search(only, row.name) and row.name not in needed:
            continue
        work = row.make()
        ours, peers = time_ours(row.name, work), time_peers(row.name, work)
        per_element[row.name] = ours.milliseconds / work.inputs["x"].size
        spread = max(spread, ours.spread)
        table.row(
            row.name,
            ours.algorithm,
            f"{ours.milliseconds:.3f}",
            *[f"{peers[each]:.3f}" if each in peers else "" for each in LIBRARIES],
            *table.judge(min(peers.values()) / ours.milliseconds, row.target),
            f"{ours.share:.0%}",
        )

    others = Table("Work", "Algorithm", "Against", "gpulane", "Ratio", "Target", words=3)
    for variant in variants:
        work = variant.make()
        ours = time_ours(variant.name, work)
        ratio = ours.milliseconds / work.inputs["x"].size / per_element[variant.like]
        others.row(
            variant.name,
            ours.algorithm,
            variant.like,
            f"{ours.milliseconds:.3f}",
            *others.judge(ratio, variant.target, at_most=True),
        )
    print(f"\nOur samples of a row spread by {spread:.1%} at most.")
    return table.all_met and others.all_met
