#include "common.hlsli"

void choose(out Texture2D image, inout SamplerState with) {
    image = dusk;
    if (hour > 20) with = sharp;
}

PIXEL {
    Texture2D sky;
    SamplerState with = smooth;
    choose(sky, with);
    return sky.Sample(with, uv);
}
