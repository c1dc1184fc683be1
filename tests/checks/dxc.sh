#!/usr/bin/env bash
# DXC's own pass list on its unlegalized output: valid modules, with the capabilities and bindings that spirv-opt gives.
set -euo pipefail
report=$(mktemp)
trap 'rm -f "$report"' EXIT

# In these modules spirv-opt is wrong, so check_dxc.py counts a needed capability as a fault. Each has a ray with
# SkipAABBsKHR or SkipTrianglesKHR, for which the specification requires RayTraversalPrimitiveCullingKHR.
expected='(rayquery_init_[hv]s|acceleration-structure\.ray_query|rt(diffuse|reflection|shadow)CS|raytraceCS_rtapi)'
expected+='\.spv: keeps RayTraversalPrimitiveCullingKHR$'
# spirv-opt deletes an output of type double that is only assigned an undefined value. Spirula removes the store but keeps
# the output, since the next stage may declare it.
expected+='|signature\.packing\.spv: keeps Float64$'

check_dxc.py ../shared/corpus/dxc/modules.tar.xz --max-faults 9 | tee "$report"
! grep '^FAIL' "$report" | grep -Ev "$expected"
