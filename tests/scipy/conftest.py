import pytest

import gpulane


@pytest.fixture
def gpu(daemon):
    """A client that is the default one."""
    with gpulane.connect(daemon.address) as client:
        gpulane.set_default(client)
        yield client
        gpulane.set_default(None)
    assert not daemon.service.call("ListArrays").arrays
