"""A channel to the daemon. See docs/languages.md, which also shows how to make the stubs."""

import os
from pathlib import Path

import grpc


def connect() -> grpc.Channel:
    server = os.environ.get("GPULANE_SERVER") or "127.0.0.1:7450"
    ca = os.environ.get("GPULANE_TLS_CA")
    if not ca:
        return grpc.insecure_channel(server)
    credentials = grpc.ssl_channel_credentials(Path(ca).read_bytes())
    if token := os.environ.get("GPULANE_TOKEN"):
        bearer = grpc.access_token_call_credentials(token)
        credentials = grpc.composite_channel_credentials(credentials, bearer)
    return grpc.secure_channel(server, credentials)
