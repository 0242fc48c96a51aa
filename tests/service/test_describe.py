"""Describe tells what a run would do, and does none of it."""

import grpc
import numpy as np
import pytest

from tests.harness import flow, scan, storage
from tests.harness.callers import callers, token_flags
from tests.harness.calls import eventually, held_open, refused, refused_for, stalled
from tests.harness.contract import OPERANDS
from tests.harness.convolve_step import step as convolve
from tests.harness.daemon import CPU, METRICS, Daemon
from tests.harness.data import assert_equal, random_array
from tests.harness.description import assert_described, describe_request, describe_run, spec_of
from tests.harness.elementwise import RefusedError, reference, transform
from tests.harness.moves import padded, sliced
from tests.harness.service import DTYPES, header, message, pack

INCREMENT, SORT = {"increment": {}}, {"sort": {}}
MASK = pack(np.float32([1, 2, 1]))


def reduce(op="sum", **fields):
    return {"reduce": {"op": f"REDUCTION_{op.upper()}", **fields}}


def gather(indices, **fields):
    return {"gather": {"indices": pack(np.array(indices)), **fields}}


def stand_in(dtype, *shape):
    """An array that takes no memory."""
    return np.broadcast_to(np.zeros((), dtype), shape)


def inputs_of(rng, dtype="float32", shape=(4, 5, 6)):
    return {
        "x": random_array(rng, dtype, shape),
        "y": random_array(rng, "int16", shape),
        "row": random_array(rng, "float32", shape[-1]),
        "chosen": random_array(rng, "bool", shape),
    }


def lineage_of(array):
    """As in "x: x0 x1~ x2! new": whose values, then each axis, reordered (~) or reduced (!)."""
    axes = [
        f"{axis.input}{axis.axis}{'~' * axis.reordered}{'!' * axis.reduced}"
        if axis.input
        else "new"
        for axis in array.axes
    ]
    return " ".join([f"{array.values_from}:", *axes])


