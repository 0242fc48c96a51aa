"""Connections that the kernel sees as another user's."""

import contextlib
import socket
import subprocess
import sys

import pytest

from tests.harness.daemon import unused_address

needs_root = pytest.mark.skipif(
    subprocess.run(
        [sys.executable, "-ISc", "import os; os.setuid(60001)"], capture_output=True, check=False
    ).returncode
    != 0,
    reason="only the host's root can be another user",
)

# It imports all that it needs first, since that user may not be able to read this Python.
RELAY = """
import contextlib, encodings.idna, os, socket, sys, threading
listener, uid, target = socket.socket(fileno=int(sys.argv[1])), int(sys.argv[2]), sys.argv[3]
os.setuid(uid)

def pump(source, sink):
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)

while True:
    near, (host, _, port) = listener.accept()[0], target.rpartition(":")
    if host == "unix":
        (far := socket.socket(socket.AF_UNIX)).connect(port)
    else:
        far = socket.create_connection((host.strip("[]"), int(port)))
    for ends in (near, far), (far, near):
        threading.Thread(target=pump, args=ends).start()
"""


@contextlib.contextmanager
def as_user(uid, target):
    """An address that leads to the target through a process of that user, and that one's id.

    The process keeps root's group.
    """
    with unused_address() as address, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address.removeprefix("unix:"))
        listener.listen()
        command = [sys.executable, "-ISc", RELAY, str(listener.fileno()), str(uid), target]
        with subprocess.Popen(command, pass_fds=[listener.fileno()]) as relay:
            try:
                yield address, relay.pid
            finally:
                relay.kill()
