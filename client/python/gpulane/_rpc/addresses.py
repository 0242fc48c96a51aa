"""What the addresses that a user gives stand for."""

import ipaddress
import os
import random
import socket
from collections.abc import Sequence
from typing import NamedTuple

UNIX = "unix:"


class Endpoint(NamedTuple):
    """One daemon, or one proxy."""

    # As the user gave it. A certificate has to be for this.
    name: str
    # Where to connect. For a host's name that is a number, so that it stays one daemon.
    address: str
    # IP:PORT, or empty if there is none, or none is known.
    numeric: str
    # Whether it is on this host.
    local: bool

    @property
    def ip(self) -> str:
        return _split(self.numeric)[0]


def split_addresses(text: str) -> list[str]:
    """Those of a list with commas, each once."""
    names = (each.strip().removeprefix("dns:///") for each in text.split(","))
    return list(dict.fromkeys(filter(None, names)))


def is_on_this_host(address: str) -> bool:
    """No name but "localhost" is trusted."""
    host = address.rpartition(":")[0] or address
    if address.startswith(UNIX) or host in ("localhost", "[::1]"):
        return True
    try:
        return ipaddress.IPv4Address(host).is_loopback
    except ValueError:
        return False


def is_host_name(name: str) -> bool:
    """Whether `look_up` has to ask the system's resolver."""
    host, _ = _split(name)
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return host not in ("", "localhost")
    return False


def look_up(name: str) -> list[Endpoint]:
    """At least one. A name stands for itself if it is not found, or is left to an HTTP proxy."""
    host, port = _split(name)
    by_number = is_host_name(name)
    flags = socket.AI_ADDRCONFIG if by_number else 0
    found = [] if by_number and _goes_by_http_proxy(host) else _numeric_addresses(host, port, flags)
    if not found:
        return [Endpoint(name, name, "", is_on_this_host(name))]
    if not by_number:
        return [Endpoint(name, name, found[0], _is_local(found[0]))]
    return [Endpoint(name, each, each, _is_local(each)) for each in found]


def target_of(endpoints: Sequence[Endpoint]) -> str | None:
    """gRPC's target for all of them, in a random order, if it has a way to say that."""
    addresses = [each.numeric for each in endpoints]
    schemes = {"ipv6" if each.startswith("[") else "ipv4" for each in addresses}
    if not all(addresses) or len(schemes) > 1:
        return None
    # The first to connect gets the first call, and many a program makes only one.
    random.SystemRandom().shuffle(addresses)
    return f"{schemes.pop()}:{','.join(addresses)}"


def _split(name: str) -> tuple[str, str]:
    """Both are empty unless it is HOST:PORT."""
    host, _, port = name.rpartition(":")
    if host == "unix" or not port.isdecimal() or (":" in host and not host.startswith("[")):
        return "", ""
    return host.strip("[]"), port


def _numeric_addresses(host: str, port: str, flags: int) -> list[str]:
    """The IPv4 addresses if there are any, so that a daemon which has both kinds counts once."""
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM, flags=flags) if host else []
    except (OSError, UnicodeError):
        return []
    v4 = {f"{at[0]}:{port}" for family, *_, at in found if family == socket.AF_INET}
    v6 = {f"[{at[0]}]:{port}" for family, *_, at in found if family == socket.AF_INET6}
    return sorted(v4 or v6)


def _is_local(numeric: str) -> bool:
    """Only this host's own addresses can be bound."""
    family = socket.AF_INET6 if numeric.startswith("[") else socket.AF_INET
    try:
        with socket.socket(family, socket.SOCK_DGRAM) as probe:
            probe.bind((_split(numeric)[0], 0))
    except OSError:
        return False
    return True


def _goes_by_http_proxy(host: str) -> bool:
    """By gRPC's own variables and rule."""

    def first(*names: str) -> str:
        return next((os.environ[name] for name in names if name in os.environ), "")

    direct = filter(None, map(str.strip, first("no_grpc_proxy", "no_proxy").lower().split(",")))
    proxy = first("grpc_proxy", "https_proxy", "http_proxy")
    return bool(proxy) and not host.lower().endswith(tuple(direct))
