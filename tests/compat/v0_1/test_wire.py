"""A program that has only gRPC and the .proto files of 0.1."""

import contextlib
import mmap
import os
import queue
import socket
from pathlib import Path

import numpy as np
import pytest
from google.protobuf import descriptor_pb2

from tests.compat.v0_1 import reference as ref
from tests.compat.v0_1.contract import FILES, HEALTH, POOL, SERVICE, Stub, open_channel, values_of
from tests.compat.v0_1.programs import TIMEOUT
from tests.compat.v0_1.reference import HOLES, LONG, ROW, A, B, X, check, convolved, order

PROTOSET = Path(os.environ["GPULANE_PROTOSET"]).absolute()


@pytest.fixture(scope="module")
def stub(server):
    with open_channel(server.address) as channel:
        yield Stub(channel)


def header(x):
    return {"dtype": f"DTYPE_{x.dtype.name.upper()}", "shape": x.shape}


def pack(x):
    return header(x) | {"data": x.tobytes()}


def dtype_of(array):
    name = POOL.FindEnumTypeByName("gpulane.v1.Dtype").values_by_number[array.dtype].name
    return np.dtype(name.removeprefix("DTYPE_").lower())


def unpack(array, data=None):
    elements = np.frombuffer(array.data if data is None else data, dtype_of(array))
    return elements.reshape(tuple(array.shape))


def run(stub, x, *steps, **fields):
    """The outputs by name, in their order."""
    reply = stub.Run(inputs=[{"array": pack(x)}], steps=steps, **fields)
    return {each.name: unpack(each.array) for each in reply.outputs}


def chunks(x, name="", size=65_537):
    data = x.tobytes()
    return [{"chunk": {"name": name, "data": data[i : i + size]}} for i in range(0, x.nbytes, size)]


def collect(responses):
    """A stream's outputs by name, and its report."""
    *parts, last = responses
    announced, data = {}, {}
    for part in parts:
        if part.HasField("output"):
            announced[part.output.name], data[part.output.name] = part.output.array, b""
        elif part.HasField("chunk"):
            data[part.chunk.name] += part.chunk.data
    return {name: unpack(array, data[name]) for name, array in announced.items()}, last.report


def declarations(files):
    """All that generated code and the wire depend on, by file and full name."""
    found = {}

    def add_enums(scope, enums):
        for enum in enums:
            for value in enum.value:
                found[f"{scope}.{enum.name}.{value.name}"] = value.number

    for file in files.file:
        scope, options = f"{file.name}:{file.package}", file.options
        found[scope] = (file.syntax, options.go_package, options.java_package)
        found[scope] += (options.java_outer_classname, options.java_multiple_files)
        add_enums(scope, file.enum_type)
        for message in file.message_type:
            found[f"{scope}.{message.name}"] = "message"
            add_enums(f"{scope}.{message.name}", message.enum_type)
            for f in message.field:
                oneof = f.HasField("oneof_index") and message.oneof_decl[f.oneof_index].name
                facts = f.number, f.type, f.type_name, f.label, f.json_name, oneof, f.options.ctype
                found[f"{scope}.{message.name}.{f.name}"] = facts
        for service in file.service:
            for m in service.method:
                facts = m.input_type, m.output_type, m.client_streaming, m.server_streaming
                found[f"{scope}.{service.name}.{m.name}"] = facts
    return found


def test_every_declaration_is_still_in_the_contract():
    then = declarations(FILES)
    now = declarations(descriptor_pb2.FileDescriptorSet.FromString(PROTOSET.read_bytes()))
    assert {name: now.get(name) for name in then} == then


def test_the_calls_of_one_step(stub):
    replies = {
        "increment": stub.Increment(input=pack(X), increment={"by": 2.5}, options={"device": 1}),
        "convolve": stub.Convolve(input=pack(X), convolve={"mask": pack(A[0, :3])}),
        "reduce": stub.Reduce(input=pack(X), reduce={"op": "REDUCTION_SUM"}),
        "sort": stub.Sort(input=pack(X), sort={"indices": True, "payload": pack(A)}),
    }
    check(unpack(replies["increment"].result), X + 2.5)
    check(unpack(replies["convolve"].result), convolved(X, A[0, :3]))
    check(unpack(replies["reduce"].result), X.sum())
    check(unpack(replies["sort"].sorted), np.sort(X))
    check(unpack(replies["sort"].indices), order(X))
    check(unpack(replies["sort"].payload), np.take_along_axis(A, order(X), -1))
    assert [reply.report.steps[0].operation for reply in replies.values()] == list(replies)
    assert replies["increment"].report.device.index == 1


