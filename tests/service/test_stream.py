"""RunStream's protocol."""

import queue
import threading

import grpc
import numpy as np
import pytest

from tests.harness.calls import refused
from tests.harness.data import assert_same
from tests.harness.service import chunks, collect, describe, header, pack

X = np.arange(10, dtype=np.int32)
HEADER = header({"x": X}, {"increment": {}})


def chunk(size, name="x"):
    return {"chunk": {"name": name, "data": bytes(size)}}


def write_all_first(service, requests):
    """Starts a call, and returns when all of `requests` have been taken, with nothing read."""
    written = threading.Event()

    def then_tell():
        yield from requests
        written.set()

    call = service.stream(then_tell())
    assert written.wait(60)
    return call


def test_a_client_may_write_everything_before_it_reads(service, rng):
    x = np.frombuffer(rng.bytes(160 << 20), np.uint8)
    call = write_all_first(service, [header({"x": x}, {"increment": {}}), *chunks("x", x)])
    # While the results wait for their reader, they hold no lane.
    service.await_usage(lanes_in_use=0, jobs_running=1)
    assert np.array_equal(collect(call).result, x + 1)
    service.await_idle()


def test_an_error_reaches_a_client_that_has_yet_to_read(service):
    x = np.zeros(64 << 20, np.uint8)
    requests = [header({"x": x}, {"increment": {}}), *chunks("x", x), *[chunk(2 << 20)] * 40]
    with refused("bytes more than"):
        collect(write_all_first(service, requests))
    service.await_idle()


def test_results_come_back_while_the_input_is_still_arriving(service):
    x = np.zeros(8 << 20, np.uint8)
    requests = queue.Queue()
    call = service.stream(iter(requests.get, None))
    for request in [header({"x": x}, {"increment": {}}), chunk(3 << 20)]:
        requests.put(request)
    assert next(call).output.name == "result"
    assert next(call).chunk.data == b"\1" * (2 << 20)
    call.cancel()
    requests.put(None)
    service.await_idle()


def test_inputs_may_alternate_or_come_in_the_header(service, rng):
    keys, payload = rng.permutation(1000), rng.standard_normal(1000)
    sort = {"sort": {"payload": {"ref": "payload"}, "omit_sorted": True}}
    start = header({"keys": keys, "payload": payload}, sort)
    pairs = zip(chunks("keys", keys, 333), chunks("payload", payload, 333), strict=True)
    alternating = [each for pair in pairs for each in pair]
    assert_same(collect(service.stream([start, *alternating])).result, payload[np.argsort(keys)])

    start["header"]["inputs"][0]["array"] = pack(keys)
    unnamed = chunks("", payload, 999)
    assert_same(collect(service.stream([start, *unnamed])).result, payload[np.argsort(keys)])


@pytest.mark.parametrize(
    ("requests", "words"),
    [
        ([], "no header"),
        ([chunk(4)], "first message must be a header"),
        ([HEADER, HEADER], "only once"),
        ([HEADER, {}], "neither header nor chunk"),
        ([HEADER], '40 of the 40 bytes of input "x" missing'),
        ([HEADER, chunk(39)], "1 of the 40 bytes"),
        ([HEADER, chunk(41)], "1 bytes more"),
        ([HEADER, chunk(40), chunk(1)], "1 bytes more"),
        ([HEADER, chunk(40), chunk(1, "")], "after every input was complete"),
        ([HEADER, chunk(4, "y")], 'chunk.name is "y"'),
    ],
)
def test_refusals(service, requests, words):
    with refused(words):
        collect(service.stream(requests))
    service.await_idle()


def test_what_can_never_fit_is_refused_before_any_payload(service):
    array = describe(X) | {"shape": [2**35]}
    start = {"header": {"inputs": [{"array": array}], "steps": [{"increment": {}}]}}
    with refused("256 GiB", "--device-memory", code=grpc.StatusCode.RESOURCE_EXHAUSTED):
        collect(service.stream([start]))


def test_a_deadline_frees_a_stalled_call(service):
    requests = queue.Queue()
    requests.put(HEADER)
    with refused(code=grpc.StatusCode.DEADLINE_EXCEEDED):
        collect(service.stream(iter(requests.get, None), timeout=0.2))
    requests.put(None)
    service.await_idle()
