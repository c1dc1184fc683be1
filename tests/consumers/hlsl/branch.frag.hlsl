#include "common.hlsli"

PIXEL {
    Texture2D sky = day;
    if (uv.x > 0.5) sky = night;
    return sky.Sample(smooth, uv) + sky.SampleBias(sharp, uv, 1.5, int2(1, 2)) + sky.CalculateLevelOfDetail(smooth, uv);
}
