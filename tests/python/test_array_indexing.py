"""Reading from and assigning to gpulane.array's arrays by random indices, against NumPy."""

import numpy as np
import pytest

import gpulane.array as xp

pytestmark = pytest.mark.usefixtures("default_gpu")

# Those that the client keeps, and one that the daemon does.
SHAPES = [(), (7,), (3, 0, 2), (4, 1, 5), (3, 4, 2, 3), (20, 30, 10)]


def random_key(rng, shape):
    """Any mixture of what NumPy takes, which may be wrong as a whole."""
    key, axis = [], 0
    while rng.random() < 0.8:
        length = shape[axis] if axis < len(shape) else 1
        match rng.integers(9 if axis < len(shape) else 2):
            case 0:
                key.append(None)
            case 1:
                key.append(bool(rng.integers(4)))
            case 2 if not any(item is ... for item in key):
                key.append(...)
                axis = rng.integers(axis, len(shape) + 1)
            case 3:
                key.append(int(rng.integers(-length - 1, length + 1)))
                axis += 1
            case 4 | 5 if length:
                lengths = [(), (1,), (3,), (2, 1), (2, 3)][rng.integers(5)]
                key.append(np.asarray(rng.integers(-length, length, lengths, np.int16)))
                axis += 1
            case 6:
                key.append(rng.random(shape[axis : axis + rng.integers(1, 4)]) < 0.5)
                axis += key[-1].ndim
            case _:
                ends = [rng.choice([None, *range(-length - 1, length + 2)]) for _ in range(2)]
                key.append(slice(*ends, rng.choice([None, 1, 2, -1, -3])))
                axis += 1
    return tuple(key)


def on_device(key):
    return tuple(xp.asarray(each) if isinstance(each, np.ndarray) else each for each in key)


def assert_same(ours, theirs, key=None):
    assert ours.shape == theirs.shape, key
    np.testing.assert_array_equal(np.asarray(ours), theirs, str(key), strict=True)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_random_keys(shape, rng):
    expected = np.asarray(rng.integers(0, 1000, shape, np.int32))
    x = xp.asarray(expected)
    for _ in range(150):
        key = random_key(rng, shape)
        if expected.ndim + sum(each is None or isinstance(each, bool) for each in key) > 6:
            continue
        try:
            part = expected[key]
        except IndexError:
            with pytest.raises(IndexError):
                np.asarray(x[on_device(key)])
            continue
        assert_same(x[on_device(key)], part, key)
        value = rng.integers(0, 1000, part.shape[rng.integers(part.ndim + 1) :])
        expected[key] = value
        x[on_device(key)] = xp.asarray(value)
        assert_same(x[on_device(key)], expected[key], key)
    assert_same(x, expected)


def test_what_else_can_be_an_index_or_a_value():
    expected = np.arange(12).reshape(3, 4)
    x = xp.asarray(expected)
    for key in [[2, 0], [], ([0, 1], [1, 2]), np.int8(1), [True, False, True], range(2)]:
        assert_same(x[key], expected[key], key)
    assert_same(x[xp.asarray(1) :], expected[1:])
    for each in x, expected:
        each[0] = [9, 8, 7, 6]
        each[1, :2] = 2.9
        each[2] = np.ones((1, 1, 4))
        each[each > 7] *= -1
        each[[0, 0], [1, 1]] = [5, 6]
        each[1:] += each[:-1]
    assert_same(x, expected)


@pytest.mark.parametrize("shape", [(0,), (3, 0), (0, 4)], ids=str)
def test_an_empty_mask_picks_nothing(shape):
    x, mask = xp.ones((3, 4)), xp.zeros(shape, dtype=xp.bool)
    assert_same(x[mask], np.ones((0, *x.shape[mask.ndim :])))
    x[mask] = 0
    assert xp.all(x)


@pytest.mark.parametrize(
    "key", [3, -4, (0, 0, 0), (..., ...), 1.0, "a", [0.5], [True], ([0, 1], [0, 1, 2]), ([0], 4)]
)
@pytest.mark.parametrize("computed", [False, True])
def test_a_wrong_index_is_raised_at_its_line(key, computed):
    x = xp.asarray(np.ones((3, 4))) if computed else xp.ones((3, 4))
    with pytest.raises(IndexError):
        x[key]
    with pytest.raises(IndexError):
        x[key] = 0


def test_a_wrong_value_is_raised_at_its_line():
    x = xp.zeros((3, 4), dtype=xp.int8)
    with pytest.raises(ValueError, match="broadcast"):
        x[0] = [1, 2]
    with pytest.raises(OverflowError):
        x[0] = 300
    assert not xp.any(x)


@pytest.mark.parametrize("key", [[3], ([0], [4]), ([1], [-5]), (slice(None), [4])], ids=str)
def test_an_index_in_the_data_is_checked_against_its_own_axis(key):
    x = xp.ones((3, 4))
    part = x[key]
    x[key] = 0
    for each in part, x:
        with pytest.raises(IndexError):
            np.asarray(each)
