"""A deployment of 0.1: the daemon's flags, flag file, token file, metrics and log."""

import json
import os
import re
import stat
import subprocess
import tempfile
from pathlib import Path

import pytest

import gpulane
from tests.compat.v0_1.contract import HEALTH, Stub, open_channel
from tests.compat.v0_1.programs import (
    GPULANED,
    SMALL,
    TIMEOUT,
    CommandLine,
    Server,
    samples,
    wait_for,
)

MIB = 1 << 20
TOKENS = {name: f"{name}-0123456789abcdef" for name in ["ada", "bo", "cy", "di", "ed"]}

TOKEN_FILE = """# NAME TOKEN [EXPIRY]
ada {ada}
ada another-0123456789abcdef
bo {bo} 2999-01-31T12:00:00Z

cy {cy}
di {di}
ed {ed}
"""

# Every flag but those of TLS, in every form that a line can have.
FLAG_FILE = """# Access
--listen=unix:{folder}/socket
--socket-group={group}
--token-file "{folder}/the tokens"
--insecure

--backend=auto
--devices=0
--lanes=3  # The command line overrides this.
--device-memory 256MiB
--pinned-memory = 32MiB

--max-message-size=64MiB
--max-array-size=1GiB
--max-rank=6
--max-steps=100
--max-work=1e12
--stall-timeout=90
--min-rate=1KiB
--flow-idle-timeout=5m

--caller-share=90
--max-connections=200
--connection-idle-timeout=0
--max-connection-age=2h
--max-calls=300
--max-streams=40
--max-jobs=20
--queue-length=50
--queue-memory=512MiB
--network-memory=1GiB
--reply-memory=768MiB
--stored-memory=100MiB
--max-arrays=1000
--array-expiry=20m
--region-memory=384MiB
--max-regions=16

--metrics-listen=127.0.0.1:0
--metrics-insecure
--health-listen=127.0.0.1:0
--slow-call=0
--drain-timeout=500ms
"""

LIMITS = {
    "max_message_bytes": 64 * MIB,
    "max_queued_jobs": 50,
    "max_queued_bytes": 512 * MIB,
    "max_reply_bytes": 768 * MIB,
    "max_region_bytes": 384 * MIB,
    "max_array_bytes": 1024 * MIB,
    "max_rank": 6,
    "max_steps": 100,
    "max_work": 1e12,
    "max_calls": 300,
    "max_streams": 40,
    "caller_share_percent": 90,
    "stall_timeout_seconds": 90,
    "min_bytes_per_second": 1024,
    "flow_idle_timeout_seconds": 300,
}
USAGE = {
    "memory_budget_bytes": 256 * MIB,
    "lanes": 4,
    "pinned_bytes": 32 * MIB,
    "max_stored_bytes": 100 * MIB,
}

DEVICE = {"device": "0"}
STAGES = ["queue", "stage_in", "copy_in", "kernel", "copy_out", "stage_out"]
# The name, the type, the labels of a series, and its value if the flags decide that.
METRICS = [
    ("calls_total", "counter", {"method": "Sort", "code": "OK"}, None),
    ("call_seconds", "histogram", {"method": "Sort"}, None),
    *[("stage_seconds", "histogram", {"stage": stage}, None) for stage in STAGES],
    ("caller_calls_total", "counter", {"caller": "ada"}, None),
    ("caller_kernel_seconds_total", "counter", {"caller": "ada"}, None),
    ("copied_bytes_total", "counter", {"direction": "in"}, None),
    ("copied_bytes_total", "counter", {"direction": "out"}, None),
    ("log_lines_dropped_total", "counter", {}, None),
    ("serving", "gauge", {}, 1),
    ("calls_limit", "gauge", {}, 300),
    ("streams_limit", "gauge", {}, 40),
    ("region_limit_bytes", "gauge", {}, 384 * MIB),
    ("jobs_queued_limit", "gauge", DEVICE, 50),
    ("lanes", "gauge", DEVICE, 4),
    ("device_limit_bytes", "gauge", DEVICE, 256 * MIB),
    ("pinned_limit_bytes", "gauge", DEVICE, 32 * MIB),
    ("stored_limit_bytes", "gauge", DEVICE, 100 * MIB),
    *[
        (name, "gauge", labels, None)
        for labels, names in [
            ({}, "calls_in_flight streams_in_flight stored_arrays regions region_bytes"),
            ({}, "reply_bytes resident_bytes start_timestamp_seconds"),
            (DEVICE, "jobs_running jobs_queued lanes_in_use pinned_in_use_bytes stored_bytes"),
            (DEVICE, "device_reserved_bytes device_held_bytes"),
        ]
        for name in names.split()
    ],
]


@pytest.fixture(scope="module")
def folder():
    # A socket's path has to be short.
    with tempfile.TemporaryDirectory(dir="/tmp") as path:
        yield Path(path)


