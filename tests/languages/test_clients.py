"""The examples for Node.js, Python and grpcurl, against NumPy."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.harness.callers import token_flags, token_of
from tests.harness.calls import eventually
from tests.harness.daemon import CPU, METRICS, Daemon
from tests.harness.data import assert_equal, assert_same
from tests.languages import user

SORT = {
    "grpcurl": ["examples/grpcurl/sort.sh"],
    "node": ["node", "examples/node/sort.js"],
    "python": ["python", "examples/python/sort.py"],
}
TOP = {"node": ["node", "examples/node/top.js"], "python": ["python", "examples/python/top.py"]}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("any where")
    user.copy_sources(home)
    user.output(user.run(home, "tar", "-xf", user.NODE_MODULES, "-C", "examples/node"))
    plugin = f"--plugin=protoc-gen-grpc={shutil.which('grpc_python_plugin')}"
    outputs = ["--python_out=examples/python", "--grpc_out=examples/python"]
    contract = [path.relative_to(home) for path in home.glob("proto/gpulane/v1/*.proto")]
    user.output(user.run(home, "protoc", "-Iproto", plugin, *outputs, *contract))
    return home


@pytest.fixture(scope="module")
def call(home):
    with Daemon(*CPU) as daemon:
        yield lambda *command, server=daemon.address, **variables: user.run(
            home, *command, GPULANE_SERVER=server, **variables
        )


@pytest.fixture
def files(tmp_path):
    def write(scores, ids):
        scores.tofile(tmp_path / "scores")
        ids.tofile(tmp_path / "ids")
        return tmp_path / "scores", tmp_path / "ids"

    return write


def job(rng, count):
    """Scores with many ties and some NaN, and ids that a double cannot hold."""
    scores = np.float32(rng.standard_normal(count).round(2))
    scores[5::97] = np.nan
    return scores, rng.integers(-(2**63), 2**63, count)


def numbers(language, done):
    text = user.output(done)
    return np.float64(
        json.loads(text)["sorted"]["values"] if language == "grpcurl" else text.split()
    )


def assert_fails(done, *words):
    """With the reason, and with no results and no stack trace."""
    assert done.returncode > 0
    assert done.stdout == ""
    for each in words:
        assert each.lower() in done.stderr.lower()
    assert "Traceback" not in done.stderr
    assert "\n    at " not in done.stderr


@pytest.mark.parametrize("language", SORT)
def test_a_small_call(call, rng, language):
    x = rng.standard_normal(50)
    assert_same(numbers(language, call(*SORT[language], *map(str, x))), np.sort(x))


@pytest.mark.parametrize("count", [0, 7, 5_000_001])
@pytest.mark.parametrize("language", TOP)
def test_the_top_ids(call, files, rng, language, count):
    scores, ids = job(rng, count)
    printed = user.output(call(*TOP[language], *files(scores, ids)))
    assert printed.split() == user.top_ids(scores, ids)


@pytest.mark.parametrize("extra", [-1, 1])
@pytest.mark.parametrize("language", TOP)
def test_ids_that_do_not_match_the_scores(call, files, rng, language, extra):
    # These fill whole chunks, so an extra id comes when the daemon can already answer.
    scores, ids = job(rng, 1 << 20)
    done = call(*TOP[language], *files(scores, np.resize(ids, ids.size + extra)))
    assert_fails(done, "INVALID_ARGUMENT", "ids")


@pytest.mark.parametrize("language", TOP)
def test_a_refusal_while_it_is_still_sending(call, files, rng, language):
    with Daemon(*CPU, "--max-array-size", "1MiB") as small:
        done = call(*TOP[language], *files(*job(rng, 5_000_000)), server=small.address)
    assert_fails(done, "RESOURCE_EXHAUSTED", "--max-array-size")


@pytest.mark.parametrize("language", TOP)
def test_a_missing_file(call, files, rng, language):
    scores, ids = files(*job(rng, 1_000_000))
    ids.unlink()
    assert_fails(call(*TOP[language], scores, ids), "no such file", str(ids))


@pytest.mark.parametrize("language", TOP)
def test_no_daemon(call, files, rng, tmp_path, language):
    nowhere = f"unix:{tmp_path}/none"
    assert_fails(call(*SORT[language], "1", server=nowhere), "UNAVAILABLE")
    assert_fails(call(*TOP[language], *files(*job(rng, 1_000_000)), server=nowhere), "UNAVAILABLE")


@pytest.mark.parametrize("language", SORT)
def test_a_token_over_tls(call, tmp_path, language):
    command = [*SORT[language], "2", "1"]
    with user.guarded_daemon(tmp_path) as guarded:
        tls = {"server": guarded.address, "GPULANE_TLS_CA": str(tmp_path / "ca.pem")}
        done = call(*command, **tls, GPULANE_TOKEN=token_of("ada"))
        assert list(numbers(language, done)) == [1, 2]
        assert_fails(call(*command, **tls, GPULANE_TOKEN=token_of("bo")), "not known")
        assert_fails(call(*command, **tls), "UNAUTHENTICATED", "needs a token")


@pytest.mark.parametrize("language", SORT)
def test_no_token_goes_out_without_tls(call, tmp_path, language):
    with Daemon(*CPU, *token_flags(tmp_path, "ada")) as plain:
        done = call(*SORT[language], "1", server=plain.address, GPULANE_TOKEN=token_of("ada"))
    assert_fails(done, "needs a token")


def test_many_calls_on_one_exchange(home, rng):
    lines = [rng.standard_normal(rng.integers(1, 200)) for _ in range(2000)]
    lines[700] = np.zeros(0)
    text = "".join(" ".join(map(str, line)) + "\n" for line in lines)

    def run(server):
        return user.run(home, "node", "examples/node/medians.js", text=text, GPULANE_SERVER=server)

    with Daemon(*CPU, *METRICS) as daemon:
        printed = user.output(run(daemon.address)).splitlines()
        assert daemon.metric("calls_total", method="Run") == len(lines)
        eventually(lambda: assert_equal(daemon.metric("calls_total", method="Exchange"), 1))
    assert printed.pop(700).startswith("error: ")
    assert list(map(float, printed)) == [np.sort(x)[x.size // 2] for x in lines if x.size]
    assert_fails(run(daemon.address), "UNAVAILABLE")


def test_the_lock_file_pins_contents_and_names_no_registry():
    packages = json.loads(Path("examples/node/package-lock.json").read_text())["packages"]
    del packages[""]
    assert "node_modules/@grpc/grpc-js" in packages
    for name, package in packages.items():
        assert "integrity" in package, name
        assert "resolved" not in package, name
