"""Runs the draws, prints each, and sums them up against their targets."""

import statistics
from collections.abc import Callable, Sequence

import gpulane
from bench.draws.device import Device
from bench.draws.families import FAMILIES
from bench.draws.trial import Draw, Outcome, try_draw
from bench.report import Table

WORST_ROWS = 15
COLUMNS = (
    "Draw",
    "Family",
    "Work",
    "Algorithm",
    "Fastest peer",
    "gpulane",
    "Peer",
    "Ratio",
    "Target",
)

# It gives the least ratio of the fastest peer's time to ours.
Target = Callable[[Outcome], float]


def compare(
    draws: Sequence[Draw],
    device: Device,
    planner: gpulane.Client,
    target: Target,
    mean_target: float | None = None,
) -> bool:
    """Tells whether all results were right and all targets met."""
    least, most = draws[0].mib
    print(f"Seed {draws[0].seed}. Milliseconds for {least:g} to {most:g} MiB of data.")
    table, outcomes = Table(*COLUMNS, words=5), []
    for draw in draws:
        outcomes.append(try_draw(draw, device, planner))
        add_row(table, outcomes[-1], target)
        device.release()

    print()
    for each in outcomes:
        for note in each.notes:
            print(f"- Draw {each.draw.number}: {note}")
    measured = sorted((x for x in outcomes if not x.failure), key=lambda x: x.ratio)
    mean_met = bool(measured) and print_means(measured, target, mean_target)
    print("\nThe worst draws:")
    worst = Table(*COLUMNS, words=5)
    for each in measured[:WORST_ROWS]:
        add_row(worst, each, target)

    failed = [each for each in outcomes if each.failure]
    print(f"\n{len(failed)} of {len(outcomes)} draws failed.")
    for each in failed:
        print(f"- Draw {each.draw.number}, {each.work}: {each.failure}")
    return table.all_met and mean_met and not failed


def add_row(table: Table, outcome: Outcome, target: Target) -> None:
    what = str(outcome.draw.number), outcome.draw.family, outcome.work, outcome.algorithm
    if outcome.failure:
        table.row(*what, f"FAILED: {outcome.failure}", *[""] * 4)
        return
    times = f"{outcome.milliseconds:.3f}", f"{outcome.peers[outcome.fastest]:.3f}"
    table.row(*what, outcome.fastest, *times, *table.judge(outcome.ratio, target(outcome)))


def print_means(measured: Sequence[Outcome], target: Target, mean_target: float | None) -> bool:
    """Tells whether the mean of all met its target."""
    table = Table("Family", "Draws", "Missed", "Worst", "Geometric mean", "Target")
    groups = {name: [x for x in measured if x.draw.family == name] for name in FAMILIES}
    for name, group in (groups | {"all": list(measured)}).items():
        if not group:
            continue
        ratios = [each.ratio for each in group]
        missed, mean = sum(x.ratio < target(x) for x in group), statistics.geometric_mean(ratios)
        judged = mean_target if name == "all" else None
        verdict = table.judge(mean, judged) if judged else (f"{mean:.2f}", "")
        table.row(name, str(len(group)), str(missed), f"{min(ratios):.2f}", *verdict)
    return table.all_met
