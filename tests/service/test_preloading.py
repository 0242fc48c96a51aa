"""A daemon in whose process a tool has put a library of its own."""

import os
import signal
from pathlib import Path

import pytest

from tests.harness.daemon import CPU, Daemon


@pytest.mark.skipif("ASAN_OPTIONS" in os.environ, reason="ASan has to be loaded first")
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_thread_that_is_older_than_main_does_not_make_a_stop_signal_fatal(number):
    library = str(Path(os.environ["GPULANE_EARLY_THREAD"]).absolute())
    with Daemon(*CPU, env={"LD_PRELOAD": library}) as daemon:
        os.kill(daemon.pid, number)
        assert daemon.process.wait(60) == 0
