"""Each refusal that a client acts on has its reason code in the trailer."""

import contextlib

import grpc
import numpy as np
import pytest

from tests.harness import flow, storage
from tests.harness.calls import held_open, refused, refused_for
from tests.harness.contract import REASONS
from tests.harness.convolve_step import step as convolve
from tests.harness.daemon import CPU, Daemon
from tests.harness.description import describe_request, describe_run
from tests.harness.elementwise import transform
from tests.harness.service import SERVICE, describe, header, message, pack

MIB = 1 << 20
X = np.arange(1000, dtype=np.float32)
INCREMENT, SORT = {"increment": {}}, {"sort": {}}
STORE = {"store": {}}
NO_HANDLE = "0" * 32
NO_REGION = {"region": "0" * 32, "length": X.nbytes}
LONG_MASK = convolve(mask=pack(np.ones(40_000, np.float32)), algorithm="direct")
NO_ALGORITHM = convolve(mask=pack(X[:3]), algorithm="texture")


def zeros(size):
    return np.zeros(size, np.uint8)


def filled(size):
    return {"generate": {"fill": 1, "dtype": "DTYPE_UINT8", "shape": [size]}}


def send_header(service, inputs, *steps, **fields):
    list(service.stream([header(inputs, *steps, **fields)]))


def too_many_fields(service):
    steps = message("RunRequest", steps=[{}]).SerializeToString() * 1_500_000
    service.channel.unary_unary(f"{SERVICE}/Run")(steps)


def too_many_arrays(service, attempt):
    handles = [storage.create(service, X) for _ in range(2)]
    try:
        attempt()
    finally:
        storage.delete(service, *handles)


def too_many_regions(service):
    with storage.Region(service, 100):
        storage.Region(service, 100)


@pytest.fixture(scope="module")
def strict():
    flags = ["--max-message-size", "4MiB", "--max-array-size", "12MiB", "--max-work", "1e10"]
    flags += ["--device-memory", "16MiB", "--stored-memory", "1MiB", "--max-arrays", "2"]
    with Daemon(*CPU, *flags, "--region-memory", "1MiB", "--max-regions", "1") as daemon:
        yield daemon.service
        daemon.service.await_idle()