INT16 = X.astype("int16")
ROWS, COLUMNS = [1, 2, 4], [1, -3]
MASKS = A[:3, :5]
SEQUENCE = {"shape": [2, 3], "sequence": {"start": 2, "step": 0.5}}

# The input, the operation, its fields, and its result or its results by name.
STEPS = [
    (X, "increment", {}, X + 1),
    (np.uint8([0, 255]), "increment", {"by": -1}, np.uint8([255, 254])),
    (np.int64([1]), "increment", {"by_integer": str(2**62 + 1)}, np.int64([2**62 + 2])),
    (X, "convolve", {"mask": {"values": [0.5, 2]}}, convolved(X, [0.5, 2])),
    (INT16, "convolve", {"mask": {"values": ROWS}}, convolved(X, ROWS).astype("int64")),
    (X, "convolve", {"mask": pack(np.float64(ROWS))}, convolved(X, ROWS).astype("float64")),
    (X, "convolve", {"mask": pack(np.float64(ROWS)) | {"weak": True}}, convolved(X, ROWS)),
    (X, "convolve", {"mask": pack(MASKS), "algorithm": "auto"}, convolved(X, MASKS)),
    (X, "convolve", {"mask": {"values": ROWS}, "correlate": True}, convolved(X, ROWS[::-1])),
    (X, "convolve", {"mask": {"values": ROWS}, "axes": [0]}, convolved(X, ROWS, axes=[0])),
    (
        X,
        "convolve",
        {"mask": {"values": ROWS}, "second_mask": {"values": COLUMNS}},
        convolved(X, np.outer(ROWS, COLUMNS)),
    ),
    (
        X,
        "convolve",
        {"mask": pack(MASKS), "channel_axis": 0},
        np.stack([convolved(row, mask) for row, mask in zip(X, MASKS.T, strict=True)]),
    ),
    (HOLES, "sort", {"axis": 0}, {"sorted": np.sort(HOLES, 0)}),
    (HOLES, "sort", {"descending": True, "top": 3}, {"sorted": -np.sort(-HOLES)[:, :3]}),
    (X, "sort", {"indices": True, "omit_sorted": True}, {"indices": order(X)}),
    (
        ROW,
        "sort",
        {"indices": True, "payload": pack(-ROW)},
        {"sorted": np.sort(ROW), "indices": order(ROW), "payload": -np.sort(ROW)},
    ),
    (X, "reduce", {"op": "REDUCTION_MAX", "axis": 0, "keep_dims": True}, X.max(0, keepdims=True)),
    (HOLES, "reduce", {"op": "REDUCTION_MEAN", "skip_nan": True}, np.nanmean(HOLES)),
    (X, "reduce", {"op": "REDUCTION_VAR", "ddof": 1}, X.var(ddof=1)),
    (X, "reduce", {"op": "REDUCTION_DOT", "other": pack(A)}, (X * A).sum()),
    (INT16, "scan", {}, INT16.cumsum()),
    (X, "scan", {"axis": 0, "exclusive": True}, X.cumsum(0) - X),
    (
        X,
        "transform",
        {"function": "FUNCTION_SUBTRACT", "operands": [{"values": [1]}], "swap": True},
        1 - X,
    ),
    (
        np.float32([0.5, 1.5, -7, 300, np.nan]),
        "transform",
        {"function": "FUNCTION_CAST", "dtype": "DTYPE_UINT8"},
        np.uint8([0, 2, 0, 255, 0]),
    ),
    (X, "gather", {"indices": {"values": [9, -1]}}, X.take([9, -1])),
    (X, "gather", {"indices": pack(np.int8([[3, 0]])), "axis": 1}, X[:, [[3, 0]]]),
    (
        X,
        "filter",
        {"condition": pack(A > 0), "indices": True},
        {"result": X[A > 0], "indices": np.flatnonzero(A > 0)},
    ),
    (
        X,
        "partition",
        {"condition": pack(A > 0)},
        dict(zip(["result", "count"], ref.partitioned(X, A > 0), strict=True)),
    ),
    (HOLES, "unique", {}, {"values": np.unique(HOLES)}),
    (
        X,
        "unique",
        {"counts": True},
        {"values": np.unique(X), "counts": np.unique(X, return_counts=True)[1]},
    ),
    (X, "reverse", {}, np.flip(X)),
    (X, "reverse", {"axis": -1}, np.flip(X, -1)),
    (X, "generate", {"fill": 7}, np.full(X.shape, 7)),
    (X, "generate", SEQUENCE, 2 + np.arange(6).reshape(2, 3) / 2),
    (ROW, "generate", {"sequence": {}, "dtype": "DTYPE_UINT8"}, np.arange(20, dtype="uint8")),
    (X[:0], "copy", {}, X[:0]),
]


