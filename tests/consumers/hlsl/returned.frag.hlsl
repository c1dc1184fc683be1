#include "common.hlsli"

Texture2D sky() { return night; }

PIXEL {
    Texture2D image = sky();
    return image.Sample(smooth, uv);
}
