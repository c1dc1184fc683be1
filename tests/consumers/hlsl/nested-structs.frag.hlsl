#include "common.hlsli"

struct Layer { Texture2D image; float2 shift; };
struct Stack { Layer top; Layer bottom; };

PIXEL {
    Stack stack;
    stack.top.image = day;
    stack.top.shift = 1;
    stack.bottom.image = night;
    stack.bottom.shift = 2;
    if (uv.x > 0.5) stack.top = stack.bottom;
    Texture2D image = stack.top.image;
    return image.Sample(smooth, uv + stack.top.shift);
}
