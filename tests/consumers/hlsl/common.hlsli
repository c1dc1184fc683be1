// The resources that the shaders in this directory pass around. Each shader is illegal for Vulkan as glslang emits it.
Texture2D day, night, dusk;
Texture2D tiles[4];
SamplerState sharp, smooth;
RWTexture2D<uint> counts, totals;
cbuffer Frame { int hour; int layer; };
#define PIXEL float4 main(float2 uv : TEXCOORD0) : SV_Target
