"""A program written for the Python package of 0.1."""

import dataclasses
import operator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gpulane
from tests.compat.v0_1 import reference as ref
from tests.compat.v0_1.contract import check_fields, values_of
from tests.compat.v0_1.programs import TIMEOUT, wait_for
from tests.compat.v0_1.reference import HOLES, LONG, ROW, A, B, X, check, convolved, order


@pytest.fixture(scope="module")
def gpu(server):
    with gpulane.connect(server.address) as client:
        yield client


def handles(gpu):
    return [each.handle for each in gpu.arrays()]


def call(*args, **kwargs):
    return args, kwargs


INT16, HALF = X.astype("int16"), X.astype("float16")
TAPS, MASKS = np.float32([1, 2, 4]), A[:3, :5]
TOP = order(X, 0, descending=True)[:2]

# The method, its arguments with the input first, and its result.
CALLS = [
    ("increment", call(INT16), INT16 + 1),
    ("increment", call(X, by=-0.5), X - 0.5),
    ("increment", call([1], 2**62), np.int64([2**62 + 1])),
    ("convolve", call([3, 1, 2], [1, 2, 1]), np.int64([7, 7, 5])),
    ("convolve", call(X, [0.5, 2]), convolved(X, [0.5, 2]).astype("float64")),
    ("convolve", call(X, MASKS), convolved(X, MASKS)),
    ("convolve", call(X, TAPS, axes=0, correlate=True), convolved(X, TAPS[::-1], axes=[0])),
    ("convolve", call(X, MASKS, axes=(1, 0), algorithm="auto"), convolved(X, MASKS.T)),
    ("convolve", call(X, TAPS, second_mask=B[0]), convolved(X, np.outer(TAPS, B[0]))),
    (
        "convolve",
        call(X, MASKS, channel_axis=0),
        np.stack([convolved(row, mask) for row, mask in zip(X, MASKS.T, strict=True)]),
    ),
    *[("convolve", call(X, MASKS, mode), convolved(X, MASKS, mode)) for mode in values_of("Mode")],
    *[("convolve", call(X, MASKS, boundary=b), convolved(X, MASKS, boundary=b)) for b in ref.PADS],
    ("sort", call(HOLES), np.sort(HOLES)),
    ("sort", call(HOLES, 0, descending=True, top=2), -np.sort(-HOLES, 0)[:2]),
    ("argsort", call(X), order(X)),
    ("argsort", call(X, 0, descending=True, top=2), TOP),
    ("sort_pairs", call(ROW, np.arange(20)), (np.sort(ROW), order(ROW))),
    (
        "sort_pairs",
        call(X, A, 0, descending=True, top=2),
        (np.take_along_axis(X, TOP, 0), np.take_along_axis(A, TOP, 0)),
    ),
    *[("reduce", call(X, op, 1), getattr(np, op)(X, 1)) for op in ref.REDUCTIONS],
    *[("reduce", call(INT16[1], op), getattr(np, op)(INT16[1])) for op in ref.REDUCTIONS],
    ("reduce", call(np.uint8([200, 100]), "sum"), np.uint64(300)),
    (
        "reduce",
        call(HOLES, "std", keepdims=True, skip_nan=True, ddof=1),
        np.nanstd(HOLES, keepdims=True, ddof=1),
    ),
    ("dot", call(X, A), (X * A).sum()),
    ("dot", call(HOLES, A, 0, keepdims=True, skip_nan=True), np.nansum(HOLES * A, 0)[None]),
    ("scan", call(INT16), INT16.cumsum()),
    ("scan", call(X, axis=0, exclusive=True), X.cumsum(0) - X),
    *[("scan", call(X, op, 1), ufunc.accumulate(X, 1)) for op, ufunc in ref.SCANS.items()],
    *[
        ("transform", call(X, name, *operands), expected)
        for name in ref.FUNCTIONS
        for operands, expected in [ref.transformed(name)]
    ],
    ("transform", call(X, "add", A[0]), X + A[0]),
    ("cast", call([0.5, 1.5, -7, 300, np.nan], np.uint8), np.uint8([0, 2, 0, 255, 0])),
    *[("cast", call(abs(X), dtype), abs(X).astype(dtype)) for dtype in values_of("Dtype")],
    ("take", call(X, [9, -1]), X.take([9, -1])),
    ("take", call(X, [[3, 0]], 1), X[:, [[3, 0]]]),
    ("filter", call(X, A > 0), X[A > 0]),
    ("argfilter", call(X, A > 0), np.flatnonzero(A > 0)),
    ("partition", call(X, A > 0), ref.partitioned(X, A > 0)),
    ("unique", call(HOLES), np.unique(HOLES)),
    ("unique_counts", call(X), np.unique(X, return_counts=True)),
    ("flip", call(X), np.flip(X)),
    ("flip", call(X, 1), np.flip(X, 1)),
    *[("copy", call(x), x) for x in map(ref.extremes, values_of("Dtype"))],
    *[("copy", call(x), x) for x in (X.T, X[::2, ::-3], X[:0], X[0, 0])],
    ("copy", call(X.astype(">f4")), X),
    # float16 is widened, whatever the step.
    ("copy", call(HALF), X),
    ("sort", call(HALF), np.sort(X)),
    ("sort_pairs", call(X, HALF), (np.sort(X), np.sort(X))),
    ("take", call(HALF, [1]), X.take([1])),
    ("reduce", call(HALF, "max"), X.max()),
    ("increment", call(HALF), X + 1),
    ("convolve", call(HALF, TAPS.astype("float16")), convolved(X, TAPS)),
]