# Steps on `inputs_of`, and the lineage of each result of the last.
CASES = {
    "increment": ([INCREMENT], ["x: x0 x1 x2"]),
    "copy": ([{"copy": {}, "input": "y"}], ["y: y0 y1 y2"]),
    "convolve": ([convolve("full", mask=MASK, axes=[1])], ["x: x0 x1 x2"]),
    "two masks": ([convolve(mask=MASK, second_mask=MASK)], ["x: x0 x1 x2"]),
    "factors": ([{"convolve": {"factors": [MASK] * 3}}], ["x: x0 x1 x2"]),
    "a cube": ([convolve(mask=pack(np.ones((2, 2, 2), np.float32)))], ["x: x0 x1 x2"]),
    "rank filter": ([{"rank_filter": {"rank": 1, "sizes": [2, 3]}}], ["x: x0 x1 x2"]),
    "resample": ([{"resample": {"taps": MASK, "down": 2, "axis": 1}}], ["x: x0 x1 x2"]),
    "iir": ([{"iir": {"b": [1], "a": [2, 1]}}], ["x: x0 x1 x2"]),
    "fft": ([{"fft": {"axes": [1]}}], ["x: x0 new x2"]),
    "stft": ([{"stft": {"segments": {"window": MASK}}}], ["x: x0 x1 x2 new"]),
    "welch": ([{"welch": {"segments": {"window": MASK, "axis": 1}}}], ["x: x0 new x2"]),
    "sort": (
        [{"sort": {"axis": -2, "indices": True, "payload": {"ref": "y"}}}],
        ["x: x0 x1~ x2", ": x0 x1~ x2", "y: y0 y1~ y2"],
    ),
    "top": ([{"sort": {"top": 2, "indices": True, "omit_sorted": True}}], [": x0 x1 x2~"]),
    "reduce all": ([reduce("mean")], ["x:"]),
    "reduce an axis": ([reduce(axis=1)], ["x: x0 x2"]),
    "keep the axis": ([reduce("max", axis=-3, keep_dims=True)], ["x: x0! x1 x2"]),
    "positions": ([reduce("argmin", axis=0)], [": x1 x2"]),
    "dot": ([reduce("dot", axis=2, other={"ref": "y"})], ["x: x0 x1"]),
    "scan an axis": ([scan.step(axis=1)], ["x: x0 x1 x2"]),
    "scan all": ([scan.step()], ["x: new"]),
    "scan the only axis": ([scan.step() | {"input": "row"}], ["row: row0"]),
    "broadcast": ([transform("add", "y", input="row")], ["y: y0 y1 y2"]),
    "swap": ([transform("subtract", 1, swap=True)], ["x: x0 x1 x2"]),
    "an operand's own axis": (
        [transform("add", np.ones((2, 1)), input="row")],
        ["row: new row0"],
    ),
    "fused": ([transform("multiply", 3), INCREMENT, transform("less", 2)], ["x: x0 x1 x2"]),
    "centered": (
        [reduce("mean", axis=0, keep_dims=True), transform("subtract", "x", swap=True)],
        ["x: x0 x1 x2"],
    ),
    "gather an axis": ([gather([2, 0], axis=1)], ["x: x0 x1~ x2"]),
    "gather one": ([gather(2, axis=1)], ["x: x0 x2"]),
    "gather a grid": ([gather([[2, 0]], axis=1)], ["x: x0 new new x2"]),
    "gather all": ([gather([7, 0])], ["x: new"]),
    "filter": (
        [{"filter": {"condition": {"ref": "chosen"}, "indices": True}}],
        ["x: new", ": new"],
    ),
    "partition": ([{"partition": {"condition": {"ref": "chosen"}}}], ["x: new", ":"]),
    "unique": ([{"unique": {"counts": True}}], ["x: new", ": new"]),
    "reverse an axis": ([{"reverse": {"axis": 0}}], ["x: x0~ x1 x2"]),
    "reverse all": ([{"reverse": {}}], ["x: x0~ x1~ x2~"]),
    "generate": ([{"generate": {"sequence": {}, "shape": [2, 3]}}], [": new new"]),
    "generate alike": ([{"generate": {"fill": 0.5}}], ["x: x0 x1 x2"]),
    "reduce two axes": ([reduce(axes=[0, 2], keep_dims=True)], ["x: x0! x1 x2!"]),
    "split the last axis": ([{"reshape": {"shape": [-1, 2]}, "input": "row"}], ["row: new new"]),
    "slice": ([sliced(1, None, slice(None), slice(1, None))], ["x: new x1 x2~"]),
    "transpose": ([{"transpose": {"axes": [2, 0, 1]}}], ["x: x2 x0 x1"]),
    "broadcast a total": ([reduce(), {"broadcast": {"shape": [2]}}], ["x: new"]),
    "pad": ([padded((1, 1), axes=[1])], ["x: x0 x1~ x2"]),
    "roll": ([{"roll": {"shifts": [1]}}], ["x: x0~ x1~ x2~"]),
    "repeat": ([{"repeat": {"count": 2, "axis": 0}}], ["x: x0~ x1 x2"]),
    "concatenate": ([{"concatenate": {"operands": [{"ref": "y"}], "axis": 2}}], ["x: x0 x1 x2~"]),
    "gather along": ([gather([[[1]]], axis=1, along_axis=True)], ["x: x0 x1~ x2"]),
    "scatter": (
        [{"scatter": {"indices": {"values": [1]}, "values": {"values": [0]}}}],
        ["x: x0 x1 x2"],
    ),
    "search": ([{"search": {"values": {"ref": "y"}}, "input": "row"}], [": y0 y1 y2"]),
    "median": ([reduce("median", axis=1)], ["x: x0 x2"]),
    "quantiles": ([{"quantile": {"quantiles": [0, 1], "axes": [0]}}], ["x: new x1 x2"]),
    "histogram": ([{"histogram": {"bins": 3}}], [": new", ": new"]),
    "groups": (
        [{"reduce_by_key": {"op": "REDUCTION_SUM", "keys": {"ref": "y"}}}],
        ["y: new", "x: new"],
    ),
    "a chain": ([SORT, reduce(axis=0), scan.step(axis=0), INCREMENT], ["x: x1 x2~"]),
}


