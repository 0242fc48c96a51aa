"""`gpulane bench`, which checks every answer."""

import json
import os
import subprocess
from typing import Any


def load(address: str, *arguments: str, seconds: float = 1.5, token: str = "") -> Any:
    flags = ["--server", address, "--duration", str(seconds), "--json"]
    command = [os.environ["GPULANE"], "bench", *arguments, *flags]
    return json.loads(subprocess.check_output(command, env=os.environ | {"GPULANE_TOKEN": token}))
