"""Finds and starts the programs of the release archive, which lies unpacked in this folder."""

import os
import signal
import sys
from importlib.util import find_spec
from pathlib import Path

__all__ = ["environment", "gpulane", "gpulaned", "program"]


def program(name: str) -> Path:
    """The file of `gpulane` or `gpulaned`."""
    return Path(__file__).with_name("bin") / name


def environment() -> dict[str, str]:
    """This process's variables. Unless they name a cuFFT, they get that of NVIDIA's wheel."""
    nvidia = find_spec("nvidia")
    for folder in (nvidia and nvidia.submodule_search_locations) or ():
        if (cufft := Path(folder, "cu13/lib/libcufft.so.12")).exists():
            return {"GPULANE_CUFFT": str(cufft), **os.environ}
    return dict(os.environ)


def gpulane() -> None:
    """Replaces this process with the command line."""
    _become("gpulane")


def gpulaned() -> None:
    """Replaces this process with the daemon."""
    _become("gpulaned")


def _become(name: str) -> None:
    # Python ignores these signals, and the program would inherit that.
    for ignored in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(ignored, signal.SIG_DFL)
    os.execve(program(name), [name, *sys.argv[1:]], environment())
