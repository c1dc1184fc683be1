#!/usr/bin/env bash
# The rewrites against real consumers: lavapipe computes the same bits once the host follows the report, naga reads a
# split shader, and HLSL becomes valid for Vulkan.
set -euo pipefail
here=tests/consumers
shaders=$here/shaders
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target}
cargo fmt --check --manifest-path $here/Cargo.toml
cargo clippy --quiet --manifest-path $here/Cargo.toml -- -D warnings
cargo build --quiet --manifest-path $here/Cargo.toml
consumers=$CARGO_TARGET_DIR/debug/consumers

fail() { echo "FAIL $*" >&2; exit 1; }
compile() { glslang --quiet -V "${@:2}" -o "$work/$1.spv" >"$work/log" 2>&1 || { cat "$work/log"; exit 1; }; }

# rewrite IN OUT FLAGS...: also checks that the output is valid, and that a second run without -O changes nothing.
rewrite() {
  spirula opt --target-env=vulkan1.2 "${@:3}" "$work/$1.spv" -o "$work/$2.spv" --host-report "$work/$2.json"
  spirv-val --target-env vulkan1.2 "$work/$2.spv"
  [[ " $* " != *" -O "* ]] || return 0
  spirula opt --target-env=vulkan1.2 "${@:3}" "$work/$2.spv" -o - | cmp -s - "$work/$2.spv" || fail "${*:3} twice on $1"
}

# expect_same_results EXPECTED IN LAYOUT FLAGS...: the rewritten module, with the host changed as reported, writes the expected words.
expect_same_results() {
  rewrite "$2" after "${@:4}"
  "$consumers" run "$work/after.spv" "$3" "$work/after.json" | cmp -s - "$work/$1" || fail "${*:4} changes the results of $2"
}

for debug in -g0 -gVS; do
  compile apart $debug $shaders/separate.comp
  compile shared $debug -DSHARED $shaders/separate.comp
  layout() { echo "1:SAMPLED_IMAGE $1:SAMPLER 2:SAMPLED_IMAGE*3 $2:SAMPLER*3 3:SAMPLED_IMAGE 4:SAMPLER"; }
  "$consumers" run "$work/apart.spv" "$(layout 11 12)" >"$work/separate"
  expect_same_results separate shared "$(layout 1 2)" --convert-to-sampled-image "0:1 0:2"
  expect_same_results separate shared "$(layout 1 2)" -O "--convert-to-sampled-image=0:1 0:2" -O
  expect_same_results separate shared "$(layout 1 2)" --resolve-binding-conflicts

  compile combined $debug --target-env vulkan1.2 $shaders/combined.comp
  layout="1:COMBINED_IMAGE_SAMPLER 2:COMBINED_IMAGE_SAMPLER*3 5:COMBINED_IMAGE_SAMPLER"
  "$consumers" run "$work/combined.spv" "$layout" >"$work/combined"
  expect_same_results combined combined "$layout" --split-combined-image-sampler
  expect_same_results combined combined "$layout" --split-combined-image-sampler --resolve-binding-conflicts
  expect_same_results combined combined "$layout" --replace-desc-array-access-using-var-index
  expect_same_results combined combined "$layout" --descriptor-scalar-replacement
  expect_same_results combined combined "$layout" --split-combined-image-sampler --descriptor-scalar-replacement --resolve-binding-conflicts -O

  for shader in exchange blur; do
    compile $shader $debug $shaders/$shader.comp
    rewrite $shader integer --rewrite-r32f-images
    grep -q VK_FORMAT_R32_UINT "$work/integer.json" || fail "the report of $shader asks for no integer view"
    before=$(vkrun --image r32f "$work/$shader.spv")
    after=$(vkrun --image r32ui "$work/integer.spv")
    [[ ${before%% *} == "${after%% *}" && $before != unstable* ]] || fail "the r32f rewrite changes the results of $shader"
  done
done

compile plain -D -Od -e main -S comp -DPLAIN $shaders/chosen.hlsl
compile chosen -D -Od -e main -S comp $shaders/chosen.hlsl
layout="1:SAMPLED_IMAGE 2:SAMPLED_IMAGE 3:SAMPLED_IMAGE*3 4:SAMPLER 5:SAMPLER"
"$consumers" run "$work/plain.spv" "$layout" >"$work/plain"
expect_same_results plain chosen "$layout" --legalize-hlsl
echo "lavapipe: the same bits before and after each rewrite"

compile textured $shaders/textured.frag
! naga "$work/textured.spv" &>/dev/null || fail "naga reads combined image samplers, so this shows nothing"
rewrite textured split --split-combined-image-sampler --resolve-binding-conflicts
naga "$work/split.spv"
echo "naga: refuses the shader, and accepts it once split"

count=0
for source in "$here"/hlsl/*.hlsl; do
  name=$(basename "$source" .hlsl)
  for build in "--target-env vulkan1.0" "--target-env vulkan1.2 -g"; do
    # shellcheck disable=SC2086
    compile "$name" -D -Od -e main --auto-map-bindings $build "$source"
    ! spirv-val --target-env vulkan1.2 "$work/$name.spv" 2>/dev/null || fail "$name needs no legalization"
    rewrite "$name" legal --legalize-hlsl
  done
  count=$((count + 1))
done
((count >= 20)) || fail "only $count HLSL shaders"
echo "HLSL: $count shaders that need legalization are valid for Vulkan"
