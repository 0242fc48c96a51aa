"""One table of cases for both clients: which daemon, which transport, and what follows a refusal.

test_retries.py has the number and the pace of retries.
"""

import math
from dataclasses import dataclass

import numpy as np
import pytest

import gpulane
from tests.fleet.hosts import IPS
from tests.fleet.one_call import LANGUAGES, Call, prepared
from tests.fleet.scripted_proxy import Refusal, ScriptedProxy
from tests.harness.calls import eventually
from tests.harness.cli import Cli
from tests.harness.daemon import CPU, METRICS, Daemon
from tests.harness.data import assert_equal, assert_same

# The lengths of the longest float32 arrays that go in the request itself, by unary and by stream.
INLINE, UNARY, STREAM = 1 << 12, 1 << 18, 1 << 22
TINY, SMALL, MEDIUM, LARGE = (f"host:{n}" for n in [INLINE, INLINE + 1, UNARY + 1, STREAM + 1])
# A small request whose result has 17 MiB.
GROWS = "host:2100,1 host:1,2100"

SHARED_IN, PARALLEL_IN = "CreateArray Upload/region", "CreateArray Upload"
SHARED = f"OpenRegion {SHARED_IN} Run Download/region"
PARALLEL = f"{PARALLEL_IN} Run Download"

# How many of these a client makes is its own affair. A case can still ask to see them.
HOUSEKEEPING = {"Check", "Watch", "ListDevices", "ListArrays", "DeleteArray"}


@dataclass(frozen=True)
class Rule:
    rpc: str
    refusal: Refusal
    times: float
    host: int | None


def refuse(rpc, code, reason=None, *, words="the script refuses it", times=1, host=None):
    return Rule(rpc, Refusal(code, reason, words), times, host)


def exhausted(rpc, reason=None, **more):
    return refuse(rpc, "RESOURCE_EXHAUSTED", reason, **more)


@dataclass(frozen=True)
class Case:
    call: Call
    script: list[Rule]
    # The RPCs in their order, with the ranges of an array as one. With two daemons, each says which
    # got it: @0, @1, @s for the one that has the stored or shared inputs, or @a and @b for any two.
    rpcs: str
    # A transport, or OK for a call that names none, or a status with its reason if it has one.
    outcome: str
    # How often the call is made.
    calls: int = 1
    # The proxy looks like several daemons: "always", or "after a refusal".
    spreads: str = ""
    device: int | None = None
    words: str = ""
    lets_local: bool = False


def on(host, rpcs):
    return " ".join(f"{rpc}@{host}" for rpc in rpcs.split())


# fmt: off
BY_SIZE = {
    "the longest unary": Case(Call(f"host:{UNARY}"), [], "Run", "unary"),
    "the shortest stream": Case(Call(MEDIUM), [], "RunStream", "stream"),
    "the longest stream": Case(Call(f"host:{STREAM}"), [], "RunStream", "stream"),
    "the shortest through the store": Case(Call(LARGE), [], SHARED, "shared"),
    "inputs add up": Case(Call(f"host:{UNARY} host:1"), [], "RunStream", "stream"),
    "a stored input has no size": Case(Call(f"stored:{UNARY + 1}"), [], "Run", "unary"),
    "a large result": Case(Call(GROWS), [], "Run OpenRegion Run Download/region", "shared"),
    "a timeline takes one message": Case(Call(LARGE, timeline=True), [], "Run", "unary"),
    "a result that is stored": Case(
        Call(LARGE, "store"), [], f"OpenRegion {SHARED_IN} Run", "shared"),
    "uploads go to the device of a stored input": Case(
        Call(f"stored:1 {LARGE}", stored_on=1), [], SHARED, "shared", device=1),
    "the staging region is opened once": Case(
        Call(LARGE), [], f"{SHARED} {SHARED_IN} Run Download/region", "shared", calls=2),
}

