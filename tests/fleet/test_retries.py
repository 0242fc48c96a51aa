"""Which failures get another try, and how many."""

import contextlib
import itertools
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

import gpulane
from tests.fleet.scripted_proxy import Refusal, ScriptedProxy
from tests.harness.calls import eventually
from tests.harness.cli import Cli
from tests.harness.daemon import CPU, Daemon
from tests.harness.data import assert_equal
from tests.harness.ports import reserved_port


@pytest.fixture(scope="module")
def real():
    with Daemon(*CPU) as daemon:
        yield daemon


@contextlib.contextmanager
def failing(daemon, failures):
    """A proxy that refuses each Run for the next reason, and then passes them on."""
    tries, failures = [], iter(failures)

    def script(rpc, _):
        if rpc != "Run":
            return Refusal("UNIMPLEMENTED")
        tries.append(failure := next(failures, None))
        if isinstance(failure, grpc.StatusCode):
            return Refusal(failure.name, words="because of its code")
        return failure and Refusal("UNAVAILABLE", failure, f"because of {failure}")

    with ScriptedProxy([daemon]) as proxy:
        proxy.script = script
        yield proxy.addresses[0], tries


@pytest.fixture(params=["c++", "python"])
def sort(request, tmp_path):
    """Gives the sorted numbers, or the error's words."""

    def in_python(address, retry_for=10, timeout=60):
        with gpulane.connect(address, retry_for=retry_for) as gpu:
            try:
                return gpu.sort([2, 1], timeout=timeout).tolist()
            except gpulane.Error as error:
                return str(error)

    def in_cpp(address, retry_for=10, timeout=60):
        flags = ["--retry-for", str(retry_for), "--timeout", str(timeout)]
        with Cli(tmp_path, address).start("sort", "-", *flags) as process:
            out, errors = process.communicate(b"2\n1\n", 60)
        return errors.decode() if process.returncode else list(map(int, out.split()))

    return in_cpp if request.param == "c++" else in_python


@pytest.mark.parametrize(
    "failures",
    [
        ["queue-full", "draining", "out-of-memory"],
        ["queue-full", "device-fault"],
        [grpc.StatusCode.CANCELLED],
    ],
)
def test_until_it_works(real, sort, failures):
    with failing(real, failures) as (address, tries):
        assert sort(address) == [1, 2]
    assert tries == [*failures, None]


@pytest.mark.parametrize("then", ["device-fault", "queue-full"])
def test_only_once_after_a_fault(real, sort, then):
    with failing(real, ["device-fault", then]) as (address, tries):
        assert "because of device-fault" in sort(address)
    assert len(tries) == 2


def test_the_try_after_a_fault_is_not_spent_on_a_dead_daemon(real, sort):
    with failing(real, ["device-fault"]) as (address, tries), reserved_port() as dead:
        assert sort(f"{address},127.0.0.1:{dead}") == [1, 2]
    assert tries == ["device-fault", None]


@pytest.mark.parametrize("code", ["INVALID_ARGUMENT", "INTERNAL", "UNKNOWN", "UNAUTHENTICATED"])
def test_no_other_status_is_retried(real, sort, code):
    with failing(real, [grpc.StatusCode[code]]) as (address, tries):
        assert "because of its code" in sort(address)
    assert len(tries) == 1


@pytest.mark.parametrize(
    ("limit", "most"), [({"retry_for": 0}, 1), ({"retry_for": 1}, 8), ({"timeout": 2}, 9)]
)
def test_the_tries_back_off_and_end(real, sort, limit, most):
    with failing(real, itertools.repeat("queue-full")) as (address, tries):
        assert "because of queue-full" in sort(address, **limit)
    assert min(most, 2) <= len(tries) <= most


def test_closing_the_client_ends_the_tries(real):
    with failing(real, itertools.repeat("draining")) as (address, tries):
        with ThreadPoolExecutor(1) as pool, gpulane.connect(address, retry_for=1000) as gpu:
            call = pool.submit(gpu.sort, [1])
            eventually(lambda: assert_equal(len(tries) > 1, True))
        assert isinstance(call.exception(), gpulane.Error)
