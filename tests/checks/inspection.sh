#!/usr/bin/env bash
# `reflect` agrees with SPIRV-Cross, and `diff` ignores renumbering, on every module of the corpus.
set -euo pipefail
tests/inspection/check_reflection.py ../shared/corpus/{heavy,light,samples}

# The C function gives the command's JSON, and a diagnostic for what is not a module.
work=$(mktemp -d) && trap 'rm -rf "$work"' EXIT
cargo build --quiet --workspace --lib
cc -Wall -Werror tests/clients/reflect.c -Icrates/spirula-capi/include -Ltarget/debug -Wl,-rpath,"$PWD/target/debug" \
  -lspirula_capi -o "$work/reflect"
module=../shared/corpus/samples/pbrtexture-pbrtexture.frag.spv
spirula reflect --json $module -o "$work/expected.json"
"$work/reflect" <$module | cmp - "$work/expected.json"
[[ $("$work/reflect" <README.md 2>&1) == *'magic number'* ]]
