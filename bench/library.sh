#!/usr/bin/env bash
# bench/library.sh PREFIX DIR: Spirula's C library beside that of the SPIRV-Tools installed under PREFIX, in-process,
# on every .spv file under DIR. Prints the geometric mean of the speed-ups.
set -euo pipefail
prefix=$1 root=$(dirname "$0")/..
work=$(mktemp -d) && trap 'rm -rf "$work"' EXIT
mapfile -t modules < <(find "$2" -name '*.spv' | sort)

cargo build --quiet --release --manifest-path "$root/Cargo.toml" --package spirula-capi
cc -O2 -c "$root/bench/library.c" -I"$prefix/include" -o "$work/library.o"
cc "$work/library.o" -L"$prefix/lib" -Wl,-rpath,"$prefix/lib" -lSPIRV-Tools-opt -lSPIRV-Tools -o "$work/peer"
cc "$work/library.o" "$root/target/release/libspirula_capi.a" -lm -lpthread -ldl -o "$work/ours"
for side in peer ours; do "$work/$side" "${modules[@]}" >"$work/$side.txt"; done
paste "$work/peer.txt" "$work/ours.txt" | awk '
  { for (job = 1; job <= 4; job++) sum[job] += log($job / $(job + 4)) }
  END { split("-O val dis as", names); printf "%d modules:", NR
        for (job = 1; job <= 4; job++) printf " %s %.1fx", names[job], exp(sum[job] / NR); print "" }'
