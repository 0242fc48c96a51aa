"""Random chains as flows, cut at random, and rows whose width depends on the data."""

import grpc
import numpy as np
import pytest

from tests.harness import convolve_step, flow, scan
from tests.harness.calls import refused
from tests.harness.chains import ELEMENTWISE, EVERYTHING, FILTERS, Chain, random_chain
from tests.harness.data import assert_same, pick
from tests.harness.description import describe_request
from tests.harness.elementwise import transform
from tests.harness.mixed_chains import random_mixed_chain

# These make `keep`, the positions where w is positive.
KEEP = [
    transform("greater", 0, input="w", outputs=["positive"]),
    {
        "input": "w",
        "filter": {"condition": {"ref": "positive"}, "indices": True},
        "outputs": ["weights", "keep"],
    },
]
TAKE = {"input": "x", "gather": {"indices": {"ref": "keep"}, "axis": 1}, "outputs": ["taken"]}


def steps_that_flow(service, flowing, fixed, steps):
    """Less each that needs all rows at once, and those that read its results."""
    kept = []
    for step in steps:
        header = flow.header(flowing, *kept, step, fixed=fixed, known=False)["header"]
        try:
            describe_request(service, **header)
            kept.append(step)
        except grpc.RpcError as error:
            if error.code() != grpc.StatusCode.INVALID_ARGUMENT:
                raise
    return kept


def check_as_flow(service, rng, flowing, fixed, chain):
    """Gives the steps that ran."""
    steps = steps_that_flow(service, flowing, fixed, chain.steps)
    made = [name for step in steps for name in step["outputs"]]
    if not made:
        return []
    wanted = [name for name in made if rng.random() < 0.5 or name == made[-1]]
    sizes = pick(rng, flow.chunkings(rng, flowing["a"]))
    # Rows with no elements cannot be counted as they arrive.
    known = bool(rng.integers(2)) or any(0 in chain.values[name].shape[1:] for name in wanted)
    how = {"fixed": fixed, "known": known, "outputs": wanted}
    reply = flow.run(service, flowing, *steps, sizes=sizes, **how)
    for name in wanted:
        assert_same(reply.outputs[name], chain.values[name], (name, sizes, steps))
    return steps


@pytest.mark.parametrize("kinds", [ELEMENTWISE, EVERYTHING], ids=["elementwise", "everything"])
def test_random_chains(service, rng, kinds):
    ran = 0
    for _ in range(60):
        inputs, chain = random_chain(rng, kinds)
        ran += len(check_as_flow(service, rng, inputs, {}, chain))
    assert ran > 40 * 3


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("kinds", [ELEMENTWISE, EVERYTHING], ids=["elementwise", "everything"])
def test_random_chains_with_halves_and_complex_numbers(service, rng, kinds):
    ran = 0
    for _ in range(40):
        inputs, chain = random_mixed_chain(rng, kinds)
        ran += len(check_as_flow(service, rng, inputs, {}, chain))
    assert ran > 40 * 3


def test_random_chains_on_rows_whose_width_depends_on_the_data(service, rng):
    kinds = [*ELEMENTWISE, *["convolve", "sort", "reduce", "scan", "take", "total"] * 2, "unique"]
    kinds += FILTERS
    on_rows = 0
    for _ in range(90):
        shape = rng.integers(1, 9, rng.integers(2, 4))
        a, w = rng.integers(-20, 20, shape), rng.integers(-1, 3, shape[1])
        keep = np.flatnonzero(w > 0)
        chain = Chain(rng, {"weights": w[keep], "keep": keep, "taken": a[:, keep]})
        chain.steps = [*KEEP, TAKE | {"input": "a"}]
        while len(chain.steps) < 12:
            chain.grow(kinds)
        chain.values["positive"] = w > 0
        steps = check_as_flow(service, rng, {"a": a}, {"w": w}, chain)
        on_rows += sum(step["input"] == "taken" for step in steps)
    assert on_rows > 60


@pytest.mark.parametrize("w", [[1, 0, 1, 0], [0, 0, 0, 3], [1, 1, 1, 1], [0, 0, 0, 0]], ids=str)
@pytest.mark.parametrize("sizes", [[32], [5, 77], [1000]], ids=str)
def test_columns_picked_by_the_data(service, w, sizes):
    x, w = np.arange(16).reshape(4, 4), np.array(w)
    taken = x[:, w > 0]
    for after, expected in [
        ([], taken),
        ([transform("multiply", "weights")], taken * w[w > 0]),
        ([scan.step("sum", 0)], taken.cumsum(0)),
        ([scan.step("sum", None)], taken.cumsum()),
        ([scan.step("max", None)], np.maximum.accumulate(taken.ravel())),
        ([scan.step("min", 0)], np.minimum.accumulate(taken)),
        ([{"reduce": {"op": "REDUCTION_SUM", "axis": 0}}], taken.sum(0)),
        (
            [convolve_step.step("causal", mask={"values": [0, 1]}, axes=[0])],
            np.roll(taken, 1, 0) * [[0], [1], [1], [1]],
        ),
    ]:
        how = {"fixed": {"w": w}, "sizes": sizes, "known": not w.any()}
        reply = flow.run(service, {"x": x}, *KEEP, TAKE, *after, **how)
        assert_same(reply.result, expected, after)


def test_the_mean_of_columns_picked_by_the_data(service):
    steps = *KEEP, TAKE, {"reduce": {"op": "REDUCTION_MEAN"}}
    fixed = {"w": np.array([1, 0, 1, 0])}
    assert flow.run(service, {"x": np.ones((4, 4))}, *steps, fixed=fixed).result == 1


def test_a_measured_length_that_does_not_suit_the_rows(service):
    steps = *KEEP, transform("add", "weights", input="x")
    with refused("steps[2]: float64[-1, 4] and float64[2] cannot be broadcast"):
        flow.run(service, {"x": np.ones((4, 4))}, *steps, fixed={"w": np.array([1.0, 0, 1, 0])})
    service.await_idle()


@pytest.mark.parametrize(
    ("first", "words"),
    [
        (convolve_step.step("full", mask={"values": [1] * 9}, axes=[0]), "float64[-1, 3] and"),
        (scan.step("sum", None), "float64[-1] and"),
    ],
)
def test_errors_invent_no_lengths(service, first, words):
    with refused(words, "float64[2] cannot be broadcast"):
        flow.run(service, {"x": np.ones((20, 3))}, first, transform("add", np.ones(2)))


def test_steps_may_widen_rows_of_unknown_number_far(service):
    x, wide = np.array([[1], [2]], np.uint8), np.arange(40_000.0)
    reply = flow.run(service, {"x": x}, transform("multiply", wide), known=False)
    assert_same(reply.result, x * wide)