@pytest.mark.parametrize(("x", "operation", "fields", "expected"), STEPS, ids=[s[1] for s in STEPS])
def test_steps(stub, x, operation, fields, expected):
    expected = expected if isinstance(expected, dict) else {"result": expected}
    outputs = run(stub, x, {operation: fields})
    assert list(outputs) == list(expected)
    check(tuple(outputs.values()), tuple(expected.values()))


@pytest.mark.parametrize("dtype", values_of("Dtype"))
def test_types(stub, dtype):
    x = ref.extremes(dtype)
    np.testing.assert_array_equal(run(stub, x, {"sort": {}})["sorted"], np.sort(x), strict=True)
    cast = {"function": "FUNCTION_CAST", "dtype": f"DTYPE_{dtype.upper()}"}
    check(run(stub, abs(X), {"transform": cast})["result"], abs(X).astype(dtype))


@pytest.mark.parametrize("boundary", [*values_of("Boundary"), "unspecified"])
@pytest.mark.parametrize("mode", [*values_of("Mode"), "unspecified"])
def test_modes_and_boundaries(stub, mode, boundary):
    how = {"mode": f"MODE_{mode.upper()}", "boundary": f"BOUNDARY_{boundary.upper()}"}
    mode, boundary = mode.replace("unspecified", "same"), boundary.replace("unspecified", "zero")
    for mask in B[0, :4], B[:3, :4]:
        result = run(stub, X, {"convolve": {"mask": pack(mask), **how}})["result"]
        check(result, convolved(X, mask, mode, boundary))


def test_forced_algorithms(stub):
    for name in ref.ALGORITHMS[stub.ListDevices().devices[0].device.kind]:
        how = {"mask": pack(ref.SEPARABLE), "algorithm": name}
        reply = stub.Convolve(input=pack(ref.IMAGE), convolve=how)
        check(unpack(reply.result), convolved(ref.IMAGE, ref.SEPARABLE))
        assert reply.report.steps[0].algorithm == name


@pytest.mark.parametrize("x", [X, INT16], ids=["float32", "int16"])
@pytest.mark.parametrize("op", [op for op in values_of("Reduction") if op != "dot"])
def test_reductions_and_scans(stub, op, x):
    how = {"op": f"REDUCTION_{op.upper()}", "axis": 1}
    check(run(stub, x, {"reduce": how})["result"], getattr(np, op)(x, 1))
    if op in ref.SCANS:
        check(run(stub, x, {"scan": how})["result"], ref.SCANS[op].accumulate(x, 1))


@pytest.mark.parametrize("name", [name for name in values_of("Function") if name != "cast"])
def test_functions(stub, name):
    operands, expected = ref.transformed(name)
    how = {"function": f"FUNCTION_{name.upper()}", "operands": map(pack, operands)}
    check(run(stub, X, {"transform": how})["result"], expected)


def test_steps_refer_to_inputs_and_results_by_name(stub):
    reply = stub.Run(
        inputs=[{"array": pack(X)}, {"name": "a", "array": pack(A)}],
        steps=[
            {"transform": {"function": "FUNCTION_LESS", "operands": [{"ref": "a"}]}},
            {"copy": {}, "outputs": ["low"]},
            {"input": "input", "filter": {"condition": {"ref": "low"}}},
            {"sort": {"indices": True}, "outputs": ["keys", "places"]},
        ],
        outputs=["places", "a", "keys"],
    )
    assert [each.name for each in reply.outputs] == ["places", "a", "keys"]
    check(tuple(unpack(o.array) for o in reply.outputs), (order(X[X < A]), A, np.sort(X[X < A])))
    operations = [step.operation for step in reply.report.steps]
    assert operations == ["transform", "copy", "filter", "sort"]


def test_a_run_without_inputs(stub):
    reply = stub.Run(steps=[{"generate": {"shape": [3], "fill": 0.5}}])
    check(unpack(reply.outputs[0].array), np.full(3, 0.5))


