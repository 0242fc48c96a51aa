"""The functions and operators of gpulane.array, and NumPy's on its arrays, against NumPy."""

import copy
import inspect
import operator
import pickle

import numpy as np
import pytest

import gpulane
import gpulane.array as xp
from gpulane._expr.functions import ElementwiseMethods
from gpulane._rpc.contract import choices

pytestmark = pytest.mark.usefixtures("default_gpu")

# The standard has one as `negative`, lacks one, and gives the others signatures of their own.
ELEMENTWISE = sorted(choices("Function").keys() - {"negate", "cast", "astype", "clip", "where"})
BINARY = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow"]
BINARY += ["and_", "or_", "xor", "lshift", "rshift"]

# In these, `m` is the namespace. `f` is float32[4, 5, 6], `i` int16[4, 5, 6], and `v` float64[30].
STANDARD = """
m.arange(7)
m.arange(9, -4, -3, dtype=m.int8)
m.arange(2**62, -2**62, -2**60 - 1)
m.arange(0.5, 2, 0.25, dtype=m.float32)
m.arange(3, 1)
m.linspace(-1, 0.7, 12)
m.linspace(0, 1, 4, endpoint=False, dtype=m.float32)
m.linspace(2, 3, 1)
m.eye(3, 5, k=1)
m.eye(3, k=-9, dtype=m.bool)
m.full((2, 3), 2**63 - 1)
m.full((), True)
m.full_like(i, 7)
m.zeros((0, 3))
m.zeros_like(f, dtype=m.uint8)
m.ones((70, 70), dtype=m.int32)
m.ones_like(v)
m.tril(f, k=1)
m.triu(i > 0, k=-1)
m.meshgrid(v, v[:3], v[:2])
m.meshgrid(v, v[:3], indexing="ij")
m.asarray([[v[0], 1.5], [v[1], v[2]]])
m.asarray(i, dtype=m.float32)
m.astype(f * 9, m.int8)
m.broadcast_to(v, (2, 30))
m.broadcast_arrays(f[0], i[:, :1])
m.concat([f, i], axis=1)
m.concat([f, v], axis=None)
m.stack([v, -v], axis=-1)
m.unstack(f, axis=1)
m.expand_dims(v, axis=(0, -1))
m.squeeze(f[:1, :, :1], axis=(0, 2))
m.reshape(f, (-1, 3))
m.permute_dims(f, (1, 2, 0))
m.moveaxis(f, (0, 1), (-1, 0))
m.matrix_transpose(f)
(f.T, f.mT)
m.flip(f)
m.flip(f, axis=(0, -1))
m.roll(f, 7)
m.roll(f, (1, -2), axis=(0, 2))
m.repeat(f, 2, axis=1)
m.repeat(f, m.asarray([2, 0, 3, 1]), axis=0)
m.repeat(v[:3], m.asarray([2]))
m.tile(f, (2, 1, 1, 3))
m.tile(f, (2,))
m.take(f, m.asarray([-1, 0, 0]), axis=1)
m.take_along_axis(f, m.argsort(f, axis=1), axis=1)
m.sum(i)
m.sum(f, axis=(0, 2), keepdims=True)
m.sum(i, axis=())
m.sum(i, dtype=m.int8)
m.prod(f, axis=0, dtype=m.float64)
(m.min(f, axis=1), m.max(i), m.argmin(i, axis=2), m.argmax(f, keepdims=True))
(m.all(i, axis=0), m.any(i > 8, axis=(1, 2)), m.count_nonzero(i, axis=1))
m.mean(f, axis=-1)
(m.var(v), m.var(f, axis=0, correction=1), m.std(f, axis=(0, 1), correction=1.5))
m.cumulative_sum(i, axis=1, include_initial=True)
m.cumulative_prod(v, include_initial=True)
m.diff(f, axis=1, n=2)
m.diff(v, prepend=v[:2], append=0.0)
m.diff(i > 0)
m.sort(f, axis=0)
m.argsort(i, stable=True)
m.where(f > 0, f, 0)
m.clip(f, -0.5, f[0] + 9)
m.clip(i, min=-10**6, max=3)
m.nonzero(i > 3)
m.searchsorted(m.sort(v), f, side="right")
m.searchsorted(v, v, sorter=m.argsort(v))
m.isin(i, m.asarray([3, -2, 3, 99]))
m.isin(i, 4, invert=True)
m.isin(i, i[:0])
m.unique_all(i)
m.unique_counts(i)
m.unique_inverse(i)
m.unique_counts(m.asarray([m.nan, 1.0, m.nan, 1.0]))
m.sort(m.unique_values(i))
m.vecdot(f, f[0])
m.vecdot(i, i, axis=-3)
(-f, +f, abs(i), ~i, divmod(i, 3), divmod(7, i | 1), 2.0**f, 1 - i, f + 10**30)
(i < 2, i <= f, 2 > i, i >= i[0], i == 3, i != [1, 2, 3, 4, 5, 6])
""".strip().splitlines()

