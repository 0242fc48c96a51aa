"""However a flow is cut, it gives the whole array's answer."""

import math

import numpy as np
import pytest

from tests.harness import convolution, convolve_step, flow, scan
from tests.harness.calls import refused
from tests.harness.data import assert_same, assert_same_bits, pick, random_array, sprinkle
from tests.harness.elementwise import transform
from tests.harness.reduce import OPS, assert_reduced, data_for
from tests.harness.service import pack

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

BOUNDARIES = ["zero", "nearest", "reflect", "mirror"]


def reduce(op, **how):
    return {"reduce": {"op": f"REDUCTION_{op.upper()}", **how}}


def check_convolution(service, x, mask, sizes, algorithm="auto", **how):
    step = convolve_step.step(algorithm=algorithm, **how)
    reply = flow.run(service, {"x": x}, step, fixed={"mask": mask}, sizes=sizes)
    expected = convolution.reference(x, mask, **how)
    convolution.assert_close(reply.result, expected, x, mask, (x.shape, mask.shape, sizes, how))
    return reply


@pytest.mark.parametrize("boundary", BOUNDARIES)
@pytest.mark.parametrize("mode", convolution.MODES)
def test_convolves_a_signal(service, rng, mode, boundary):
    for taps, length in [(1, 5), (2, 9), (5, 4), (5, 5), (5, 6), (8, 30), (9, 1), (9, 2)]:
        if mode == "valid" and taps > length:
            continue
        x = random_array(rng, pick(rng, ["float32", "int16"]), (length, *pick(rng, [(), (2,)])))
        mask = random_array(rng, x.dtype, taps)
        how = {"mode": mode, "boundary": boundary, "axes": [0], "correlate": bool(taps % 2)}
        for sizes in flow.chunkings(rng, x):
            check_convolution(service, x, mask, sizes, **how)


