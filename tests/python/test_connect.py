"""Addresses and tokens."""

import socket
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import pytest

import gpulane
from gpulane._rpc.credentials import Credentials
from tests.harness.callers import token_flags, token_of
from tests.harness.daemon import CPU, Daemon, unused_address
from tests.harness.ports import reserved_port
from tests.python.helpers import MIB, WAYS, pattern, run_python


@pytest.fixture
def nowhere():
    """An address that this test holds, without listening."""
    with reserved_port() as port:
        yield f"127.0.0.1:{port}"


def test_the_default_address(no_default_daemon):
    with pytest.raises(gpulane.UnavailableError, match=r"no daemon answers at 127\.0\.0\.1:7450"):
        gpulane.connect()


def test_one_that_answers_is_enough(daemon, nowhere, monkeypatch):
    monkeypatch.setenv("GPULANE_SERVER", f"{nowhere}, {daemon.address}")
    with gpulane.connect() as gpu:
        assert (gpu.address, gpu.healthy()) == (f"{nowhere},{daemon.address}", True)
        assert gpu.status().daemon_id == daemon.service.call("ListDevices").daemon_id
    with pytest.raises(ConnectionError, match=f"at {nowhere} or unix:/none"):
        gpulane.connect(f"{nowhere},unix:/none,{nowhere}")
    with pytest.raises(ValueError, match="empty"):
        gpulane.connect("")


def test_a_server_that_never_speaks():
    with socket.create_server(("127.0.0.1", 0)) as mute, pytest.raises(gpulane.UnavailableError):
        gpulane.connect(f"127.0.0.1:{mute.getsockname()[1]}", timeout=0.1)


def test_with_a_timeout_it_waits_for_a_daemon_that_is_starting(nowhere):
    with unused_address() as address, ThreadPoolExecutor() as pool:
        for limit in [{}, {"timeout": None}, {"timeout": 0}, {"timeout": 0.1}]:
            with pytest.raises(gpulane.UnavailableError, match="no daemon answers"):
                gpulane.connect(address, **limit)
        lists = [address, f"{nowhere},{address}"]
        clients = [pool.submit(gpulane.connect, each, timeout=60) for each in lists]
        assert not wait(clients, 0.5).done
        with Daemon(*CPU, listen=address):
            for client in clients:
                with client.result() as gpu:
                    assert gpu.healthy()


@pytest.mark.parametrize(
    ("in_parent", "in_child", "printed"),
    [
        ("pass", "pass", "refused"),
        ("pass", "gpu.close(); del gpu", "refused"),
        ("gpu.close()", "pass", "[1 2]"),
        ("del gpu", "pass", "[1 2]"),
    ],
)
def test_a_forked_child_connects_or_is_told_to_spawn(daemon, in_parent, in_child, printed):
    program = f"""
import os, signal, sys, warnings, gpulane
warnings.simplefilter("ignore", DeprecationWarning)
gpu = gpulane.connect(sys.argv[1])
{in_parent}
if os.fork() == 0:
    signal.alarm(30)
    {in_child}
    try:
        print(gpulane.connect(sys.argv[1], timeout=2).sort([2, 1]), flush=True)
    except gpulane.FailedPreconditionError as error:
        print("refused" if "spawn" in str(error) else error, flush=True)
    os._exit(0)
os.wait()
"""
    assert run_python(program, daemon.address) == f"{printed}\n"


def test_a_fork_beside_another_librarys_channel(daemon):
    program = """
import os, signal, sys, warnings, grpc, gpulane
warnings.simplefilter("ignore", DeprecationWarning)
channel = grpc.insecure_channel(sys.argv[1], [("grpc.enable_http_proxy", 0)])
channel.unary_unary("/gpulane.v1.GpuLaneService/ListDevices")(b"")
if os.fork() == 0:
    signal.alarm(30)
    try:
        gpulane.connect(sys.argv[1], timeout=2)
    except gpulane.FailedPreconditionError as error:
        print("spawn" in str(error), flush=True)
    os._exit(0)
os.wait()
"""
    assert run_python(program, daemon.address) == "True\n"


