"""The benchmark. tests/run starts it; docs/performance.md has the method."""

import argparse
import importlib
import os
import sys

from bench.draws.options import Options, add_flags

# Each part's module. They are imported as needed, because "cpu" runs without CUDA's libraries.
DRAWS = {"draws": "draws.on_gpu", "cpu-draws": "draws.on_cpu"}
IN_PROCESS = {
    "kernels": "kernels.compare",
    "sweep": "kernels.sweep",
    "techniques": "kernels.techniques",
    "cpu": "cpu.operations",
    "cpu-filters": "cpu.filters",
    "nans": "nans",
} | DRAWS
THROUGH_A_DAEMON = {"daemon": "daemon.round_trip", "jobs": "jobs.compare"} | {
    name: f"daemon.{name}"
    for name in ["calls", "tensors", "transports", "memory", "overload", "tables"]
}
PARTS = IN_PROCESS | THROUGH_A_DAEMON


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    words = f"one of {', '.join(PARTS)}, or a pattern in the names of kernels' rows"
    parser.add_argument("parts", nargs="*", default=list(PARTS), metavar="PART", help=words)
    add_flags(parser)
    flags = vars(parser.parse_args())

    all_met = True
    for part in flags.pop("parts"):
        # Our library would have CUDA load all kernels at once, and with them all of the peers'.
        os.environ["CUDA_MODULE_LOADING"] = "EAGER" if part in THROUGH_A_DAEMON else "LAZY"
        module = importlib.import_module(f"bench.{PARTS.get(part, PARTS['kernels'])}")
        if part in DRAWS:
            all_met &= module.run(Options(**flags))
        else:
            all_met &= module.run() if part in PARTS else module.run(part)
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
