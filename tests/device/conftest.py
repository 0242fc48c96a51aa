"""With the backend "cpu", a stand-in for CUDA's driver shares that device's memory as a GPU's."""

import os
from pathlib import Path

import pytest

import gpulane
from gpulane._gpu import driver, strided
from tests.harness.daemon import PROGRAM, Daemon


@pytest.fixture(scope="session")
def library(backend, tmp_path_factory):
    """Has this process use the backend's driver, and gives the environment for others to."""
    environment = dict(os.environ)
    with pytest.MonkeyPatch.context() as patch:
        if backend == "cpu":
            link = tmp_path_factory.mktemp("driver") / driver.LIBRARY
            link.symlink_to(Path(os.environ["GPULANE_STAND_IN_DRIVER"]).absolute())
            patch.setattr(driver, "LIBRARY", str(link))
            environment["LD_LIBRARY_PATH"] = str(link.parent)
        for cache in (driver.driver, driver.gpu_at, strided._kernels):
            cache.cache_clear()
        yield environment


@pytest.fixture(scope="session")
def start(backend, library):
    """Starts a daemon on the first GPU."""
    program = PROGRAM if backend == "cuda" else os.environ["GPULANE_STAND_IN_DAEMON"]
    common = "--backend", backend, "--device-memory", "2GiB"
    return lambda *flags, **options: Daemon(*common, *flags, program=program, **options)


@pytest.fixture(scope="session")
def daemon(start):
    with start() as running:
        yield running


@pytest.fixture
def gpu(daemon):
    with gpulane.connect(daemon.address) as client:
        gpulane.set_default(client)
        yield client
        gpulane.set_default(None)
