#include "common.hlsli"

TextureCubeArray near, far;
SamplerComparisonState less;

PIXEL {
    TextureCubeArray shadows = near;
    if (uv.y > 0.25) shadows = far;
    return shadows.SampleCmp(less, float4(uv, 1, layer), 0.5);
}
