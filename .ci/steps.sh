#!/usr/bin/env bash
# The environment and the step runner of `.ci/run` and `.ci/run-extended`, which source this from the repository root.
# Steps run there, with the reference tools and the release `spirula` on PATH.

# shellcheck source=/dev/null
source ../shared/tools/downstream_env.sh
export PEERS CARGO_TARGET_DIR=$PWD/target CARGO_INCREMENTAL=0 PATH=$PWD/target/release:$PATH
logs=$(mktemp -d) && trap 'rm -rf "$logs"' EXIT

# Prints the output of a step when it ends, so that concurrent steps do not interleave.
run_step() {
  local started=$SECONDS log=$logs/$BASHPID status=passed
  "$@" >"$log" 2>&1 || { status=FAILED && echo "$*" >>"$logs/failures"; }
  echo "== $* $status in $((SECONDS - started)) s" >>"$log"
  flock "$logs" cat "$log"
}

run_steps() {
  for check in "$@"; do run_step "$check"; done
}

# Waits for the steps in the background, and fails if any step failed.
report_results() {
  wait
  if [[ -e $logs/failures ]]; then
    sed 's/^/FAILED: /' "$logs/failures"
    exit 1
  fi
  echo "All checks passed."
}
