"""A call on Arrays takes the steps of an earlier one that is alike, and of no other."""

import weakref

import numpy as np
import pytest
import scipy.ndimage
import scipy.signal

import gpulane
import gpulane.array as xp
from gpulane import ndimage, signal
from tests.harness.data import assert_same_bits, random_array
from tests.scipy.comparison import assert_close


@pytest.fixture
def x(gpu, rng):
    return random_array(rng, "float32", (4, 301))


def test_a_filter_is_designed_once_for_each_type_and_shape(x, monkeypatch):
    signals = [x, -x, x[1:], x.astype(float), 2 * x]
    expected = [scipy.signal.decimate(each, 7, ftype="fir") for each in signals]
    firwin, designs = scipy.signal.firwin, []

    def counted(*arguments, **keywords):
        designs.append(arguments)
        return firwin(*arguments, **keywords)

    monkeypatch.setattr(scipy.signal, "firwin", counted)
    for each, wanted in zip(signals, expected, strict=True):
        assert_close(np.asarray(signal.decimate(xp.asarray(each), 7, ftype="fir")), wanted)
    assert len(designs) == 3


def test_weights_that_the_caller_changes_reach_only_later_calls(x):
    weights = np.ones(3, "float32")
    for first in [1, 5, 1]:
        weights[0] = first
        result = ndimage.convolve1d(xp.asarray(x), weights)
        expected = scipy.ndimage.convolve1d(x, weights)
        weights[0] = 9
        assert_close(np.asarray(result), expected)


def test_coefficients_in_an_array_are_read_each_time(x):
    for cutoff in [0.2, 0.4]:
        sos = scipy.signal.butter(2, cutoff, output="sos")
        result = signal.sosfilt(xp.asarray(sos), xp.asarray(x))
        assert_close(np.asarray(result), scipy.signal.sosfilt(sos, x))


def test_arguments_that_are_equal_may_still_differ(gpu):
    ones = xp.ones(3)
    for cval in [0.0, -0.0]:
        least = ndimage.minimum_filter(ones, 3, mode="constant", cval=cval)
        assert_same_bits(np.asarray(least), np.array([cval, 1, cval]))
    ndimage.binary_erosion(ones, iterations=1)
    with pytest.raises(TypeError):
        ndimage.binary_erosion(ones, iterations=1.0)


def test_one_array_twice_is_not_two_arrays(x):
    first, second = xp.asarray(x), xp.asarray(x[::-1])
    for other, host in [(first, x), (second, x[::-1])]:
        assert_close(np.asarray(signal.csd(first, other)[1]), scipy.signal.csd(x, host)[1])


def test_each_call_has_tables_of_its_own(x):
    for _ in range(3):
        frequencies, _ = signal.welch(xp.asarray(x))
        assert_close(frequencies, scipy.signal.welch(x)[0])
        frequencies[:] = 0


def test_each_call_warns_once(x):
    for _ in range(2):
        with pytest.warns(UserWarning, match="nperseg") as caught:
            signal.welch(xp.asarray(x), nperseg=999)
        assert [each.filename for each in caught] == [__file__]


@pytest.mark.parametrize("kind", [np.array, xp.asarray])
def test_each_call_fills_its_output(x, kind):
    for each in x, 2 * x:
        output = kind(np.zeros_like(x))
        ndimage.morphological_gradient(xp.asarray(each), 3, None, None, output)
        assert_close(np.asarray(output), scipy.ndimage.morphological_gradient(each, 3))


def test_the_steps_belong_to_no_client(daemon, x):
    for _ in range(2):
        array = xp.asarray(x, device=gpulane.connect(daemon.address))
        client = weakref.ref(array.device)
        assert ndimage.gaussian_filter(array, 1.25).device is client()
        del array
        assert client() is None
