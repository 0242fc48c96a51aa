"""Every elementwise function of the contract is a method of a chain, and a name for `transform`."""

import inspect
import operator

import numpy as np
import pytest

import gpulane
from tests.harness.contract import OPERANDS
from tests.harness.data import assert_same
from tests.harness.elementwise import numpys


def operands_for(name, rng):
    """Quarters from -2 to 2, which have zeros and ties, or integers if NumPy needs those."""
    numbers = rng.integers(-8, 9, (1 + len(OPERANDS[name]), 500))
    try:
        numpys(name, *numbers / 4)
    except TypeError:
        return abs(numbers)
    return numbers / 4


@pytest.mark.parametrize("name", OPERANDS)
def test_it_agrees_with_numpy(gpu, rng, name):
    x, *operands = operands_for(name, rng)
    actual = gpu.run(getattr(gpulane.chain(x), name)(*operands))
    # A few ulp of float64.
    np.testing.assert_allclose(actual, numpys(name, x, *operands), 2e-15, strict=True)
    assert_same(gpu.transform(x, name, *operands), actual)
    with gpu.put(x) as stored:
        assert_same(gpu.run(getattr(stored, name)(*map(gpulane.chain, operands))), actual)


@pytest.mark.parametrize(
    "name", ["floordiv", "mod", "pow", "and_", "or_", "xor", "lshift", "rshift"]
)
def test_an_operator_with_a_chain_on_either_side(gpu, name):
    x, y, apply = np.int16([0, 1, 5, 9]), np.int16([3, 2, 1, 4]), getattr(operator, name)
    with gpu.put(y) as stored:
        for left, right in [(gpulane.chain(x), y), (x, stored)]:
            assert_same(gpu.run(apply(left, right)), apply(x, y))
        assert_same(gpu.run(apply(3, stored)), apply(3, y))


def test_the_other_operators(gpu):
    x = np.int8([-7, 2, 5])
    chained = gpulane.chain(x)
    actual = gpu.run(+chained, ~chained, ~(chained > 0), *divmod(chained, 3), *divmod(9, chained))
    expected = [+x, ~x, ~(x > 0), *divmod(x, 3), *divmod(9, x)]
    for pair in zip(actual, expected, strict=True):
        assert_same(*pair)


def test_astype_truncates_and_cast_rounds(gpu):
    assert gpu.astype([1.7, -1.7], "int8").tolist() == [1, -1]
    assert gpu.cast([1.7, -1.7], "int8").tolist() == [2, -2]


@pytest.mark.parametrize("name", sorted(OPERANDS.keys() - {"clip"}))
def test_its_method_names_its_operands_and_explains_itself(name):
    method = getattr(gpulane.chain([1]), name)
    assert list(inspect.signature(method).parameters) == OPERANDS[name]
    assert method.__doc__
    assert "FUNCTION_" not in method.__doc__
