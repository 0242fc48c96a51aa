"""Jobs that need one daemon: stored arrays, ranges and shared memory."""

import os
import re
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gpulane
from gpulane._fleet import fleet as _fleet
from gpulane._rpc import addresses as _addresses
from tests.fleet.hosts import IPS, NAME, Hosts
from tests.harness.cli import Cli
from tests.harness.data import assert_same
from tests.harness.relay import Relay

X = np.arange(5_000_000, dtype=np.int32)


@pytest.fixture
def hosts():
    with Hosts() as running:
        yield running


@pytest.fixture
def gpu(hosts):
    with gpulane.connect(hosts.list, retry_for=0.5) as client:
        yield client


def stored_on(address, x):
    with gpulane.connect(address) as one:
        return one.put(x).detach()


def test_the_stored_arrays_of_a_client_can_all_meet(hosts, gpu):
    arrays = [gpu.put([1, 2]), gpu.put(gpulane.chain([3, 4]) * 2), gpu.put(X).take([5, 6])]
    for _ in range(6):
        assert gpu.run(arrays[0] + arrays[1] + arrays[2]).tolist() == [12, 16]
        assert gpu.last_report.daemon_id == gpu.status().daemon_id


@pytest.mark.parametrize("transport", ["parallel", "shared", "auto"])
def test_jobs_of_several_calls_take_turns(hosts, gpu, transport):
    ran = []
    for _ in range(3):
        assert_same(gpu.increment(X, transport=transport), X + 1)
        ran.append(gpu.last_report.daemon_id)
    assert set(ran) == set(hosts.ids())


def test_a_small_request_with_a_large_result(gpu):
    assert_same(gpu.sequence(len(X), dtype="int32"), X)


def test_arrays_are_found_wherever_they_are(hosts, gpu, tmp_path):
    handles = [stored_on(address, [host, 7]) for host, address in enumerate(hosts.addresses)]
    cli = Cli(tmp_path, hosts.list)
    assert {each.handle for each in gpu.arrays()} == set(handles)
    assert {each["handle"] for each in cli.json("arrays", "list")["arrays"]} == set(handles)
    for host, handle in enumerate(handles):
        assert gpu.increment(gpu.attach(handle)).tolist() == [host + 1, 8]
        assert cli.array("increment", f"@{handle}").tolist() == [host + 1, 8]

    apart = f"{handles[0]}, {handles[2]} are on two daemons"
    with pytest.raises(ValueError, match=apart):
        gpu.run(gpu.attach(handles[0]) + gpu.attach(handles[2]))
    assert "are on two daemons" in cli.refusal("sort", f"@{handles[0]}", "--by", f"@{handles[2]}")

    hosts.kill(1)
    with pytest.raises(gpulane.NotFoundError, match=handles[1]):
        gpu.attach(handles[1])
    assert re.search(
        f"no daemon .* has the stored array {handles[1]}", cli.refusal("sort", f"@{handles[1]}")
    )
    cli("arrays", "delete", handles[2])
    assert [each.handle for each in gpu.arrays()] == handles[:1]


def test_a_lost_array_is_named_and_the_next_is_stored_elsewhere(hosts, gpu):
    lost = gpu.put([1, 2])
    home = hosts.holder(lost.handle)
    hosts.kill(home)
    with pytest.raises(gpulane.NotFoundError, match=f"lost .* {lost.handle}: {IPS[home]}:"):
        gpu.sort(lost)
    assert gpu.put([3]).get() == [3]

    hosts.start(home)
    with pytest.raises(gpulane.NotFoundError, match=lost.handle):
        lost.get()


def test_of_several_arrays_only_the_missing_is_named(gpu):
    kept, gone = gpu.put([1], [2])
    gone.delete()
    with pytest.raises(gpulane.NotFoundError, match=f"^the stored array {gone.handle}: "):
        gpu.run(kept + gone)


def test_shared_memory_keeps_to_its_daemon_and_outlives_it(hosts, gpu):
    x, out = gpu.shared_zeros(X.shape, X.dtype), gpu.shared_zeros(X.shape, X.dtype)
    x[:] = X
    home = gpu.status().daemon_id
    for _ in range(3):
        gpu.increment(x, out=out)
        assert (gpu.last_report.daemon_id, gpu.last_report.transport) == (home, "local")
    for end in hosts.kill, hosts.stop:
        x = gpu.shared_zeros(X.shape, X.dtype)
        x[:] = X
        end(hosts.ids()[gpu.status().daemon_id])
        assert_same(gpu.increment(x, 2), X + 2)


