"""Every operation and argument against NumPy and SciPy, by every transport."""

from functools import partial

import numpy as np
import pytest
from scipy import ndimage, signal

import gpulane
from gpulane._rpc.contract import choices, message
from tests.harness.data import assert_same, random_array
from tests.harness.service import DTYPES
from tests.python.helpers import WAYS

# Large enough not to go in the request itself.
SHAPE = (300, 70)


class Forced:
    """A client all of whose calls go one way."""

    def __init__(self, client, way):
        self.client, self.way = client, way

    def call(self, name, *arguments, **options):
        result = getattr(self.client, name)(*arguments, **options, transport=self.way)
        assert self.client.last_report.transport == self.way
        return result

    def __getattr__(self, name):
        return partial(self.call, name)


@pytest.fixture(params=WAYS)
def by(request, gpu):
    return Forced(gpu, request.param)


@pytest.fixture(params=[way for way in WAYS if way != "flow"])
def whole(request, gpu):
    """For steps that need all rows at once."""
    return Forced(gpu, request.param)


@pytest.fixture
def x(rng):
    return rng.integers(-99, 99, SHAPE, np.int32)


def test_every_type(by, rng):
    for dtype in DTYPES:
        x = random_array(rng, dtype, SHAPE)
        assert_same(by.copy(x), x)


def test_increment(by, x):
    assert_same(by.increment(x), x + 1)
    assert_same(by.increment(x, np.int8(-3)), x - 3)
    assert_same(by.increment(np.float32(x), 0.25), np.float32(x) + 0.25)
    assert_same(by.increment(np.int64(x), 2**60 + 1), np.int64(x) + 2**60 + 1)


def test_convolve(by, x, rng):
    x, mask = np.int64(x), rng.integers(-9, 9, (3, 5))
    for mode in ["same", "full", "valid"]:
        assert_same(by.convolve(x, mask, mode), signal.convolve(x, mask, mode, "direct"))
    assert_same(by.convolve(x, mask, correlate=True), signal.correlate(x, mask, "same", "direct"))
    taps = mask[0]
    causal = np.int64(signal.lfilter(taps, 1.0, x, axis=0))
    assert_same(by.convolve(x, taps, "causal", axes=0), causal)
    for boundary in ["nearest", "reflect", "mirror", "wrap"]:
        expected = ndimage.convolve1d(x, taps, mode=boundary)
        assert_same(by.convolve(x, taps, boundary=boundary), expected)
    both = signal.convolve(x, np.outer(mask[1], taps), "same", "direct")
    assert_same(by.convolve(x, mask[1], second_mask=taps), both)
    assert_same(by.convolve(x, taps, second_mask=mask[1], axes=(1, 0)), both)
    each = np.stack([signal.convolve(x[:, i], mask[:, i], "same", "direct") for i in range(5)], 1)
    assert_same(by.convolve(x[:, :5], mask, channel_axis=1), each)


def test_a_named_algorithm(by, rng):
    x, mask = rng.standard_normal(9000), rng.standard_normal(40)
    # Far above float64's rounding, and far below any misplaced tap.
    expected = signal.convolve(x, mask, "same")
    np.testing.assert_allclose(by.convolve(x, mask, algorithm="fft"), expected, atol=1e-9)
    assert by.client.last_report.steps[0].algorithm == "fft"


def test_a_mask_as_long_as_the_signal(by, rng):
    x, mask = rng.integers(-9, 9, (2, 2500))
    assert_same(by.convolve(x, mask, "full"), np.convolve(x, mask))


def test_sort(by, x, rng):
    order = np.argsort(x, kind="stable")
    assert_same(by.sort(x), np.sort(x))
    assert_same(by.argsort(x), order)
    assert_same(by.sort(x, descending=True, top=3), -np.sort(-x)[:, :3])
    assert_same(by.argsort(x, descending=np.True_, top=0), order[:, :0])
    payload = random_array(rng, "float32", SHAPE)
    keys, moved = by.sort_pairs(x, payload)
    assert_same(keys, np.sort(x))
    assert_same(moved, np.take_along_axis(payload, order, 1))


def test_sort_along_the_first_axis(whole, x):
    assert_same(whole.sort(x, 0), np.sort(x, 0))
    assert_same(whole.argsort(x, np.int64(0)), np.argsort(x, 0, kind="stable"))


