"""TLS and client certificates."""

import numpy as np
import pytest

import gpulane
from tests.harness.certificates import Authority
from tests.harness.daemon import CPU, Daemon
from tests.python.helpers import MIB, WAYS, pattern


@pytest.fixture
def ca(tmp_path):
    return Authority(tmp_path, "ca")


def serving(pair, *flags):
    return Daemon(*CPU, "--tls-cert", pair[0], "--tls-key", pair[1], *flags)


def refusal(address, kind=gpulane.FailedPreconditionError, **arguments):
    with pytest.raises(kind) as caught:
        gpulane.connect(address, **arguments)
    return str(caught.value)


def test_tls(ca, tmp_path):
    x = pattern(5 * MIB)
    with serving(ca.issue("server")) as daemon:
        with gpulane.connect(daemon.address, tls_ca=ca.certificate) as gpu:
            for way in WAYS:
                assert np.array_equal(gpu.increment(x, transport=way), x + 1)
        assert "need tls=True" in refusal(daemon.address)
        assert "tls_ca" in refusal(daemon.address, tls=True)
        assert "tls_ca" in refusal(daemon.address, tls_ca=Authority(tmp_path, "other").certificate)


def test_another_name(ca):
    with serving(ca.issue("server", names="DNS:gpu.invalid")) as daemon:
        assert "tls_name" in refusal(daemon.address, tls_ca=ca.certificate)
        with gpulane.connect(daemon.address, tls_ca=ca.certificate, tls_name="gpu.invalid") as gpu:
            assert gpu.increment(1) == 2


def test_client_certificates_from_the_environment(ca, monkeypatch):
    certificate, key = ca.issue("ada")
    pair = ca.issue("server", names="DNS:gpu.invalid")
    with serving(pair, "--tls-client-ca", ca.certificate) as daemon:
        monkeypatch.setenv("GPULANE_TLS_CA", str(ca.certificate))
        monkeypatch.setenv("GPULANE_TLS_NAME", "gpu.invalid")
        assert "client certificate" in refusal(daemon.address)
        monkeypatch.setenv("GPULANE_TLS_CERT", str(certificate))
        assert "go together" in refusal(daemon.address, ValueError)
        monkeypatch.setenv("GPULANE_TLS_KEY", str(key))
        with gpulane.connect(daemon.address) as gpu:
            assert gpu.increment(1) == 2
        assert "the key of" in refusal(daemon.address, ValueError, tls_key=ca.key)
        assert "no unencrypted private" in refusal(daemon.address, ValueError, tls_key=certificate)
        assert "PRIVATE" not in refusal(daemon.address, ValueError, tls_key=key.read_text())


def test_a_daemon_without_tls(monkeypatch, socket_address):
    with Daemon(*CPU) as tcp, Daemon(*CPU, listen=socket_address) as unix:
        monkeypatch.setenv("GPULANE_TLS", "1")
        assert "may not use TLS" in refusal(tcp.address)
        with (
            gpulane.connect(tcp.address, tls=False) as first,
            gpulane.connect(unix.address) as second,
        ):
            assert first.increment(1) == second.increment(1) == 2
        assert "contradicts" in refusal(tcp.address, ValueError, tls=False, tls_name="gpu.invalid")
        monkeypatch.setenv("GPULANE_TLS", "perhaps")
        assert "GPULANE_TLS" in refusal(tcp.address, ValueError)
