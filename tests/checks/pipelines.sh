#!/usr/bin/env bash
# --pipeline gives valid modules for the graphics stages of each sample. Also prints what it removes beyond -O.
set -euo pipefail
shopt -s nullglob extglob
work=$(mktemp -d) && trap 'rm -rf "$work"' EXIT

for fragment in ../shared/corpus/samples/*.frag.spv; do
  stages=("${fragment%.frag.spv}".@(vert|tesc|tese|geom|task|mesh|frag).spv)
  # These two have stages under another name between their vertex and fragment shaders.
  case $fragment in
  */displacement-base.*) stages+=("${fragment%/*}"/displacement-displacement.tes[ce].spv) ;;
  */viewportarray-scene.*) stages+=("${fragment%/*}"/viewportarray-multiview.geom.spv) ;;
  esac
  if ((${#stages[@]} > 1)); then
    spirula opt -O --pipeline "${stages[@]}" --out-dir "$work/out" 2>>"$work/log" || echo "failed: $fragment"
  fi
done
find "$work/out" -name '*.spv' -print0 | xargs -0 -n1 spirv-val --target-env vulkan1.3 --scalar-block-layout
! grep -v 'stages, optimized' "$work/log" || exit 1
awk '{ before += $8; after += $10; changed += $10 < $8 }
  END { printf "%d valid pipelines, %d smaller: %d -> %d bytes\n", NR, changed, before, after }' "$work/log"
