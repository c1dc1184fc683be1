#!/usr/bin/env bash
# Holds the executor's sampling against lavapipe's. With --time, times a textured draw beside both drivers instead.
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cc -O1 -o "$scratch/render" "$(dirname "$0")/render.c" -lvulkan

glslang --quiet -V --stdin -S vert -o "$scratch/vertex.spv" <<'END'
#version 450
layout(location = 0) out vec2 uv;
void main() {
  uv = vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) * 2.0;
  gl_Position = vec4(uv * 2.0 - 1.0, 0.0, 1.0) * (gl_VertexIndex == 1 ? 1.5 : 1.0);
}
END

# Compiles a fragment shader from a sampler type and an expression. No `p` lies on a texel's edge, and no `lod` on a tie.
shader() {
  glslang --quiet -V --stdin -S frag -o "$scratch/fragment.spv" <<END
#version 450
layout(binding = 0) uniform $1 t;
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 color;
void main() {
  ivec2 i = ivec2(gl_FragCoord.xy);
  vec3 p = (vec3(i, i.x ^ i.y) * 3.0 - 39.5) / 32.0;
  float lod = float((i.x + 3 * i.y) % 9) * 0.5 - 0.3;
  color = vec4($2);
}
END
  described="$2"
  {
    echo '#!amber'
    for stage in vertex fragment; do
      printf 'SHADER %s %s SPIRV-ASM\n%s\nEND\n' $stage $stage "$(spirula dis "$scratch/$stage.spv")"
    done
  } >"$scratch/shaders"
}

script() {
  "$scratch/render" "$scratch"/{vertex,fragment}.spv "$@" | cat "$scratch/shaders" - >"$scratch/test.amber"
}

if [[ ${1-} == --time ]]; then
  shader sampler2D 'texture(t, uv * 90.0) * texture(t, uv.yx * 3.0)'
  for driver in SWIFTSHADER LAVAPIPE; do
    VK_DRIVER_FILES=${!driver} script R8G8B8A8_UNORM 2d linear linear linear repeat 0 20
    echo "$driver $(tail -1 "$scratch/test.amber" | cut -c3-)"
  done
  start=$(date +%s%N)
  spirula run "$scratch/test.amber" >/dev/null
  echo "Spirula $((($(date +%s%N) - start) / 20000)) us"
  exit
fi

count=0 failed=0
# Format, shape, three filters, address mode, and the tolerance: Vulkan allows weights of a few bits.
check() {
  VK_DRIVER_FILES=$LAVAPIPE script "$@"
  count=$((count + 1))
  if ! spirula run "$scratch/test.amber" >/dev/null 2>"$scratch/errors"; then
    echo "$described, $*: $(head -1 "$scratch/errors")"
    failed=$((failed + 1))
  fi
}

shader sampler2D 'textureLod(t, p.xy, lod)'
for mode in repeat mirrored_repeat clamp_to_edge clamp_to_border mirror_clamp_to_edge; do
  check R8G8B8A8_UNORM 2d nearest nearest nearest $mode 0.0001
  check R8G8B8A8_UNORM 2d linear linear linear $mode 0.016
  check R32G32B32A32_SFLOAT 2d nearest linear nearest $mode 0.004
  check R32G32B32A32_SFLOAT 2d linear nearest linear $mode 0.004
done
for format in R8_UNORM R8G8_SNORM B8G8R8A8_SRGB R5G6B5_UNORM_PACK16 A2B10G10R10_UNORM_PACK32 B10G11R11_UFLOAT_PACK32 \
  R16G16_UNORM R16G16B16A16_SFLOAT; do
  check $format 2d nearest nearest nearest repeat 0.004
  check $format 2d linear linear linear clamp_to_edge 0.016
done
while read -r type format shape tolerance expression; do
  shader "$type" "$expression"
  check "$format" "$shape" linear linear linear mirrored_repeat "$tolerance"
done <<'END'
sampler2D R32G32B32A32_SFLOAT 2d 0.004 textureLodOffset(t, p.xy, lod, ivec2(-3, 2))
sampler2D R32G32B32A32_SFLOAT 2d 0.004 textureProjLod(t, vec3(p.xy, 2.0), lod)
sampler2D R32G32B32A32_SFLOAT 2d 0.004 textureGather(t, p.xy, 2)
sampler2D R32G32B32A32_SFLOAT 2d 0.004 textureGatherOffsets(t, p.xy, ivec2[](ivec2(1), ivec2(-2, 0), ivec2(3), ivec2(0, 1)))
sampler2D R32G32B32A32_SFLOAT 2d 0.004 texelFetch(t, i % 4, i.x % 3) + vec4(textureSize(t, i.y % 4), textureQueryLevels(t), 0)
sampler2D R32G32B32A32_SFLOAT 2d 0.07 textureGrad(t, p.xy, vec2(exp2(lod) / 16.0, 0.0), vec2(0.0, 0.01))
sampler2D R32G32B32A32_SFLOAT 2d 0.07 texture(t, p.xy)
sampler2D R32G32B32A32_SFLOAT 2d 0.07 texture(t, p.xy, lod)
sampler2D R32G32B32A32_SFLOAT 2d 0.1 textureQueryLod(t, p.xy * 3.0), 0, 0
sampler2D R32G32B32A32_SFLOAT 2d 0.001 uv, gl_FragCoord.w, dFdxFine(uv.x)
sampler2DArray R32G32B32A32_SFLOAT array 0.004 textureLod(t, p * vec3(1, 1, 3), lod)
sampler3D R32G32B32A32_SFLOAT 3d 0.004 textureLod(t, p, lod)
samplerCube R32G32B32A32_SFLOAT cube 0.004 textureLod(t, p + vec3(0, 0.003, 0.007), lod)
sampler2DShadow D16_UNORM 2d 0.004 textureLod(t, vec3(p.xy, 0.5), lod)
sampler2DShadow D16_UNORM 2d 0.004 textureGather(t, p.xy, 0.3)
END
echo "$count ways of sampling, $failed differ from lavapipe"
((failed == 0))