@pytest.mark.parametrize(("method", "arguments", "expected"), CALLS, ids=[c[0] for c in CALLS])
def test_operations_on_the_client_and_on_chains(gpu, method, arguments, expected):
    (x, *args), kwargs = arguments
    check(getattr(gpu, method)(x, *args, **kwargs), expected)
    chains = getattr(gpulane.chain(x), method)(*args, **kwargs)
    chains = chains if isinstance(expected, tuple) else [chains]
    assert all(isinstance(each, gpulane.Chain) for each in chains)
    check(gpu.run(*chains), expected)


@pytest.mark.parametrize(
    ("function", "arguments", "expected"),
    [
        ("full", call((2, 3), 7), np.full((2, 3), 7)),
        ("full", call(3, 1.0), np.ones(3)),
        ("full", call((), 2, "uint8"), np.uint8(2)),
        ("full", call(gpulane.chain(X), np.float32(2)), np.full_like(X, 2)),
        ("sequence", call(4), np.arange(4)),
        ("sequence", call((2, 2), 1, 0.5, np.float32), np.float32([[1, 1.5], [2, 2.5]])),
    ],
)
def test_generators(gpu, function, arguments, expected):
    args, kwargs = arguments
    check(getattr(gpu, function)(*args, **kwargs), expected)
    check(gpu.run(getattr(gpulane, function)(*args, **kwargs)), expected)


@pytest.mark.parametrize(
    ("dtype", "function", "operand", "expected"),
    [
        ("float32", "multiply", 0.5, "float32"),
        ("float32", "multiply", np.float64(0.5), "float64"),
        ("float32", "multiply", [0.5], "float64"),
        ("float16", "multiply", 0.5, "float32"),
        ("float16", "maximum", np.float16(2), "float32"),
        ("int8", "add", 1, "int8"),
        ("int8", "add", np.uint8(1), "int16"),
        ("bool", "add", 1, "int64"),
        ("bool", "multiply", np.True_, "bool"),
        ("int16", "multiply", 0.5, "float32"),
        ("int32", "multiply", 0.5, "float64"),
        ("int32", "add", np.float32(1), "float64"),
        ("int16", "divide", 2, "float32"),
        ("int32", "divide", 2, "float64"),
        ("uint8", "sqrt", None, "float32"),
        ("uint8", "exp", None, "float32"),
        ("int64", "log", None, "float64"),
    ],
)
def test_result_types(gpu, dtype, function, operand, expected):
    x, operands = np.array([1, 2, 3], dtype), [] if operand is None else [operand]
    result = ref.FUNCTIONS[function][0](x.astype(float), *operands)
    check(gpu.transform(x, function, *operands), result.astype(expected))


@pytest.mark.parametrize(
    "name", ["add", "sub", "mul", "truediv", "lt", "le", "gt", "ge", "eq", "ne"]
)
def test_operators(gpu, name):
    apply, x, y = getattr(operator, name), abs(X) + 1, abs(A) + 1
    a, b = gpulane.chain(x), gpulane.chain(y)
    results = gpu.run(apply(a, b), apply(a, 2), apply(2, a), apply(y, a))
    check(results, (apply(x, y), apply(x, 2), apply(2, x), apply(y, x)))


