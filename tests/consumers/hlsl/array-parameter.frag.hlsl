#include "common.hlsli"

float4 pick(Texture2D images[4], float2 at) { return images[layer].Sample(smooth, at); }

PIXEL { return pick(tiles, uv); }
