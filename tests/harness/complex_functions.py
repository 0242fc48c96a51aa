"""The reference for functions of complex numbers: long doubles, and the array API standard."""

import numpy as np

from tests.harness.contract import OPERANDS
from tests.harness.data import assert_same, widened
from tests.harness.dtypes import from_parts
from tests.harness.elementwise import LOGICAL, numpys

ULPS = 8

EXACT = ["add", "subtract", "negate", "negative", "positive", "conj", "real", "imag", "round"]
EXACT += ["equal", "not_equal", "isnan", "isinf", "isfinite", "where", *LOGICAL]
# The standard leaves open what these make of infinities, and of an overflow on the way.
ALGEBRAIC = ["multiply", "divide", "square", "reciprocal", "pow", "sign"]
# Each of these is defined as its hyperbolic kin of the argument times i.
CIRCULAR = ["sin", "cos", "tan", "asin", "atan"]
APPROXIMATE = [*ALGEBRAIC, *CIRCULAR, *(name + "h" for name in CIRCULAR), "acos", "acosh", "abs"]
APPROXIMATE += ["sqrt", "exp", "expm1", "log", "log1p", "log2", "log10"]
FUNCTIONS = EXACT + APPROXIMATE
REFUSED = [function for function in OPERANDS if function not in FUNCTIONS]


def common_type(operands):
    """NumPy's, except that a Python complex number leaves short integers in single precision."""
    typed = [widened(each).dtype for each in operands if isinstance(each, np.ndarray)]
    return np.result_type(*typed, np.complex64)


def _times_i(z):
    return from_parts(-z.imag, z.real)


def _true_value(function, z, *others):
    a, b = z.real, z.imag
    if function in CIRCULAR:
        w = _true_value(function + "h", _times_i(z))
        return w if function == "cos" else from_parts(w.imag, -w.real)
    # NumPy's own expm1 and log1p lose their digits near 0.
    if function == "expm1":
        near = from_parts(np.expm1(a) * np.cos(b) - 2 * np.sin(b / 2) ** 2, np.exp(a) * np.sin(b))
        return np.where((abs(a) < 1) & np.isfinite(b), near, np.exp(z) - 1)
    if function == "log1p":
        near = from_parts(np.log1p(2 * a + a * a + b * b) / 2, np.atan2(b, 1 + a))
        return np.where(abs(z) < 0.5, near, np.log(from_parts(1 + a, b)))
    if function in ["log2", "log10"]:
        w, scale = np.log(z), np.log(np.longdouble(function.removeprefix("log")))
        return from_parts(w.real / scale, w.imag / scale)
    if function == "sign":
        return np.select([np.isnan(z), z == 0], [complex(np.nan, np.nan), 0], z / abs(z))
    if function == "pow":
        return np.exp(others[0] * np.log(z))
    w = numpys(function, z, *others)
    # In these cases C libraries differ from the standard, or from each other.
    if function == "acosh":
        return np.where((a == 0) & np.isnan(b), from_parts(np.nan, np.pi / 2), w)
    if function == "tanh":
        w = np.where(np.isinf(a), from_parts(np.sign(a), np.copysign(0, b)), w)
        return np.where((a == 0) & ~np.isfinite(b), from_parts(a, np.nan), w)
    return w


def _open_signs(function, z):
    """Where the standard leaves open the sign of the result's real part, and of its other one."""
    if function in CIRCULAR:
        signs = _open_signs(function + "h", _times_i(z))
        return signs if function == "cos" else signs[::-1]
    a, b = z.real, z.imag
    no_angle = ~np.isfinite(b)
    return {
        "acos": (False, np.isnan(b)),
        "acosh": (False, np.isnan(b)),
        "asinh": (np.isnan(a), False),
        "atanh": (np.isnan(a), False),
        "cosh": (np.isinf(a) & np.isinf(b), no_angle | np.isnan(a)),
        "exp": (no_angle, no_angle),
        "expm1": ((z == 0) | (no_angle & (a > 0)), no_angle),
        "log1p": (z == 0, False),
        "sinh": (no_angle, False),
        "sqrt": (False, np.isnan(b)),
        "tanh": (False, no_angle),
    }.get(function, (False, False))


