"""A real gpulaned, for as long as a `with` block."""

import os
import re
import shlex
import signal
import subprocess
import threading
from pathlib import Path
from typing import Self

from tests.harness.service import Service

PROGRAM = Path(os.environ["GPULANED"]).absolute()


def host_has_gpu() -> bool:
    return any(Path("/dev").glob("nvidia[0-9]*"))


def resident_mib(pid: int) -> float:
    """0 once the process has ended."""
    found = re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) / 1024 if found else 0


class Daemon:
    def __init__(self, *flags: str, listen: str = "127.0.0.1:0") -> None:
        wrapper = shlex.split(os.environ.get("GPULANE_DAEMON_WRAPPER", ""))
        command = [*wrapper, str(PROGRAM), "--listen", listen, *flags]
        self.process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        assert self.process.stderr
        self.log: list[str] = []
        for line in self.process.stderr:
            self.log.append(line)
            if ", process " in line:
                # Under a wrapper, this is not the child's own.
                self.pid = int(line.split()[-1])
            if "listening on " in line:
                self.address = line.split()[-1]
                break
        else:
            raise RuntimeError(f"exit status {self.process.wait()}: {''.join(self.log)}")
        self.reader = threading.Thread(target=self.log.extend, args=[self.process.stderr])
        self.reader.start()
        self.service = Service(self.address)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.service.channel.close()
        if self.process.poll() is None:
            os.kill(self.pid, signal.SIGTERM)
        try:
            status = self.process.wait(timeout=60)
        finally:
            self.process.kill()
        self.reader.join()
        assert status == 0, "".join(self.log)
