// Combined image samplers to split: single, in arrays, through parameters, under branches, with derivatives.
#version 450
#extension GL_EXT_nonuniform_qualifier : require
#extension GL_KHR_compute_shader_derivatives : require
layout(local_size_x = 4, local_size_y = 4) in;
layout(derivative_group_quadsKHR) in;
layout(std430, binding = 0) buffer Results { vec4 results[]; };
layout(binding = 1) uniform sampler2D wall;
layout(binding = 2) uniform sampler2D tiles[3];
layout(binding = 5) uniform sampler2D sky;

vec4 look(sampler2D image, vec2 at) { return textureLod(image, at, 0.0) + texelFetch(image, ivec2(3, 1), 1); }

void main() {
    uint id = gl_LocalInvocationIndex;
    // Two texels apart, so that the level of detail is 1 however it is computed.
    vec2 at = vec2(gl_LocalInvocationID.xy) * 0.125 - 0.29;
    results[id] = id % 3u == 0u ? look(wall, at) : look(sky, at);
    results[id + 16u] = look(tiles[2], at) + textureGather(wall, at, 2);
    results[id + 32u] = texture(tiles[nonuniformEXT(id % 3u)], at);
    results[id + 48u] = texture(tiles[nonuniformEXT(id % 2u)], at, 1.0);
    results[id + 64u] = textureProj(tiles[nonuniformEXT(id % 2u + 1u)], vec3(at * 4.0, 4.0));
}
