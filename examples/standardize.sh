#!/usr/bin/env bash
# Gives each row of a matrix a mean of 0 and a standard deviation of 1, by a plan file.
#
#   examples/standardize.sh examples/scores.csv
set -euo pipefail

gpulane run "$1" --plan "$(dirname "$0")/standardize.json" "${@:2}"