FORCED = {
    "unary": Case(Call(MEDIUM, transport="unary"), [], "Run", "unary"),
    "stream": Case(Call(TINY, transport="stream"), [], "RunStream", "stream"),
    "parallel": Case(Call(SMALL, transport="parallel"), [], PARALLEL, "parallel"),
    "shared": Case(Call(SMALL, transport="shared"), [], SHARED, "shared"),
    "flow": Case(Call(TINY, transport="flow"), [], "Flow", "flow"),
    "unary has no fallback": Case(
        Call(SMALL, transport="unary"), [exhausted("Run", "too-much-work")],
        "Run", "RESOURCE_EXHAUSTED too-much-work"),
    "stream has no fallback": Case(
        Call(SMALL, transport="stream"), [exhausted("RunStream", "job-too-large")],
        "RunStream", "RESOURCE_EXHAUSTED job-too-large"),
    "parallel has no fallback": Case(
        Call(SMALL, transport="parallel"), [exhausted("CreateArray", "store-full")],
        "CreateArray", "RESOURCE_EXHAUSTED store-full"),
    "shared has no fallback": Case(
        Call(SMALL, transport="shared"), [exhausted("OpenRegion", "regions-full")],
        "OpenRegion", "RESOURCE_EXHAUSTED regions-full"),
}

REGIONS = {
    "all in place": Case(
        Call(f"region:{STREAM + 1}", out=f"region:{STREAM + 1}"), [], "Run", "shared"),
    "an input in place and a large result": Case(
        Call(f"region:{STREAM + 1}"), [], "Run OpenRegion Run Download/region", "shared"),
    "a large input and the result in place": Case(
        Call(LARGE, out=f"region:{STREAM + 1}"), [], f"OpenRegion {SHARED_IN} Run", "shared"),
    "one input in place and a large one": Case(
        Call(f"region:{STREAM + 1} {LARGE}"), [], SHARED, "shared"),
    "a stream beside a result in place": Case(
        Call(MEDIUM, out=f"region:{UNARY + 1}"), [], "RunStream", "shared"),
    "parallel ranges beside a result in place": Case(
        Call(LARGE, out=f"region:{STREAM + 1}", transport="shared"),
        [exhausted("OpenRegion", "regions-full")], f"OpenRegion {PARALLEL_IN} Run", "shared"),
    "a tiny input goes in the request": Case(Call(f"region:{INLINE}"), [], "Run", "unary"),
    "forced shared uses it in place": Case(
        Call(f"region:{INLINE + 1}", transport="shared"), [], "Run", "shared"),
    "forced parallel ignores it": Case(
        Call(f"region:{INLINE + 1}", transport="parallel"), [], PARALLEL, "parallel"),
    "a flow ignores it": Case(
        Call(SMALL, out=f"region:{INLINE + 1}"), [exhausted("Run", "too-much-work")],
        "Run Flow", "flow"),
}

FALLBACKS = {
    **{
        f"each transport in turn after {reason or 'no reason'}": Case(
            Call(SMALL), [exhausted("Run", reason, times=2), exhausted("RunStream", reason)],
            f"Run OpenRegion {SHARED_IN} Run RunStream Flow", "flow")
        for reason in [None, "job-too-large", "a-reason-of-a-later-daemon"]
    },
    "prose is no reason": Case(
        Call(SMALL), [exhausted("Run", words="too-much-work (--max-work); use Flow")],
        f"Run {SHARED}", "shared"),
    "no region": Case(
        Call(LARGE), [exhausted("OpenRegion", "regions-full")], f"OpenRegion {PARALLEL}",
        "parallel"),
    **{
        f"the store answers {code}": Case(
            Call(LARGE), [refuse("CreateArray", code)], "OpenRegion CreateArray RunStream",
            "stream")
        for code in ["RESOURCE_EXHAUSTED", "NOT_FOUND", "FAILED_PRECONDITION", "UNIMPLEMENTED",
                     "PERMISSION_DENIED"]
    },
    **{
        f"no fallback from {code}": Case(
            Call(LARGE), [refuse("Run", code)], f"OpenRegion {SHARED_IN} Run", code)
        for code in ["INVALID_ARGUMENT", "INTERNAL", "UNAUTHENTICATED"]
    },
    "a timeline skips the store": Case(
        Call(SMALL, timeline=True), [exhausted("Run", "message-too-large")], "Run RunStream",
        "stream"),
    "a proxy that spreads calls": Case(Call(LARGE), [], "RunStream", "stream", spreads="always"),
    "it cannot store": Case(
        Call(TINY, "store"), [], "", "FAILED_PRECONDITION", spreads="always", words="spreads"),
    "a proxy that gains a daemon is found out once": Case(
        Call(LARGE), [refuse("Upload/region", "NOT_FOUND", "unknown-handle")],
        f"OpenRegion {SHARED_IN} RunStream RunStream", "stream", calls=2,
        spreads="after a refusal"),
    "and is named if the transport is forced": Case(
        Call(SMALL, transport="parallel"), [refuse("Upload", "NOT_FOUND", "unknown-handle")],
        PARALLEL_IN, "FAILED_PRECONDITION", spreads="after a refusal", words="spreads"),
}

