"""The reference for convolution: widen, pad, then SciPy."""

import numpy as np
import scipy.signal

from tests.harness.calls import refused
from tests.harness.convolve_step import PADS, step
from tests.harness.data import pick, random_array

MODES = ["same", "full", "valid", "causal"]
# What `auto` may take for a mask of middling size. On the CPU that depends on the number of cores.
TUNED = {"cpu": {"direct", "fft"}, "cuda": {"register"}}


def reference(x, mask, mode="same", boundary="zero", correlate=False, axes=None, channel_axis=None):
    if channel_axis is not None:
        channels = [
            reference(np.take(x, [c], channel_axis), mask[..., c], mode, boundary, correlate, axes)
            for c in range(mask.shape[-1])
        ]
        return np.concatenate(channels, channel_axis)

    axes = [axis % x.ndim for axis in axes or range(-mask.ndim, 0)]
    wide = np.float64 if "f" in x.dtype.kind + mask.dtype.kind else np.int64
    pads, shape = [(0, 0)] * x.ndim, [1] * x.ndim
    for axis, taps in zip(axes, mask.shape, strict=True):
        after = {"same": (taps - 1) // 2, "full": taps - 1}.get(mode, 0)
        before = {"same": taps - 1 - after, "valid": 0}.get(mode, taps - 1)
        pads[axis], shape[axis] = (before, after), taps
    padded = np.pad(x.astype(wide), pads, PADS[boundary])
    weights = (np.flip(mask) if correlate else mask).astype(wide)
    weights = weights.transpose(np.argsort(axes)).reshape(shape)
    # SciPy's direct method is slow. Its FFT is exact enough for a float32 result of finite data.
    quick = x.dtype == mask.dtype == np.float32 and padded.size * mask.size > 3e6
    if quick and np.isfinite(x).all() and np.isfinite(mask).all():
        return scipy.signal.fftconvolve(padded, weights, "valid", axes=axes)
    return scipy.signal.convolve(padded, weights, "valid", method="direct")


def serves(algorithm, x, mask, axes=None, channel_axis=None, **_):
    """What docs/operations.md promises of a named algorithm."""
    taps = mask.shape[: mask.ndim - (channel_axis is not None)]
    in_floats = "f" in x.dtype.kind + mask.dtype.kind
    if algorithm != "register":
        return {"texture": len(taps) == 2, "fft": in_floats}.get(algorithm, True)
    exact = x.itemsize <= 2 and np.abs(mask.astype(float)).sum() * 256**x.itemsize <= 2**24
    if channel_axis is not None and mask.shape[-1] > 1:
        after = x.shape[max(axes) + 1 :]
        if channel_axis < max(axes) or np.prod(after) != mask.shape[-1] or mask.shape[-1] > 32:
            return False
    return (in_floats or exact) and max(taps) <= [255, 15][len(taps) - 1]


def assert_close(actual, expected, x, mask, context=""):
    """Each output is within what rounding can do to a sum of its products.

    That is far less than one wrong or missing tap does, so unlike a norm it misses no output.
    """
    assert actual.shape == expected.shape, context
    if actual.dtype.kind != "f":
        np.testing.assert_array_equal(actual, expected, err_msg=str(context))
        return

    def finite(array):
        return np.abs(np.nan_to_num(array.astype(np.float64), posinf=0, neginf=0))

    bound = 8 * np.finfo(actual.dtype).eps * finite(mask).sum() * finite(x).max(initial=0)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=bound, err_msg=str(context))


def check(service, algorithm, x, mask, **how):
    """The algorithm gives SciPy's answer if the manual says that it can, or else refuses."""
    inputs, asked = {"x": x, "mask": mask}, step(algorithm=algorithm, **how)
    if not serves(algorithm, x, mask, **how):
        with refused(f"algorithm {algorithm}"):
            service.run(inputs, asked)
        return None
    reply = service.run(inputs, asked)
    assert_close(reply.result, reference(x, mask, **how), x, mask, (x.shape, mask.shape, how))
    assert algorithm in ["auto", reply.algorithm]
    return reply


def random_how(rng, x, mask, axes):
    fits = all(x.shape[axis] >= taps for axis, taps in zip(axes, mask.shape, strict=False))
    return {
        "mode": pick(rng, [mode for mode in MODES if fits or mode != "valid"]),
        "boundary": pick(rng, list(PADS)),
        "correlate": bool(rng.integers(2)),
        "axes": [int(axis) for axis in axes],
    }


def floats(rng, *shape):
    return random_array(rng, "float32", shape)
