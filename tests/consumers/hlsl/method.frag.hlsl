#include "common.hlsli"

struct Probe {
    Texture2D image;
    float4 at(float2 uv) { return image.Sample(smooth, uv); }
};

PIXEL {
    Probe probe;
    probe.image = dusk;
    return probe.at(uv);
}
