"""For running what the manual says."""

import re
from pathlib import Path

# For pip, 0 turns "no build isolation" on.
OFFLINE_PIP = {"PIP_NO_INDEX": "1", "PIP_NO_DEPS": "1", "PIP_NO_BUILD_ISOLATION": "0"}


def code_blocks(path):
    """Each block's language and text."""
    return re.findall(r"^```(\w*)\n(.*?)^```", Path(path).read_text(), re.MULTILINE | re.DOTALL)


def script_of(path):
    """A page's shell and Python blocks, in their order, as one script for bash."""
    forms = {"sh": "{}", "python": "python - <<'END'\n{}END\n"}
    return "".join(forms[kind].format(code) for kind, code in code_blocks(path) if kind in forms)
