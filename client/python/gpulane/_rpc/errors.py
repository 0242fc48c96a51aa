"""The exceptions, and the one place where gRPC's statuses become them."""

from typing import Any, NoReturn

import grpc

DAEMON_TOO_OLD = "daemon-too-old"
# The daemon lacks what was asked for, lies behind a proxy that bars it, or is out of reach.
DENIALS = "UNIMPLEMENTED", "PERMISSION_DENIED", "FAILED_PRECONDITION"
# The reasons for a refusal that the caller's own regions on the device may have caused.
NO_ROOM = "store-full", "job-too-large"

EXCHANGE_EXPIRED = "exchange-expired"


class Error(Exception):
    """A call failed. A status that has no subclass of its own is raised as this.

    Attributes:
        code: The name of the gRPC status, such as "INVALID_ARGUMENT".
        reason: A code for why it failed, such as "queue-full" or "store-full", or None. Programs
            should read this and not the message, whose wording may change.
        request_id: Names the call in the daemon's log, if it got there.
    """

    code: str = "UNKNOWN"
    reason: str | None = None
    request_id: str | None = None


class InvalidArgumentError(Error, ValueError):
    """The request is wrong. Do not retry."""

    code = "INVALID_ARGUMENT"


class OutOfRangeError(Error, IndexError):
    """An index in the data is outside its array."""

    code = "OUT_OF_RANGE"


class NotFoundError(Error, LookupError):
    """A stored array is deleted, has expired, was lost with its daemon, or is another caller's."""

    code = "NOT_FOUND"


class ResourceExhaustedError(Error):
    """The call can never fit, or is over a quota. Do not retry."""

    code = "RESOURCE_EXHAUSTED"


class UnavailableError(Error, ConnectionError):
    """No daemon answers or can take the call, though the client has tried for `retry_for`."""

    code = "UNAVAILABLE"


class DeadlineExceededError(Error, TimeoutError):
    """The timeout passed, the call ran too long, or the caller kept the daemon waiting."""

    code = "DEADLINE_EXCEEDED"


class AbortedError(Error):
    """An operator cancelled the call, or this caller did with `Client.cancel`. Do not retry."""

    code = "ABORTED"


class UnauthenticatedError(Error):
    """The daemon needs a token or a certificate, and got no good one."""

    code = "UNAUTHENTICATED"


class PermissionDeniedError(Error):
    """The daemon, or a proxy before it, does not let this caller do that."""

    code = "PERMISSION_DENIED"


class FailedPreconditionError(Error):
    """The call cannot work with this daemon or this client as they are.

    TLS fails, no memory can be shared, a proxy cannot keep to one daemon, or the client is closed.
    Or the daemon is too old for the request, and the reason is then "daemon-too-old".
    """

    code = "FAILED_PRECONDITION"


class NoExchangeError(Exception):
    """A call has not begun, because it cannot go by an exchange. It never reaches the caller."""

    def __init__(self, error: Error) -> None:
        super().__init__(error)
        # For a call that may take no other transport.
        self.error = error


_CODES = {code.value[0]: code.name for code in grpc.StatusCode}
_BY_CODE = {kind.code: kind for kind in (Error, *Error.__subclasses__())}

# Tracebacks and pickles then have the names that callers know.
for _kind in _BY_CODE.values():
    _kind.__module__ = "gpulane"


def error_for(code: str, message: str, reason: str | None = None) -> Error:
    error = _BY_CODE.get(code, Error)(message)
    error.code, error.reason = code, reason
    return error


def from_grpc(failure: grpc.RpcError) -> Error:
    code = failure.code().name
    words = failure.details() or code
    trailers = dict(failure.trailing_metadata() or ())
    # A proxy whose daemon dies in mid-call can only reset the stream, or answer in plain HTTP. gRPC
    # tells of both only in words.
    broken = {"INTERNAL": "RST_STREAM", "UNKNOWN": "status: 500"}
    if code in broken and broken[code] in words and "gpulane-request-id" not in trailers:
        return UnavailableError(f"the proxy lost its daemon: {words}")
    error = error_for(code, words, trailers.get("gpulane-reason"))
    error.request_id = trailers.get("gpulane-request-id")
    return error


def from_failure(failure: Any) -> Error:
    """That of a call in an exchange."""
    code = _CODES.get(failure.code, "UNKNOWN")
    error = error_for(code, failure.message or code, failure.reason or None)
    error.request_id = failure.request_id or None
    return error


def exchange_ended(failure: Error | None) -> Exception:
    """What a call raises that its exchange has left unanswered, by ending so or with OK."""
    if failure is None:
        return error_for("UNAVAILABLE", "the exchange has ended", EXCHANGE_EXPIRED)
    error = error_for(failure.code, str(failure), failure.reason)
    error.request_id = failure.request_id
    # The daemon is older or has too many, or a proxy lets only some RPCs pass.
    refused = error.code in ("UNIMPLEMENTED", "PERMISSION_DENIED") or error.reason == "queue-full"
    return NoExchangeError(error) if refused else error


def raise_alone(error: Error) -> NoReturn:
    """Dask pickles an exception with its context, and gRPC's own cannot be pickled."""
    try:
        raise error from None
    finally:
        error.__context__ = None
        # Or its traceback would make a cycle.
        del error


def cancelled() -> Error:
    return error_for("CANCELLED", "the call was cancelled")


def too_large(words: str) -> Error:
    return error_for("RESOURCE_EXHAUSTED", words, "message-too-large")


def malformed() -> Error:
    return error_for("DATA_LOSS", "the daemon's reply is malformed")
