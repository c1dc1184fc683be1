#!/usr/bin/env bash
# Each flag that keeps a shader's meaning, on a real driver. By default each flag runs once, in a list of about twelve.
# With FULL=1, each runs alone and in seeded random lists, and PROGRAMS and LISTS select a longer run.
# tests/expected/driver-failures.txt names the generated programs on which the driver itself fails.
set -euo pipefail
programs=${PROGRAMS:-2} lists=${LISTS:-10}

changes_meaning='analyze-live-input|eliminate-dead-output-stores|convert-to-untyped|convert-relaxed-to-half|freeze-spec-const|relax-float-ops|set-spec-const|struct-packing|switch-descriptorset'
# These move the buffer away from binding 0, where the driver's host has it.
changes_meaning+='|legalize-webgpu|assign-webgpu-bindings'
# shellcheck disable=SC2016
mapfile -t flags < <(sed -nE 's/^\| `(--[a-z0-9-]+).*/\1/p' docs/flags.md | grep -Ev "$changes_meaning" |
  sed -E 's/unroll-partial$/&=3/; s/loop-fission$/&=2/; s/loop-fusion$/&=99/; s/maximal-reconvergence$/&=remove/; s/convert-to-sampled-image$/&=7:7/' |
  sed 's/storage-image-format$/&=7:7:Rgba8/')

runs=()
if [[ -n ${FULL:-} ]]; then
  runs=("${flags[@]}")
  RANDOM=1
  for ((list = 0; list < lists; list++)); do
    run=
    for ((remaining = 3 + RANDOM % 23; remaining > 0; remaining--)); do run+=" ${flags[RANDOM % ${#flags[@]}]}"; done
    runs+=("$run")
  done
else
  for index in "${!flags[@]}"; do runs[index % (${#flags[@]} / 12)]+=" ${flags[index]}"; done
fi

for seed in "${!runs[@]}"; do
  # The exit status is ignored because a skipped program sets it. Skipped programs are checked by name below.
  report=$(differential.py --optimizer "spirula opt ${runs[seed]}" --seed "$seed" --count "$programs" \
    --second-driver "$SWIFTSHADER" 2>&1) || true
  if ! grep -qE '^[1-9][0-9]* programs, 0 invalid, 0 differ, 0 crashed$' <<<"$report" ||
    sed -nE 's/^(skipped|driver): (\w+) .*/\2/p' <<<"$report" | grep -vxFf tests/expected/driver-failures.txt; then
    printf '%s\n' "with ${runs[seed]}:" "$report"
    exit 1
  fi
done
echo "${#flags[@]} flags agree in ${#runs[@]} runs"
