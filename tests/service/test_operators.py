"""Who is an operator, and whose calls a caller without credentials sees."""

import contextlib
import os
import pwd
import socket
import subprocess
from pathlib import Path

import grpc
import numpy as np
import pytest

from tests.harness.callers import callers, token_flags
from tests.harness.calls import eventually, refused, refused_for, the_event
from tests.harness.daemon import CPU, Daemon, failure, unused_address
from tests.harness.exchange import SocketExchange
from tests.harness.jobs import await_jobs, jobs_of, runaway, running_away
from tests.harness.other_user import as_user, needs_root
from tests.harness.service import Service
from tests.harness.storage import download, put

X = np.arange(10, dtype=np.float32)
DENIED = grpc.StatusCode.PERMISSION_DENIED
BEHIND_PROXY = (("x-forwarded-for", "192.0.2.7"),)
ANN, BEN = 60001, 60002


def is_operator(service):
    return service.call("ListJobs").is_operator


@contextlib.contextmanager
def on_both(*flags):
    """A daemon on loopback, and a service on its Unix socket, which this group may use."""
    with unused_address() as address:
        Path(address.removeprefix("unix:")).parent.chmod(0o755)
        flags += "--listen", address, "--socket-group", os.getegid()
        with Daemon(*CPU, *flags) as daemon:
            yield daemon, Service(address)


def test_without_credentials_the_daemons_user_is_an_operator_on_a_unix_socket_alone():
    with on_both() as (daemon, on_socket):
        assert is_operator(on_socket)
        assert not is_operator(daemon.service)
        with running_away(on_socket) as call:
            [job] = jobs_of(on_socket)
            assert (job.peer, job.uid, job.pid) == ("unix:", os.geteuid(), os.getpid())
            assert job.user == pwd.getpwuid(os.geteuid()).pw_name
            assert job.process == Path("/proc/self/comm").read_text().strip()
            on_socket.call("CancelJob", request_id=job.request_id)
            with refused_for("cancelled-by-operator"):
                call.result()


def test_the_local_transport_tells_its_process_and_loopback_its_user():
    with Daemon(*CPU) as daemon, SocketExchange(daemon.service) as exchange:
        exchange.begin(run={"steps": runaway()})
        await_jobs(daemon.service)
        with running_away(daemon.service):
            local, over_tcp = jobs_of(Service(daemon.address))
        assert (local.uid, local.pid) == (os.geteuid(), os.getpid())
        assert over_tcp.HasField("uid")
        assert over_tcp.uid == os.geteuid()
        assert not over_tcp.HasField("pid")


def has_ipv6():
    with contextlib.suppress(OSError), socket.create_server(("::1", 0), family=socket.AF_INET6):
        return True
    return False


@needs_root
@pytest.mark.parametrize("way", ["unix", "127.0.0.1", "[::1]"])
def test_users_see_and_stop_only_their_own_calls(way):
    if way == "[::1]" and not has_ipv6():
        pytest.skip("needs IPv6")
    with on_both(*(["--listen", "[::1]:0"] if way == "[::1]" else [])) as (daemon, root):
        target = root.address if way == "unix" else daemon.address
        if way == "[::1]":
            target = eventually(lambda: listening_on(daemon, way))
        with as_user(ANN, target) as (anns, anns_pid), as_user(BEN, target) as (bens, _):
            ann, ann_again, ben = Service(anns), Service(anns), Service(bens)
            with running_away(ann) as call:
                [job] = jobs_of(root)
                assert (job.uid, job.user) == (ANN, "")
                assert job.pid == (anns_pid if way == "unix" else 0)
                assert not is_operator(ben)
                assert not jobs_of(ben)
                with refused_for("unknown-job"):
                    ben.call("CancelJob", request_id=job.request_id)
                assert not jobs_of(daemon.service), "root is no operator over TCP"
                ann_again.call("CancelJob", request_id=job.request_id)
                with refused_for("cancelled-by-caller"):
                    call.result()


def listening_on(daemon, host):
    found = [line.split()[-1] for line in daemon.log if f"listening on {host}" in line]
    assert found
    return found[0]


def test_users_that_a_namespace_does_not_map_are_unknown(monkeypatch):
    """They all have the number that the daemon itself has there."""
    if subprocess.run(["unshare", "--user", "true"], check=False).returncode:
        pytest.skip("needs user namespaces")
    monkeypatch.setenv("GPULANE_DAEMON_WRAPPER", "unshare --user")
    with unused_address() as address, Daemon(*CPU, "--listen", address) as daemon:
        for service in Service(address), daemon.service:
            assert not is_operator(service)
            with running_away(service):
                [job] = jobs_of(service)
                assert not job.HasField("uid")
                assert not jobs_of(Service(service.address))


def test_a_proxy_makes_nobody_an_operator_and_shows_no_anonymous_calls():
    with on_both() as (_, on_socket):
        proxied = Service(on_socket.address, headers=BEHIND_PROXY)
        with refused("needs credentials", code=DENIED):
            proxied.call("ListJobs")
        with refused("needs credentials", code=DENIED):
            proxied.call("CancelJob", request_id="0" * 16)
        call = proxied.method("Run").future({"steps": runaway()})
        [job] = await_jobs(on_socket)
        assert not job.HasField("uid")
        call.cancel()


def test_with_credentials_only_the_named_are_operators(tmp_path):
    with on_both(*token_flags(tmp_path, "ada", "ops"), "--operator", "ops") as (daemon, on_socket):
        daemon.address = on_socket.address
        assert [*map(is_operator, callers(daemon, "ada", "ops"))] == [False, True]


def test_an_operator_deletes_anothers_arrays_and_cannot_read_them(tmp_path):
    tokens = token_flags(tmp_path, "ada", "bob", "ops")
    with Daemon(*CPU, *tokens, "--operator", "ops", "--operator", "eve") as daemon:
        ada, bob, ops = callers(daemon, "ada", "bob", "ops")
        handle = put(ada, X)
        assert not ops.call("ListArrays").arrays
        [listed] = ops.call("ListArrays", all_callers=True).arrays
        assert (listed.handle, listed.caller) == (handle, "ada")
        with refused("only an operator", code=DENIED):
            bob.call("ListArrays", all_callers=True)

        with refused_for("unknown-handle"):
            list(download(ops, handle))
        with refused_for("unknown-handle"):
            ops.call("Run", inputs=[{"array": {"handle": handle}}], steps=[{"copy": {}}])
        with refused_for("unknown-handle"):
            bob.call("DeleteArray", handle=handle)
        with SocketExchange(ops) as exchange:
            exchange.call(delete_handles=[handle])
        assert ada.call("ListArrays").arrays

        ops.call("DeleteArray", handle=handle)
        assert not ada.call("ListArrays").arrays
        the_event(daemon, event="array_deleted", caller="ops", owner="ada")


def test_operators_need_credentials_and_names(tmp_path):
    assert "--token-file" in failure(*CPU, "--operator", "ops")
    assert "empty" in failure(*CPU, *token_flags(tmp_path, "ops"), "--operator", "")
