#!/usr/bin/env bash
# `reduce` shrinks a shader that the peer miscompiles, and `verify` still finds the difference.
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

glslang -V --target-env vulkan1.1 --quiet ../shared/cases/faults/unroll-drops-last-exit-test.comp -o "$work/fault.spv"
# shellcheck disable=SC2016
differs=(sh -c 'spirv-opt -O "$1" -o "$1.opt" || exit 1; spirula verify --runs 50 --counterexample "$1.amber" "$1" "$1.opt"; test $? = 1' sh)
(cd "$work" && spirula reduce fault.spv -o small.spv -- "${differs[@]}" && "${differs[@]}" small.spv)
test $((2 * $(wc -c <"$work/small.spv"))) -lt "$(wc -c <"$work/fault.spv")"
