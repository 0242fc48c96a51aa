"""Reaches the daemon's Unix socket, on which a ticket gets a region or an exchange."""

import contextlib
import mmap
import os
import select
import socket
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpulane._rpc.contract import Message
from gpulane._rpc.errors import FailedPreconditionError, ResourceExhaustedError


class Span(NamedTuple):
    """As the message RegionSpan."""

    region: str
    offset: int
    length: int


class Region(mmap.mmap):
    """The daemon takes the pages away when the connection closes.

    So the mapping itself owns that, and every array that lies in it keeps both.
    """

    name: str
    connection: socket.socket
    address: int

    def __del__(self) -> None:
        if hasattr(self, "connection"):
            self.connection.close()

    def memory(self) -> NDArray[np.uint8]:
        return np.frombuffer(self, np.uint8)

    def alive(self) -> bool:
        """False once the daemon has gone."""
        return not readable(self.connection, 0)

    def span(self, offset: int, length: int) -> Span:
        return Span(self.name, offset, length)


def show_ticket(offer: Message) -> socket.socket:
    """The connection on which the daemon then answers. FailedPreconditionError if out of reach."""
    connection = socket.socket(socket.AF_UNIX)
    try:
        # A daemon elsewhere must not be able to have us write to any socket of this host.
        if offer.socket.startswith("gpulane-"):
            with contextlib.suppress(OSError):
                connection.settimeout(None)
                connection.connect("\0" + offer.socket)
                connection.sendall(offer.ticket.encode(), socket.MSG_NOSIGNAL)
                return connection
        raise out_of_reach()
    except BaseException:
        connection.close()
        raise


@contextlib.contextmanager
def take_descriptor(connection: socket.socket) -> Iterator[int]:
    """That of a region, once the connection is readable. It is closed after the block."""
    descriptors: list[int] = []
    try:
        said, descriptors, _, _ = socket.recv_fds(connection, 512, 1)
        if not descriptors:
            why = said.decode(errors="replace")
            raise ResourceExhaustedError(f"the daemon gave no region: {why}")
        yield descriptors[0]
    except OSError as error:
        raise ResourceExhaustedError(f"the region cannot be mapped: {error}") from None
    finally:
        for descriptor in descriptors:
            os.close(descriptor)


def out_of_reach() -> FailedPreconditionError:
    return FailedPreconditionError(
        "no memory can be shared with the daemon: it is on another host, or in another container"
    )


def readable(connection: socket.socket, seconds: float) -> bool:
    poll = select.poll()
    poll.register(connection, select.POLLIN)
    return bool(poll.poll(seconds * 1000))
