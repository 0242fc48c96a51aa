"""Three daemons under load lose no call while they are killed and restarted."""

import contextlib
import itertools
import queue
import time

import numpy as np
import pytest

import gpulane
from tests.fleet.hosts import NAME, Guard, Hosts, Load, Name, traefik
from tests.harness.cli import Cli

LANGUAGES = pytest.mark.parametrize("language", ["c++", "python"])

WAYS = pytest.mark.parametrize("way", ["directly", "through traefik"])


@contextlib.contextmanager
def fleet(way, folder):
    """The hosts, the address to call, and the guard's settings and variables."""
    if way == "directly":
        with Hosts() as hosts:
            yield hosts, hosts.list, {}, {}
        return
    guard = Guard(folder)
    with Hosts(*guard.flags) as hosts, traefik(hosts, guard) as address:
        yield hosts, address, guard.settings, guard.environment


@LANGUAGES
@WAYS
def test_killing_one_and_restarting_each(tmp_path, way, language):
    with (
        fleet(way, tmp_path) as (hosts, address, settings, environment),
        Load(language, address, environment) as load,
    ):
        load.check_shares(hosts.ids(**settings))
        hosts.kill(1)
        load.check_shares(hosts.ids(**settings))
        hosts.start(1)
        for host in range(3):
            load.check_shares(hosts.ids(**settings))
            hosts.stop(host)
            hosts.start(host)
        load.check_shares(hosts.ids(**settings))


@LANGUAGES
def test_a_lone_daemon_that_restarts(language):
    with Hosts(count=1) as hosts, Load(language, hosts.list) as load:
        for end in [hosts.kill, hosts.stop]:
            load.check_shares(hosts.ids())
            end(0)
            hosts.start(0)
        load.check_shares(hosts.ids())


@LANGUAGES
def test_hosts_with_certificates_of_their_own(tmp_path, language):
    guard = Guard(tmp_path)
    with Hosts(*guard.flags) as hosts, Load(language, hosts.list, guard.environment) as load:
        load.check_shares(hosts.ids(**guard.settings))
        hosts.kill(0)
        load.check_shares(hosts.ids(**guard.settings))


@LANGUAGES
def test_a_name_whose_addresses_change(tmp_path, language):
    """The caller has a hosts file of its own, and the certificate has only the name."""
    name = Name(tmp_path)
    name.point_at(0, 1)
    guard = Guard(tmp_path, f"DNS:{NAME}")
    with (
        Hosts(*guard.flags) as hosts,
        Load(
            language, f"{NAME}:{hosts.port}", guard.environment | name.environment, name.wrapper
        ) as load,
    ):
        ids = list(hosts.ids(**guard.settings, tls_name=NAME))
        load.check_shares(ids[:2])
        name.point_at(1, 2)
        load.check_shares(ids[1:])


def ones():
    for _ in itertools.count():
        yield np.ones(1000, np.int32)
        time.sleep(0.01)


@WAYS
@pytest.mark.parametrize("end", ["kill", "stop"])
def test_an_open_flow_ends_with_unavailable(tmp_path, way, end):
    with (
        fleet(way, tmp_path) as (hosts, address, settings, environment),
        gpulane.connect(address, **settings) as gpu,
    ):
        cli = Cli(tmp_path, address)
        cli.environment |= environment
        with cli.start("scan", "-", "--raw", "int64", "--block", "4") as piped:
            piped.stdin.write(np.ones(4, np.int64).tobytes())
            piped.stdin.flush()
            assert piped.stdout.read(32) == np.arange(1, 5).tobytes()
            totals = gpu.flow(lambda x: x.scan(), ones())
            assert next(totals)[:3].tolist() == [1, 2, 3]
            for host in range(3):
                getattr(hosts, end)(host)
            with pytest.raises(gpulane.UnavailableError) as caught:
                list(totals)
            assert caught.value.reason == ("draining" if end == "stop" else None)
            assert piped.wait(60) == 1


@WAYS
def test_a_flow_that_waits_for_an_answer_ends_too(tmp_path, way):
    blocks = queue.SimpleQueue()
    with (
        fleet(way, tmp_path) as (hosts, address, settings, _),
        gpulane.connect(address, **settings) as gpu,
    ):
        blocks.put([1, 2])
        totals = gpu.flow(lambda x: x.scan(), iter(blocks.get, None), timeout=60)
        assert next(totals).tolist() == [1, 3]
        for host in range(3):
            hosts.kill(host)
        with pytest.raises(gpulane.UnavailableError):
            next(totals)
        blocks.put(None)


@pytest.mark.parametrize("end", ["kill", "drain"])
def test_new_flows_and_questions_avoid_a_failed_daemon(tmp_path, end):
    """With TLS, these addresses cannot share gRPC's channel and its health checks."""
    guard = Guard(tmp_path)
    with Hosts(*guard.flags) as hosts, gpulane.connect(hosts.list, **guard.settings) as gpu:
        cli = Cli(tmp_path, hosts.list)
        cli.environment |= guard.environment

        def flows():
            for _ in range(6):
                assert [rows.tolist() for rows in gpu.flow(abs, [[-1]])] == [[1]]
                with cli.start("increment", "-", "--raw", "uint8") as piped:
                    assert piped.communicate(b"a", 60)[0] == b"b"

        flows()
        ids = hosts.ids(**guard.settings)
        home = ids[gpu.status().daemon_id]
        with contextlib.ExitStack() as stack:
            if end == "kill":
                hosts.kill(home)
                assert ids[gpu.status().daemon_id] != home
            else:
                stack.enter_context(hosts.draining(home, **guard.settings))
            flows()
