"""pip installs the package in each way, and it then works with no checkout in sight."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.harness.daemon import CPU, Daemon
from tests.harness.manual import OFFLINE_PIP, code_blocks

PROJECT = Path("client/python")
COMMANDS = [code for language, code in code_blocks("docs/python.md") if language == "sh"]
WHEEL = "pip wheel ./client/python && pip install gpulane-0.1.0-py3-none-any.whl"

PROGRAM = """
import sys, gpulane
from importlib import metadata
print(gpulane.__file__, metadata.version("gpulane"), *metadata.requires("gpulane"))
print(gpulane.connect(sys.argv[1]).sort([2, 1]))
"""


@pytest.fixture(scope="module")
def daemon():
    with Daemon(*CPU) as running:
        yield running


@pytest.fixture
def checkout(tmp_path):
    """A repository of its own, since Bazel's copy of the files is in none."""
    folder = tmp_path / "checkout"
    shutil.copytree(PROJECT, folder / PROJECT, ignore=shutil.ignore_patterns("__pycache__"))
    (folder / PROJECT / "LICENSE").rename(folder / "LICENSE")
    (folder / PROJECT / "LICENSE").symlink_to("../../LICENSE")
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    alone = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    for command in [["init"], ["add", "."], ["commit", "-m", "All"]]:
        subprocess.run([*git, *command], cwd=folder, env=alone, check=True, capture_output=True)
    return folder


@pytest.mark.parametrize("command", [*COMMANDS, WHEEL], ids=["folder", "git", "wheel"])
def test_install(checkout, tmp_path, daemon, command):
    site = tmp_path / "site"
    environment = OFFLINE_PIP | {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "HOME": str(tmp_path),
        "PIP_TARGET": str(site),
        "URL": checkout.as_uri(),
    }
    subprocess.run(["bash", "-ec", command], cwd=checkout, env=environment, check=True)
    shutil.rmtree(checkout)

    said = subprocess.check_output(
        [sys.executable, "-c", PROGRAM, daemon.address],
        cwd=tmp_path,
        env={"PYTHONPATH": str(site)},
        text=True,
    )
    needs = "grpcio>=1.60 numpy>=1.24 protobuf>=4.22 dask[array]>=2024.8; extra == 'dask'"
    needs += " scipy>=1.11; extra == 'scipy'"
    assert said == f"{site}/gpulane/__init__.py 0.1.0 {needs}\n[1 2]\n"
    assert (site / "gpulane/py.typed").exists()
    assert (site / "gpulane/dask/__init__.py").exists()
    assert "Apache" in (site / "gpulane-0.1.0.dist-info/licenses/LICENSE").read_text()
