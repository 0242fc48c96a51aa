"""Reads and writes DLPack's capsules, for tensors on a GPU."""

import ctypes
import functools
import types
from typing import Any

import numpy as np

from gpulane._gpu.tensor import Tensor, packed_strides
from gpulane._rpc.arrays import Dtype, dtype_from
from gpulane._rpc.halves import BFLOAT16

CPU = 1
CUDA = 2
# With managed memory.
ON_GPU = CUDA, 13

# DLDataTypeCode, and how the names of such types begin.
_KINDS = {0: "int", 1: "uint", 2: "float", 4: BFLOAT16, 5: "complex", 6: "bool"}
_CODES = {kind: code for code, kind in _KINDS.items()}


class _DlTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_uint64),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


_pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _opened(capsule: object) -> _DlTensor:
    return _DlTensor.from_address(_pointer_in(capsule, b"dltensor"))


def read(x: Any) -> Tensor:
    """The capsule is left unclaimed, and so gives the memory back by itself when it is dropped."""
    # With no stream, a library that computes later has to be done, or to have queued its work.
    capsule = x.__dlpack__(stream=None)
    found = _opened(capsule)
    dtype = _dtype_of(found.code, found.bits, found.lanes)
    shape = tuple(found.shape[: found.ndim] if found.ndim else ())
    if found.ndim and found.strides:
        strides = tuple(step * dtype.itemsize for step in found.strides[: found.ndim])
    else:
        strides = packed_strides(dtype, shape)
    return Tensor(found.device_id, found.data + found.byte_offset, dtype, shape, strides, capsule)


@functools.cache
def _dtype_of(code: int, bits: int, lanes: int) -> Dtype:
    kind = _KINDS.get(code)
    if kind is None or lanes != 1 or (kind, bits) == ("complex", 32):
        raise TypeError(f"gpulane has no arrays of DLPack's type {code} with {bits} bits")
    return dtype_from(kind if kind in ("bool", BFLOAT16) else f"{kind}{bits}")


@functools.cache
def _code_of(dtype: Dtype) -> int:
    return _CODES[dtype.name if dtype.name == BFLOAT16 else dtype.name.rstrip("0123456789")]


def write(x: Tensor) -> object:
    """Of a packed tensor.

    A destructor that is written in Python cannot run safely while an exception is pending. So NumPy
    makes the capsule, for an array that it takes to be at that address and never reads, and then
    the device and the type are put right.
    """
    size = x.dtype.itemsize
    interface = {
        "version": 3,
        "data": (x.address, False),
        "shape": x.shape,
        "typestr": f"<u{size}" if size <= 8 else "<c16",
    }
    capsule = np.asarray(types.SimpleNamespace(__array_interface__=interface, x=x)).__dlpack__()
    made = _opened(capsule)
    made.device_type, made.device_id, made.code = CUDA, x.ordinal, _code_of(x.dtype)
    return capsule
