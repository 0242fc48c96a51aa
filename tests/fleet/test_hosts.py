"""The hosts of one test keep out of the way of those of another."""

import socket

import pytest

from tests.fleet.hosts import IPS, Hosts


def test_the_ports_stay_taken_where_no_daemon_runs():
    with Hosts(count=1) as hosts:
        hosts.kill(0)
        for ip in IPS:
            for port in hosts.port, hosts.health_port:
                with socket.socket() as other, pytest.raises(OSError, match="in use"):
                    other.bind((ip, port))


def test_a_host_that_cannot_start_ends_those_before_it():
    started = []

    class Obstructed(Hosts):
        def start(self, host):
            started.extend(self.daemons.values())
            with socket.create_server((IPS[1], self.port)):
                super().start(host)

    with pytest.raises(RuntimeError, match="in use"):
        Obstructed()
    assert [daemon.process.poll() for daemon in started] == [0]
