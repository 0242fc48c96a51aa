"""Runs every command of the manual, a page at a time and in its order."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from tests.harness.certificates import Authority
from tests.harness.cli import PROGRAM
from tests.harness.contract import FUNCTIONS, OPERANDS
from tests.harness.daemon import CPU, Daemon
from tests.harness.daemon import PROGRAM as DAEMON
from tests.harness.manual import OFFLINE_PIP, code_blocks, script_of
from tests.harness.ports import reserved_port

PAGES = [Path("README.md"), *sorted(Path("docs").glob("*.md"))]
# tests/languages and tests/python run these.
ELSEWHERE = {"languages.md", "python.md"}
WITH_COMMANDS = [
    page for page in PAGES if "```sh" in page.read_text() and page.name not in ELSEWHERE
]


@pytest.fixture(scope="module")
def shared():
    with Daemon(*CPU) as daemon:
        yield daemon.address


@pytest.fixture
def home(tmp_path, rng):
    """The files that the pages speak of."""
    for folder in ["examples", "client/python"]:
        shutil.copytree(folder, tmp_path / folder)
    shutil.copy("gpulane.tar.gz", tmp_path)
    for folder in ["scans", "opt"]:
        (tmp_path / folder).mkdir()
    for name in ["x.npy", "big.npy"]:
        np.save(tmp_path / name, 5 * rng.random(1 << 16, np.float32))
    pages = rng.integers(0, 4096, (5, 48, 64), np.uint16)
    pages.tofile(tmp_path / "frames.bin")
    rng.integers(0, 256, (1000, 2), np.uint8).tofile(tmp_path / "capture.cu8")
    for name, pixels in [("stack", pages), ("scans/a", pages[0]), ("scans/b", pages[1])]:
        tifffile.imwrite(tmp_path / f"{name}.tif", pixels)
    Authority(tmp_path, "ca").issue("server")
    return tmp_path


@pytest.fixture
def address():
    """For a daemon that a page starts."""
    with reserved_port() as port:
        yield f"127.0.0.1:{port}"


def run(home, shared, address, script):
    """In a home of its own, with every address that of a daemon of the test's."""
    script = re.sub(r"(0\.0\.0\.0|gpu\d\.example\.org):7450", address, script)
    assert ":7450" not in script
    script = re.sub(r" /(opt|etc)\b", r" \1", script)
    script = re.sub(r"^(gpulaned.*?) &( .*)?$", r"\1", script, flags=re.M)
    # tests/install runs these.
    script = re.sub(r'^pip install "git.*', "", script, flags=re.M)
    script = re.sub(r"^gpulane bench .*", r"\g<0> --duration 0.2", script, flags=re.M)
    environment = {
        "PATH": f"{PROGRAM.parent}:{DAEMON.parent}:{os.environ['PATH']}",
        "HOME": str(home),
        "TMPDIR": str(home),
        "RUNFILES": str(Path.cwd()),
        "ADDRESS": address,
        "SHARED": shared,
        "GPULANE_SERVER": shared,
        "PYTHONPATH": f"{home}/site:{home}/client/python",
        "PIP_TARGET": str(home / "site"),
    }
    stand_ins = Path("tests/docs/stand_ins.sh").read_text()
    command = ["bash", "-euo", "pipefail", "-c", stand_ins + script]
    return subprocess.check_output(command, cwd=home, env=environment | OFFLINE_PIP, text=True)


@pytest.mark.parametrize("page", WITH_COMMANDS, ids=str)
def test_the_commands_of(page, home, shared, address):
    printed = run(home, shared, address, script_of(page))
    if page.name == "README.md":
        assert "\n3\n5\n6\n" in printed
        assert "\n[1 2 3] " in printed
    if page.name == "scaling.md":
        assert printed.endswith(re.search("  # (.*\n)```", page.read_text())[1])


def test_no_block_escapes_by_its_language():
    kinds = {kind for page in PAGES for kind, _ in code_blocks(page)}
    assert kinds <= {"", "cpp", "json", "python", "sh", "starlark", "yaml"}


def test_the_synopsis_has_only_real_commands_and_flags():
    synopsis = code_blocks("docs/command-line.md")[0][1]
    for command, rest in re.findall(r"^gpulane (\w+)(.*(?:\n .*)*)", synopsis, re.M):
        for form in rest.split(" | ") if command == "arrays" else [rest]:
            words = [command, form.split()[0]] if command == "arrays" else [command]
            known = subprocess.check_output([PROGRAM, *words, "--help"], text=True)
            assert set(re.findall(r"--[a-z-]+", form)) <= set(re.findall(r"--[a-z-]+", known))


def test_each_function_of_the_contract_has_a_row_that_names_its_operands():
    section = Path("docs/operations.md").read_text().split("\n## Transform\n")[1].split("\n## ")[0]
    rows = re.findall(r"^\| `(\w+)` \|(.*?)\|", section, re.M)
    documented = [(name, re.findall(r"`(\w+)`", operands)) for name, operands in rows]
    assert sorted(documented) == sorted((name, OPERANDS.get(name, [])) for name in FUNCTIONS)


def test_the_picture_is_what_its_command_makes(home, shared, address):
    command = re.search("`(examples/edges.sh .*?)`", Path("README.md").read_text())[1]
    run(home, shared, address, command)
    np.testing.assert_allclose(Image.open(home / "edges.png"), Image.open("docs/edges.png"), atol=1)


def test_the_cpp(shared):
    assert subprocess.check_output(["tests/docs/snippets", shared]) == b"7 7 5 1 OK\n"


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_links_lead_to_pages_and_headings(page):
    for name, anchor in re.findall(r"\]\(([\w./-]+\.md)?(?:#([\w-]+))?\)", page.read_text()):
        target = page.parent / name if name else page
        headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
        assert anchor in [
            "",
            *(re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings),
        ]
