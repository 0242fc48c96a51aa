"""The flags that choose the draws."""

import argparse
import secrets
from typing import NamedTuple


class Options(NamedTuple):
    seed: int
    draw_count: int
    numbers: list[int] | None
    families: list[str] | None
    # The least and the most data of a draw, or None for the device's default.
    mib: tuple[float, float] | None


def add_flags(parser: argparse.ArgumentParser) -> None:
    flag = parser.add_argument_group("draws and cpu-draws").add_argument
    flag("--seed", type=int, default=secrets.randbelow(10**6), help="default: a new one")
    flag("--count", dest="draw_count", type=int, default=150, metavar="N", help="default: 150")
    flag("--draw", dest="numbers", type=int, nargs="+", metavar="N", help="run only these draws")
    flag("--family", dest="families", nargs="+", metavar="NAME", help="run only their draws")
    flag(
        "--mib",
        type=float,
        nargs=2,
        metavar=("LEAST", "MOST"),
        help="the size of a draw's data; default: 16 to 256 on the GPU, and 16 on the CPU",
    )
