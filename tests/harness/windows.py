"""What the tests of filters and spectra share."""

import numpy as np

from tests.harness.convolve_step import PADS
from tests.harness.data import assert_same, assert_same_bits, pick, widened
from tests.harness.elementwise import float_for
from tests.harness.service import pack

NOT_FINITE = [np.nan, np.inf, -np.inf]


def enums(**values):
    """Enum fields by the short names of their values. None leaves one unset."""
    return {field: value and f"{field}_{value}".upper() for field, value in values.items()}


def packed(array):
    return None if array is None else pack(np.asarray(array))


def in_floats(*arrays):
    """The type that their division would have."""
    dtype = np.result_type(*map(widened, arrays))
    return dtype if dtype.kind == "c" else float_for(dtype)


def in_double(x):
    return x.astype(np.complex128 if x.dtype.kind == "c" else np.float64)


def extended(x, widths, boundary, constant=0):
    """`widths` has, for some axes, how much to add before and after."""
    pads = [(0, 0)] * x.ndim
    for axis, width in widths.items():
        pads[axis] = width
    if boundary == "zero" or x.size == 0:
        return np.pad(x, pads, constant_values=constant)
    return np.pad(x, pads, PADS[boundary])


def random_layout(rng, count, longest):
    """A shape of up to five axes, and `count` of them in any order. The others are short."""
    shape = [pick(rng, [1, 2, 3, 5]) for _ in range(rng.integers(count, 6))]
    axes = [int(axis) - pick(rng, [0, len(shape)]) for axis in rng.permutation(len(shape))[:count]]
    for axis in axes:
        shape[axis] = int(rng.integers(1, longest + 1))
    return shape, axes


def random_boundary(rng, boundaries=tuple(PADS)):
    boundary = pick(rng, boundaries)
    return {"boundary": boundary, "constant": pick(rng, [0, 1]) * (boundary == "zero")}


def random_origins(rng, sizes, mirrored=False):
    """Any that keep each window on its own position. A convolution's are `mirrored`."""
    origins = [int(rng.integers(-(size // 2), size - size // 2)) for size in sizes]
    return [-each for each in origins] if mirrored else origins


def greatest_finite(x):
    magnitudes = np.abs(in_double(x))
    return magnitudes[np.isfinite(magnitudes)].max(initial=0)


def assert_sums_close(actual, expected, x, weights, constant=0, context=""):
    """Each output is within what rounding can do to a sum of its products.

    Which part of a complex product is NaN and which infinite depends on how it is computed.
    """
    assert actual.shape == expected.shape, context
    if actual.dtype.kind == "i":
        assert_same(actual, expected, context)
        return
    if actual.dtype.kind == "c":
        actual, expected = (np.where(np.isfinite(z), z, np.nan) for z in [actual, expected])
    weight = np.abs(np.nan_to_num(in_double(weights), posinf=0, neginf=0)).sum()
    bound = 8 * float(np.finfo(actual.dtype).eps) * weight * max(greatest_finite(x), abs(constant))
    np.testing.assert_allclose(actual, expected, rtol=0, atol=bound, err_msg=str(context))


def assert_norm_close(actual, expected, bounds, context="", scale=None):
    """`bounds` has the relative L2 error for 32 bits and for 64. It is relative to `scale`."""
    assert actual.shape == expected.shape, context
    bound = bounds[np.finfo(actual.dtype).bits]
    error = np.linalg.norm(actual - expected)
    norm = np.linalg.norm(expected if scale is None else scale)
    assert error <= bound * norm, (error / norm, context)


def run_in_pieces(service, x, step):
    """Gives the result, whose bits are the same for any chunks."""
    whole = service.apply(x, **step)
    for chunk in [300_001, 2 << 20]:
        assert_same_bits(service.run_stream({"x": x}, step, chunk=chunk).result, whole, chunk)
    return whole


def run_repeatedly(service, x, step):
    """Gives the result, whose bits are the same each time."""
    first = service.apply(x, **step)
    for run in [service.run, service.run_stream]:
        assert_same_bits(run({"x": x}, step).result, first)
    return first


def run_after_filter(service, rng, x, step, axis=0, spare=37):
    """Gives the step `x`, picked on the device out of an array that is longer along `axis`."""
    chosen = rng.permutation(x.shape[axis] + spare) >= spare
    longer = np.full((chosen.size, *np.delete(x.shape, axis)), 99, x.dtype)
    longer[chosen] = np.moveaxis(x, axis, 0)
    find = {"filter": {"condition": {"ref": "chosen"}, "indices": True}, "outputs": ["true", "at"]}
    take = {"gather": {"indices": {"ref": "at"}, "axis": axis}, "input": "x"}
    return service.run(
        {"chosen": chosen, "x": np.moveaxis(longer, 0, axis)}, find, take, step
    ).result
