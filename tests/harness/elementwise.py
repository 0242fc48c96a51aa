"""The reference for Transform: NumPy, with the differences that docs/operations.md lists."""

import numpy as np

from tests.harness.contract import OPERANDS
from tests.harness.data import assert_same
from tests.harness.service import pack

# How far from the true value a function may be that is not correctly rounded. CUDA promises 2 ulp
# for sinf, and 3 for atan2f.
ULPS = 4


def numpys(function, *operands):
    """NumPy's function of the same name."""
    if function == "reciprocal":
        return numpys("divide", 1, *operands)
    if function == "round" and operands[0].dtype == bool:
        return operands[0]
    with np.errstate(all="ignore"):
        return np.asarray(getattr(np, {"negate": "negative"}.get(function, function))(*operands))


def _kind_for_integers(function):
    return numpys(function, *np.ones((1 + len(OPERANDS[function]), 1), np.int64)).dtype.kind


# The contract names the functions and their operands, and NumPy tells what kind each is.
UNARY = [function for function, operands in OPERANDS.items() if not operands]
BINARY = [function for function, operands in OPERANDS.items() if len(operands) == 1]
LOGICAL = [function for function in OPERANDS if function.startswith("logical_")]
COMPARISONS = [f for f in BINARY if _kind_for_integers(f) == "b" and f not in LOGICAL]
IN_FLOATS = [function for function in OPERANDS if _kind_for_integers(function) == "f"]
# IEEE 754 has these correctly rounded.
ROUNDED = ["divide", "reciprocal", "sqrt", "copysign", "nextafter"]
APPROXIMATE = [function for function in [*IN_FLOATS, "pow"] if function not in ROUNDED]
EXACT = [function for function in OPERANDS if function not in APPROXIMATE]


class RefusedError(Exception):
    """gpulane should refuse these operands."""


def operand(value):
    """A name, a Python number, which is weak, or an array."""
    if isinstance(value, str):
        return {"ref": value}
    if isinstance(value, int):
        return {"integers": [str(value)]}
    if isinstance(value, float | complex):
        return pack(np.array(value)) | {"weak": True}
    return pack(value)


def transform(function, *operands, dtype=None, swap=False, **step):
    how = {"function": f"FUNCTION_{function.upper()}", "swap": swap}
    if dtype is not None:
        how["dtype"] = f"DTYPE_{np.dtype(dtype).name.upper()}"
    return {"transform": how | {"operands": [operand(each) for each in operands]}, **step}


def float_for(dtype):
    return dtype if dtype.kind == "f" else np.dtype("float32" if dtype.itemsize <= 2 else "float64")


def compute_type(function, operands):
    typed = [each.dtype for each in operands if isinstance(each, np.ndarray)]
    numbers = [each for each in operands if not isinstance(each, np.ndarray)]
    dtype = np.result_type(*typed or numbers)
    if typed and dtype.kind == "f" and all(each.kind != "f" for each in typed):
        raise RefusedError("uint64")
    if function in IN_FLOATS or dtype.kind == "f":
        return float_for(dtype)
    if any(isinstance(each, float) for each in numbers):
        return np.dtype("float64") if function in COMPARISONS else float_for(dtype)
    return np.result_type(dtype, *numbers)


def cast(x, dtype, rounding=np.rint):
    dtype = np.dtype(dtype)
    if x.dtype.kind != "f" or dtype.kind in "fb":
        with np.errstate(over="ignore"):
            return x.astype(dtype)
    limits = np.iinfo(dtype)
    whole = rounding(np.nan_to_num(x).astype(np.longdouble))
    return np.asarray(np.clip(whole, limits.min, limits.max)).astype(dtype)


def reference(function, *operands):
    if function in LOGICAL:
        return numpys(function, *(np.asarray(each) != 0 for each in operands))
    condition, operands = (operands[:1], operands[1:]) if function == "where" else ((), operands)
    dtype = compute_type(function, operands)
    try:
        with np.errstate(all="ignore"):
            # NumPy compares exactly with an integer that does not fit.
            exact = function in COMPARISONS and dtype.kind != "f"
            converted = [each if exact else np.array(each, dtype) for each in operands]
            return numpys(function, *condition, *converted)
    except TypeError:
        raise RefusedError("takes no floats" if dtype.kind == "f" else "bool") from None
    except ValueError:
        raise RefusedError("negative power") from None
    except OverflowError:
        raise RefusedError("does not fit") from None


def assert_computed(actual, function, *operands, context=""):
    """The same as the reference, or for an approximate function close to the true value."""
    expected = reference(function, *operands)
    if function not in APPROXIMATE or expected.dtype.kind != "f":
        assert_same(actual, expected, context)
        return
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), context
    with np.errstate(all="ignore"):
        wide = [np.array(each, actual.dtype).astype(np.longdouble) for each in operands]
        exact = numpys(function, *wide)
        if function == "pow":
            # In long doubles, the C library takes -inf to the power of -2^63 for inf.
            exact = np.where(np.isinf(wide[0]), expected, exact)
        rounded = exact.astype(actual.dtype)
        finite = np.isfinite(rounded)
        # Near 0, that function is the difference of two larger numbers.
        scale = np.maximum(abs(rounded), 1) if function == "logaddexp" else abs(rounded)
        # The largest float has no next one to measure by.
        ulp = np.spacing(np.minimum(scale, np.nextafter(np.finfo(scale.dtype).max, 0)))
        far = finite & ~(np.abs(actual - exact) <= ULPS * ulp)
    assert not far.any(), (context, actual[far], rounded[far])
    assert_same(actual[~finite], rounded[~finite], context)
    assert_same(np.signbit(actual[exact == 0]), np.signbit(exact[exact == 0]), context)