# For each reason, the ways to provoke it from that daemon.
ATTEMPTS = {
    "message-too-large": {
        "request": lambda s: s.call("Increment", input=pack(zeros(4 * MIB + 1))),
        "reply": lambda s: s.run({}, filled(5 * MIB)),
        "the caller's limit": lambda s: s.run({"x": X}, SORT, options={"max_reply_bytes": 9}),
        "a reply of unknown size": lambda s: s.run(
            {"x": X}, {"unique": {}}, options={"max_reply_bytes": 9}
        ),
        "parsed": too_many_fields,
    },
    "job-too-large": {
        "Run": lambda s: s.run({}, filled(10 * MIB), SORT, {"reduce": {"op": "REDUCTION_MAX"}}),
        "RunStream": lambda s: send_header(s, {"x": zeros(10 * MIB)}, SORT),
        "at an upper bound": lambda s: send_header(
            s, {"x": zeros(10 * MIB).view("u4")}, {"unique": {}}
        ),
        "a block": lambda s: flow.run(s, {"x": zeros((1, 10 * MIB))}, INCREMENT),
        "a flow's window": lambda s: flow.run(
            s, {"x": zeros((1, MIB))}, convolve(mask=pack(X), axes=[0])
        ),
    },
    "array-too-large": {
        "input": lambda s: send_header(s, {"x": zeros(13 * MIB)}, INCREMENT),
        "result": lambda s: send_header(s, {"x": zeros(2 * MIB)}, {"scan": {}}),
        "CreateArray": lambda s: storage.create(s, zeros(13 * MIB)),
    },
    "too-much-work": {
        "Run": lambda s: s.run({"x": zeros(MIB // 2)}, LONG_MASK),
        "RunStream": lambda s: send_header(s, {"x": zeros(MIB // 2)}, LONG_MASK),
    },
    "store-full": {
        "bytes by CreateArray": lambda s: storage.create(s, zeros(2 * MIB)),
        "bytes by Run": lambda s: s.run({}, filled(2 * MIB), options=STORE),
        "count by CreateArray": lambda s: too_many_arrays(s, lambda: storage.create(s, X)),
        "count by Run": lambda s: too_many_arrays(s, lambda: s.run({"x": X}, SORT, options=STORE)),
    },
    "regions-full": {
        "bytes": lambda s: storage.Region(s, 2 * MIB),
        "count": too_many_regions,
    },
    "unknown-handle": {
        "input": lambda s: s.call("Sort", input={"handle": NO_HANDLE}),
        "operand": lambda s: s.run({"x": X}, INCREMENT, convolve(mask={"handle": NO_HANDLE})),
        "Flow": lambda s: flow.run(s, {"x": X}, convolve(mask={"handle": NO_HANDLE})),
        "Upload": lambda s: storage.upload(s, NO_HANDLE, b"1"),
        "Download": lambda s: storage.get(s, NO_HANDLE),
        "ListArrays": lambda s: s.call("ListArrays", handle=NO_HANDLE),
        "DeleteArray": lambda s: storage.delete(s, NO_HANDLE),
    },
    "unknown-region": {
        "input": lambda s: s.call("Sort", input=describe(X) | {"region": NO_REGION}),
        "output": lambda s: s.run({"x": X}, SORT, options={"output_region": NO_REGION}),
        "Describe": lambda s: describe_request(
            s, steps=[filled(1)], options={"output_region": NO_REGION}
        ),
    },
    "unsupported-algorithm": {
        "Run": lambda s: s.run({"x": X}, INCREMENT, NO_ALGORITHM),
        "RunStream": lambda s: s.run_stream({"x": X}, NO_ALGORITHM),
        "Flow": lambda s: flow.run(s, {"x": X}, NO_ALGORITHM),
        "Describe": lambda s: describe_run(s, {"x": X}, NO_ALGORITHM),
        "for this mask": lambda s: s.run(
            {"x": X.reshape(10, 100)}, convolve(mask=pack(np.eye(3)), algorithm="separable")
        ),
    },
    "cannot-flow": {
        "sort": lambda s: flow.run(s, {"x": X}, INCREMENT, SORT),
        "wrap": lambda s: flow.run(s, {"x": X}, convolve(boundary="wrap", mask=pack(X[:3]))),
        "after a total": lambda s: flow.run(
            s, {"x": X}, {"reduce": {"op": "REDUCTION_SUM"}}, transform("add", "x")
        ),
    },
}


@pytest.mark.parametrize(
    ("reason", "way"), [(reason, way) for reason, ways in ATTEMPTS.items() for way in ways]
)
def test_a_refusal_has_its_reason(strict, reason, way):
    with refused_for(reason):
        ATTEMPTS[reason][way](strict)


def test_every_reason_is_tested():
    below = {"queue-full", "stalled"}
    # In test_stopping.py, test_faults.py, test_unknown_fields.py and tests/huge/test_crowding.py.
    elsewhere = {"draining", "device-fault", "unknown-field", "out-of-memory"}
    # In tests/exchange.
    elsewhere.add("exchange-expired")
    # In test_jobs.py.
    elsewhere |= {"unknown-job", "ran-too-long", "cancelled-by-operator", "cancelled-by-caller"}
    assert ATTEMPTS.keys() | below | elsewhere == REASONS.keys()


def test_queue_full():
    x = zeros(20 * MIB)
    with Daemon(*CPU, "--device-memory", "64MiB", "--queue-length", "1") as daemon:
        service = daemon.service
        with contextlib.ExitStack() as stack:
            for queued in range(2):
                stack.enter_context(held_open(service, header({"x": x}, INCREMENT)))
                service.await_usage(jobs_running=1, jobs_queued=queued)
            with refused_for("queue-full"):
                send_header(service, {"x": x}, INCREMENT)


def test_stalled():
    with (
        Daemon(*CPU, "--stall-timeout", "1", "--flow-idle-timeout", "1") as daemon,
        held_open(daemon.service) as (silent, _),
        held_open(daemon.service, header({"x": X}, INCREMENT)) as (halfway, _),
        held_open(daemon.service, flow.header({"x": X}, INCREMENT), method="Flow") as (idle, _),
    ):
        for call in [silent, halfway, idle]:
            with refused_for("stalled"):
                list(call)


@pytest.mark.parametrize(
    ("step", "code"),
    [
        ({"sort": {"axis": 3}}, "INVALID_ARGUMENT"),
        # Known, but not for this operation.
        ({"scan": {"op": "REDUCTION_MEAN"}}, "INVALID_ARGUMENT"),
        ({"gather": {"indices": {"values": [X.size]}}}, "OUT_OF_RANGE"),
    ],
)
def test_a_callers_mistake_has_none(strict, step, code):
    with refused(code=grpc.StatusCode[code]) as caught:
        strict.run({"x": X}, step)
    assert "gpulane-reason" not in dict(caught.value.trailing_metadata())
