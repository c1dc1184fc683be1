#include "common.hlsli"

float4 look(Texture2D image, float2 at) { return image.SampleLevel(smooth, at, 0); }

PIXEL {
    float4 sum = 0;
    for (int row = 0; row < 2; ++row) {
        for (int column = row; column < 2; ++column) sum += look(tiles[row * 2 + column], uv);
    }
    return sum;
}
