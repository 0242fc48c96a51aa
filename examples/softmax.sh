#!/usr/bin/env bash
# The k best of each row of bfloat16 scores: their positions, and their softmax probabilities.
#
#   examples/softmax.sh examples/scores.csv 2 --json
#
# Scores of another type are rounded first. For a raw file, add --raw bfloat16 --shape ROWS,COLUMNS.
set -euo pipefail

# The greatest score and the top k are found in 16 bits. The arithmetic is done in float32.
gpulane run "$1" "
  cast bfloat16 --as score | reduce --op max --axis -1 --keep-dims --as greatest |
  subtract greatest --from score | exp | reduce --op sum --axis -1 --keep-dims --as total |
  sort --from score --axis -1 --descending --top $2 --indices --as best,position |
  subtract greatest --from best | exp | divide total --as probability" \
  --outputs position,probability "${@:3}"
