"""Real certificates, from OpenSSL's command line."""

import subprocess

import grpc

LONG_AGO = ("-not_before", "20200101000000Z", "-not_after", "20200102000000Z")


class Authority:
    def __init__(self, folder, name):
        self.folder = folder
        self.certificate, self.key = self.make(name, f"/CN={name}")

    def make(self, file, subject, *more):
        certificate, key = self.folder / f"{file}.pem", self.folder / f"{file}.key"
        command = ["openssl", "req", "-x509", "-utf8", "-noenc", "-subj", subject, *more]
        command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
        subprocess.run(
            [*command, "-out", certificate, "-keyout", key], check=True, capture_output=True
        )
        return certificate, key

    def issue(self, file, *more, subject=None, names="DNS:localhost,IP:127.0.0.1"):
        """The paths of a certificate and its key."""
        signed = ["-CA", self.certificate, "-CAkey", self.key]
        signed += ["-addext", "basicConstraints=CA:FALSE"]
        signed += ["-addext", f"subjectAltName={names}"] if names else []
        return self.make(file, subject or f"/CN={file}", *signed, *more)

    def trust(self, own=None):
        """A client's credentials, with its own certificate and key if it has any."""
        pair = [path.read_bytes() for path in reversed(own)] if own else []
        return grpc.ssl_channel_credentials(self.certificate.read_bytes(), *pair)
