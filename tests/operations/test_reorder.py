"""Gather, filter, partition, unique and reverse."""

import grpc
import numpy as np
import pytest

from tests.harness.calls import refused
from tests.harness.data import assert_same, assert_same_bits, pick, random_array, sprinkle
from tests.harness.dtypes import COMPLEX, EVERY_TYPE, HALVES
from tests.harness.service import DTYPES, pack

# Either side of our tile and of CUB's, and past a piece of the CPU's.
LENGTHS = [0, 1, 2, 1023, 1025, 7001, 70_001]
TRANSPORTS = ["run", "run_stream"]


def random_shape(rng):
    return [pick(rng, [1, 2, 3, 7, 33]) for _ in range(rng.integers(1, 4))]


@pytest.mark.parametrize("dtype", EVERY_TYPE)
def test_gather(service, rng, dtype):
    for index_type in DTYPES[1:9]:
        x = random_array(rng, dtype, random_shape(rng))
        axis = pick(rng, [None, *range(-x.ndim, x.ndim)])
        length = min(x.size if axis is None else x.shape[axis], 127)
        shape = pick(rng, [(), (0,), (5,), (2, 3), (1100,)])
        indices = rng.integers(-length * index_type.startswith("int"), length, shape)
        how = {"indices": pack(np.asarray(indices, index_type)), "axis": axis}
        assert_same_bits(service.apply(x, gather=how), np.asarray(np.take(x, indices, axis)), how)


@pytest.mark.parametrize("transport", TRANSPORTS)
@pytest.mark.parametrize(
    "bad", [np.int32(5), np.int32(-6), np.int64(2**32), np.int64(-(2**63)), np.uint64(2**64 - 1)]
)
def test_an_index_outside_the_array(service, transport, bad):
    indices = np.zeros(3000, bad.dtype)
    indices[2077] = bad
    steps = {"increment": {}}, {"gather": {"indices": pack(indices), "axis": 0}}
    with refused("steps[1]: indices", "-5 to 4", code=grpc.StatusCode.OUT_OF_RANGE):
        getattr(service, transport)({"x": np.ones((5, 2))}, *steps)
    service.await_idle()


def test_nothing_can_be_gathered_from_nothing(service):
    with refused("the axis is empty", code=grpc.StatusCode.OUT_OF_RANGE):
        service.apply(np.ones(0), gather={"indices": {"values": [0]}})


@pytest.mark.parametrize("dtype", EVERY_TYPE)
def test_reverse(service, rng, dtype):
    for shape in [(), (0, 2), (1025,), *[random_shape(rng) for _ in range(5)]]:
        x = random_array(rng, dtype, shape)
        axis = pick(rng, [None, *range(-x.ndim, x.ndim)])
        assert_same_bits(service.apply(x, reverse={"axis": axis}), np.asarray(np.flip(x, axis)))


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32", "float64", *HALVES, *COMPLEX])
def test_filter_and_partition(service, rng, dtype):
    for shape in [*LENGTHS, (), (5, 7, 3)]:
        x = random_array(rng, dtype, shape)
        chosen = np.asarray(rng.random(shape) < pick(rng, [0, 0.01, 0.5, 0.5, 1]))
        # Any byte but 0 is true.
        flags = np.asarray(chosen * rng.integers(1, 256, shape), np.uint8).view(bool)
        inputs, condition = {"x": x, "chosen": flags}, {"condition": {"ref": "chosen"}}
        run = getattr(service, pick(rng, TRANSPORTS))

        outputs = run(inputs, {"filter": condition | {"indices": True}}).outputs
        assert_same_bits(outputs["result"], x[chosen])
        assert_same(outputs["indices"], np.flatnonzero(chosen))
        assert list(run(inputs, {"filter": condition}).outputs) == ["result"]

        outputs = run(inputs, {"partition": condition}).outputs
        assert_same_bits(outputs["result"], np.concatenate([x[chosen], x[~chosen]]))
        assert_same(outputs["count"], np.array(chosen.sum()))