@pytest.mark.parametrize("language", ["c++", "python"])
def test_a_job_whose_daemon_dies_amid_its_ranges_goes_elsewhere(hosts, tmp_path, language):
    cli = Cli(tmp_path, "")

    def job(address):
        if language == "c++":
            flags = ["--transport", "parallel", "--server", address]
            return cli.array("increment", cli.file("x.npy", X), *flags)
        with gpulane.connect(address) as gpu:
            return gpu.increment(X, transport="parallel")

    with (
        ThreadPoolExecutor(1) as pool,
        Relay(hosts.addresses[0], up=X.nbytes // 2) as first,
        Relay(hosts.addresses[1], up=X.nbytes // 2) as second,
    ):
        result = pool.submit(job, f"{first.address},{second.address}")
        while not (first.holding.wait(0.01) or second.holding.is_set() or result.done()):
            continue
        hosts.kill(0 if first.holding.is_set() else 1)
        first.opened.set()
        second.opened.set()
        assert_same(result.result(60), X + 1)
        assert first.holding.is_set()
        assert second.holding.is_set()


def test_a_preferred_daemon_gets_every_call_while_it_lives(hosts):
    ids = hosts.ids()
    with gpulane.connect(hosts.list, prefer=IPS[1]) as gpu:
        for x in [X[:5], X[:500_000], X] * 2:
            gpu.increment(x)
            assert ids[gpu.last_report.daemon_id] == 1
        hosts.kill(1)
        assert_same(gpu.increment(X), X + 1)


@pytest.fixture
def name(monkeypatch):
    """The hosts that NAME stands for, in this process. It is looked up whenever that can matter."""
    hosts, resolve = [], socket.getaddrinfo

    def look_up(host, *rest, **named):
        ips = [IPS[each] for each in hosts] if host == NAME else [host]
        return [found for ip in ips for found in resolve(ip, *rest, **named)]

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    monkeypatch.setattr(_fleet, "_URGENT_LOOK_UP_SECONDS", 0)
    monkeypatch.setenv("no_grpc_proxy", NAME)
    return hosts


def test_arrays_meet_while_a_name_gains_and_loses_daemons(hosts, name):
    name.append(1)
    with gpulane.connect(f"{NAME}:{hosts.port}") as gpu:
        first = gpu.put([1])
        name.append(0)
        assert gpu.attach(stored_on(hosts.addresses[0], [5])).get() == [5]
        second = gpu.put([2])
        name.remove(0)
        assert len(gpu.arrays()) == 2
        assert gpu.run(first + second + gpu.put([4])) == [7]


def test_what_a_name_stands_for(name, monkeypatch):
    name.append(0)
    (found,) = _addresses.look_up(f"{NAME}:5")
    assert (found.address, found.local) == (f"{IPS[0]}:5", True)
    assert not _addresses.look_up("192.0.2.1:5")[0].local
    monkeypatch.setenv("grpc_proxy", "http://127.0.0.1:1")
    assert _addresses.look_up(f"{NAME}:5") == [found]
    monkeypatch.setenv("no_grpc_proxy", "other.test")
    assert _addresses.look_up(f"{NAME}:5")[0].address == f"{NAME}:5"


def test_the_home_stays_through_a_passing_failure(hosts, gpu):
    first = gpu.put([1])
    first._remote.daemon.eject()
    assert gpu.run(first + gpu.put([2])) == [3]


def test_a_frozen_daemon_does_not_hide_the_others(hosts, gpu, tmp_path):
    handle = stored_on(hosts.addresses[2], [1])
    assert len(gpu.arrays()) == 1
    frozen = hosts.daemons[0].process
    frozen.send_signal(signal.SIGSTOP)
    try:
        # Its threads may answer one more call before they stop.
        os.waitid(os.P_PID, frozen.pid, os.WSTOPPED)
        assert gpu.healthy()
        assert gpu.attach(handle).get() == [1]
        assert Cli(tmp_path, hosts.list).array("increment", f"@{handle}") == [2]
    finally:
        frozen.send_signal(signal.SIGCONT)