def test_every_operation_has_a_case():
    operations = message("Step").DESCRIPTOR.oneofs_by_name["operation"].fields
    assert {each.name for each in operations} <= {
        name for steps, _ in CASES.values() for step in steps for name in step
    }


@pytest.mark.parametrize("name", CASES)
def test_types_shapes_and_algorithms_are_those_of_a_run(service, rng, name):
    steps, _ = CASES[name]
    for dtype, shape in [("uint8", (4, 5, 6)), ("float32", (3, 40, 300)), ("int64", (2, 3, 5000))]:
        inputs = inputs_of(rng, dtype, shape)
        description = describe_run(service, inputs, *steps)
        assert_described(description, service.run(inputs, *steps))
        assert description.steps[-1].results == description.outputs


@pytest.mark.parametrize("name", CASES)
def test_where_axes_and_values_come_from(service, rng, name):
    steps, lineages = CASES[name]
    assert list(map(lineage_of, describe_run(service, inputs_of(rng), *steps).outputs)) == lineages


@pytest.mark.parametrize("dtype", DTYPES)
def test_the_type_of_every_function(service, dtype):
    x = np.ones(3, dtype)
    for function, names in OPERANDS.items():
        for operand in [x, np.ones(3, np.int16), 2, 300, 0.5] if names else [None]:
            operands = [operand] * len(names)
            try:
                expected = reference(function, x, *operands)
            except RefusedError as error:
                with refused(str(error)):
                    describe_run(service, {"x": x}, transform(function, *operands))
                continue
            (output,) = describe_run(service, {"x": x}, transform(function, *operands)).outputs
            assert spec_of(output) == (expected.dtype, (3,)), (function, operand)


def test_outputs_come_in_the_order_asked_for_and_every_step_has_its_results(service):
    steps = [
        {"sort": {"indices": True}, "outputs": ["keys", "order"]},
        transform("cast", dtype="float32"),
        reduce("max", axis=0) | {"outputs": ["peak"]},
    ]
    inputs, outputs = {"x": np.ones((3, 4), np.int8)}, ["peak", "x", "order"]
    description = describe_run(service, inputs, *steps, outputs=outputs)
    assert_described(description, service.run(inputs, *steps, outputs=outputs))
    assert [
        [(each.name, *spec_of(each)) for each in step.results] for step in description.steps
    ] == [
        [("keys", "int8", (3, 4)), ("order", "int64", (3, 4))],
        [("result", "float32", (3, 4))],
        [("peak", "float32", (4,))],
    ]


def test_plain_numbers_and_the_first_inputs_default_name(service):
    inputs = [{"array": {"values": [1, 2.5]}}]
    (output,) = describe_request(service, inputs=inputs, steps=[SORT]).outputs
    assert (spec_of(output), lineage_of(output)) == (("float64", (2,)), "input: input0~")


def test_lengths_that_depend_on_the_data_are_bounds(service, rng):
    inputs = inputs_of(rng)
    steps = [
        {"filter": {"condition": {"ref": "chosen"}}},
        convolve("full", mask=MASK),
        {"sort": {"top": 7}},
        reduce(),
        {"unique": {}, "input": "y"},
        {"partition": {"condition": {"ref": "chosen"}}, "input": "x"},
    ]
    firsts = [step.results[0] for step in describe_run(service, inputs, *steps).steps]
    assert [(each.shape, each.bounded) for each in firsts] == [
        ([120], True),
        ([122], True),
        ([7], True),
        ([], False),
        ([120], True),
        ([120], False),
    ]


