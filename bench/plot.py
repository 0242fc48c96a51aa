"""Time against the size of a mask, and against that of a call."""

from dataclasses import dataclass
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from bench.report import format_size

COLOURS = {"gpulane": "#0072b2", "NPP": "#009e73", "CuPy": "#d55e00", "PyTorch": "#cc79a7"}


@dataclass
class Panel:
    title: str
    # Milliseconds by size: each library's, and the limit of a direct convolution.
    lines: dict[str, dict[int, float]]
    direct: dict[int, float]
    copy: float


def draw(panels: list[Panel], folder: Path) -> Path:
    figure = Figure(figsize=(10, 4), layout="constrained")
    for axes, panel in zip(figure.subplots(1, len(panels), sharey=True), panels, strict=True):
        for name, line in panel.lines.items():
            style = "-" if name == "gpulane" else "o-"
            axes.loglog(line.keys(), line.values(), style, color=COLOURS[name], label=name, ms=4)
        axes.loglog(panel.direct.keys(), panel.direct.values(), "k--", lw=1, label="Limit, direct")
        axes.axhline(panel.copy, color="k", ls=":", lw=1, label="Limit, a copy")
        axes.set(xlabel=panel.title, ylim=(0.1, 15))
        axes.grid(alpha=0.3)
        for axis in [axes.xaxis, axes.yaxis]:
            axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))
            axis.set_minor_formatter(NullFormatter())
    figure.axes[0].set_ylabel("Milliseconds for 256 MiB of float32")
    figure.axes[0].legend(loc="upper left", fontsize="small")
    return save(figure, folder / "masks.svg")


def draw_sizes(panels: dict[str, dict[str, dict[int, float]]], folder: Path) -> Path:
    """Each panel has the milliseconds of each library, by the bytes of the input."""
    figure = Figure(figsize=(10, 4), layout="constrained")
    for axes, title in zip(figure.subplots(1, len(panels), sharey=True), panels, strict=True):
        for name, line in panels[title].items():
            colour = COLOURS.get(name, "#555555")
            axes.loglog(line.keys(), line.values(), "o-", color=colour, label=name, ms=3)
        sizes = [2**bits for bits in range(12, 29, 4)]
        axes.set_xticks(sizes, map(format_size, sizes))
        axes.set(xlabel=f"{title}, by the size of the input")
        axes.grid(alpha=0.3)
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))
        axes.minorticks_off()
    figure.axes[0].set_ylabel("Milliseconds from NumPy array to NumPy array")
    figure.axes[0].legend(loc="upper left", fontsize="small")
    return save(figure, folder / "sizes.svg")


def save(figure: Figure, path: Path) -> Path:
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "gpulane"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
    return path
