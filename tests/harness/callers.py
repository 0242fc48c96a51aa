"""Callers with names."""

from pathlib import Path

from tests.harness.daemon import Daemon
from tests.harness.service import Service


def token_of(name: str) -> str:
    return f"secret-of-{name}-0123456789"


def token_flags(folder: Path, *names: str) -> tuple[str, Path]:
    path = folder / "tokens"
    path.write_text("".join(f"{name} {token_of(name)}\n" for name in names))
    return "--token-file", path


def callers(daemon: Daemon, *names: str) -> list[Service]:
    return [Service(daemon.address, token_of(name)) for name in names]
