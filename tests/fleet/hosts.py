"""Daemons that stand for hosts: each has a loopback address of its own, and all the same ports."""

import contextlib
import os
import re
import subprocess
import sys
import threading
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import gpulane
from tests.harness.callers import token_flags, token_of
from tests.harness.calls import eventually
from tests.harness.certificates import Authority
from tests.harness.daemon import CPU, Daemon
from tests.harness.data import assert_equal
from tests.harness.ports import reserved_port

IPS = ["127.0.0.2", "127.0.0.3", "127.0.0.4"]
NAME = "gpus.test"


class Guard:
    """TLS and a token, for the daemons, the proxy and their callers."""

    def __init__(self, folder, names=None):
        self.ca = Authority(folder, "ca")
        names = names or ",".join(f"IP:{ip}" for ip in ["127.0.0.1", *IPS])
        certificate, key = self.ca.issue("server", names=names)
        self.flags = ["--tls-cert", certificate, "--tls-key", key, *token_flags(folder, "ada")]
        self.settings = {"tls_ca": str(self.ca.certificate), "token": token_of("ada")}
        self.environment = {f"GPULANE_{k.upper()}": v for k, v in self.settings.items()}


class Hosts:
    def __init__(self, *flags, count=3):
        self.flags = [*CPU, "--device-memory", "1GiB", "--pinned-memory", "32MiB", *flags]
        self.daemons = {}
        with contextlib.ExitStack() as stack:
            self.port = stack.enter_context(reserved_port())
            self.health_port = stack.enter_context(reserved_port())
            stack.callback(self._stop_all)
            for host in range(count):
                self.start(host)
            self._held = stack.pop_all()
        self.addresses = [f"{ip}:{self.port}" for ip in IPS[:count]]
        self.list = ",".join(self.addresses)

    def start(self, host):
        health = ["--health-listen", f"{IPS[host]}:{self.health_port}"]
        self.daemons[host] = Daemon(*self.flags, *health, listen=f"{IPS[host]}:{self.port}")

    def stop(self, host):
        self.daemons.pop(host).__exit__()

    def kill(self, host):
        self.daemons[host].status = -9
        self.daemons[host].process.kill()
        self.stop(host)

    @contextlib.contextmanager
    def draining(self, host, **settings):
        """A caller that keeps using a stored array keeps the daemon from exiting."""
        done = threading.Event()
        with gpulane.connect(self.addresses[host], **settings) as gpu:
            stored = gpu.put(np.ones(1))

            def keep_using():
                while not done.wait(0.02):
                    stored.get()

            user = threading.Thread(target=keep_using)
            user.start()
            try:
                self.daemons[host].terminate()
                eventually(lambda: assert_equal(gpu.healthy(), False))
                yield
                assert self.daemons[host].process.poll() is None
            finally:
                done.set()
                user.join()
        self.daemons[host].process.wait(60)

    def ids(self, **settings):
        """The host of each running daemon, by its id."""
        found = {}
        for host, daemon in self.daemons.items():
            with gpulane.connect(daemon.address, **settings) as gpu:
                found[gpu.status().daemon_id] = host
        return found

    def holder(self, handle):
        def holds(daemon):
            return handle in [each.handle for each in daemon.service.call("ListArrays").arrays]

        (host,) = (host for host, daemon in self.daemons.items() if holds(daemon))
        return host

    def _stop_all(self):
        with contextlib.ExitStack() as stack:
            for host in self.daemons:
                stack.callback(self.stop, host)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._held.close()


class Name:
    """NAME, in a hosts file that only a process under `wrapper` sees."""

    def __init__(self, folder):
        self.file = folder / "hosts"
        self.file.touch()
        script = 'mount --bind "$0" /etc/hosts && exec "$@"'
        self.wrapper = ["unshare", "-rm", "sh", "-c", script, self.file]
        self.environment = {"no_grpc_proxy": NAME}
        if subprocess.run([*self.wrapper, "true"]).returncode:
            pytest.skip("needs a mount namespace")

    def point_at(self, *hosts):
        self.file.write_text("".join(f"{IPS[host]} {NAME}\n" for host in hosts))


def configure_traefik(folder, address, hosts):
    """Writes the files in deploy/ to a folder, with its path and these addresses in them."""
    changes = {"/etc/traefik": folder, "0.0.0.0:7450": address, "7452": hosts.health_port}
    changes |= {f"gpu{i}.example.org:7450": each for i, each in enumerate(hosts.addresses, 1)}
    for name in ["traefik.yml", "daemons.yml"]:
        text = Path("deploy/traefik", name).read_text()
        pattern = "|".join(map(re.escape, changes))
        (folder / name).write_text(re.sub(pattern, lambda found: str(changes[found[0]]), text))


@contextlib.contextmanager
def traefik(hosts, guard):
    """A proxy before these hosts. Gives its address."""
    folder = guard.ca.folder
    command = ["traefik", f"--configFile={folder}/traefik.yml"]
    direct = {name: value for name, value in os.environ.items() if "proxy" not in name.lower()}

    def serving(address):
        with contextlib.suppress(gpulane.Error), gpulane.connect(address, **guard.settings) as gpu:
            if gpu.healthy():
                return
        raise AssertionError("Traefik does not answer")

    with reserved_port() as port:
        address = f"127.0.0.1:{port}"
        configure_traefik(folder, address, hosts)
        with subprocess.Popen(command, env=direct) as process:
            try:
                eventually(lambda: serving(address))
                yield address
            finally:
                process.kill()


class Load:
    """A steady caller, in a process of its own."""

    def __init__(self, language, address, environment=None, wrapper=()):
        python = [sys.executable, "-B", "-X", "faulthandler", "tests/fleet/steady_caller.py"]
        command = {"c++": [os.environ["STEADY_CALLER"]], "python": python}[language]
        settings = os.environ | {"PYTHONPATH": "client/python"} | (environment or {})
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.process = subprocess.Popen([*wrapper, *command, address], env=settings, **pipes)

    def _take(self):
        self.process.stdin.write("\n")
        self.process.stdin.flush()
        line = self.process.stdout.readline()
        assert line, "the caller has failed"
        return Counter({k: int(v) for k, v in (each.split("=") for each in line.split())})

    def next_calls(self, least):
        """Who answers the next calls, of at least this many."""
        self._take()
        counts = Counter()
        while counts.total() < least:
            time.sleep(0.05)
            counts += self._take()
        return counts

    def check_shares(self, ids):
        """Once all of these daemons get calls, each takes within 20% of its share."""

        def all_called():
            assert self.next_calls(20).keys() == set(ids)

        eventually(all_called)
        counts = self.next_calls(600)
        share = counts.total() / len(ids)
        worst = max(abs(counts[each] / share - 1) for each in ids)
        print(f"{len(ids)} daemons, {counts.total()} calls, {worst:.1%} from their shares")
        assert counts.keys() == set(ids)
        assert worst <= 0.2, counts

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        try:
            with contextlib.suppress(BrokenPipeError):
                self.process.stdin.close()
            assert failure or self.process.wait(60) == 0
        finally:
            self.process.kill()
            self.process.wait()
            self.process.stdout.close()