STALLS = {
    **{
        f"with {reason or 'no reason'}": Case(
            Call(LARGE), [refuse("Upload/region", "DEADLINE_EXCEEDED", reason)],
            f"OpenRegion {SHARED_IN} RunStream", "stream")
        for reason in ["stalled", None, "a-reason-of-a-later-daemon"]
    },
    "is not what a job that ran too long did": Case(
        Call(LARGE), [refuse("Run", "DEADLINE_EXCEEDED", "ran-too-long")],
        f"OpenRegion {SHARED_IN} Run", "DEADLINE_EXCEEDED ran-too-long"),
    "of a download": Case(
        Call(LARGE), [refuse("Download/region", "DEADLINE_EXCEEDED")], f"{SHARED} RunStream",
        "stream"),
    "of a stream is final": Case(
        Call(MEDIUM), [refuse("RunStream", "DEADLINE_EXCEEDED", "stalled")], "RunStream",
        "DEADLINE_EXCEEDED stalled"),
    "of a put": Case(
        Call(LARGE, "put"), [refuse("Upload/region", "DEADLINE_EXCEEDED")],
        f"OpenRegion {SHARED_IN} {PARALLEL_IN}", "OK"),
    "of a get": Case(
        Call(f"stored:{STREAM + 1}", "get"),
        [refuse("Download/region", "DEADLINE_EXCEEDED", "stalled")], "Download/region Download",
        "OK"),
}

FLOWS = {
    **{
        f"{reason} {name}": case
        for reason in ["too-much-work", "array-too-large"]
        for name, case in {
            "from unary": Case(Call(SMALL), [exhausted("Run", reason)], "Run Flow", "flow"),
            "from stream": Case(
                Call(MEDIUM), [exhausted("RunStream", reason)], "RunStream Flow", "flow"),
            "from the store": Case(
                Call(LARGE), [exhausted("Run", reason)], f"OpenRegion {SHARED_IN} Run Flow",
                "flow"),
            "is final for a tiny input": Case(
                Call(TINY), [exhausted("Run", reason)], "Run", f"RESOURCE_EXHAUSTED {reason}"),
            "is final for a result that is stored": Case(
                Call(SMALL, "store"), [exhausted("Run", reason)], "Run",
                f"RESOURCE_EXHAUSTED {reason}"),
        }.items()
    },
    "an input that is too large to store": Case(
        Call(LARGE), [exhausted("CreateArray", "array-too-large")], "OpenRegion CreateArray Flow",
        "flow"),
    "a call that cannot flow keeps its refusal": Case(
        Call(MEDIUM),
        [exhausted("RunStream", "job-too-large", words="too large"),
         refuse("Flow", "INVALID_ARGUMENT", "cannot-flow", words="no")],
        "RunStream Flow", "RESOURCE_EXHAUSTED job-too-large", words="too large. As a flow: no"),
    "another failure of the flow is its own": Case(
        Call(MEDIUM), [exhausted("RunStream"), refuse("Flow", "INTERNAL")], "RunStream Flow",
        "INTERNAL"),
    "the largest input leads": Case(Call("host:7 host:90,7", transport="flow"), [], "Flow", "flow"),
    "or else the first": Case(
        Call("host:7,1 host:1,90", transport="flow"), [], "Flow Flow", "flow"),
    "if neither can, the first error stands": Case(
        Call("host:7,1 host:1,90", transport="flow"),
        [exhausted("Flow", "job-too-large"), refuse("Flow", "INVALID_ARGUMENT")], "Flow Flow",
        "RESOURCE_EXHAUSTED job-too-large"),
    "a stored first input stays where it is": Case(
        Call("stored:7 host:90,7", transport="flow"), [], "Flow", "flow"),
    "stored inputs alone cannot flow": Case(
        Call("stored:7", transport="flow"), [], "", "INVALID_ARGUMENT", words="not stored"),
}

