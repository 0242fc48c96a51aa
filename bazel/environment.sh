# shellcheck shell=bash
# Installs conda environments under the user's cache folder. Source this file.

gpulane_cache=${GPULANE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/gpulane}

# Prints the prefix of the environment that file $1 describes, installing it if need be.
# The prefix is keyed by the file's hash, so an edit gets a fresh environment.
ensure_environment() {
  local file=$1 prefix
  prefix=$gpulane_cache/env-$(sha256sum "$file" | cut -c1-12)
  if [[ ! -e $prefix/.complete ]]; then
    mkdir -p "$gpulane_cache"
    (
      flock 9
      [[ -e $prefix/.complete ]] || install_environment "$file" "$prefix"
    ) 9>"$prefix.lock" >&2 || return 1
  fi
  echo "$prefix"
}

install_environment() {
  local file=$1 prefix=$2 installer
  installer=$(command -v micromamba || command -v mamba || command -v conda) || {
    echo "gpulane needs micromamba, mamba or conda on PATH: see https://mamba.readthedocs.io"
    return 1
  }
  echo "Installing $(basename "$file") into $prefix (once)"
  rm -rf "$prefix"
  "$installer" env create --yes --quiet --prefix "$prefix" --file "$file" &&
    touch "$prefix/.complete"
}
