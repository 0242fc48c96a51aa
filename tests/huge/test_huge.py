"""Arrays past 2^31 and 2^32 elements. They need a GPU with 80 GB and a host with 48."""

import itertools

import numpy as np
import pytest

from tests.harness.convolve_step import step
from tests.harness.daemon import Daemon
from tests.harness.data import CASES
from tests.harness.elementwise import transform
from tests.harness.service import chunks, collect, header, pack

CHUNK = 2 << 20


@pytest.fixture(scope="module")
def gpu():
    with Daemon("--backend", "cuda") as daemon:
        yield daemon.service


def filled(case):
    x = np.full(case["shape"], case["input"]["fill"], case["dtype"])
    for position, value in case["input"].get("set", []):
        x[position] = value
    return x


def reduction(op):
    return {"input": "x", "reduce": {"op": f"REDUCTION_{op.upper()}"}, "outputs": [op]}


def test_5_gib_is_reduced_through_runstream(gpu):
    block = np.random.default_rng(5).standard_normal(CHUNK // 4, np.float32)
    last = block.copy()
    last[-3] = 100
    blocks = (5 << 30) // CHUNK
    shape = np.broadcast_to(block[0], blocks * block.size)
    start = header({"x": shape}, reduction("sum"), reduction("argmax"), outputs=["sum", "argmax"])
    body = itertools.repeat(next(chunks("x", block)), blocks - 1)
    reply = collect(gpu.stream(itertools.chain([start], body, chunks("x", last))))

    total = (blocks - 1) * block.sum(dtype=np.float64) + last.sum(dtype=np.float64)
    assert reply.outputs["sum"] == pytest.approx(total, rel=1e-7)
    assert reply.outputs["argmax"] == shape.size - 3
    assert reply.report.timing.bytes_in == 5 << 30


def test_sum_and_increment_past_2_to_the_32(gpu):
    case = CASES["sum-over-4g"]
    last = {"increment": {}, "input": "x"}, {"reduce": {"op": "REDUCTION_MIN"}, "outputs": ["min"]}
    reply = gpu.run_stream({"x": filled(case)}, reduction("sum"), *last, outputs=["sum", "min"])
    assert reply.outputs["sum"].dtype == case["expected_dtype"]
    assert reply.outputs["sum"] == case["expected"]
    assert reply.outputs["min"] == 2


def test_sort_past_2_to_the_31(gpu):
    case = CASES["sort-over-2g"]
    result = gpu.run_stream({"x": filled(case)}, {"sort": {}}).result
    for position, value in case["expected"]["at"]:
        assert result[position] == value
    assert np.count_nonzero(result == 1) == result.size - 2


COUNT = 2**32 + 1007
PLACES = np.array([0, 1, 2**31 - 1, 2**31, 2**32 - 1, 2**32, COUNT - 1])


def counting(dtype, step=1):
    """Made on the device, and wrapping as the type does."""
    how = {"sequence": {"step": step}, "shape": [COUNT], "dtype": f"DTYPE_{dtype.upper()}"}
    return {"generate": how, "outputs": ["x"]}


def sampled(places):
    return {"gather": {"indices": pack(places)}, "outputs": ["sample"]}


def test_sort_past_2_to_the_32(gpu):
    # Every uint32 once, and 1,007 of them twice, in a scrambled order.
    step = 2654435761
    twice = np.sort(np.arange(COUNT - 2**32) * step % 2**32)
    places = np.concatenate([PLACES, np.random.default_rng(1).integers(0, COUNT, 5000)])
    expected = places - np.searchsorted(twice + np.arange(twice.size), places)
    assert (
        gpu.run({}, counting("uint32", step), {"sort": {}}, sampled(places)).result.tolist()
        == expected.tolist()
    )


def test_scan_past_2_to_the_32(gpu):
    places = np.concatenate([PLACES, np.random.default_rng(2).integers(0, COUNT, 5000)])
    rounds, rest = np.divmod(places + 1, 256)
    expected = rounds * (255 * 128) + rest * (rest - 1) // 2
    assert (
        gpu.run({}, counting("uint8"), {"scan": {}}, sampled(places)).result.tolist()
        == expected.tolist()
    )


def test_reordering_past_2_to_the_32(gpu):
    zero = transform("equal", 0, input="x", outputs=["zero"])
    found = {
        "input": "x",
        "filter": {"condition": {"ref": "zero"}, "indices": True},
        "outputs": ["zeros", "places"],
    }
    outputs = gpu.run({}, counting("uint16"), zero, found).outputs
    assert outputs["places"].tolist() == list(range(0, COUNT, 65536))

    parted = {"input": "x", "partition": {"condition": {"ref": "zero"}}}
    ends = gpu.run({}, counting("uint16"), zero, parted, sampled(np.array([65536, 65537, -1])))
    assert ends.result.tolist() == [0, 1, 1006]

    turned = gpu.run({}, counting("uint8"), {"reverse": {}}, sampled(PLACES)).result
    assert turned.tolist() == ((COUNT - 1 - PLACES) % 256).tolist()

    counts = gpu.run({}, counting("uint8"), {"unique": {"counts": True}}).outputs["counts"]
    assert counts.tolist() == [len(range(value, COUNT, 256)) for value in range(256)]

    top = {"sort": {"top": 2, "indices": True, "omit_sorted": True}}
    assert gpu.run({}, counting("uint32"), top).result.tolist() == [0, 2**32]


@pytest.mark.parametrize("name", ["auto", "fft"])
@pytest.mark.parametrize(("shape", "taps"), [((2**31 + 1001,), (3,)), ((46_400, 46_401), (3, 3))])
def test_convolution_past_2_to_the_31(gpu, shape, taps, name):
    x = np.zeros(shape, np.uint8)
    x[(-5,) * x.ndim] = 200
    mask = np.arange(1, 1 + np.prod(taps), dtype=np.float32).reshape(taps)
    reply = gpu.run_stream(
        {"x": x},
        step(mask=pack(mask), algorithm=name) | {"outputs": ["y"]},
        *[reduction(op) | {"input": "y"} for op in ["sum", "argmax"]],
        outputs=["sum", "argmax"],
    )
    assert reply.algorithm == {"auto": "register"}.get(name, name)
    assert reply.outputs["sum"] == pytest.approx(200 * mask.sum(), rel=1e-5 * (name == "fft"))
    assert np.unravel_index(reply.outputs["argmax"], shape) == tuple(n - 4 for n in shape)
