"""The demo and the archives, as a newcomer meets them."""

import os
import subprocess
import tarfile
from pathlib import Path

import pytest

ARCHIVES = [Path("gpulane.tar.gz"), Path("gpulane-gpu-tests.tar.gz")]
GLIBC = {"libc", "libdl", "libm", "libpthread", "librt"}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("any where")
    for archive in ARCHIVES:
        with tarfile.open(archive) as opened:
            opened.extractall(folder, filter="data")
    return folder / "gpulane"


def test_the_demo(no_default_daemon, tmp_path):
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    said = subprocess.check_output(
        "examples/demo", env=environment, stderr=subprocess.STDOUT, text=True
    )
    assert said.count("ran on ") == 2
    assert {path.name for path in tmp_path.glob("*/*")} == {"rings.png", "sweep.wav"}


def test_the_archive_runs_with_no_environment(home, no_default_daemon):
    command = [
        home / "bin/gpulane",
        "reduce",
        home / "share/gpulane/examples/rings.png",
        "--op",
        "max",
    ]
    assert subprocess.check_output(command, env={}, cwd="/") == b"240\n"


@pytest.mark.parametrize(
    "program", ["bin/gpulane", "bin/gpulaned", "check/bin/unit", "lib/libgpulane_bench.so"]
)
def test_only_glibc_comes_from_the_host(home, program):
    lines = subprocess.check_output(["ldd", home / program], text=True).splitlines()
    outside = {
        line.split(".so")[0].strip() for line in lines if "=>" in line and str(home) not in line
    }
    assert outside <= GLIBC


def test_each_package_that_is_included_has_its_licence(home):
    folder = home / "share/gpulane"
    names = [line.split()[0] for line in (folder / "THIRD_PARTY.txt").read_text().splitlines()[2:]]
    assert "libgrpc" in names
    assert [name for name in names if not any(folder.glob(f"licenses/{name}/*"))] == []


def test_both_archives_stay_small():
    assert sum(archive.stat().st_size for archive in ARCHIVES) < 55 << 20
