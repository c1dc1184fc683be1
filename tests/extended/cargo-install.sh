#!/usr/bin/env bash
# Outside the checkout, an install from git and one from the packaged crates both optimize a shader. Each
# packaged crate has its README and licences.
# They are debug builds that reuse the workspace's compiled dependencies, since this checks the packaging and not the speed.
set -euo pipefail
work=$(mktemp -d) && trap 'rm -rf "$work"' EXIT
checkout=$PWD
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$checkout/target}

cargo package --quiet --workspace --exclude xtask --exclude spirula-generate \
  --exclude spirula-python --exclude spirula-wasm --no-verify --allow-dirty --target-dir "$work/target"
cd "$work"
cargo install --quiet --debug --locked --root from-git --git "file://$checkout" spirula

mkdir unpacked
patches=()
for crate in target/package/*.crate; do
  tar -xf "$crate" -C unpacked
  directory=$(basename "$crate" .crate)
  [[ -s unpacked/$directory/README.md ]]
  for license in LICENSE-{APACHE,MIT}; do cmp "$checkout/$license" "unpacked/$directory/$license"; done
  rm "unpacked/$directory/Cargo.lock"
  [[ $directory == spirula-[0-9]* || $directory == spirula-capi-* ]] || patches+=(--config "patch.crates-io.${directory%-*}.path='$work/unpacked/$directory'")
done
cargo install --quiet --debug --root from-package --path unpacked/spirula-[0-9]* "${patches[@]}"

# Debug and release builds give the same bytes.
module=$checkout/../shared/corpus/heavy/materialx-glslang/standard_surface.spv
for root in from-git from-package; do
  "$root"/bin/spirula opt -O "$module" -o out.spv
  spirula opt -O "$module" -o - | cmp - out.spv
done
echo "cargo install from git and from the packaged crates gives the command's $(wc -c <out.spv) bytes."
