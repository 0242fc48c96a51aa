"""Filters with large windows are priced by their work, and stop when they are cancelled."""

import time

import numpy as np
import pytest

from tests.harness import convolve_nd, flow, iir, rank_filter, resample, spectra
from tests.harness.calls import refused_for
from tests.harness.daemon import Daemon
from tests.harness.description import describe_run
from tests.harness.service import Service

MAX_WORK = 2e7


@pytest.fixture(scope="module")
def strict(backend):
    with Daemon("--backend", backend, "--max-work", MAX_WORK) as daemon:
        yield daemon.service
        daemon.service.await_idle()


def ones(*shape):
    return np.ones(shape, np.float32)


def sections(count):
    return iir.step(sos=[[1, 0.2, 0.1, 1, 0.1, 0.2]] * count, axis=0)


def checkered(side):
    return rank_filter.step("median", [side, side], np.arange(side * side) % 2 == 0)


# An input's shape, a step that is cheap for it, and one that only its window makes dear.
PRICED = {
    "median": ((200, 200), rank_filter.step("median", [3]), rank_filter.step("median", [1001])),
    "footprint": ((200, 200), checkered(3), checkered(101)),
    "volume": (
        (30, 30, 30),
        convolve_nd.step(np.ones((3, 3, 3), np.int8)),
        convolve_nd.step(np.ones((15, 15, 15), np.int8)),
    ),
    "resample": ((40_000,), resample.step(ones(9), down=2), resample.step(ones(9000), down=2)),
    "iir": ((80_000,), sections(1), sections(64)),
    "welch": ((40_000,), spectra.step("welch", ones(512)), spectra.step("welch", ones(512), hop=1)),
}


@pytest.mark.parametrize("name", PRICED)
@pytest.mark.parametrize("run", [Service.run, Service.run_stream, flow.run])
def test_a_wide_window_is_too_much_work(strict, run, name):
    shape, cheap, dear = PRICED[name]
    inputs = {"x": np.ones(shape, np.uint8)}
    assert run(strict, inputs, cheap).result.any()
    with refused_for("too-much-work", "--max-work"):
        run(strict, inputs, dear)


@pytest.mark.parametrize("name", PRICED)
def test_the_price_is_described(strict, name):
    shape, *steps = PRICED[name]
    cheap, dear = (describe_run(strict, {"x": np.ones(shape, np.uint8)}, each) for each in steps)
    assert cheap.work < MAX_WORK < dear.work
    assert (cheap.refusal_reason, dear.refusal_reason) == ("", "too-much-work")


def test_the_extremes_of_a_box_cost_little_at_any_size(strict):
    assert strict.apply(ones(100, 100), **rank_filter.step("max", [1001])).all()


def test_only_the_outputs_that_are_kept_are_priced(strict):
    assert strict.apply(ones(40_000), **resample.step(ones(9000), down=1000)).all()


# An input's shape, and a step that would take minutes on it.
ENDLESS = {
    "rank filter": ((8192, 8192), checkered(501)),
    "volume": ((512, 512, 512), convolve_nd.step(ones(101, 101, 101), algorithm="direct")),
    "resample": ((50 << 20,), resample.step(ones(4_000_000))),
    "iir": ((500 << 20,), sections(64)),
}


@pytest.mark.large
@pytest.mark.parametrize("name", ENDLESS)
def test_a_large_call_stops_when_cancelled(backend, name):
    shape, step = ENDLESS[name]
    data = {"generate": {"sequence": {}, "dtype": "DTYPE_FLOAT32", "shape": shape}}
    steps = [step, {"reduce": {"op": "REDUCTION_MAX"}}]
    with Daemon("--backend", backend, "--device-memory", "8GiB", "--max-work", "1e18") as daemon:
        service = daemon.service
        # Stored first, so that the cancellation finds the step itself at work.
        handle = service.call("Run", steps=[data], options={"store": {}}).outputs[0].array.handle
        inputs = [{"name": "x", "array": {"handle": handle}}]
        service.await_idle()
        call = service.method("Run").future({"inputs": inputs, "steps": steps})
        service.await_usage(lanes_in_use=1)
        time.sleep(0.5)
        assert call.cancel(), call.exception()
        service.await_idle()
