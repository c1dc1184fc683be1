#include "common.hlsli"

Texture2D grid[3][2];

float4 look(Texture2D image, float2 at) { return image.Sample(smooth, at); }

PIXEL { return look(grid[layer][1], uv) + look(grid[2][hour], uv); }
