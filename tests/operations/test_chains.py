"""Random chains that branch, against NumPy; lengths that depend on the data; memory."""

import grpc
import numpy as np
import pytest

from tests.harness import convolve_step
from tests.harness.calls import refused
from tests.harness.chains import ELEMENTWISE, EVERYTHING, random_chain
from tests.harness.daemon import Daemon
from tests.harness.data import assert_same, pick
from tests.harness.description import assert_described, describe_run
from tests.harness.elementwise import transform
from tests.harness.mixed_chains import random_mixed_chain
from tests.harness.transports import WAYS

TRANSPORTS = ["run", "run_stream"]


@pytest.mark.parametrize("transport", WAYS)
@pytest.mark.parametrize("kinds", [ELEMENTWISE, EVERYTHING], ids=["elementwise", "everything"])
def test_random_chains(service, rng, transport, kinds):
    for _ in range(60):
        inputs, chain = random_chain(rng, kinds)
        made = list(chain.values)[len(inputs) :]
        wanted = [name for name in rng.permutation(made) if rng.random() < 0.3 or name == made[-1]]
        reply = WAYS[transport](service, inputs, *chain.steps, outputs=wanted)
        assert list(reply.outputs) == wanted
        for name in wanted:
            assert_same(reply.outputs[name], chain.values[name], (name, chain.steps))
        assert [step.operation for step in reply.report.steps] == [
            next(iter(s)) for s in chain.steps
        ]
        assert all(step.algorithm for step in reply.report.steps)


def test_random_chains_are_described(service, rng):
    for _ in range(60):
        inputs, chain = random_chain(rng, EVERYTHING)
        made = list(chain.values)[len(inputs) :]
        description = describe_run(service, inputs, *chain.steps, outputs=made)
        assert_described(description, service.run(inputs, *chain.steps, outputs=made))
        results = [each for step in description.steps for each in step.results]
        assert results == list(description.outputs)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("kinds", [ELEMENTWISE, EVERYTHING], ids=["elementwise", "everything"])
def test_random_chains_with_halves_and_complex_numbers(service, rng, kinds):
    for _ in range(100):
        inputs, chain = random_mixed_chain(rng, kinds)
        made = list(chain.values)[len(inputs) :]
        wanted = [name for name in made if rng.random() < 0.4 or name == made[-1]]
        transport = pick(rng, list(WAYS))
        reply = WAYS[transport](service, inputs, *chain.steps, outputs=wanted)
        for name in wanted:
            assert_same(reply.outputs[name], chain.values[name], (name, chain.steps))
        if transport == "run":
            assert_described(describe_run(service, inputs, *chain.steps, outputs=wanted), reply)


def over(threshold, name="kept"):
    """The steps that keep the elements of x over a threshold."""
    condition = transform("greater", threshold, input="x", outputs=[f"is {name}"])
    return condition, {
        "input": "x",
        "filter": {"condition": {"ref": f"is {name}"}},
        "outputs": [name],
    }


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_only_the_true_length_leaves_the_device(service, transport):
    x = np.arange(100_000.0)
    reply = getattr(service, transport)({"x": x}, *over(99_990), transform("sqrt"), {"reverse": {}})
    assert_same(reply.result, np.sqrt(x[:99_990:-1]))
    # And the length itself.
    assert reply.report.timing.bytes_out == reply.result.nbytes + 8


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_a_found_length_may_match_an_array_of_another_bound(service, transport):
    steps = *over(6), transform("add", np.array([10, 20, 30]))
    assert getattr(service, transport)({"x": np.arange(10)}, *steps).result.tolist() == [17, 28, 39]


@pytest.mark.parametrize("transport", TRANSPORTS)
@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ([*over(99), {"reduce": {"op": "REDUCTION_MIN"}}], "steps[2]: the input int64[0] is empty"),
        (
            [*over(7), convolve_step.step("valid", mask={"values": [1] * 3})],
            "steps[2]: mask has 3 taps but the input has 2",
        ),
        (
            [*over(7, "a"), *over(5), transform("abs"), transform("add", "a")],
            "steps[5]: int64[4] and int64[2] cannot",
        ),
        ([*over(7), {"sort": {"payload": {"ref": "x"}}}], "steps[2]: payload is int64[10]"),
        ([*over(7), convolve_step.step(mask={"ref": "kept"})], "steps[2]: the mask's length"),
    ],
)
def test_a_length_that_does_not_suit_a_later_step(service, transport, steps, words):
    with refused(words):
        getattr(service, transport)({"x": np.arange(10)}, *steps)
    service.await_idle()


def test_an_index_is_checked_against_the_true_length(service):
    with refused("steps[2]", "-2 to 1", code=grpc.StatusCode.OUT_OF_RANGE):
        service.run({"x": np.arange(10)}, *over(7), {"gather": {"indices": {"values": [2]}}})


def test_many_lengths_in_a_row(service):
    steps = [{"unique": {}}, transform("maximum", 1), {"increment": {"by": -1}}] * 60
    assert service.run({"x": np.arange(100)}, *steps).result.tolist() == [0, *range(40)]


def test_a_shorter_array_may_need_more_scratch(service, rng):
    # Top k selects from a long line, but sorts a short one whole, in more memory.
    x = rng.permutation(2100).astype(np.float64)
    reply = service.run({"x": x}, *over(99), {"sort": {"top": 2}})
    assert reply.result.tolist() == [100, 101]


@pytest.mark.large
def test_the_limit_on_replies_counts_the_true_length(backend):
    with Daemon(
        "--backend", backend, "--device-memory", "64MiB", "--max-message-size", "1MiB"
    ) as daemon:
        count = {"generate": {"sequence": {}, "shape": [10**6]}, "outputs": ["x"]}
        assert daemon.service.run({}, count, *over(999_997)).result.tolist() == [999_998, 999_999]
        with refused("--max-message-size", code=grpc.StatusCode.RESOURCE_EXHAUSTED):
            daemon.service.run({}, count, *over(5))
        with refused("as if they kept every element", code=grpc.StatusCode.RESOURCE_EXHAUSTED):
            daemon.service.run({}, count, *over(999_997), transform("add", np.ones((99, 1))))
        daemon.service.await_idle()


@pytest.mark.large
@pytest.mark.parametrize("transport", TRANSPORTS)
def test_intermediates_are_freed_at_their_last_use(backend, rng, transport):
    x = rng.integers(-99, 99, 1 << 20).astype(np.float32)
    delay = convolve_step.step("causal", "wrap", {"values": [0, 1]})
    steps = [delay, delay, {"increment": {}}, {"reverse": {}}] * 10
    expected = x
    for _ in range(10):
        expected = np.flip(np.roll(expected, 2) + 1)
    # Room for three such arrays, of the 41.
    with Daemon("--backend", backend, "--device-memory", "14MiB") as daemon:
        run = getattr(daemon.service, transport)
        assert_same(run({"x": x}, *steps).result, expected)
        assert_same(run({"x": x}, *[delay] * 30).result, np.roll(x, 30))
        kept = [step | {"outputs": [str(i)]} for i, step in enumerate(steps)]
        with refused("--device-memory", code=grpc.StatusCode.RESOURCE_EXHAUSTED):
            run({"x": x}, *kept, outputs=["0", "1", "2", "3"])
