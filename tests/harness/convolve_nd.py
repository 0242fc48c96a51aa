"""Convolution over any axes, with origins and constants, and its reference from the definition."""

import numpy as np

from tests.harness.data import widened
from tests.harness.windows import assert_sums_close, enums, extended, in_double, packed

# Those of three axes or more, of complex masks, of constants and of skipped zeros.
ALGORITHMS = {"cpu": ["direct", "fft"], "cuda": ["basic", "tiled", "register", "fft"]}


def step(mask=None, factors=(), mode=None, boundary=None, **fields):
    arrays = {"mask": packed(mask), "factors": [packed(each) for each in factors]}
    return {"convolve": arrays | enums(mode=mode, boundary=boundary) | fields}


def result_type(x, mask):
    dtype = np.result_type(widened(x), widened(mask))
    return dtype if dtype.kind in "fc" else np.dtype(np.int64)


def margins(taps, mode, shift):
    after = {"same": (taps - 1) // 2 + shift, "full": taps - 1}.get(mode, 0)
    return {"same": taps - 1 - after, "valid": 0}.get(mode, taps - 1), after


def reference(x, mask, axes=None, channel_axis=None, **how):
    if channel_axis is None:
        return sum_of_products(x, mask, axes or range(-mask.ndim, 0), **how)
    channels = np.split(x, mask.shape[-1], channel_axis)
    results = [sum_of_products(each, mask[..., c], axes, **how) for c, each in enumerate(channels)]
    return np.concatenate(results, channel_axis)


def sum_of_products(
    x,
    mask,
    axes,
    mode="same",
    boundary="zero",
    correlate=False,
    origins=(0,),
    constant=0,
    skip_zeros=False,
):
    exact = result_type(x, mask).kind == "i"
    x, mask = (each.astype(np.int64) if exact else in_double(each) for each in [x, mask])
    shifts = np.broadcast_to(origins, mask.ndim) * (-1 if correlate else 1)
    widths = {axis: margins(mask.shape[i], mode, shifts[i]) for i, axis in enumerate(axes)}
    padded = extended(x, widths, boundary, constant)
    windows = np.lib.stride_tricks.sliding_window_view(padded, mask.shape, tuple(axes))
    total = np.zeros(windows.shape[: x.ndim], np.result_type(x, mask))
    with np.errstate(invalid="ignore"):
        for at, weight in np.ndenumerate(mask.conj() if correlate else np.flip(mask)):
            if weight != 0 or not skip_zeros:
                total += weight * windows[..., *at]
    return total


def assert_right(actual, x, mask, algorithm="auto", expected=None, **how):
    expected = reference(x, mask, **how) if expected is None else expected
    context = algorithm, x.dtype, x.shape, mask.dtype, mask.shape, how
    assert actual.dtype == result_type(x, mask), context
    assert_sums_close(actual, expected, x, mask, how.get("constant", 0), context)


def serves(algorithm, x, mask, axes=None, channel_axis=None, skip_zeros=False, **_):
    """Whether a named algorithm has to take the request."""
    dtype = result_type(x, mask)
    if channel_axis is not None:
        return algorithm in ["auto", "direct", "basic"]
    if algorithm == "register":
        last_three = [axis % x.ndim for axis in axes or [-3, -2, -1]] == list(range(x.ndim))[-3:]
        fits = mask.ndim == 3 and mask.shape[1] <= 9 and {mask.shape[0], mask.shape[2]} <= {3, 5, 7}
        return dtype == np.float32 and last_three and fits and not skip_zeros
    return algorithm != "fft" or dtype.kind != "i"


def check(service, algorithms, x, mask, **how):
    """Runs `auto`, and each of the named algorithms that serves."""
    expected = reference(x, mask, **how)
    for name in ["auto", *algorithms]:
        if serves(name, x, mask, **how):
            actual = service.apply(x, **step(mask, algorithm=name, **how))
            assert_right(actual, x, mask, name, expected, **how)
