"""The benchmark. tests/run starts it; docs/performance.md has the method."""

import argparse
import os
import sys

from bench import kernels, round_trip


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "filter", nargs="?", default="", help='a pattern in rows\' names, or "daemon"'
    )
    only = parser.parse_args().filter

    # Our library would have CUDA load all kernels at once, and with them all of the peers'.
    os.environ["CUDA_MODULE_LOADING"] = "LAZY"
    all_met = only == "daemon" or kernels.run(only)
    del os.environ["CUDA_MODULE_LOADING"]
    if only in ["", "daemon"]:
        all_met &= round_trip.run()
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
