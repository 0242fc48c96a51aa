"""Reshape, slice, transpose, broadcast, pad, roll, repeat and concatenate."""

import itertools

import grpc
import numpy as np
import pytest

from tests.harness import flow, scan, storage
from tests.harness.calls import refused
from tests.harness.data import assert_same, assert_same_bits, pick, random_array
from tests.harness.description import describe_request, describe_run
from tests.harness.dtypes import EVERY_TYPE
from tests.harness.elementwise import operand, transform
from tests.harness.moves import padded, random_move, sliced
from tests.harness.service import DTYPES

FLAT = {"reshape": {"shape": [-1]}}
TURNED = {"transpose": {}}
X = np.arange(12, dtype=np.int16).reshape(3, 4)
LARGEST = 2**63 - 1


def random_shape(rng):
    return [pick(rng, [0, *[1, 2, 3, 5, 8] * 5]) for _ in range(rng.integers(0, 5))]


@pytest.mark.parametrize("dtype", EVERY_TYPE)
def test_sequences_of_moves(service, rng, dtype):
    for _ in range(60):
        x = expected = random_array(rng, dtype, random_shape(rng))
        steps = []
        for _ in range(pick(rng, [1, 1, 2, 3, 8])):
            step, moved = random_move(rng, expected)
            if moved.size < 50_000:
                steps, expected = [*steps, step], moved
        actual = service.run({"x": x}, *steps, FLAT, {"reshape": {"shape": expected.shape}})
        assert_same_bits(actual.result, expected, (x.shape, steps))
        if steps:
            assert_same_bits(service.run({"x": x}, *steps).result, expected, (x.shape, steps))


def test_moves_of_a_length_that_depends_on_the_data(service, rng):
    for _ in range(200):
        x = random_array(rng, "int32", 24)
        chosen = rng.random(24) < pick(rng, [0, 0.1, 0.5, 1])
        steps, expected = [{"filter": {"condition": operand(chosen)}}], x[chosen]
        for _ in range(rng.integers(1, 4)):
            step, expected = random_move(rng, expected)
            steps.append(step)
        assert_same(service.run({"x": x}, *steps).result, expected, (chosen.sum(), steps))


def test_every_slice_of_a_short_axis(service):
    x, ends = np.arange(4), [None, -LARGEST - 1, *range(-5, 6), LARGEST]
    for step in [None, 1, 2, 3, -1, -2, LARGEST, -LARGEST - 1]:
        spans = {f"{start}:{stop}": slice(start, stop, step) for start in ends for stop in ends}
        steps = [sliced(span) | {"input": "x", "outputs": [name]} for name, span in spans.items()]
        for name, actual in service.run({"x": x}, *steps, outputs=spans).outputs.items():
            assert actual.tolist() == list(range(4))[spans[name]], (name, step)


def test_the_bound_of_a_slice_is_the_most_that_any_length_gives(service):
    x, ends = np.arange(6), [None, *range(-7, 8)]
    few = {"filter": {"condition": operand(x > 2)}, "outputs": ["few"]}
    for step in [1, 2, -1, -2]:
        spans = [slice(start, stop, step) for start in ends for stop in ends[::2]]
        steps = [sliced(span) | {"input": "few"} for span in spans]
        for span, planned in zip(
            spans, describe_run(service, {"x": x}, few, *steps).steps[1:], strict=True
        ):
            assert planned.results[0].shape == [max(len(range(n)[span]) for n in range(7))], span


# A type of each size of element, and lengths either side of a tile's.
SIZES = ["uint8", "int16", "float32", "float64", "complex128"]
SIDES = [3, 31, 32, 33, 64, 65]


def check_moves(service, x, cases):
    """Each case is some steps on x with their result, by a name. All share a call."""
    steps = []
    for name, (moves, _) in cases.items():
        steps += [moves[0] | {"input": "x"}, *moves[1:]]
        steps[-1] = steps[-1] | {"outputs": [name]}
    for name, actual in service.run({"x": x}, *steps, outputs=cases).outputs.items():
        assert_same_bits(actual, cases[name][1], (name, x.dtype, x.shape))


def turned(*axes):
    return {"transpose": {"axes": axes}}


