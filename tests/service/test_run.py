import numpy as np
import pytest

from tests.harness.calls import refused
from tests.harness.convolution import reference
from tests.harness.convolve_step import step
from tests.harness.data import assert_same, random_array

TRANSPORTS = ["run", "run_stream"]


@pytest.mark.large
@pytest.mark.parametrize("transport", TRANSPORTS)
def test_a_chain_that_flows_in_pieces(service, rng, transport):
    x, mask = random_array(rng, "uint8", (2100, 2300)), np.array([1, -2, 3])
    down, across = (step(mask={"values": mask.tolist()}, axes=[axis]) for axis in [0, 1])
    reply = getattr(service, transport)({"x": x}, {"increment": {}}, down, across)
    assert_same(reply.result, reference(reference(x + 1, mask, axes=[0]), mask, axes=[1]))


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_named_values_and_only_the_wanted_leave_the_device(service, rng, transport):
    x, taps = np.float32(rng.integers(-9, 9, 500)), np.float32([3, 1, 2])
    reply = getattr(service, transport)(
        {"x": x, "taps": taps},
        {"input": "taps", "sort": {"indices": True}, "outputs": ["mask", "order"]},
        step() | {"input": "x"},
        {"reduce": {"op": "REDUCTION_SUM"}, "outputs": ["total"]},
        outputs=["total", "order", "taps"],
    )
    assert list(reply.outputs) == ["total", "order", "taps"]
    assert reply.outputs["total"] == np.convolve(x, [1, 2, 3], "same").sum()
    assert reply.outputs["order"].tolist() == [1, 2, 0]
    assert_same(reply.outputs["taps"], taps)
    assert reply.report.timing.bytes_in == x.nbytes + taps.nbytes
    assert reply.report.timing.bytes_out == 4 + 24 + 12


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_every_reply_has_the_device_and_the_timing(service, backend, transport):
    steps = {"increment": {}}, {"sort": {}}
    replies = [getattr(service, transport)({"x": np.arange(9000.0)}, *steps) for _ in range(2)]
    report = replies[0].report
    assert report.request_id not in ["", replies[1].report.request_id]
    assert report.device == service.call("ListDevices").devices[0].device
    assert report.device.kind == backend
    timing = report.timing
    assert min(timing.copy_in_ms, timing.copy_out_ms, *[s.kernel_ms for s in report.steps]) > 0
    assert timing.kernel_ms == pytest.approx(sum(each.kernel_ms for each in report.steps))
    assert timing.total_ms > timing.queue_ms + timing.kernel_ms
    assert not report.timeline


@pytest.mark.parametrize(("count", "copied"), [(16384, False), (16385, True)])
def test_a_tiny_elementwise_call_needs_no_copies(service, count, copied):
    x = np.arange(count)
    reply = service.run({"x": x}, {"increment": {}}, options={"timeline": True})
    assert_same(reply.result, x + 1)
    assert [span.activity for span in reply.report.timeline] == ([1, 2, 3] if copied else [2])
    assert reply.report.timing.bytes_in == reply.report.timing.bytes_out == x.nbytes


@pytest.mark.parametrize(
    ("steps", "outputs", "words"),
    [
        ([], [], "steps has 0 entries"),
        ([{"increment": {}}] * 257, [], "steps has 257 entries"),
        ([{"increment": {}}, {}], [], "steps[1]: the step needs one of"),
        ([{"reduce": {"op": "REDUCTION_SUM"}}, {"sort": {}}], [], "steps[1]: axis is -1"),
        (
            [{"increment": {}}, step(mask={"values": [1]}, algorithm="no")],
            [],
            "steps[1]: algorithm",
        ),
        ([{"increment": {}, "input": "y"}], [], 'named "y"'),
        ([step(mask={"ref": "y"})], [], "mask: no input"),
        ([step(mask={"ref": "x", "shape": [3]})], [], "leave the other fields unset"),
        ([{"increment": {}, "outputs": ["x"]}], [], 'name "x" is taken'),
        ([{"increment": {}, "outputs": ["a", "b"]}], [], "outputs has 2 names"),
        ([{"increment": {}}], ["y"], "outputs: no input"),
        ([{"increment": {}}], ["x", "x"], "twice"),
    ],
)
@pytest.mark.parametrize("transport", TRANSPORTS)
def test_refusals(service, transport, steps, outputs, words):
    with refused(words):
        getattr(service, transport)({"x": np.ones(3)}, *steps, outputs=outputs)