def test_a_forced_algorithm(service, algorithm):
    inputs = {"x": np.ones((70, 90), np.float32), "mask": np.ones((3, 3), np.float32)}
    description = describe_run(service, inputs, convolve(algorithm=algorithm))
    assert description.steps[0].algorithm == algorithm


def test_the_algorithm_follows_a_masks_size_and_values(service, rng):
    x, line = random_array(rng, "float32", (300, 400)), rng.random(15, np.float32)
    masks = [rng.random((n, n), np.float32) for n in [3, 15, 101]] + [np.outer(line, line)]
    algorithms = set()
    for mask in masks:
        description = describe_run(service, {"x": x, "mask": mask}, convolve())
        assert_described(description, service.run({"x": x, "mask": mask}, convolve()))
        algorithms.add(description.steps[0].algorithm)
    assert len(algorithms) > 1


@pytest.mark.parametrize("name", ["increment", "convolve", "sort", "unique", "fused", "a chain"])
def test_the_memory_is_what_a_run_reserves(service, name):
    steps, _ = CASES[name]
    inputs = {"x": stand_in("float32", 30, 40, 500), "y": stand_in("int16", 30, 40, 500)}
    needed = describe_run(service, inputs, *steps).memory_bytes
    assert needed >= inputs["x"].nbytes
    with held_open(service, header(inputs, *steps)):
        service.await_usage(jobs_running=1, memory_reserved_bytes=needed)
    service.await_idle()


def test_the_work_is_what_the_limit_counts():
    inputs = {"x": np.ones(20_000, np.float32), "mask": np.ones(100, np.float32)}
    step = convolve(algorithm="direct")
    with Daemon(*CPU) as daemon:
        work = describe_run(daemon.service, inputs, step).work
    assert work == pytest.approx(20_000 * 100, rel=1)
    with Daemon(*CPU, "--max-work", repr(work + 1)) as daemon:
        service = daemon.service
        assert_described(describe_run(service, inputs, step), service.run(inputs, step))
    with Daemon(*CPU, "--max-work", repr(work - 1)) as daemon, refused_for("too-much-work"):
        daemon.service.run(inputs, step)


def test_nothing_runs_is_copied_or_is_stored(backend):
    x = np.arange(10_000)
    with Daemon("--backend", backend, "--device-memory", "64MiB", *METRICS) as daemon:
        service = daemon.service
        # Only a run would find that this index is outside the array.
        assert not describe_run(service, {"x": x}, gather([x.size])).refusal
        assert not describe_run(service, {"x": x}, SORT, options={"store": {}}).refusal
        with storage.Region(service, 2 * x.nbytes) as region:
            inputs = [{"array": region.place(x, x.nbytes)}]
            options = {"output_region": region.span(0, x.nbytes)}
            description = describe_request(service, inputs=inputs, steps=[SORT], options=options)
            assert spec_of(description.outputs[0]) == (x.dtype, x.shape)
            assert not region.bytes[: x.nbytes].any()
        service.await_usage(memory_reserved_bytes=0, stored_bytes=0)
        assert not service.call("ListArrays").arrays
        eventually(lambda: assert_equal(daemon.metric("calls_total", method="Describe"), 3))
        assert daemon.metric("copied_bytes_total") == 0


def test_it_does_not_wait_for_the_device():
    x = np.zeros(20 << 20, np.uint8)
    with Daemon(*CPU, "--device-memory", "64MiB", "--queue-length", "1") as daemon:
        service = daemon.service
        with stalled(service, x) as running:
            service.await_usage(jobs_running=1)
            with stalled(service, x) as waiting:
                service.await_usage(jobs_queued=1)
                assert not describe_run(service, {"x": x}, INCREMENT).refusal
                waiting.cancel()
            running.cancel()


