"""Random work on the GPU, with the data on the device, beside CuPy and PyTorch."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

import cupy as cp
import numpy as np
import torch

import gpulane
from bench.draws.case import Case, Routine, Torch
from bench.draws.device import Device, Peer, scipy_peers
from bench.draws.options import Options
from bench.draws.rehearsal import ON_GPU, rehearse, release_cupy
from bench.draws.request import as_tuple
from bench.draws.summary import compare
from bench.draws.trial import SAMPLES, chosen_draws
from bench.timing import REPEATS, time_queued
from tests.harness.daemon import CPU, Daemon

MIB = 16, 256
TARGET, MEAN_TARGET = 0.95, 3
# A peer that takes so long is timed by one run.
SLOW_PEER_MILLISECONDS = 10


def to_torch(x: cp.ndarray) -> torch.Tensor:
    """As bytes, because the libraries cannot exchange every type."""
    elements = torch.as_tensor(x.ravel().view(np.uint8))
    return elements.view(getattr(torch, x.dtype.name)).view(x.shape)


def from_torch(x: torch.Tensor) -> cp.ndarray:
    elements = cp.asarray(x.flatten().view(torch.uint8))
    return elements.view(str(x.dtype).removeprefix("torch.")).reshape(tuple(x.shape))


def conformed(x: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """PyTorch's sums of unsigned integers are signed, with the same bits."""
    same_bits = (x.dtype, dtype) == (torch.int64, torch.uint64)
    return x.contiguous().view(dtype) if same_bits else x.to(dtype).contiguous()


def torch_peer(routine: Routine, arrays: Sequence[cp.ndarray], dtypes: Sequence[Any]) -> Peer:
    tensors, types = [*map(to_torch, arrays)], [getattr(torch, each.name) for each in dtypes]
    on = Torch(torch, types[0])

    def run() -> list[torch.Tensor]:
        return [*map(conformed, as_tuple(routine(on, *tensors)), types)]

    return Peer("PyTorch", run, from_torch)


def peers(case: Case, dtypes: Sequence[Any]) -> Iterator[Peer]:
    yield from scipy_peers("CuPy", ON_GPU, case, dtypes)
    if case.torch:
        # Or PyTorch might find no room beside what CuPy has cached.
        release()
        yield torch_peer(case.torch, case.arrays, dtypes)


def time_peer(peer: Peer) -> tuple[float, list[Any]]:
    once = time_queued(peer.run, samples=1, repeats=1)
    return once if once > SLOW_PEER_MILLISECONDS else time_queued(peer.run, SAMPLES), peer.run()


def release() -> None:
    release_cupy()
    torch.backends.cuda.cufft_plan_cache.clear()
    torch.cuda.empty_cache()


def run(options: Options) -> bool:
    """Tells whether all results were right and all targets met."""
    draws = chosen_draws(options, MIB)
    print(f"\n{torch.cuda.get_device_name()}; CuPy {cp.__version__}, PyTorch {torch.__version__}")
    device = Device(ON_GPU, peers, time_peer, REPEATS, cp.asnumpy, release)
    # The mean of a few draws that were picked says nothing of the target.
    mean_target = None if options.numbers or options.families else MEAN_TARGET
    with Daemon(*CPU) as daemon, gpulane.connect(daemon.address) as planner:
        start = time.perf_counter()
        rehearse(draws, daemon.address)
        print(f"CuPy compiled its kernels in {time.perf_counter() - start:.0f} s.")
        return compare(draws, device, planner, lambda x: x.target or TARGET, mean_target)