def test_chains_that_branch_and_join(gpu):
    x = gpulane.chain(X)
    size, z = abs(x) + 1, (x - x.mean()) / x.std()
    pairs = [
        (-x, -X),
        (size.sqrt(), np.sqrt(abs(X) + 1)),
        (size.log(), np.log(abs(X) + 1)),
        (x.exp(), np.exp(X)),
        (x.clip(-1, 2), X.clip(-1, 2)),
        (x.clip(min=0), X.clip(0, None)),
        (x.clip(max=0), X.clip(None, 0)),
        (x.sum(), X.sum()),
        (x.min(0), X.min(0)),
        (x.max(1, keepdims=True), X.max(1, keepdims=True)),
        (x.std(0, ddof=1), X.std(0, ddof=1)),
        (gpulane.where(x > 0, x, 0), np.where(X > 0, X, 0)),
        ((x > 0) * (x < 3) + (x == -1), (X > 0) & (X < 3) | (X == -1)),
        (x.filter(abs(z) > 1).sort().scan(), np.sort(X[abs(X - X.mean()) > X.std()]).cumsum()),
        (x, X),
        (gpulane.chain(HALF), X),
    ]
    chains, expected = zip(*pairs, strict=True)
    check(gpu.run(*chains), expected)


def test_a_chain_reads_its_array_each_time(gpu):
    x = ROW.copy()
    total = gpulane.chain(x).sum()
    check(gpu.run(total), ROW.sum())
    x += 1
    check(gpu.run(total), x.sum())


@pytest.mark.parametrize("transport", ["auto", *ref.TRANSPORTS])
def test_transports(gpu, transport):
    for x in ROW, LONG, LONG.astype("float16"):
        result = gpu.convolve(x, TAPS, transport=transport, timeout=TIMEOUT)
        check(result, convolved(x.astype("float32"), TAPS))
        assert result.flags.writeable
        assert result.flags.c_contiguous
        assert transport in ("auto", gpu.last_report.transport)
    out = np.empty_like(LONG)
    assert gpu.increment(LONG, out=out, transport=transport, device=1) is out
    check(out, LONG + 1)
    assert gpu.last_report.device.index == 1
    x = gpulane.chain(LONG)
    check(gpu.run(x.scan(), x.max(), transport=transport), (LONG.cumsum(), LONG.max()))


def test_an_array_past_the_size_of_a_default_message(gpu):
    x = np.arange(5_000_000, dtype="int32")
    check(gpu.flip(x), x[::-1])


def test_forced_algorithms(gpu):
    for name in ref.ALGORITHMS[gpu.status().devices[0].device.kind]:
        result = gpu.convolve(ref.IMAGE, ref.SEPARABLE, algorithm=name)
        check(result, convolved(ref.IMAGE, ref.SEPARABLE))
        assert [step.algorithm for step in gpu.last_report.steps] == [name]


@pytest.mark.parametrize("transport", ["auto", *ref.STORE_TRANSPORTS])
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_put_and_get(gpu, dtype, transport):
    with gpu.put(LONG.astype(dtype), transport=transport, device=1, expiry=300) as stored:
        assert transport in ("auto", gpu.last_report.transport)
        assert isinstance(stored, gpulane.StoredArray)
        assert isinstance(stored.dtype, np.dtype)
        assert (stored.dtype, stored.shape) == (LONG.dtype, LONG.shape)
        assert (stored.nbytes, stored.device) == (LONG.nbytes, 1)
        check(stored.get(transport=transport, timeout=TIMEOUT), LONG)
        assert transport in ("auto", gpu.last_report.transport)
        out = np.empty_like(LONG)
        assert stored.get(out=out) is out
        check((out, np.asarray(stored), gpu.copy(stored)), (LONG, LONG, LONG))
        check(gpu.attach(stored.handle).get(), LONG)
        assert stored.handle in handles(gpu)
    assert stored.handle not in handles(gpu)


def test_stored_arrays_as_inputs_and_results(gpu):
    x, mask = gpu.put(X), gpu.put(TAPS)
    smooth = gpu.put(x.convolve(mask))
    both = gpu.put(smooth + A, gpulane.chain(HALF).sort())
    assert isinstance(both, tuple)
    check(gpu.reduce(smooth, "max"), convolved(X, TAPS).max())
    check(tuple(each.get() for each in both), (convolved(X, TAPS) + A, np.sort(X)))
    mask.delete()
    assert mask.handle not in handles(gpu)
    dropped = smooth.handle
    del smooth, both
    wait_for(lambda: dropped not in handles(gpu))