@pytest.mark.parametrize("dtype", SIZES)
@pytest.mark.parametrize("rows", [*SIDES, pytest.param(1000, marks=pytest.mark.large)])
def test_transposes_either_side_of_a_tile(service, rng, dtype, rows):
    for columns in [*SIDES, 1000 if rows < 1000 or dtype in SIZES[:3] else 260]:
        x = random_array(rng, dtype, (rows, columns))
        inner, odd = np.s_[1:, 1:], np.s_[::-1, 1::2]
        cases = {
            "whole": ([TURNED], x.T),
            "of a part": ([sliced(*inner), TURNED], x[inner].T),
            "of the last rows": ([sliced(np.s_[1:]), TURNED], x[1:].T),
            "with steps": ([TURNED, sliced(*odd)], x.T[odd]),
        }
        check_moves(service, x, cases)


@pytest.mark.parametrize("dtype", SIZES)
def test_every_order_of_three_and_four_axes(service, rng, dtype):
    shapes = [(3, 33, 65), (64, 3, 32), (31, 64, 3), (32, 32, 4), (1000, 2, 3), (2, 33, 3, 32)]
    for shape in shapes:
        x, orders = random_array(rng, dtype, shape), itertools.permutations(range(len(shape)))
        check_moves(service, x, {str(o): ([turned(*o)], x.transpose(o)) for o in orders})


@pytest.mark.parametrize("dtype", SIZES)
def test_slices_with_unaligned_starts(service, rng, dtype):
    for columns in [*SIDES, 1000]:
        x = random_array(rng, dtype, (7, columns))
        spans = [np.s_[start:] for start in [1, 2, 3, 4, 8, 15, 16, 17]]
        spans += [np.s_[:-1], np.s_[:16], np.s_[1:17], np.s_[16:48], np.s_[::-1], np.s_[1::2]]
        indices = [(rows, span) for rows in [np.s_[:], np.s_[1::2], 3] for span in spans]
        indices += [(np.s_[1:],), (np.s_[3:6],), (np.s_[::-1],), (..., 1)]
        check_moves(service, x, {str(index): ([sliced(*index)], x[index]) for index in indices})


@pytest.mark.parametrize("dtype", SIZES)
def test_rows_either_side_of_those_that_move_in_packets(service, rng, dtype):
    longest = 4096 // np.dtype(dtype).itemsize
    for columns in [longest - 1, longest, longest + 3]:
        x = random_array(rng, dtype, (3, columns))
        for _ in range(12):
            step, expected = random_move(rng, x)
            assert_same_bits(service.run({"x": x}, step).result, expected, (x.shape, step))


