"""The FFT as an operation. test_fft.py has the convolutions that use one."""

from itertools import product

import numpy as np
import pytest

from tests.harness.calls import refused
from tests.harness.daemon import Daemon
from tests.harness.data import assert_same, pick, random_array
from tests.harness.description import describe_run
from tests.harness.dtypes import COMPLEX, EVERY_TYPE
from tests.harness.fourier import BOUNDS, assert_right, check, step
from tests.harness.windows import (
    NOT_FINITE,
    assert_norm_close,
    random_layout,
    run_after_filter,
    run_in_pieces,
    run_repeatedly,
)

NORMS = [None, "backward", "ortho", "forward"]
# Either side of one pass, and of the greatest prime factor that has a radix.
LENGTHS = [255, 256, 257, 512, 1000, 1023, 1024, 1025, 2047, 2048, 2049, 2050, 2187, 3125, 4096]
LENGTHS += [59 * 61, 61 * 61, 61 * 64, 67 * 2, 67 * 64, 1021, 2053, 4098, 8192, 10_007, 30_030]
LENGTHS += [2017, 2027, 4050, 8100]


def check_each_way(service, rng, dtype, shape, axes):
    """Complex and real, forwards and back."""
    z = random_array(rng, dtype, shape)
    how = {"axes": axes, "norm": pick(rng, NORMS)}
    check(service, z, **how)
    check(service, z, inverse=True, **how)
    check(service, z.real, real=True, **how)
    half = z.take(range(shape[axes[-1]] // 2 + 1), axes[-1])
    check(service, half, real=True, inverse=True, lengths=[shape[axis] for axis in axes], **how)


@pytest.mark.parametrize("dtype", COMPLEX)
@pytest.mark.parametrize("first", [1, 35, 69, 103])
def test_every_short_length(service, rng, first, dtype):
    for n in range(first, first + 34):
        check_each_way(service, rng, dtype, (3, n), [1])


@pytest.mark.parametrize("dtype", COMPLEX)
@pytest.mark.parametrize("n", LENGTHS)
def test_lengths_along_the_last_axis(service, rng, n, dtype):
    check_each_way(service, rng, dtype, (2, n) if n < 5000 else (n,), [-1])


@pytest.mark.parametrize("dtype", COMPLEX)
@pytest.mark.parametrize(
    "n", [2, 61, 67, 134, 255, 256, 257, 258, 270, 1024, 1080, 2048, 2100, 4050, 4099, 8198]
)
def test_lengths_along_another_axis(service, rng, n, dtype):
    for columns in [3, 17] if n < 1000 else [3]:
        check_each_way(service, rng, dtype, (2, n, columns), [1])


@pytest.mark.parametrize("dtype", COMPLEX)
@pytest.mark.parametrize("count", [1, 2, 3, 4, 5])
def test_any_axes_and_batches(service, rng, count, dtype):
    for _ in range(12):
        shape, axes = random_layout(rng, count, {1: 80, 2: 24, 3: 12, 4: 7, 5: 5}[count])
        check_each_way(service, rng, dtype, shape, axes)


@pytest.mark.parametrize(("real", "inverse"), list(product([False, True], repeat=2)))
def test_lengths_cut_or_pad_the_input(service, rng, real, inverse):
    dtypes = ["float32", "float64"] + COMPLEX * (inverse or not real)
    for _ in range(40):
        shape, axes = random_layout(rng, rng.integers(1, 4), 10)
        x, lengths = random_array(rng, pick(rng, dtypes), shape), rng.integers(1, 16, len(axes))
        how = {"real": real, "inverse": inverse, "norm": pick(rng, NORMS)}
        check(service, x, axes=axes, lengths=lengths.tolist(), **how)


def test_defaults(service, rng):
    z = random_array(rng, "complex128", (4, 5, 6))
    check(service, z)
    check(service, z, lengths=[7, 3])
    check(service, z, real=True, inverse=True)
    check(service, z, real=True, inverse=True, axes=[2, 1])


@pytest.mark.parametrize("dtype", EVERY_TYPE)
def test_every_type(service, rng, dtype):
    for n in [30, 67]:
        x = random_array(rng, dtype, (2, n))
        check(service, x)
        check(service, x, inverse=True, real=True)
        if dtype not in COMPLEX:
            check(service, x, real=True)


@pytest.mark.parametrize("dtype", COMPLEX)
@pytest.mark.parametrize("n", [1000, 4096, 4099])
def test_constants_impulses_and_tones(service, n, dtype):
    places = np.arange(n)
    for x in [np.ones(n), places == n - 1, places, np.exp(2j * np.pi * 7 * places / n)]:
        check(service, x.astype(dtype))
    assert_same(service.apply(np.zeros(n, dtype), **step()), np.zeros(n, dtype))


@pytest.mark.parametrize("n", [64, 67, 3000])
@pytest.mark.parametrize("value", NOT_FINITE)
def test_what_is_loud_or_not_finite_stays_in_its_line(service, rng, value, n):
    for axis, real in product([0, 1], [False, True]):
        lines = random_array(rng, "float32", (4, n))
        lines[0, 5] = value
        lines[3] *= 1e20
        result = service.apply(np.moveaxis(lines, 1, axis), **step(axes=[axis], real=real))
        spectra = np.moveaxis(result, axis, 1)
        assert not np.isfinite(spectra[0]).any()
        assert_right(spectra[1:3], lines[1:3], real=real)


@pytest.mark.parametrize("n", [96, 101, 5000])
def test_there_and_back_with_the_same_bits_each_time(service, rng, n):
    x = rng.standard_normal((3, n))
    spectrum = run_repeatedly(service, x, step(real=True))
    back = run_repeatedly(service, spectrum, step(real=True, inverse=True, lengths=[n]))
    assert_norm_close(back, x, BOUNDS)


def test_the_input_is_left_for_later_steps(service, rng):
    z = random_array(rng, "complex64", (30, 33))
    for how in [step(axes=[0, 1]), step(axes=[0, 1], real=True, inverse=True)]:
        assert_same(service.run({"z": z}, how, {"copy": {}, "input": "z"}).result, z)


@pytest.mark.parametrize("n", [1, 27, 67, 91, 2011, 2048, 4099])
def test_a_length_that_depends_on_the_data(service, rng, n):
    x = random_array(rng, "float32", (n, 2))
    for how in [{"axes": [0]}, {"axes": [1, 0], "real": True}, {"lengths": [50, 3]}, {}]:
        assert_right(run_after_filter(service, rng, x, step(**how)), x, **how)


def test_a_length_that_depends_on_the_data_is_planned_as_a_prime(service):
    x = np.ones(1 << 16, np.float32)
    keep = {"filter": {"condition": {"ref": "chosen"}}}
    bounded = describe_run(service, {"x": x, "chosen": x > 0}, keep, step())
    prime = describe_run(service, {"x": x[:65521]}, step())
    assert bounded.memory_bytes >= prime.memory_bytes
    assert bounded.work >= prime.work


def test_empty_inputs(service):
    for shape, how, expected in [
        ((0, 6), {}, np.zeros((0, 6), np.complex64)),
        ((6, 0), {"axes": [0], "real": True}, np.zeros((4, 0), np.complex64)),
        ((0, 6), {"real": True, "inverse": True}, np.zeros((0, 10), np.float32)),
        ((2, 0), {"lengths": [3]}, np.zeros((2, 3), np.complex64)),
    ]:
        assert_same(service.apply(np.zeros(shape, np.float32), **step(**how)), expected)


LARGE = [
    ((2**18 - 1,), [0]),
    ((2**18,), [0]),
    ((262_147,), [0]),
    ((1_000_000,), [0]),
    ((300, 1021), [1]),
    ((1021, 300), [0]),
    ((512, 600), [0, 1]),
    ((512, 600), [1, 0]),
    ((3, 70, 64, 65), [3, 1, 2]),
    ((3, 70, 63, 45), [1, 2, 3]),
    # Axes that a library takes interleaved, or only after a transpose.
    ((20, 67, 12, 17), [0, 1, 2]),
    ((5, 30, 134, 14), [1, 2]),
    ((30, 2144, 5), [1]),
    ((4, 131, 5, 107), [1, 3]),
    ((2, 32_771, 5), [1]),
    ((540, 3, 170), [0, 2]),
]


@pytest.mark.large
@pytest.mark.parametrize("dtype", COMPLEX)
@pytest.mark.parametrize(("shape", "axes"), LARGE, ids=str)
def test_large_transforms(service, rng, shape, axes, dtype):
    check_each_way(service, rng, dtype, shape, axes)


@pytest.mark.large
@pytest.mark.parametrize("axes", [[0], [1], [0, 1]], ids=str)
def test_a_large_input_is_left_for_later_steps(service, rng, axes):
    z = random_array(rng, "complex64", (1000, 1025))
    for x, how in [(z, {}), (z, {"real": True, "inverse": True}), (z.real, {"real": True})]:
        reply = service.run({"x": x}, step(axes=axes, **how), {"copy": {}, "input": "x"})
        assert_same(reply.result, x)


@pytest.mark.large
def test_a_large_transform_whose_length_depends_on_the_data(service, rng):
    # The length suits a library, and its bound of 97 does not.
    x = random_array(rng, "complex64", (5000, 60))
    assert_right(run_after_filter(service, rng, x, step(), axis=1), x)


@pytest.mark.large
def test_a_large_transform_of_three_passes(service, rng):
    check(service, random_array(rng, "complex64", 2**24))


@pytest.mark.large
@pytest.mark.parametrize(("shape", "axes"), [((1500, 1000), [1]), ((1500, 1000), [0, 1])], ids=str)
def test_large_inputs_that_arrive_in_pieces(service, rng, shape, axes):
    x, how = random_array(rng, "float32", shape), {"axes": axes, "real": True}
    assert_right(run_in_pieces(service, x, step(**how)), x, **how)


@pytest.mark.parametrize(
    ("n", "expected"),
    [(1024, "mixed-radix"), (61 * 60, "mixed-radix"), (67, "bluestein"), (67 * 64, "bluestein")],
)
def test_the_algorithm(service, n, expected):
    assert service.run({"x": np.ones(n, np.complex64)}, step()).algorithm == expected


@pytest.mark.large
@pytest.mark.gpu_only
def test_the_algorithm_of_large_transforms_is_cufft(service):
    for n, expected in [(2**17, "mixed-radix"), (2**18, "cufft")]:
        assert service.run({"x": np.ones(n, np.complex64)}, step()).algorithm == expected


@pytest.mark.large
@pytest.mark.gpu_only
def test_long_prime_lengths_keep_only_so_many_tables(backend, rng):
    """Of 1 GiB, 16 MiB are for cuFFT's tables. A plan takes all that, and the last more."""
    with Daemon("--backend", backend, "--device-memory", "1GiB") as daemon:
        for n in [262_147, 262_151, 262_147, 524_309]:
            check(daemon.service, random_array(rng, "complex64", n))


def test_short_prime_lengths_take_little_more_memory_than_round_ones(service):
    def memory(n):
        return describe_run(service, {"x": np.empty((3000, n), np.complex64)}, step(axes=[1]))

    assert memory(257).memory_bytes < 1.1 * memory(256).memory_bytes


@pytest.mark.large
@pytest.mark.gpu_only
def test_large_transforms_without_cufft(backend, rng):
    env = {"GPULANE_CUFFT": "/no/such/libcufft.so"}
    with Daemon("--backend", backend, "--device-memory", "1GiB", env=env) as daemon:
        assert daemon.service.run({"x": np.ones(2**18)}, step()).algorithm == "mixed-radix"
        for (shape, axes), dtype in product(LARGE, COMPLEX):
            check_each_way(daemon.service, rng, dtype, shape, axes)


@pytest.mark.parametrize(
    ("shape", "how", "words"),
    [
        ((), {}, "no axis to transform"),
        ((4, 4), {"axes": [2]}, "is 2"),
        ((4, 4), {"axes": [1, -1]}, "twice"),
        ((4, 4), {"axes": [0], "lengths": [4, 4]}, "lengths has 2"),
        ((4, 4), {"lengths": [4, 4, 4]}, "lengths has 3"),
        ((4,), {"lengths": [0]}, "length"),
        ((4,), {"lengths": [-1]}, "length"),
        ((4,), {"lengths": [2**62]}, "from 1 to 2^40"),
        ((0,), {}, "at least one element"),
        ((1,), {"real": True, "inverse": True}, "at least one element"),
        ((4,), {"real": True}, "complex64"),
    ],
)
def test_refusals(service, shape, how, words):
    with refused(words):
        service.apply(np.ones(shape, np.complex64), **step(**how))
