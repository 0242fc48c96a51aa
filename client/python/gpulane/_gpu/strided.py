"""Copies between two tensors of any strides on one GPU.

The driver's own copies take at most three axes, and are slow unless the last is long. So this has a
kernel, as PTX, which the driver compiles when it is first needed.
"""

import ctypes
import functools
import math
from typing import NamedTuple

from gpulane._gpu.driver import Gpu, gpu_at, result_of
from gpulane._gpu.tensor import Tensor
from gpulane._rpc.errors import InvalidArgumentError

# Those of an array, and one for the bytes of an element.
_MAX_AXES = 9
_THREADS = 256
# The sizes that a thread can copy, and the type and the registers for each.
_UNITS = {
    1: ("u8", "%x"),
    2: ("u16", "%x"),
    4: ("u32", "%x"),
    8: ("u64", "%x"),
    16: ("v2.u64", "{%x, %y}"),
}

# A thread copies one unit. The parameter has 64-bit numbers: the two addresses, the counts of units
# and of axes, and then an _Axis for each, with the quickest first.
_HEAD = 4
_KERNEL = """
.visible .entry copy{unit}(.param .align 8 .b8 p[{size}]) {{
  .reg .pred %done;
  .reg .b32 %block, %thread;
  .reg .b64 %index, %count, %rank, %to, %from, %length, %step, %rest, %at, %x, %y;
  mov.u32 %block, %ctaid.x;
  mov.u32 %thread, %tid.x;
  cvt.u64.u32 %index, %thread;
  mad.wide.u32 %index, %block, {threads}, %index;
  ld.param.u64 %to, [p];
  ld.param.u64 %from, [p+8];
  ld.param.u64 %count, [p+16];
  ld.param.u64 %rank, [p+24];
  setp.ge.u64 %done, %index, %count;
  @%done ret;
{axes}
COPY:
  ld.global.{type} {registers}, [%from];
  st.global.{type} [%to], {registers};
  ret;
}}
"""
_AXIS = """
  setp.le.u64 %done, %rank, {axis};
  @%done bra COPY;
  ld.param.u64 %length, [p+{at}];
  div.u64 %rest, %index, %length;
  mul.lo.u64 %at, %rest, %length;
  sub.u64 %at, %index, %at;
  mov.u64 %index, %rest;
  ld.param.u64 %step, [p+{at}+8];
  mad.lo.s64 %to, %at, %step, %to;
  ld.param.u64 %step, [p+{at}+16];
  mad.lo.s64 %from, %at, %step, %from;
"""
_Parameter = ctypes.c_int64 * (_HEAD + 3 * _MAX_AXES)


class _Axis(NamedTuple):
    length: int
    to_step: int
    from_step: int


def copy(to: Tensor, source: Tensor) -> None:
    """Queues it on the default stream. The two have one type and shape, and do not overlap."""
    if to.nbytes == 0:
        return
    run, *axes = _merged_axes(to.dtype.itemsize, to.shape, to.strides, source.strides)
    gpu = gpu_at(to.ordinal)
    if not axes:
        with gpu as cuda:
            cuda.cuMemcpyDtoD_v2(to.address, source.address, run.length)
        return
    if len(axes) >= _MAX_AXES:
        raise InvalidArgumentError(f"a tensor has {len(to.shape)} axes; at most 8 are allowed")

    steps = [step for axis in axes for step in axis[1:]]
    unit = math.gcd(max(_UNITS), run.length, to.address, source.address, *steps)
    if run.length > unit:
        axes.insert(0, _Axis(run.length // unit, unit, unit))
    count = to.nbytes // unit
    numbers = [number for axis in axes for number in axis]
    parameter = _Parameter(to.address, source.address, count, len(axes), *numbers)
    with gpu as cuda:
        grid = -(-count // _THREADS), 1, 1, _THREADS, 1, 1
        pointers = (ctypes.c_void_p * 1)(ctypes.addressof(parameter))
        cuda.cuLaunchKernel(_kernels(gpu)[unit], *grid, 0, None, pointers, None)


@functools.lru_cache(maxsize=1024)
def _merged_axes(itemsize: int, *columns: tuple[int, ...]) -> list[_Axis]:
    """From the lengths and both strides, in the order that writes neighbours together.

    The first is a run of bytes in both.
    """
    merged = [_Axis(itemsize, 1, 1)]
    axes = map(_Axis, *columns)
    for axis in sorted((x for x in axes if x.length > 1), key=lambda x: abs(x.to_step)):
        last = merged[-1]
        if axis[1:] == (last.length * last.to_step, last.length * last.from_step):
            merged[-1] = last._replace(length=last.length * axis.length)
        else:
            merged.append(axis)
    return merged


def ptx() -> str:
    axes = "".join(_AXIS.format(axis=i, at=8 * (_HEAD + 3 * i)) for i in range(_MAX_AXES))
    shared = {"size": ctypes.sizeof(_Parameter), "threads": _THREADS, "axes": axes}
    kernels = (
        _KERNEL.format(unit=unit, type=kind, registers=registers, **shared)
        for unit, (kind, registers) in _UNITS.items()
    )
    return ".version 6.3\n.target sm_75\n.address_size 64\n" + "".join(kernels)


@functools.cache
def _kernels(gpu: Gpu) -> dict[int, int]:
    with gpu as cuda:
        module = result_of(cuda.cuModuleLoadData, ctypes.c_void_p, ptx().encode())
        return {
            unit: result_of(cuda.cuModuleGetFunction, ctypes.c_void_p, module, b"copy%d" % unit)
            for unit in _UNITS
        }
