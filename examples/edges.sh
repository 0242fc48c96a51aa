#!/usr/bin/env bash
# The Sobel edge magnitude of an image.
#
#   examples/edges.sh examples/rings.png --normalize -o edges.png
set -euo pipefail

gpulane run "$1" '
  convolve --mask sobel-x --as across |
  convolve --mask sobel-y --from input | square --as down |
  square --from across | add down | sqrt' "${@:2}"
