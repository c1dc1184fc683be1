// Resources chosen by branches, switches, loops and local arrays. With -DPLAIN, each lookup names its resources instead.
[[vk::binding(0)]] RWStructuredBuffer<float4> results;
[[vk::binding(1)]] Texture2D day;
[[vk::binding(2)]] Texture2D night;
[[vk::binding(3)]] Texture2D tiles[3];
[[vk::binding(4)]] SamplerState sharp;
[[vk::binding(5)]] SamplerState smooth;

#define LOOK(image, with) image.SampleLevel(with, at, 0)

#ifndef PLAIN
Texture2D pick(uint id) {
    switch (id % 3) {
    case 0: return day;
    case 1: return tiles[uint(results[255].x) + 2];
    default: return night;
    }
}
#endif

[numthreads(16, 1, 1)]
void main(uint id : SV_GroupIndex) {
    float2 at = float2(id, 15 - id) * 0.173 - 0.6;
    float4 a, b, c, d = 0;
#ifdef PLAIN
    if (id < 4) a = LOOK(night, smooth); else if (id < 8) a = LOOK(day, smooth); else a = LOOK(day, sharp);
    if (id % 3 == 0) b = LOOK(day, sharp); else if (id % 3 == 1) b = LOOK(tiles[2], sharp); else b = LOOK(night, sharp);
    if (id % 2 == 0) c = LOOK(night, smooth); else c = LOOK(tiles[1], smooth);
    for (uint i = 0; i < id % 5; ++i) { if (i % 2 == 0) d = 2 * d + LOOK(day, sharp); else d = 2 * d + LOOK(night, sharp); }
#else
    Texture2D sky = day;
    SamplerState with = sharp;
    if (id < 4) sky = night;
    if (id < 8) with = smooth;
    a = LOOK(sky, with);
    Texture2D picked = pick(id);
    b = LOOK(picked, sharp);
    Texture2D both[2];
    both[0] = night;
    both[1] = tiles[1];
    c = LOOK(both[id % 2], smooth);
    Texture2D front = day, back = night;
    for (uint i = 0; i < id % 5; ++i) {
        d = 2 * d + LOOK(front, sharp);
        Texture2D old = front;
        front = back;
        back = old;
    }
#endif
    results[id] = a;
    results[id + 16] = b;
    results[id + 32] = c;
    results[id + 48] = d;
}