STORED = {
    "a put by stream": Case(Call(f"host:{STREAM}", "put"), [], PARALLEL_IN, "OK"),
    "a put through a region": Case(Call(LARGE, "put"), [], f"OpenRegion {SHARED_IN}", "OK"),
    "a put whose ranges go astray": Case(
        Call(LARGE, "put"), [refuse("Upload/region", "NOT_FOUND", "unknown-handle")],
        f"OpenRegion {SHARED_IN} {PARALLEL_IN}", "OK"),
    "a full store is final": Case(
        Call(LARGE, "put"), [exhausted("CreateArray", "store-full")], "OpenRegion CreateArray",
        "RESOURCE_EXHAUSTED store-full"),
    "a put cannot be unary": Case(Call(TINY, "put", transport="unary"), [], "", "INVALID_ARGUMENT"),
    "a get by stream": Case(Call("stored:7", "get"), [], "Download", "OK"),
}

RETRIES = {
    "of the whole job": Case(
        Call(SMALL, transport="parallel"), [refuse("Download", "UNAVAILABLE", "queue-full")],
        f"{PARALLEL} {PARALLEL}", "parallel"),
    "begin again with the first transport": Case(
        Call(SMALL, timeline=True), [exhausted("Run"), refuse("RunStream", "UNAVAILABLE")],
        "Run RunStream Run", "unary"),
    "of a forced flow": Case(
        Call(TINY, transport="flow"), [refuse("Flow", "UNAVAILABLE", "draining")], "Flow Flow",
        "flow"),
    "not of an open flow": Case(
        Call(TINY, "flow"), [refuse("Flow", "UNAVAILABLE", "draining")], "Flow",
        "UNAVAILABLE draining"),
    "of a delete": Case(
        Call("stored:7", "delete"), [refuse("DeleteArray", "UNAVAILABLE", "queue-full")],
        "DeleteArray DeleteArray", "OK"),
    "after a proxy has lost its daemon": Case(
        Call(TINY), [refuse("Run", "INTERNAL", words="Received RST_STREAM with error code 2")],
        "Run Run", "unary"),
    "a stored array whose daemon is silent is lost": Case(
        Call("stored:7", retry_for=0), [refuse("Run", "UNAVAILABLE")], "Run", "NOT_FOUND",
        words="lost the stored array"),
    "one whose daemon is busy is not": Case(
        Call("stored:7", retry_for=0), [refuse("Run", "UNAVAILABLE", "queue-full")], "Run",
        "UNAVAILABLE queue-full"),
}

OPEN = "OpenLocalExchange"


def local(*facts, **more):
    return Case(*facts, **more, lets_local=True)


EXCHANGES = {
    "a socket is opened once": local(Call(TINY), [], OPEN, "local", calls=2),
    "and so is a region": local(Call(LARGE), [], f"{OPEN} OpenRegion", "local", calls=2),
    "a put is local": local(Call(LARGE, "put"), [], f"{OPEN} OpenRegion", "OK"),
    **{
        f"{code} is remembered": local(
            Call(TINY), [refuse(OPEN, code)], f"{OPEN} Run Run", "unary", calls=2)
        for code in ["UNIMPLEMENTED", "PERMISSION_DENIED", "FAILED_PRECONDITION"]
    },
    "an offer is retried": local(
        Call(TINY), [refuse(OPEN, "UNAVAILABLE", "draining")], f"{OPEN} {OPEN}", "local"),
    "with no region, by RPCs": local(
        Call(MEDIUM), [exhausted("OpenRegion", "regions-full", times=math.inf)],
        f"{OPEN} OpenRegion RunStream", "stream"),
    "nor if a proxy bars regions": local(
        Call(MEDIUM), [refuse("OpenRegion", "PERMISSION_DENIED")], f"{OPEN} OpenRegion RunStream",
        "stream"),
    "local has no fallback": local(
        Call(TINY, transport="local"), [refuse(OPEN, "FAILED_PRECONDITION")], OPEN,
        "FAILED_PRECONDITION"),
    "local needs revision 2": local(
        Call(TINY, transport="local"), [refuse(OPEN, "UNIMPLEMENTED")], OPEN,
        "FAILED_PRECONDITION daemon-too-old"),
    "one stream carries the calls": Case(
        Call(SMALL, transport="exchange"), [], "Exchange", "exchange", calls=3),
    "a stream is retried": Case(
        Call(TINY, transport="exchange"), [refuse("Exchange", "UNAVAILABLE", "draining")],
        "Exchange Exchange", "exchange"),
    "exchange needs revision 2": Case(
        Call(TINY, transport="exchange"), [refuse("Exchange", "UNIMPLEMENTED")], "Exchange",
        "FAILED_PRECONDITION daemon-too-old"),
}

