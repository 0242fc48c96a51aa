"""The Python in the manual of the two modules runs, and prints what its comments say."""

import re
from pathlib import Path

from gpulane import ndimage, signal
from tests.harness.manual import code_blocks

PAGE = Path("docs/scipy.md")


def test_the_examples(gpu, daemon, monkeypatch, capsys):
    monkeypatch.setenv("GPULANE_SERVER", daemon.address)
    names = {}
    for language, code in code_blocks(PAGE):
        assert language == "python"
        exec(code, names)
        promised = re.findall(r"^ *print\(.*  # (.*)$", code, re.MULTILINE)
        assert capsys.readouterr().out.splitlines() == promised, code
    names["gpu"].close()


def test_the_page_lists_every_function():
    for module in [ndimage, signal]:
        [row] = re.findall(rf"^\| `{module.__name__}` \|(.*)\|$", PAGE.read_text(), re.MULTILINE)
        assert sorted(re.findall(r"`(\w+)`", row)) == module.__all__
