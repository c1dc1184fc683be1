// Images and samplers to combine: single, in arrays, through parameters, and one that keeps another sampler.
// With -DSHARED the samplers have their images' bindings, as an HLSL front end numbers them.
#version 450
#extension GL_EXT_samplerless_texture_functions : require
#ifdef SHARED
#define BESIDE(image) image
#else
#define BESIDE(image) image + 10
#endif
layout(local_size_x = 16) in;
layout(std430, binding = 0) buffer Results { vec4 results[]; };
layout(binding = 1) uniform texture2D wall;
layout(binding = BESIDE(1)) uniform sampler wall_filter;
layout(binding = 2) uniform texture2D tiles[3];
layout(binding = BESIDE(2)) uniform sampler tile_filters[3];
layout(binding = 3) uniform texture2D sky;
layout(binding = 4) uniform sampler sky_filter;

vec4 look(texture2D image, sampler with, vec2 at) { return textureLod(sampler2D(image, with), at, 0.0); }
vec4 corner(texture2D image) { return texelFetch(image, textureSize(image, 1) - 1, 1); }

void main() {
    uint id = gl_LocalInvocationIndex;
    vec2 at = vec2(id, 15u - id) * 0.173 - 0.6;
    results[id] = look(wall, wall_filter, at) + 2.0 * look(sky, sky_filter, at);
    results[id + 16u] = corner(wall) + textureLod(sampler2D(wall, sky_filter), at, 1.0);
    for (int i = 0; i < 3; ++i) {
        results[id + 32u + 16u * i] = textureLod(sampler2D(tiles[i], tile_filters[i]), at, 0.0);
    }
}
