"""The clients of a program that names no daemon: a private one, and the default one."""

import os
import threading
import weakref

from gpulane._client import DEFAULT_ADDRESS, Client, connect
from gpulane._fleet.private_daemon import PrivateDaemon
from gpulane._rpc.errors import UnavailableError


def local() -> Client:
    """Starts a daemon for this program alone, and connects to it.

    The daemon ends when the client is closed or collected, and when the program ends in any way.
    It is the gpulaned among the scripts of this Python, or else the one on PATH.

    Raises:
        UnavailableError: There is no gpulaned, or it cannot start.
    """
    daemon = PrivateDaemon()
    try:
        # Nobody would start it again, and it wants no token.
        client = connect(daemon.address, retry_for=0, token="")
        client._private_daemon = daemon
        finalizer = weakref.finalize(client, daemon.kill)
        # Other handlers may still make calls at exit.
        finalizer.atexit = False  # type: ignore[misc]
    except BaseException:
        daemon.close()
        raise
    return client


class _Defaults:
    def __init__(self) -> None:
        self.chosen: Client | None = None
        # Those that nobody chose, by the value of GPULANE_SERVER that led to each.
        self.found: dict[str, Client] = {}
        self.finding = threading.Lock()


_DEFAULTS = _Defaults()


def set_default(client: Client | None) -> None:
    """Chooses the client of `gpulane.array` for calls that name none and have no array of one.

    It holds for all threads. With None, as at the start, that client is one of GPULANE_SERVER if
    that is set, else of 127.0.0.1:7450 if a daemon answers there, and else that of `local`.
    """
    if not isinstance(client, Client | None):
        raise TypeError(f"the default is a gpulane.Client or None, not a {type(client).__name__}")
    _DEFAULTS.chosen = client


def default_client() -> Client:
    """The one that `set_default` describes."""
    if (chosen := _DEFAULTS.chosen) is not None:
        return chosen
    named = os.environ.get("GPULANE_SERVER", "")
    with _DEFAULTS.finding:
        client = _DEFAULTS.found.get(named)
        if client is None or client._fleet.membership.state.closed.is_set():
            client = _DEFAULTS.found[named] = connect(named) if named else _connect_or_start()
        return client


def _connect_or_start() -> Client:
    try:
        return connect(DEFAULT_ADDRESS)
    except UnavailableError:
        return local()
