"""Five minutes of mixed load, with the memory watched."""

import collections
import json
import os
import subprocess
import sys
import time

import numpy as np

from tests.harness import mixed_load
from tests.harness.daemon import Daemon

SECONDS = int(os.environ.get("GPULANE_SOAK_SECONDS", "300"))
BACKEND = os.environ.get("GPULANE_SOAK_BACKEND", "cuda")


def test_memory_stays_flat_under_mixed_load():
    with Daemon("--backend", BACKEND, *mixed_load.FLAGS) as daemon:
        command = [sys.executable, "-B", "-m", "tests.harness.mixed_load", daemon.address]
        loads = [
            subprocess.Popen([*command, str(seed), str(SECONDS)], stdout=subprocess.PIPE)
            for seed in range(3)
        ]
        samples = []
        while all(each.poll() is None for each in loads):
            samples.append([daemon.metric("resident_bytes"), daemon.metric("device_held_bytes")])
            time.sleep(0.5)
        outputs = [each.communicate()[0] for each in loads]
        assert [each.returncode for each in loads] == [0] * len(loads)
        print(dict(sum(map(collections.Counter, map(json.loads, outputs)), collections.Counter())))

        # The first fifth is the warm-up.
        fifths = np.array([np.median(part, 0) for part in np.array_split(np.array(samples), 5)])
        print("Median MiB of each fifth, on the host and the device:", (fifths.T / 2**20).round(1))
        mixed_load.assert_idle(daemon)
        assert (np.ptp(fifths[1:], axis=0) <= 0.02 * fifths[1]).all()
