#include "common.hlsli"

PIXEL {
    Texture2D front = day, back = tiles[layer];
    float4 sum = 0;
    for (int i = 0; i < hour; ++i) {
        sum += front.SampleLevel(smooth, uv, i);
        Texture2D old = front;
        front = back;
        back = old;
    }
    return sum;
}
