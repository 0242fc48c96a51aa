"""What callers may pass, and what they are told if they may not."""

import array
import pickle

import numpy as np
import pytest

import gpulane
from tests.harness.data import assert_same
from tests.python.helpers import WAYS

X = np.arange(24_000, dtype=np.int32).reshape(400, 60)

LAYOUTS = {
    "strided": X[::2, ::-3],
    "fortran": np.asfortranarray(X),
    "big-endian": X.astype(">i4"),
    "big-endian floats": X.astype(">f8").T,
    "broadcast": np.broadcast_to(X[0], X.shape),
    "read-only": np.frombuffer(X.tobytes(), np.int32),
    "unaligned": np.frombuffer(b"\0" + X.tobytes(), np.int32, offset=1),
    "one of a column": X[:1, 3],
    "long long": X.astype(np.longlong),
    "no rows": X[:0],
    "list": X.tolist(),
    "buffer": array.array("h", range(9)),
}


@pytest.mark.parametrize("way", WAYS)
def test_any_layout(gpu, way):
    for name, x in LAYOUTS.items():
        result = gpu.increment(x, transport=way)
        assert_same(result, np.asarray(x) + 1, name)
        assert result.flags.writeable
        assert result.flags.c_contiguous


@pytest.mark.parametrize("way", ["auto", "stream", "parallel", "shared"])
def test_numbers_and_nothing(gpu, way):
    for x in [3, 2.5, np.uint8(7), np.array(1.5, ">f4"), [], X[:, :0]]:
        assert_same(gpu.increment(x, transport=way), np.asarray(np.asarray(x) + 1))
        assert_same(gpu.put(x, transport=way).get(transport=way) + 1, np.asarray(x) + 1)


def test_a_mapped_file(gpu, tmp_path):
    np.save(tmp_path / "x.npy", X)
    assert_same(gpu.flip(np.load(tmp_path / "x.npy", mmap_mode="r")), np.flip(X))


def test_float16_is_widened(gpu):
    x = np.float16([0.1, -2, 65504])
    for given in [x, x.astype(">f2")]:
        assert_same(gpu.sort(given), np.sort(np.float32(x)))
    assert gpu.put(x).dtype == np.float32


@pytest.mark.parametrize(
    ("dtype", "other"),
    [
        ("float32", 0.1),
        ("float32", 2**63),
        ("float32", np.float64(0.1)),
        ("float32", np.array(0.1)),
        ("float32", [0.1]),
        ("int8", 100),
        ("int8", True),
        ("int8", np.int64(100)),
        ("int8", [100]),
        ("int32", 2.0),
        ("uint64", 2**64 - 1),
        ("bool", 3),
    ],
)
def test_only_python_numbers_are_weak(gpu, dtype, other):
    x = np.array([0, 1, 50]).astype(dtype)
    assert_same(gpu.run(gpulane.chain(x) + other), x + other)
    assert_same(gpu.transform(other, "multiply", x), other * x)


def test_integers_that_do_not_fit(gpu):
    with pytest.raises(ValueError, match="300 does not fit int8"):
        gpu.transform(np.int8([1]), "add", 300)
    with pytest.raises(ValueError, match="more than 64 bits"):
        gpu.transform([1], "add", 2**64)


@pytest.mark.parametrize(
    ("x", "name"),
    [
        (np.zeros(2, np.clongdouble), "complex256"),
        (np.zeros(2, "V2"), "void16"),
        (np.array([None]), "object"),
        (np.zeros(2, "i4,f4"), "structured"),
        (np.ma.array([1, 2], mask=[0, 1]), "masked"),
        ("12", "string"),
        (np.zeros(2, "datetime64[s]"), "datetime64"),
    ],
)
def test_what_is_refused_by_name(gpu, x, name):
    for attempt in [gpu.sort, gpu.put, gpulane.chain, lambda mask: gpu.convolve([1], mask)]:
        with pytest.raises(TypeError, match=f"no {name}"):
            attempt(x)


def test_wrong_arguments_are_named(gpu):
    frozen = np.frombuffer(X.tobytes(), np.int32)
    for words, attempt in {
        "mode is 'ful' but must be one of same, full": lambda: gpu.convolve(X, [1], "ful"),
        "op is 'mode'": lambda: gpu.reduce(X, "mode"),
        "function is 'pigeon'": lambda: gpu.transform(X, "pigeon"),
        "transport is 'pigeon'": lambda: gpu.sort(X, transport="pigeon"),
        "flatten": lambda: gpu.sort(X, None),
        "timeout is -1": lambda: gpu.sort(X, timeout=-1),
        "expiry is 0": lambda: gpu.put(X, expiry=0),
        "negative length": lambda: gpu.full(-1, 0),
        "device": lambda: gpu.sort(X, device=99),
        "out overlaps": lambda: gpu.sort(X[:3], out=X[2:5]),
        "contiguous": lambda: gpu.sort(X, out=np.zeros_like(X, order="F")),
        "writable": lambda: gpu.sort(X.ravel(), out=frozen),
    }.items():
        with pytest.raises(gpulane.InvalidArgumentError, match=words):
            attempt()
    for words, attempt in {
        "'reverse'; sort takes x, axis, descending, top, device": lambda: gpu.sort(X, reverse=True),
        "'axis'; convolve takes .* axes, .* timeout, .* out$": lambda: gpu.convolve(X, [1], axis=0),
        "'expire'; put takes expiry, device, .* timeline$": lambda: gpu.put(X, expire=1),
        "'expiry'; run takes device": lambda: gpu.run(X, expiry=1),
        "'out' holds a single result": lambda: gpu.run(X, X, out=X.copy()),
        "'out'": lambda: gpu.unique_counts(X, out=X.copy()),
        "out is a list": lambda: gpu.sort([1], out=[0]),
        "by is a str": lambda: gpu.increment(X, "1"),
        "no float128": lambda: gpu.cast(X, np.longdouble),
    }.items():
        with pytest.raises(TypeError, match=words):
            attempt()


def test_an_error_can_cross_to_another_process(gpu):
    with pytest.raises(IndexError) as caught:
        gpu.take([1, 2], [2])
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), copy.code) == (gpulane.OutOfRangeError, "OUT_OF_RANGE")
    assert (str(copy), copy.request_id) == (str(caught.value), caught.value.request_id)
