"""Neither client sends a daemon what is newer than it, or takes such a daemon's answer."""

import contextlib
from dataclasses import replace

import numpy as np
import pytest

import gpulane
from gpulane._rpc import revisions
from gpulane._rpc.contract import read_files
from tests.fleet.one_call import LANGUAGES, Call, prepared
from tests.fleet.scripted_proxy import OLD_VERSION, Refusal, ScriptedProxy
from tests.harness.cli import Cli
from tests.harness.contract import OPERANDS, REVISIONS, mark
from tests.harness.daemon import CPU, Daemon
from tests.harness.data import assert_same
from tests.harness.elementwise import numpys

# Too long to go in the request itself, and too long for a stream.
SMALL, LARGE = 5000, 4_200_000

# The calls of these tests have floats.
NEWER = [name for name, revision in REVISIONS.items() if revision > 1 and "bitwise" not in name]
# Python's descriptors can be given a mark that the contract lacks, and those of C++ cannot.
MARKED_HERE = "sqrt"

TRANSPORTS = ["unary", "stream", "parallel", "shared", "flow"]
# The other facts of a call, for each way in which a step can reach a daemon.
FORMS = {
    **{f"by {transport}": {"transport": transport} for transport in TRANSPORTS},
    "through the store": {"length": LARGE},
    "to be stored": {"method": "store"},
    "as an open flow": {"method": "flow"},
}


def with_functions(names):
    pairs = [(language, name) for name in names for language in LANGUAGES]
    return pytest.mark.parametrize(("language", "function"), [("python", MARKED_HERE), *pairs])


def call_of(function, length=SMALL, **facts):
    inputs = " ".join([f"host:{length}"] * (1 + len(OPERANDS[function])))
    return Call(inputs, function=function, **facts)


def mark_in_python(monkeypatch, name):
    files = read_files()
    values = (value for file in files for enum in file.enum_type for value in enum.value)
    mark(next(value for value in values if value.name == name), 2)
    monkeypatch.setattr(revisions, "CONTRACT", revisions.Revisions(files))


@pytest.fixture
def start(pair, tmp_path, monkeypatch, language):
    """Gives a proxy, and a function that makes the call through it."""
    with contextlib.ExitStack() as stack:

        def started(call, daemons=pair[:1]):
            if call.function == MARKED_HERE:
                mark_in_python(monkeypatch, f"FUNCTION_{MARKED_HERE.upper()}")
            proxy = stack.enter_context(ScriptedProxy(daemons))
            return proxy, stack.enter_context(prepared(language, call, proxy.addresses, tmp_path))

        yield started


def taken(proxy):
    """The RPCs since the last look, less the health checks, and which daemon got each."""
    seen = [(rpc, host) for rpc, host in proxy.seen if rpc not in ("Check", "Watch")]
    proxy.seen.clear()
    return seen


def rpcs(proxy):
    return [rpc for rpc, _ in taken(proxy)]


def check_too_old(outcome, *words):
    assert (outcome.code, outcome.reason) == ("FAILED_PRECONDITION", "daemon-too-old"), outcome
    for word in words:
        assert word in outcome.words


@with_functions(NEWER)
def test_a_newer_function_is_refused_until_the_daemon_is_upgraded(start, function):
    call = call_of(function)
    proxy, make = start(call)
    proxy.is_old = lambda rpc: True
    check_too_old(make(), f"FUNCTION_{function.upper()}", proxy.addresses[0], OLD_VERSION)
    assert rpcs(proxy) == ["ListDevices"]

    proxy.is_old = lambda rpc: False
    outcomes = [make(), make()]
    assert [each.code for each in outcomes] == ["OK", "OK"], outcomes
    assert rpcs(proxy) == ["ListDevices", "Run", "Run"]
    # A few ulp of float32.
    expected = numpys(function, *call.arrays())
    np.testing.assert_allclose(np.frombuffer(outcomes[1].data, expected.dtype), expected, 1e-6)


@with_functions(NEWER[:1])
@pytest.mark.parametrize("form", FORMS)
def test_nothing_is_sent_to_an_old_daemon(start, function, form):
    proxy, make = start(call_of(function, **FORMS[form]))
    proxy.is_old = lambda rpc: True
    check_too_old(make(), f"FUNCTION_{function.upper()}", OLD_VERSION)
    assert rpcs(proxy) == ["ListDevices"]


@with_functions(NEWER[:1])
@pytest.mark.parametrize("form", FORMS)
def test_the_reply_of_an_old_daemon_behind_a_new_one_is_refused(start, pair, function, form):
    proxy, make = start(call_of(function, **FORMS[form]))
    proxy.is_old = lambda rpc: rpc != "ListDevices"
    check_too_old(make(), f"FUNCTION_{function.upper()}", proxy.addresses[0])
    # There is no retry, no fallback and no download, and what it stored is deleted.
    assert sum(rpc.startswith(("Run", "Flow", "Download")) for rpc in rpcs(proxy)) == 1
    assert not pair[0].service.call("ListArrays").arrays

    proxy.is_old = lambda rpc: True
    check_too_old(make(), OLD_VERSION)
    assert rpcs(proxy) == ["ListDevices"]


