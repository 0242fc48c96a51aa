"""Time against the mask's size."""

from dataclasses import dataclass
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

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
    path = folder / "masks.svg"
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "gpulane"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
    return path
