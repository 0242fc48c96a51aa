"""SciPy itself, for designs and windows, and warnings in its manner."""

import contextlib
import importlib
import inspect
import warnings
from collections.abc import Iterator
from contextvars import ContextVar
from types import ModuleType

_RAISING = ContextVar("raising", default=False)


def scipy_module(name: str) -> ModuleType:
    try:
        return importlib.import_module(f"scipy.{name}")
    except ImportError as error:
        raise ImportError(
            "this call takes its filter or window from SciPy; run pip install 'gpulane[scipy]'",
            name="scipy",
        ) from error


def lacking(module: str, name: str) -> AttributeError:
    """For whoever changed an import, and still calls one of SciPy's other functions."""
    return AttributeError(
        f"module 'gpulane.{module}' has no attribute {name!r}; it has only the functions that a "
        f"daemon computes, so take the others from scipy.{module}"
    )


def warn(message: str) -> None:
    """The warning names the line that called gpulane, however deep it arises."""
    if _RAISING.get():
        raise UserWarning(message)
    level, frame = 1, inspect.currentframe()
    while frame is not None and frame.f_globals.get("__name__", "").startswith("gpulane."):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, stacklevel=level)


@contextlib.contextmanager
def warnings_raised() -> Iterator[None]:
    """Has `warn` raise in this thread. The filters of `warnings` would hold for all threads."""
    token = _RAISING.set(True)
    try:
        yield
    finally:
        _RAISING.reset(token)
