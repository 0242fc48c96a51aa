"""A stock client that knows the service only through reflection."""

import json
import subprocess

import pytest

from tests.harness.daemon import Daemon


@pytest.fixture(scope="module")
def grpcurl():
    with Daemon("--backend", "cpu") as daemon:

        def run(*arguments, data=None):
            command = ["grpcurl", "-plaintext", *(["-d", data] if data else []), daemon.address]
            return subprocess.check_output([*command, *arguments], text=True, timeout=60)

        yield run


def test_reflection_and_health(grpcurl):
    assert "gpulane.v1.GpuLaneService" in grpcurl("list").split()
    assert "rpc RunStream" in grpcurl("describe", "gpulane.v1.GpuLaneService")
    for symbol in [*grpcurl("list").split(), "gpulane.v1.Array.data"]:
        assert symbol in grpcurl("describe", symbol)
    with pytest.raises(subprocess.CalledProcessError):
        grpcurl("describe", "gpulane.v1.Nothing")
    assert json.loads(grpcurl("grpc.health.v1.Health/Check")) == {"status": "SERVING"}


@pytest.mark.parametrize(
    ("method", "fields", "key", "values"),
    [
        ("Increment", {}, "result", [4, 2, 3]),
        ("Increment", {"increment": {"by": 0.5}}, "result", [3.5, 1.5, 2.5]),
        ("Convolve", {"convolve": {"mask": {"values": [1, 2, 1]}}}, "result", [7, 7, 5]),
        ("Sort", {"sort": {"descending": True}}, "sorted", [3, 2, 1]),
        ("Reduce", {"reduce": {"op": "REDUCTION_MEAN"}}, "result", [2]),
    ],
)
def test_plain_numbers(grpcurl, method, fields, key, values):
    request = json.dumps({"input": {"values": [3, 1, 2]}} | fields)
    response = json.loads(grpcurl(f"gpulane.v1.GpuLaneService/{method}", data=request))
    assert response[key]["values"] == values
    assert response["report"]["device"]["kind"] == "cpu"
