#include "common.hlsli"

static Texture2D current;

float4 look(float2 at) { return current.Sample(smooth, at); }

PIXEL {
    current = day;
    float4 first = look(uv);
    if (first.a < 0.5) current = night;
    return first + look(uv);
}
