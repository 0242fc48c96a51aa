"""Turns SciPy's own tests on gpulane.signal and gpulane.ndimage, through a real daemon."""

import contextlib
import re
import tomllib
from pathlib import Path

import pytest
from scipy.signal import lfilter as scipys_lfilter

import gpulane
from tests.harness.daemon import Daemon
from tests.scipy.substitution import Substitution

LEAST_SHARE = 0.96
KNOWN_FAILURES = Path(__file__).with_name("known_failures.toml")


def pytest_addoption(parser):
    parser.addoption("--backend", choices=["cpu", "cuda"], default="cpu")


def pytest_configure(config):
    """This is before the tests are collected, and so before they import SciPy's functions."""
    stack = contextlib.ExitStack()
    config.add_cleanup(stack.close)
    flags = ["--backend", config.option.backend, "--device-memory", "4GiB"]
    client = stack.enter_context(gpulane.connect(stack.enter_context(Daemon(*flags)).address))
    gpulane.set_default(client)
    substitution = Substitution(client, stack.enter_context(pytest.MonkeyPatch.context()))
    config.pluginmanager.register(Score(substitution))


@pytest.fixture(autouse=True)
def quick_reference(request, monkeypatch):
    """One test searches for what it expects of filtfilt, by thousands of calls of lfilter."""
    if request.node.originalname == "test_filtfilt_gust":
        monkeypatch.setattr(request.module, "lfilter", scipys_lfilter)


def known_failures(backend):
    """Each pattern with its reason."""
    for group in tomllib.loads(KNOWN_FAILURES.read_text())["group"]:
        if group.get("backend", backend) == backend:
            for pattern in group["tests"]:
                yield pattern, group["reason"]


def matches(pattern, item):
    """The pattern may stop before the test's parameters."""
    return re.fullmatch(rf"(?:{pattern})(?:\[.*)?", item.nodeid.partition("::")[2])


class Score:
    """Of the tests that call any of our functions."""

    def __init__(self, substitution):
        self.substitution = substitution
        self.reached = self.passed = 0
        self.complaints = []

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, config, items):
        for pattern, reason in known_failures(config.option.backend):
            listed = [item for item in items if matches(pattern, item)]
            if not listed:
                self.complaints.append(f"{KNOWN_FAILURES.name} has {pattern}, which is no test")
            for item in listed:
                item.add_marker(pytest.mark.xfail(reason=reason, strict=True))

    def pytest_runtest_logstart(self):
        self.substitution.calls = 0

    def pytest_runtest_logreport(self, report):
        if report.when == "call" and self.substitution.calls:
            self.reached += 1
            self.passed += report.passed

    def pytest_sessionfinish(self, session):
        if not self.reached or self.passed < LEAST_SHARE * self.reached:
            self.complaints.append(f"under {LEAST_SHARE:.0%} of the tests that reach gpulane pass")
        if self.complaints and not session.exitstatus:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter):
        share = self.passed / max(self.reached, 1)
        terminalreporter.line(f"{self.reached} reach gpulane, and {self.passed} pass: {share:.1%}")
        for complaint in self.complaints:
            terminalreporter.line(complaint, red=True)
