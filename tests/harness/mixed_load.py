"""Every kind of call at once, each answer checked, and many cut short in every way.

As a program: python -m tests.harness.mixed_load ADDRESS SEED SECONDS
"""

import collections
import json
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np

from tests.harness import flow, storage
from tests.harness.calls import eventually
from tests.harness.convolve_step import step
from tests.harness.data import assert_same, pick
from tests.harness.elementwise import transform
from tests.harness.exchange import GrpcExchange, SocketExchange, WindowedRun, reply_of, run_request
from tests.harness.relay import BreakingRelay
from tests.harness.service import Service, pack, unpack

Code = grpc.StatusCode
# What each mishap may do to a call. Nothing else may fail one.
EXCUSES = {
    "none": set(),
    "cancel": {Code.CANCELLED},
    "deadline": {Code.DEADLINE_EXCEEDED, Code.CANCELLED},
    "drop": {Code.UNAVAILABLE, Code.CANCELLED},
}
# With these flags, jobs have to queue, and arrays whose callers were cut off do not pile up.
FLAGS = ["--device-memory", "192MiB", "--pinned-memory", "32MiB", "--array-expiry", "20"]
FLAGS += ["--stored-memory", "150MiB", "--metrics-listen", "127.0.0.1:0"]
IDLE_GAUGES = ["calls_in_flight", "streams_in_flight", "reply_bytes", "jobs_queued", "jobs_running"]
IDLE_GAUGES += ["lanes_in_use", "pinned_in_use_bytes", "device_reserved_bytes", "stored_arrays"]
IDLE_GAUGES += ["stored_bytes", "regions", "region_bytes", "exchanges"]


class Unlucky(Service):
    """Counts its calls, and has `mishap` befall them."""

    def __init__(self, address, rng, tally):
        self.rng, self.tally, self.mishap, self.scale = rng, tally, "none", 0
        super().__init__(address)

    def wrap(self, method):
        def call(request, timeout):
            self.tally["calls"] += 1
            delay = self.scale * self.rng.random() ** 2
            streams = not hasattr(method, "future")
            begin = method if streams else method.future
            begun = begin(request, timeout=delay if self.mishap == "deadline" else timeout)
            if self.mishap == "cancel":
                threading.Timer(delay, begun.cancel).start()
            return begun if streams else begun.result()

        return call


def random_job(rng):
    """An input, steps that can flow or not, and the result. Small whole numbers keep all exact."""
    count = int(2 ** rng.uniform(0, 20.5 if rng.random() < 0.1 else 14))
    x = rng.integers(-100, 100, count).astype(pick(rng, ["float32", "int32", "float64"]))
    mask = rng.integers(-3, 4, rng.integers(1, 15)).astype(x.dtype)
    wide = np.int64 if x.dtype == np.int32 else x.dtype
    positive = [
        transform("greater", 0) | {"outputs": ["keep"]},
        {"input": "x", "filter": {"condition": {"ref": "keep"}}},
        {"sort": {}},
    ]
    steps, flows, answer = pick(
        rng,
        [
            ([{"increment": {}}], True, lambda: x + 1),
            ([transform("abs"), transform("multiply", 3)], True, lambda: abs(x) * 3),
            ([step("full", mask=pack(mask))], True, lambda: np.convolve(x, mask).astype(wide)),
            ([{"scan": {}}], True, lambda: x.cumsum(dtype=wide)),
            ([{"reduce": {"op": "REDUCTION_MAX"}}], True, lambda: np.asarray(x.max())),
            ([{"sort": {}}], False, lambda: np.sort(x)),
            (positive, False, lambda: np.sort(x[x > 0])),
        ],
    )
    return x, steps, flows, answer


