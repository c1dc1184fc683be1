#!/usr/bin/env bash
# Generated modules and their optimized forms against the reference validator. FULL=1 checks more of them.
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

count=30
[[ -z ${FULL-} ]] || count=100
cargo xtask soak --count $count --emit "$work/modules"
for directory in "$work"/modules/*; do
  spirv-val --target-env "${directory##*/}" "$directory"
done
