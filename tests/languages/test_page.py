"""Every command of docs/languages.md, in order and in one shell, as its reader would run them."""

import json
import re
import tarfile
from pathlib import Path

import numpy as np
import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorSet

from tests.harness.callers import token_of
from tests.harness.daemon import CPU, Daemon
from tests.languages import user

PAGE = Path("docs/languages.md").read_text()
NPM_CI = "npm ci --ignore-scripts --prefix examples/node"
LOCAL = "127.0.0.1:7450"
REMOTE = "gpu1.example.org:7450"


@pytest.fixture(params=["repository", "archive"])
def home(request, tmp_path):
    if request.param == "repository":
        user.copy_sources(tmp_path)
        return tmp_path
    with tarfile.open("gpulane.tar.gz") as archive:
        shared = [each for each in archive if each.name.startswith("gpulane/share/")]
        archive.extractall(tmp_path, shared, filter="data")
    return tmp_path / "gpulane/share/gpulane"


def script(daemon, guarded):
    """The commands as they stand, but for the addresses and the one that would download."""
    blocks = re.findall(r"^```sh\n(.*?)^```$", PAGE, re.MULTILINE | re.DOTALL)
    assert 2 * len(blocks) == PAGE.count("```")
    text = "".join(blocks)
    assert text.count(NPM_CI) == text.count(LOCAL) == text.count(REMOTE) == 1
    text = text.replace(NPM_CI, 'tar -xf "$NODE_MODULES" -C examples/node')
    return text.replace(LOCAL, daemon.address).replace(REMOTE, guarded.address)


def test_its_commands(home):
    (home / "token").write_text(token_of("ada") + "\n")
    # Stands for an installed package of the stubs' name.
    (home / "installed/gpulane").mkdir(parents=True)
    (home / "installed/gpulane/__init__.py").touch()
    variables = {"NODE_MODULES": str(user.NODE_MODULES), "PYTHONPATH": str(home / "installed")}
    with Daemon(*CPU) as daemon, user.guarded_daemon(home) as guarded:
        command = ["bash", "-euc", script(daemon, guarded)]
        printed = user.output(user.run(home, *command, GPULANE_SERVER=daemon.address, **variables))

    assert "\n1 2 3\n1.0 2.0 3.0\n{" in printed
    ordered, convolved = map(json.loads, re.findall(r"^\{$.*?^\}$", printed, re.M | re.DOTALL))
    assert ordered["sorted"]["values"] == [1, 2, 3]
    assert convolved["result"]["values"] == [7, 7, 5]
    assert printed.endswith("\n4 5 6\n")

    scores, ids = np.fromfile(home / "scores.f32", "<f4"), np.fromfile(home / "ids.i64", "<i8")
    assert scores.size == 5_000_000
    expected = user.top_ids(scores, ids)
    assert (home / "top-node.txt").read_text().split() == expected
    assert (home / "top-python.txt").read_text().split() == expected

    assert (home / "medians.txt").read_text() == "2\n7\n"

    assert (home / "java/gpulane/v1/SortRequest.java").exists()
    released = FileDescriptorSet.FromString((home / "proto/released.binpb").read_bytes())
    contract = {f"gpulane/v1/{path.name}" for path in Path("proto/gpulane/v1").glob("*.proto")}
    assert {file.name for file in released.file} == contract
