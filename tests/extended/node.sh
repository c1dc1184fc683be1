#!/usr/bin/env bash
# In an empty directory outside the checkout, the `npm pack` archive passes its tests in Node.js and in Chromium, with
# and without a bundler, and optimizes a heavy shader to the bytes that the `spirula` on PATH gives.
# PROFILE=dev makes the build quick.
set -euo pipefail
# shellcheck source=/dev/null
source bindings/packages.sh
work=$(mktemp -d) && trap 'rm -rf "$work"' EXIT
command -v chromium >/dev/null || { apt-get update -qq && apt-get install -y -qq chromium >/dev/null; }

build_npm_archive
cp bindings/node/test/* bindings/fixtures/* crates/spirula/tests/files/{answer,link_*}.spvasm "$work"
cp ../shared/corpus/heavy/materialx-glslang/standard_surface.spv "$work/heavy.spv"
cd "$work"
spirula opt -O heavy.spv -o expected.spv
echo '{ "type": "module" }' >package.json
npm install --silent "${packages:?}"/*.tgz playwright-core vite
CHROMIUM=${CHROMIUM:-$(command -v chromium)} node --test --test-concurrency=1 --test-reporter=spec
echo "The npm package gives the command's $(wc -c <expected.spv) bytes."
