#!/usr/bin/env bash
# Programs written for SPIRV-Tools work unchanged: a C program against its header, and the spirv-tools crate.
set -euo pipefail
work=$(mktemp -d) && trap 'rm -rf "$work"' EXIT
peer=$PEERS/spirv-tools
shader=crates/spirula/tests/files/answer.spvasm

cargo build --quiet --workspace
cc -Wall -Werror -c tests/clients/client.c -I"$peer/include" -o "$work/client.o"
cc "$work/client.o" -L"$peer/lib" -Wl,-rpath,"$peer/lib" -lSPIRV-Tools-opt -lSPIRV-Tools -o "$work/peer"
cc "$work/client.o" -Ltarget/debug -Wl,-rpath,"$PWD/target/debug" -lspirula_capi -o "$work/shared"
cc "$work/client.o" target/debug/libspirula_capi.a -lm -lpthread -ldl -o "$work/static"
mapfile -t modules < <(find ../shared/corpus/light -name '*.spv' | sort | awk 'NR % 10 == 0')
"$work/peer" "${modules[@]}" >"$work/expected"
"$work/shared" "${modules[@]}" | cmp - "$work/expected"
"$work/static" "${modules[@]}" | cmp - "$work/expected"

# Every function of the header is exported.
missing=$(comm -23 <(grep -oE '\bspv[A-Z]\w+\(' "$peer/include/spirv-tools/libspirv.h" | tr -d '(' | sort -u) \
  <(nm -D --defined-only target/debug/libspirula_capi.so | awk '{ print $3 }' | sort -u))
[[ -z $missing ]] || { echo "not exported: $missing"; exit 1; }

spirula links "$work/bin" 2>/dev/null
PATH=$work/bin:$PATH cargo run --quiet --manifest-path tests/clients/spirv-tools/Cargo.toml -- "$shader"
