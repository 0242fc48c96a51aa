#!/usr/bin/env bash
# Filters the bundled image and sound, and shows the device and the timing. Run it with
# ./bazelw run //:demo
set -euo pipefail

results=$(mktemp -d -t gpulane-demo.XXXXXX)

gpulane() {
  echo "\$ gpulane $*"
  client/cli/gpulane "$@"
  echo
}

gpulane convolve examples/rings.png --mask gaussian:2 -o "$results/rings.png" --timing
gpulane convolve examples/sweep.wav --mask box:31 -o "$results/sweep.wav" --timing
echo "The results are in $results"
