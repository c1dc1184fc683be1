#!/usr/bin/env bash
# The executor against the conformance suite's scripts and against lavapipe.
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Most scripts differ only in details of subgroup control flow, and each costs a run of glslang, so CI takes every
# fourth of those. One script is left out as wrong: it sets bit 63 of each texel, and then expects it to be clear.
mkdir "$scratch"/{compute,graphics}
for kind in compute graphics; do
  find "$PWD/../shared/corpus/amber/$kind" -name '*.amber' ! -name '*atomic-storage_image_r64i.amber' | sort |
    awk '!/subgroup_uniform/ || NR % 4 == 0' | xargs ln -s -t "$scratch/$kind"
done

# check_amber.py fails on a wrong result. Each script that is reported as unsupported must be listed by name.
check_scripts() {
  check_amber.py "$scratch/$1" --at-least 0 | tee "$scratch/$1.log"
  sed -nE 's|^unsupported [^:]*/([^/:]+): .*|\1|p' "$scratch/$1.log" | diff "tests/expected/unsupported-$1-scripts.txt" -
}
check_scripts compute &
compute_pid=$!
check_scripts graphics
wait $compute_pid

for simd in $(tests/executor/instruction-sets.sh); do spirula run --simd "$simd" tests/executor/features.amber; done
check_amber.py ../shared/corpus/amber/stages
spirula run --check tests/executor/stages.amber
tests/executor/debugging.sh
tests/executor/sampling.sh
tests/executor/programs.sh 40
