"""`auto` against the named algorithms at every size of mask, and a plot of it beside the peers."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cupy as cp

from bench import ours, plot
from bench.kernels.convolutions import (
    IMAGE,
    IMAGE_TARGETS,
    SIGNAL,
    SIGNAL_TARGETS,
    convolution,
    operands,
)
from bench.report import Table
from bench.timing import REPEATS, check, limit, time_peers
from bench.work import COUNT, random
from tests.harness.convolve_step import ALGORITHMS, step

NAMES = ["auto", "separable", *ALGORITHMS["cuda"]]
TARGET = 1.1
# An algorithm that is this far behind is not run for larger masks, where it would take seconds.
HOPELESS = 4
CHECKED_OUTPUTS = 512

LONG = [350, 400, 512, 700, 1023, 1500, 2048, 3000, 4095, 6000, 8192, 12_000, 16_384, 50_000]
SIGNAL_MASKS = [(k,) for k in [*range(1, 301), *LONG]]
SQUARE_MASKS = [(k, k) for k in range(1, 64)]
OBLONG_MASKS = [(1, 15), (15, 1), (9, 4), (5, 15), (15, 7), (1, 31), (31, 1), (3, 40), (63, 9)]


@dataclass
class Point:
    taps: tuple[int, ...]
    auto: ours.Sample
    best: ours.Sample

    @property
    def ratio(self) -> float:
        return self.auto.milliseconds / self.best.milliseconds


def some_outputs(x: cp.ndarray, mask: cp.ndarray) -> tuple[tuple[cp.ndarray, ...], cp.ndarray]:
    """Random places, with the first and the last, and their outputs by the definition."""
    flat = cp.concatenate(
        [cp.array([0, x.size - 1]), cp.random.randint(0, x.size, CHECKED_OUTPUTS)]
    )
    places = cp.unravel_index(flat, x.shape)
    padded = cp.pad(x, [(taps // 2, (taps - 1) // 2) for taps in mask.shape])
    offsets = cp.indices(mask.shape).reshape(mask.ndim, 1, -1)
    windows = padded[tuple(at[:, None] + by for at, by in zip(places, offsets, strict=True))]
    return places, (windows.astype(cp.float64) * cp.flip(mask).ravel()).sum(1)


def sweep(
    shape: tuple[int, ...], masks: Sequence[tuple[int, ...]], dropped: set[str], outer: bool = False
) -> list[Point]:
    """Adds the hopeless to `dropped`."""
    points = []
    output = cp.empty(shape, cp.float32)
    for taps in masks:
        x, mask = random(*shape), cp.outer(*map(random, taps)) if outer else random(*taps)
        places, expected = some_outputs(x, mask)
        inputs, inline = operands(x, mask)
        times = {}
        for name in [each for each in NAMES if each not in dropped]:
            steps = [step(mask=inline, algorithm=name)]
            output.fill(cp.nan)
            with contextlib.suppress(ours.RefusedError):
                times[name] = min(ours.measure(inputs, steps, [output], REPEATS) for _ in "ab")
                check(f"{taps} by {name}", output[places], expected, 2e-6)
        auto, best = times.pop("auto"), min(times.values())
        dropped |= {
            name for name, each in times.items() if each.milliseconds > HOPELESS * best.milliseconds
        } - {"fft", "separable"}
        points.append(Point(taps, auto, best))
    return points


def panel(title: str, shape: tuple[int, ...], points: list[Point], sizes: list[int]) -> plot.Panel:
    lines: dict[str, dict[int, float]] = {
        "gpulane": {each.taps[0]: each.auto.milliseconds for each in points}
    }
    for size in sizes:
        work = convolution(shape, (size,) * len(shape))
        for library, time in time_peers(f"{size} taps", work, samples=1).items():
            lines.setdefault(library, {})[size] = time
    direct = {size: limit(8 * COUNT, COUNT * size ** len(shape)) for size in lines["gpulane"]}
    return plot.Panel(title, lines, direct, limit(8 * COUNT))


def run() -> bool:
    """Tells whether `auto` met its target, and draws masks.svg in the working directory."""
    table = Table("Masks", "auto takes", "Worst at", "Over the best named", "Target", words=3)
    dropped: set[str] = set()
    swept = {
        "1-D": sweep(SIGNAL, SIGNAL_MASKS, set()),
        "Square": sweep(IMAGE, SQUARE_MASKS, dropped),
        "Oblong": sweep(IMAGE, OBLONG_MASKS, dropped - {"register", "tiled"}),
        "Outer products": sweep(IMAGE, SQUARE_MASKS[2::2], set(), outer=True),
    }
    for name, points in swept.items():
        firsts: dict[str, tuple[int, ...]] = {}
        for point in points:
            firsts.setdefault(point.auto.algorithm, point.taps)
        worst = max(points, key=lambda point: point.ratio)
        table.row(
            f"{name}, {len(points)} sizes",
            ", ".join(f"{each} from {' x '.join(map(str, at))}" for each, at in firsts.items()),
            " x ".join(map(str, worst.taps)),
            *table.judge(worst.ratio, TARGET, at_most=True),
        )
    panels = [
        panel("Taps of a 1-D mask", SIGNAL, swept["1-D"], list(SIGNAL_TARGETS)),
        panel("Side of a 2-D mask", IMAGE, swept["Square"], list(IMAGE_TARGETS)),
    ]
    print(f"\nDrew {plot.draw(panels, Path.cwd())}.")
    return table.all_met
