#include "common.hlsli"

PIXEL {
    Texture2D sky = day;
    SamplerState with = smooth;
    return sky.Sample(with, uv);
}