# NumPy's own functions, in its own spelling.
NUMPY = """
np.sum(f)
np.sum(i, 1, np.int32)
np.sqrt(abs(f))
np.arctan2(f, 2)
np.power(np.float32(2), f)
np.rint(f * 9)
np.reciprocal(i | 1)
np.divmod(i, 4)
np.arange(6) - i
np.float32(2) * f
np.add.reduce(f)
np.maximum.reduce(f, axis=None)
np.logical_or.reduce(i > 7, axis=1)
np.minimum.accumulate(f, axis=1)
(np.amax(f, 0), np.min(i), np.argmax(f, 1), np.any(i), np.count_nonzero(i))
(np.mean(i, 0), np.mean(f, dtype=np.float64), np.std(f, 1, ddof=1), np.var(v))
(np.cumsum(i), np.cumprod(f, 2), np.diff(f, 2, 0))
(np.median(f), np.median(i, (0, 2), keepdims=True), np.nanmedian(np.where(v > 1, np.nan, v)))
(np.quantile(v, 0.3), np.quantile(i, [0.1, 0.9], 1, method="lower"), np.nanquantile(v, v * 0))
(np.percentile(v, [5, 95]), np.nanpercentile(np.where(v > 1, np.nan, v), 40))
(np.histogram(f), np.histogram(i, 4, (-5, 5)), np.histogram(v, np.sort(v)[::5], weights=v))
(np.histogram(np.arange(30), [0, 7, 20], weights=v), np.histogram(v, np.int8(3), weights=v))
(np.sort(f, None), np.argsort(i, 0, kind="stable"))
np.searchsorted(np.sort(v), 0.1, "right")
(np.where(i), np.where(i > 0, f, -f), np.flatnonzero(i))
np.unique(i)
np.unique(i, return_inverse=True, return_counts=True)
(np.clip(i, 0, 3), np.clip(i, np.float64(-0.5), None), np.round(f * 9))
np.isclose(f, f * (1 + 2e-5 * np.astype(i > 0, np.float32)))
(np.reshape(f, (5, -1)), np.ravel(f), np.transpose(f), np.transpose(f, (0, 2, 1)))
(np.swapaxes(f, 0, -1), np.squeeze(f[:1]), np.expand_dims(v, 1), np.copy(v))
(np.concatenate([f, np.ones((4, 5, 1), np.float32)], 2), np.stack([v, v], 1))
(np.flip(f, 1), np.roll(f, 2, 1), np.repeat(v, 2), np.tile(v, 2))
(np.take(f, [7, 0]), np.take(f, [1], 2), np.take_along_axis(f, np.argsort(f), -1))
(np.zeros_like(f), np.full_like(i, 3, np.int8), np.tril(f, 1))
""".strip().splitlines()

WRONG = {
    "f + v": (ValueError, "broadcast"),
    "f & 1": (ValueError, "no floats"),
    "i + 10**6": (ValueError, "does not fit int16"),
    "i ** -1": (ValueError, "negative power"),
    "f + 'a'": (TypeError, "unsupported operand"),
    "m.asarray(['a'])": (TypeError, "no string arrays"),
    "m.asarray([300], dtype=m.int8)": (OverflowError, "300"),
    "m.asarray(np.ones(3), copy=False)": (ValueError, "needs a copy"),
    "m.zeros(3, device='cuda')": (ValueError, "must be a gpulane.Client"),
    "m.zeros(-1)": (ValueError, "negative"),
    "m.zeros((1,) * 9)": (ValueError, "8"),
    "m.arange(0, 1, 0)": (ValueError, "step is 0"),
    "m.arange(200, dtype=m.int8)": (OverflowError, "int8"),
    "m.reshape(f, (7, -1))": (ValueError, "shape"),
    "m.permute_dims(f, ())": (ValueError, "axes"),
    "m.concat([f, v])": (ValueError, "float64"),
    "m.concat([])": (ValueError, "no arrays"),
    "m.squeeze(f, 0)": (ValueError, "length 1"),
    "m.expand_dims(v, 2)": (IndexError, "axis is 2"),
    "m.sum(f, axis=(0, -3))": (ValueError, "twice"),
    "m.max(f[:0])": (ValueError, "max"),
    "m.cumulative_sum(f)": (ValueError, "name one"),
    "m.repeat(v[:2], [1, -1])": (ValueError, "0 or more"),
    "m.vecdot(f, f[..., :1])": (ValueError, "lengths 6 and 1"),
    "m.nonzero(v[0])": (ValueError, "one axis"),
    "v.mT": (ValueError, "two axes"),
    "bool(v)": (ValueError, "neither true nor false"),
    "float(v)": (TypeError, "no axes"),
    "len(v[0])": (TypeError, "no axes"),
    "range(v[0])": (TypeError, "no index"),
    "f @ f": (NotImplementedError, "does not offer matmul"),
    "m.matmul(f, f)": (NotImplementedError, "does not offer matmul"),
    "m.tensordot(f, f)": (NotImplementedError, "does not offer tensordot"),
    "np.ones(30) @ v": (NotImplementedError, "does not offer matmul"),
    "np.cbrt(f)": (TypeError, "does not offer NumPy's cbrt"),
    "np.add.outer(v, v)": (TypeError, "does not offer NumPy's add.outer"),
    "np.histogram(f, 'auto')": (TypeError, "numpy.histogram .* a number, or the edges"),
    "np.histogram(f, density=True)": (TypeError, "numpy.histogram .* 'density'"),
    "np.quantile(f, 0.5, method='hazen')": (ValueError, "method is 'hazen'"),
    "np.linalg.inv(f)": (TypeError, "does not offer NumPy's inv"),
    "np.sum(f, where=f > 0)": (TypeError, "numpy.sum .* 'where'"),
    "np.add(f, 1, where=f > 0)": (TypeError, "numpy.add .* 'where'"),
}


