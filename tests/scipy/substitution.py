"""Puts our functions in the place of SciPy's, and sees to it that the daemon computes them."""

import functools
import importlib
import threading

import numpy as np
import pytest

# What SciPy and NumPy compute these functions with. A module without names stands for all of it.
KERNELS = {
    "numpy": ["convolve", "correlate"],
    "numpy.fft": ["fft", "ifft", "rfft", "irfft", "fftn", "ifftn", "rfftn", "irfftn"],
    "scipy.fft": ["fft", "ifft", "rfft", "irfft", "fftn", "ifftn", "rfftn", "irfftn"],
    "scipy.ndimage._nd_image": [],
    "scipy.ndimage._rank_filter_1d": [],
    "scipy.signal._sigtools": [],
    "scipy.signal._signaltools": ["_sosfilt"],
    "scipy.signal._upfirdn": ["_apply"],
}


class ThisThread(threading.local):
    # Of our functions, how many it is within.
    depth = 0
    requests = 0


class Substitution:
    def __init__(self, client, monkeypatch):
        self.calls = 0
        self.thread = ThisThread()
        for package in ["ndimage", "signal"]:
            ours = importlib.import_module(f"gpulane.{package}")
            for name in ours.__all__:
                monkeypatch.setattr(f"scipy.{package}.{name}", self.watched(getattr(ours, name)))
        for path, names in KERNELS.items():
            module = importlib.import_module(path)
            for name in names or [name for name, each in vars(module).items() if callable(each)]:
                monkeypatch.setattr(module, name, self.barred(getattr(module, name)))
        for method in ["run", "put", "_evaluate"]:
            monkeypatch.setattr(client, method, self.counted(getattr(client, method)))

    def watched(self, function):
        @functools.wraps(function)
        def call(*arguments, **keywords):
            self.calls += 1
            before = self.thread.requests
            self.thread.depth += 1
            try:
                result = function(*arguments, **keywords)
            finally:
                self.thread.depth -= 1
            arrays = result if isinstance(result, tuple) else [result]
            if self.thread.requests == before and all(map(np.size, arrays)):
                pytest.fail(f"{function.__name__} gave a result without calling the daemon")
            return result

        return call

    def barred(self, kernel):
        @functools.wraps(kernel)
        def call(*arguments, **keywords):
            if self.thread.depth:
                pytest.fail(f"gpulane computed on the host, with {kernel.__name__}")
            return kernel(*arguments, **keywords)

        return call

    def counted(self, method):
        def call(*arguments, **keywords):
            self.thread.requests += 1
            return method(*arguments, **keywords)

        return call
