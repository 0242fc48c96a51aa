"""The few functions of CUDA's driver that the client needs, which is loaded at the first use."""

import ctypes
import functools
import os
import uuid
import weakref
from collections.abc import Callable
from ctypes import byref, c_char_p, c_int, c_size_t, c_ubyte, c_uint, c_uint64, c_void_p
from typing import Any

from gpulane._rpc.errors import FailedPreconditionError, ResourceExhaustedError

LIBRARY = "libcuda.so.1"

# From cuda.h, which a client does not need.
_OUT_OF_MEMORY = 2
_POSIX_FILE_DESCRIPTOR = 1
_LOCATION_DEVICE = 1
_READ_AND_WRITE = 3
_DEVICE_ORDINAL = 9

_PARAMETERS: dict[str, list[Any]] = {
    "cuInit": [c_uint],
    "cuDeviceGetCount": [c_void_p],
    "cuDeviceGet": [c_void_p, c_int],
    "cuDeviceGetUuid_v2": [c_void_p, c_int],
    "cuDevicePrimaryCtxRetain": [c_void_p, c_int],
    "cuCtxPushCurrent_v2": [c_void_p],
    "cuCtxPopCurrent_v2": [c_void_p],
    "cuCtxSynchronize": [],
    "cuPointerGetAttribute": [c_void_p, c_int, c_uint64],
    "cuMemAlloc_v2": [c_void_p, c_size_t],
    "cuMemFree_v2": [c_uint64],
    "cuMemcpyDtoD_v2": [c_uint64, c_uint64, c_size_t],
    "cuMemcpyHtoD_v2": [c_uint64, c_void_p, c_size_t],
    "cuMemcpyDtoH_v2": [c_void_p, c_uint64, c_size_t],
    "cuMemsetD8_v2": [c_uint64, c_ubyte, c_size_t],
    "cuMemImportFromShareableHandle": [c_void_p, c_void_p, c_int],
    "cuMemRelease": [c_uint64],
    "cuMemAddressReserve": [c_void_p, c_size_t, c_size_t, c_uint64, c_uint64],
    "cuMemAddressFree": [c_uint64, c_size_t],
    "cuMemMap": [c_uint64, c_size_t, c_size_t, c_uint64, c_uint64],
    "cuMemUnmap": [c_uint64, c_size_t],
    "cuMemSetAccess": [c_uint64, c_size_t, c_void_p, c_size_t],
    "cuModuleLoadData": [c_void_p, c_char_p],
    "cuModuleGetFunction": [c_void_p, c_void_p, c_char_p],
    "cuLaunchKernel": [c_void_p, *[c_uint] * 7, c_void_p, c_void_p, c_void_p],
}


@functools.cache
def driver() -> Any:
    """Its functions raise an error where they fail."""
    try:
        library = ctypes.CDLL(LIBRARY)
    except OSError as error:
        raise FailedPreconditionError(f"NVIDIA's driver cannot be loaded: {error}") from None

    def check(code: Any, function: Any, _: object) -> Any:
        if code == 0:
            return None
        words = c_char_p(b"unknown error")
        library.cuGetErrorString(code, byref(words))
        kind = ResourceExhaustedError if code == _OUT_OF_MEMORY else FailedPreconditionError
        raise kind(f"{function.__name__}: {(words.value or b'').decode()}")

    for name, parameters in _PARAMETERS.items():
        function = getattr(library, name)
        function.argtypes, function.errcheck = parameters, check
    library.cuInit(0)
    return library


def result_of(function: Callable[..., object], kind: Any, *arguments: object) -> int:
    """Calls one whose first parameter points to its result."""
    result = kind()
    function(byref(result), *arguments)
    return int(result.value or 0)


class Memory:
    """Some of a GPU's memory, which is given up with this object."""

    __slots__ = ("__weakref__", "address")

    def __init__(self, gpu: "Gpu", address: int, free: Callable[[], object]) -> None:
        self.address = address
        finalizer = weakref.finalize(self, _free, gpu, free, os.getpid())
        # A tensor may still be in use at exit.
        finalizer.atexit = False  # type: ignore[misc]


def _free(gpu: "Gpu", free: Callable[[], object], process: int) -> None:
    # CUDA does not work in a forked child.
    if os.getpid() == process:
        with gpu as cuda:
            # Kernels that read it may still be queued.
            try:
                cuda.cuCtxSynchronize()
            finally:
                free()


class Gpu:
    """One GPU. Within `with`, the thread has the context that PyTorch, CuPy and JAX have too."""

    def __init__(self, ordinal: int) -> None:
        self.ordinal = ordinal
        self._cuda = cuda = driver()
        self._device = result_of(cuda.cuDeviceGet, c_int, ordinal)
        own = ctypes.create_string_buffer(16)
        cuda.cuDeviceGetUuid_v2(own, self._device)
        # As the daemon and nvidia-smi have it.
        self.uuid = f"GPU-{uuid.UUID(bytes=own.raw)}"

    @functools.cached_property
    def _context(self) -> int:
        """It takes memory on the GPU. It is never released, since others may be using it."""
        return result_of(self._cuda.cuDevicePrimaryCtxRetain, c_void_p, self._device)

    def __enter__(self) -> Any:
        self._cuda.cuCtxPushCurrent_v2(self._context)
        return self._cuda

    def __exit__(self, *_: object) -> None:
        result_of(self._cuda.cuCtxPopCurrent_v2, c_void_p)

    def synchronize(self) -> None:
        """Waits for the work on all of this process's streams."""
        with self as cuda:
            cuda.cuCtxSynchronize()

    def allocate(self, size: int) -> Memory:
        """Of this process alone."""
        with self as cuda:
            address = result_of(cuda.cuMemAlloc_v2, c_uint64, max(size, 1))
        return Memory(self, address, functools.partial(cuda.cuMemFree_v2, address))

    def map(self, descriptor: int, size: int) -> Memory:
        """What another process has exported."""
        with self as cuda:
            handle = result_of(
                cuda.cuMemImportFromShareableHandle, c_uint64, descriptor, _POSIX_FILE_DESCRIPTOR
            )
            try:
                address = result_of(cuda.cuMemAddressReserve, c_uint64, size, 0, 0, 0)
                cuda.cuMemMap(address, size, 0, handle, 0)
            finally:
                # The mapping keeps the memory.
                cuda.cuMemRelease(handle)

            def unmap() -> None:
                cuda.cuMemUnmap(address, size)
                cuda.cuMemAddressFree(address, size)

            memory = Memory(self, address, unmap)
            access = (c_int * 3)(_LOCATION_DEVICE, self._device, _READ_AND_WRITE)
            cuda.cuMemSetAccess(address, size, access, 1)
        return memory


@functools.cache
def gpu_at(ordinal: int) -> Gpu:
    return Gpu(ordinal)


def gpu_with(wanted_uuid: str) -> Gpu | None:
    gpus = map(gpu_at, range(result_of(driver().cuDeviceGetCount, c_int)))
    return next((each for each in gpus if each.uuid == wanted_uuid), None)


def ordinal_of(address: int) -> int:
    return result_of(driver().cuPointerGetAttribute, c_int, _DEVICE_ORDINAL, address)
