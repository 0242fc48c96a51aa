"""Compares a function with SciPy's, on each kind of operand."""

import importlib

import numpy as np

import gpulane
import gpulane.array as xp


class Operand:
    """Marks an argument that is data, and so is given in each kind."""

    def __init__(self, array):
        self.array = array


def scipy_of(function):
    package = importlib.import_module("scipy." + function.__module__.split(".")[1])
    return getattr(package, function.__name__)


def results(function, kind, arguments, keywords):
    def given(each):
        return kind(each.array) if isinstance(each, Operand) else each

    found = function(*map(given, arguments), **{k: given(v) for k, v in keywords.items()})
    return found if isinstance(found, tuple) else (found,)


def assert_close(actual, expected, context="", off_by=0):
    """Floats to the precision of their type, and integers but for `off_by`."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), context
    if expected.dtype.kind in "fc":
        precision = 1e-10 if np.finfo(expected.dtype).bits == 64 else 3e-5
        off_by = precision * np.abs(expected[np.isfinite(expected)]).max(initial=1e-3)
    elif not off_by:
        return np.testing.assert_array_equal(actual, expected, err_msg=str(context))
    return np.testing.assert_allclose(actual, expected, 0, off_by, err_msg=str(context))


def check(gpu, function, *arguments, off_by=0, **keywords):
    """NumPy's arrays, Arrays and chains all give SciPy's results, each in their own kind."""
    context = function.__name__, [getattr(each, "array", each) for each in arguments], keywords
    expected = results(scipy_of(function), np.asarray, arguments, keywords)
    # Frequencies and times come first, and are always NumPy's.
    tables = len(expected) - 1 if "zi" not in keywords else 0
    kinds = {np.ndarray: np.asarray, xp.Array: xp.asarray, gpulane.Chain: described}
    for result_type, kind in kinds.items():
        found = results(function, kind, arguments, keywords)
        for i, (actual, wanted) in enumerate(zip(found, expected, strict=True)):
            assert isinstance(actual, np.ndarray if i < tables else result_type), context
            # A chain's are what the next function would go by.
            assert (actual.dtype, actual.shape) == (wanted.dtype, wanted.shape), context
            elements = gpu.run(actual) if isinstance(actual, gpulane.Chain) else np.asarray(actual)
            assert_close(elements, wanted, context, off_by)


def described(array):
    """A chain whose type and shape only the daemon can tell."""
    return gpulane.chain(array).copy()
