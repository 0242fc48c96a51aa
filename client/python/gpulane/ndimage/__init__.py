"""The filters and the morphology of `scipy.ndimage`, under its signatures, computed by a daemon.

NumPy's arrays give NumPy's arrays, those of `gpulane.array` give such arrays, and chains give
chains. The client is that of the operands, or else the one that `gpulane.set_default` describes.
"""

import typing as _typing

from gpulane._scipy import library as _library
from gpulane.ndimage._binary import (
    binary_closing,
    binary_dilation,
    binary_erosion,
    binary_opening,
)
from gpulane.ndimage._convolve import convolve, convolve1d, correlate, correlate1d
from gpulane.ndimage._derivatives import (
    gaussian_gradient_magnitude,
    gaussian_laplace,
    laplace,
    prewitt,
    sobel,
)
from gpulane.ndimage._grey import (
    black_tophat,
    grey_closing,
    grey_dilation,
    grey_erosion,
    grey_opening,
    morphological_gradient,
    white_tophat,
)
from gpulane.ndimage._rank import (
    maximum_filter,
    maximum_filter1d,
    median_filter,
    minimum_filter,
    minimum_filter1d,
    percentile_filter,
    rank_filter,
)
from gpulane.ndimage._smoothing import (
    gaussian_filter,
    gaussian_filter1d,
    uniform_filter,
    uniform_filter1d,
)

__all__ = [
    "binary_closing",
    "binary_dilation",
    "binary_erosion",
    "binary_opening",
    "black_tophat",
    "convolve",
    "convolve1d",
    "correlate",
    "correlate1d",
    "gaussian_filter",
    "gaussian_filter1d",
    "gaussian_gradient_magnitude",
    "gaussian_laplace",
    "grey_closing",
    "grey_dilation",
    "grey_erosion",
    "grey_opening",
    "laplace",
    "maximum_filter",
    "maximum_filter1d",
    "median_filter",
    "minimum_filter",
    "minimum_filter1d",
    "morphological_gradient",
    "percentile_filter",
    "prewitt",
    "rank_filter",
    "sobel",
    "uniform_filter",
    "uniform_filter1d",
    "white_tophat",
]

# A type checker would take it to mean that every name exists.
if not _typing.TYPE_CHECKING:

    def __getattr__(name: str) -> _typing.NoReturn:
        raise _library.lacking("ndimage", name)
