# shellcheck shell=bash
# What the manual's commands need and a test cannot have: Bazel, root, a cluster, a sound card and
# a GPU.
# $RUNFILES has what Bazel built, and $ADDRESS is for a daemon that a page starts.

./bazelw() {
  local word
  for word in "${@:2}"; do
    case $word in
      --config=*) grep -q ":${word#*=} " "$RUNFILES/.bazelrc" ;;
      --test_* | //... | //tests/service:test_mixed_load) [[ $1 == test ]] ;;
      //:demo) (cd "$RUNFILES" && GPULANE_SERVER=$SHARED examples/demo) ;;
      //:dist) install -D "$RUNFILES/gpulane.tar.gz" bazel-bin/gpulane.tar.gz ;;
      //:wheels) install -Dt bazel-bin/wheels "$RUNFILES"/wheels/* ;;
      //:gpu_tests) cp "$RUNFILES/gpulane-gpu-tests.tar.gz" . ;;
      *) return 1 ;;
    esac
  done
}

gpulane/check/tests/run() {
  { bash gpulane/check/tests/run || true; } 2>&1 | grep "^ *run $1 "
}

useradd() { grep -qx "User=${*: -1}" opt/gpulane/share/gpulane/deploy/gpulaned.service; }
systemctl() { [[ -f ${*: -1} && -f etc/gpulane/gpulaned.flags ]]; }

docker() { [[ -f $3 && -f ${*: -1}/gpulane.tar.gz ]]; }
kubectl() {
  case $1 in
    create) [[ -f ${*: -1} ]] && grep -rq "secretName: $4$" gpulane/share/gpulane/deploy/kubernetes ;;
    apply) kustomize build "$3" >/dev/null ;;
    *) return 1 ;;
  esac
}

arecord() { head -c 48000 /dev/zero; }
aplay() { [[ $(wc -c) == 48000 ]]; }

# Returns once it listens, and ends with the shell.
gpulaned() {
  (($# > 0)) || set -- --listen "$ADDRESS"
  "$(type -P gpulaned)" "$@" --backend cpu 2>daemon.log >&2 &
  daemon=$!
  trap 'kill $daemon; wait $daemon' EXIT
  until grep -qs 'listening on' daemon.log; do
    kill -0 $daemon
    sleep 0.05
  done
  export GPULANE_SERVER=$ADDRESS
}
