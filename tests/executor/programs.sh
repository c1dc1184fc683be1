#!/usr/bin/env bash
# Runs random programs on lavapipe and on each of the executor's instruction sets. Usage: programs.sh COUNT [SEED]
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
instruction_sets=$("$(dirname "$0")/instruction-sets.sh")
cd "$scratch"
gen_programs.py "${2-1}" "$1" .
for program in *.comp; do glslang --quiet -V -Od --target-env vulkan1.3 "$program" -o "$program.spv"; done
for block in {1..128}; do echo "$block" | sha256sum | cut -c1-64 | tr a-f A-F | basenc --base16 -d; done >input
# A program that crashes lavapipe has no result to compare with, and the driver starts again after it.
pending=(*.spv)
until VK_DRIVER_FILES=$LAVAPIPE vkrun --groups=2 --input input --dump "${pending[@]}" >/dev/null; do
  while [[ -f ${pending[0]}.out ]]; do pending=("${pending[@]:1}"); done
  echo "lavapipe fails on ${pending[0]}"
  rm "${pending[0]}"
  pending=("${pending[@]:1}")
done

failed=0
for module in *.spv; do
  for simd in $instruction_sets; do
    if ! spirula run "$module" --simd "$simd" --groups 2 --buffer 0=@input --save 0=ours >/dev/null || ! cmp -s ours "$module.out"; then
      echo "$module differs with --simd $simd"
      failed=$((failed + 1))
      break
    fi
  done
done
echo "$(find . -name '*.spv' | wc -l) programs, $failed differ from lavapipe"
((failed == 0))
