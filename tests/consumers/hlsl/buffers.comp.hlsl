#include "common.hlsli"

RWStructuredBuffer<float4> front, back;
StructuredBuffer<float4> weights;

void blend(RWStructuredBuffer<float4> target, StructuredBuffer<float4> by, uint at) { target[at] *= by[at]; }

[numthreads(64, 1, 1)]
void main(uint id : SV_GroupIndex) {
    blend(front, weights, id);
    blend(back, weights, id);
}
