import os

import pytest

pytest.register_assert_rewrite(
    "tests.compat.v0_1.contract", "tests.compat.v0_1.programs", "tests.compat.v0_1.reference"
)

from tests.compat.v0_1.programs import CommandLine, Server  # noqa: E402


@pytest.fixture(scope="package", autouse=True)
def no_ambient_settings():
    """Keeps the address and the credentials of whoever runs the tests away from the clients."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("GPULANE_SERVER", "GPULANE_TLS", "GPULANE_TOKEN")):
                patch.delenv(name)
        yield


@pytest.fixture(scope="package")
def server():
    """A daemon with two devices, so that naming the second one shows."""
    with Server("--devices", "0,0", "--device-memory", "1GiB", "--pinned-memory", "64MiB") as ready:
        yield ready


@pytest.fixture
def command(server, tmp_path, monkeypatch):
    """The command line, with the test in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return CommandLine(server.address)
