import os
import tempfile

import pytest

import gpulane


@pytest.fixture(autouse=True)
def no_settings_from_outside(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("GPULANE_SERVER", "GPULANE_TLS", "GPULANE_TOKEN")):
            monkeypatch.delenv(name)


@pytest.fixture
def gpu(daemon, no_settings_from_outside):
    with gpulane.connect(daemon.address) as client:
        yield client
    assert not daemon.service.call("ListArrays").arrays


@pytest.fixture(scope="module")
def socket_address():
    # The path of a socket has to be short.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        yield f"unix:{folder}/socket"
