#!/usr/bin/env bash
# The objects in a noisy stack that are brighter than their background by some threshold.
#
#   examples/clean_stack.sh cells.tif 15 -o mask.tif
set -euo pipefail

# The median removes hot pixels, and the Gaussian shot noise, both in 3-D. The background is what
# an opening of each page leaves, because the disk fits into no object.
gpulane run "$1" "
  median-filter --size 3,3,3 | convolve --mask gaussian:0.7,1.5,1.5 --as smooth |
  min-filter --footprint disk:15 | max-filter --footprint disk:15 |
  subtract smooth --swap | greater $2" "${@:3}"
