"""The reference for Reduce."""

import numpy as np

from tests.harness.data import assert_same, random_array, sprinkle

OPS = ["sum", "prod", "min", "max", "mean", "var", "std", "argmin", "argmax", "count_nonzero"]


def numpys(x, op, axis=None, keep_dims=False, skip_nan=False, precision=np.float64, **more):
    """With floats widened, and rounded once at the end."""
    is_float = x.dtype.kind == "f"
    wide = x.astype(precision) if is_float else x
    if op == "count_nonzero":
        wide = np.where(np.isnan(wide), 0, wide) if skip_nan else wide
    elif skip_nan and is_float:
        op = "nan" + op
    result = np.asarray(getattr(np, op)(wide, axis=axis, keepdims=keep_dims, **more))
    return result.astype(x.dtype) if is_float and result.dtype.kind == "f" else result


def assert_reduced(actual, x, op, **how):
    expected = numpys(x, op, **how)
    context = str((x.dtype, x.shape, op, how))
    if expected.dtype.kind != "f" or op in ["min", "max"]:
        assert_same(actual, expected, context)
        return
    # The order of summation differs from NumPy's, by up to 1e-13 of the sum of magnitudes. Those
    # two doubles may then round to neighbouring float32 values.
    magnitudes = np.abs(np.nan_to_num(x.astype(np.float64), posinf=0, neginf=0))
    slack = numpys(magnitudes, op, how.get("axis")).max(initial=0) if op in ["sum", "mean"] else 0
    if op in ["var", "std"]:
        # NumPy rounds the mean, and so finds a spread among equal numbers. 0 is right too.
        exact = numpys(x.astype(np.float64), op, precision=np.longdouble, **how)
        expected[(exact == 0) & (actual == 0)] = 0
    rtol = max(np.finfo(expected.dtype).eps, 1e-12)
    np.testing.assert_allclose(
        actual, expected, rtol, 1e-13 * np.nan_to_num(slack), err_msg=context, strict=True
    )


def data_for(rng, op, dtype, shape):
    x = random_array(rng, dtype, shape)
    if op != "prod":
        return sprinkle(rng, x, [0, *random_array(rng, dtype, 2)], 0.3)
    # Products that neither vanish nor overflow.
    return (1 + x / 100).astype(dtype) if x.dtype.kind == "f" else x | x.dtype.type(1)
