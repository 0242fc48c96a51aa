"""Runs NumPy arrays through the GPUs of a gpulane daemon. Start with `connect` or `local`."""

from importlib import resources as _resources

from gpulane import reports
from gpulane._client import Client, connect, local, set_default
from gpulane._expr.chain import Chain, chain, concatenate, full, sequence, where
from gpulane._gpu.device_array import DeviceArray
from gpulane._rpc.errors import (
    AbortedError,
    DeadlineExceededError,
    Error,
    FailedPreconditionError,
    InvalidArgumentError,
    NotFoundError,
    OutOfRangeError,
    PermissionDeniedError,
    ResourceExhaustedError,
    UnauthenticatedError,
    UnavailableError,
)
from gpulane._stored import StoredArray

__version__ = _resources.files(__name__).joinpath("VERSION").read_text().strip()

__all__ = [
    "AbortedError",
    "Chain",
    "Client",
    "DeadlineExceededError",
    "DeviceArray",
    "Error",
    "FailedPreconditionError",
    "InvalidArgumentError",
    "NotFoundError",
    "OutOfRangeError",
    "PermissionDeniedError",
    "ResourceExhaustedError",
    "StoredArray",
    "UnauthenticatedError",
    "UnavailableError",
    "chain",
    "concatenate",
    "connect",
    "full",
    "local",
    "reports",
    "sequence",
    "set_default",
    "where",
]
