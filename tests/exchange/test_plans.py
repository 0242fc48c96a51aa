"""A request that is like an earlier one takes that one's plan, and still gets its own answer."""

import numpy as np
import pytest
import scipy.signal

from tests.harness import storage
from tests.harness.calls import refused, refused_for
from tests.harness.convolve_step import step
from tests.harness.data import assert_same
from tests.harness.exchange import run_request
from tests.harness.service import pack, unpack

ADD_Y = {"transform": {"function": "FUNCTION_ADD", "operands": [{"ref": "y"}]}}


def test_other_data(service, rng):
    for size in [1, 1, 7, 7, 5000, 5000]:
        x, y = rng.integers(0, 99, (2, size))
        assert_same(service.run({"x": x, "y": y}, ADD_Y, {"sort": {}}).result, np.sort(x + y))


def test_another_mask_of_the_same_shape(service, rng):
    x = rng.standard_normal((200, 200), np.float32)
    rank_one = np.outer(*rng.integers(1, 5, (2, 25))).astype(np.float32)
    algorithms = set()
    for mask in [rank_one, rng.standard_normal((25, 25), np.float32), 2 * rank_one]:
        for inputs, given in [({"m": mask}, {"ref": "m"}), ({}, pack(mask))]:
            reply = service.run({"x": x} | inputs, step("same", mask=given))
            assert np.allclose(reply.result, scipy.signal.convolve(x, mask, "same"), atol=1e-2)
            algorithms.add(reply.algorithm)
    assert len(algorithms) > 1


def test_another_weak_number(service):
    def add(number):
        inputs = [{"array": pack(np.int8([1, 2]))}, {"name": "y", "array": {"values": [number]}}]
        return unpack(service.call("Run", inputs=inputs, steps=[ADD_Y]).outputs[0].array).tolist()

    assert (add(1), add(2)) == ([2, 3], [3, 4])
    with refused("300"):
        add(300)


def test_other_stored_arrays_which_the_plan_does_not_keep(service):
    def negated(array):
        steps = [{"transform": {"function": "FUNCTION_NEGATE"}}]
        return unpack(service.call("Run", inputs=[{"array": array}], steps=steps).outputs[0].array)

    for x in [np.arange(9), np.arange(9) * 2, np.arange(10), np.arange(10.0)]:
        handle = storage.put(service, x)
        assert_same(negated({"handle": handle}), -x)
        assert_same(negated(pack(x + 1)), -(x + 1))
        storage.delete(service, handle)
        with refused_for("unknown-handle"):
            negated({"handle": handle})
    service.await_usage(stored_bytes=0)


def test_a_stored_array_within_a_step(service):
    handle = storage.put(service, np.arange(3))
    add = {"transform": {"function": "FUNCTION_ADD", "operands": [{"handle": handle}]}}
    for _ in range(2):
        assert service.run({"x": np.arange(3)}, add).result.tolist() == [0, 2, 4]
    storage.delete(service, handle)
    with refused_for("unknown-handle"):
        service.run({"x": np.arange(3)}, add)


def test_another_length_that_depends_on_the_data(service):
    for x in [np.int32([1, 1, 1, 1]), np.int32([4, 3, 2, 1]), np.int32([2, 2, 1, 1])]:
        assert_same(
            service.run({"x": x}, {"unique": {}}, {"increment": {}}).result, np.unique(x) + 1
        )


def test_other_outputs_and_a_store(service):
    request = run_request(
        {"x": np.int32([2, 1])}, {"sort": {"indices": True}, "outputs": ["s", "i"]}
    )
    for name, expected in [("s", [1, 2]), ("i", [1, 0])]:
        (output,) = service.call("Run", **request, outputs=[name]).outputs
        assert unpack(output.array).tolist() == expected
    for name in "si":
        outputs = service.call("Run", **request, options={"store": {"names": [name]}}).outputs
        (stored,) = [each for each in outputs if each.array.handle]
        assert stored.name == name
        storage.delete(service, stored.array.handle)


@pytest.mark.parametrize("taps", [300, 20_000])
def test_the_spectra_that_are_kept_are_those_of_each_mask(service, rng, taps):
    """The longer mask goes in rounds on a GPU. A stored mask may lie where a deleted one did."""
    x = rng.standard_normal(60_000, np.float32)
    for has_nan in [False, False, True, False]:
        mask = rng.standard_normal(taps, np.float32)
        mask[7] = np.nan if has_nan else 1
        handle = storage.put(service, mask)
        for given in [pack(mask), {"handle": handle}]:
            inputs = [{"array": pack(x)}, {"name": "m", "array": given}]
            steps = [step("same", mask={"ref": "m"}, algorithm="fft")]
            first, second = (service.call("Run", inputs=inputs, steps=steps) for _ in range(2))
            assert first.outputs == second.outputs
            expected = scipy.signal.fftconvolve(x.astype(float), np.nan_to_num(mask), "same")
            expected += np.nan if has_nan else 0
            assert np.allclose(unpack(first.outputs[0].array), expected, atol=0.01, equal_nan=True)
        storage.delete(service, handle)