@with_functions(NEWER[:1])
@pytest.mark.parametrize(("method", "rpc"), [("run", "Run"), ("flow", "Flow")])
def test_each_of_several_daemons_is_asked_once(start, pair, function, method, rpc):
    proxy, make = start(call_of(function, method=method), pair)
    assert [make().code for _ in range(4)] == ["OK"] * 4
    seen = taken(proxy)
    a = seen[0][1]
    first_turns = [("ListDevices", a), (rpc, a), ("ListDevices", 1 - a), (rpc, 1 - a)]
    assert seen == [*first_turns, (rpc, a), (rpc, 1 - a)]


@pytest.mark.parametrize("language", LANGUAGES)
class TestEitherClient:
    DESCRIBE = Call(f"host:7,1 host:{SMALL}", "describe")

    @pytest.mark.parametrize("old", [False, True])
    @pytest.mark.parametrize(
        ("form", "rpc"),
        [("by unary", "Run"), ("by stream", "RunStream"), ("as an open flow", "Flow")],
    )
    def test_a_request_of_revision_1_asks_nothing(self, start, old, form, rpc):
        proxy, make = start(call_of("square", **FORMS[form]))
        proxy.is_old = lambda _: old
        assert make().code == "OK"
        assert rpcs(proxy) == [rpc]

    def test_describe_needs_revision_2(self, start):
        proxy, make = start(self.DESCRIBE)
        proxy.is_old = lambda rpc: True
        check_too_old(make(), "Describe", proxy.addresses[0], OLD_VERSION)
        assert rpcs(proxy) == ["ListDevices"]
        proxy.is_old = lambda rpc: rpc != "ListDevices"
        check_too_old(make(), "Describe", proxy.addresses[0])
        assert rpcs(proxy) == ["ListDevices", "Describe"]
        proxy.is_old = lambda rpc: False
        assert [make().data for _ in range(2)] == [np.int64([7, SMALL]).tobytes()] * 2
        assert rpcs(proxy) == ["ListDevices", "Describe", "Describe"]

    def test_describe_goes_to_the_daemon_of_a_stored_input(self, start, pair):
        proxy, make = start(replace(self.DESCRIBE, inputs="stored:7"), pair)
        (holder,) = {host for rpc, host in taken(proxy) if rpc == "CreateArray"}
        assert [make().code for _ in range(3)] == ["OK"] * 3
        assert [host for rpc, host in taken(proxy) if rpc == "Describe"] == [holder] * 3

    @pytest.mark.parametrize(
        ("refused", "reason", "expected"),
        [
            ("ListDevices", "queue-full", "ListDevices ListDevices Describe"),
            ("Describe", "queue-full", "ListDevices Describe Describe"),
            # What comes up in its place may be older.
            ("Describe", "draining", "ListDevices Describe ListDevices Describe"),
        ],
    )
    def test_a_retry_asks_again_unless_the_daemon_was_only_busy(
        self, start, refused, reason, expected
    ):
        proxy, make = start(self.DESCRIBE)
        refusals = {refused: Refusal("UNAVAILABLE", reason)}
        proxy.script = lambda rpc, _: refusals.pop(rpc, None)
        assert make().code == "OK"
        assert rpcs(proxy) == expected.split()

    @pytest.mark.parametrize("limit", [["--max-work", "1e7"], ["--max-array-size", "512KiB"]])
    def test_a_real_limit_leads_to_a_flow_with_or_without_its_reason(self, start, limit):
        # A small device makes a flow's blocks small enough for these limits.
        with Daemon(*CPU, "--device-memory", "8MiB", *limit) as limited:
            proxy, make = start(call_of("square", 1 << 18), [limited])
            assert make().transport == "flow"
            assert rpcs(proxy) == ["Run", "Flow"]
            proxy.is_old = lambda rpc: True
            assert make().transport == "flow"
            assert {"CreateArray", "RunStream"} < set(rpcs(proxy))


def test_a_newer_type_is_not_stored_on_an_old_daemon(pair, monkeypatch):
    mark_in_python(monkeypatch, "DTYPE_UINT16")
    with ScriptedProxy(pair[:1]) as proxy, gpulane.connect(proxy.addresses[0]) as gpu:
        proxy.is_old = lambda rpc: True
        x = np.uint16([1])
        for call in [gpu.put, gpu.sort, lambda x: gpu.cast([1], x.dtype)]:
            with pytest.raises(gpulane.FailedPreconditionError, match="DTYPE_UINT16"):
                call(x)
        assert set(rpcs(proxy)) == {"ListDevices"}
        assert gpu.put(np.int16([1])).get() == [1]
        assert (gpu.status().revision, gpu.last_report.revision) == (1, 1)


def test_the_command_line_widens_float16_itself_for_an_old_daemon(pair, tmp_path):
    with ScriptedProxy(pair[:1]) as proxy:
        proxy.is_old = lambda rpc: True
        cli = Cli(tmp_path, proxy.addresses[0])
        file = cli.file("x.npy", np.float16([2, 0.5]))
        assert_same(cli.array("run", file, "sort | scan"), np.float32([0.5, 2.5]))
        done = cli("sort", file, "--dtype", "float16", status=1)
        assert "too old for DTYPE_FLOAT16" in done.stderr
