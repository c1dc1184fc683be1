#include "common.hlsli"

float4 inner(Texture2D image, SamplerState with, float2 at) { return image.Sample(with, at); }
float4 outer(Texture2D image, float2 at) { return inner(image, sharp, at) + inner(image, smooth, at); }

PIXEL { return outer(day, uv) * outer(night, uv); }
