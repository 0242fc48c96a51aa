"""Metrics and the log."""

import os
import re
import subprocess
from pathlib import Path

import grpc
import numpy as np
import pytest

from tests.harness import storage
from tests.harness.callers import callers, token_flags
from tests.harness.calls import eventually, held_open, refused, the_event, trailer
from tests.harness.daemon import CPU, METRICS, PROGRAM, Daemon
from tests.harness.data import assert_equal
from tests.harness.service import Service, header

X = np.arange(100_000, dtype=np.float32)
TRACEPARENT = "00-0123456789abcdef0123456789abcdef-0123456789abcdef-01"


def test_calls_are_counted_and_their_stages_timed(backend):
    with Daemon("--backend", backend, "--device-memory", "64MiB", *METRICS) as daemon:
        reports = [daemon.service.run({"x": X}, {"sort": {}}).report for _ in range(3)]
        with refused():
            daemon.service.run_stream({"x": X}, {"sort": {"axis": 4}})
        eventually(lambda: assert_equal(daemon.metric("caller_calls_total"), 4))
        assert daemon.metric("calls_total", method="Run", code="OK") == 3
        assert daemon.metric("calls_total", method="RunStream", code="INVALID_ARGUMENT") == 1
        assert daemon.metric("call_seconds_count", method="Run") == 3
        eventually(lambda: assert_equal(daemon.metric("copied_bytes_total"), 6 * X.nbytes))
        for stage in ["queue", "stage_in", "copy_in", "kernel", "copy_out", "stage_out"]:
            seconds = sum(getattr(each.timing, f"{stage}_ms") for each in reports) / 1000
            assert daemon.metric("stage_seconds_sum", stage=stage) == pytest.approx(seconds)
            assert daemon.metric("stage_seconds_bucket", stage=stage, le="+Inf") == 3


def test_the_series_that_alerts_count_begin_at_zero():
    outcomes = [
        'code="INTERNAL",method="{}"',
        'code="UNAUTHENTICATED",method="{}"',
        'code="UNAVAILABLE",method="{}",reason="queue-full"',
        'code="UNAVAILABLE",method="{}",reason="out-of-memory"',
    ]
    with Daemon(*CPU, *METRICS) as daemon:
        lines = daemon.scrape().splitlines()
    for method in ["Run", "Sort", "Flow", "Upload", "DeleteArray"]:
        for outcome in outcomes:
            assert f"gpulane_calls_total{{{outcome.format(method)}}} 0" in lines


def test_gauges_follow_what_is_held(backend):
    x = np.zeros(20 << 20, np.uint8)
    start = header({"x": x}, {"increment": {}})
    with Daemon("--backend", backend, "--device-memory", "64MiB", *METRICS) as daemon:
        service = daemon.service
        storage.put(service, x[:1024])
        with storage.Region(service, 4096), held_open(service, start), held_open(service, start):
            wanted = {"serving": 1, "calls_in_flight": 2, "streams_in_flight": 2, "lanes": 12}
            wanted |= {"jobs_running": 1, "jobs_queued": 1, "device_reserved_bytes": 2 * x.nbytes}
            wanted |= {"stored_arrays": 1, "stored_bytes": 1024, "regions": 1, "region_bytes": 4096}
            wanted |= {"device_limit_bytes": 64 << 20, "pinned_limit_bytes": 512 << 20}
            eventually(lambda: assert_equal({k: daemon.metric(k) for k in wanted}, wanted))
            assert daemon.metric("device_held_bytes", device="0") >= 2 * x.nbytes


def test_a_failed_call_is_one_line_with_its_id_and_trace():
    with Daemon(*CPU) as daemon:
        traced = Service(daemon.address, headers=(("traceparent", TRACEPARENT),))
        traced.apply(X, sort={})
        with refused() as caught:
            traced.apply(X, sort={"axis": 4})
        event = the_event(daemon, event="failed_call")
        assert event["request_id"] == trailer(caught, "request-id")
        assert (event["method"], event["code"]) == ("Run", "INVALID_ARGUMENT")
        assert (event["message"], event["traceparent"]) == (caught.value.details(), TRACEPARENT)
        assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", event["time"])
    assert len(daemon.events()) == 1


def test_a_slow_call_is_one_line_with_its_stages():
    with Daemon(*CPU, "--slow-call", "0") as daemon:
        report = daemon.service.run_stream({"x": X}, {"sort": {}}).report
        event = the_event(daemon, event="slow_call", request_id=report.request_id, code="OK")
        assert event["kernel_ms"] == pytest.approx(report.timing.kernel_ms, abs=1e-3)
        assert event["total_ms"] >= event["kernel_ms"]


def test_a_cancelled_call_is_logged_as_that():
    with Daemon(*CPU) as daemon:
        with held_open(daemon.service, header({"x": X}, {"sort": {}})) as (call, _):
            daemon.service.await_usage(jobs_running=1)
            call.cancel()
        assert the_event(daemon, method="RunStream")["code"] == "CANCELLED"


def test_callers_text_stays_text(tmp_path):
    name = 'a"}\\é\x1b[2J'
    (tmp_path / "tokens").write_bytes(name.encode() + b"\xff 0123456789abcdef\n")
    with Daemon(*CPU, *METRICS, "--token-file", tmp_path / "tokens") as daemon:
        forged = (("traceparent", '","level":"info'),)
        with refused() as caught:
            Service(daemon.address, "0123456789abcdef", forged).run(
                {"x": X}, {"input": '"}\n{"event":"forged"}\u2028\u0085', "sort": {}}
            )
        event = the_event(daemon, event="failed_call")
        assert (event["caller"], event["level"]) == (name + "?", "warning")
        assert event["message"] == caught.value.details()
        assert "traceparent" not in event
        assert daemon.log[-1][:-1].isprintable()
        assert daemon.metric("caller_calls_total", caller='a\\"}\\\\é?[2J?') == 1
    assert len(daemon.events()) == 1


def test_kernel_time_is_put_down_to_each_caller(tmp_path):
    with Daemon(*CPU, *METRICS, *token_flags(tmp_path, "a", "b")) as daemon:
        spent = [each.run({"x": X}, {"sort": {}}).report for each in callers(daemon, "a", "b")]
        for name, report in zip("ab", spent, strict=True):
            wanted = pytest.approx(report.timing.kernel_ms / 1000)
            eventually(
                lambda name=name, wanted=wanted: assert_equal(
                    daemon.metric("caller_kernel_seconds_total", caller=name), wanted
                )
            )


def test_a_log_that_nobody_reads_holds_up_neither_calls_nor_the_exit():
    command = [PROGRAM, *CPU, "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            service = Service(next(x for x in process.stderr if "listening" in x).split()[-1])
            for _ in range(600):
                with refused(code=grpc.StatusCode.NOT_FOUND):
                    storage.delete(service, "none")
            assert service.apply(X, increment={})[0] == 1
            process.terminate()
            assert process.wait(60) == 0
        finally:
            process.kill()


def test_nvtx_ranges_name_the_stages_and_the_request():
    tracer = Path(os.environ["GPULANE_TRACER"]).absolute()
    with Daemon(*CPU, env={"NVTX_INJECTION64_PATH": str(tracer)}) as daemon:
        request = daemon.service.run({"x": X}, {"sort": {}}).report.request_id
    pushed = [line for line in daemon.log if line.startswith("nvtx push")]
    stages = ["burst", "stage in", "sort", "stage out"]
    assert set(pushed) == {f"nvtx push gpulane {stage} {request}\n" for stage in stages}
    assert daemon.log.count("nvtx pop\n") == len(pushed)