def test_every_algorithm_takes_bands_of_rows(service, rng, algorithm):
    for mode in convolution.MODES:
        for boundary in BOUNDARIES:
            x = random_array(rng, "float32", (41, 37, *pick(rng, [(), (3,)])))
            mask = random_array(rng, "float32", (pick(rng, [2, 5, 8]), pick(rng, [3, 4])))
            how = {"mode": mode, "boundary": boundary, "axes": pick(rng, [[0, 1], [1, 0]])}
            sizes = rng.integers(1, x.nbytes // 2, 5).tolist()
            reply = check_convolution(service, x, mask, sizes, algorithm, **how)
            assert reply.algorithm == algorithm


@pytest.mark.large
def test_long_masks_and_chunks_larger_than_a_block(service, rng):
    x = random_array(rng, "float32", (700_000, 2))
    mask = random_array(rng, "float32", (5000, 2))
    check_convolution(service, x, mask, [3_000_001, 999], mode="full", axes=[0], channel_axis=1)


@pytest.mark.large
def test_a_mask_far_longer_than_a_signal_of_known_length(service, rng):
    x, mask = random_array(rng, "float32", 10), random_array(rng, "float32", 100_000)
    reply = flow.run(
        service, {"x": x}, convolve_step.step("full"), fixed={"mask": mask}, known=True
    )
    convolution.assert_close(reply.result, np.convolve(x.astype(float), mask), x, mask)


def test_an_integer_filter_stays_exact(service, rng):
    x, mask = random_array(rng, "int8", 6000), rng.integers(-9, 9, 2000).astype(np.int8)
    # The first is computed in float32, whose FFT would round. The second is in float64.
    assert "fft" not in check_convolution(service, x, mask[:255], [2500]).algorithm
    check_convolution(service, x, mask, [2500])


def test_separable_masks_and_wrap_across_the_rows(service, rng):
    x, mask = random_array(rng, "float64", (23, 11)), random_array(rng, "float64", 4)
    step = convolve_step.step(boundary="reflect", second_mask={"ref": "mask"})
    actual = flow.run(service, {"x": x}, step, fixed={"mask": mask}, sizes=[100]).result
    square = np.outer(mask, mask)
    convolution.assert_close(actual, convolution.reference(x, square, "same", "reflect"), x, square)
    check_convolution(service, x, mask, [100], boundary="wrap", axes=[1])


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float32", "float64"])
@pytest.mark.parametrize("op", list(scan.UFUNCS))
def test_scans(service, rng, op, dtype):
    for axis, exclusive in [(None, False), (None, True), (0, False), (-2, True), (1, False)]:
        x = data_for(rng, op, dtype, (13, 3))
        expected = scan.reference(x, op, axis, exclusive)
        for sizes in flow.chunkings(rng, x):
            actual = flow.run(service, {"x": x}, scan.step(op, axis, exclusive), sizes=sizes).result
            if x.dtype.kind == "f":
                rtol = np.finfo(dtype).eps
                np.testing.assert_allclose(actual, expected.astype(dtype), rtol, 1e-13, strict=True)
            else:
                assert_same(actual, expected, (axis, exclusive, sizes))


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float32", "float64"])
@pytest.mark.parametrize("op", OPS)
def test_reductions(service, rng, op, dtype):
    for axis in [None, 0, 1]:
        x = data_for(rng, op, dtype, (13, 3))
        how = {"axis": axis, "keep_dims": bool(rng.integers(2))}
        how |= {"ddof": 1} if op in ["var", "std"] else {}
        for sizes in flow.chunkings(rng, x):
            actual = flow.run(service, {"x": x}, reduce(op, **how), sizes=sizes).result
            assert_reduced(actual, x, op, **how)


@pytest.mark.parametrize("op", ["sum", "mean", "max"])
def test_reductions_over_axes_that_are_apart(service, rng, op):
    x = data_for(rng, op, "float32", (13, 3, 4))
    lines = np.moveaxis(x, 1, 0).reshape(3, -1)
    for sizes in flow.chunkings(rng, x):
        actual = flow.run(service, {"x": x}, reduce(op, axes=[0, 2]), sizes=sizes).result
        assert_reduced(actual, lines, op, axis=1)


@pytest.mark.parametrize("skip_nan", [False, True])
@pytest.mark.parametrize("op", OPS)
def test_reductions_of_what_is_not_finite(service, rng, op, skip_nan):
    x = sprinkle(rng, data_for(rng, op, "float32", (12, 5)), [np.nan], 0.3)
    x[:4, 0] = x[8:, 1] = np.nan
    x[5], x[6, 2], x[7, 3] = 1.5, np.inf, -np.inf
    x[:, 4] = np.nan_to_num(x[:, 4], nan=2)
    for sizes in flow.chunkings(rng, x):
        step = reduce(op, axis=0, skip_nan=skip_nan)
        actual = flow.run(service, {"x": x}, step, sizes=sizes).result
        assert_reduced(actual, x, op, axis=0, skip_nan=skip_nan)


def test_reductions_with_nothing_to_go_on(service):
    nothing, nans = np.zeros((0, 2), np.float32), np.full((3, 2), np.nan, np.float32)
    for x, skip_nan in [(nothing, False), (nans, True)]:
        for op in ["sum", "prod", "mean", "var", "count_nonzero"]:
            step = reduce(op, axis=0, skip_nan=skip_nan)
            actual = flow.run(service, {"x": x}, step, sizes=[8]).result
            assert_reduced(actual, x, op, axis=0, skip_nan=skip_nan)
    with refused("empty"):
        flow.run(service, {"x": nothing}, reduce("min"))
    with refused("every element is NaN"):
        flow.run(service, {"x": nans}, reduce("argmax", skip_nan=True), sizes=[8])


@pytest.mark.large
def test_many_blocks_cost_no_digits(service, rng):
    x = np.r_[1.0, np.full(1500, 1e-16)]
    total = flow.run(service, {"x": x}, reduce("sum"), sizes=[8]).result
    assert total == math.fsum(x) != 1
    assert flow.run(service, {"x": x}, scan.step(), sizes=[8]).result[-1] == pytest.approx(
        total, abs=3e-16, rel=0
    )
    x = 1e9 + rng.standard_normal(300)
    variance = flow.run(service, {"x": x}, reduce("var"), sizes=[8]).result
    np.testing.assert_allclose(variance, np.var(x - 1e9), 1e-13)


def test_a_product_that_overflows_only_within_a_block(service):
    x = np.array([1e-300, 1e200, 1e200])
    for step in [reduce("prod"), scan.step("prod")]:
        actual = flow.run(service, {"x": x}, step, sizes=[8, 16]).result
        np.testing.assert_allclose(actual.flat[-1], 1e100, 1e-15)


def test_branches_wait_for_each_other(service, rng):
    x, y = random_array(rng, "float64", (2, 50, 2))
    mask, gain = rng.random(7), np.array([[2.0, 3.0]])
    steps = [
        reduce("sum") | {"input": "mask", "outputs": ["weight"]},
        transform("divide", "weight") | {"input": "mask", "outputs": ["unit"]},
        convolve_step.step(mask={"ref": "unit"}, axes=[0]) | {"input": "x"},
        transform("subtract", "y") | {"outputs": ["detail"]},
        scan.step(axis=0),
        convolve_step.step(mode="full", axes=[0]),
        transform("multiply", "gain") | {"outputs": ["long"]},
        reduce("dot", other={"ref": "x"}) | {"input": "detail"},
        transform("abs"),
        transform("sqrt") | {"outputs": ["root"]},
        {"sort": {}, "input": "detail", "outputs": ["ordered"]},
    ]
    detail = convolution.reference(x, mask / mask.sum(), axes=[0]) - y
    expected = {
        "long": convolution.reference(detail.cumsum(0), mask, "full", axes=[0]) * gain,
        "root": np.sqrt(abs((detail * x).sum())),
        "ordered": np.sort(detail),
        "weight": mask.sum(),
        "x": x,
    }
    fields = {"fixed": {"mask": mask, "gain": gain}, "outputs": list(expected)}
    for sizes in flow.chunkings(rng, x):
        for known in [False, True]:
            reply = flow.run(service, {"x": x, "y": y}, *steps, sizes=sizes, known=known, **fields)
            for name, value in expected.items():
                np.testing.assert_allclose(reply.outputs[name], value, 1e-12, 1e-12, strict=True)


def test_the_same_chunks_give_the_same_bits(service, rng):
    x, mask = random_array(rng, "float32", 60_000), random_array(rng, "float32", 3000)
    steps = convolve_step.step(), scan.step()
    first, second = (
        flow.run(service, {"x": x}, *steps, fixed={"mask": mask}, sizes=[999, 50_000]) for _ in "12"
    )
    assert_same_bits(first.result, second.result)


def test_a_stored_mask(service, rng):
    x, mask = random_array(rng, "int32", 40), np.array([1, -2, 1])
    stored = service.call("Increment", input=pack(mask - 1), options={"store": {}}).result.handle
    reply = flow.run(service, {"x": x}, convolve_step.step(mask={"handle": stored}), sizes=[12])
    service.call("DeleteArray", handle=stored)
    assert_same(reply.result, convolution.reference(x, mask))


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ([{"sort": {"axis": 0}}], "sort cannot flow: it needs all rows"),
        ([{"reverse": {}}], "reverse cannot flow"),
        ([{"unique": {}}], "unique cannot flow"),
        ([{"gather": {"indices": {"values": [0]}, "axis": 0}}], "gather cannot flow"),
        (
            [convolve_step.step(boundary="wrap", axes=[0])],
            "convolve cannot flow: with boundary wrap",
        ),
        ([convolve_step.step(mask={"ref": "x"})], "mask has to be in the header"),
        ([transform("add", "cube")], "move or repeat the rows"),
        ([transform("add", "table")], "has to flow too"),
        ([reduce("dot", other={"ref": "table"})], "both of its arrays have to flow"),
        ([reduce("max"), transform("divide", "x")], "steps[1]: transform cannot flow: it reads a"),
        (
            [transform("less", 0) | {"outputs": ["c"]}, {"filter": {"condition": {"ref": "c"}}}],
            "filter cannot flow",
        ),
    ],
)
def test_what_cannot_flow_is_refused_by_name(service, steps, words):
    x = np.ones((4, 2))
    fixed = {"mask": np.ones(3), "cube": np.ones((3, 1, 1)), "table": x}
    with refused(words):
        flow.run(service, {"x": x}, *steps, fixed=fixed, known=True)


def test_errors_of_the_whole_array(service):
    x = np.ones((2, 3))
    with refused("mask has 5 taps but the input has 2"):
        flow.run(
            service, {"x": x}, convolve_step.step("valid", axes=[0]), fixed={"mask": np.ones(5)}
        )
    with refused("float64[-1, 3] and float64[2] cannot be broadcast"):
        flow.run(service, {"x": x}, transform("add", "y"), fixed={"y": np.ones(2)})


def test_a_fixed_number_may_be_scanned_beside_the_rows(service):
    steps = [{"input": "n", "scan": {}}, transform("add", "x")]
    reply = flow.run(service, {"x": np.arange(5)}, *steps, fixed={"n": np.array(7)})
    assert reply.result.tolist() == [7, 8, 9, 10, 11]
