#!/usr/bin/env bash
# The validator gives the verdicts, status codes and VUIDs of spirv-val: on the corpus, on our own test modules, and on
# mutants of both. tests/expected/validator-mutants.txt names the mutants on which they differ; --bless rewrites it.
set -euo pipefail
corpus=../shared/corpus
work=$(mktemp -d) && trap 'rm -rf "$work"' EXIT

vulkan=$PEERS/vulkan-1.4.341
[[ -x $vulkan/bin/vulkaninfo ]] ||
  micromamba create -y -q -p "$vulkan" -c conda-forge libvulkan-headers=1.4.341 vulkan-tools=1.4.341
export VULKAN_REGISTRY=$vulkan/share/vulkan/registry
cargo xtask vulkan --check
cargo test --quiet --package spirula-val --lib -- --ignored

cargo build --quiet --workspace
verdicts=$corpus/verdicts/verdicts.txt.xz
library=target/debug/libspirula_capi.so
replay_verdicts.py $verdicts --library $library --max-accepted 0 --max-rejected 2
python3 tests/checks/validator/compare_errors.py $verdicts $library "$PEERS/spirv-tools/lib/libSPIRV-Tools-shared.so" \
  tests/expected/validator-newer-vuids.txt

# lavapipe has 64-bit integers and 1,024 invocations in a workgroup. SwiftShader has neither.
shader=crates/spirula/tests/files/large-workgroup.spvasm
VK_DRIVER_FILES=$LAVAPIPE "$vulkan/bin/vulkaninfo" --json -o "$work/lavapipe.json" 2>/dev/null
VK_DRIVER_FILES=$SWIFTSHADER "$vulkan/bin/vulkaninfo" --json -o "$work/swiftshader.json" 2>/dev/null
spirula val --profile "$work/lavapipe.json" $shader
{ spirula val --profile "$work/swiftshader.json" $shader 2>&1 || true; } | grep -oE '[0-9]{5}\]$' | tr -d ']' |
  diff - <(printf '%s\n' 08740 06429 06432)

conform.py val ../shared/cases/validation $corpus/heavy $corpus/light
cargo xtask mutants $corpus/valid $corpus/invalid crates/spirula-val/tests/rules --count 0
cargo xtask mutants $corpus/valid $corpus/light crates/spirula-val/tests/rules --count 20000 \
  --expected tests/expected/validator-mutants.txt
