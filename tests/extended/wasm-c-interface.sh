#!/usr/bin/env bash
# The libraries build for wasm32, and under Node give the bytes that the native command gives.
set -euo pipefail
work=$(mktemp -d) && trap 'rm -rf "$work"' EXIT

(($(node -p 'parseInt(process.versions.node)') >= 26)) || { echo "Node.js 26 is required"; exit 1; }
CARGO_PROFILE_DEV_DEBUG=false .ci/cross/cargo wasm32-unknown-unknown build --quiet --package spirula-capi
optimize() { node examples/wasm/optimize.mjs target/cross/wasm32-unknown-unknown/debug/spirula_capi.wasm "$@"; }

glslang -V --quiet examples/cmake/tonemap.frag -o "$work/in.spv"
for module in "$work/in.spv" ../shared/corpus/heavy/materialx-glslang/standard_surface.spv; do
  optimize "$module" "$work/out.spv"
  spirula opt -O "$module" -o - | cmp - "$work/out.spv"
done
head -c 400 "$work/in.spv" >"$work/short.spv"
if optimize "$work/short.spv" "$work/never.spv" 2>"$work/error"; then exit 1; fi
grep -q '^Error: .*never defined' "$work/error"
