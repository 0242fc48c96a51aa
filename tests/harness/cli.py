"""The command line, run in a folder of its own."""

import json
import os
import signal
import subprocess
from pathlib import Path

import numpy as np

from tests.harness.launch import after

PROGRAM = Path(os.environ["GPULANE"]).absolute()


class Cli:
    def __init__(self, folder, server):
        self.folder = folder
        self.environment = os.environ | {"GPULANE_SERVER": server}

    def __call__(self, *arguments, status=0, stdin=b"", first="", **options):
        done = subprocess.run(
            after(first, [PROGRAM, *map(str, arguments)]),
            cwd=self.folder,
            env=self.environment,
            input=stdin,
            capture_output=True,
            timeout=120,
            **options,
        )
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode(errors="replace")
        assert done.returncode == status, done.stderr
        return done

    def start(self, *arguments, first="", **options):
        """With Ctrl-C as in a terminal, even if the test runner ignores it."""
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE) | options
        before = signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            command = after(first, [PROGRAM, *map(str, arguments)])
            return subprocess.Popen(command, cwd=self.folder, env=self.environment, **pipes)
        finally:
            signal.signal(signal.SIGINT, before)

    def refusal(self, *arguments, **options):
        """The message with which the input or the flags are refused."""
        before = set(self.folder.iterdir())
        done = self(*arguments, status=2, **options)
        assert done.stdout == ""
        assert set(self.folder.iterdir()) == before
        return done.stderr

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json").stdout)

    def array(self, *arguments, **options):
        self(*arguments, "-o", "result.npy", **options)
        return np.load(self.folder / "result.npy")

    def file(self, name, content):
        if isinstance(content, np.ndarray):
            np.save(self.folder / name, content)
        else:
            (self.folder / name).write_bytes(
                content.encode() if isinstance(content, str) else content
            )
        return name
