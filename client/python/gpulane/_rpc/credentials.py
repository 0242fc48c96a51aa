"""How to reach a daemon that is guarded. TLS is for TCP, and a Unix socket does without it."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

import grpc

from gpulane._rpc.addresses import UNIX, is_on_this_host
from gpulane._rpc.errors import InvalidArgumentError

File: TypeAlias = str | os.PathLike[str]

_MAX_FILE_BYTES = 1 << 20


@dataclass(frozen=True, kw_only=True)
class Credentials:
    """The arguments of `connect`. None means that the environment decides."""

    tls: bool | None
    tls_ca: File | None
    tls_cert: File | None
    tls_key: File | None
    tls_name: str | None
    token: str | None = field(repr=False)
    token_file: File | None
    insecure: bool

    def server_name(self) -> str:
        return self._setting("tls_name")

    def for_channel(self, address: str) -> grpc.ChannelCredentials | None:
        """None means no TLS."""
        if not self._uses_tls(address):
            return None
        if bool(self._setting("tls_cert")) != bool(self._setting("tls_key")):
            raise InvalidArgumentError("a client certificate and its key go together")
        return grpc.ssl_channel_credentials(
            root_certificates=self._pem("tls_ca", "CERTIFICATE"),
            certificate_chain=self._pem("tls_cert", "CERTIFICATE"),
            private_key=self._pem("tls_key", "PRIVATE KEY"),
        )

    def headers(self, address: str) -> tuple[tuple[str, str], ...]:
        """gRPC's own credentials for calls work only over TLS, which a Unix socket lacks."""
        token = self._token().strip()
        if not token:
            return ()
        if not re.fullmatch(r"[!-~]+", token):
            raise InvalidArgumentError("a token is one word of printable ASCII, and nothing else")
        if not (self._uses_tls(address) or self.insecure or is_on_this_host(address)):
            raise InvalidArgumentError(
                f"the token would go to {address} unencrypted; use tls=True, or allow that with "
                "insecure=True"
            )
        return (("authorization", f"Bearer {token}"),)

    def _setting(self, name: str) -> str:
        given: File | None = getattr(self, name)
        return os.environ.get(f"GPULANE_{name.upper()}", "") if given is None else os.fspath(given)

    def _uses_tls(self, address: str) -> bool:
        implying = ("tls_ca", "tls_cert", "tls_key", "tls_name")
        if self.tls is not None and not self.tls:
            if any(getattr(self, name) for name in implying):
                raise InvalidArgumentError("tls=False contradicts the other tls_ arguments")
            return False
        if address.startswith(UNIX):
            return False
        return bool(self.tls) or any(map(self._setting, implying)) or _switch("GPULANE_TLS")

    def _token(self) -> str:
        if self.token is not None and self.token_file is not None:
            raise InvalidArgumentError("give token or token_file, and not both")
        if self.token is None and self._setting("token_file"):
            return self._read("token_file").decode("utf-8-sig", errors="replace")
        return self._setting("token")

    def _pem(self, name: str, kind: str) -> bytes | None:
        if not self._setting(name):
            return None
        text = self._read(name)
        if f"{kind}-----".encode() not in text or b"ENCRYPTED" in text:
            raise InvalidArgumentError(
                f"{name} {self._setting(name)!r} has no unencrypted {kind.lower()} in PEM"
            )
        return text

    def _read(self, name: str) -> bytes:
        path = self._setting(name)
        if "-----" in path and "\n" in path:
            # The next message would put a private key in the caller's log.
            raise InvalidArgumentError(f"{name} is the path of a file, and not its content")
        try:
            with Path(path).open("rb") as file:
                text = file.read(_MAX_FILE_BYTES + 1)
        except OSError as error:
            raise InvalidArgumentError(f"{name} {path!r}: {error.strerror}") from None
        if len(text) > _MAX_FILE_BYTES:
            raise InvalidArgumentError(f"{name} {path!r} has more than 1 MiB")
        return text


def _switch(variable: str) -> bool:
    word = os.environ.get(variable, "").lower()
    if word in ("1", "true", "t", "yes", "y", "on", "enable"):
        return True
    if word in ("", "0", "false", "f", "no", "n", "off", "disable"):
        return False
    raise InvalidArgumentError(f"{variable} is {word!r} but must be 1 or 0")
