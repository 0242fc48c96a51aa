"""Tensors as another library would have them, and device regions by the protocol alone."""

import os

import numpy as np

from gpulane._gpu.driver import gpu_at
from tests.harness.service import describe, unpack
from tests.harness.storage import show_ticket

MIB = 1 << 20


def write(address, array, ordinal=0):
    """It may still be queued when this returns."""
    array = np.asarray(array, order="C")
    if array.size:
        with gpu_at(ordinal) as cuda:
            cuda.cuMemcpyHtoD_v2(address, array.ctypes.data, array.nbytes)


def read(address, size, ordinal=0):
    data = np.empty(size, np.uint8)
    if size:
        with gpu_at(ordinal) as cuda:
            cuda.cuMemcpyDtoH_v2(data.ctypes.data, address, size)
    return data


class Foreign:
    """`view` of a copy of `base` on a GPU, at `skew` bytes past an aligned address.

    It has only __cuda_array_interface__.
    """

    def __init__(self, base, view=lambda x: x, *, skew=0, ordinal=0, read_only=False):
        self.base, self.view, self.ordinal = np.array(base, order="C"), view, ordinal
        self.memory = gpu_at(ordinal).allocate(self.base.nbytes + skew)
        self.start = self.memory.address + skew
        write(self.start, self.base, ordinal)
        self.on_host = seen = view(self.base)
        self.__cuda_array_interface__ = {
            "version": 3,
            "data": (self.start + seen.ctypes.data - self.base.ctypes.data, read_only),
            "shape": seen.shape,
            "strides": seen.strides,
            "typestr": seen.dtype.str,
        }

    def base_now(self):
        data = read(self.start, self.base.nbytes, self.ordinal)
        return data.view(self.base.dtype).reshape(self.base.shape)


class OnlyDlpack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def address_of(array):
    return array.__cuda_array_interface__["data"][0]


class DeviceRegion:
    def __init__(self, service, size, device=0):
        self.offer = service.call("OpenRegion", bytes=size, device=device)
        self.connection, said, (descriptor,) = show_ticket(self.offer)
        assert said == b"\0"
        self.memory = gpu_at(0).map(descriptor, self.offer.bytes)
        os.close(descriptor)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.memory = None
        self.connection.close()

    def span(self, offset, length):
        return {"region": self.offer.region, "offset": offset, "length": length}

    def place(self, array, offset=0):
        """Copies an array in, and gives its Array message."""
        write(self.memory.address + offset, array)
        gpu_at(0).synchronize()
        return describe(array) | {"region": self.span(offset, array.nbytes)}

    def bytes(self, offset=0, length=None):
        return read(self.memory.address + offset, self.offer.bytes if length is None else length)

    def read(self, array):
        assert array.region.region == self.offer.region
        return unpack(array, self.bytes(array.region.offset, array.region.length).tobytes())
