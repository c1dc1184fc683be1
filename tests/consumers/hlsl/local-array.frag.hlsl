#include "common.hlsli"

PIXEL {
    Texture2D skies[3];
    skies[0] = day;
    skies[1] = night;
    skies[hour % 3] = dusk;
    return skies[layer].Sample(smooth, uv);
}