@pytest.mark.large
@pytest.mark.parametrize("columns", [1, 3, 15, 31, 32])
def test_many_short_rows(service, rng, columns):
    x = random_array(rng, "int16", (3, 50_001 // columns, columns))
    for _ in range(40):
        step, expected = random_move(rng, x)
        assert_same_bits(service.run({"x": x}, step).result, expected, (x.shape, step))


def test_eight_axes(service, rng):
    x, order = random_array(rng, "uint8", [2, 3] * 4), [7, 0, 5, 2, 3, 4, 1, 6]
    steps = [{"transpose": {"axes": order}}, {"repeat": {"count": 2, "axis": 3}}]
    assert_same(service.run({"x": x}, *steps).result, x.transpose(order).repeat(2, 3))


@pytest.mark.parametrize(("dtype", "constant"), [("float32", np.nan), ("int8", -7), ("bool", 1)])
def test_each_pad_has_its_own_constant(service, dtype, constant):
    x = X.astype(dtype)
    expected = np.pad(np.pad(x, (1, 2), constant_values=constant), 1)
    steps = padded((1, 2), constant=constant), padded((1, 1))
    assert_same(service.run({"x": x}, *steps).result, expected)


def test_neighbours_share_one_pass_unless_a_result_is_wanted(service):
    steps = [sliced(slice(1, None)) | {"outputs": ["part"]}, TURNED, FLAT | {"outputs": ["all"]}]
    reply = service.run({"x": X}, *steps, options={"timeline": True})
    assert_same(reply.result, X[1:].T.ravel())
    assert [step.algorithm for step in reply.report.steps] == ["fused"] * 3
    assert sum(span.activity == 2 for span in reply.report.timeline) == 1
    reply = service.run({"x": X}, *steps, outputs=["part", "all"])
    assert [step.algorithm for step in reply.report.steps] == ["strided", "fused", "fused"]
    assert_same(reply.outputs["part"], X[1:])


@pytest.mark.parametrize("length", [12, pytest.param(3_000_000, marks=pytest.mark.large)])
def test_a_view_keeps_the_memory_of_its_input_from_later_values(service, rng, length):
    x = random_array(rng, "int32", length)
    steps = [transform("add", 1), {"reshape": {"shape": [-1, 4]}, "outputs": ["view"]}]
    steps += [{"sort": {}}, {"reverse": {}}, {"sort": {}}, transform("subtract", "view")]
    view = (x + 1).reshape(-1, 4)
    for run in [service.run, service.run_stream]:
        reply = run({"x": x}, *steps[:-1], steps[-1] | {"outputs": ["y"]}, outputs=["y", "view"])
        assert reply.report.steps[1].algorithm == "view"
        assert_same(reply.outputs["view"], view)
        assert_same(reply.outputs["y"], np.sort(view)[::-1] - view)


def test_a_reshape_takes_no_memory_unless_it_is_stored(service, rng):
    x = random_array(rng, "float32", (1000, 1000))
    inputs = [{"array": {"handle": storage.put(service, x)}}]
    assert describe_request(service, inputs=inputs, steps=[FLAT]).memory_bytes == 0
    response = service.call("Run", inputs=inputs, steps=[FLAT], options={"store": {}})
    service.call("DeleteArray", handle=inputs[0]["array"]["handle"])
    handle = response.outputs[0].array.handle
    assert_same(storage.get(service, handle), x.ravel())
    service.call("DeleteArray", handle=handle)


@pytest.mark.large
def test_arrays_of_several_slots(service, rng):
    x = random_array(rng, "float32", (1501, 1003))
    steps = [TURNED, padded((2, 3), boundary="reflect"), sliced(slice(None, None, -1))]
    assert_same(service.run({"x": x}, *steps).result, np.pad(x.T, (2, 3), "symmetric")[::-1])
    joined = service.run({"x": x}, {"concatenate": {"operands": [{"ref": "x"}], "axis": 1}})
    assert_same(joined.result, np.hstack([x, x]))


def test_concatenate(service, rng):
    for _ in range(100):
        shape = random_shape(rng) or [3]
        axis, arrays = int(rng.integers(-len(shape), len(shape))), []
        for _ in range(pick(rng, [1, 2, 2, 3, 40])):
            shape[axis] = pick(rng, [0, 1, 2, 7])
            arrays.append(random_array(rng, pick(rng, DTYPES[:3] + DTYPES[-2:]), shape))
        step = {"operands": [operand(each) for each in arrays[1:]], "axis": axis}
        assert_same(service.apply(arrays[0], concatenate=step), np.concatenate(arrays, axis))


def test_plain_numbers_leave_joined_floats_as_they_are(service):
    step = {"operands": [{"values": [0.5, 2]}]}
    assert_same(service.apply(np.float32([1]), concatenate=step), np.float32([1, 0.5, 2]))


@pytest.mark.parametrize(
    ("step", "words"),
    [
        ({"reshape": {"shape": [5]}}, "int16[3, 4] cannot take the shape [5]"),
        ({"reshape": {"shape": [5, -1]}}, "cannot take the shape [5, -1]"),
        ({"reshape": {"shape": [0, -1]}}, "cannot take the shape [0, -1]"),
        ({"reshape": {"shape": [-1, -1]}}, "only one -1"),
        ({"reshape": {"shape": [-2, -6]}}, "negative length"),
        ({"reshape": {"shape": [2**62, 2**62, -1]}}, "too large"),
        ({"reshape": {"shape": [1] * 8 + [12]}}, "9 axes"),
        ({"reshape": {"shape": [1] * 1000}}, "shape has 1000 entries"),
        (sliced(0, 0, 0), "the slice is of 3 axes but the input is int16[3, 4]"),
        (sliced(..., ...), "only one ellipsis"),
        (sliced(slice(None, None, 0)), "cannot be 0"),
        (sliced(*[None] * 7), "9 axes"),
        ({"slice": {"items": [{"index": 0, "stop": 1}]}}, "not several"),
        ({"transpose": {"axes": [0]}}, "has to name each axis"),
        ({"transpose": {"axes": [1, -1]}}, "axis 1 twice"),
        ({"transpose": {"axes": [0, 2]}}, "allows -2 to 1"),
        ({"broadcast": {"shape": [4]}}, "cannot be broadcast to [4]"),
        ({"broadcast": {"shape": [3, 8]}}, "cannot be broadcast to [3, 8]"),
        ({"broadcast": {"shape": [2**60, 3, 4]}}, "too large"),
        (padded(), "widths has 0 entries"),
        (padded((0, -1)), "a width is -1"),
        (padded((LARGEST, LARGEST)), "must be from 0 to 2^48"),
        (padded((2**40, 0)), "too large"),
        (padded((1, 1), constant=0.5), "int16 cannot hold"),
        (padded((1, 1), constant=1, boundary="wrap"), "boundary zero alone"),
        ({"roll": {}}, "shifts has 0 entries"),
        ({"roll": {"shifts": [1, 2]}}, "shifts has 2 entries"),
        ({"roll": {"shifts": [1], "axes": [2]}}, "allows -2 to 1"),
        ({"repeat": {"count": -1}}, "must be 0 or more"),
        ({"repeat": {"count": LARGEST}}, "at most 2^48 bytes"),
        ({"concatenate": {"operands": [operand(X.T)]}}, "cannot be joined along axis 0"),
        ({"concatenate": {"operands": [operand(X[0])]}}, "cannot be joined along axis 0"),
        ({"concatenate": {"operands": [operand(X.astype("uint64"))]}}, "no type holds both"),
        ({"concatenate": {"operands": [{"ref": "x"}] * 256}}, "may have 255"),
    ],
)
def test_refusals(service, step, words):
    with refused("steps[1]: ", words):
        service.run({"x": X}, {"copy": {}}, step)


def test_what_only_the_true_length_shows_is_refused_in_its_step(service):
    few = {"filter": {"condition": operand(X > 8)}}
    with refused("steps[2]: int16[3] cannot take the shape [2, -1]"):
        service.run({"x": X}, few, TURNED, {"reshape": {"shape": [2, -1]}})
    with refused("steps[1]: index 3 is outside axis 0", code=grpc.StatusCode.OUT_OF_RANGE):
        service.run({"x": X}, few, sliced(3))
    with refused("steps[1]: axis 0 of int16[0] has nothing to extend"):
        service.run(
            {"x": X}, {"filter": {"condition": operand(X < 0)}}, padded((1, 0), boundary="wrap")
        )


ROW_BY_ROW = [
    (sliced(slice(None), slice(None, None, -2)), lambda x: x[:, ::-2]),
    (sliced(..., 1), lambda x: x[..., 1]),
    ({"reshape": {"shape": [-1, 12]}}, lambda x: x.reshape(-1, 12)),
    ({"transpose": {"axes": [0, 2, 1]}}, lambda x: x.swapaxes(1, 2)),
    (padded((1, 2), axes=[1]), lambda x: np.pad(x, [(0, 0), (1, 2), (0, 0)])),
    ({"roll": {"shifts": [1], "axes": [-1]}}, lambda x: np.roll(x, 1, -1)),
    ({"repeat": {"count": 2, "axis": 1}}, lambda x: x.repeat(2, 1)),
    ({"concatenate": {"operands": [{"ref": "x"}], "axis": 1}}, lambda x: np.hstack([x, x])),
    ({"reduce": {"op": "REDUCTION_MAX", "axes": [1, 2]}}, lambda x: x.max((1, 2))),
]


@pytest.mark.parametrize(("step", "numpys"), ROW_BY_ROW)
def test_moves_within_rows_flow(service, rng, step, numpys):
    x = random_array(rng, "int16", (100, 3, 4))
    for sizes in flow.chunkings(rng, x):
        assert_same(flow.run(service, {"x": x}, step, sizes=sizes).result, numpys(x), sizes)


ROWS = [np.s_[1:], np.s_[:7], np.s_[::2], np.s_[5:41:3], np.s_[2::17], np.s_[:1], np.s_[59:]]
ROWS += [np.s_[:0], np.s_[9:4], np.s_[60:], np.s_[3:1000:7], np.s_[LARGEST:], np.s_[4::LARGEST]]
ROWS += [np.s_[:-1], np.s_[-7::2], np.s_[2:-9:3], np.s_[-9:-2], np.s_[-70:], np.s_[:-70]]


@pytest.mark.parametrize("known", [False, True])
@pytest.mark.parametrize("rows", ROWS, ids=str)
def test_a_forward_slice_of_the_rows_flows(service, rng, rows, known):
    x = random_array(rng, "int16", (60, 3))
    for index in [(rows,), (rows, *pick(rng, [[np.s_[::-2]], [1], [None, ...]]))]:
        for sizes in flow.chunkings(rng, x):
            reply = flow.run(service, {"x": x}, sliced(*index), sizes=sizes, known=known)
            assert_same(reply.result, x[index], (index, sizes))


@pytest.mark.parametrize("known", [False, True])
def test_steps_go_on_from_sliced_rows_in_a_flow(service, rng, known):
    x = rng.integers(-99, 99, (90, 2))
    steps = [scan.step(axis=0), sliced(np.s_[3::2]), transform("negate")]
    steps += [
        sliced(np.s_[1:30:3]) | {"outputs": ["few"]},
        scan.step(axis=0) | {"outputs": ["run"]},
    ]
    steps += [{"reduce": {"op": "REDUCTION_MEAN", "axis": 0}, "input": "few", "outputs": ["mean"]}]
    steps += [{"reduce": {"op": "REDUCTION_ARGMAX"}, "input": "few", "outputs": ["place"]}]
    few = -x.cumsum(0)[3::2][1:30:3]
    expected = {"few": few, "run": few.cumsum(0), "mean": few.mean(0), "x": x}
    expected["place"] = np.asarray(few.argmax())
    for sizes in flow.chunkings(rng, x):
        reply = flow.run(service, {"x": x}, *steps, sizes=sizes, known=known, outputs=expected)
        for name, actual in reply.outputs.items():
            assert_same(actual, expected[name], (name, sizes))


@pytest.mark.large
def test_a_slice_of_the_rows_of_many_blocks(service, rng):
    x, rows = random_array(rng, "int32", 3_000_001), np.s_[700_001:2_900_000:7]
    reply = flow.run(service, {"x": x}, sliced(rows), sizes=[3_000_001, 999])
    assert_same(reply.result, x[rows])


@pytest.mark.parametrize(
    "step",
    [
        sliced(0),
        sliced(None),
        sliced(slice(None, None, -1)),
        FLAT,
        TURNED,
        padded((1, 1)),
        {"roll": {"shifts": [1]}},
        {"repeat": {"count": 2}},
        {"concatenate": {"operands": [{"ref": "x"}]}},
    ],
)
def test_moves_of_the_rows_do_not_flow(service, step):
    with refused("cannot flow"):
        flow.run(service, {"x": X}, step)


def test_the_rows_and_some_other_axes_are_not_reduced_together_in_a_flow(service):
    with refused("cannot flow", "reduce those first"):
        flow.run(service, {"x": X[..., None]}, {"reduce": {"op": "REDUCTION_SUM", "axes": [0, 1]}})


@pytest.mark.parametrize(
    ("first", "second", "words"),
    [
        (np.s_[:8:2], np.s_[:4], "sliced with different steps"),
        (np.s_[:8], np.s_[8:16], "have ended with 4 and 8 rows"),
    ],
)
def test_sliced_rows_that_do_not_pair_up_are_refused(service, first, second, words):
    steps = sliced(first) | {"outputs": ["first"]}, sliced(second) | {"input": "x"}
    with refused(words):
        flow.run(service, {"x": np.arange(12)}, *steps, transform("add", "first"), known=False)
