"""An output file appears whole or not at all, and replaces nothing by mistake."""

import subprocess

import numpy as np
import pytest

from tests.harness.cli import PROGRAM
from tests.harness.launch import limit


@pytest.mark.parametrize("name", ["out.npy", "out.csv", "out.wav", "out.png"])
def test_a_failed_write_leaves_the_older_file(offline, rng, name):
    source = offline.file("x.npy", rng.uniform(0, 255, (20_000, 2)))
    offline.file(name, "precious")
    done = offline(
        "convert", source, "--rate", 8000, "-o", name, status=1, first=limit("FSIZE", 10_000)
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


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("sort y.npy -o z.npy --trace y.npy", "the trace would replace the input y.npy"),
        ("sort y.npy -o z.npy --trace sub/../y.npy", "would replace the input y.npy"),
        ("sort y.npy -o z.npy --trace link.npy", "would replace the input y.npy"),
        ("sort link.npy --trace y.npy", "would replace the input link.npy"),
        ("sort y.npy -o y.npy --trace y.npy", "the trace would replace the input y.npy"),
        ("sort y.npy -o z.npy --trace ./z.npy", "the result and the trace would both be written"),
        ("convolve y.npy --mask k.npy --trace k.npy", "would replace the mask k.npy"),
        ("convolve y.npy --mask k.npy -o k.npy", "the result would replace the mask k.npy"),
        ("sort y.npy --by k.npy --trace k.npy", "would replace the keys k.npy"),
        ("reduce y.npy --op dot --with k.npy --trace k.npy", "would replace the operand k.npy"),
        ("run y.npy abs|add\tk.npy --trace k.npy", "would replace the operand k.npy"),
        ("run y.npy --plan p.txt -o p.txt", "would replace the plan p.txt"),
        ("run y.npy --plan p.txt --input k=k.npy --trace k.npy", "the plan's input k.npy"),
        ("sort y.npy --token-file token --trace token", "would replace the token file token"),
        ("sort y.npy --raw uint8 -o z.raw --trace y.npy", "would replace the input y.npy"),
        ("sort y.npy k.npy --output-dir sub --trace k.npy", "would replace the input k.npy"),
        ("sort y.npy --output-dir sub --trace sub/y.npy", "of y.npy and the trace would both"),
        ("add k.npy sub/k.npy --output-dir sub", "of k.npy would replace the operand sub/k.npy"),
        ("run y.npy abs\t--as\ty --outputs y -o {}.npy", '"y" would replace the input y.npy'),
        ("run y.npy abs\t--as\tz --outputs z -o {}.npy --trace z.npy", "and the trace would both"),
    ],
)
def test_nothing_replaces_a_file_that_is_read_or_another_output(cli, command, words):
    def contents():
        return {path: path.read_bytes() for path in cli.folder.rglob("*") if path.is_file()}

    (cli.folder / "sub").mkdir()
    for name in ["y.npy", "k.npy", "sub/k.npy"]:
        cli.file(name, np.array([3, -1, 2]))
    cli.file("p.txt", '{"steps": [{"sort": {}}]}')
    cli.file("token", "0123456789abcdef")
    (cli.folder / "link.npy").symlink_to("y.npy")
    before = contents()
    assert words in cli.refusal(*command.split(" "))
    assert contents() == before


@pytest.mark.parametrize(("stream", "mode"), [("stdin", "rb"), ("stdout", "ab")])
def test_nor_a_file_that_the_shell_has_redirected(cli, stream, mode):
    path = cli.folder / cli.file("x.txt", "2\n1\n")
    with path.open(mode) as file, cli.start("sort", "-", "--trace", path, **{stream: file}) as run:
        assert b"the trace would" in run.communicate(timeout=60)[1]
    assert path.read_text() == "2\n1\n"


def test_a_result_may_update_its_input_or_replace_a_hard_link_to_it(cli):
    path = cli.folder / cli.file("x.txt", "1\n")
    cli("add", "x.txt", "x.txt", "-o", "x.txt", "--trace", "/dev/null")
    (cli.folder / "out").mkdir()
    (cli.folder / "out/x.txt").hardlink_to(path)
    cli("increment", "x.txt", "--output-dir", "out")
    assert (path.read_text(), (cli.folder / "out/x.txt").read_text()) == ("2\n", "3\n")
