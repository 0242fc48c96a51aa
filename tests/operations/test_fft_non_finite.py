"""NaN, infinities and huge values in the FFT touch only their windows, and cost a bounded time."""

import grpc
import numpy as np
import pytest

from tests.harness.calls import refused, refused_for
from tests.harness.convolution import assert_close, floats, random_how, reference
from tests.harness.convolve_step import step
from tests.harness.daemon import Daemon
from tests.harness.data import pick, sprinkle

# Blocks of each size, interleaved channels, and masks that go in rounds.
SHAPES = [
    ((9000,), (30,)),
    ((3, 9000), (129,)),
    ((40_000,), (1023,)),
    ((30_000, 2), (1500,)),
    ((5000, 3), (100,)),
    ((3000, 21), (200,)),
    ((90_000,), (7000,)),
    ((150_000,), (17_000,)),
    ((200, 300), (25, 25)),
    ((130, 260, 3), (15, 9)),
    ((900, 40), (200, 3)),
    ((500, 400), (130, 131)),
]


def expected_of(x, mask, **how):
    """The direct sum's values, from counts of the products that are not finite."""

    def meets(samples, taps):
        return reference(np.float32(samples), np.float32(taps), **how) > 0.5

    up, down, plus, minus = x == np.inf, x == -np.inf, mask > 0, mask < 0
    result = reference(np.nan_to_num(x, posinf=0, neginf=0), mask, **how)
    with np.errstate(invalid="ignore"):
        result[meets(up, plus) | meets(down, minus)] += np.inf
        result[meets(up, minus) | meets(down, plus)] -= np.inf
    result[meets(np.isnan(x), np.ones_like(mask)) | meets(up | down, mask == 0)] = np.nan
    return result


def check(service, x, mask, **how):
    result = service.run({"x": x, "mask": mask}, step(algorithm="fft", **how)).result
    assert_close(result, expected_of(x, mask, **how), x, mask, how)
    return result


def axes_of(x, mask):
    return [int(np.argmax(x.shape))] if mask.ndim == 1 else [0, 1]


def test_the_counts_give_the_direct_sum(rng):
    x = sprinkle(rng, floats(rng, 900), [np.nan, np.inf, -np.inf], 0.05)
    mask = sprinkle(rng, floats(rng, 9), [0], 0.2)
    assert_close(expected_of(x, mask), reference(x, mask), x, mask)


@pytest.mark.parametrize(("shape", "taps"), SHAPES)
@pytest.mark.parametrize("values", [[np.nan], [np.nan, np.inf, -np.inf]], ids=["nan", "inf too"])
def test_few_and_many(service, rng, shape, taps, values):
    mask = sprinkle(rng, floats(rng, *taps), [0], 0.02)
    for in_a_window in [0.3, 3]:
        x = sprinkle(rng, floats(rng, *shape), values, in_a_window / mask.size)
        x.flat[pick(rng, [0, -1])] = values[-1]
        check(service, x, mask, **random_how(rng, x, mask, axes_of(x, mask)))


@pytest.mark.parametrize("taps", [300, 17_000])
@pytest.mark.parametrize("value", [np.nan, -np.inf])
def test_a_long_run(service, rng, taps, value):
    x = floats(rng, 3 * taps + 9000)
    x[taps : taps + 3000] = value
    result = check(service, x, np.abs(floats(rng, taps)), mode="valid")
    assert np.isfinite(result).sum() == result.size - (3000 + taps - 1)


@pytest.mark.parametrize("taps", [100, 5000])
def test_float64(service, rng, taps):
    x, mask = rng.standard_normal(12_000), rng.standard_normal(taps)
    x[[500, 9000]] = np.nan, np.inf
    result = service.run({"x": x, "mask": mask}, step(algorithm="fft")).result
    assert_close(result, reference(x, mask), x, mask)


@pytest.mark.parametrize("taps", [200, 17_000])
def test_a_mask_for_each_channel_that_is_not_finite(service, rng, taps):
    x, masks = floats(rng, taps + 300, 4), floats(rng, taps, 4)
    masks[7, 1:3] = np.nan, np.inf
    x[0, 3] = np.nan
    how = {"mode": "valid", "axes": [0], "channel_axis": 1}
    result = service.run({"x": x, "mask": masks}, step(algorithm="fft", **how)).result
    assert_close(result, reference(x, masks, **how), x, masks[:, 0])


@pytest.mark.parametrize("taps", [200, 17_000])
def test_values_that_overflow_the_transform(service, rng, taps):
    x, mask = np.full(taps + 300, 3e37, np.float32), floats(rng, taps) / taps
    result = service.run({"x": x, "mask": mask}, step("valid", algorithm="fft")).result
    assert_close(result, reference(np.float64(x), mask, "valid"), x, mask)


@pytest.mark.large
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_ten_among_millions_with_a_million_taps(service, rng, value):
    x, mask = floats(rng, 4_000_000), floats(rng, 1_000_000)
    x[rng.integers(0, 500_000, 10)] = value
    result = service.run({"x": x, "mask": mask}, step(), timeout=30).result
    assert_close(result, expected_of(x, mask), x, mask)


def infinite_job(rng):
    """The direct sum of this would take hours on a CPU, and many seconds on a GPU."""
    return {"x": np.full(4_000_000, np.inf, np.float32), "mask": floats(rng, 1_000_000)}, step()


@pytest.mark.large
def test_infinities_count_against_the_limit_on_work(backend, rng):
    with Daemon("--backend", backend, "--device-memory", "1GiB", "--max-work", "1e11") as daemon:
        inputs, how = infinite_job(rng)
        with refused_for("too-much-work", "infinities", "--max-work"):
            daemon.service.run(inputs, how)
        assert np.isnan(daemon.service.run(inputs | {"x": inputs["x"] * np.nan}, how).result).all()
        daemon.service.await_idle()


@pytest.mark.large
def test_their_work_ends_with_the_call(service, rng):
    with refused(code=grpc.StatusCode.DEADLINE_EXCEEDED):
        service.run(*infinite_job(rng), timeout=1)
    service.await_idle()
