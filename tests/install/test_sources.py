"""pip builds each package from its sources, and it then works with no checkout in sight."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.harness.daemon import CPU, Daemon
from tests.harness.manual import OFFLINE_PIP, code_blocks

VERSION = Path("VERSION").read_text().strip()
FROM_FOLDER = next(code for language, code in code_blocks("docs/python.md") if language == "sh")
[(CLIENT_FROM_GIT, DAEMON_FROM_GIT)] = [
    code.splitlines() for _, code in code_blocks("docs/install.md") if "git+" in code
]
LINKS = {
    "client/python/LICENSE": "../../LICENSE",
    "client/python/gpulane/VERSION": "../../../VERSION",
    "deploy/wheel/LICENSE": "../../LICENSE",
    "deploy/wheel/VERSION": "../../VERSION",
}

# Bazel cannot run inside its own test, so this hands over what it has built.
BAZELW = """#!/bin/bash -eu
[[ -f VERSION && " $* " == *" build //:dist "* ]]
last=${@: -1}
install -D "$ARCHIVE" "${last#--symlink_prefix=}bin/gpulane.tar.gz"
"""

PROGRAM = """
import sys, gpulane
from importlib import metadata
print(gpulane.__file__, metadata.version("gpulane"), *metadata.requires("gpulane"))
print(gpulane.__version__, gpulane.connect(sys.argv[1]).sort([2, 1]))
"""


@pytest.fixture(scope="module")
def daemon():
    with Daemon(*CPU) as running:
        yield running


@pytest.fixture
def checkout(tmp_path):
    """A repository of its own, since Bazel's copy of the files is in none."""
    folder = tmp_path / "checkout"
    for project in "client/python", "deploy/wheel":
        shutil.copytree(project, folder / project, ignore=shutil.ignore_patterns("__pycache__"))
    for link, target in LINKS.items():
        (folder / link).replace(folder / Path(target).name)
        (folder / link).symlink_to(target)
    (folder / "bazelw").write_text(BAZELW)
    (folder / "bazelw").chmod(0o755)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    alone = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    for command in [["init"], ["add", "."], ["commit", "-m", "All"]]:
        subprocess.run([*git, *command], cwd=folder, env=alone, check=True, capture_output=True)
    return folder


def install(checkout, command):
    """Returns the folder that it installed into, and removes the checkout."""
    site = checkout.with_name("site")
    environment = OFFLINE_PIP | {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "HOME": str(checkout.parent),
        "PIP_TARGET": str(site),
        "URL": checkout.as_uri(),
        "ARCHIVE": str(Path("gpulane.tar.gz").absolute()),
    }
    subprocess.run(["bash", "-ec", command], cwd=checkout, env=environment, check=True)
    shutil.rmtree(checkout)
    return site


def output_of(site, *command):
    return subprocess.check_output(command, cwd="/", env={"PYTHONPATH": str(site)}, text=True)


@pytest.mark.parametrize("command", [FROM_FOLDER, CLIENT_FROM_GIT], ids=["folder", "git"])
def test_the_client(checkout, daemon, command):
    site = install(checkout, command)
    said = output_of(site, sys.executable, "-c", PROGRAM, daemon.address)
    needs = "grpcio>=1.60 numpy>=1.24 protobuf>=4.22 dask[array]>=2024.8; extra == 'dask'"
    needs += " scipy>=1.11; extra == 'scipy'"
    assert said == f"{site}/gpulane/__init__.py {VERSION} {needs}\n{VERSION} [1 2]\n"
    assert (site / "gpulane/py.typed").exists()
    assert (site / "gpulane/dask/__init__.py").exists()
    assert "Apache" in (site / f"gpulane-{VERSION}.dist-info/licenses/LICENSE").read_text()


def test_the_daemon_from_git(checkout):
    site = install(checkout, DAEMON_FROM_GIT)
    for program in "gpulane", "gpulaned":
        assert output_of(site, site / "bin" / program, "--version") == f"{VERSION}\n"
