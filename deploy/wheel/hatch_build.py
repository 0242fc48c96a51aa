"""Puts the release archive into the wheel: the one that GPULANE_ARCHIVE names, or a new build."""

import os
import subprocess
import tarfile
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.builders.wheel import WheelBuilderConfig

# environment.yml pins this glibc.
TAG = "py3-none-manylinux_2_28_x86_64"


def build_archive(checkout: Path, scratch: Path) -> Path:
    """Leaves no Bazel server or outputs behind, since pip removes its checkout afterwards."""
    bazel = ["./bazelw", "--batch", f"--output_base={scratch / 'bazel'}"]
    build = ["build", "//:dist", f"--symlink_prefix={scratch}/"]
    subprocess.run([*bazel, *build], cwd=checkout, check=True)
    return scratch / "bin/gpulane.tar.gz"


class ArchiveHook(BuildHookInterface[WheelBuilderConfig]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = tempfile.TemporaryDirectory()
        scratch, checkout = Path(self._scratch.name), Path(self.root).parents[1]
        archive = os.environ.get("GPULANE_ARCHIVE") or build_archive(checkout, scratch)
        with tarfile.open(archive) as tar:
            tar.extractall(scratch, filter="data")
        build_data["force_include"][str(scratch / "gpulane")] = "gpulane_daemon"
        build_data.update(tag=TAG, pure_python=False)

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()
