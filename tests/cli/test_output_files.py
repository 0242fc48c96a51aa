"""An output file appears whole or not at all."""

import resource
import subprocess

import numpy as np
import pytest

from tests.harness.cli import PROGRAM


@pytest.mark.parametrize("name", ["out.npy", "out.csv", "out.wav", "out.png"])
def test_a_failed_write_leaves_the_older_file(offline, rng, name):
    source = offline.file("x.npy", rng.uniform(0, 255, (20_000, 2)))
    offline.file(name, "precious")

    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

    done = offline(
        "convert", source, "--rate", 8000, "-o", name, status=1, preexec_fn=fill_the_disk
    )
    assert f"{name}: cannot write" in done.stderr
    assert (offline.folder / name).read_text() == "precious"
    assert {path.name for path in offline.folder.iterdir()} == {source, name}


def test_a_killed_command_leaves_nothing(offline):
    command = [PROGRAM, "convert", "-", "-o", "out.npy"]
    with subprocess.Popen(command, cwd=offline.folder, stdin=subprocess.PIPE) as process:
        # More than a pipe holds, so by now it is reading, and its output is open.
        process.stdin.write(b"1\n" * 500_000)
        process.stdin.flush()
        process.kill()
    assert not list(offline.folder.iterdir())


def test_a_link_and_a_mode_survive(offline):
    real = offline.folder / offline.file("real.txt", "old")
    real.chmod(0o600)
    (offline.folder / "link.txt").symlink_to(real)
    offline("convert", "-", "-o", "link.txt", stdin=b"5")
    assert (real.read_text(), real.stat().st_mode & 0o777) == ("5\n", 0o600)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("absent/out.npy", "No such file"),
        ("out.xlsx", "must end in one of .npy"),
        ("out.csv", "two axes"),
    ],
)
def test_refusals(offline, name, words):
    assert words in offline.refusal(
        "convert", offline.file("x.npy", np.ones((2, 2, 2))), "-o", name
    )


@pytest.mark.parametrize("name", ["-", "/dev/stdout", "/dev/fd/1"])
def test_a_file_that_the_shell_appends_to_is_not_replaced(offline, name):
    log = offline.folder / offline.file("log.txt", "precious\n")
    with log.open("ab") as appended:
        subprocess.run(
            [PROGRAM, "convert", "-", "-o", name], input=b"5", stdout=appended, check=True
        )
    assert log.read_text() == "precious\n5\n"
