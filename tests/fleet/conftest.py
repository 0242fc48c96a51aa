import contextlib

import pytest

from tests.harness.daemon import CPU, Daemon


@pytest.fixture(scope="module")
def running_pair():
    flags = [*CPU, "--devices", "0,0", "--device-memory", "512MiB", "--pinned-memory", "32MiB"]
    with contextlib.ExitStack() as stack:
        yield [stack.enter_context(Daemon(*flags)) for _ in range(2)]


@pytest.fixture
def pair(running_pair):
    """Two daemons with two devices each, and no stored arrays."""
    yield running_pair
    for daemon in running_pair:
        for array in daemon.service.call("ListArrays").arrays:
            daemon.service.call("DeleteArray", handle=array.handle)
