"""What a daemon offers to balancers: health without TLS, its load, and connections that age."""

import json
import threading
import time
from collections import Counter

import grpc
import numpy as np
import pytest

import gpulane
from tests.fleet.hosts import Guard, Hosts
from tests.harness.calls import eventually, held_open, refused
from tests.harness.daemon import CPU, Daemon, failure
from tests.harness.data import assert_equal
from tests.harness.relay import Relay
from tests.harness.service import MESSAGES, SERVICE, Service, header, message, pack


def test_the_health_address_answers_health_checks_alone(tmp_path):
    guard = Guard(tmp_path)
    with (
        Daemon(*CPU, *guard.flags, "--health-listen", "127.0.0.1:0") as daemon,
        gpulane.connect(daemon.health_address) as probe,
    ):
        assert probe.healthy()
        with refused(code=grpc.StatusCode.UNIMPLEMENTED):
            Service(daemon.health_address).call("ListDevices")
        assert "in use" in failure(
            *CPU, "--listen=127.0.0.1:0", "--health-listen", daemon.health_address, status=1
        )
    assert "--health-listen" in failure("--health-listen", "7452", "--listen=127.0.0.1:0")


def test_the_health_address_tells_of_draining():
    with Daemon(*CPU, "--health-listen", "127.0.0.1:0") as daemon:
        check = Service(daemon.health_address).channel.unary_unary("/grpc.health.v1.Health/Check")
        answer = MESSAGES["grpc.health.v1.HealthCheckResponse"]
        with held_open(daemon.service, header({"x": np.zeros(9)}, {"sort": {}})):
            daemon.service.await_usage(jobs_running=1)
            assert answer.FromString(check(b"")).status == answer.SERVING
            daemon.terminate()
            eventually(
                lambda: assert_equal(answer.FromString(check(b"")).status, answer.NOT_SERVING)
            )


@pytest.mark.parametrize("age", ["0", "200ms"])
def test_connections_age_out_and_their_calls_go_on(age):
    def slowly():
        for _ in range(10):
            yield np.ones(1, np.int64)
            time.sleep(0.1)

    with (
        Daemon(*CPU, "--max-connection-age", age) as daemon,
        Relay(daemon.address) as relay,
        gpulane.connect(relay.address, retry_for=0) as gpu,
    ):
        assert np.concatenate(list(gpu.flow(lambda x: x.scan(), slowly())))[-1] == 10
        assert gpu.sort([2, 1]).tolist() == [1, 2]
        assert (relay.connections > 1) == (age != "0")


def test_stock_grpc_reads_the_load_and_spares_the_busy_daemon():
    policy = {"blackoutPeriod": "0s", "weightUpdatePeriod": "0.1s"}
    config = json.dumps({"loadBalancingConfig": [{"weighted_round_robin": policy}]})
    options = [("grpc.service_config", config), ("grpc.enable_http_proxy", 0)]
    request = message("SortRequest", input=pack(np.arange(100))).SerializeToString()
    done = threading.Event()

    def keep_busy(address):
        with gpulane.connect(address) as gpu:
            while not done.is_set():
                gpu.run(gpulane.sequence(5_000_000, 0.0).exp().sort().max())

    with Hosts(count=2) as hosts, grpc.insecure_channel(f"ipv4:{hosts.list}", options) as channel:
        ids, reply = hosts.ids(), MESSAGES["gpulane.v1.SortResponse"]
        sort = channel.unary_unary(f"{SERVICE}/Sort", response_deserializer=reply.FromString)

        def spared():
            counts = Counter(ids[sort(request).report.daemon_id] for _ in range(200))
            assert counts[1] > 4 * counts[0] > 0

        busy = threading.Thread(target=keep_busy, args=[hosts.addresses[0]])
        busy.start()
        try:
            eventually(spared)
        finally:
            done.set()
            busy.join()
