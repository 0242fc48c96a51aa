"""Complex arrays and Python's complex numbers, through the client's methods and chains."""

import asyncio

import numpy as np
import pytest

import gpulane
from gpulane import aio
from tests.harness.data import assert_same
from tests.python.helpers import WAYS

pytestmark = pytest.mark.parametrize("dtype", ["complex64", "complex128"])


@pytest.fixture
def z(rng, dtype):
    """Small whole parts, so that sums and products are exact and some elements are equal."""
    real, imag = rng.integers(-9, 10, (2, 200, 30))
    return (real + 1j * imag).astype(dtype)


def assert_close(actual, expected):
    close = 64 * np.finfo(expected.dtype).eps
    np.testing.assert_allclose(actual, np.asarray(expected), close, close, strict=True)


@pytest.mark.parametrize("way", WAYS)
def test_each_transport_and_layout(gpu, z, way):
    for given in [z, z.T, z[::2, ::-3], z.astype(z.dtype.newbyteorder(">")), z[:0]]:
        assert_same(gpu.transform(given, "multiply", 2 - 1j, transport=way), given * (2 - 1j))


def test_a_python_number_is_weak(gpu, z):
    for x in [z, z.real]:
        chain = gpulane.chain(x)
        assert_same(gpu.run(chain + 1j), x + 1j)
        assert_same(gpu.run(1j - chain), 1j - x)
        assert_same(gpu.transform(1j, "multiply", x), 1j * x)
        assert_same(gpu.run(chain + np.complex128(1j)), x + np.complex128(1j))
        assert_same(gpu.run(chain + [1j]), x + [1j])  # noqa: RUF005
    assert_same(gpu.run(1j), np.array(1j))
    assert gpu.transform(np.float16([1]), "add", 1j).dtype == np.complex64


def test_functions_and_totals(gpu, z):
    x = gpulane.chain(z)
    for chain, expected in [
        (abs(x), abs(z)),
        (x.real() - x.conj().imag(), z.real + z.imag),
        ((x / 9).exp(), np.exp(z / 9)),
        (x.sum(0), z.sum(0)),
        (x.mean(), z.mean()),
        (x.std(1, ddof=1), z.std(1, ddof=1)),
        (x.dot(z, 1), (z * z).sum(1)),
        (x.scan(axis=0), z.cumsum(0)),
        (x.increment(2), z + 2),
    ]:
        assert_close(gpu.run(chain), expected)


def test_moves_and_groups(gpu, rng, z):
    keys = rng.integers(0, 3, z.shape)
    assert_same(gpu.run(gpulane.chain(z)[::-2].T), z[::-2].T)
    assert_same(gpu.filter(z, keys > 0), z[keys > 0])
    assert_same(gpu.scatter(z[0], [0], 1j)[:2], np.array([1j, z[0, 1]], z.dtype))
    assert_same(gpu.unique(z), np.unique(z))
    assert_same(gpu.sort_pairs(-np.arange(30), z[0])[1], z[0, ::-1])
    sums = np.array([z[keys == each].sum() for each in range(3)])
    assert_same(gpu.reduce_by_key(z, keys)[1], sums)
    assert_same(gpu.bincount(keys, 3, weights=z), sums)


def test_full_and_sequence(gpu, dtype):
    value = np.dtype(dtype).type(complex(-0.0, np.inf))
    assert gpu.full((2, 3), value).tobytes() == np.full((2, 3), value).tobytes()
    assert_same(gpu.full((), 1j), np.array(1j))
    assert_same(gpu.full(gpulane.chain([1, 2]), 2j, dtype), np.full(2, 2j, dtype))
    assert_same(gpu.full(2, 3, dtype), np.full(2, 3, dtype))
    assert_same(gpu.sequence(3, 1j, 2 - 1j, dtype), np.array([1j, 2, 4 - 1j], dtype))
    assert_same(gpu.sequence(2, 1, 1j), np.array([1, 1 + 1j]))
    with pytest.raises(TypeError, match="float64 cannot hold complex"):
        gpu.full(2, value, float)
    with pytest.raises(TypeError, match="single number"):
        gpu.full(2, np.array([value, value]))


def test_stored_and_shared_arrays(gpu, z):
    out = gpu.shared_zeros(z.shape, z.dtype)
    with gpu.put(z) as stored:
        assert (stored.dtype, stored.nbytes) == (z.dtype, z.nbytes)
        assert_same(np.asarray(gpu.attach(stored.handle)), z)
        assert_same(gpu.run(stored * 1j, out=out), z * 1j)
        assert gpu.describe(abs(stored)).outputs[0].dtype == z.real.dtype


def test_flows_and_asyncio(daemon, z):
    async def main():
        async with aio.connect(daemon.address) as gpu:
            flowing = gpu.flow(lambda x: (x * 1j).scan(axis=0), [z[:7], z[7:]])
            return [rows async for rows in flowing], await gpu.flip(z)

    blocks, flipped = asyncio.run(main())
    assert_same(np.concatenate(blocks), (z * 1j).cumsum(0))
    assert_same(flipped, np.flip(z))


def test_what_is_refused(gpu, z):
    x = gpulane.chain(z)
    for wrong in [x.sort(), x.max(), x.median(), x < 1, x.cast(float), x.floor()]:
        with pytest.raises(gpulane.InvalidArgumentError, match="complex"):
            gpu.run(wrong)
    with pytest.raises(TypeError, match="by is a complex but must be a real number"):
        x.increment(1j)
    with pytest.raises(TypeError, match="constant is a complex but must be a real number"):
        x.pad(1, constant=z[0, 0])
