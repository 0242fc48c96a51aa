"""What a family draws: some arrays, our steps on them, and the peers' ways to do the same."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gpulane import Chain


class SciPy(NamedTuple):
    """NumPy and SciPy or CuPy's modules for them, and the type of the first result."""

    xp: Any
    ndimage: Any
    signal: Any
    fft: Any
    dtype: Any = None

    def cast(self, x: Any) -> Any:
        """To the result's type, but real or complex as it is."""
        real = np.empty(0, self.dtype).real.dtype
        wanted = np.promote_types(real, np.complex64) if x.dtype.kind == "c" else real
        return x.astype(wanted, copy=False)


class Torch(NamedTuple):
    """PyTorch, and its type for the first result."""

    torch: Any
    dtype: Any

    def cast(self, x: Any) -> Any:
        """To the result's type, but real or complex as it is."""
        return x.to(self.dtype.to_complex() if x.is_complex() else self.dtype.to_real())


# It takes a SciPy or a Torch and then the case's arrays, and gives an array or a tuple of them.
Routine = Callable[..., Any]


@dataclass
class Case:
    name: str
    # The first has the type, the shape and the kind of data that the report shows.
    arrays: list[Any]
    # It takes a chain for each array.
    ours: Callable[..., Chain | tuple[Chain, ...]]
    # By their names. They serve both devices.
    peers: dict[str, Routine]
    torch: Routine | None = None
    # It gives the right answer from doubles in place of all floats. The default is the first peer.
    reference: Routine | None = None
    # Whether floats in the result are only moved or picked. Integers are always exact.
    exact: bool = False
    # Where large numbers cancel, errors are measured against results of at least this size.
    scale: float = 0
    # The least ratio on a GPU, where that is lower than for other work.
    target: float | None = None
