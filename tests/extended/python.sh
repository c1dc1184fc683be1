#!/usr/bin/env bash
# In a fresh virtual environment outside the checkout, the wheel passes its tests, and both its functions and its
# command optimize a heavy shader to the bytes that the `spirula` on PATH gives. PROFILE=dev makes the build quick.
set -euo pipefail
# shellcheck source=/dev/null
source bindings/packages.sh
checkout=$PWD module=$PWD/../shared/corpus/heavy/materialx-glslang/standard_surface.spv
work=$(mktemp -d) && trap 'rm -rf "$work"' EXIT

build_wheel
spirula opt -O "$module" -o "$work/expected.spv"
cd "$work"
python3 -m venv venv
venv/bin/pip install --quiet --no-index "${packages:?}"/*.whl
venv/bin/spirula opt -O "$module" -o - | cmp - expected.spv
venv/bin/python -c 'import sys, spirula; sys.stdout.buffer.write(spirula.optimize(sys.stdin.buffer.read()))' <"$module" |
  cmp - expected.spv

venv/bin/pip install --quiet mypy numpy pytest
venv/bin/python -m mypy.stubtest spirula._native
PATH=$work/venv/bin:$PATH venv/bin/python -B -m pytest --quiet -p no:cacheprovider "$checkout/bindings/python/tests"
echo "The wheel gives the command's $(wc -c <expected.spv) bytes."
