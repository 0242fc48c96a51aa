"""The choices that any call can make, and the sizes at which "auto" changes transport."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal, TypeAlias, TypedDict, get_args

import numpy as np

from gpulane._rpc.arrays import MIB, Array
from gpulane._rpc.errors import InvalidArgumentError

UsedTransport: TypeAlias = Literal["unary", "stream", "shared", "parallel", "flow"]
Transport: TypeAlias = Literal["auto", UsedTransport]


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

    out: Array | None


@dataclass(frozen=True, kw_only=True)
class Options:
    device: int | None = None
    timeout: float | None = None
    transport: Transport = "auto"
    timeline: bool = False
    out: Array | None = None
    # If set, the outputs are stored, for this long after their last use. 0 is the daemon's longest.
    expiry: float | None = None

    @staticmethod
    def parse(given: Mapping[str, Any], *, allow_out: bool) -> "Options":
        allowed = (ResultOptions if allow_out else CallOptions).__optional_keys__
        for name in given.keys() - allowed:
            known = ", ".join(each.name for each in fields(Options) if each.name in allowed)
            raise TypeError(f"unexpected keyword argument {name!r}; the options here are {known}")
        return Options(**given)

    def __post_init__(self) -> None:
        if self.transport not in get_args(Transport):
            known = ", ".join(get_args(Transport))
            raise InvalidArgumentError(
                f"transport is {self.transport!r} but must be one of {known}"
            )
        if self.out is None:
            return
        if not isinstance(self.out, np.ndarray) or isinstance(self.out, np.ma.MaskedArray):
            raise TypeError(f"out is a {type(self.out).__name__} but must be a NumPy array")
        if not (self.out.flags.c_contiguous and self.out.flags.writeable):
            raise InvalidArgumentError("out must be writable, and contiguous in C order")
