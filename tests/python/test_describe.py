"""`describe` tells what `run` would do, and sends no large array."""

import dataclasses
import pickle
import tracemalloc

import numpy as np
import pytest

import gpulane
from gpulane._fleet.attempt import Attempt
from gpulane._rpc.contract import message_class
from gpulane.reports import AxisOrigin
from tests.harness.daemon import CPU, Daemon
from tests.python.helpers import MIB, proxied


def test_it_agrees_with_a_run(gpu, rng):
    x = gpulane.chain(rng.integers(0, 99, (300, 70), np.int16))
    smooth = x.convolve(np.float32([1, 2, 1]), "full")
    wanted = [smooth, x.sum(0), *(x * 0.5).sort_pairs(x, top=3), smooth, x]
    description = gpu.describe(*wanted)
    assert not hasattr(gpu, "last_report")
    results, report = gpu.run(*wanted), gpu.last_report
    described = [(each.dtype, each.shape, each.bounded) for each in description.outputs]
    assert described == [(each.dtype, each.shape, False) for each in results]
    assert all(isinstance(each.dtype, np.dtype) for each in description.outputs)
    planned = [(step.operation, step.algorithm) for step in description.steps]
    assert planned == [(step.operation, step.algorithm) for step in report.steps]
    assert description.steps[0].results == description.outputs[:1]
    assert (description.device, description.refusal) == (report.device, "")
    assert description.memory_bytes >= results[0].nbytes
    assert description.work > 0


def test_it_is_frozen_and_can_be_pickled(gpu):
    description = gpu.describe(gpulane.chain([[2, 1]]).sort())
    assert pickle.loads(pickle.dumps(description)) == description
    with pytest.raises(dataclasses.FrozenInstanceError):
        description.outputs[0].shape = ()


def test_bounds_and_the_origins_of_axes(gpu):
    x = gpulane.chain(np.zeros((4, 5)))
    kept, ordered = gpu.describe(x.filter(x > 0), x.sum(0, keepdims=True).sort()).outputs
    assert (kept.shape, kept.bounded) == ((20,), True)
    assert ordered.axes == (
        AxisOrigin(input="input", axis=0, reordered=False, reduced=True),
        AxisOrigin(input="input", axis=1, reordered=True, reduced=False),
    )


def test_a_large_input_is_not_copied(gpu):
    x = np.broadcast_to(np.float16(1), (64, MIB))
    tracemalloc.start()
    try:
        (output,) = gpu.describe(gpulane.chain(x).sum(1)).outputs
        assert tracemalloc.get_traced_memory()[1] < MIB
    finally:
        tracemalloc.stop()
    assert (output.dtype, output.shape) == (np.float32, (64,))


def test_only_small_inputs_are_sent(gpu, monkeypatch):
    call, sent = Attempt.call, {}

    def record(attempt, method, request):
        sent[method] = request
        return call(attempt, method, request)

    monkeypatch.setattr(Attempt, "call", record)
    # The second has 16 KiB and 2 bytes.
    small, large = np.arange(8192, dtype=">f4")[::2], np.ones(8193, np.float16)
    gpu.describe(gpulane.chain(large).convolve(small))
    data = [
        each.array.data
        for each in message_class("gpulane.v1.RunRequest").FromString(sent["Describe"]).inputs
    ]
    assert data == [b"", small.astype("<f4").tobytes()]


def test_a_wrong_request_is_refused_as_a_run_is(gpu):
    for wrong in [gpulane.chain([1]).sort(3), gpulane.chain(np.int8([1])) + 300]:
        with pytest.raises(gpulane.InvalidArgumentError) as ran:
            gpu.run(wrong)
        with pytest.raises(gpulane.InvalidArgumentError) as described:
            gpu.describe(wrong)
        assert str(described.value) == str(ran.value)


def test_a_call_past_a_limit_is_described():
    with Daemon(*CPU, "--max-work", "1e6") as own, gpulane.connect(own.address) as gpu:
        description = gpu.describe(gpulane.chain(np.zeros(MIB)).convolve(np.ones(99)))
        assert (description.refusal_reason, description.work > 1e6) == ("too-much-work", True)
        assert "--max-work" in description.refusal


def test_devices_and_stored_arrays():
    with Daemon(*CPU, "--devices", "0,0") as own, gpulane.connect(own.address) as gpu:
        stored = gpu.put(np.zeros((3, 9000), np.uint8), device=1)
        description = gpu.describe(stored.scan(axis=1))
        assert (description.device.index, description.outputs[0].shape) == (1, (3, 9000))
        assert [gpu.describe([1], device=each).device.index for each in [1, 0]] == [1, 0]
        stored.delete()
        with pytest.raises(gpulane.NotFoundError, match=stored.handle):
            gpu.describe(stored)


def test_a_description_that_lacks_an_output_is_not_returned(daemon):
    def edit(name, response):
        return b"" if name == "Describe" else response

    with proxied(lambda *_: daemon, edit) as gpu, pytest.raises(gpulane.Error) as caught:
        gpu.describe([1])
    assert caught.value.code == "DATA_LOSS"