@pytest.fixture(scope="module")
def deployed(folder):
    (folder / "the tokens").write_text(TOKEN_FILE.format(**TOKENS))
    (folder / "flags").write_text(FLAG_FILE.format(folder=folder, group=os.getgid()))
    with Server("--flag-file", folder / "flags", "--lanes", "4") as ready:
        yield ready


@pytest.fixture(scope="module")
def ada(deployed):
    with open_channel(deployed.address) as channel:
        yield Stub(channel, metadata=[("authorization", f"Bearer {TOKENS['ada']}")])


@pytest.fixture(scope="module")
def metrics(deployed, ada):
    """After a call, which may be counted a moment after its reply."""
    ada.Sort(input={"values": [2, 1]})
    wait_for(lambda: any(samples(deployed.scrape(), "calls_total", method="Sort")))
    return deployed.scrape()


def test_the_flags_take_effect(ada):
    status = ada.ListDevices()
    (device,) = status.devices
    assert {name: getattr(status.limits, name) for name in LIMITS} == LIMITS
    assert {name: getattr(device.usage, name) for name in USAGE} == USAGE
    made = ada.CreateArray(dtype="DTYPE_BOOL").array
    ada.DeleteArray(handle=made.handle)
    assert made.expiry_seconds == 1200


def test_the_unix_socket(deployed, ada, folder):
    wait_for((folder / "socket").exists)
    assert (folder / "socket").stat().st_mode & stat.S_IWGRP
    with gpulane.connect(f"unix:{folder}/socket", token=TOKENS["ada"]) as gpu:
        assert gpu.status().daemon_id == ada.ListDevices().daemon_id


def test_health_needs_no_token_and_has_an_address_of_its_own(deployed):
    # All of this daemon's addresses but that of the metrics, which ends in a path.
    addresses = set(re.findall(r"^[^{].*?(127\.0\.0\.1:\d+)$", deployed.log(), re.MULTILINE))
    assert len(addresses) == 2
    for address in addresses:
        with open_channel(address) as channel:
            assert Stub(channel, HEALTH).Check().status == 1


def test_each_way_to_give_a_token_names_its_caller(deployed, tmp_path):
    for name, token in TOKENS.items():
        (tmp_path / name).write_text(f"{token}\n")
    command = CommandLine(deployed.address)
    command("increment -", b"1", GPULANE_TOKEN=TOKENS["bo"])
    command(f"increment - --token-file {tmp_path}/cy --insecure", b"1")
    command("increment -", b"1", GPULANE_TOKEN_FILE=f"{tmp_path}/di")
    with gpulane.connect(deployed.address, token_file=tmp_path / "ed", insecure=True) as gpu:
        gpu.increment([1])
    for name in "bo", "cy", "di", "ed":
        wait_for(lambda who=name: any(samples(deployed.scrape(), "caller_calls_total", caller=who)))


@pytest.mark.parametrize(("name", "kind", "labels", "value"), METRICS, ids=[m[0] for m in METRICS])
def test_metrics(metrics, name, kind, labels, value):
    assert f"# TYPE gpulane_{name} {kind}\n" in metrics
    for suffix in ["_bucket", "_sum", "_count"] if kind == "histogram" else [""]:
        values = samples(metrics, name + suffix, **labels)
        assert values
        assert value is None or values == [value]


def test_the_keys_of_the_log(deployed, ada):
    traceparent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
    traced = Stub(ada.channel, metadata=[*ada.metadata, ("traceparent", traceparent)])
    request_id = traced.Increment(input={"values": [1]}).report.request_id
    line = json.loads(wait_for(lambda: re.search(f".*{request_id}.*\n", deployed.log()))[0])
    facts = {"event": "slow_call", "request_id": request_id, "method": "Increment", "code": "OK"}
    assert (facts | {"caller": "ada", "traceparent": traceparent}).items() <= line.items()
    assert line.keys() >= {"time", "level", "peer", "device", "total_ms"}
    assert line.keys() >= {f"{stage}_ms" for stage in STAGES}


def test_several_daemons_take_turns(server):
    with Server("--backend", "cpu", *SMALL) as other:
        both = f"{server.address},{other.address}"
        assert CommandLine(both)("increment -", b"1") == "2\n"
        assert CommandLine(other.address).json("devices")["devices"][0]["device"]["kind"] == "cpu"
        with gpulane.connect(both) as gpu:
            answered = set()

            def both_have_answered():
                assert gpu.increment([1]) == [2]
                answered.add(gpu.last_report.daemon_id)
                return len(answered) == 2

            wait_for(both_have_answered)


@pytest.mark.parametrize("flag", ["--version", "--help"])
def test_flags_that_only_print(flag):
    assert subprocess.check_output([GPULANED, flag], timeout=TIMEOUT).strip()
