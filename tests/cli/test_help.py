"""Examples, suggestions and completion."""

import os
import pty
import re
import select
import subprocess

import numpy as np
import pytest
from PIL import Image
from scipy.io import wavfile

from tests.harness.cli import PROGRAM, Cli
from tests.harness.daemon import CPU, Daemon
from tests.harness.service import MESSAGES


def help_of(*command):
    return subprocess.check_output([PROGRAM, *command, "--help"], text=True)


def commands(*parent):
    yield parent
    for name in re.findall(
        r"^  (\w[\w-]*)[ ,]", help_of(*parent).partition("SUBCOMMANDS:")[2], re.M
    ):
        yield from commands(*parent, name)


@pytest.fixture(scope="module")
def address():
    with Daemon(*CPU) as daemon:
        yield daemon.address


@pytest.fixture
def shell(address, tmp_path):
    cli = Cli(tmp_path, address)
    cli.environment |= {"PATH": f"{PROGRAM.parent}:{os.environ['PATH']}", "HOME": str(tmp_path)}
    return cli


def run(shell, *command):
    return subprocess.check_output(command, cwd=shell.folder, env=shell.environment, text=True)


def functions():
    listed = help_of().partition("Elementwise functions:")[2].partition("\n\n")[0]
    return [(usage.split()[0],) for usage in listed.split(",")]


def test_help_and_completion_name_every_function_of_the_contract():
    values = MESSAGES["gpulane.v1.Transform"].DESCRIPTOR.fields_by_name["function"].enum_type.values
    names = {v.name.removeprefix("FUNCTION_").lower().replace("_", "-") for v in values if v.number}
    assert {name for (name,) in functions()} == names
    assert names <= set(re.findall(r"[\w-]+", help_of("run")))
    offered = subprocess.check_output([PROGRAM, "__complete", ""], text=True)
    assert names <= {line.split("\t")[0] for line in offered.splitlines()}


@pytest.mark.parametrize("command", [*commands(), *functions()], ids=" ".join)
def test_each_command_has_an_example_that_works(shell, command):
    for name in ["x.npy", "counts.npy", "scores.npy"]:
        shell.file(name, np.arange(20))
    for name in ["sales.csv", "table.csv"]:
        shell.file(name, "day,total\n1,5\n2,6\n")
    Image.new("RGB", (9, 9)).save(shell.folder / "photo.png")
    wavfile.write(shell.folder / "speech.wav", 8000, np.arange(2000, dtype=np.int16))
    (example,) = re.findall("^Example: (.*)", help_of(*command), re.M)
    assert " ".join(["gpulane", *command]) in example
    if command == ("cancel",):
        # That call has ended long ago.
        example = f"{example} 2>&1 | grep 'no job has the request id'"
    run(shell, "bash", "-ec", example + " --duration 0.1" * (command == ("bench",)))


@pytest.mark.parametrize(
    ("command", "meant"),
    [
        ("sotr x.csv -o y.npy", "sort"),
        ("conv x.csv", "convolve"),
        ("arrays lst", "list"),
        ("sort x.csv --decending", "--descending"),
        ("sort x.csv --ouptut=y.npy", "--output"),
        ("convolve x.csv --maks 1,2", "--mask"),
        ("convolve x.csv --mask gausian:2", "gaussian"),
        ("convolve x.csv --mask 1 --boundary reflct", "reflect"),
        ("reduce x.csv --op Mean", "mean"),
        ("sort x.csv --dtype flaot32", "float32"),
        ("sort x.csv --column totl", "total"),
        ("run x.csv sqr", "sqrt"),
        ("run x.csv reduce\t--po\tsum", "--op"),
        ("completion zhs", "zsh"),
    ],
)
def test_a_mistyped_name_gets_a_suggestion(offline, command, meant):
    offline.file("x.csv", "total\n1\n2\n")
    assert f'did you mean "{meant}"?' in offline.refusal(*command.split(" "))


@pytest.mark.parametrize(
    "command",
    [
        "transpose x.csv",
        "reduce x.csv --op median",
        "run x.csv reduce\t--op\tmedian",
        "sort x.csv --ascending",
        "sort x.csv --dtype longdouble",
        "sort x.csv --dtype int128",
    ],
)
def test_no_suggestion_is_far_fetched(offline, command):
    assert "did you mean" not in offline.refusal(*command.split(" "))


COMPLETIONS = [
    ("incr", "increment"),
    ("arrays del", "delete"),
    ("sort x.npy --desc", "--descending"),
    ("convolve x.npy --boundary mi", "mirror"),
    ("median-f", "median-filter"),
    ("welch x.npy --detrend li", "linear"),
    ("completion fi", "fish"),
    ("sort --descending sco", "scores.npy"),
    ("sort x.npy -o sco", "scores.npy"),
]


@pytest.mark.parametrize(("typed", "word"), COMPLETIONS)
def test_fish_completes(shell, typed, word):
    shell.file("scores.npy", "")
    said = run(
        shell, "fish", "-Nc", f"gpulane completion fish | source; complete -C 'gpulane {typed}'"
    )
    assert [line.split("\t")[0] for line in said.splitlines()] == [word]


@pytest.mark.parametrize(
    ("command", "setup"),
    [
        ("bash --norc -i", "source <(gpulane completion bash)"),
        ("zsh -fi", "autoload compinit; compinit -u; source <(gpulane completion zsh)"),
        (
            "zsh -fi",
            "gpulane completion zsh >_gpulane; fpath+=$PWD; autoload compinit; compinit -u",
        ),
    ],
)
def test_the_tab_key_completes(shell, command, setup):
    shell.file("scores.npy", "")
    keyboard, terminal = pty.openpty()
    ends = dict.fromkeys(["stdin", "stdout", "stderr"], terminal)
    options = {"cwd": shell.folder, "env": shell.environment | {"TERM": "xterm"}, **ends}

    def enter(keys, pattern):
        os.write(keyboard, keys.encode())
        seen = b""
        while not (found := re.search(pattern, seen)):
            assert select.select([keyboard], [], [], 60)[0], seen
            seen += os.read(keyboard, 4096)
        return found[0].decode().split()

    with subprocess.Popen(["setsid", "--ctty", *command.split()], **options) as process:
        try:
            enter(f"{setup}; PS1=ready$((8 * 8))\n", b"ready64")
            for typed, word in COMPLETIONS:
                # Ctrl-A goes back, to have the shell echo what the line has become.
                keys = f"gpulane {typed}\t\x01echo at$((6 * 7)) \n"
                said = enter(keys, rb"at42 .*\r(?=\n[\s\S]*ready64)")
                assert said[2:] == [*typed.split()[:-1], word]
        finally:
            process.kill()
            os.close(terminal), os.close(keyboard)
