#!/usr/bin/env bash
# bench/driver.sh FILE...: what a Vulkan driver makes of the output of `spirula opt -O`, beside that of `spirv-opt -O`.
#
# A file is a compute shader, as GLSL or SPIR-V, with one storage buffer; bench/shaders has some. Needs both optimizers,
# glslang and vkrun on PATH (../shared/tools/env.sh). RUN holds vkrun's options for the dispatch.
#
# Compiling is the least CPU time of three processes that run one workgroup, less that for an empty shader; lavapipe
# compiles at the first dispatch. Running is the fastest of 30 dispatches on one thread.
set -euo pipefail
work=$(mktemp -d) && trap 'rm -rf "$work"' EXIT
read -ra options <<<"${RUN:---size 1048576 --groups 256}"
export LP_NUM_THREADS=1 MESA_SHADER_CACHE_DISABLE=true TIMEFORMAT='%3U %3S'

process_ms() {
  for _ in 1 2 3; do { time vkrun "${options[@]}" --groups 1 "$1" >/dev/null; } 2>&1; done |
    awk '{ ms = 1000 * ($1 + $2); if (NR == 1 || ms < least) least = ms } END { print least }'
}

glslang --quiet -V --stdin -S comp -o "$work/empty.spv" <<<'#version 450
void main() {}'
start=$(process_ms "$work/empty.spv")
for file; do
  if [[ $file == *.spv ]]; then cp "$file" "$work/in.spv"; else glslang --quiet -V --target-env vulkan1.1 "$file" -o "$work/in.spv"; fi
  spirula opt -O "$work/in.spv" -o "$work/ours.spv"
  spirv-opt -O "$work/in.spv" -o "$work/peer.spv"
  row=${file##*/}
  for module in "$work"/{ours,peer}.spv; do
    row+=" $(process_ms "$module") $(vkrun "${options[@]}" --repeat 30 "$module" | cut -d' ' -f4)"
  done
  echo "$row"
done | awk -v start="$start" '
  NF != 5 { print $1 ": the driver failed"; failed = 1; next }
  { for (side = 2; side <= 4; side += 2) $side = $side > start + 1 ? $side - start : 1
    printf "%-40s compile %6d / %6d ms   run %8.3f / %8.3f ms\n", $1, $2, $4, $3, $5
    compile += log($2 / $4); run += log($3 / $5); count++ }
  END { if (count) printf "%d shaders, time against the peer: compile %.2f, run %.2f\n", count, exp(compile / count), exp(run / count)
        exit failed }'
