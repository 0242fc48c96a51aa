"""The pictures on the examples' page are what its commands make."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from tests.harness.cli import PROGRAM
from tests.harness.daemon import CPU, Daemon
from tests.harness.manual import code_blocks

EXAMPLES = Path("examples").absolute()


def test_the_pictures_are_what_the_commands_make(tmp_path):
    (tmp_path / "examples").symlink_to(EXAMPLES)
    script = "".join(code for _, code in code_blocks(EXAMPLES / "README.md"))
    with Daemon(*CPU) as daemon:
        environment = {
            "PATH": f"{PROGRAM.parent}:{Path(sys.executable).parent}:{os.environ['PATH']}",
            "PYTHONPATH": os.pathsep.join(sys.path),
            "GPULANE_SERVER": daemon.address,
        }
        subprocess.run(["bash", "-ec", script], cwd=tmp_path, env=environment, check=True)
    pictures = sorted((EXAMPLES / "pictures").iterdir())
    assert [each.name for each in pictures] == sorted(each.name for each in tmp_path.glob("*.png"))
    for picture in pictures:
        made, kept = (
            np.asarray(Image.open(each), int) for each in (tmp_path / picture.name, picture)
        )
        # Rounding differs between processors, and can tip a pixel over a threshold.
        assert np.mean(np.abs(made - kept) > 1) < 1e-4, picture.name
