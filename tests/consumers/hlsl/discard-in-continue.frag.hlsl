#include "common.hlsli"

int advance(Texture2D image, float2 at) {
    if (image.SampleLevel(sharp, at, 0).a < 0.5) discard;
    return 1;
}

PIXEL {
    float4 sum = 0;
    for (int i = 0; i < hour; i += advance(night, uv * i)) sum += i;
    return sum;
}