def test_this_host_is_not_reached_through_a_proxy(daemon, nowhere, monkeypatch):
    monkeypatch.setenv("grpc_proxy", f"http://{nowhere}")
    for name in ["no_proxy", "no_grpc_proxy"]:
        monkeypatch.delenv(name, raising=False)
    with gpulane.connect(daemon.address) as gpu:
        assert gpu.healthy()


@pytest.fixture(scope="module", params=["tcp", "unix"])
def guarded(request, tmp_path_factory, socket_address):
    flags = token_flags(tmp_path_factory.mktemp("tokens"), "ada", "bo")
    listen = "127.0.0.1:0" if request.param == "tcp" else socket_address
    with Daemon(*CPU, *flags, listen=listen) as daemon:
        yield daemon.address


def test_a_token_goes_with_every_kind_of_call(guarded):
    x = pattern(5 * MIB)
    with gpulane.connect(guarded, token=token_of("ada")) as ada:
        for way in WAYS:
            assert np.array_equal(ada.increment(x, transport=way), x + 1)
        assert ada.arrays() == []
        stored = ada.put(x)
        bo = gpulane.connect(guarded, token=token_of("bo"))
        with bo, pytest.raises(gpulane.NotFoundError):
            bo.sort(stored)


@pytest.mark.parametrize("token", [None, token_of("eve")])
def test_a_wrong_token_shows_at_the_first_call(guarded, token):
    with gpulane.connect(guarded, token=token) as gpu:
        for way in WAYS:
            with pytest.raises(gpulane.UnauthenticatedError) as caught:
                gpu.increment([1], transport=way)
            assert "secret" not in repr(caught.value) + repr(gpu)


def test_where_the_token_comes_from(guarded, tmp_path, monkeypatch):
    def is_ada(**arguments):
        with gpulane.connect(guarded, **arguments) as gpu:
            return len(gpu.arrays()) == 1

    for name in ["ada", "bo"]:
        (tmp_path / name).write_text(f"{token_of(name)}\r\n")
    with gpulane.connect(guarded, token=token_of("ada")) as ada, ada.put(1):
        monkeypatch.setenv("GPULANE_TOKEN", token_of("ada"))
        assert is_ada()
        monkeypatch.setenv("GPULANE_TOKEN_FILE", str(tmp_path / "bo"))
        assert not is_ada()
        assert is_ada(token=token_of("ada"))
        assert is_ada(token_file=tmp_path / "ada")


def test_tokens_that_cannot_be_used(nowhere, tmp_path):
    for words, arguments in {
        "one word": {"token": "ada secret"},
        "not both": {"token": "secret", "token_file": tmp_path},
        "token_file .*No such file": {"token_file": tmp_path / "none"},
    }.items():
        with pytest.raises(gpulane.InvalidArgumentError, match=words) as caught:
            gpulane.connect(nowhere, **arguments)
        assert "secret" not in str(caught.value)


def test_a_token_does_not_leave_this_host_unencrypted():
    """Only the rule is asked, so that nothing is sent anywhere even if it is broken."""

    def credentials(**given):
        unset = dict.fromkeys(["tls", "tls_ca", "tls_cert", "tls_key", "tls_name", "token_file"])
        return Credentials(**unset | {"token": "secret", "insecure": False} | given)

    sent = (("authorization", "Bearer secret"),)
    for address in ["localhost:1", "127.9.9.9:1", "[::1]:1", "unix:/s"]:
        assert credentials().headers(address) == sent
    for address in ["gpu.invalid:1", "localhost.invalid:1", "127.0.0.1.invalid:1", "192.0.2.1:1"]:
        with pytest.raises(gpulane.InvalidArgumentError, match="unencrypted"):
            credentials().headers(address)
        assert credentials(tls=True).headers(address) == sent
        assert credentials(insecure=True).headers(address) == sent
    assert "secret" not in repr(credentials())


def test_connect_applies_that_rule(daemon):
    # This test's own daemon, in a form that the rule does not know to be on this host.
    address = f"ipv4:{daemon.address}"
    with pytest.raises(gpulane.InvalidArgumentError, match="unencrypted"):
        gpulane.connect(address, token="secret")
