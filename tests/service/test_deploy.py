"""The files in deploy/, and what the manual says of flags, metrics and alerts."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.harness.calls import eventually
from tests.harness.certificates import Authority
from tests.harness.daemon import CPU, METRICS, PROGRAM, Daemon
from tests.harness.service import Service

MANUAL = Path("docs/operating.md").read_text()


def test_the_flag_file_starts_a_daemon(tmp_path):
    flags = re.sub(r":745\d", ":0", Path("deploy/gpulaned.flags").read_text())
    (tmp_path / "flags").write_text(flags)
    with Daemon(*CPU, "--flag-file", tmp_path / "flags", listen="localhost:0") as daemon:
        assert daemon.metric("serving") == 1


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
def test_systemd_finds_nothing_wrong_with_the_unit(tmp_path):
    unit = Path("deploy/gpulaned.service").read_text()
    copy = tmp_path / "gpulaned.service"
    copy.write_text(unit.replace("/opt/gpulane/bin/gpulaned", str(PROGRAM)))
    done = subprocess.run(["systemd-analyze", "verify", copy], capture_output=True, text=True)
    assert "gpulaned" not in done.stderr
    assert done.returncode == 0, done.stderr


def test_the_unit_makes_the_device_files_and_outlasts_a_slow_fabric():
    unit = Path("deploy/gpulaned.service").read_text()

    def setting(name):
        return " ".join(re.findall(rf"^{name}=(.*)", unit, re.M))

    assert re.search(r"\+\S*/nvidia-smi\b", setting("ExecStartPre"))
    assert re.search(r"\+\S*/nvidia-modprobe -u", setting("ExecStartPre"))
    assert "nvidia-fabricmanager.service" in setting("After").split()
    assert int(setting("StartLimitBurst")) * int(setting("RestartSec")) >= 120


def test_the_image_has_cufft_where_the_manual_says_that_the_daemon_looks():
    (copied,) = re.findall(r"^COPY .* (\S+)$", Path("deploy/Dockerfile").read_text(), re.M)
    manual = Path("docs/daemon.md").read_text()
    assert all(f"`{part}`" in manual for part in os.path.split(copied))


def test_the_manual_has_every_flag():
    flags = re.findall(r"^ +(--[a-z-]+)", subprocess.check_output([PROGRAM, "-h"], text=True), re.M)
    rows = re.findall(r"^\| (`--.*?) \|", Path("docs/daemon.md").read_text(), re.M)
    assert set(re.findall(r"--[a-z-]+", " ".join(rows))) == set(flags) - {"--version"}


def test_the_manual_has_every_metric_and_alert_and_the_alerts_use_real_metrics(tmp_path):
    ca = Authority(tmp_path, "ca")
    certificate, key = ca.issue("server")
    listed = re.findall(r"^\| (`[a-z].*?) \|", MANUAL.split("## Metrics")[1], re.M)
    documented = set(re.findall(r"\w+", " ".join(listed)))
    with Daemon(*CPU, *METRICS, "--tls-cert", certificate, "--tls-key", key) as daemon:
        Service(daemon.address, tls=ca.trust()).apply(np.ones(3), sort={})

        def complete():
            assert set(re.findall(r"# TYPE gpulane_(\w+)", daemon.scrape())) == documented

        eventually(complete)
    rules = Path("deploy/alerts.yml").read_text()
    assert set(re.findall(r"gpulane_(\w+?)(?:_bucket)?\b", rules)) <= documented
    assert re.findall(r"alert: (\w+)", rules) == re.findall(r"^\| `(Gpulane\w+)", MANUAL, re.M)
