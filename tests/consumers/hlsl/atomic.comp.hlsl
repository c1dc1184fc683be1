#include "common.hlsli"

void count(RWTexture2D<uint> image, uint2 at) { InterlockedAdd(image[at], 1); }

[numthreads(8, 8, 1)]
void main(uint3 id : SV_DispatchThreadID) {
    RWTexture2D<uint> target = counts;
    if (id.x > id.y) target = totals;
    count(target, id.xy);
    count(counts, id.yx);
    target[id.xy] = 0;
}
