"""What steady_caller.cc is, for the Python client."""

import os
import sys
import threading
import traceback
from collections import Counter

import numpy as np

import gpulane

lock, answered, done = threading.Lock(), Counter(), threading.Event()


def keep_calling(gpu, length):
    x = np.arange(length, dtype=np.int32)
    try:
        while not done.is_set():
            result = gpu.increment(x)
            x += 1
            assert np.array_equal(result, x), "a wrong answer"
            with lock:
                answered[gpu.last_report.daemon_id] += 1
    except Exception:
        traceback.print_exc()
        os._exit(1)


with gpulane.connect(sys.argv[1]) as client:
    lengths = [1000, 2000, 500_000, 4_500_000]
    callers = [threading.Thread(target=keep_calling, args=[client, each]) for each in lengths]
    for caller in callers:
        caller.start()
    for _ in sys.stdin:
        with lock:
            print(*(f"{daemon}={calls}" for daemon, calls in answered.items()), flush=True)
            answered.clear()
    done.set()
    for caller in callers:
        caller.join()
