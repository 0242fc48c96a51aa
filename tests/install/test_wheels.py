"""A new user with an empty home folder, a Python and the two wheels."""

import re
import shutil
import signal
import subprocess
import venv
from pathlib import Path

import numpy as np
import pytest
import scipy.ndimage

from tests.harness.calls import eventually
from tests.harness.daemon import unused_address
from tests.harness.data import assert_equal
from tests.harness.manual import OFFLINE_PIP, script_of

VERSION = Path("VERSION").read_text().strip()
WHEELS = sorted(Path("wheels").absolute().iterdir())

# Each starts a private daemon, and is busy with it until its input ends.
CALLERS = {
    "python": ["python", "-c", "import gpulane; gpu = gpulane.local(); input()"],
    "command line": ["gpulane", "increment", "-", "--raw", "uint8"],
}


class User:
    def __init__(self, home):
        self.home = home
        # NumPy and grpcio come from this Python, since the test has no network.
        venv.create(home / "venv", system_site_packages=True, symlinks=True)
        [self.site] = home.glob("venv/lib/python3.??/site-packages")
        self.variables = {
            "HOME": str(home),
            "PATH": f"{home}/venv/bin:/usr/bin:/bin",
            **OFFLINE_PIP,
        }

    def start(self, *command, **variables):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        return subprocess.Popen(command, cwd=self.home, env=self.variables | variables, **pipes)

    def run(self, script):
        prelude = 'pip() { python -m pip "$@"; }\n./bazelw() { :; }\n'
        with self.start("bash", "-euo", "pipefail", "-c", prelude + script) as shell:
            printed = shell.communicate()[0].decode()
        assert shell.returncode == 0
        return printed

    def daemons(self):
        """The folders in /proc of the daemons that run from this user's wheel."""
        program = (self.site / "gpulane_daemon/bin/gpulaned").resolve()
        links = Path("/proc").glob("[0-9]*/exe")
        return [link.parent for link in links if leads_to(link, program)]


def leads_to(link, program):
    try:
        return link.readlink() == program
    except OSError:
        return False


@pytest.fixture
def newcomer(tmp_path, no_default_daemon):
    return User(tmp_path)


@pytest.fixture
def user(newcomer):
    newcomer.run(f"pip install {' '.join(map(str, WHEELS))}")
    return newcomer


def test_their_names():
    assert [wheel.name for wheel in WHEELS] == [
        f"gpulane-{VERSION}-py3-none-any.whl",
        f"gpulane_daemon-{VERSION}-py3-none-manylinux_2_28_x86_64.whl",
    ]


def test_the_readme(newcomer):
    shutil.copytree("examples", newcomer.home / "examples")
    shutil.copytree("wheels", newcomer.home / "bazel-bin/wheels")
    assert "\n3\n5\n6\n[1 2 3] " in newcomer.run(script_of("README.md"))
    assert (newcomer.home / "soft.png").exists()
    assert (newcomer.home / "dull.wav").exists()
    eventually(lambda: assert_equal(newcomer.daemons(), []))


def test_the_tutorial(user):
    # tests/docs runs its last step, which needs the default address.
    script = script_of("docs/tutorial.md").partition("gpulaned &")[0]
    before, after, found = user.run(script).splitlines()
    assert (before, int(after) < 800) == ("4095", True)
    assert found == re.search(r"  # (\d+ cells)", script)[1]

    clean = scipy.ndimage.median_filter(np.load(user.home / "stack.npy"), 3)
    np.testing.assert_array_equal(np.load(user.home / "clean.npy"), clean)
    smooth = scipy.ndimage.gaussian_filter(clean.astype(float), (1, 2, 2))
    above = scipy.ndimage.white_tophat(smooth, (1, 31, 31)) - 30
    assert np.all((np.load(user.home / "mask.npy") == (above > 0)) | (abs(above) < 0.01))


@pytest.mark.parametrize("caller", CALLERS)
@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL], ids=lambda each: each.name)
def test_a_private_daemon_ends_with_its_program(user, caller, ending):
    with user.start(*CALLERS[caller]) as program:
        program.stdin.write(bytes(1000))
        program.stdin.flush()
        eventually(lambda: assert_equal(len(user.daemons()), 1))
        program.send_signal(ending)
        eventually(lambda: assert_equal(user.daemons(), []))


@pytest.mark.parametrize("caller", [*CALLERS, "daemon"])
@pytest.mark.parametrize("named", [{}, {"GPULANE_CUFFT": "/own"}], ids=["wheel", "named"])
def test_the_daemon_is_told_of_nvidias_cufft(user, caller, named):
    cufft = user.site / "nvidia/cu13/lib/libcufft.so.12"
    cufft.parent.mkdir(parents=True)
    cufft.touch()
    with unused_address() as address:
        command = CALLERS.get(caller, ["gpulaned", "--listen", address])
        with user.start(*command, **named) as program:
            program.stdin.write(bytes(1000))
            program.stdin.flush()
            eventually(lambda: assert_equal(len(user.daemons()), 1))
            variables = (user.daemons()[0] / "environ").read_text().split("\0")
            program.terminate()
    assert f"GPULANE_CUFFT={named.get('GPULANE_CUFFT', cufft)}" in variables


def test_a_closed_pipe_ends_the_command_line_by_its_signal(user):
    np.save(user.home / "x.npy", np.arange(1 << 20))
    script = "gpulane convert x.npy -o - | head -c 0 || echo ${PIPESTATUS[0]}"
    assert user.run(script) == f"{128 + signal.SIGPIPE}\n"
