"""float16 is widened as in 0.1 but travels in 16 bits, and bfloat16 stays what it is."""

import asyncio

import grpc
import numpy as np
import pytest
from ml_dtypes import bfloat16

import gpulane
from gpulane import aio
from tests.harness.daemon import CPU, Daemon
from tests.harness.data import assert_same, assert_same_bits
from tests.python.helpers import MIB, WAYS, proxied, run_python, without_revision

# Both types hold these exactly. They are too many to go in the request itself.
X = np.resize(np.arange(-125, 126, dtype=np.float32) / 4, 40_000)
HALF, BRAIN = X.astype(np.float16), X.astype(bfloat16)

STORE_WAYS = ["auto", "local", "exchange", "stream", "parallel", "shared"]


def bytes_in(gpu):
    return gpu.last_report.timing.bytes_in


@pytest.mark.parametrize("way", WAYS)
def test_float16_travels_in_16_bits_and_gives_float32(gpu, way):
    assert_same(gpu.copy(HALF, transport=way), X)
    assert (bytes_in(gpu), gpu.last_report.transport) == (HALF.nbytes, way)


@pytest.mark.parametrize("way", WAYS)
def test_bfloat16_travels_both_ways_as_it_is(gpu, way):
    assert_same_bits(gpu.copy(BRAIN, transport=way), BRAIN)
    assert bytes_in(gpu) == gpu.last_report.timing.bytes_out == BRAIN.nbytes


@pytest.mark.parametrize("half", [np.float16, bfloat16])
def test_an_array_that_passes_through_windows(gpu, half):
    x = np.resize(X, 10 * MIB).astype(half)
    assert_same(gpu.increment(x), x.astype(np.float32) + 1)
    assert bytes_in(gpu) == x.nbytes


@pytest.mark.parametrize("half", [np.float16, bfloat16])
def test_any_layout(gpu, half):
    x = X.astype(half).reshape(200, 200)
    for given in [x.T, x[::3, ::-2], x.astype(x.dtype.newbyteorder(">")), x[:0], x[3, 4]]:
        assert_same(gpu.increment(given), np.asarray(given.astype(np.float32) + 1))


def test_every_operand_is_widened(gpu):
    x = gpulane.chain(HALF)
    assert_same(gpu.run(x), X)
    assert_same(gpu.run(x.maximum(HALF[::-1])), np.maximum(X, X[::-1]))
    assert_same(gpu.run(x.minimum(np.float16(2))), np.minimum(X, 2))
    assert_same(gpu.run(np.float16(2)), np.array(2, np.float32))
    assert_same(gpu.concatenate([HALF, HALF[:3]]), np.concatenate([X, X[:3]]))
    assert_same(gpu.sort_pairs(np.arange(X.size), HALF)[1], X)
    assert_same(gpu.convolve(HALF, HALF[:3], "valid"), np.convolve(X, X[:3], "valid"))
    assert gpu.describe(x.sort()).outputs[0].dtype == np.float32


def test_bfloat16_is_kept_by_moves_and_computed_in_float32(gpu):
    assert_same(gpu.sort(BRAIN, descending=True, top=3), np.array([31.25] * 3, bfloat16))
    assert_same(gpu.reduce(BRAIN, "min"), np.array(-31.25, bfloat16))
    assert_same(gpu.transform(BRAIN, "maximum", bfloat16(2)), np.maximum(X, 2).astype(bfloat16))
    assert_same(gpu.transform(BRAIN, "multiply", 0.1), X * np.float32(0.1))
    assert_same(gpu.reduce(BRAIN, "sum"), np.array(X.sum()))
    assert_same(gpu.increment(X, bfloat16(2)), X + 2)
    assert gpu.describe(gpulane.chain(BRAIN).sort()).outputs[0].dtype == bfloat16


@pytest.mark.parametrize("half", ["float16", "bfloat16"])
def test_an_explicit_type_has_16_bits(gpu, rng, half):
    x = rng.standard_normal(X.size, np.float32)
    for cast in [gpu.cast, gpu.astype]:
        assert_same_bits(cast(x, half), x.astype(half))
    out = np.empty(x.shape, half)
    assert gpu.cast(x, half, out=out) is out
    assert_same_bits(out, x.astype(half))
    assert_same(gpu.full(3, 1.5, half), np.full(3, 1.5, half))
    assert_same(gpu.sequence(3, dtype=half), np.arange(3).astype(half))


@pytest.mark.parametrize("way", STORE_WAYS)
def test_put_widens_float16_on_the_device(gpu, way):
    with gpu.put(HALF, transport=way) as stored:
        assert bytes_in(gpu) == HALF.nbytes
        assert [each.handle for each in gpu.arrays()] == [stored.handle]
        assert_same(stored.get(), X)


@pytest.mark.parametrize("way", STORE_WAYS)
def test_a_stored_array_keeps_16_bits(gpu, way):
    half = gpu.put(gpulane.chain(HALF).cast(np.float16), transport=way)
    for stored, x in [(half, HALF), (gpu.put(BRAIN, transport=way), BRAIN)]:
        assert (stored.dtype, stored.nbytes) == (x.dtype, x.nbytes)
        assert_same(stored.get(transport=way), x)
        assert_same(gpu.flip(gpu.attach(stored.handle)), x[::-1])
        assert_same(gpu.run(stored + HALF, transport=way), X + X)


