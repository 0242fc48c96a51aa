#!/usr/bin/env bash
# How loud a recording is from 300 to 3,000 Hz: band-passed, rectified, smoothed, peak at 1.
#
#   examples/envelope.sh examples/sweep.wav -o envelope.wav
set -euo pipefail

gpulane run "$1" '
  convolve --mask bandpass:300:3000 | abs | convolve --mask box:401 --as smooth |
  reduce --op max | divide smooth --swap' "${@:2}"
