"""The Python in the manual of gpulane.array runs, and prints what its comments say."""

import os
import re

import gpulane
from tests.harness.daemon import PROGRAM
from tests.harness.manual import code_blocks


def test_the_examples(daemon, monkeypatch, capsys):
    monkeypatch.setenv("PATH", f"{PROGRAM.parent}:{os.environ['PATH']}")
    monkeypatch.setenv("GPULANE_SERVER", daemon.address)
    names = {}
    try:
        for language, code in code_blocks("docs/array.md"):
            assert language == "python"
            exec(code, names)
            promised = re.findall(r"^ *print\(.*  # (.*)$", code, re.MULTILINE)
            assert capsys.readouterr().out.splitlines() == promised, code
    finally:
        gpulane.set_default(None)
    names["x"].device.close()