IN_RANGES = Call(SMALL, transport="parallel")

DAEMONS = {
    "jobs of several RPCs take turns": Case(
        IN_RANGES, [], " ".join(on(each, PARALLEL) for each in "aba"), "parallel", calls=3),
    "stored results stay together": Case(
        Call(TINY, "store"), [], on("a", "Run Run Run"), "unary", calls=3),
    "a stored input draws the job": Case(
        Call("stored:7"), [], on("s", "Run Run Run"), "unary", calls=3),
    "and its retry": Case(
        Call("stored:7"), [refuse("Run", "UNAVAILABLE", "draining")], on("s", "Run Run"), "unary"),
    "an input in a region draws the job": Case(
        Call(f"region:{INLINE + 1}"), [], on("s", "Run Run Run"), "shared", calls=3),
    "so does a result in one, however small": Case(
        Call("host:7", out="region:7"), [], on("s", "Run Run Run"), "shared", calls=3),
    "a daemon that fails is ejected": Case(
        Call("host:7", transport="parallel"), [refuse("Run", "UNAVAILABLE", "draining")],
        f"Run@a {on('b', 'Run Download Run Download')}", "parallel", calls=2),
    "one that is busy keeps its turn": Case(
        Call("host:7", transport="parallel"), [refuse("Run", "UNAVAILABLE", "queue-full")],
        "Run@a Run@b Download@b Run@a Download@a", "parallel", calls=2),
    "one that fails its health check gets no job": Case(
        Call("host:7", transport="parallel", retry_for=0),
        [refuse("Check", "UNAVAILABLE", host=0, times=math.inf)],
        on(1, "Run Download Run Download"), "parallel", calls=2),
    **{
        f"prefer {host} for {name}": Case(
            Call(inputs, method, prefer=IPS[host]), [], on(host, f"{rpcs} {rpcs} {rpcs}"), outcome,
            calls=3)
        for host in [0, 1]
        for name, inputs, method, rpcs, outcome in [
            ("one RPC", TINY, "run", "Run", "unary"),
            ("a flow", TINY, "flow", "Flow", "flow"),
            ("storage", TINY, "put", PARALLEL_IN, "OK"),
        ]
    },
    "a retry leaves the preferred daemon, and the next call returns": Case(
        Call(TINY, prefer=IPS[1]), [refuse("Run", "UNAVAILABLE", "queue-full")],
        "Run@1 Run@0 Run@1", "unary", calls=2),
    "but not while it is ejected": Case(
        Call(TINY, prefer=IPS[1]), [refuse("Run", "UNAVAILABLE", "draining")],
        "Run@1 Run@0 Run@0", "unary", calls=2),
}
# fmt: on

GROUPS = {
    "size": BY_SIZE,
    "forced": FORCED,
    "region": REGIONS,
    "fallback": FALLBACKS,
    "stall": STALLS,
    "flow": FLOWS,
    "stored": STORED,
    "retry": RETRIES,
    "exchange": EXCHANGES,
    "daemons": DAEMONS,
}
CASES = {f"{group}: {name}": case for group in GROUPS for name, case in GROUPS[group].items()}


