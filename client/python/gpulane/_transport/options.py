"""The choices that any call can make, and the sizes at which "auto" changes transport."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, TypedDict, TypeVar, cast, get_args

import numpy as np

from gpulane._gpu.tensor import Tensor, TensorLike
from gpulane._rpc.arrays import MIB, Array
from gpulane._rpc.errors import InvalidArgumentError

UsedTransport: TypeAlias = Literal[
    "local", "exchange", "unary", "stream", "shared", "parallel", "flow", "device"
]
Transport: TypeAlias = Literal["auto", UsedTransport]
_TRANSPORTS = get_args(Transport)
Method = TypeVar("Method", bound=Callable[..., Any])


# Up to one chunk, a stream has nothing to overlap.
MAX_UNARY_BYTES = MIB
# Past this, several ranges at once repay their further calls.
MAX_STREAM_BYTES = 16 * MIB


class CallOptions(TypedDict, total=False):
    """`Client.run` explains them."""

    device: int | None
    timeout: float | None
    transport: Transport
    timeline: bool


class ResultOptions(CallOptions, total=False):
    """Those of a call that returns one array."""

    out: Array | TensorLike | None


def takes(options: type) -> Callable[[Method], Method]:
    """Has a method refuse any keyword but its own parameters and the keys of this TypedDict."""

    def decorate(method: Method) -> Method:
        _, *parameters = inspect.signature(method).parameters.values()
        own = [p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
        known = [*own, *options.__annotations__]

        @functools.wraps(method)
        def checked(*arguments: Any, **keywords: Any) -> Any:
            for name in keywords and keywords.keys() - known:
                raise TypeError(
                    f"unexpected keyword argument {name!r}; "
                    f"{method.__name__} takes {', '.join(known)}"
                )
            return method(*arguments, **keywords)

        return cast("Method", checked)

    return decorate


@dataclass(slots=True, kw_only=True)
class Options:
    device: int | None = None
    timeout: float | None = None
    transport: Transport = "auto"
    timeline: bool = False
    out: Array | None = None
    # In place of that.
    out_tensor: Tensor | None = None
    # The results are to be on the GPU that this process numbers so, wherever the inputs are.
    ordinal: int | None = None
    # If set, the outputs are stored, for this long after their last use. 0 is the daemon's longest.
    expiry: float | None = None
    # So many of the first outputs come back all the same.
    fetched: int = 0
    # The size of all that comes back, if the caller knows it.
    result_bytes: int | None = None

    @property
    def asks_for_gpu(self) -> bool:
        return self.transport == "device" or self.out_tensor is not None or self.ordinal is not None

    def __post_init__(self) -> None:
        if self.transport not in _TRANSPORTS:
            known = ", ".join(_TRANSPORTS)
            raise InvalidArgumentError(
                f"transport is {self.transport!r} but must be one of {known}"
            )
        if self.out is None:
            return
        if not isinstance(self.out, np.ndarray) or isinstance(self.out, np.ma.MaskedArray):
            raise TypeError(
                f"out is a {type(self.out).__name__} but must be a NumPy array or a tensor on a GPU"
            )
        if not (self.out.flags.c_contiguous and self.out.flags.writeable):
            raise InvalidArgumentError("out must be writable, and contiguous in C order")
