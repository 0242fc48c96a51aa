"""TLS and mutual TLS, with grpcurl, Python's gRPC and the command line."""

import json
import shutil
import subprocess
import tempfile
import time

import grpc
import numpy as np
import pytest

from tests.harness import storage
from tests.harness.callers import token_flags, token_of
from tests.harness.calls import eventually, refused
from tests.harness.certificates import LONG_AGO, Authority
from tests.harness.cli import Cli
from tests.harness.daemon import CPU, METRICS, Daemon, failure
from tests.harness.data import assert_equal
from tests.harness.service import Service

X = np.arange(10)


@pytest.fixture
def ca(tmp_path):
    return Authority(tmp_path, "ca")


def serving(pair):
    return [*CPU, *METRICS, "--tls-cert", pair[0], "--tls-key", pair[1]]


def grpcurl(daemon, *flags, own=None):
    """Whether a sort was served, and what was said."""
    request = ["-d", json.dumps({"input": {"values": [2, 1]}})]
    flags += ("-cert", own[0], "-key", own[1]) if own else ()
    command = ["grpcurl", "-connect-timeout", "2", *flags, *request, daemon.address]
    done = subprocess.run(
        [*command, "gpulane.v1.GpuLaneService/Sort"], capture_output=True, text=True, timeout=60
    )
    assert done.returncode != 0 or json.loads(done.stdout)["sorted"]["values"] == [1, 2]
    return done.returncode == 0, done.stderr


def bearer(name):
    return "-H", f"authorization: Bearer {token_of(name)}"


def test_tls_with_tokens(ca, tmp_path):
    trust = "-cacert", ca.certificate
    flags = token_flags(tmp_path, "ada")
    with flags[1].open("a") as file:
        file.write(f"old {token_of('old')} 2020-01-01T00:00:00Z\n")
    with Daemon(*serving(ca.issue("server")), *flags) as daemon:
        assert grpcurl(daemon, *trust, *bearer("ada")) == (True, "")
        for credential in [(), bearer("bo"), bearer("old")]:
            assert "Unauthenticated" in grpcurl(daemon, *trust, *credential)[1]
        assert not grpcurl(daemon, "-plaintext", *bearer("ada"))[0]
        other = Authority(tmp_path, "other").certificate
        assert "unknown authority" in grpcurl(daemon, "-cacert", other, *bearer("ada"))[1]
        assert Service(daemon.address, tls=ca.trust()).health() == "SERVING"
        days = (daemon.metric("certificate_expiry_timestamp_seconds") - time.time()) / 86400
        assert days == pytest.approx(30, abs=0.1)


def bad_certificates(ca):
    return [ca.issue("expired", *LONG_AGO), Authority(ca.folder, "other").issue("ada-too")]


def test_mutual_tls(ca):
    trust = "-cacert", ca.certificate
    with Daemon(*serving(ca.issue("server")), "--tls-client-ca", ca.certificate) as daemon:
        assert grpcurl(daemon, *trust, own=ca.issue("ada")) == (True, "")
        for own in [None, *bad_certificates(ca)]:
            assert not grpcurl(daemon, *trust, own=own)[0]
            with refused(code=grpc.StatusCode.UNAVAILABLE):
                Service(daemon.address, tls=ca.trust(own)).call("ListDevices")
        assert daemon.metric("calls_total", method="Sort") == 1


def test_a_connection_does_not_outlast_its_certificate(ca):
    with Daemon(*serving(ca.issue("server")), "--tls-client-ca", ca.certificate) as daemon:
        end = time.time() + 4
        brief = ca.issue("ada", "-not_after", time.strftime("%Y%m%d%H%M%SZ", time.gmtime(end)))
        connected = Service(daemon.address, tls=ca.trust(brief))
        connected.call("ListDevices")
        time.sleep(max(0, end + 0.1 - time.time()))
        with refused("expired", code=grpc.StatusCode.UNAUTHENTICATED):
            connected.call("ListDevices")


