"""The command line on a terminal."""

import contextlib
import os
import pty
import re
import select
import time


@contextlib.contextmanager
def on_terminal(cli, *arguments, stream="stderr"):
    """The process, and a function that gives all that it has drawn, once that matches."""
    screen, terminal = pty.openpty()
    drawn = bytearray()

    def until(pattern):
        deadline = time.monotonic() + 60
        while not re.search(pattern, drawn.decode(errors="ignore")):
            assert time.monotonic() < deadline, drawn[-200:].decode(errors="ignore")
            assert select.select([screen], [], [], 60)[0], drawn
            drawn.extend(os.read(screen, 4096))
        return drawn.decode(errors="ignore")

    cli.environment |= {"TERM": "xterm", "LC_ALL": "C.UTF-8"}
    with cli.start(*arguments, **{stream: terminal}) as process:
        try:
            yield process, until
        finally:
            process.kill()
            os.close(terminal), os.close(screen)
