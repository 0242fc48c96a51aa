"""Quantiles, histograms and groups take what NumPy's functions take."""

import numpy as np
import pytest

import gpulane
from tests.harness.data import assert_same

X = np.array([[4, 1, 1], [0, 4, 4]])


def assert_all_same(actual, expected):
    for pair in zip(actual, expected, strict=True):
        assert_same(*pair)


@pytest.mark.parametrize("q", [0.5, 1, [0.1, 0.9], np.float32([0.25])])
def test_quantile(gpu, q):
    how = {"axis": 1, "keepdims": True, "method": "midpoint"}
    assert_same(gpu.quantile(X / 1, q, **how), np.quantile(X / 1, np.float64(q), **how))


def test_median(gpu):
    assert gpu.run(gpulane.chain([1, np.nan, 4]).median(skip_nan=True)) == 2.5


@pytest.mark.parametrize("how", [{}, {"bins": np.int8(2), "range": (0, 3)}, {"bins": [0, 1, 9]}])
def test_histogram(gpu, how):
    assert_all_same(gpu.histogram(X, **how), np.histogram(X, **how))
    assert_all_same(gpu.histogram(X, weights=X, **how), np.histogram(X, weights=X, **how))


def test_bincount(gpu):
    assert_same(gpu.bincount(X, 6), np.bincount(X.ravel(), minlength=6))
    assert_same(gpu.bincount(X, 2, weights=X / 2), np.array([0, 1.0]))


def test_reduce_by_key(gpu):
    assert_all_same(gpu.reduce_by_key(X, [7, 7], "max"), [np.array([7]), X.max(0, keepdims=True)])


def test_unique_all(gpu):
    assert_all_same(gpu.unique_all(X), np.unique_all(X))
    assert_same(gpu.run(gpulane.chain(X).unique_all()[2]), np.unique_inverse(X).inverse_indices)


@pytest.mark.parametrize(("q", "words"), [([[0.5]], "a list"), ("half", "a list"), ([], "one of")])
def test_what_is_no_quantile(gpu, q, words):
    with pytest.raises(gpulane.InvalidArgumentError, match=words):
        gpu.quantile(X, q)


def test_bincount_refuses_floats(gpu):
    with pytest.raises(TypeError, match="takes integers, not float64"):
        gpu.bincount([0.5, 1.5], 5)
