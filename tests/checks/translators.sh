#!/usr/bin/env bash
# SPIRV-Cross and naga accept the optimizer's output wherever they accept spirv-opt's.
set -euo pipefail
consumers.py ../shared/corpus/light --filter 'bc-naga|vello-naga' --consumers glsl,naga

work=$(mktemp -d) && trap 'rm -rf "$work"' EXIT
for name in hoisted-pointer mixed-signedness-miscompiled mixed-signedness-refused workgroup-size-spec-constant; do
  glslang -V --quiet "../shared/cases/downstream/$name.comp" -o "$work/$name.spv"
done
consumers.py "$work" --consumers glsl,msl,hlsl,reflect,naga
