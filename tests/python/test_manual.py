"""The Python in the manual and in the package's README runs, and prints what its comments say."""

import re
from pathlib import Path

from tests.harness.callers import token_flags, token_of
from tests.harness.certificates import Authority
from tests.harness.daemon import CPU, Daemon
from tests.harness.manual import code_blocks

BLOCKS = code_blocks("docs/python.md") + code_blocks(Path("client/python/README.md"))


def test_the_examples(daemon, tmp_path, monkeypatch, capsys):
    # tests/install runs the shell's.
    assert {language for language, _ in BLOCKS} == {"python", "sh"}
    certificate, key = Authority(tmp_path, "ca").issue("server")
    flags = ["--tls-cert", certificate, "--tls-key", key, *token_flags(tmp_path, "ada")]
    (tmp_path / "token").write_text(token_of("ada"))
    names = {}
    with Daemon(*CPU, *flags) as guarded:
        monkeypatch.chdir(tmp_path)
        for code in [code for language, code in BLOCKS if language == "python"]:
            monkeypatch.setenv("GPULANE_SERVER", (guarded if "tls_ca" in code else daemon).address)
            exec(code, names)
            promised = re.findall(r"^ *print\(.*?(?:  # (.*))?$", code, re.MULTILINE)
            for line, promise in zip(capsys.readouterr().out.splitlines(), promised, strict=True):
                assert line == (promise or line), code
