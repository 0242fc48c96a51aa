"""The benchmark. tests/run starts it; docs/performance.md has the method."""

import argparse
import os
import sys

from bench import kernels, memory, round_trip, transports

WHOLE_CALLS = {"daemon": round_trip.run, "transports": transports.run, "memory": memory.run}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    words = f"a pattern in the names of kernels' rows, or one of {', '.join(WHOLE_CALLS)}"
    parser.add_argument("filter", nargs="?", default="", help=words)
    only = parser.parse_args().filter

    # Our library would have CUDA load all kernels at once, and with them all of the peers'.
    os.environ["CUDA_MODULE_LOADING"] = "LAZY"
    all_met = only in WHOLE_CALLS or kernels.run(only)
    del os.environ["CUDA_MODULE_LOADING"]
    for name, run in WHOLE_CALLS.items():
        if only in ["", name]:
            all_met &= run()
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
