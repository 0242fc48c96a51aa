"""Changes a process before its program starts.

`preexec_fn` would do that in a fork of the tests, in which gRPC starts threads that then crash.
"""

import sys

LAUNCHER = """
import ctypes, os, resource, signal, sys
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
{}
os.execv(sys.argv[1], sys.argv[1:])
"""


def after(code, command):
    """The command that runs this Python first, if there is any."""
    return [sys.executable, "-IS", "-c", LAUNCHER.format(code), *command] if code else command


def limit(name, most):
    return f"resource.setrlimit(resource.RLIMIT_{name}, ({most}, {most}))"
