#!/usr/bin/env bash
# Sums up a table's second column: its quartiles, a histogram, and its mean for each key in the first.
#
#   examples/summary.sh examples/scores.csv --json
set -euo pipefail

gpulane run "$1" '
  slice :,0 --as key | slice :,1 --from input --as value |
  quantile 0.25,0.5,0.75 --as quartiles | histogram --from value --as counts,edges |
  reduce --op mean --by key --from value --as keys,means' \
  --outputs quartiles,counts,edges,keys,means "${@:2}"