@pytest.mark.parametrize(
    ("given", "dtype", "shape", "values", "integers"),
    [
        ({"values": [3, 1, 2]}, "int64", [3], [1, 2, 3], []),
        ({"values": [2.5, 1]}, "float64", [2], [1, 2.5], []),
        ({"values": [4, 3, 2, 1], **header(INT16[:2, :2])}, "int16", [2, 2], [3, 4, 1, 2], []),
        ({"integers": [str(2**60 + 1), "-5"]}, "int64", [2], [], ["-5", str(2**60 + 1)]),
        ({"integers": ["2", "1"]}, "int64", [2], [1, 2], []),
    ],
)
def test_plain_numbers_are_answered_in_kind(stub, given, dtype, shape, values, integers):
    got = stub.Sort(input=given).sorted
    assert (dtype_of(got), got.shape, got.values, got.integers) == (dtype, shape, values, integers)


def test_the_report(stub):
    options = {"timeline": True, "device": 1, "max_reply_bytes": 1 << 22}
    report = stub.Sort(input=pack(LONG), options=options).report
    daemon = stub.ListDevices()
    assert report.request_id
    assert report.daemon_id == daemon.daemon_id
    assert report.device == daemon.devices[1].device
    assert report.timing.bytes_in == report.timing.bytes_out == LONG.nbytes
    assert min(report.timing.total_ms, report.timing.kernel_ms, report.steps[0].kernel_ms) > 0
    assert report.steps[0].algorithm
    activities = POOL.FindEnumTypeByName("gpulane.v1.Activity").values
    assert {span.activity for span in report.timeline} >= {each.number for each in activities[1:]}
    assert sum(span.duration_ms for span in report.timeline) > 0


def test_list_devices(stub):
    daemon = stub.ListDevices()
    assert daemon.server_version
    assert daemon.daemon_id
    assert [each.device.index for each in daemon.devices] == [0, 1]
    for each in daemon.devices:
        assert each.device.kind in ref.ALGORITHMS
        assert each.device.name
        assert min(each.device.multiprocessors, each.device.memory_bytes, each.usage.lanes) > 0
        assert 0 < each.usage.max_job_bytes <= each.usage.memory_budget_bytes


def test_a_stream(stub):
    request = {
        "inputs": [
            {"name": "x", "array": header(LONG)},
            {"name": "y", "array": header(LONG)},
            {"name": "mask", "array": pack(ROW)},
        ],
        "steps": [
            {"convolve": {"mask": {"ref": "mask"}}, "outputs": ["smooth"]},
            {"input": "x", "sort": {"payload": {"ref": "y"}}, "outputs": ["keys", "carried"]},
        ],
        "outputs": ["carried", "smooth"],
    }
    sent = [{"header": request}, *chunks(LONG), *chunks(LONG[::-1], "y")]
    outputs, report = collect(stub.RunStream(sent))
    assert list(outputs) == ["carried", "smooth"]
    check(tuple(outputs.values()), (LONG[::-1][order(LONG)], convolved(LONG, ROW)))
    assert [step.operation for step in report.steps] == ["convolve", "sort"]


