"""What a later revision adds to a request is refused, and never ignored."""

import numpy as np
import pytest

from tests.harness import flow, storage
from tests.harness.calls import refused_for
from tests.harness.contract import FUNCTIONS, METHODS, paths_in
from tests.harness.description import describe_run
from tests.harness.jobs import jobs_of, running_away
from tests.harness.service import MESSAGES, SERVICE, Service, chunks, header, message, pack

X = np.arange(6, dtype=np.float32)
INCREMENT = {"increment": {}}
# Field 999, as a number and as a message.
NUMBER, MESSAGE = b"\xb8\x3e\x01", b"\xba\x3e\x00"
# A newer client must be able to ask what a daemon is and has, and to clean up.
LENIENT = ["ListDevices", "ListArrays", "DeleteArray", "ListJobs", "CancelJob"]


def send(service, method, *requests):
    call = service.channel.stream_stream(f"{SERVICE}/{method}")
    return list(call(iter([each.SerializeToString() for each in requests]), timeout=60))


def extended(request, path=(), unknown=NUMBER):
    """With an unknown field in the message at the end of a path."""
    part = request
    for field in path:
        part = getattr(part, field.name)
        if hasattr(part, "add"):
            part = part.add()
    part.MergeFromString(unknown)
    return request


@pytest.mark.parametrize(
    "method", [m for m in METHODS if m.name not in LENIENT], ids=lambda m: m.name
)
def test_a_field_in_any_message_of_a_request(service, method):
    kind = method.input_type
    for path in [(), *(path for path in paths_in(kind) if path[-1].message_type)]:
        holder = path[-1].message_type if path else kind
        for unknown in [NUMBER, MESSAGE]:
            with refused_for("unknown-field", f"999 of {holder.name}", *(f.name for f in path)):
                send(service, method.name, extended(MESSAGES[kind.full_name](), path, unknown))


@pytest.mark.parametrize("run", [Service.run, Service.run_stream, flow.run, describe_run])
def test_the_refusal_names_the_step_and_the_daemon(service, run):
    status = service.call("ListDevices")
    daemon = status.server_version, f"revision {status.revision}"
    with refused_for("unknown-field", "steps[1]", "increment", *daemon):
        run(service, {"x": X}, INCREMENT, {"increment": extended(message("Increment"))})
    # A later operation is a field of the step.
    with refused_for("unknown-field", "steps[0]", *daemon):
        run(service, {"x": X}, extended(message("Step"), unknown=MESSAGE))


@pytest.mark.parametrize("method", ["RunStream", "Flow"])
def test_a_field_in_a_later_message_of_a_stream(service, method):
    first = message("RunStreamRequest", **header({"x": X}, INCREMENT))
    chunk = message("RunStreamRequest", **next(chunks("x", X)))
    extended(chunk.chunk)
    with refused_for("unknown-field", "999 of Chunk"):
        send(service, method, first, chunk)
    service.await_idle()


def test_questions_and_deletions_are_answered_all_the_same(service):
    handle = storage.put(service, X)
    with running_away(service):
        [job] = jobs_of(service)
        about = {"ListArrays": {"handle": handle}, "DeleteArray": {"handle": handle}}
        about["CancelJob"] = {"request_id": job.request_id}
        for method in LENIENT:
            request = message(f"{method}Request", **about.get(method, {}))
            assert len(send(service, method, extended(request))) == 1
    service.await_idle()


# For each field that has an enum, a step that is right but for that field's value.
STEPS = {
    "Convolve.mode": lambda n: {"convolve": {"mask": pack(X), "mode": n}},
    "Convolve.boundary": lambda n: {"convolve": {"mask": pack(X), "boundary": n}},
    "RankFilter.op": lambda n: {"rank_filter": {"op": n, "sizes": [3]}},
    "RankFilter.boundary": lambda n: {"rank_filter": {"rank": 1, "sizes": [3], "boundary": n}},
    "Resample.mode": lambda n: {"resample": {"taps": pack(X), "mode": n}},
    "Resample.boundary": lambda n: {"resample": {"taps": pack(X), "boundary": n}},
    "Fft.norm": lambda n: {"fft": {"norm": n}},
    "Segments.detrend": lambda n: {"stft": {"segments": {"window": pack(X), "detrend": n}}},
    "Segments.boundary": lambda n: {"welch": {"segments": {"window": pack(X), "boundary": n}}},
    "Reduce.op": lambda n: {"reduce": {"op": n}},
    "ReduceByKey.op": lambda n: {"reduce_by_key": {"op": n, "keys": pack(X)}},
    "Quantile.method": lambda n: {"quantile": {"quantile": 0, "method": n}},
    "Pad.boundary": lambda n: {"pad": {"widths": [{}], "boundary": n}},
    "Scan.op": lambda n: {"scan": {"op": n}},
    "Transform.function": lambda n: {"transform": {"function": n}},
    "Transform.dtype": lambda n: {"transform": {"function": "FUNCTION_CAST", "dtype": n}},
    "Generate.dtype": lambda n: {"generate": {"fill": 1, "dtype": n}},
    "Array.dtype": lambda n: {"convolve": {"mask": pack(X) | {"dtype": n}}},
}
ENUMS = {
    field.full_name.removeprefix("gpulane.v1."): field.enum_type
    for *_, field in paths_in(message("RunRequest").DESCRIPTOR)
    if field.enum_type
}


@pytest.mark.parametrize("field", ENUMS)
@pytest.mark.parametrize("run", [Service.run, Service.run_stream, flow.run, describe_run])
def test_a_value_of_any_enum(service, run, field):
    # Cut to 8 or 16 bits, two of these would be known.
    for number in [max(ENUMS[field].values_by_number) + 1, 257, 65537, -1, 2**31 - 1]:
        with refused_for("unknown-field", f"is {number}", ENUMS[field].name):
            run(service, {"x": X}, STEPS[field](number))


def test_the_daemon_has_no_function_that_the_contract_lacks(service):
    for number in set(range(1, 256)) - {each.number for each in FUNCTIONS.values()}:
        with refused_for("unknown-field"):
            service.apply(X, transform={"function": number})


def test_the_type_of_an_input_or_of_a_stored_array(service):
    handle = storage.put(service, X)
    for attempt in [
        lambda: service.call("Sort", input=pack(X) | {"dtype": 99}),
        lambda: service.call("Sort", input={"values": [1], "dtype": 99}),
        lambda: service.call("Sort", input={"handle": handle, "shape": X.shape, "dtype": 99}),
        lambda: service.call("CreateArray", dtype=99, shape=[1]),
    ]:
        with refused_for("unknown-field", "is 99"):
            attempt()
    storage.delete(service, handle)
