"""Indexing, and the methods that rearrange arrays, take what NumPy's take."""

import numpy as np
import pytest

import gpulane
from tests.harness.data import assert_same

X = np.arange(24, dtype=np.int32).reshape(2, 3, 4)
ORDER = np.argsort(-X % 5, 1)

# Each is the same for a chain as for NumPy's array.
ALIKE = {
    "a position": lambda x: x[-1],
    "ranges": lambda x: x[:, np.int8(1) :, ::-2],
    "an ellipsis and new axes": lambda x: x[None, ..., np.array(2), None],
    "ends past 64 bits": lambda x: x[-(2**70) : 2**70],
    "no index": lambda x: x[()],
    "lengths one by one": lambda x: x.reshape(4, -1),
    "lengths together": lambda x: x.reshape((np.int64(6), 4)).T,
    "axes one by one": lambda x: x.transpose(1, 0, 2),
    "axes together": lambda x: x.transpose([2, 0, -2]),
    "repeat": lambda x: x.repeat(2, axis=1),
    "several axes": lambda x: x.max((0, 2), keepdims=True),
    "any": lambda x: (x > 20).any(axis=(1, 2)),
    "all": lambda x: x.all(0),
    "searchsorted": lambda x: x.reshape(-1).searchsorted([3, 99], side="right"),
}


@pytest.mark.parametrize("name", ALIKE)
def test_chains_and_stored_arrays(gpu, name):
    with gpu.put(X) as stored:
        for x in [gpulane.chain(X), stored]:
            assert_same(gpu.run(ALIKE[name](x)), ALIKE[name](X))


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("reshape", [X, -1]),
        ("transpose", [X]),
        ("broadcast_to", [X[0, 0], (2, 4)]),
        ("concatenate", [[X, X / 2, X], -1]),
        ("pad", [X, 1]),
        ("pad", [X, (1, 2)]),
        ("pad", [X, [(1, 2), (0, 0), (3, 0)], "wrap"]),
        ("roll", [X, 5]),
        ("roll", [X, (1, -1), (0, 2)]),
        ("repeat", [X, 2]),
        ("take_along_axis", [X, ORDER, 1]),
        ("searchsorted", [[1, 5, 9], X]),
    ],
)
def test_the_clients_methods(gpu, name, arguments):
    assert_same(getattr(gpu, name)(*arguments), getattr(np, name)(*arguments))


def test_pad_some_axes_with_a_constant(gpu):
    expected = np.pad(X, [(0, 0), (0, 0), (2, 2)], constant_values=7)
    assert_same(gpu.pad(X, 2, axes=-1, constant=7), expected)


def test_scatter(gpu):
    assert gpu.scatter([1, 2, 3], [0, 2, 0], [7, 8, 9]).tolist() == [9, 2, 8]
    assert gpu.scatter([1, 2, 3], [], 0).tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    "index", [True, np.True_, [0], X > 0, 0.5, "a", slice(0.5), gpulane.chain(X)]
)
def test_what_is_no_basic_index(index):
    with pytest.raises(TypeError, match="integer"):
        gpulane.chain(X)[index]


def test_a_chain_cannot_be_iterated_over():
    with pytest.raises(TypeError, match="not iterable"):
        list(gpulane.chain(X))


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda x: x.sum(()), "empty sequence"),
        (lambda x: x.roll(1, []), "empty sequence"),
        (lambda x: x.pad([1, 2, 3]), "widths must be"),
        (lambda x: x.pad(0.5), "widths must be"),
        (lambda x: x.searchsorted(1, "up"), "left, right"),
        (lambda _: gpulane.concatenate([]), "at least one"),
    ],
)
def test_refusals(make, words):
    with pytest.raises(gpulane.InvalidArgumentError, match=words):
        make(gpulane.chain(X))
