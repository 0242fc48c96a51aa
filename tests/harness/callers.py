"""Callers with names."""

from tests.harness.service import Service


def token_of(name):
    return f"secret-of-{name}-0123456789"


def token_flags(folder, *names):
    path = folder / "tokens"
    path.write_text("".join(f"{name} {token_of(name)}\n" for name in names))
    return "--token-file", path


def callers(daemon, *names):
    return [Service(daemon.address, token_of(name)) for name in names]
