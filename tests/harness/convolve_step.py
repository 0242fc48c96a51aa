"""How to ask for a convolution. The benchmark shares this."""

from typing import Any

from tests.harness.service import Fields

# Each boundary's name in numpy.pad.
PADS = {"zero": "constant", "nearest": "edge", "reflect": "symmetric", "mirror": "reflect"}
PADS["wrap"] = "wrap"
# But for "separable", which serves few masks and has tests of its own.
ALGORITHMS = {
    "cpu": ["direct", "fft"],
    "cuda": ["basic", "tiled", "cached", "texture", "register", "fft"],
}


def step(
    mode: str = "same", boundary: str = "zero", mask: Fields | None = None, **fields: Any
) -> Fields:
    """A Convolve step, by default with the input named "mask"."""
    names = {"mode": f"MODE_{mode.upper()}", "boundary": f"BOUNDARY_{boundary.upper()}"}
    return {"convolve": {"mask": mask or {"ref": "mask"}, **names, **fields}}
