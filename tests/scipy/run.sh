#!/usr/bin/env bash
# Runs SciPy's own tests on gpulane.signal and gpulane.ndimage. See docs/development.md.
#
#   run.sh GPULANED [cpu|cuda] [PYTEST_ARGUMENT...]
#
# SCIPY_PYTHON names a Python to use in place of that of environment-scipy.yml.
set -euo pipefail

if (($# == 0)); then
  sed -n '2,6s/^# \?//p' "$0" >&2
  exit 2
fi
GPULANED=$(realpath --no-symlinks "$1")
backend=${2:-cpu}

cd "$(dirname "$0")/../.."
if [[ -z ${SCIPY_PYTHON:-} ]]; then
  # shellcheck source=bazel/environment.sh
  source bazel/environment.sh
  SCIPY_PYTHON=$(ensure_environment environment-scipy.yml)/bin/python
fi
export GPULANED GPULANE_PROTOSET=$PWD/client/python/gpulane/gpulane.protoset
export PYTHONPATH=$PWD:$PWD/client/python

HYPOTHESIS_STORAGE_DIRECTORY=$(mktemp -d)
export HYPOTHESIS_STORAGE_DIRECTORY
trap 'rm -r "$HYPOTHESIS_STORAGE_DIRECTORY"' EXIT

# With -P, SciPy's own folders, such as signal and io, do not hide Python's modules.
cd "$("$SCIPY_PYTHON" -c 'import scipy; print(scipy.__path__[0])')"
"$SCIPY_PYTHON" -BP -m pytest -p tests.scipy.plugin --backend "$backend" -p no:cacheprovider \
  --config-file /dev/null --rootdir . --confcutdir . -q -m "not slow" --disable-warnings \
  ndimage/tests/test_{filters,morphology}.py signal/tests/test_{signaltools,spectral,upfirdn}.py \
  "${@:3}"