def _is_specified(function, operands, true, limits):
    if function not in ALGEBRAIC:
        return True
    finite = np.all([np.isfinite(each) for each in operands], 0)
    all_nan = np.all([np.isnan(each.real) & np.isnan(each.imag) for each in operands], 0)
    in_range = finite & (abs(true) < limits.max / 2)
    if function == "pow":
        # Past this, the bound allows a result of any angle.
        return in_range & (abs(operands[1] * np.log(operands[0])) * limits.eps < 0.01)
    return in_range | (np.isnan(operands[0]) if function == "sign" else all_nan)


def _errors(function, actual, operands):
    """The true values, and the errors in ulp. A wrong special value is infinitely far off."""
    limits = np.finfo(actual.dtype)
    true = _true_value(function, *operands)
    size = np.hypot(*(np.where(np.isfinite(part), part, 0) for part in [true.real, true.imag]))
    ulp = np.ldexp(np.longdouble(limits.eps), np.frexp(np.maximum(size, limits.tiny))[1] - 1)
    if function == "pow":
        ulp = ulp * (1 + abs(operands[1] * np.log(operands[0])))
    squares = 0
    for part, is_open in zip([np.real, np.imag], _open_signs(function, operands[0]), strict=True):
        found, wanted = (np.where(is_open, abs(part(each)), part(each)) for each in [actual, true])
        same = (found == wanted.astype(limits.dtype)) | (np.isnan(found) & np.isnan(wanted))
        # An error within the bound may take one of the very largest values to infinity.
        same |= found == (wanted * (1 + ULPS * limits.eps)).astype(limits.dtype)
        error = np.where(same & ~np.isfinite(found), 0, abs(found - wanted) / ulp)
        if function not in ALGEBRAIC:
            flipped = (found == 0) & (wanted == 0) & (np.signbit(found) != np.signbit(wanted))
            error = np.where(flipped, np.inf, error)
        squares = squares + np.where(np.isnan(error), np.inf, error) ** 2
    return true, np.where(_is_specified(function, operands, true, limits), np.sqrt(squares), 0)


def exact_result(function, *operands):
    if function in LOGICAL:
        return numpys(function, *(widened(np.asarray(each)) != 0 for each in operands))
    condition, operands = (operands[:1], operands[1:]) if function == "where" else ((), operands)
    converted = [np.asarray(widened(each), common_type(operands)) for each in operands]
    return numpys(function, *(widened(each) != 0 for each in condition), *converted)


def assert_computed(actual, function, *operands):
    """Exact with the signs of zeros, or for an approximate function close to the true value."""
    context = f"{function} of {[str(getattr(each, 'dtype', each)) for each in operands]}"
    if function in EXACT:
        expected = exact_result(function, *operands)
        assert_same(actual, expected, context)
        for part in [np.real, np.imag]:
            found, wanted = part(actual), part(expected)
            assert_same(found, wanted, context)
            assert_same(np.signbit(found[wanted == 0]), np.signbit(wanted[wanted == 0]), context)
        return
    dtype = common_type(operands)
    given = np.broadcast_arrays(*(np.asarray(widened(each), dtype) for each in operands))
    wanted_type = np.finfo(dtype).dtype if function == "abs" else dtype
    assert (actual.dtype, actual.shape) == (wanted_type, given[0].shape), context
    with np.errstate(all="ignore"):
        wide = [each.ravel().astype(np.clongdouble) for each in given]
        true, errors = _errors(function, actual.ravel(), wide)
        far = np.flatnonzero(errors > ULPS)
        worst = [
            f"{function}{tuple(each.flat[i].item() for each in given)} is {actual.flat[i].item()}, "
            f"not {true[i].astype(wanted_type).item()}: {errors[i]:.3g} ulp"
            for i in far[np.argsort(-errors[far], kind="stable")[:6]]
        ]
    assert not worst, "\n".join([f"{context}: {far.size} of {actual.size} are wrong", *worst])
