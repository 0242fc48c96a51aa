"""Where an array's elements lie in a GPU's memory, whichever library made it."""

import functools
import math
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

import numpy as np


class SupportsDlpack(Protocol):
    def __dlpack_device__(self) -> tuple[Any, int]: ...


class SupportsCudaArrayInterface(Protocol):
    @property
    def __cuda_array_interface__(self) -> dict[str, Any]: ...


TensorLike: TypeAlias = SupportsDlpack | SupportsCudaArrayInterface


@dataclass(eq=False, slots=True)
class Tensor:
    # This process's number for the GPU.
    ordinal: int
    address: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    # In bytes.
    strides: tuple[int, ...]
    # What keeps the memory.
    owner: object

    @staticmethod
    def packed(
        ordinal: int, address: int, dtype: np.dtype[Any], shape: tuple[int, ...], owner: object
    ) -> "Tensor":
        return Tensor(ordinal, address, dtype, shape, packed_strides(dtype, shape), owner)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def is_packed(self) -> bool:
        """Whether it is contiguous in C order. The stride of a length of 1 means nothing."""
        wanted = packed_strides(self.dtype, self.shape)
        axes = zip(self.shape, self.strides, wanted, strict=True)
        return self.strides == wanted or all(n == 1 or a == b for n, a, b in axes)


@functools.lru_cache(maxsize=1024)
def packed_strides(dtype: np.dtype[Any], shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(dtype.itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
