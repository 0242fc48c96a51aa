"""Bearer tokens, and what belongs to whom."""

import grpc
import numpy as np
import pytest

from tests.harness import flow, storage
from tests.harness.callers import callers, token_flags, token_of
from tests.harness.calls import eventually, held_open, refused
from tests.harness.cli import Cli
from tests.harness.daemon import CPU, METRICS, Daemon, failure
from tests.harness.data import assert_equal
from tests.harness.service import MESSAGES, SERVICE, Service

Code = grpc.StatusCode
X = np.arange(1024).astype(np.int8)
SORT = {"sort": {}}


@pytest.fixture
def guarded(tmp_path):
    flags = token_flags(tmp_path, "ada", "bo")
    with flags[1].open("a") as file:
        file.write(f"# Gone\r old\t{token_of('old')} 2020-01-01T00:00:00Z\r\n")
        file.write(f"ada {token_of('spare')} 2999-01-01T00:00:00+01:00\n")
    quotas = ["--stored-memory", "4KiB", "--region-memory", "4KiB", "--caller-share", "50"]
    with Daemon(*CPU, *METRICS, *flags, *quotas) as daemon:
        yield daemon
        assert "secret" not in daemon.scrape()
    assert "secret" not in "".join(daemon.log)


def test_every_method_needs_a_good_token_and_health_none(guarded):
    methods = MESSAGES["gpulane.v1.RunRequest"].DESCRIPTOR.file.services_by_name["GpuLaneService"]
    for service, words in [
        (guarded.service, "needs a token"),
        (Service(guarded.address, token_of("ada")[:-1]), "not known"),
        (Service(guarded.address, token_of("ada") + "0"), "not known"),
        (Service(guarded.address, token_of("old")), "expired"),
        (Service(guarded.address, headers=(("authorization", token_of("ada")),)), "Bearer"),
    ]:
        for method in methods.methods:
            with refused(words, code=Code.UNAUTHENTICATED):
                list(service.channel.stream_stream(f"{SERVICE}/{method.name}")(iter([b""])))
        assert service.health() == "SERVING"
    (ada,) = callers(guarded, "ada")
    for run in [Service.run, Service.run_stream, storage.run_stored, flow.run]:
        assert np.array_equal(run(ada, {"x": X}, {"increment": {}}).result, X + 1)


def test_handles_and_regions_are_their_owners(guarded):
    ada, bo, spare = callers(guarded, "ada", "bo", "spare")
    handle = storage.put(ada, X)
    empty = storage.create(ada, X)
    with storage.Region(ada, 1024) as region:
        for attempt in [
            lambda: storage.get(bo, handle),
            lambda: storage.upload(bo, empty, X.tobytes()),
            lambda: storage.delete(bo, handle),
            lambda: bo.call("ListArrays", handle=handle),
            lambda: bo.call("Sort", input={"handle": handle}),
            lambda: bo.run({"x": X}, {"convolve": {"mask": {"handle": handle}}}),
            lambda: bo.call("Sort", input=region.place(X)),
            lambda: bo.run({"x": X}, SORT, options={"output_region": region.span(0, 1024)}),
        ]:
            with refused(code=Code.NOT_FOUND):
                attempt()
        assert spare.call("Sort", input=region.place(X)).sorted.data == np.sort(X).tobytes()
    assert not bo.call("ListArrays").arrays
    assert {each.handle for each in spare.call("ListArrays").arrays} == {handle, empty}


def test_quotas_are_each_callers_own(guarded):
    ada, bo = callers(guarded, "ada", "bo")
    handles = [storage.put(ada, X) for _ in range(2)]
    for attempt in [
        lambda: storage.put(ada, X),
        lambda: ada.run({"x": X}, SORT, options={"store": {}}),
    ]:
        with refused("--stored-memory", "--caller-share", code=Code.RESOURCE_EXHAUSTED):
            attempt()
    storage.delete(bo, storage.put(bo, X))
    storage.delete(ada, handles[0])
    eventually(lambda: storage.put(ada, X))
    over = refused("--region-memory", "--caller-share", code=Code.RESOURCE_EXHAUSTED)
    with storage.Region(ada, 2048), storage.Region(bo, 1024), over:
        storage.Region(ada, 1)