def test_stored_inputs_and_devices(rng):
    x = random_array(rng, "int16", (30, 700))
    with Daemon(*CPU, "--devices", "0,0") as daemon:
        service = daemon.service
        handle = storage.put(service, x, device=1)
        request = {
            "inputs": [{"name": "x", "array": {"handle": handle}}],
            "steps": [reduce(axis=1)],
        }
        description = describe_request(service, **request)
        assert description.device == service.call("Run", **request).report.device
        (output,) = description.outputs
        assert (description.device.index, spec_of(output)) == (1, ("int64", (30,)))
        assert lineage_of(output) == "x: x0"
        # On another device it needs room for a copy.
        elsewhere = describe_request(service, **request, options={"device": 0})
        assert elsewhere.device.index == 0
        assert elsewhere.memory_bytes >= description.memory_bytes + x.nbytes
        storage.delete(service, handle)
        with refused_for("unknown-handle"):
            describe_request(service, **request)
        request["inputs"][0]["array"]["handle"] = storage.create(service, x)
        assert_fails_alike(service, request)


def test_it_needs_credentials_and_sees_only_the_callers_arrays(tmp_path):
    with Daemon(*CPU, *token_flags(tmp_path, "ada", "bo")) as daemon:
        ada, bo = callers(daemon, "ada", "bo")
        request = {"inputs": [{"array": {"handle": storage.put(ada, np.ones(3))}}], "steps": [SORT]}
        assert describe_request(ada, **request).outputs[0].shape == [3]
        with refused_for("unknown-handle"):
            describe_request(bo, **request)
        with refused("needs a token", code=grpc.StatusCode.UNAUTHENTICATED):
            describe_request(daemon.service, **request)


def failure_of(attempt):
    with pytest.raises(grpc.RpcError) as caught:
        attempt()
    error = caught.value
    return error.code(), error.details(), dict(error.trailing_metadata()).get("gpulane-reason")


def assert_fails_alike(service, request, method="RunStream"):
    assert failure_of(lambda: describe_request(service, **request)) == failure_of(
        lambda: list(service.stream([{"header": request}], method=method))
    )


@pytest.mark.parametrize(
    "fields",
    [
        {"steps": []},
        {"steps": [{}]},
        {"steps": [INCREMENT, {"sort": {"axis": 2}}]},
        {"steps": [transform("add", 256)]},
        {"steps": [transform("add", "nobody")]},
        {"steps": [convolve(mask=MASK, algorithm="quantum")]},
        {"steps": [INCREMENT] * 257},
        {"outputs": ["nothing"]},
        {"options": {"device": 99}},
        {"inputs": [{"array": {"dtype": "DTYPE_INT8", "shape": [3, -1]}}]},
        {"inputs": [{"array": {"dtype": "DTYPE_INT8", "shape": [1 << 40] * 2}}]},
        {"inputs": [{"array": {"dtype": "DTYPE_INT8", "shape": [3], "data": b"ab"}}]},
    ],
)
def test_a_wrong_request_fails_as_a_run_does(service, fields):
    request = header({"x": np.ones((3, 4), np.uint8)}, INCREMENT)["header"]
    assert_fails_alike(service, request | fields)


@pytest.fixture(scope="module")
def strict():
    flags = ["--device-memory", "16MiB", "--max-array-size", "12MiB", "--stored-memory", "1MiB"]
    with Daemon(*CPU, *flags, "--max-work", "1e10") as daemon:
        yield daemon.service


LONG_MASK = convolve(mask=pack(np.ones(40_000, np.float32)), algorithm="direct")


@pytest.mark.parametrize(
    ("reason", "length", "step", "options"),
    [
        ("array-too-large", 1 << 40, INCREMENT, {}),
        ("job-too-large", 3 << 20, SORT, {}),
        ("too-much-work", 1 << 19, LONG_MASK, {}),
        ("store-full", 1 << 19, INCREMENT, {"store": {}}),
    ],
)
def test_a_request_past_a_limit_is_described_with_its_refusal(
    strict, reason, length, step, options
):
    first = header({"x": stand_in("float32", length)}, step, options=options)
    description = describe_request(strict, **first["header"])
    assert spec_of(description.outputs[0]) == ("float32", (length,))
    assert description.memory_bytes >= 4 * length
    with refused_for(reason) as caught:
        list(strict.stream([first]))
    assert (description.refusal_reason, description.refusal) == (reason, caught.value.details())


