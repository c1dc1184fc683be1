#!/usr/bin/env bash
# bench/bindings.sh [DIRECTORY...]: times -O through the Rust library, the wheel and the npm package, on the .spv files
# under each directory. docs/platforms.md has the method. ROUNDS and RUNS set the number of samples.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=/dev/null
source bindings/packages.sh
(($#)) || set -- ../shared/corpus/{light,heavy}
rounds=${ROUNDS:-3} runs=${RUNS:-5}
work=$(mktemp -d) && trap 'rm -rf "$work"' EXIT

build_wheel
build_npm_archive
cargo build --quiet --release --package spirula-python --features extension --example time_library
python3 -m venv "$work/venv"
"$work/venv/bin/pip" install --quiet --no-index "${packages:?}"/*.whl
tar -xf "$packages"/*.tgz -C "$work"

for directory in "$@"; do
  mapfile -t modules < <(find "$directory" -name '*.spv' | sort)
  for ((round = 0; round < rounds; round++)); do
    "$CARGO_TARGET_DIR/release/examples/time_library" "$runs" "${modules[@]}" >"$work/rust"
    "$work/venv/bin/python" bench/bindings/time_python.py "$runs" "${modules[@]}" >"$work/python"
    node bench/bindings/time-wasm.mjs "$work/package" "$runs" "${modules[@]}" >"$work/wasm"
    paste "$work"/{rust,python,wasm} | nl
  done | awk -v directory="${directory##*/}" -v count=${#modules[@]} '
    { for (side = 2; side <= 4; side++) if (!(($1, side) in best) || $side < best[$1, side]) best[$1, side] = $side }
    END {
      for (side = 2; side <= 4; side++) for (row = 1; row <= count; row++) {
        mean[side] += log(best[row, side]) / count
        total[side] += best[row, side]
      }
      format = "%s, %d modules, %s: Rust %.3f ms, Python %.3f times that, wasm %.2f times that\n"
      printf format, directory, count, "geometric mean", 1000 * exp(mean[2]), exp(mean[3] - mean[2]), exp(mean[4] - mean[2])
      printf format, directory, count, "total", 1000 * total[2], total[3] / total[2], total[4] / total[2]
    }'
done
