#!/usr/bin/env bash
# The optimizer against the reference validator and a real driver.
set -euo pipefail
shared=../shared

own_cases=$(mktemp -d) cases=$(mktemp -d)
trap 'rm -rf "$own_cases" "$cases"' EXIT

# The reference tools fail four cases even without optimization, so only the Rust tests run those. spirv-as assembles the
# 4-bit float 0.5 as 0. lavapipe regroups float sums, ignores the sign of zero, and does not run the pointer chain.
cp -r crates/spirula/tests/cases/. "$own_cases"
rm "$own_cases"/{extensions/microscaling-float4,optimize/clamp-times-zero}.spvasm \
  "$own_cases"/faults/{float-constants-regrouped,self-referential-pointer-type}.spvasm
check_cases.py --optimizer 'spirula opt' "$own_cases" $shared/cases/faults

# check_cases.py trims each pattern, so the one for a second ballot would also match OpGroupNonUniformBallotBitCount.
cp $shared/cases/optimization/* "$cases"
sed -i '/^\/\/ lacks:/s/OpGroupNonUniformBallot *$/OpGroupNonUniformBallot %/' "$cases/duplicate-ballot-in-block.comp"
check_cases.py --optimizer 'spirula opt' "$cases"

# A few files of corpus/valid are not valid, since their debug lines lie past the end of their source text.
modules=("$shared"/corpus/{heavy,light})
for file in "$shared"/corpus/valid/*.spvasm; do
  if grep -q DebugSource "$file"; then
    env=$(sed -n '1s/^; env: //p' "$file")
    spirv-as --target-env "$env" "$file" -o - | spirv-val --target-env "$env" - 2>/dev/null || continue
  fi
  modules+=("$file")
done
for flags in -O -Os; do
  conform.py opt "${modules[@]}" --flags=$flags
  differential.py --optimizer "spirula opt $flags" --count 60 --second-driver "$SWIFTSHADER"
done

# With no pass, a module is written as it was read.
find "$shared"/corpus/{heavy,light} -name '*.spv' -print0 | while IFS= read -r -d '' module; do
  spirula opt "$module" -o - | cmp - "$module"
done
