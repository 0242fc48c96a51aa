"""Overlap-save. On a GPU, one kernel takes blocks of up to 2^14, and larger ones go in rounds."""

import numpy as np
import pytest
import scipy.signal

from tests.harness.convolution import assert_close, check, floats, random_how, reference
from tests.harness.convolve_step import PADS, step
from tests.harness.data import assert_same_bits, pick, random_array, sprinkle
from tests.harness.timeline import KERNEL, intervals

SIGNALS = [
    ((9000,), (30,)),
    ((3, 3900), (129,)),
    ((40_000,), (700,)),
    ((30_000, 2), (1500,)),
    ((20_000, 2), (4000,)),
    ((5000, 3), (100,)),
    ((6000, 4), (600,)),
    ((3000, 21), (200,)),
    ((70_000,), (3000,)),
    ((90_000,), (7000,)),
    ((50_000,), (16_384,)),
    ((50_000,), (16_385,)),
    ((2, 9000, 3), (17_000,)),
    ((200_000,), (70_000,)),
]
IMAGES = [
    ((90, 200), (3, 3)),
    ((200, 300), (11, 11)),
    ((300, 400), (31, 20)),
    ((130, 260, 3), (15, 9)),
    ((300, 300), (63, 63)),
    ((900, 40), (200, 3)),
    ((20, 2000), (3, 200)),
    ((6, 5000), (1, 900)),
    ((300, 300), (130, 130)),
    ((40, 3000, 2), (20, 1100)),
    ((1200, 50), (1100, 17)),
]


def axes_of(x, mask):
    return [int(np.argmax(x.shape))] if mask.ndim == 1 else [0, 1]


@pytest.mark.parametrize(("shape", "taps"), SIGNALS + IMAGES)
def test_blocks_of_every_size_at_every_boundary(service, rng, shape, taps):
    x, mask = floats(rng, *shape), floats(rng, *taps)
    for boundary in PADS:
        how = random_how(rng, x, mask, axes_of(x, mask)) | {"boundary": boundary}
        result = check(service, "fft", x, mask, **how).result
        # With so many taps, one that is missing could hide in the bound on each output.
        exact = reference(x, mask, **how)
        assert np.linalg.norm(result - exact) < 1e-6 * np.linalg.norm(exact)


@pytest.mark.parametrize("taps", [30, 300, 1500, 4096, 4097])
def test_blocks_of_float64(service, rng, taps):
    x = random_array(rng, "float64", 12_000 if taps > 300 else (3000, 5))
    mask = random_array(rng, "float64", taps)
    check(service, "fft", x, mask, **random_how(rng, x, mask, [0]))


@pytest.mark.large
@pytest.mark.gpu_only
@pytest.mark.parametrize(("dtype", "bound"), [("float32", 1e-6), ("float64", 4e-15)])
@pytest.mark.parametrize(
    ("shape", "taps"),
    [((2**k,), (2**k - 9,)) for k in range(14, 22)]
    + [((1300, 1200), (1100, 700)), ((12_000_000,), (20_000,))],
    ids=str,
)
def test_the_largest_masks(service, rng, shape, taps, dtype, bound):
    """Every arrangement of outer passes, and at the end several rounds."""
    x, mask = (rng.standard_normal(each, dtype) for each in [shape, taps])
    how = step("full", algorithm="fft") | {"input": "x"}
    result = service.run_stream({"mask": mask, "x": x}, how).result
    exact = scipy.signal.oaconvolve(np.float64(x), np.float64(mask))
    assert np.linalg.norm(result - exact) < bound * np.linalg.norm(exact)


def test_lengths_either_side_of_a_block_and_of_a_pair(service, rng):
    mask = floats(rng, 25)
    for step_of_block in [1000, 2024, 4072]:
        for length in np.add.outer([step_of_block, 2 * step_of_block], [-1, 0, 1]).flat:
            check(service, "fft", floats(rng, length), mask, boundary=pick(rng, list(PADS)))


@pytest.mark.parametrize(
    ("shape", "taps"),
    [((20_000,), (600,)), ((30_000,), (5000,)), ((90, 150), (17, 20)), ((2500, 11), (90,))],
)
def test_a_block_with_a_nan_and_infinities(service, rng, shape, taps):
    x, mask = floats(rng, *shape), floats(rng, *taps)
    x = sprinkle(rng, x, [np.nan, np.inf], 1 / x.size)
    x.flat[x.size // 3] = -np.inf
    check(service, "fft", x, mask, **random_how(rng, x, mask, axes_of(x, mask)))


@pytest.mark.parametrize(("shape", "taps"), [((2, 30_000), (300,)), ((2, 300, 70), (12, 9))])
def test_blocks_do_not_move_with_the_chunks(service, rng, shape, taps):
    x, mask = floats(rng, *shape), floats(rng, *taps)
    how = step(boundary="reflect", algorithm="fft") | {"input": "x"}
    whole = service.run({"mask": mask, "x": x}, how).result
    assert_close(whole, reference(x, mask, boundary="reflect"), x, mask)
    assert_same_bits(service.run_stream({"mask": mask, "x": x}, how, chunk=3001).result, whole)


@pytest.mark.large
@pytest.mark.gpu_only
def test_long_masks_start_before_their_input_has_all_arrived(service, rng):
    x, mask = floats(rng, 6_000_000), floats(rng, 1023)
    reply = service.run({"x": x, "mask": mask}, step(), options={"timeline": True})
    assert reply.algorithm == "fft"
    assert_close(reply.result, reference(x, mask), x, mask)
    assert len(intervals(reply.report, KERNEL)) > 1


@pytest.mark.large
def test_auto_keeps_silence_silent_after_short_masks_for_each_channel(service, rng):
    x = floats(rng, 4_000_000, 2)
    x[1000:] = 0
    reply = service.run({"x": x, "mask": floats(rng, 3, 2)}, step(channel_axis=1))
    assert reply.result[:1000].all()
    assert not reply.result[1001:].any()


@pytest.mark.large
@pytest.mark.gpu_only
def test_many_masks_are_transformed_once_and_only_where_that_repays_their_memory(service, rng):
    x, masks = floats(rng, 600, 4096), floats(rng, 200, 600)
    how = step(channel_axis=0) | {"input": "x"}
    reply = service.run({"x": x, "mask": masks}, how, options={"timeline": True})
    assert_close(reply.result, reference(x, masks, axes=[1], channel_axis=0), x, masks[:, 0])
    assert reply.algorithm == "fft"
    assert len(intervals(reply.report, KERNEL)) == 1
    short = service.run({"x": floats(rng, 20_000, 128), "mask": floats(rng, 255, 20_000)}, how)
    assert short.algorithm == "basic"