def test_tokens_reload_and_a_bad_file_changes_nothing(guarded, tmp_path):
    ada, cy = callers(guarded, "ada", "cy")
    with held_open(ada, flow.header({"x": X}, {"increment": {}}), method="Flow") as (call, _):
        next(call)
        token_flags(tmp_path, "cy")
        with refused("not known", code=Code.UNAUTHENTICATED):
            next(call)
    cy.call("ListDevices")
    with refused("not known", code=Code.UNAUTHENTICATED):
        ada.call("ListDevices")

    (tmp_path / "tokens").write_text(f"ada {token_of('ada')}\n{token_of('cy')}\n")
    eventually(lambda: assert_equal(len(guarded.events(event="tokens_not_reloaded")), 1))
    assert "line 2" in guarded.events(event="tokens_not_reloaded")[0]["message"]
    cy.call("ListDevices")

    token_flags(tmp_path)
    eventually(lambda: assert_equal(len(guarded.events(event="tokens_reloaded")), 2))
    with refused("not known", code=Code.UNAUTHENTICATED):
        cy.call("ListDevices")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "no tokens"),
        ("secret-0123456789abcdef\n", "line 1: expected NAME TOKEN"),
        ("ada secret\n", "at least 16"),
        ("ada secret-0123456789 secret-tomorrow\n", "expiry"),
        ("ada secret-0123456789\nbo secret-0123456789\n", "line 2: an earlier line"),
    ],
)
def test_a_bad_file_stops_the_start_and_is_not_repeated(tmp_path, content, words):
    (tmp_path / "tokens").write_text(content)
    said = failure(*CPU, "--token-file", tmp_path / "tokens")
    assert words in said
    assert "secret" not in said


def test_tokens_alone_do_not_open_another_address(tmp_path):
    assert "--tls-cert" in failure(*CPU, "--listen", "0.0.0.0:0", *token_flags(tmp_path, "ada"))
    assert "empty" in failure(*CPU, "--token-file", "")


@pytest.mark.parametrize("proxied", ["x-forwarded-for", "forwarded"])
def test_no_list_for_a_stranger_behind_a_proxy(guarded, proxied):
    via = ((proxied, "192.0.2.1"),)
    Service(guarded.address, token_of("ada"), via).call("ListArrays")
    with Daemon(*CPU) as daemon:
        stranger = Service(daemon.address, headers=via)
        handle = storage.put(stranger, X)
        with refused("credentials", code=Code.PERMISSION_DENIED):
            stranger.call("ListArrays")
        assert stranger.call("ListArrays", handle=handle).arrays
        assert daemon.service.call("ListArrays").arrays


def test_the_command_line_sends_a_token(guarded, tmp_path):
    cli = Cli(tmp_path, guarded.address)
    assert "GPULANE_TOKEN" in cli("sort", "-", stdin=b"2 1", status=1).stderr
    cli("health")
    file = cli.file("token", token_of("ada") + "\n")
    for way in ["unary", "stream", "parallel", "flow"]:
        done = cli("increment", "-", "--token-file", file, "--transport", way, stdin=b"2 1")
        assert done.stdout.split() == ["3", "2"]
    cli.environment["GPULANE_TOKEN"] = token_of("bo")
    cli("bench", "increment", "--size", "64", "--callers", "2", "--duration", "10ms")
    assert "one word" in cli.refusal("devices", "--token-file", "tokens")
    # Refused before any connection is made.
    far = guarded.address.replace("127.0.0.1", "0.0.0.0")
    assert "unencrypted" in cli.refusal("devices", "--server", far)
