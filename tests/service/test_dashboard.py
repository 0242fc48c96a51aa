"""The queries of deploy/dashboard.json, in a real Prometheus that scrapes a busy daemon."""

import json
import math
import re
import shutil
import subprocess
import threading
import urllib.parse
import urllib.request
from pathlib import Path

import numpy as np
import pytest

from tests.harness.callers import callers, token_flags
from tests.harness.calls import eventually, refused
from tests.harness.daemon import CPU, METRICS, Daemon
from tests.harness.jobs import running_away
from tests.harness.storage import put

pytestmark = pytest.mark.skipif(not shutil.which("prometheus"), reason="needs Prometheus")

DASHBOARD = json.loads(Path("deploy/dashboard.json").read_text())
PANELS = {panel["title"]: panel["targets"] for panel in DASHBOARD["panels"]}
X = np.ones(1000, np.float32)


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    """Ada has a runaway call. Bob has a stored array, and makes good and bad calls."""
    tokens = token_flags(tmp_path_factory.mktemp("tokens"), "ada", "bob")
    with Daemon(*CPU, *METRICS, *tokens) as daemon:
        (ada, bob), stop = callers(daemon, "ada", "bob"), threading.Event()
        put(bob, X)

        def call():
            while not stop.wait(0.05):
                bob.apply(X, sort={})
                with refused():
                    bob.apply(X, reduce={})

        (thread := threading.Thread(target=call)).start()
        with running_away(ada):
            yield daemon
        stop.set()
        thread.join()


@pytest.fixture(scope="module")
def ask(busy, tmp_path_factory):
    folder, target = tmp_path_factory.mktemp("prometheus"), busy.metrics_url.split("/")[2]
    job = {
        "job_name": "gpulane",
        "scrape_interval": "500ms",
        "static_configs": [{"targets": [target]}],
    }
    (folder / "config.yml").write_text(json.dumps({"scrape_configs": [job]}))
    flags = (
        "--config.file=config.yml",
        "--storage.tsdb.path=data",
        "--web.listen-address=127.0.0.1:0",
    )
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with subprocess.Popen(
        ["prometheus", *flags], cwd=folder, stderr=subprocess.PIPE, text=True
    ) as server:
        said = (re.search(r'msg="Listening on".* address=(\S+)', line) for line in server.stderr)
        address = next(filter(None, said))[1]
        next(line for line in server.stderr if "ready to receive" in line)

        def get(path, **parameters):
            url = f"http://{address}/api/v1/{path}?{urllib.parse.urlencode(parameters)}"
            with direct.open(url, timeout=60) as response:
                return json.load(response)["data"]

        yield get
        server.kill()


def lines_of(ask, target, instance=".*"):
    """The value of each line by its legend, as Grafana would fill that in."""
    query = target["expr"].replace("$__rate_interval", "1m").replace("$instance", instance)
    legend = target.get("legendFormat", "").replace("{{", "{").replace("}}", "}")
    # Only some failures have a reason.
    return {
        legend.format_map({"reason": ""} | each["metric"]).strip(): float(each["value"][1])
        for each in ask("query", query=query)["result"]
    }


@pytest.mark.parametrize("title", PANELS)
def test_every_query_has_numbers_for_the_chosen_daemons_alone(ask, title):
    def check():
        for target in PANELS[title]:
            lines = lines_of(ask, target)
            assert lines
            assert all(map(math.isfinite, lines.values()))
            assert not lines_of(ask, target, instance="another")

    eventually(check)


def test_the_panels_show_who_uses_the_daemon(ask):
    def shown(title):
        return lines_of(ask, PANELS[title][0])

    def check():
        kernels, calls = shown("Kernel time by caller"), shown("Calls by caller")
        assert kernels.get("ada", 0) > kernels.get("bob", math.inf)
        assert calls["bob"] > calls["ada"]
        assert shown("Memory by caller")["arrays of bob"] == X.nbytes
        assert shown("Failed calls").keys() == {"INVALID_ARGUMENT"}
        assert shown("Oldest job")[""] > 1
        assert shown("Daemons serving") == {"": 1}

    eventually(check)


def test_the_variable_lists_the_daemon(ask, busy):
    [query] = [each["query"] for each in DASHBOARD["templating"]["list"] if each["type"] == "query"]
    metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", query).groups()

    def check():
        values = ask(f"label/{label}/values", **{"match[]": metric})
        assert values == [busy.metrics_url.split("/")[2]]

    eventually(check)
