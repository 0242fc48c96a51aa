"""What the draws need of a device, and the peers that every device has."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.fft
import scipy.ndimage
import scipy.signal

from bench.draws.case import Case, Routine, SciPy
from bench.draws.request import as_tuple

ON_HOST = SciPy(np, scipy.ndimage, scipy.signal, scipy.fft)


class Peer(NamedTuple):
    name: str
    # This is timed. Its results have our types, and are contiguous.
    run: Callable[[], list[Any]]
    # It makes one of those an array of the device's `xp`.
    convert: Callable[[Any], Any] = lambda x: x


class Device(NamedTuple):
    on: SciPy
    # The peers of a case, given the types of its results.
    peers: Callable[[Case, Sequence[Any]], Iterator[Peer]]
    # A peer's milliseconds and its results.
    time: Callable[[Peer], tuple[float, list[Any]]]
    # Runs in one sample of ours.
    repeats: int
    to_host: Callable[[Any], Any]
    # It gives back the memory that the peers have cached, which our kernels cannot use.
    release: Callable[[], None]


def scipy_peers(library: str, on: SciPy, case: Case, dtypes: Sequence[Any]) -> Iterator[Peer]:
    on = on._replace(dtype=dtypes[0])

    def peer(name: str, routine: Routine) -> Peer:
        def run() -> list[Any]:
            pairs = zip(as_tuple(routine(on, *case.arrays)), dtypes, strict=True)
            return [on.xp.asarray(x, dtype=dtype, order="C") for x, dtype in pairs]

        return Peer(f"{library} {name}".strip(), run)

    return (peer(name, routine) for name, routine in case.peers.items())
