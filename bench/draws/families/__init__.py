"""The families of operations. Each draws a case, and is as likely as any other."""

from collections.abc import Callable

from bench.draws.case import Case
from bench.draws.dice import Dice
from bench.draws.families import elementwise, filters, moves, ordering, spectra, tallies, totals

FAMILIES: dict[str, Callable[[Dice], Case]] = {
    "elementwise": elementwise.draw,
    "rows": totals.rows,
    "reduce": totals.reduction,
    "scan": totals.scan,
    "sort": ordering.sort,
    "quantile": ordering.quantile,
    "search": ordering.search,
    "select": moves.selection,
    "move": moves.move,
    "histogram": tallies.histogram,
    "group": tallies.group,
    "convolve": filters.convolution,
    "rank": filters.rank_filter,
    "resample": filters.resampling,
    "iir": filters.iir,
    "fft": spectra.fft,
    "spectrum": spectra.spectrum,
}
