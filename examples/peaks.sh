#!/usr/bin/env bash
# The values over a threshold, largest first, each with its position in the input.
#
#   examples/peaks.sh examples/scores.csv 80
set -euo pipefail

gpulane run "$1" "
  greater $2 --as high | filter high --from input --indices --as found,places |
  sort --descending --indices --as value,order |
  gather order --from places --as position" --outputs value,position "${@:3}"
