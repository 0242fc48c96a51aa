"""Has the host widen float16 inputs for a call in which the device cannot."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from gpulane._fleet.attempt import Deadline
from gpulane._rpc.errors import (
    DAEMON_TOO_OLD,
    Error,
    InvalidArgumentError,
    ResourceExhaustedError,
)
from gpulane._transport.request import Request

T = TypeVar("T")

# The device holds both the 16 bits and the 32, and needs a job to get from one to the other.
_LACKS_MEMORY = ("job-too-large", "store-full")


def run(request: Request, call: Callable[[Request], T]) -> T:
    """Makes the call, and if widening may be why it is refused, makes it again with float32."""
    if not request.plan.widened:
        return call(request)
    deadline = Deadline(request.options.timeout)
    try:
        return call(request)
    except Error as error:
        if not _host_may_help(error):
            raise
    options = replace(request.options, timeout=deadline.time_left())
    return call(replace(request, plan=request.plan.widened_on_host(), options=options))


def _host_may_help(error: Error) -> bool:
    if isinstance(error, ResourceExhaustedError):
        return error.reason in _LACKS_MEMORY
    # A proxy may give the call to an older daemon than the one that was asked, and to that one
    # float16 is an unknown type.
    return error.reason == DAEMON_TOO_OLD or isinstance(error, InvalidArgumentError)
