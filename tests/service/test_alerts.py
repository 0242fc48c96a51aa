"""deploy/alerts.yml, evaluated by promtool on the series that a new daemon really has."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.harness.daemon import CPU, METRICS, Daemon

pytestmark = pytest.mark.skipif(not shutil.which("promtool"), reason="needs promtool")

RULES = Path("deploy/alerts.yml").absolute()
INSTANCE = "gpu1"
UNAVAILABLE = 'gpulane_calls_total{code="UNAVAILABLE",method="Run",reason="%s"}'

# For each alert, a minute at which it fires, and the series that differ from an idle daemon's.
# Their values are in promtool's notation, and follow the idle ones from minute 2.
TROUBLES = {
    "GpulaneDown": (5, {"gpulane_serving": "0x40"}),
    "GpulaneRestarting": (5, {"gpulane_start_timestamp_seconds": "1+60x40"}),
    "GpulaneInternalErrors": (5, {'gpulane_calls_total{code="INTERNAL",method="Sort"}': "1x40"}),
    "GpulaneOverloaded": (15, {UNAVAILABLE % "queue-full": "9+9x40"}),
    "GpulaneQueueSlow": (
        15,
        {
            f'gpulane_stage_seconds_bucket{{stage="queue",le="{bound}"}}': "9+9x40"
            for bound in [3, 10, 30, 100, "+Inf"]
        },
    ),
    "GpulaneCrowdedOut": (10, {UNAVAILABLE % "out-of-memory": "1+1x40"}),
    "GpulaneStoreFull": (35, {'gpulane_stored_bytes{device="0"}': "1e15x40"}),
    "GpulaneBadCredentials": (
        20,
        {'gpulane_calls_total{code="UNAUTHENTICATED",method="Run"}': "99+99x40"},
    ),
    "GpulaneCertificateExpiring": (15, {"gpulane_certificate_expiry_timestamp_seconds": "0x40"}),
    "GpulaneLogDropping": (10, {"gpulane_log_lines_dropped_total": "1+1x40"}),
}


@pytest.fixture(scope="module")
def idle():
    with Daemon(*CPU, *METRICS) as daemon:
        return dict(re.findall(r"^(gpulane_\S+) (\S+)$", daemon.scrape(), re.MULTILINE))


def check_firing(folder, idle, changes, minute, alerts):
    """A series that the daemon does not have yet begins with its first change."""

    def scraped(series):
        name, _, labels = series.removesuffix("}").partition("{")
        before = idle.get(series, "_")
        return {
            "series": f'{name}{{job="gpulane",instance="{INSTANCE}",{labels}}}',
            "values": f"{before} {before} {changes.get(series, f'{before}x40')}",
        }

    query = {
        "expr": 'count by (alertname, instance) (ALERTS{alertstate="firing"})',
        "eval_time": f"{minute}m",
        "exp_samples": [
            {"labels": f'{{alertname="{each}",instance="{INSTANCE}"}}', "value": 1}
            for each in alerts
        ],
    }
    test = {
        "interval": "1m",
        "input_series": [scraped(each) for each in idle | changes],
        "promql_expr_test": [query],
    }
    (folder / "test.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": [test]}))
    command = ["promtool", "test", "rules", folder / "test.yml"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_an_idle_daemon_raises_none(tmp_path, idle):
    check_firing(tmp_path, idle, {}, 40, [])


@pytest.mark.parametrize("alert", re.findall(r"alert: (\w+)", RULES.read_text()))
def test_each_trouble_raises_its_alert_alone(tmp_path, idle, alert):
    minute, changes = TROUBLES[alert]
    check_firing(tmp_path, idle, changes, minute, [alert])
