"""Someone who has the contract, the examples and stock tools."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np

from tests.harness.callers import token_flags
from tests.harness.certificates import Authority
from tests.harness.daemon import CPU, Daemon

# What `npm ci --ignore-scripts` gave when Bazel ran it, since a test may not use the network.
NODE_MODULES = Path(os.environ["GPULANE_NODE_MODULES"]).absolute()


def copy_sources(home):
    """Copies, because runfiles are links, and Node.js looks for packages beside a link's target."""
    made = shutil.ignore_patterns("gpulane", "node_modules", "types")
    for folder in ["examples/grpcurl", "examples/node", "examples/python", "proto/gpulane"]:
        shutil.copytree(folder, home / folder, ignore=made)


def run(home, *command, text="", **variables):
    """With no setting of the caller's but PATH, and with npm kept off the network."""
    environment = {"PATH": os.environ["PATH"], "HOME": str(home)}
    environment |= {"npm_config_offline": "true", "npm_config_update_notifier": "false"}
    return subprocess.run(
        command,
        cwd=home,
        env=environment | variables,
        input=text,
        capture_output=True,
        text=True,
        timeout=240,
    )


def output(done):
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def guarded_daemon(folder):
    """Its authority is ca.pem in the folder, and it knows the token of ada."""
    certificate, key = Authority(folder, "ca").issue("server")
    return Daemon(*CPU, "--tls-cert", certificate, "--tls-key", key, *token_flags(folder, "ada"))


def top_ids(scores, ids):
    """As the examples print them. Ties keep their order, and NaN is last."""
    return [str(each) for each in ids[np.argsort(-scores, kind="stable")[:1000]]]