@pytest.mark.parametrize("axis", [None, 0, -1])
def test_reduce(by, x, axis):
    for op in choices("Reduction").keys() - {"dot", "count", "median"}:
        # Integers are exact, and moments differ by the order of their sums.
        expected = np.asarray(getattr(np, op)(x, axis))
        np.testing.assert_allclose(by.reduce(x, op, axis), expected, 1e-12, strict=True)
    assert_same(by.reduce(x, "count", axis), np.asarray(np.ones(x.shape, np.int64).sum(axis)))
    if by.way != "flow" or axis == -1:
        assert_same(by.reduce(x, "median", axis), np.asarray(np.median(x, axis)))
    assert_same(by.dot(x, x[::-1], axis), np.asarray((x * x[::-1]).sum(axis)))


def test_the_choices_of_reduce(by, x):
    holes = np.where(x > 90, np.nan, x)
    actual = by.reduce(holes, "var", 1, keepdims=True, skip_nan=True, ddof=1)
    np.testing.assert_allclose(actual, np.nanvar(holes, 1, keepdims=True, ddof=1), 1e-12)
    expected = np.nansum(holes * x, 1, keepdims=True)
    assert_same(by.dot(holes, x, 1, keepdims=True, skip_nan=True), expected)


def test_scan(by, x):
    assert_same(by.scan(x), np.cumsum(x))
    assert_same(by.scan(x, "max", 0), np.maximum.accumulate(x))
    assert_same(by.scan(x, axis=1, exclusive=True), np.cumsum(x, 1) - x)


def test_transform(by, x):
    assert_same(by.transform(x, "subtract", x[0]), x - x[0])
    assert_same(by.transform(7, "subtract", x), 7 - x)
    assert_same(by.transform(x, "clip", -5, x[:, :1]), np.clip(x, -5, x[:, :1]))
    assert_same(by.transform(x > 0, "where", x, 0), np.where(x > 0, x, 0))
    assert_same(by.cast(x / 4, np.int8), np.rint(x / 4).astype(np.int8))


def test_reordering(whole, x):
    assert_same(whole.take(x, [[5, -1]], 0), np.take(x, [[5, -1]], 0))
    assert_same(whole.take(x, 71), np.asarray(np.take(x, 71)))
    assert_same(whole.take(x, []), np.take(x, []))
    assert_same(whole.filter(x, x > 9), x[x > 9])
    assert_same(whole.argfilter(x, x > 9), np.flatnonzero(x > 9))
    parted, count = whole.partition(x, x > 9)
    assert_same(parted, np.concatenate([x[x > 9], x[x <= 9]]))
    assert count == (x > 9).sum()
    assert_same(whole.unique(x), np.unique(x))
    for actual, expected in zip(
        whole.unique_counts(x), np.unique(x, return_counts=True), strict=True
    ):
        assert_same(actual, expected)
    assert_same(whole.flip(x), np.flip(x))
    assert_same(whole.flip(x, 1), np.flip(x, 1))


def test_generate(whole, x):
    for shape in [(), 0, 5, np.array(5), [2, 3]]:
        for value in [True, 2, 2.0, np.float32(0.5)]:
            assert_same(whole.full(shape, value), np.full(shape, value))
    assert_same(whole.full(gpulane.chain(x), 7, "uint8"), np.full(SHAPE, 7, np.uint8))
    assert_same(whole.sequence(5), np.arange(5))
    assert_same(whole.sequence((2, 2), 1, 0.5), np.array([[1, 1.5], [2, 2.5]]))
    assert_same(whole.sequence(3, 9, -2, np.int16), np.int16([9, 7, 5]))


def test_out(by, x):
    out = np.zeros_like(x)
    assert by.increment(x, out=out) is out
    assert_same(out, x + 1)
    with pytest.raises(ValueError, match=r"out is int32\[300, 70\] but the result is int64"):
        by.argsort(x, out=out)


def test_an_error_of_the_daemon(by, x):
    with pytest.raises(gpulane.InvalidArgumentError, match="axis") as caught:
        by.sort(x, 2)
    assert caught.value.request_id


def test_no_operation_of_the_contract_is_left_out(gpu):
    x = gpulane.sequence(9).increment().convolve([1]).scan().sort().unique().flip().copy()
    moved = x.reshape(3, 3).T[1].broadcast_to((2, 3)).pad(1).roll(1).repeat(2).scatter([0], 1)
    grouped = gpulane.concatenate([moved, x]).reduce_by_key(x.searchsorted(np.arange(49)))[1]
    totals = grouped.histogram()[0].quantile(0.5)
    smooth = gpulane.sequence(9).median_filter(3).resample([1, 1], 2).iir(b=[1, 2])
    spectra = smooth.fft(), smooth.stft([1, 2]), smooth.welch([1, 2])
    gpu.run(x.filter(x > 2), x.partition(x > 2)[0].take([0]).sum(), totals, *spectra)
    contract = message("Step").DESCRIPTOR.oneofs_by_name["operation"].fields
    assert {step.operation for step in gpu.last_report.steps} == {each.name for each in contract}
