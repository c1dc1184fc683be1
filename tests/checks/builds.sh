#!/usr/bin/env bash
# The CMake function works under Ninja, the build.rs example builds, and each shell loads its completions.
set -euo pipefail
work=$(mktemp -d) && trap 'rm -rf "$work"' EXIT
for tool in cmake ninja zsh fish; do
  command -v $tool >/dev/null || { apt-get update -qq && apt-get install -y -qq cmake ninja-build zsh fish >/dev/null; }
done

build="$work/a build"
cmake -S examples/cmake -B "$build" -G Ninja >/dev/null
ninja -C "$build" --quiet
spirula opt -O "$build/tonemap.frag.spv" -o - | cmp - "$build/optimized/tonemap.frag.spv"
spirv-val --target-env vulkan1.2 "$build/optimized/tonemap.frag.spv"
[[ $(ninja -C "$build") == *'no work to do'* ]]
rm "$build/tonemap.frag.spv"
[[ $(ninja -C "$build") == *Optimizing* ]]

words=$(($(spirula opt -O --target-env=vulkan1.2 crates/spirula/tests/files/answer.spvasm -o - | wc -c) / 4))
[[ $(cargo run --quiet --manifest-path examples/build-script/Cargo.toml) == "$words words, starting with 0x07230203" ]]

[[ $(bash -c 'source <(spirula completions bash); COMP_WORDS=(spirula dis --raw) COMP_CWORD=2
  _spirula spirula --raw dis; echo "${COMPREPLY[*]}"') == --raw-id ]]
[[ $(fish -c 'spirula completions fish | source; complete -C "spirula dis --raw"') == --raw-id* ]]
[[ $(zsh -fc 'autoload compinit; compinit -D -u; source <(spirula completions zsh); echo $_comps[spirula]') == _spirula ]]
