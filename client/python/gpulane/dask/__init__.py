"""Dask arrays of any size, each block computed by the daemon nearest to the worker that has it.

It needs the extra `gpulane[dask]`. Each function is lazy, returns Dask arrays, and agrees with the
`Client`'s method on the whole array. `server` is as `connect`'s address. It and all credentials
come by default from each worker's own environment.
"""

from gpulane.dask._convolve import convolve
from gpulane.dask._groups import histogram, reduce_by_key
from gpulane.dask._reduce import reduce
from gpulane.dask._scan import scan
from gpulane.dask._top import top

__all__ = ["convolve", "histogram", "reduce", "reduce_by_key", "scan", "top"]
