"""What calls hand back: the memory that results go in, and each thread's last report."""

import math
import threading
import weakref
from collections import deque
from typing import TypeAlias

import numpy as np

from gpulane._gpu.tensor import Tensor
from gpulane._rpc.arrays import MIB, Array, Bytes, Dtype, Shape, format_spec
from gpulane._rpc.contract import Message
from gpulane._rpc.errors import InvalidArgumentError
from gpulane._transport.copier import Copier
from gpulane._transport.options import UsedTransport

# The C library reuses smaller blocks by itself.
_MIN_SPARE_BYTES = 32 * MIB
_MAX_SPARE_BYTES = 1024 * MIB


# The Report message of a call that succeeded, its transport, and perhaps why its tensors went
# through the host.
KeptReport: TypeAlias = tuple[Message, UsedTransport] | tuple[Message, UsedTransport, str]


class _LastCall(threading.local):
    """The calling thread's last call."""

    report: KeptReport | None = None


class Results:
    """Safe from any thread.

    The page faults of new memory cost more than the copy that fills it. So the memory of the last
    large result that the caller dropped is kept, for the next one of its size.
    """

    def __init__(self) -> None:
        self.last_call = _LastCall()
        self.copier = Copier()
        # Finalizers append to it, so it can have no lock.
        self._spare: deque[Bytes] = deque(maxlen=1)

    def place(self, out: Array | None, dtype: Dtype, shape: Shape) -> Array:
        if out is None:
            return self._allocate(dtype, shape)
        check_fits(out, dtype, shape)
        return out

    def close(self) -> None:
        self._spare = deque(maxlen=0)
        self.copier.close()

    def _allocate(self, dtype: Dtype, shape: Shape) -> Array:
        size = math.prod(shape) * dtype.itemsize
        if not _MIN_SPARE_BYTES <= size <= _MAX_SPARE_BYTES:
            return np.empty(shape, dtype)
        block = self._take(size)
        # NumPy looks past an array for the base of a view, but not past a memoryview. So every view
        # of the result keeps `lent`.
        lent = np.frombuffer(block.data, dtype)
        finalizer = weakref.finalize(lent, _give_back, weakref.ref(self), block)
        # A result is still in use at exit, when another handler may make a call.
        finalizer.atexit = False  # type: ignore[misc]
        return lent.reshape(shape)

    def _take(self, size: int) -> Bytes:
        try:
            block = self._spare.pop()
        except IndexError:
            return np.empty(size, np.uint8)
        return block if block.size == size else np.empty(size, np.uint8)


def check_fits(out: Array | Tensor, dtype: Dtype, shape: Shape) -> None:
    if (out.dtype, out.shape) != (dtype, shape):
        raise InvalidArgumentError(
            f"out is {format_spec(out.dtype, out.shape)} but the result is "
            f"{format_spec(dtype, shape)}"
        )


def _give_back(owner: weakref.ref[Results], block: Bytes) -> None:
    if (results := owner()) is not None:
        results._spare.append(block)
