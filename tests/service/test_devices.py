"""Several devices: CPU ones, or one GPU listed several times."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.harness.calls import refused, stalled
from tests.harness.daemon import Daemon
from tests.harness.data import assert_same
from tests.harness.elementwise import transform


@pytest.fixture(scope="module")
def three(backend):
    flags = "--devices", "0,0,0", "--device-memory", "64MiB", "--pinned-memory", "32MiB"
    with Daemon("--backend", backend, *flags) as daemon:
        yield daemon.service


def device_of(service, **options):
    reply = service.run({"x": np.array([4])}, {"increment": {}}, options=options)
    assert reply.result.tolist() == [5]
    return reply.report.device.index


def test_a_call_may_name_its_device(three):
    assert [each.device.index for each in three.call("ListDevices").devices] == [0, 1, 2]
    assert [device_of(three, device=index) for index in [2, 0, 1]] == [2, 0, 1]
    for index in [3, -1]:
        with refused("devices 0 to 2"):
            device_of(three, device=index)


def test_a_call_goes_to_the_least_loaded(three):
    with contextlib.ExitStack() as calls:
        # Each of these holds memory on the device that was idlest, until the block ends.
        for device, size, idlest in [(0, 3000, 1), (1, 1000, 2), (2, 2000, 1)]:
            calls.enter_context(stalled(three, np.ones(size)))
            three.await_usage(device, jobs_running=1)
            assert device_of(three) == idlest
        assert device_of(three, device=0) == 0
    for device in range(3):
        three.await_usage(device, jobs_running=0)


def test_concurrent_chains_on_every_device(three):
    def call(seed):
        x = np.random.default_rng(seed).integers(0, 999, 50_000)
        steps = {"unique": {}}, transform("multiply", seed), {"scan": {}}
        reply = three.run({"x": x}, *steps, options={"device": seed % 3})
        assert_same(reply.result, np.cumsum(np.unique(x) * seed))
        return reply.report.device.index

    with ThreadPoolExecutor(12) as pool:
        assert list(pool.map(call, range(48))) == [0, 1, 2] * 16
