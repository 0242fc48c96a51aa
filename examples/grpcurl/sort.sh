#!/usr/bin/env bash
# Sorts a few numbers in one small call, and prints the reply as JSON. See docs/languages.md.
#
#   sort.sh 3 1 2
set -euo pipefail

flags=(-import-path "$(dirname "$0")/../../proto" -proto gpulane/v1/service.proto -max-time 60)
if [[ -z ${GPULANE_TLS_CA:-} ]]; then
  flags+=(-plaintext)
else
  flags+=(-cacert "$GPULANE_TLS_CA")
  # grpcurl fills the token in, which keeps it out of the list of processes.
  [[ -z ${GPULANE_TOKEN:-} ]] || flags+=(-expand-headers -H "authorization: Bearer \${GPULANE_TOKEN}")
fi

numbers=$(IFS=, && echo "$*")
grpcurl "${flags[@]}" -d "{\"input\": {\"values\": [$numbers]}}" \
  "${GPULANE_SERVER:-127.0.0.1:7450}" gpulane.v1.GpuLaneService/Sort
