"""gpulane.array.fft, and numpy.fft's functions on its arrays, against NumPy."""

import importlib

import numpy as np
import pytest

import gpulane
import gpulane.array as xp

pytestmark = pytest.mark.usefixtures("default_gpu")

NORMS = ["backward", "ortho", "forward"]
OF_REAL_SIGNALS = {"rfft", "ihfft", "rfftn", "rfft2"}


def data_for(name, rng, precision="float64", shape=(4, 7, 6)):
    real, imaginary = rng.standard_normal((2, *shape), precision)
    return real if name in OF_REAL_SIGNALS else real + 1j * imaginary


def assert_like(ours, theirs):
    assert isinstance(ours, xp.Array)
    assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
    bound = 32 * np.finfo(theirs.dtype).eps * np.linalg.norm(theirs)
    assert np.linalg.norm(np.asarray(ours) - theirs) <= bound


def test_it_is_a_module_of_the_namespace_with_the_names_of_the_standard():
    assert importlib.import_module("gpulane.array.fft") is xp.ones(1).__array_namespace__().fft
    lacking = {"fft2", "ifft2", "rfft2", "irfft2"}
    assert set(xp.fft.__all__) == set(np.fft.__all__) - lacking


@pytest.mark.parametrize("precision", ["float32", "float64"])
@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"])
def test_along_one_axis(name, precision, rng):
    x = data_for(name, rng, precision)
    cases = [{}, {"axis": 1}, {"n": 1}, {"n": 3, "axis": -3}]
    for arguments in cases + [{"n": np.int64(11), "norm": norm} for norm in NORMS]:
        expected = getattr(np.fft, name)(x, **arguments)
        assert_like(getattr(xp.fft, name)(xp.asarray(x), **arguments), expected)


@pytest.mark.parametrize("precision", ["float32", "float64"])
@pytest.mark.parametrize("name", ["fftn", "ifftn", "rfftn", "irfftn"])
def test_over_several_axes(name, precision, rng):
    x = data_for(name, rng, precision)
    cases = [{}, {"axes": [1]}, {"axes": (2, 0)}, {"s": (-1, 5), "axes": (0, 1)}]
    for arguments in cases + [{"s": [3, 9], "axes": [-1, 1], "norm": norm} for norm in NORMS]:
        expected = getattr(np.fft, name)(x, **arguments)
        assert_like(getattr(xp.fft, name)(xp.asarray(x), **arguments), expected)
    assert_like(getattr(xp.fft, name)(x, s=(5, 4)), getattr(np.fft, name)(x, (5, 4), (1, 2)))


def test_a_length_of_minus_one_uses_every_frequency(rng):
    x = data_for("irfftn", rng)
    assert_like(xp.fft.irfftn(x, s=(-1, -1), axes=(0, 2)), np.fft.irfftn(x, axes=(0, 2)))


def test_no_axes_change_nothing(rng):
    x = data_for("fftn", rng)
    assert_like(xp.fft.fftn(x, axes=()), x)
    assert_like(xp.fft.ifftn(x[0, 0, 0]), x[0, 0, 0])
    assert_like(xp.fft.fftshift(x[0, 0, 0]), x[0, 0, 0])


@pytest.mark.parametrize("name", ["fft", "ifft", "irfft", "hfft"])
def test_integers_are_taken_as_floats(name):
    x = np.array([3, 1, 4, 1, 5])
    assert_like(getattr(xp.fft, name)(x), getattr(np.fft, name)(x))


def test_a_length_that_depends_on_the_data(rng):
    x = rng.standard_normal(50)
    array = xp.asarray(x)
    assert_like(xp.fft.rfft(array[array > 0]), np.fft.rfft(x[x > 0]))
    assert_like(xp.fft.fftshift(array[array > 0]), np.fft.fftshift(x[x > 0]))


@pytest.mark.parametrize("name", ["fftfreq", "rfftfreq"])
def test_frequencies(name, daemon):
    ours, theirs = getattr(xp.fft, name), getattr(np.fft, name)
    for n in [1, 2, 7, 8]:
        assert_like(ours(n), theirs(n))
        assert_like(ours(n, d=0.3, dtype=xp.float32), theirs(n, 0.3).astype(np.float32))
    with gpulane.connect(daemon.address) as other:
        assert ours(4, device=other).device is other


@pytest.mark.parametrize("name", ["fftshift", "ifftshift"])
@pytest.mark.parametrize("axes", [None, 1, (-2, 0), [2]])
def test_shifts(name, axes, rng):
    x = data_for(name, rng)
    assert_like(getattr(xp.fft, name)(xp.asarray(x), axes=axes), getattr(np.fft, name)(x, axes))


@pytest.mark.parametrize("name", [name for name in np.fft.__all__ if "freq" not in name])
def test_numpys_functions_stay_on_the_device(name, rng):
    x, function = data_for(name, rng), getattr(np.fft, name)
    assert_like(function(xp.asarray(x)), function(x))
    by_position = (1,) if "shift" in name else (5, 1, "ortho")
    if name[-1] in "2n":
        by_position = (5, 3), (0, 1), "forward"
    assert_like(function(xp.asarray(x), *by_position), function(x, *by_position))


def test_a_filter_by_spectra_is_one_call(default_gpu, rng):
    x = rng.standard_normal(1000)
    spectrum = xp.fft.rfft(xp.asarray(x))
    smooth = xp.fft.irfft(spectrum * (xp.fft.rfftfreq(1000) < 0.1))
    assert_like(smooth, np.fft.irfft(np.fft.rfft(x) * (np.fft.rfftfreq(1000) < 0.1)))
    assert [step.operation for step in default_gpu.last_report.steps].count("fft") == 2


@pytest.mark.parametrize(
    ("kind", "words", "attempt"),
    [
        (ValueError, "length", lambda x: xp.fft.fft(x, n=0)),
        (ValueError, "at least one element along axis 1", lambda x: xp.fft.irfft(x[:, :1])),
        (TypeError, "integer", lambda x: xp.fft.fft(x, n=2.0)),
        (IndexError, "axis is 2", lambda x: xp.fft.fft(x, axis=2)),
        (IndexError, "0 axes", lambda x: xp.fft.fft(x[0, 0])),
        (ValueError, "twice", lambda x: xp.fft.fftn(x, axes=(0, -2))),
        (ValueError, "s has 1 lengths but there are 2", lambda x: np.fft.fft2(x, [3])),
        (ValueError, "at least one axis", lambda x: xp.fft.rfftn(x, axes=())),
        (ValueError, "complex", lambda x: xp.fft.rfft(x * 1j)),
        (ValueError, "norm is 'unit'", lambda x: xp.fft.hfft(x, norm="unit")),
        (ValueError, "0 samples", lambda x: xp.fft.fftfreq(0)),
        (ValueError, "0 apart", lambda x: xp.fft.rfftfreq(4, d=0)),
        (ValueError, "real floating", lambda x: xp.fft.fftfreq(4, dtype=xp.int32)),
        (TypeError, "integer", lambda x: xp.fft.fftfreq(4.0)),
    ],
)
def test_a_mistake_is_raised_at_its_line(kind, words, attempt):
    with pytest.raises(kind, match=words):
        attempt(xp.ones((3, 4)))
