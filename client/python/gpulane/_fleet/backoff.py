"""Decides whether one job gets another attempt, and after what pause.

gRPC's own retries replay only small messages, and know nothing of jobs that take several RPCs.
"""

import math
import random
import time

from gpulane._rpc.errors import UnavailableError

_LONGEST_PAUSE_SECONDS = 1.0
# A daemon that has had a fault answers with it for another second, which would waste the one retry.
_PAUSE_AFTER_FAULT_SECONDS = 2.0


def is_busy(error: UnavailableError) -> bool:
    """Whether a daemon that is well has refused a call for want of room."""
    return error.reason in ("queue-full", "out-of-memory")


class Backoff:
    """Attempts go on for `span` seconds after the first failure."""

    def __init__(self, span: float) -> None:
        self._span = span
        self._end = math.inf
        self._pause = 0.01
        # If an attempt met a device fault, that is the job's outcome, unless the next one succeeds.
        self.fault: UnavailableError | None = None

    def pause_after(self, error: UnavailableError, time_left: float | None) -> float | None:
        """The seconds until the next attempt, or None if there is to be none."""
        if self.fault is not None:
            # The job may be what caused it, and must not go on to stop every daemon.
            return None
        # The jitter is that of gRPC's own retries.
        pause = self._pause * random.SystemRandom().uniform(0.8, 1.2)
        self._pause = min(2 * self._pause, _LONGEST_PAUSE_SECONDS)
        if error.reason == "device-fault":
            self.fault, pause = error, _PAUSE_AFTER_FAULT_SECONDS
        now = time.monotonic()
        self._end = min(self._end, now + self._span)
        in_time = now + pause < self._end and (time_left is None or pause < time_left)
        return pause if in_time else None
