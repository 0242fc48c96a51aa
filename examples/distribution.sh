#!/usr/bin/env bash
# The cumulative distribution: each distinct value, and the share of elements that are no larger.
#
#   examples/distribution.sh examples/scores.csv --column algebra
set -euo pipefail

gpulane run "$1" '
  unique --counts --as value,count | scan --from count --as so_far |
  reduce --op sum --from count | divide so_far --swap --as share' --outputs value,share "${@:2}"
