"""Runs the daemon and the command line that are under test."""

import http.client
import json
import os
import re
import shlex
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

GPULANE = Path(os.environ["GPULANE"]).absolute()
GPULANED = Path(os.environ["GPULANED"]).absolute()
TIMEOUT = 120
SMALL = ("--device-memory", "256MiB", "--pinned-memory", "32MiB")


def wait_for(probe):
    """The first true value that `probe` returns."""
    deadline = time.monotonic() + TIMEOUT
    while not (found := probe()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found


class Server:
    """A gpulaned on a free loopback port, for as long as a `with` block."""

    def __init__(self, *flags):
        self.flags = flags

    def __enter__(self):
        self.log_file = tempfile.TemporaryFile("ab+")
        words = [GPULANED, "--listen", "127.0.0.1:0", *self.flags]
        self.process = subprocess.Popen(words, stderr=self.log_file)
        try:
            self.address = wait_for(self.announced_address)[1]
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_):
        assert self.stop() == 0

    def announced_address(self):
        assert self.process.poll() is None, self.log()
        return re.search(r"listening on (127\.0\.0\.1:\d+)\s", self.log())

    def stop(self):
        self.process.terminate()
        try:
            return self.process.wait(TIMEOUT)
        finally:
            self.process.kill()
            self.log_file.close()

    def log(self):
        return os.pread(self.log_file.fileno(), 1 << 24, 0).decode()

    def scrape(self):
        """The text of its metrics."""
        port = int(re.search(r"127\.0\.0\.1:(\d+)/metrics", self.log())[1])
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=TIMEOUT)
        try:
            connection.request("GET", "/metrics")
            return connection.getresponse().read().decode()
        finally:
            connection.close()


def samples(metrics, name, /, **labels):
    """The values of a metric's series that have at least these labels."""
    series = re.findall(rf"^gpulane_{name}(\{{.*\}})? (\S+)$", metrics, re.MULTILINE)
    return [
        float(value)
        for has, value in series
        if labels.items() <= dict(re.findall(r'(\w+)="(.*?)"', has)).items()
    ]


class CommandLine:
    """Takes a command as a shell would. Every command has to exit with 0."""

    def __init__(self, address):
        self.address = address

    def run(self, line, stdin=b"", **variables):
        done = subprocess.run(
            [GPULANE, *shlex.split(line)],
            input=stdin,
            capture_output=True,
            env=os.environ | {"GPULANE_SERVER": self.address} | variables,
            timeout=TIMEOUT,
        )
        assert done.returncode == 0, done.stderr.decode()
        return done

    def __call__(self, line, stdin=b"", **variables):
        return self.run(line, stdin, **variables).stdout.decode()

    def json(self, line):
        return json.loads(self(f"{line} --json"))

    def array(self, line):
        self(f"{line} -o result.npy")
        return np.load("result.npy")