@pytest.mark.parametrize("rows", [-1, len(LONG) // 2])
def test_a_flow(stub, rows):
    x = LONG.reshape(-1, 2)
    request = {
        "inputs": [{"array": header(x) | {"shape": [rows, 2]}}],
        "steps": [
            {"convolve": {"mask": pack(ROW), "axes": [0]}, "outputs": ["smooth"]},
            {"input": "input", "reduce": {"op": "REDUCTION_SUM", "axis": 0}, "outputs": ["total"]},
        ],
        "outputs": ["smooth", "total"],
    }
    outputs, report = collect(stub.Flow([{"header": request}, {"chunk": {}}, *chunks(x)]))
    check((outputs["smooth"], outputs["total"]), (convolved(x, ROW, axes=[0]), x.sum(0)))
    assert report.request_id


def test_a_flow_answers_while_its_input_is_open(stub):
    sent = queue.SimpleQueue()
    inputs = [{"array": {"dtype": "DTYPE_INT64", "shape": [-1]}}]
    sent.put({"header": {"inputs": inputs, "steps": [{"scan": {}}]}})
    responses = stub.Flow(iter(sent.get, None))
    try:
        assert next(r.output for r in responses if r.HasField("output")).array.shape == [-1]
        for value, total in (5, 5), (2, 7):
            sent.put(*chunks(np.int64([value])))
            assert (
                next(r.chunk.data for r in responses if r.chunk.data) == np.int64(total).tobytes()
            )
    finally:
        sent.put(None)
    assert list(responses)[-1].HasField("report")


def test_stored_arrays(stub):
    data = LONG.tobytes()
    made = stub.CreateArray(**header(LONG), device=1, expiry_seconds=300).array
    assert (dtype_of(made), tuple(made.shape)) == (LONG.dtype, LONG.shape)
    assert (made.device, made.missing_bytes, made.expiry_seconds) == (1, len(data), 300)
    whole = {"handle": made.handle}
    tail = [{"range": whole | {"offset": 1001}, "data": data[1001:5000]}, {"data": data[5000:]}]
    assert stub.Upload(tail).array.missing_bytes == 1001
    uploaded = stub.Upload([{"range": whole | {"length": 1001}, "data": data[:1001]}])
    assert (uploaded.array.missing_bytes, uploaded.timing.bytes_in) == (0, 1001)

    store = {"names": ["sorted"], "expiry_seconds": 200}
    reply = stub.Sort(input=whole, sort={"indices": True}, options={"store": store})
    check(unpack(reply.indices), order(LONG))
    kept = reply.sorted.handle
    (listed,) = stub.ListArrays(handle=kept).arrays
    assert (listed.handle, listed.device, listed.expiry_seconds) == (kept, 1, 200)
    parts = list(stub.Download(range={"handle": kept}))
    check(unpack(parts[0].array, b"".join(part.data for part in parts)), np.sort(LONG))
    assert parts[-1].timing.bytes_out == len(data)
    parts = stub.Download(range=whole | {"offset": 3, "length": 10})
    assert b"".join(part.data for part in parts) == data[3:13]

    for handle in made.handle, kept:
        assert handle in [each.handle for each in stub.ListArrays().arrays]
        stub.DeleteArray(handle=handle)
        assert handle not in [each.handle for each in stub.ListArrays().arrays]


@contextlib.contextmanager
def open_region(stub, size):
    offer = stub.OpenRegion(bytes=size)
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(TIMEOUT)
        connection.connect("\0" + offer.socket)
        connection.sendall(offer.ticket.encode())
        answer, (descriptor,), *_ = socket.recv_fds(connection, 1024, 1)
        assert answer == b"\0"
        with mmap.mmap(descriptor, size) as memory:
            os.close(descriptor)
            yield offer.region, memory


def test_regions(stub):
    size = LONG.nbytes
    with open_region(stub, 3 * size) as (name, memory):
        assert stub.ListDevices().region_bytes >= 3 * size
        assert memory[:] == bytes(3 * size)
        first, second, third = (
            {"region": name, "offset": i * size, "length": size} for i in range(3)
        )
        memory[:size] = LONG.tobytes()
        reply = stub.Sort(
            input=header(LONG) | {"region": first},
            sort={"indices": True},
            options={"output_region": second},
        )
        span = reply.sorted.region
        assert (span.region, span.offset, span.length) == (name, size, size)
        check(unpack(reply.sorted, memory[size : 2 * size]), np.sort(LONG))
        # They did not fit what was left of the span.
        check(unpack(reply.indices), order(LONG))

        whole = {"handle": stub.CreateArray(**header(LONG)).array.handle}
        stub.Upload([{"range": whole, "region": first}])
        list(stub.Download(range=whole, region=third))
        stub.DeleteArray(**whole)
        assert memory[2 * size :] == LONG.tobytes()


@pytest.mark.parametrize("service", ["", SERVICE])
def test_health(stub, service):
    health, serving = Stub(stub.channel, HEALTH), 1
    assert health.Check(service=service).status == serving
    watch = health.Watch(service=service)
    assert next(watch).status == serving
    watch.cancel()


def test_reflection(stub):
    """The messages are written out as bytes, as the descriptor set lacks them."""
    rpc = stub.channel.stream_stream("/grpc.reflection.v1.ServerReflection/ServerReflectionInfo")
    list_services = b"\x3a\x00"
    file_containing_symbol = b"\x22" + bytes([len(SERVICE)]) + SERVICE.encode()
    services, files = rpc(iter([list_services, file_containing_symbol]), timeout=TIMEOUT)
    assert SERVICE.encode() in services
    assert b"gpulane/v1/service.proto" in files