def test_either_credential_will_do_and_names_an_owner(ca, tmp_path):
    flags = ["--tls-client-ca", ca.certificate, *token_flags(tmp_path, "ada")]
    with Daemon(*serving(ca.issue("server")), *flags) as daemon:

        def holder(own, token=""):
            return Service(daemon.address, token, tls=ca.trust(own))

        handle = storage.put(holder(ca.issue("ada")), X)
        assert np.array_equal(storage.get(holder(None, token_of("ada")), handle), X)
        by_name = ca.issue("bo", subject="/O=lab", names="DNS:bo.test")
        with refused(code=grpc.StatusCode.NOT_FOUND):
            storage.get(holder(by_name), handle)
        eventually(lambda: assert_equal(len(daemon.events(caller="bo.test")), 1))
        for stranger in [
            holder(None),
            holder(ca.issue("nameless", subject="/O=lab", names="")),
            holder(ca.issue("ada"), token_of("wrong")),
        ]:
            with refused(code=grpc.StatusCode.UNAUTHENTICATED):
                stranger.call("ListDevices")
        for own in bad_certificates(ca):
            with pytest.raises(grpc.RpcError):
                holder(own).call("ListDevices")


def test_certificates_reload_and_connections_stay(ca, tmp_path):
    server, trusted = ca.issue("server"), shutil.copy(ca.certificate, tmp_path / "trusted.pem")
    ada = ca.issue("ada")
    with Daemon(*serving(server), "--tls-client-ca", trusted) as daemon:
        connected = Service(daemon.address, tls=ca.trust(ada))
        connected.call("ListDevices")
        new = Authority(tmp_path, "new")
        for source, target in zip(new.issue("renewed"), server, strict=True):
            source.replace(target)
        shutil.copy(new.certificate, trusted)
        bo = new.issue("bo")
        eventually(lambda: Service(daemon.address, tls=new.trust(bo)).call("ListDevices"))
        assert not grpcurl(daemon, "-cacert", new.certificate, own=ada)[0]
        connected.call("ListDevices")


def test_files_that_cannot_serve_stop_the_start(ca):
    (certificate, key), (_, other_key) = ca.issue("server"), ca.issue("other")
    assert "not the key" in failure(*serving((certificate, other_key)))
    assert "no certificate" in failure(*serving((key, key)))
    assert "no unencrypted key" in failure(*serving((certificate, certificate)))
    assert "No such file" in failure(*serving((certificate, key)), "--tls-client-ca", "none")
    assert "--tls-key" in failure(*CPU, "--tls-cert", certificate)
    assert "--tls-cert" in failure(*CPU, "--tls-client-ca", certificate)
    assert "--token-file" in failure(*serving((certificate, key)), "--listen", "0.0.0.0:0")


def test_the_command_line_on_every_transport_and_its_errors(ca, tmp_path):
    server = ca.issue("server", names="DNS:gpu.test")
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as folder,
        Daemon(
            *serving(server), "--tls-client-ca", ca.certificate, "--listen", f"unix:{folder}/s"
        ) as daemon,
    ):
        cli = Cli(tmp_path, daemon.address)

        def as_(own):
            return "--tls-cert", own[0], "--tls-key", own[1]

        trust, ada = ("--tls-ca", ca.certificate, "--tls-name", "gpu.test"), ca.issue("ada")
        x = np.arange(3_000_000)
        for way in ["unary", "stream", "parallel", "shared", "flow"]:
            flags = ["--transport", way, *trust, *as_(ada)]
            assert np.array_equal(cli.array("increment", cli.file("x.npy", x), *flags), x + 1)
        cli("devices", "--server", f"unix:{folder}/s", *trust)

        other = Authority(tmp_path, "other").certificate
        for flags, words in [
            ((), "need --tls"),
            (trust, "client certificate"),
            ((*trust, *as_(ca.issue("expired", *LONG_AGO))), "client certificate"),
            ((*trust[:2], *as_(ada)), "--tls-name"),
            (("--tls-ca", other, *trust[2:], *as_(ada)), "--tls-ca"),
        ]:
            assert words in cli("devices", *flags, status=1).stderr
        assert "go together" in cli.refusal("devices", *as_(ada)[:2])
        assert "private key" in cli.refusal("devices", *as_((ada[0], ada[0])))
        assert "key" in cli.refusal("devices", *trust, *as_((ada[0], server[1])))
