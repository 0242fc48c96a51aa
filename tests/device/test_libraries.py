"""Real tensors of PyTorch, CuPy and JAX, and the C++ client."""

import os
import re
import signal
import subprocess

import numpy as np
import pytest
import scipy.ndimage

import gpulane
from gpulane import ndimage
from tests.device.tensors import address_of
from tests.harness.data import assert_same
from tests.harness.manual import code_blocks

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


@pytest.fixture
def torch(backend):
    return pytest.importorskip("torch")


@pytest.fixture
def cupy(backend):
    return pytest.importorskip("cupy")


def nothing_crossed(gpu):
    report = gpu.last_report
    return (report.transport, report.timing.bytes_in, report.timing.bytes_out) == ("device", 0, 0)


def test_the_cpp_client(daemon, library):
    environment = library | {"GPULANE_SERVER": daemon.address}
    program = os.environ["GPULANE_FROM_CPP"]
    done = subprocess.run([program], env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "[  PASSED  ] 5 tests" in done.stdout


@pytest.mark.gpu_only
@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64", "bfloat16", "float32", "complex64"])
def test_pytorch_takes_results_with_no_copy(gpu, torch, dtype):
    base = torch.randint(0, 50, (301, 70, 5), device="cuda").to(getattr(torch, dtype))
    for x in (base, base[1:], base.permute(2, 0, 1), base[::3, 1:, 2], base[:1].expand(4, 70, 5)):
        result = gpu.flip(x, 0)
        assert nothing_crossed(gpu)
        tensor = torch.from_dlpack(result)
        assert tensor.data_ptr() == address_of(result)
        del result
        assert torch.equal(tensor, x.flip(0))
    out = torch.zeros_like(base).permute(1, 0, 2)
    assert gpu.transpose(base, (1, 0, 2), out=out) is out
    assert torch.equal(out, base.permute(1, 0, 2))


@pytest.mark.gpu_only
def test_work_on_the_callers_streams_is_waited_for(gpu, torch):
    x = torch.zeros(1 << 20, device="cuda")
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        for turn in range(1, 4):
            torch.cuda._sleep(100_000_000)
            x += 1
            result = torch.from_dlpack(gpu.increment(x))
            # This reads the result long after its memory has been dropped and asked for again.
            torch.cuda._sleep(100_000_000)
            total = result.sum()
            del result
            gpu.full(x.shape, -1, "float32", transport="device")
            assert total.item() == (turn + 1) * len(x)


@pytest.mark.gpu_only
def test_pytorch_fills_a_shared_buffer(gpu, torch):
    x, out = (torch.from_dlpack(gpu.device_zeros((64, 1000), "float32")) for _ in range(2))
    x.normal_()
    gpu.transform(x[32:], "abs", out=out[32:], timeline=True)
    assert {span.activity for span in gpu.last_report.timeline} == {"kernel"}
    assert torch.equal(out[32:], x[32:].abs())
    assert not out[:32].any()
    with pytest.raises(BufferError, match="detach"):
        gpu.sort(torch.ones(3, device="cuda", requires_grad=True))
    assert type(gpu.sort(torch.ones(3))) is np.ndarray


@pytest.mark.gpu_only
def test_a_tensor_outlives_a_daemon_that_dies(start, torch):
    with start(status=-signal.SIGKILL) as doomed, gpulane.connect(doomed.address) as client:
        tensor = torch.from_dlpack(client.increment(torch.zeros(1 << 24, device="cuda")))
        doomed.process.kill()
    assert (tensor + 1).sum().item() == 2 << 24


@pytest.mark.gpu_only
def test_cupy(gpu, cupy, rng):
    image = rng.random((300, 200), np.float32)
    x = cupy.asarray(image)[::-1, ::2]
    result = ndimage.median_filter(x, footprint=cupy.ones((3, 5), bool))
    assert nothing_crossed(gpu)
    for taken in (cupy.from_dlpack(result), cupy.asarray(result)):
        assert taken.data.ptr == address_of(result)
        assert_same(taken.get(), scipy.ndimage.median_filter(image[::-1, ::2], (3, 5)))
    assert gpu.sort(x, out=x) is x
    assert_same(x.get(), np.sort(image[::-1, ::2]))


@pytest.mark.gpu_only
def test_jax(gpu, rng):
    jax = pytest.importorskip("jax")
    values = rng.random(100_000, np.float32)
    x = jax.numpy.asarray(values) * 2
    assert type(gpu.sort(x)) is np.ndarray
    result = gpu.sort(x + 1, transport="device")
    assert nothing_crossed(gpu)
    taken = jax.dlpack.from_dlpack(result)
    assert taken.unsafe_buffer_pointer() == address_of(result)
    assert_same(np.asarray(taken), np.sort(values * 2 + 1))
    with pytest.raises(gpulane.InvalidArgumentError, match="writable"):
        gpu.sort(values, out=x)


@pytest.mark.gpu_only
def test_the_manual(gpu, torch, monkeypatch, capsys):
    monkeypatch.setenv("GPULANE_SERVER", gpu.address)
    names = {}
    for _, code in code_blocks("docs/tensors.md"):
        exec(code, names)
        assert capsys.readouterr().out.splitlines() == re.findall(r"  # (.*)", code)
    assert torch.equal(names["image"], names["smooth"].T.sort().values)
    names["gpu"].close()
