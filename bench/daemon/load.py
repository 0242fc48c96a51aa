"""The programs of a benchmark: `gpulane bench`, which checks every answer, and peers' servers."""

import contextlib
import json
import os
import subprocess
from collections.abc import Iterator
from typing import Any


def load(address: str, *arguments: str, seconds: float = 1.5, token: str = "") -> Any:
    flags = ["--server", address, "--duration", str(seconds), "--json"]
    command = [os.environ["GPULANE"], "bench", *arguments, *flags]
    return json.loads(subprocess.check_output(command, env=os.environ | {"GPULANE_TOKEN": token}))


@contextlib.contextmanager
def serving(*command: str) -> Iterator[str]:
    """The address of a server that prints it, and ends with its standard input."""
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as server:
        assert server.stdout
        yield server.stdout.readline().strip()
