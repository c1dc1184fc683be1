#include "common.hlsli"

float height(Texture2D image, float2 at) { return image.SampleLevel(smooth, at, 0).x; }

float4 main(float3 position : POSITION) : SV_Position {
    Texture2D map = day;
    if (position.z < 0) map = night;
    return float4(position.x, height(map, position.xz), position.z, 1);
}