def test_shared_arrays(gpu):
    half, brain = (gpu.shared_zeros(X.size, each) for each in [np.float16, "bfloat16"])
    half[:] = HALF
    assert_same(gpu.sort(half), np.sort(X))
    assert_same(gpu.cast(half, bfloat16, out=brain), BRAIN)


def test_flows(gpu):
    def flowed(*blocks):
        return np.concatenate(list(gpu.flow(gpulane.Chain.copy, blocks)))

    assert_same(flowed(HALF[:7], HALF[7:]), X)
    assert_same(flowed(BRAIN[:7], BRAIN[7:]), BRAIN)
    assert bytes_in(gpu) == BRAIN.nbytes
    assert_same(flowed(X[:7], HALF[7:]), X)
    assert_same(flowed(HALF[:7], X[7:]), X)


def test_asyncio(daemon):
    async def main():
        async with aio.connect(daemon.address) as gpu, await gpu.put(BRAIN) as stored:
            return await gpu.flip(HALF), await stored.get()

    flipped, fetched = asyncio.run(main())
    assert_same(flipped, X[::-1])
    assert_same(fetched, BRAIN)


def test_the_host_widens_what_the_device_has_no_room_to():
    with Daemon(*CPU, "--device-memory", "64MiB") as small, gpulane.connect(small.address) as gpu:
        room = gpu.status().devices[0].usage.max_stored_bytes
        x = np.resize(HALF, room // 4 - 4096)
        # By this transport the 16 bits are stored too, beside the result.
        with gpu.put(x, transport="parallel") as stored:
            assert bytes_in(gpu) == stored.nbytes
            assert_same(stored.get(), x.astype(np.float32))


@pytest.mark.parametrize("way", ["auto", "unary", "stream", "parallel", "flow"])
def test_the_host_widens_for_an_old_daemon(old, way):
    assert_same(old.transform(HALF, "maximum", np.float16(2), transport=way), np.maximum(X, 2))
    assert bytes_in(old) >= X.nbytes


def test_an_old_daemon_stores_and_flows_float32(old):
    with old.put(HALF) as stored:
        assert (bytes_in(old), stored.dtype) == (X.nbytes, np.float32)
        assert_same(stored.get(), X)
    blocks = old.flow(lambda x, y: x + y, [HALF[:7], HALF[7:]], [X])
    assert_same(np.concatenate(list(blocks)), X + X)
    assert bytes_in(old) == 2 * X.nbytes


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("BFLOAT16", lambda gpu: gpu.sort(BRAIN)),
        ("BFLOAT16", lambda gpu: gpu.put(BRAIN)),
        ("BFLOAT16", lambda gpu: gpu.transform(HALF, "add", BRAIN)),
        ("FLOAT16", lambda gpu: gpu.cast(HALF, np.float16)),
        ("COMPLEX64", lambda gpu: gpu.put(np.complex64([1]))),
        ("COMPLEX128", lambda gpu: gpu.transform(HALF, "add", 1j)),
        ("COMPLEX128", lambda gpu: list(gpu.flow(abs, [[1j]]))),
    ],
)
def test_an_old_daemon_gets_no_new_type(old, name, call):
    with pytest.raises(gpulane.FailedPreconditionError, match=f"DTYPE_{name} needs") as caught:
        call(old)
    assert caught.value.reason == "daemon-too-old"


def test_the_host_widens_for_an_old_daemon_behind_a_new_one(daemon):
    refusals = ["unknown dtype"]

    def route(name, context):
        if name == "Run" and refusals:
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, refusals.pop())
        return daemon

    with proxied(route, without_revision("Run")) as gpu:
        assert_same(gpu.sort(HALF), np.sort(X))
        assert (refusals, bytes_in(gpu)) == ([], X.nbytes)


def test_ml_dtypes_is_imported_only_for_bfloat16(daemon):
    program = """
import sys, gpulane, gpulane.aio, gpulane.array as xp
from gpulane.array import *
gpu = gpulane.connect(sys.argv[1])
gpulane.set_default(gpu)
xp.__array_namespace_info__().dtypes()
print(xp.ones(2, dtype=xp.float16) + 1, "ml_dtypes" in sys.modules)
print(gpu.cast([1], "bfloat16").dtype, "ml_dtypes" in sys.modules)
"""
    assert run_python(program, daemon.address) == "[2. 2.] False\nbfloat16 True\n"


def test_bfloat16_says_what_is_missing(gpu, daemon):
    program = """
import sys
sys.modules["ml_dtypes"] = None
import gpulane, gpulane.array as xp
gpu = gpulane.connect(sys.argv[1])
for use in lambda: gpu.cast([1], "bfloat16"), lambda: gpu.attach(sys.argv[2]), lambda: xp.bfloat16:
    try:
        use()
    except (ImportError, AttributeError) as error:
        print(type(error).__name__, error)
"""
    with gpu.put(BRAIN) as stored:
        said = run_python(program, daemon.address, stored.handle).splitlines()
    advice = "bfloat16 needs the package ml_dtypes; run pip install ml_dtypes"
    assert said == [f"{kind}Error {advice}" for kind in ["Import", "Import", "Attribute"]]
