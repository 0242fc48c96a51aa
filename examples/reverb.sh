#!/usr/bin/env bash
# A recording in a room, from the room's impulse response, with its peak brought to 0.9.
#
#   examples/reverb.sh examples/sweep.wav examples/room.wav -o hall.wav
set -euo pipefail

gpulane run "$1" "
  convolve --mask '$2' --as wet |
  abs | reduce --op max | divide wet --swap | multiply 0.9" "${@:3}"
