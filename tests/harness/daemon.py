"""A real gpulaned, for as long as a `with` block."""

import atexit
import contextlib
import json
import os
import re
import shlex
import signal
import subprocess
import tempfile
import threading
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

from tests.harness.service import Service

PROGRAM = Path(os.environ["GPULANED"]).absolute()
CPU = ("--backend", "cpu")
METRICS = ("--metrics-listen", "127.0.0.1:0")


def host_has_gpu() -> bool:
    return any(Path("/dev").glob("nvidia[0-9]*"))


def failure(*flags: str | Path, status: int = 2, env: dict[str, str] | None = None) -> str:
    """What a daemon says that cannot start."""
    done = subprocess.run([PROGRAM, *flags], capture_output=True, text=True, timeout=60, env=env)
    assert done.returncode == status, done.stderr
    return done.stderr


@contextlib.contextmanager
def unused_address() -> Iterator[str]:
    """An address that nothing else can take, for a daemon that starts later."""
    # The path of a socket has to be short.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        yield f"unix:{folder}/socket"


def resident_mib(pid: int) -> float:
    """0 once the process has ended."""
    found = re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) / 1024 if found else 0


class Daemon:
    def __init__(
        self,
        *flags: str | Path,
        listen: str = "127.0.0.1:0",
        program: Path = PROGRAM,
        status: int = 0,
        env: dict[str, str] | None = None,
    ) -> None:
        """It has to exit with `status`."""
        self.status = status
        wrapper = shlex.split(os.environ.get("GPULANE_DAEMON_WRAPPER", ""))
        command = [*wrapper, str(program), "--listen", listen, *map(str, flags)]
        environment = os.environ | (env or {})
        self.process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment)
        # One that a failed test leaves behind must not outlive the tests, or keep them from ending.
        atexit.register(self.process.kill)
        assert self.process.stderr
        self.log: list[str] = []
        for line in self.process.stderr:
            self.log.append(line)
            if ", process " in line:
                # Under a wrapper, this is not the child's own.
                self.pid = int(line.split()[-1])
            if "metrics at " in line:
                self.metrics_url = line.split()[-1]
            if "health checks at " in line:
                self.health_address = line.split()[-1]
            if "listening on " in line:
                self.address = line.split()[-1]
                break
        else:
            raise RuntimeError(f"exit status {self.process.wait()}: {''.join(self.log)}")
        self.reader = threading.Thread(target=self.log.extend, args=[self.process.stderr])
        self.reader.daemon = True
        self.reader.start()
        self.service = Service(self.address)

    def terminate(self) -> None:
        os.kill(self.pid, signal.SIGTERM)

    def events(self, **wanted: Any) -> list[dict[str, Any]]:
        """The structured lines of its log that have these fields."""
        lines = [json.loads(line) for line in list(self.log) if line.startswith("{")]
        return [line for line in lines if wanted.items() <= line.items()]

    def scrape(self) -> str:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(self.metrics_url, timeout=60) as response:
            return str(response.read().decode())

    def metric(self, name: str, **labels: str) -> float:
        """The sum of the series that have these labels, as the text format writes them."""
        series = re.findall(rf"^gpulane_{name}(\{{.*\}})? (\S+)$", self.scrape(), re.MULTILINE)
        assert series, name
        pairs = [f'{key}="{value}"' for key, value in labels.items()]
        return sum(float(value) for has, value in series if all(each in has for each in pairs))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.service.close()
        if self.process.poll() is None:
            self.terminate()
        try:
            status = self.process.wait(timeout=60)
        finally:
            self.process.kill()
            atexit.unregister(self.process.kill)
        self.reader.join()
        assert status == self.status, "".join(self.log[-200:])