def test_only_a_detached_array_outlives_its_client(gpu, server):
    other = gpulane.connect(server.address)
    owned, handle = other.put(A), other.put(X).detach()
    result = other.sort(LONG)
    other.close()
    check(result, np.sort(LONG))
    assert owned.handle not in handles(gpu)
    attached = gpu.attach(f"@{handle}", timeout=TIMEOUT)
    check(attached.get(), X)
    attached.delete(timeout=TIMEOUT)
    assert handle not in handles(gpu)


@pytest.mark.parametrize("transport", ["auto", "shared"])
def test_shared_arrays(gpu, transport):
    check(gpu.shared_zeros((2, 3)), np.zeros((2, 3)))
    keys, out = gpu.shared_zeros(LONG.shape, LONG.dtype), gpu.shared_zeros(LONG.size, "float32")
    keys[:] = LONG
    assert gpu.sort(keys, out=out, transport=transport) is out
    assert transport in ("auto", gpu.last_report.transport)
    check(out, np.sort(LONG))
    check(gpu.increment(keys[1000:], transport=transport), LONG[1000:] + 1)


def test_a_flow(gpu):
    blocks = iter(np.array_split(LONG, 7))
    rows = gpu.flow(lambda x: x.convolve(TAPS), blocks, device=1, timeout=TIMEOUT, timeline=True)
    check(np.concatenate(list(rows)), convolved(LONG, TAPS))
    report = gpu.last_report
    assert (report.transport, report.device.index) == ("flow", 1)
    assert report.timeline
    check(np.concatenate(list(gpu.flow(lambda x: x.copy(), [HALF, HALF]))), np.vstack([X, X]))


def test_a_flow_of_several_sources_and_results(gpu):
    parts = list(gpu.flow(lambda x, a: (x + a, x.dot(a)), [X[:2], X[2:]], [A]))
    check(np.concatenate([rows for position, rows in parts if position == 0]), X + A)
    check(tuple(rows for position, rows in parts if position == 1), ((X * A).sum(),))


def test_an_endless_flow_can_be_closed(gpu):
    rows = gpu.flow(lambda x: x.scan(), iter(lambda: [2], None))
    assert next(rows)[0] == 2
    rows.close()
    check(gpu.increment([1]), np.int64([2]))


def test_reports(gpu):
    gpu.sort(LONG, timeline=True, transport="unary")
    report, status, reports = gpu.last_report, gpu.status(), gpulane.reports
    check_fields(report, "Report")
    check_fields(status, "ListDevicesResponse")
    first = status.devices[0]
    for value, kind in [
        (report, reports.Report),
        (report.device, reports.Device),
        (report.timing, reports.Timing),
        (report.steps[0], reports.StepReport),
        (report.timeline[0], reports.Span),
        (status, reports.DaemonStatus),
        (status.limits, reports.Limits),
        (first, reports.DeviceStatus),
        (first.details, reports.DeviceDetails),
        (first.usage, reports.DeviceUsage),
    ]:
        assert isinstance(value, kind)
    assert report.daemon_id == status.daemon_id
    assert [step.operation for step in report.steps] == ["sort"]
    assert {span.activity for span in report.timeline} >= set(values_of("Activity"))
    assert dataclasses.asdict(report)["timing"]["bytes_in"] == LONG.nbytes


def test_each_thread_has_its_own_last_report(gpu):
    gpu.sort(X, transport="stream")
    with ThreadPoolExecutor(2) as pool:
        results = tuple(pool.map(lambda by: gpu.increment(X, by, transport="unary"), range(4)))
    check(results, tuple(X + by for by in range(4)))
    assert gpu.last_report.transport == "stream"


def test_connect_takes_its_address_from_the_environment(server, monkeypatch):
    monkeypatch.setenv("GPULANE_SERVER", server.address)
    with gpulane.connect(timeout=TIMEOUT, retry_for=0, prefer="127.0.0.1", tls=False) as gpu:
        assert isinstance(gpu, gpulane.Client)
        assert gpu.address == server.address
        assert gpu.healthy() is True