@pytest.fixture
def data(rng):
    return {
        "f": rng.standard_normal((4, 5, 6), np.float32),
        "i": rng.integers(-9, 10, (4, 5, 6), np.int16),
        "v": rng.standard_normal(30),
    }


def evaluate(expression, namespace, data):
    arrays = {name: namespace.asarray(each) for name, each in data.items()}
    return eval(expression, {"m": namespace, "np": np, **arrays})


def assert_like(ours, theirs):
    if isinstance(theirs, tuple):
        assert getattr(ours, "_fields", None) == getattr(theirs, "_fields", None)
        for pair in zip(ours, theirs, strict=True):
            assert_like(*pair)
        return
    assert isinstance(ours, xp.Array)
    assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
    if theirs.dtype.kind == "f":
        close = 64 * np.finfo(theirs.dtype).eps
        np.testing.assert_allclose(np.asarray(ours), theirs, close, close, strict=True)
    else:
        np.testing.assert_array_equal(np.asarray(ours), theirs, strict=True)


@pytest.mark.parametrize("expression", STANDARD + NUMPY)
def test_it_agrees_with_numpy(expression, data):
    assert_like(evaluate(expression, xp, data), evaluate(expression, np, data))


@pytest.mark.parametrize("expression", WRONG)
def test_a_mistake_is_raised_at_its_line(expression, data):
    kind, words = WRONG[expression]
    with pytest.raises(kind, match=words):
        evaluate(expression, xp, data)


@pytest.mark.parametrize("name", ELEMENTWISE)
def test_each_function_of_the_contract(name, rng):
    count = len(inspect.signature(getattr(ElementwiseMethods, name)).parameters)
    given = rng.integers(0, 9, (count, 50)) if "bitwise" in name else rng.normal(0, 2, (count, 50))
    with np.errstate(invalid="ignore"):
        expected = getattr(np, name)(*given)
    assert name in xp.__all__
    assert getattr(xp, name).__name__ == name
    assert_like(getattr(xp, name)(*map(xp.asarray, given)), expected)
    assert_like(getattr(np, name)(*map(xp.asarray, given)), expected)


@pytest.mark.parametrize("name", BINARY)
def test_each_operator_is_also_reflected_and_in_place(name, rng):
    a, b = rng.integers(1, 6, (2, 3, 4)).astype(float if name == "truediv" else int)
    plain, in_place = getattr(operator, name), getattr(operator, f"i{name.rstrip('_')}")
    x = alias = xp.asarray(a)
    earlier = xp.asarray(x, copy=True)
    assert_like(plain(3, x), plain(3, a))
    assert_like(plain(b, x), plain(b, a))
    assert in_place(x, xp.asarray(b[0])) is alias
    assert_like(alias, plain(a, b[0]))
    assert_like(earlier, a)


def test_an_operator_in_place_keeps_the_type_and_the_shape():
    x = xp.ones(3, dtype=xp.int8)
    x += xp.arange(3)
    with pytest.raises(TypeError, match=r"float32\[3\], which cannot replace int8\[3\]"):
        x /= 2
    with pytest.raises(ValueError, match=r"int8\[2, 3\], which cannot replace int8\[3\]"):
        x += xp.ones((2, 3), dtype=xp.int8)
    assert_like(x, np.int8([1, 2, 3]))


def test_numpy_fills_out():
    x, host = xp.arange(3.0), np.ones(3)
    host += x
    assert np.multiply(x, 2, out=x) is x
    assert host.tolist() == [1, 2, 3]
    assert_like(x, np.array([0.0, 2, 4]))