@pytest.mark.parametrize("dtype", DTYPES)
def test_unique(service, rng, dtype):
    for shape in [*LENGTHS, (), (5, 7, 3)]:
        x = sprinkle(rng, random_array(rng, dtype, shape), random_array(rng, dtype, 9), 0.5)
        if x.dtype.kind == "f":
            x = sprinkle(rng, x, [np.nan, -np.nan, 0.0, -0.0, np.inf], 0.1)
        outputs = getattr(service, pick(rng, TRANSPORTS))(
            {"x": x}, {"unique": {"counts": True}}
        ).outputs
        values, counts = np.unique(x, return_counts=True)
        assert_same(outputs["values"], values)
        assert_same(outputs["counts"], counts)
    assert list(service.run({"x": x}, {"unique": {}}).outputs) == ["values"]


@pytest.mark.parametrize("dtype", ["int8", "uint16", *HALVES])
def test_unique_of_every_value_that_a_narrow_type_has(service, rng, dtype):
    size = np.dtype(dtype).itemsize
    x = rng.integers(0, 1 << 8 * size, 200_001, f"u{size}").view(dtype)
    reply = service.run({"x": x}, {"unique": {"counts": True}})
    with np.errstate(invalid="ignore"):
        values, counts = np.unique(x.astype(np.float32), return_counts=True)
    assert reply.algorithm == "counting"
    assert reply.outputs["values"].dtype == dtype
    assert_same(reply.outputs["values"].astype(np.float32), values)
    assert_same(reply.outputs["counts"], counts)


@pytest.mark.parametrize(("zeros", "kept"), [([-0.0], -0.0), ([0.0], 0.0), ([-0.0, 0.0], 0.0)])
def test_the_distinct_zero_of_halves_is_one_that_occurs(service, zeros, kept):
    x = np.array([1, *zeros, -1], np.float16)
    values, counts = service.run({"x": x}, {"unique": {"counts": True}}).outputs.values()
    assert_same_bits(values, np.array([-1, kept, 1], np.float16))
    assert counts.tolist() == [1, len(zeros), 1]


@pytest.mark.parametrize("dtype", ["int32", "float64"])
def test_unique_with_runs_that_end_at_a_tile_or_span_many(service, rng, dtype):
    counts = np.array([4096, 4095, 1, 1, 30_000, *[1] * 5000, 8192, 3, 20_000])
    x = rng.permutation(np.repeat(np.arange(counts.size, dtype=dtype), counts))
    values, found = service.run({"x": x}, {"unique": {"counts": True}}).outputs.values()
    assert_same(values, np.arange(counts.size, dtype=dtype))
    assert_same(found, counts)


@pytest.mark.large
@pytest.mark.parametrize("transport", TRANSPORTS)
def test_arrays_of_several_slots(service, rng, transport):
    x = rng.integers(0, 1 << 22, 3_000_001, np.int32)
    chosen, condition = x % 3 == 0, {"condition": {"ref": "chosen"}}
    reply = getattr(service, transport)(
        {"x": x, "chosen": chosen},
        {"input": "x", "filter": condition, "outputs": ["filtered"]},
        {"input": "x", "partition": condition, "outputs": ["parted"]},
        {"unique": {"counts": True}, "outputs": ["values", "counts"]},
        outputs=["filtered", "parted", "counts"],
    )
    assert_same(reply.outputs["filtered"], x[chosen])
    assert_same(reply.outputs["parted"], np.concatenate([x[chosen], x[~chosen]]))
    assert_same(reply.outputs["counts"], np.unique(x, return_counts=True)[1])


@pytest.mark.parametrize(
    ("step", "words"),
    [
        ({"gather": {}}, "gather.indices is required"),
        ({"gather": {"indices": {"values": [0.5]}}}, "must be integers"),
        ({"gather": {"indices": pack(np.ones(2, bool))}}, "use filter"),
        ({"gather": {"indices": {"values": [0]}, "axis": 2}}, "axis is 2"),
        ({"gather": {"indices": pack(np.zeros([1] * 8, int)), "axis": 0}}, "9 axes"),
        ({"filter": {}}, "filter.condition is required"),
        ({"filter": {"condition": {"ref": "x"}}}, "must be bool"),
        ({"filter": {"condition": pack(np.ones(6, bool))}}, "needs the shape of the input"),
        ({"partition": {}}, "partition.condition is required"),
        ({"partition": {"condition": pack(np.ones(2, bool))}}, "needs the shape of the input"),
        ({"reverse": {"axis": -3}}, "axis is -3"),
    ],
)
def test_refusals(service, step, words):
    with refused(words):
        service.apply(np.ones((2, 3)), **step)
