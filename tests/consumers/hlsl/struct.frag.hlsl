#include "common.hlsli"

struct Material { Texture2D image; SamplerState with; float gain; };

float4 shade(Material material, float2 at) { return material.gain * material.image.Sample(material.with, at); }

PIXEL {
    Material material;
    material.image = day;
    material.with = sharp;
    material.gain = 2;
    return shade(material, uv);
}
