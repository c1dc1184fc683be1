#include "common.hlsli"

struct Inputs { float4 color : COLOR0; float2 uv : TEXCOORD0; };

float4 shade(Inputs inputs) {
    return day.Sample(smooth, EvaluateAttributeSnapped(inputs.uv, int2(1, 2)))
         * EvaluateAttributeSnapped(inputs.color.zyx, int2(0, 3)).xyzz;
}

float4 main(Inputs inputs) : SV_Target { return shade(inputs); }
