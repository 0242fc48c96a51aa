"""Takes the tensors of other libraries, and gives results that those take."""

from typing import Any, NoReturn

import numpy as np
from numpy.typing import DTypeLike

from gpulane._gpu import dlpack, strided
from gpulane._gpu.driver import gpu_at, ordinal_of
from gpulane._gpu.tensor import Tensor, packed_strides
from gpulane._rpc.arrays import Array, Dtype, Shape, address_of, format_spec, packed, sent_dtype
from gpulane._rpc.errors import InvalidArgumentError


class DeviceArray:
    """An array in a GPU's memory, in C order: a result, or one from `Client.device_zeros`.

    `torch.from_dlpack`, `cupy.from_dlpack` and `jax.dlpack.from_dlpack` take it with no copy, and
    so does whatever reads `__cuda_array_interface__`. Its memory lives for as long as any of those
    do, also after its client is closed or the daemon has ended.
    """

    __slots__ = ("_tensor",)

    def __init__(self, tensor: Tensor) -> None:
        self._tensor = tensor

    @property
    def dtype(self) -> Dtype:
        return self._tensor.dtype

    @property
    def shape(self) -> Shape:
        return self._tensor.shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def nbytes(self) -> int:
        return self._tensor.nbytes

    def get(self) -> Array:
        """A copy on the host, as `numpy.asarray` gives too."""
        return download(self._tensor)

    def item(self) -> Any:
        """Its only element, as a number of Python's."""
        return self.get().item()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("a device array is on the GPU, so it has to be copied")
        return self.get() if dtype is None else self.get().astype(dtype, copy=False)

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.CUDA, self._tensor.ordinal

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        """No stream has to wait, since the elements are complete when a call returns."""
        if dl_device is None or tuple(dl_device) == self.__dlpack_device__():
            return dlpack.write(_private_copy(self._tensor) if copy else self._tensor)
        if dl_device[0] != dlpack.CPU or copy is False:
            raise BufferError("a device array can be shared only on its GPU, or copied to the host")
        return self.get().__dlpack__()

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        address = self._tensor.address if self.nbytes else 0
        return {
            "version": 3,
            "data": (address, False),
            "shape": self.shape,
            "strides": None,
            "typestr": self.dtype.str,
        }

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array with no axes has no length")
        return self.shape[0]

    def __bool__(self) -> bool:
        return bool(self.get())

    def __int__(self) -> int:
        return int(self.get())

    def __float__(self) -> float:
        return float(self.get())

    def __complex__(self) -> complex:
        return complex(self.get())

    def __reduce__(self) -> NoReturn:
        raise TypeError("a device array cannot be pickled; copy it to the host with get()")

    def __repr__(self) -> str:
        spec = format_spec(self.dtype, self.shape)
        return f"<gpulane.DeviceArray {spec} on GPU {self._tensor.ordinal}>"


DeviceArray.__module__ = "gpulane"


def tensor_of(x: Any) -> Tensor | None:
    """None unless it lies on a GPU."""
    if isinstance(x, np.ndarray | int | float | type) or x is None:
        return None
    if isinstance(x, DeviceArray):
        return x._tensor
    if hasattr(x, "__dlpack_device__"):
        try:
            return dlpack.read(x) if x.__dlpack_device__()[0] in dlpack.ON_GPU else None
        except (BufferError, RuntimeError, TypeError, ValueError):
            # Such as an array of JAX's that is spread over several devices.
            if converts_to_numpy(x):
                return None
            raise
    interface = getattr(x, "__cuda_array_interface__", None)
    return None if interface is None else _from_interface(interface, x)


def _from_interface(interface: dict[str, Any], owner: object) -> Tensor:
    dtype, shape = np.dtype(interface["typestr"]), tuple(interface["shape"])
    if sent_dtype(dtype) != dtype or interface.get("mask") is not None:
        raise TypeError("a tensor has to be little-endian, and can have no mask")
    address = interface["data"][0]
    strides = tuple(interface.get("strides") or packed_strides(dtype, shape))
    return Tensor(ordinal_of(address) if address else 0, address, dtype, shape, strides, owner)


def writable_tensor_of(out: object) -> Tensor | None:
    """As `tensor_of`, for `out`."""
    if (tensor := tensor_of(out)) is None:
        return None
    # A capsule does not tell this.
    _, read_only = getattr(out, "__cuda_array_interface__", {}).get("data", (0, False))
    axes = zip(tensor.shape, tensor.strides, strict=True)
    if read_only or (tensor.nbytes and any(n > 1 and step == 0 for n, step in axes)):
        raise InvalidArgumentError("out must be writable, and not broadcast")
    return tensor


_CONVERTS: dict[type, bool] = {DeviceArray: False}


def converts_to_numpy(x: object) -> bool:
    """Whether NumPy copies such a tensor to the host by itself, as it does JAX's."""
    if (kind := type(x)) not in _CONVERTS:
        try:
            _CONVERTS[kind] = np.asarray(x).dtype != object
        except (TypeError, RuntimeError):
            _CONVERTS[kind] = False
    return _CONVERTS[kind]


def to_host(x: Any) -> Any:
    """For an argument that the client has to read. All but a tensor on a GPU stays as it is."""
    return x if (tensor := tensor_of(x)) is None else download(tensor)


def empty_on(ordinal: int, dtype: Dtype, shape: Shape) -> Tensor:
    """In memory that the daemon does not share."""
    tensor = Tensor.packed(ordinal, 0, dtype, shape, None)
    memory = gpu_at(ordinal).allocate(tensor.nbytes)
    tensor.address, tensor.owner = memory.address, memory
    return tensor


def copy_and_wait(to: Tensor, source: Tensor) -> None:
    """After all work that this process has queued on their GPU."""
    gpu = gpu_at(to.ordinal)
    gpu.synchronize()
    strided.copy(to, source)
    gpu.synchronize()


def _private_copy(x: Tensor) -> Tensor:
    copy = empty_on(x.ordinal, x.dtype, x.shape)
    copy_and_wait(copy, x)
    return copy


def download(x: Tensor) -> Array:
    array = np.empty(x.shape, x.dtype)
    if array.size:
        source = x if x.is_packed else _private_copy(x)
        with gpu_at(x.ordinal) as cuda:
            cuda.cuCtxSynchronize()
            cuda.cuMemcpyDtoH_v2(address_of(array), source.address, array.nbytes)
    return array


def upload(array: Array, ordinal: int) -> Tensor:
    source = packed(array)
    tensor = empty_on(ordinal, source.dtype, source.shape)
    if source.size:
        with gpu_at(ordinal) as cuda:
            cuda.cuMemcpyHtoD_v2(tensor.address, address_of(source), source.nbytes)
            cuda.cuCtxSynchronize()
    return tensor
