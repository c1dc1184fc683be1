#include "common.hlsli"

PIXEL {
    Texture2D sky;
    switch (hour) {
    case 0: sky = night; break;
    case 18: sky = dusk; break;
    default: sky = tiles[layer]; break;
    }
    uint width, height;
    sky.GetDimensions(width, height);
    return sky.Gather(sharp, uv) + sky.Load(int3(width - 1, height - 1, 0));
}
