"""GPULANE_MIXED_CALLS makes this longer, and GPULANE_MIXED_SEED different."""

import os

from tests.harness import mixed_load
from tests.harness.daemon import Daemon

CALLS = int(os.environ.get("GPULANE_MIXED_CALLS", "2400"))
SEED = int(os.environ.get("GPULANE_MIXED_SEED", "1"))


def test_calls_that_are_cut_short_spoil_no_answer_and_leave_nothing(backend):
    with Daemon("--backend", backend, *mixed_load.FLAGS) as daemon:
        tally = mixed_load.run(daemon.address, SEED, lambda own: own["calls"] < CALLS / 8)
        print(dict(tally))
        assert all(tally[end] > 0 for end in ["right", "refused", "cancel", "deadline", "drop"])
        mixed_load.assert_idle(daemon)
