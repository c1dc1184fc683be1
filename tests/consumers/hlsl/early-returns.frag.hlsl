#include "common.hlsli"

Texture2D sky() {
    for (int i = 0; i < layer; ++i) {
        if (i == hour) return dusk;
    }
    if (hour < 6) return night;
    return day;
}

PIXEL {
    Texture2D image = sky();
    return image.Sample(smooth, uv);
}
