#!/usr/bin/env python3
"""Writes compile_commands.json, for clangd. Run it again after adding a file."""

import json
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def main() -> None:
    aspect = ["--aspects=//bazel:clang.bzl%clang", "--output_groups=commands"]
    subprocess.run([ROOT / "bazelw", "build", "//...", *aspect], cwd=ROOT, check=True)
    # The commands name the toolchain's headers as Bazel's actions see them.
    external = ROOT / "external"
    external.unlink(missing_ok=True)
    external.symlink_to((ROOT / "bazel-out").resolve().parents[2] / "external")

    entries = [
        json.loads(path.read_text()) for path in (ROOT / "bazel-bin").glob("*/**/*.command.json")
    ]
    current = [
        entry | {"directory": str(ROOT)} for entry in entries if (ROOT / entry["file"]).exists()
    ]
    (ROOT / "compile_commands.json").write_text(json.dumps(current, indent=1))


if __name__ == "__main__":
    main()
