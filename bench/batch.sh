#!/usr/bin/env bash
# Times one `spirula opt -O --out-dir` over a directory beside `xargs -P2 spirv-opt -O`. Both write fresh files.
#
#   bench/batch.sh DIRECTORY
#
# It needs hyperfine, spirv-opt and a release build.
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
SPIRULA=$(dirname "$0")/../target/release/spirula
export SPIRULA DIRECTORY=$1 SCRATCH=$scratch

number=0
find "$DIRECTORY" -name '*.spv' -print0 | while IFS= read -r -d '' module; do
  printf '%s\0' "$module" -o "$scratch/out/$((number += 1)).spv"
done >"$scratch/arguments"

# shellcheck disable=SC2016
hyperfine --warmup 2 --prepare 'rm -rf "$SCRATCH/out"; mkdir "$SCRATCH/out"' \
  --command-name spirula '"$SPIRULA" opt -O "$DIRECTORY" --out-dir "$SCRATCH/out" --jobs 2' \
  --command-name spirv-opt 'xargs -0 -n3 -P2 spirv-opt -O <"$SCRATCH/arguments"'