def follow(case, proxy):
    """Gives the proxy the case's script, and returns how often each rule has been used."""
    used = [0] * len(case.script)

    def script(rpc, host):
        for position, rule in enumerate(case.script):
            if rule.rpc == rpc and rule.host in (None, host) and used[position] < rule.times:
                used[position] += 1
                proxy.spreads = bool(case.spreads)
                return rule.refusal
        return None

    proxy.script, proxy.spreads = script, case.spreads == "always"
    proxy.lets_local = case.lets_local
    return used


def transcript(case, seen, holder):
    """What the proxy saw, written as `Case.rpcs` is."""
    hidden = HOUSEKEEPING - {each.split("@")[0] for each in case.rpcs.split()}
    kept = []
    for rpc, host in seen:
        another_range = rpc.startswith(("Upload", "Download")) and kept[-1:] == [(rpc, host)]
        if rpc not in hidden and not another_range:
            kept.append((rpc, host))
    if "@s" in case.rpcs:
        names = {holder: "@s"}
    elif "@a" in case.rpcs:
        names = dict(zip(dict.fromkeys(host for _, host in kept), ["@a", "@b"], strict=False))
    else:
        names = {} if "@" in case.rpcs else {0: ""}
    return " ".join(rpc + names.get(host, f"@{host}") for rpc, host in kept)


def check_result(call, outcome, proxy):
    arrays = call.arrays()
    computes = call.method not in ("put", "get")
    expected = getattr(np, call.function_name)(*arrays) if computes else arrays[0]
    if call.method in ("store", "put"):
        with gpulane.connect(",".join(each.address for each in proxy.daemons)) as gpu:
            stored = gpu.attach(outcome.handle)
            assert_same(stored.get(), expected)
            stored.delete()
    elif call.method != "delete":
        assert np.array_equal(np.frombuffer(outcome.data, np.float32), expected.ravel())


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("name", CASES)
def test_routing(pair, tmp_path, name, language):
    case = CASES[name]
    with (
        ScriptedProxy(pair if "@" in case.rpcs else pair[:1]) as proxy,
        prepared(language, case.call, proxy.addresses, tmp_path) as make,
    ):
        holder = next((at for rpc, at in proxy.seen if rpc in ("CreateArray", "OpenRegion")), None)
        proxy.seen.clear()
        used = follow(case, proxy)
        outcomes = [make() for _ in range(case.calls)]

        assert transcript(case, proxy.seen, holder) == case.rpcs, outcomes
        assert all(used), "a rule of the script was never reached"
        for outcome in outcomes:
            said = outcome.transport or f"{outcome.code} {outcome.reason}".strip()
            assert said == case.outcome, outcome
            assert case.words in outcome.words
            assert case.device in (None, outcome.device)
            if outcome.code == "OK":
                check_result(case.call, outcome, proxy)
        # Nothing that was stored on the way is left.
        inputs = 0 if case.call.method == "delete" else case.call.inputs.count("stored:")
        assert sum(len(each.service.call("ListArrays").arrays) for each in pair) == inputs


def test_a_proxy_that_spreads_calls_does_not_hide_an_array_at_another_address(pair, tmp_path):
    with gpulane.connect(pair[1].address) as owner, ScriptedProxy(pair[:1]) as proxy:
        stored, proxy.spreads = owner.put([1, 2]), True
        both = f"{proxy.addresses[0]},{pair[1].address}"
        with gpulane.connect(both) as gpu:
            assert gpu.attach(stored.handle).get().tolist() == [1, 2]
        assert Cli(tmp_path, both).array("increment", f"@{stored.handle}").tolist() == [2, 3]
        assert proxy.seen.count(("ListArrays", 0)) >= 2


@pytest.mark.parametrize("language", LANGUAGES)
def test_local_calls_follow_an_address_to_another_daemon(pair, tmp_path, language):
    with (
        Daemon(*CPU, *METRICS, "--stall-timeout", "1s") as first,
        ScriptedProxy([first]) as proxy,
        prepared(language, Call(MEDIUM), proxy.addresses, tmp_path) as make,
    ):
        proxy.lets_local = True
        assert make().transport == "local"
        proxy.daemons = pair[:1]
        eventually(lambda: assert_equal(first.metric("exchanges"), 0))
        assert make().transport == "local"
        assert first.metric("calls_total", method="Run") == 1
