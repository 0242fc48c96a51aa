"""Complex numbers and 16-bit floats in gpulane.array."""

import ml_dtypes
import numpy as np
import pytest

import gpulane
import gpulane.array as xp
from tests.harness.data import assert_same

pytestmark = pytest.mark.usefixtures("default_gpu")

# In these, `m` is the namespace. `z` is complex64[n, 6], and `w` complex128[6].
COMPLEX = """
(z + 1j, 2j * z, z - w, z / (w + 20), 1 - z, z**2, -z, z + 10**30, z == z[0], z != 1j)
(abs(z), m.real(z), m.imag(w), m.conj(z), m.sign(w), m.round(z / 3), m.real(z) * 1j)
(m.exp(z / 9), m.sqrt(w), m.log(z + 20), m.tanh(z / 9), m.reciprocal(w + 20), m.isnan(z))
(m.asarray([1, 2j]), m.asarray(1, dtype=m.complex64), m.astype(w, m.complex64), m.astype(z, m.bool))
(m.full((2, 3), 1j), m.full_like(z, 2 - 1j), m.zeros(3, dtype=m.complex64), m.ones_like(w))
(m.linspace(1j, 2 - 3j, 7), m.linspace(0, 1j, 4, endpoint=False, dtype=m.complex64))
(m.linspace(0, 1, 3, dtype=m.complex128), m.eye(2, dtype=m.complex64), m.tril(z))
(m.sum(z), m.prod(w), m.mean(z, axis=0), m.var(w), m.std(z, axis=1, correction=0.5))
(m.cumulative_sum(z, axis=0, include_initial=True), m.cumulative_prod(w), m.diff(z))
(m.all(z), m.any(z, axis=1), m.count_nonzero(z), m.nonzero(z))
(m.vecdot(z, w), m.vecdot(w, m.real(z)), m.vecdot(m.real(z), z))
(m.unique_all(z), m.unique_counts(z), m.unique_inverse(z))
(m.isin(z, w), m.isin(z, z[:2], invert=True), m.isin(m.real(z), w), m.isin(z, 1j), m.isin(z[:0], w))
(m.where(m.real(z) > 0, z, 1j), z[m.real(z) > 0], z[[1, 0]], m.concat([z[0], w]), z.T)
(np.conjugate(z), np.real(z), np.reciprocal(z + 20), np.isclose(z, z + 1e-9j), np.var(z, 0))
""".strip().splitlines()

# In these, `h` is a 16-bit float [n, 6]. They give its type, or integers or bools.
KEPT = """
(h[::-2, 1:], h.T, h[h > 0], m.concat([h, h]), m.roll(h, 1), m.tril(h), m.tile(h, (2,)))
(m.sort(h), m.max(h, axis=0), m.min(h), m.argmax(h), m.unique_counts(h), m.nonzero(h))
(m.maximum(h, h[0]), m.clip(h, -1, 2.5), m.where(h > 0, h, 0), m.isin(h, h[0]), m.isin(h, 0.25))
(m.full_like(h, 1.5), m.ones(3, dtype=h.dtype), m.eye(2, dtype=h.dtype), m.astype(h * 2, h.dtype))
(m.arange(5, dtype=h.dtype), m.linspace(0, 1, 5, dtype=h.dtype), m.asarray([1, 2.5], dtype=h.dtype))
""".strip().splitlines()

# These give float32.
COMPUTED = """
(h + h, h * 0.1, -h, abs(h), h + 10**30, m.exp(h), m.diff(h), np.reciprocal(h + 9))
(m.sum(h), m.mean(h, axis=0), m.var(h, correction=0.5), m.cumulative_sum(h, axis=1), m.vecdot(h, h))
""".strip().splitlines()


@pytest.fixture(params=[4, 2000], ids=["in the client", "stored"])
def parts(request, rng):
    """Quarters, which every type holds exactly."""
    return rng.integers(-9, 10, (2, request.param, 6)).astype(np.float32) / 4


@pytest.fixture(params=["float16", "bfloat16"])
def half(request):
    return getattr(xp, request.param)


def flattened(results):
    if not isinstance(results, tuple):
        return [results]
    return [each for result in results for each in flattened(result)]


def pairs(expression, ours, theirs):
    arrays = {name: xp.asarray(each) for name, each in ours.items()}
    both = [
        eval(expression, {"m": m, "np": np, **given}) for m, given in [(xp, arrays), (np, theirs)]
    ]
    return zip(*map(flattened, both), strict=True)


def assert_close(ours, theirs):
    assert isinstance(ours, xp.Array)
    assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
    close = 64 * np.finfo(theirs.dtype).eps if theirs.dtype.kind in "fc" else 0
    np.testing.assert_allclose(np.asarray(ours), np.asarray(theirs), close, close, strict=True)


@pytest.mark.parametrize("expression", COMPLEX)
def test_complex_numbers_agree_with_numpy(expression, parts):
    z = parts[0] + 1j * parts[1]
    data = {"z": z, "w": z[1].astype(np.complex128)}
    for ours, theirs in pairs(expression, data, data):
        assert_close(ours, theirs)