def describe_flow(service, *arguments, **fields):
    """Takes the arguments of flow.header."""
    return describe_request(service, **flow.header(*arguments, **fields)["header"])


def test_a_flow(service, rng):
    flowing = {"x": random_array(rng, "int16", (500, 2)), "y": random_array(rng, "int8", (500, 1))}
    steps = [
        transform("multiply", "y"),
        convolve("full", mask={"ref": "mask"}, axes=[0], algorithm="fft") | {"outputs": ["smooth"]},
        scan.step(axis=0),
        {"sort": {}, "outputs": ["rows"]},
        reduce("max", axis=0),
        transform("abs", outputs=["peak"]),
    ]
    fields = {"fixed": {"mask": np.float32([1, 2, 1])}, "outputs": ["smooth", "rows", "peak"]}
    description = describe_flow(service, flowing, *steps, **fields)
    assert [(*spec_of(each), lineage_of(each)) for each in description.outputs] == [
        ("float32", (-1, 2), "x: x0 x1"),
        ("float32", (-1, 2), "x: x0 x1~"),
        ("float32", (2,), "x: x1~"),
    ]
    assert [step.results[0].shape for step in description.steps] == [[-1, 2]] * 4 + [[2]] * 2
    reply = flow.run(service, flowing, *steps, **fields)
    assert [each.dtype for each in reply.outputs.values()] == ["float32"] * 3
    assert [each.operation for each in description.steps] == [
        each.operation for each in reply.report.steps
    ]
    assert all(each.algorithm for each in description.steps)
    assert description.steps[1].algorithm == reply.report.steps[1].algorithm == "fft"
    assert (description.refusal, description.work > 0) == ("", True)


def test_a_flows_memory_is_that_of_a_block(strict):
    description = describe_flow(strict, {"x": np.ones((1, 100), np.float32)}, INCREMENT)
    assert 0 < description.memory_bytes < 4 << 20
    assert not description.refusal


def test_a_flow_past_a_limit_is_described_with_its_refusal(strict):
    flowing = {"x": np.ones((1, 10 << 20), np.uint8)}
    description = describe_flow(strict, flowing, INCREMENT)
    assert description.outputs[0].shape == [-1, 10 << 20]
    with refused_for("job-too-large") as caught:
        flow.run(strict, flowing, INCREMENT)
    assert (description.refusal_reason, description.refusal) == (
        "job-too-large",
        caught.value.details(),
    )


def test_a_flow_that_would_hold_too_much_has_no_block_to_describe(strict):
    first = flow.header(
        {"x": stand_in("float32", 1, 1 << 20)}, convolve(mask=pack(np.ones(999, "f4")), axes=[0])
    )
    with refused_for("job-too-large", "would hold") as caught:
        describe_request(strict, **first["header"])
    with refused_for("job-too-large", caught.value.details()):
        list(strict.stream([first], method="Flow"))


@pytest.mark.parametrize(
    "fields",
    [
        {"steps": [INCREMENT, {"sort": {"axis": 0}}]},
        {"steps": [reduce(), transform("subtract", "x")]},
        {"steps": [transform("add", np.ones(5))]},
        {"options": {"store": {}}},
    ],
)
def test_a_wrong_flow_fails_as_a_flow_does(service, fields):
    request = flow.header({"x": np.ones((3, 4))}, INCREMENT)["header"]
    assert_fails_alike(service, request | fields, "Flow")


def test_a_heavy_function_costs_more_than_its_pass(service):
    x = {"x": np.ones(1000)}
    light, one, two = (
        describe_run(service, x, *map(transform, names)).work
        for names in [["abs", "abs"], ["sin", "abs"], ["sin", "sin"]]
    )
    assert two - one == one - light > 1000
