"""Another process on the GPU. This takes all of its memory, so nothing else may run meanwhile."""

import ctypes

import numpy as np

from tests.harness.calls import unavailable
from tests.harness.daemon import Daemon

COUNT = 2**30


def test_a_call_fails_cleanly_while_another_process_has_the_memory():
    ones = {"generate": {"fill": 1, "dtype": "DTYPE_INT32", "shape": [COUNT]}}
    steps = [ones, {"reduce": {"op": "REDUCTION_SUM"}}]
    with Daemon("--backend", "cuda") as daemon:
        driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
        assert driver.cuInit(0) == 0
        assert driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
        assert driver.cuCtxSetCurrent(context) == 0
        try:
            taken, size = ctypes.c_void_p(), ctypes.c_size_t(1 << 30)
            while driver.cuMemAlloc_v2(ctypes.byref(taken), size) == 0:
                pass
            with unavailable("out-of-memory", "another process"):
                daemon.service.run({}, *steps)
            daemon.service.await_idle()
            assert daemon.service.health() == "SERVING"
            assert daemon.service.apply(np.int8([3, 1]), sort={}).tolist() == [1, 3]
        finally:
            assert driver.cuDevicePrimaryCtxRelease_v2(0) == 0
        assert daemon.service.run({}, *steps).result == COUNT
