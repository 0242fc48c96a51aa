"""Ports for servers that cannot choose their own."""

import contextlib
import socket
from collections.abc import Iterator


@contextlib.contextmanager
def reserved_port() -> Iterator[int]:
    """A port that is free on every address, and that Linux gives to nobody else meanwhile.

    A server that names it may listen there, any number of times, if it sets SO_REUSEADDR. While
    none does, connections are refused.
    """
    with socket.socket() as held:
        held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        held.bind(("", 0))
        yield held.getsockname()[1]
