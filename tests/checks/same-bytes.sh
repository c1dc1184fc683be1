#!/usr/bin/env bash
# The whole corpus gives the same bytes in two runs, on one thread or several, and from a debug or a release build.
# It checks -O, and with FULL=1 also -Os and --legalize-hlsl.
set -euo pipefail
work=$(mktemp -d) && trap 'rm -rf "$work"' EXIT
cargo build --quiet --workspace
debug=${CARGO_TARGET_DIR:-target}/debug/spirula

# Some files of the corpus are invalid, and so have no output.
optimize() { "$1" opt "$2" --jobs "$3" --out-dir "$work/$4" ../shared/corpus/{heavy,light,valid} 2>/dev/null || true; }
for flag in -O ${FULL:+-Os --legalize-hlsl}; do
  rm -rf "${work:?}"/*
  optimize spirula "$flag" 1 one
  optimize spirula "$flag" 4 several
  optimize "$debug" "$flag" 2 debug
  count=$(find "$work/one" -type f | wc -l)
  ((count > 1000))
  diff -r "$work/one" "$work/several"
  diff -r "$work/one" "$work/debug"
  echo "$flag: the same bytes for $count modules"
done