def test_numpy_answers_questions():
    x = xp.asarray([[1.0, xp.nan]])
    assert (np.shape(x), np.ndim(x), np.size(x), np.result_type(x, 1)) == ((1, 2), 2, 2, x.dtype)
    assert (np.allclose(x, x), np.allclose(x, x + 1e-9, equal_nan=True)) == (False, True)
    assert (np.array_equal(x, x), np.array_equal(x, x, equal_nan=True)) == (False, True)
    assert not np.array_equal(x[0, :1], [[1.0]])


def test_where_the_standard_and_numpy_differ():
    x = xp.asarray([0.1, 0.2], dtype=xp.float32)
    assert np.isnan(float(xp.var(x, correction=2)))
    assert xp.clip(x, max=xp.asarray(0.15)).dtype == xp.float32
    assert int(xp.searchsorted(x, 0.1, side="right")) == 1
    assert_like(xp.sort(x, descending=True), np.float32([0.2, 0.1]))
    assert_like(xp.linspace(-1.5e308, 1.5e308, 3), np.array([-1.5e308, 0, 1.5e308]))


def test_the_types_are_those_of_the_contract(default_gpu):
    info = xp.__array_namespace_info__()
    # The standard lets it list no types but its own.
    assert list(info.dtypes()) == [name for name in choices("Dtype") if "float16" not in name]
    for name, dtype in {**info.dtypes(), "float16": xp.float16, "bfloat16": xp.bfloat16}.items():
        assert getattr(xp, name) == xp.empty(2, dtype=dtype).dtype == np.dtype(name)
    assert list(info.dtypes(kind=("bool", xp.int8))) == ["bool", "int8"]
    assert info.default_dtypes()["real floating"] == xp.asarray(0.5).dtype
    assert info.devices() == (info.default_device(),) == (default_gpu,)
    assert info.capabilities()["max dimensions"] == 8


def test_promotion_and_limits():
    assert xp.result_type(xp.int8, xp.ones(1, dtype=xp.uint8), 1) == xp.int16
    assert xp.result_type(1.0, xp.float32) == xp.float32
    assert xp.can_cast(xp.uint8, xp.int16)
    assert not xp.can_cast(xp.int16, xp.uint8)
    assert not xp.can_cast(xp.uint64, xp.int64)
    assert (xp.finfo(xp.float32).eps, xp.iinfo(xp.int8).min) == (2**-23, -128)
    assert xp.isdtype(xp.uint8, "integral")
    assert not xp.isdtype(xp.bool, "numeric")
    assert xp.broadcast_shapes((2, 1), (3,)) == (2, 3)


def test_an_array_as_pythons_values():
    x = xp.arange(3) + 1
    assert (bool(x[0]), int(x[1]), float(x[2]), complex(x[0])) == (True, 2, 3.0, 1 + 0j)
    assert (len(x), [*map(int, x)], "abc"[x[0]], 3 in x, 4 in x) == (3, [1, 2, 3], "b", True, False)
    assert (str(x), repr(x)) == ("[1 2 3]", "Array([1, 2, 3], dtype=int64)")
    assert f"{xp.mean(x):.2f}" == "2.00"
    assert operator.ne(x, None)
    assert x.__array_namespace__(api_version=xp.__array_api_version__) is xp
    with pytest.raises(TypeError, match="pickled"):
        pickle.dumps(x)


@pytest.mark.parametrize("size", [3, 30_000])
def test_no_array_shares_its_elements(size):
    host = np.zeros(size)
    x = xp.asarray(host)
    others = [x + host, x[:], xp.reshape(x, (size,)), copy.copy(x), xp.astype(x, x.dtype)]
    assert xp.asarray(x) is xp.astype(x, x.dtype, copy=False) is x
    host[:] = 1
    np.asarray(x)[:] = 2
    np.from_dlpack(x)[:] = 3
    assert not xp.any(x)
    x[0] = 4
    assert not any(map(xp.any, others))


class OnlyDlpack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_anything_with_dlpack_is_an_input(default_gpu):
    given, expected = OnlyDlpack(np.int8([3, 9, 1, 9, 2])[::2]), np.int8([1, 2, 3])
    assert_like(xp.sort(xp.from_dlpack(given)), expected)
    assert_like(xp.sort(xp.zeros(3, dtype=xp.int8) + given), expected)
    assert default_gpu.sort(given).tolist() == [1, 2, 3]
    assert default_gpu.run(gpulane.chain(given) + given).tolist() == [6, 2, 4]
    with pytest.raises(TypeError, match="through DLPack"):
        default_gpu.sort(OnlyDlpack(np.array(["a"])))
    with pytest.raises(BufferError, match="only as a copy"):
        np.from_dlpack(xp.ones(3), copy=False)
