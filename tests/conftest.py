import os
import socket
import zlib

import numpy as np
import pytest

from tests.harness.cli import Cli
from tests.harness.convolve_step import ALGORITHMS
from tests.harness.daemon import Daemon, host_has_gpu


def pytest_generate_tests(metafunc):
    """Runs a test on each kind of device, and if it asks, with each convolution algorithm."""
    backends = ["cuda"] if metafunc.definition.get_closest_marker("gpu_only") else list(ALGORITHMS)
    if "algorithm" in metafunc.fixturenames:
        pairs = [(backend, each) for backend in backends for each in ALGORITHMS[backend]]
        metafunc.parametrize(("backend", "algorithm"), pairs, indirect=["backend"], scope="session")
    elif "backend" in metafunc.fixturenames:
        metafunc.parametrize("backend", backends, indirect=True, scope="session")


@pytest.fixture(scope="session")
def backend(request):
    if request.param == "cuda" and not host_has_gpu() and "GPULANE_REQUIRE_GPU" not in os.environ:
        pytest.skip("needs an NVIDIA GPU")
    return request.param


@pytest.fixture(scope="session")
def daemon(backend):
    with Daemon("--backend", backend, "--device-memory", "4GiB") as running:
        yield running


@pytest.fixture(scope="session")
def service(daemon):
    return daemon.service


@pytest.fixture
def cli(daemon, tmp_path):
    return Cli(tmp_path, daemon.address)


@pytest.fixture
def offline(tmp_path):
    """The command line, for commands that must not reach a daemon."""
    return Cli(tmp_path, f"unix:{tmp_path}/none")


@pytest.fixture
def rng(request):
    """Seeded by the test's name, so each test has its own data and the same every time."""
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))


@pytest.fixture
def no_default_daemon():
    """Holds the default address without listening, so that the test meets nobody else's daemon."""
    with socket.socket() as held:
        try:
            held.bind(("127.0.0.1", 7450))
        except OSError:
            pytest.skip("something else has the default address")
        yield
