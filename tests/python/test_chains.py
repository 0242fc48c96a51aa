"""Chains: operators, branches, and what is sent for them."""

import operator

import numpy as np
import pytest

import gpulane
from tests.harness.data import assert_same
from tests.python.helpers import WAYS


def operations(gpu):
    return [step.operation for step in gpu.last_report.steps]


@pytest.mark.parametrize(
    "name", ["add", "sub", "mul", "truediv", "lt", "le", "gt", "ge", "eq", "ne"]
)
def test_an_operator_on_either_side(gpu, rng, name):
    apply = getattr(operator, name)
    x, y = rng.integers(1, 5, (2, 50)).astype(np.float32)
    for other in [y, 3, np.float32(3), y.tolist()]:
        assert_same(gpu.run(apply(gpulane.chain(x), other)), apply(x, other))
        assert_same(gpu.run(apply(other, gpulane.chain(x))), apply(other, x))
    assert_same(gpu.run(apply(gpulane.chain(x), gpulane.chain(y))), apply(x, y))


def test_the_methods_that_numpy_has_too(gpu, rng):
    x = rng.standard_normal((5, 9))
    for write in [
        lambda x: abs(-x),
        lambda x: x.clip(-1, 0.5),
        lambda x: x.clip(max=0.5),
        lambda x: x.clip(min=0.5),
        lambda x: x.sum(0) + x.min() * x.max(1, keepdims=True),
        lambda x: (x - x.mean(1, keepdims=True)) / x.std(ddof=1),
    ]:
        # The sums round in another order.
        np.testing.assert_allclose(gpu.run(write(gpulane.chain(x))), write(x), 1e-12, strict=True)
    c = gpulane.chain(x)
    actual = gpu.run(gpulane.where(c > 0, c.sqrt().log(), c.exp()))
    np.testing.assert_allclose(actual, np.where(x > 0, np.log(abs(x) ** 0.5), np.exp(x)), 1e-12)


@pytest.mark.parametrize("way", WAYS)
def test_branches_and_several_outputs(gpu, rng, way):
    x, y = rng.integers(-99, 99, (2, 9000))
    c = gpulane.chain(x)
    product = c * y
    wanted = [product.sum(), product.scan(), c, product - c, product, product]
    expected = [np.asarray(x @ y), np.cumsum(x * y), x, x * y - x, x * y, x * y]
    for actual, each in zip(gpu.run(*wanted, transport=way), expected, strict=True):
        assert_same(actual, each)
    assert gpu.last_report.transport == way


def test_what_is_alike_is_sent_and_computed_once(gpu, rng):
    x = rng.integers(0, 99, 9000)
    values, order, again = gpu.run(
        gpulane.chain(x).sort(), gpulane.chain(x[:]).argsort(), gpulane.chain(x).sort()
    )
    assert operations(gpu) == ["sort"]
    assert gpu.last_report.timing.bytes_in == x.nbytes
    assert_same(values, x[order])
    assert_same(again, np.sort(x))


def test_what_only_looks_alike_is_not(gpu):
    x = np.int32([[1, 5], [3, 2]])
    c = gpulane.chain(x)
    wanted = [c + 1, c + np.int64(1), c + 1.0, c + x.T, c + x.view(np.uint32), c.sort(0), c.sort()]
    expected = [
        x + 1,
        x + np.int64(1),
        x + 1.0,
        x + x.T,
        x + np.int64(x),
        np.sort(x, 0),
        np.sort(x),
    ]
    for actual, each in zip(gpu.run(*wanted), expected, strict=True):
        assert_same(actual, each)


def test_elementwise_steps_share_a_pass_and_only_the_last_comes_back(gpu, rng):
    x = rng.standard_normal(9000)
    assert_same(gpu.run(abs(gpulane.chain(x) * 2 - 1)), abs(x * 2 - 1))
    assert [step.algorithm for step in gpu.last_report.steps] == ["fused"] * 3
    assert gpu.last_report.timing.bytes_out == x.nbytes


def test_a_chain_reads_its_array_when_it_runs(gpu):
    x = np.zeros(6, ">i4")
    total = gpulane.chain(x[::2]).sum()
    for value in [1, 2]:
        x[:] = value
        assert gpu.run(total) == 3 * value


def test_long_chains(gpu):
    c = gpulane.chain([0])
    for i in range(256):
        c = gpulane.where(c, i, i + 1)
    assert_same(gpu.run(c), np.array([255]))
    for _ in range(3000):
        c = c + c
    with pytest.raises(gpulane.InvalidArgumentError, match="--max-steps"):
        gpu.run(c)


def test_a_chain_does_not_pass_for_its_result():
    c = gpulane.chain([1, 2]) > 1
    for attempt in [bool, np.asarray]:
        with pytest.raises(TypeError, match=r"Client\.run"):
            attempt(c)
    assert repr(c.sort()) == "<gpulane.Chain ending in sort>"
