"""Arrays that pass through two ring buffers in a region."""

import numpy as np
import pytest

from tests.harness import storage
from tests.harness.calls import eventually, refused, refused_for
from tests.harness.convolve_step import step
from tests.harness.daemon import CPU, Daemon
from tests.harness.data import assert_equal, assert_same
from tests.harness.elementwise import transform
from tests.harness.exchange import WindowedRun, checked, run_request
from tests.harness.service import describe, pack
from tests.harness.storage import Region

MIB = 1 << 20
X = np.arange(5000, dtype=np.int32)


@pytest.mark.parametrize("window", [4097, MIB + 1, 32 * MIB])
def test_they_give_the_bits_of_a_whole_run(service, exchange, rng, window):
    x, y = rng.standard_normal((2, min(300 * window, 20 * MIB) // 4), np.float32)
    steps = [
        step("same", mask=pack(rng.standard_normal(127, np.float32))) | {"outputs": ["smooth"]},
        {"transform": {"function": "FUNCTION_ADD", "operands": [{"ref": "y"}]}},
        {"sort": {}, "outputs": ["sorted"]},
    ]
    inputs, wanted = {"x": x, "y": y}, ["smooth", "sorted", "y"]
    expected = service.run(inputs, *steps, outputs=wanted)
    with Region(service, 2 * window) as region:
        reply = WindowedRun(exchange, region, inputs, *steps, piece=MIB, outputs=wanted).finish()
    for name in wanted:
        assert_same(reply.outputs[name], expected.outputs[name])
    assert reply.report.timing.bytes_out == 3 * x.nbytes


def test_a_small_call_has_only_its_answer(service, exchange):
    with Region(service, MIB) as region:
        run = WindowedRun(exchange, region, {"x": X}, {"increment": {}})
        assert np.array_equal(run.finish().result, X + 1)
    assert run.messages == 0


def test_results_leave_before_the_input_has_all_come(service, exchange):
    x = np.arange(2 * MIB, dtype=np.int32)
    with Region(service, 32 * MIB) as region:
        run = WindowedRun(exchange, region, {"x": x}, {"increment": {}})
        run.write(x.nbytes // 2)
        progress = checked(exchange.receive()).progress
        assert list(progress.outputs[0].array.shape) == [x.size]
        assert 0 < progress.output_bytes <= x.nbytes // 2
        assert np.array_equal(run.finish().result, x + 1)


def test_a_length_that_depends_on_the_data(service, exchange):
    keep = transform("greater", 1233) | {"outputs": ["keep"]}
    steps = [keep, {"input": "x", "filter": {"condition": {"ref": "keep"}}}]
    with Region(service, 2000) as region:
        assert np.array_equal(
            WindowedRun(exchange, region, {"x": X}, *steps).finish().result, X[1234:]
        )


def test_outputs_that_are_stored_do_not_pass(service, exchange):
    with Region(service, 2000) as region:
        run = WindowedRun(exchange, region, {"x": X}, {"increment": {}}, options={"store": {}})
        run.write(1000)
        while (response := checked(exchange.receive())).HasField("progress"):
            assert (response.progress.output_bytes, len(response.progress.outputs)) == (0, 0)
            run.write(response.progress.input_bytes + 1000)
    handle = response.run.outputs[0].array.handle
    assert np.array_equal(storage.get(service, handle), X + 1)
    storage.delete(service, handle)


@pytest.mark.parametrize(
    "progress",
    [{"input_bytes": 1001}, {"input_bytes": -1}, {"input_bytes": 2**62}, {"output_bytes": 1}],
)
def test_progress_that_cannot_be_fails_the_call(service, exchange, progress):
    with Region(service, 2000) as region:
        run = WindowedRun(exchange, region, {"x": X}, {"sort": {}})
        exchange.send(id=run.id, progress=progress)
        with refused("progress", next(iter(progress))):
            checked(exchange.receive())
    service.await_idle()


def test_windows_that_cannot_be(service, exchange):
    run = run_request({"x": X}, {"copy": {}}, as_array=describe)
    with Region(service, 2000) as region:
        whole = region.span(0, 2000)
        for windows, words in [
            ({"output": whole}, "no windows.input"),
            ({"input": whole}, "windows.output"),
            ({"input": region.span(0, 0), "output": whole}, "1 or more"),
            ({"input": whole, "output": region.span(1, 2000)}, "within the region"),
        ]:
            with refused(words):
                exchange.call(run=run, windows=windows)
        with refused("only a run"):
            exchange.call(describe=run, windows={"output": whole})
    with refused_for("unknown-region"):
        exchange.call(run=run, windows={"input": whole | {"region": "x"}, "output": whole})


@pytest.mark.parametrize("writes", [False, True])
def test_a_caller_that_stops_is_stalled_and_its_memory_is_freed(carrier, writes):
    x = np.zeros(900, np.uint8)
    with Daemon(*CPU, "--stall-timeout", "1s") as daemon, carrier(daemon.service) as exchange:
        with Region(daemon.service, 2000) as region:
            run = WindowedRun(exchange, region, {"x": x}, {"sort": {"indices": True}})
            run.write(x.size * writes)
            with refused_for("stalled"):
                while True:
                    checked(exchange.receive())
        daemon.service.await_idle()
        eventually(lambda: assert_equal(daemon.service.call("ListDevices").region_bytes, 0))