def exchanged(service, exchange, rng, x, steps):
    """Several calls of one job at once, or one through windows. A mishap befalls one or all."""
    delay = service.scale * rng.random() ** 2
    head = {"timeout_seconds": delay} if service.mishap == "deadline" else {}
    if service.mishap == "cancel":
        threading.Timer(delay, lambda: exchange.send(id=1, cancel={})).start()
    if service.mishap == "drop" and isinstance(exchange, SocketExchange):
        exchange.begin(run=run_request({"x": x[:1000]}, *steps))
        exchange.write(bytes(rng.integers(0, 4)))
        service.tally["calls"] += 1
        raise grpc.FutureCancelledError
    if x.nbytes > 1 << 20 or rng.random() < 0.4:
        service.tally["calls"] += 1
        with storage.Region(service, 2 * int(rng.integers(x.nbytes // 4, x.nbytes) + 64)) as region:
            return WindowedRun(exchange, region, {"x": x}, *steps, head=head).finish().result
    ids = [exchange.begin(run=run_request({"x": x}, *steps), **head) for _ in range(4)]
    service.tally["calls"] += len(ids)
    first, *others = [reply_of(exchange.receive()).result for _ in ids]
    for other in others:
        assert_same(other, first)
    return first


def attempt(service, rng, x, steps, flows):
    chunk = int(rng.integers(x.nbytes // 8 + 1, x.nbytes + 2))
    way = pick(
        rng,
        ["unary"] * 3 + ["stream", "exchange", "local"] * 2 + ["flow" if flows else "stream"] * 2,
    )
    way = pick(rng, ["stored", "shared", "wrong"]) if rng.random() < 0.15 else way
    if way == "wrong":
        service.run_stream({"x": x}, *steps, {"sort": {"axis": 5}})
        raise AssertionError("a wrong call was served")
    if way in ("exchange", "local"):
        with (GrpcExchange if way == "exchange" else SocketExchange)(service) as exchange:
            return exchanged(service, exchange, rng, x, steps)
    if way == "unary" and steps == [{"increment": {}}]:
        return unpack(service.call("Increment", input=pack(x)).result)
    if way == "flow":
        return flow.run(service, {"x": x}, *steps, sizes=[min(chunk, 1 << 21)]).result
    if way == "stream":
        return service.run_stream({"x": x}, *steps, chunk=min(chunk, 1 << 21)).result
    if way == "shared":
        return storage.run_shared(service, {"x": x}, *steps, room=8 * x.size + 256).result
    return (storage.run_stored if way == "stored" else Service.run)(
        service, {"x": x}, *steps
    ).result


def caller(address, seed, goes_on):
    rng, tally = np.random.default_rng(seed), collections.Counter()
    steady = Unlucky(address, rng, tally)
    while goes_on(tally):
        x, steps, flows, answer = random_job(rng)
        mishap = pick(rng, ["none"] * 11 + ["cancel", "deadline"] * 4 + ["drop"])
        service = steady
        if mishap == "drop":
            relay = BreakingRelay(address, int(rng.integers(1, 2 * x.nbytes + 1500)))
            service = Unlucky(relay.address, rng, tally)
            service.default_channel = service.channel
        service.mishap, service.scale = mishap, 0.02 + x.nbytes * 1e-8
        try:
            assert_same(attempt(service, rng, x, steps, flows), answer(), (seed, steps))
            tally["right"] += 1
        except grpc.FutureCancelledError:
            tally[mishap] += 1
        except grpc.RpcError as error:
            wrong = error.code() == Code.INVALID_ARGUMENT and "axis is 5" in error.details()
            if not wrong and error.code() not in EXCUSES[mishap]:
                raise AssertionError((mishap, steps)) from error
            tally["refused" if wrong else mishap] += 1
        if service is not steady:
            service.close()
    steady.close()
    return tally


def run(address, seed, goes_on, callers=8):
    """How the jobs ended. Each caller goes on while `goes_on` holds of its own tally."""
    with ThreadPoolExecutor(callers) as pool:
        tallies = pool.map(lambda index: caller(address, [seed, index], goes_on), range(callers))
        return sum(tallies, collections.Counter())


def assert_idle(daemon):
    """Once the arrays that nobody heard of are deleted, every gauge of a pool reads 0."""

    def idle():
        listed = daemon.service.call("ListArrays").arrays
        storage.delete(daemon.service, *(each.handle for each in listed))
        assert {name: daemon.metric(name) for name in IDLE_GAUGES} == dict.fromkeys(IDLE_GAUGES, 0)

    eventually(idle)
    assert not daemon.events(event="failed_call", level="error")


if __name__ == "__main__":
    end = time.monotonic() + float(sys.argv[3])
    print(json.dumps(run(sys.argv[1], int(sys.argv[2]), lambda _: time.monotonic() < end, 4)))
