import os

import pytest

import gpulane
from tests.harness.daemon import unused_address
from tests.python.helpers import proxied, without_revision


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
    with unused_address() as address:
        yield address


@pytest.fixture
def default_gpu(daemon, no_settings_from_outside):
    """A client that is the default one."""
    with gpulane.connect(daemon.address) as client:
        gpulane.set_default(client)
        yield client
        gpulane.set_default(None)


@pytest.fixture
def old(daemon):
    """A client whose daemon seems to be of 0.1."""
    edit = without_revision("ListDevices", "Run", "RunStream", "Flow")
    with proxied(lambda *_: daemon, edit) as client:
        yield client
