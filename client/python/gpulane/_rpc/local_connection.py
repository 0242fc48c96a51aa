"""The exchange on the daemon's Unix socket, with each message behind its length."""

import contextlib
import select
import socket
import struct
import time
from collections import deque

from gpulane._rpc.contract import Message, message_class
from gpulane._rpc.errors import (
    UnavailableError,
    exchange_ended,
    from_failure,
)
from gpulane._rpc.forks import FORKS
from gpulane._rpc.local_socket import readable, show_ticket
from gpulane._rpc.stub import TICK_SECONDS, Caller, wait_in_ticks
from gpulane._rpc.wire import Part

MAX_REQUEST_BYTES = 2 << 20

_MAX_IDLE = 256
_LENGTH = struct.Struct("<I")
_TICK = struct.pack("ll", 0, int(TICK_SECONDS * 1e6))
# One read of this many bytes.
_READ = (64 << 10,)
_parse = message_class("gpulane.v1.ExchangeResponse").FromString


class LocalConnection:
    """It carries one call at a time, so each thread reads its own answer and wakes no other.

    Whatever interrupts a method, `abandon` still finds the answer.
    """

    id = 1
    # Those of the outputs stay in the answer.
    elements = ()

    def __init__(self, offer: Message, caller: Caller, idle: "deque[LocalConnection]") -> None:
        """`finish` puts it among the `idle`."""
        self._socket = show_ticket(offer)
        FORKS.close_in_child(self._socket)
        self._idle = idle
        self._unread: list[bytes] = []
        self._last: Message | None = None
        self._has_answered = False
        wait_in_ticks(caller, self._readable)
        try:
            if (first := self._socket.recv(1)) != b"\0":
                raise OSError((first + self._socket.recv(512)).decode(errors="replace"))
        except OSError as why:
            raise UnavailableError(f"the daemon gave no local exchange: {why}") from None
        # A blocked call then returns now and again, to look whether it is still wanted.
        for option in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO):
            self._socket.setsockopt(socket.SOL_SOCKET, option, _TICK)

    def close(self) -> None:
        if hasattr(self, "_socket"):
            self._socket.close()

    __del__ = close

    def send(self, parts: list[Part], caller: Caller) -> None:
        frame: Part = b"".join([_LENGTH.pack(sum(map(len, parts))), *parts])
        while True:
            try:
                sent = self._socket.send(frame, socket.MSG_NOSIGNAL)
            except BlockingIOError:
                sent = 0
            except OSError:
                # It was closed while it lay idle, and that call has not begun. Otherwise the
                # daemon's last message tells why.
                if self._has_answered and self._last is None:
                    raise exchange_ended(None) from None
                return
            if sent == len(frame):
                return
            frame = memoryview(frame)[sent:]
            caller.check_in_time()

    def receive(self, caller: Caller) -> Message:
        """The call's next message."""
        while not self._unread or (response := self._take()) is None:
            if caller.time_left() is not None:
                wait_in_ticks(caller, self._readable)
            if not self._read():
                caller.check_in_time()
        return response

    def spin(self, seconds: float) -> None:
        """Until something can be read. Waking a thread can take as long as a kernel."""
        end, poll = time.perf_counter() + seconds, select.poll()
        poll.register(self._socket, select.POLLIN)
        while not poll.poll(0) and time.perf_counter() < end:
            pass

    def poll(self) -> Message | None:
        """The same, if that has come."""
        if (response := self._take()) is None and self._readable(0) and self._read():
            return self._take()
        return response

    def finish(self) -> None:
        """The call has been answered, so the connection can carry another."""
        self._last, self._has_answered = None, True
        self._idle.append(self)

    def abandon(self) -> Message | None:
        """Cancels the call and waits until the daemon is done with it. Gives its answer, if any."""
        with contextlib.suppress(Exception):
            self._socket.shutdown(socket.SHUT_WR)
        with contextlib.suppress(Exception):
            while self._last is None or self._last.HasField("progress"):
                if self._take() is None:
                    self._read()
        self.close()
        return self._last

    def _readable(self, seconds: float) -> bool:
        return readable(self._socket, seconds)

    def _read(self) -> bool:
        """Whether anything came within a tick."""
        try:
            # No signal's handler can run between this read and the keeping of its bytes.
            self._unread.extend(map(self._socket.recv, _READ))
        except BlockingIOError:
            return False
        except OSError:
            self._unread.append(b"")
        if not self._unread[-1]:
            raise UnavailableError("the daemon dropped the call")
        return True

    def _take(self) -> Message | None:
        unread = self._unread
        if len(unread) > 1 and len(unread[0]) < _LENGTH.size:
            unread[:] = [b"".join(unread)]
        if not unread or len(unread[0]) < _LENGTH.size:
            return None
        end = _LENGTH.size + _LENGTH.unpack_from(unread[0])[0]
        if sum(map(len, unread)) < end:
            return None
        data = b"".join(unread)
        response = _parse(data[_LENGTH.size : end])
        if not response.id:
            raise exchange_ended(from_failure(response.failure) if response.failure.code else None)
        self._last = response
        unread[:] = [data[end:]] if len(data) > end else ()
        return response


class LocalConnections:
    """Those of one daemon that carry no call now. Safe from any thread."""

    def __init__(self) -> None:
        self._idle: deque[LocalConnection] = deque(maxlen=_MAX_IDLE)

    def take(self) -> LocalConnection | None:
        try:
            return self._idle.pop()
        except IndexError:
            return None

    def open(self, offer: Message, caller: Caller) -> LocalConnection:
        return LocalConnection(offer, caller, self._idle)

    def close(self) -> None:
        while (connection := self.take()) is not None:
            connection.close()
