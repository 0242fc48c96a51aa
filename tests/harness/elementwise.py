"""The reference for Transform: NumPy, with the differences that docs/operations.md lists."""

import numpy as np

from tests.harness.service import pack

ARITHMETIC = ["add", "subtract", "multiply", "divide", "minimum", "maximum"]
COMPARISONS = ["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"]
UNARY = ["abs", "negate", "square", "sqrt", "exp", "log"]
IN_FLOATS = ["divide", "sqrt", "exp", "log"]


class RefusedError(Exception):
    """gpulane should refuse these operands."""


def operand(value):
    """A name, a Python number, which is weak, or an array."""
    if isinstance(value, str):
        return {"ref": value}
    if isinstance(value, int):
        return {"integers": [str(value)]}
    if isinstance(value, float):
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


def cast(x, dtype):
    dtype = np.dtype(dtype)
    if x.dtype.kind != "f" or dtype.kind in "fb":
        with np.errstate(over="ignore"):
            return x.astype(dtype)
    limits = np.iinfo(dtype)
    whole = np.rint(np.nan_to_num(x).astype(np.longdouble))
    return np.asarray(np.clip(whole, limits.min, limits.max)).astype(dtype)


def reference(function, *operands):
    condition, operands = (operands[:1], operands[1:]) if function == "where" else ((), operands)
    dtype = compute_type(function, operands)
    numpys = getattr(np, {"negate": "negative"}.get(function, function))
    try:
        with np.errstate(all="ignore"):
            # NumPy compares exactly with an integer that does not fit.
            exact = function in COMPARISONS and dtype.kind != "f"
            converted = [each if exact else np.array(each, dtype) for each in operands]
            return np.asarray(numpys(*condition, *converted))
    except TypeError:
        raise RefusedError("bool") from None
    except OverflowError:
        raise RefusedError("does not fit") from None