@pytest.mark.parametrize("expression", KEPT)
def test_what_keeps_16_bits(expression, parts, half):
    for ours, theirs in pairs(expression, {"h": parts[0].astype(half)}, {"h": parts[0]}):
        expected = np.asarray(theirs, half if theirs.dtype.kind == "f" else None)
        assert ours.dtype == expected.dtype
        assert_same(np.asarray(ours), expected)


@pytest.mark.parametrize("expression", COMPUTED)
def test_what_gives_float32(expression, parts, half):
    for ours, theirs in pairs(expression, {"h": parts[0].astype(half)}, {"h": parts[0]}):
        assert_close(ours, theirs)


def test_assignment_keeps_16_bits(parts, half):
    expected, x = parts[0], xp.asarray(parts[0].astype(half))
    for each in [expected, x]:
        each += 1
        each[0] = 7
        each[each < 0] = 0.5
        each[1, :2] = np.float16([3, 4])
    assert_same(np.asarray(x), expected.astype(half))
    with pytest.raises(TypeError, match=r"complex64.*cannot replace"):
        x += 1j


def test_assignment_to_complex_numbers():
    z = xp.zeros(3, dtype=xp.complex64)
    z[0], z[1:] = 1j, xp.arange(2)
    z *= np.complex128(2j)
    assert_same(np.asarray(z), np.complex64([-2, 0, 2j]))


def test_a_large_array_of_halves_is_stored_in_16_bits(default_gpu, half):
    x = xp.asarray(np.ones(50_000, half))
    assert [(each.dtype, each.nbytes) for each in default_gpu.arrays()] == [(x.dtype, 100_000)]


def test_numbers_are_rounded_once_to_bfloat16():
    x = xp.asarray([1 + 2**-8 + 2**-40, 2**63], dtype=xp.bfloat16)
    assert [*map(float, x)] == [1 + 2**-7, 2**63]


def test_pythons_values(half):
    x, z = xp.asarray(2.5, dtype=half), xp.asarray(1 - 2j, dtype=xp.complex64)
    assert (float(x), int(x), bool(x), f"{x:.2f}", str(x)) == (2.5, 2, True, "2.50", "2.5")
    assert repr(x) == f"Array(2.5, dtype={half})"
    assert (complex(z), bool(z), repr(z)) == (1 - 2j, True, "Array(1.-2.j, dtype=complex64)")
    with pytest.raises(TypeError, match="complex"):
        float(z)


def test_promotion():
    for expected, *given in [
        (xp.complex64, xp.float32, 1j),
        (xp.complex64, xp.bfloat16, xp.complex64, 1.0),
        (xp.complex128, xp.float64, xp.complex64),
        (xp.complex128, xp.int32, 1j),
        (xp.float16, xp.float16, xp.float16, 1.0),
        (xp.bfloat16, xp.bfloat16, xp.uint8),
        (xp.float32, xp.float16, xp.bfloat16),
        (xp.float32, xp.float16, xp.int16),
        (xp.float64, xp.bfloat16, xp.int32),
    ]:
        assert xp.result_type(*given) == expected, given
    for narrow, wide in [("float32", "complex64"), ("bfloat16", "float32"), ("int8", "float16")]:
        assert (xp.can_cast(narrow, wide), xp.can_cast(wide, narrow)) == (True, False)
    assert not xp.can_cast(xp.float16, xp.bfloat16)


@pytest.mark.parametrize("name", ["float16", "bfloat16", "complex64", "complex128"])
def test_limits_and_kinds(name):
    dtype = getattr(xp, name)
    ours, theirs = xp.finfo(dtype), ml_dtypes.finfo(dtype)
    for field in ["bits", "eps", "max", "min", "smallest_normal"]:
        assert getattr(ours, field) == float(getattr(theirs, field)), field
    assert ours.dtype == theirs.dtype
    kinds = ["bool", "integral", "real floating", "complex floating", "numeric"]
    own = "complex floating" if "complex" in name else "real floating"
    assert [kind for kind in kinds if xp.isdtype(dtype, kind)] == [own, "numeric"]


def test_the_default_complex_type():
    defaults = xp.__array_namespace_info__().default_dtypes()
    assert defaults["complex floating"] == xp.asarray(1j).dtype == xp.complex128


class OnlyDlpack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


@pytest.mark.parametrize(("name", "widened"), [("float16", "float32"), ("complex64", "complex64")])
def test_dlpack(default_gpu, name, widened):
    x = np.array([1, 2], name)
    assert_same(np.from_dlpack(xp.from_dlpack(OnlyDlpack(x))), x)
    assert_same(default_gpu.copy(OnlyDlpack(x)), x.astype(widened))


def test_dlpack_has_no_bfloat16():
    with pytest.raises(BufferError):
        np.from_dlpack(xp.ones(2, dtype=xp.bfloat16))


@pytest.mark.parametrize("expression", ["xp.sort(z)", "xp.max(z)", "z < 1", "xp.astype(z, float)"])
def test_complex_numbers_have_no_order_and_no_real_value(expression):
    with pytest.raises(gpulane.InvalidArgumentError, match="complex"):
        eval(expression, {"xp": xp, "z": xp.asarray([1j, 2])})
