#!/usr/bin/env bash
# pip builds the package from the git URL of HEAD and from a source distribution, and each optimizes a heavy shader to
# the bytes that the `spirula` on PATH gives. They are debug builds, since this checks the packaging and not the speed.
# The arguments select among `git` and `sdist`.
set -euo pipefail
(($#)) || set -- git sdist
checkout=$PWD module=$PWD/../shared/corpus/heavy/materialx-glslang/standard_surface.spv
work=$(mktemp -d) && trap 'rm -rf "$work"' EXIT
# Cargo would take the artifacts of a copy of the workspace for those of the checkout, so they get their own directory.
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$checkout/target}/pip-source
export MATURIN_PEP517_ARGS='--profile dev' CARGO_PROFILE_DEV_DEBUG=false CARGO_INCREMENTAL=0

spirula opt -O "$module" -o "$work/expected.spv"
cd "$work"
for source in "$@"; do
  python3 -m venv "$source"
  requirement="git+file://$checkout@$(git -C "$checkout" rev-parse HEAD)#subdirectory=bindings/python"
  if [[ $source == sdist ]]; then
    sdist/bin/pip install --quiet build
    sdist/bin/python -B -m build --quiet --sdist --outdir . "$checkout/bindings/python"
    requirement=$(echo spirula-*.tar.gz)
    # An archive has fixed modification times, by which Cargo cannot tell that a file has changed.
    rm -rf "$CARGO_TARGET_DIR"/debug/{.fingerprint,build}/spirula*
  fi
  "$source/bin/pip" install --quiet --no-cache-dir "$requirement"
  "$source/bin/spirula" opt -O "$module" -o - | cmp - expected.spv
  "$source/bin/python" -c 'import sys, spirula; sys.stdout.buffer.write(spirula.optimize(sys.stdin.buffer.read()))' \
    <"$module" | cmp - expected.spv
  echo "pip install from $source gives the command's $(wc -c <expected.spv) bytes."
done
