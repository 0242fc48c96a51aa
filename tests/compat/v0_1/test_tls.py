"""A deployment of 0.1 with certificates, and each client's way to give them."""

import subprocess
import time

import grpc
import pytest

import gpulane
from tests.compat.v0_1.contract import Stub
from tests.compat.v0_1.programs import SMALL, CommandLine, Server, samples, wait_for

# The daemon's certificate has this name and no address, so callers have to give it.
NAME = "daemon.test"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    signed = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE"
    for name, more in [
        ("ca", ""),
        ("daemon", f"{signed} -addext subjectAltName=DNS:{NAME}"),
        ("ada", signed),
    ]:
        line = "openssl req -x509 -noenc -newkey ec -pkeyopt ec_paramgen_curve:P-256"
        line += f" -subj /CN={name} -out {name}.pem -keyout {name}.key {more}"
        subprocess.run(line.split(), cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture(scope="module")
def guarded(folder):
    flags = [f"--tls-cert={folder}/daemon.pem", f"--tls-key={folder}/daemon.key"]
    flags += [f"--tls-client-ca={folder}/ca.pem", "--metrics-listen=127.0.0.1:0"]
    with Server(*flags, *SMALL) as ready:
        yield ready


@pytest.fixture
def settings(folder):
    files = {"tls_ca": "ca.pem", "tls_cert": "ada.pem", "tls_key": "ada.key"}
    return {"tls_name": NAME} | {name: str(folder / file) for name, file in files.items()}


def test_flags_and_arguments(guarded, settings):
    flags = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in settings.items())
    assert CommandLine(guarded.address)(f"increment - --tls {flags}", b"1") == "2\n"
    with gpulane.connect(guarded.address, tls=True, **settings) as gpu:
        assert gpu.increment([1]) == [2]


def test_variables(guarded, settings, monkeypatch):
    for name, value in (settings | {"tls": "1"}).items():
        monkeypatch.setenv(f"GPULANE_{name.upper()}", value)
    assert CommandLine(guarded.address)("increment -", b"1") == "2\n"
    with gpulane.connect(guarded.address) as gpu:
        assert gpu.increment([1]) == [2]


def test_a_certificate_names_its_caller(guarded, folder):
    files = [(folder / name).read_bytes() for name in ["ca.pem", "ada.key", "ada.pem"]]
    credentials = grpc.ssl_channel_credentials(*files)
    options = [("grpc.ssl_target_name_override", NAME), ("grpc.enable_http_proxy", 0)]
    with grpc.secure_channel(guarded.address, credentials, options) as channel:
        assert Stub(channel).Increment(input={"values": [1]}).result.values == [2]
    wait_for(lambda: any(samples(guarded.scrape(), "caller_calls_total", caller="ada")))
    (expiry,) = samples(guarded.scrape(), "certificate_expiry_timestamp_seconds")
    assert expiry > time.time()
