#version 310 es
// GLSL ES 3.1: an exchange, a load and a store on a float image.
#extension GL_OES_shader_image_atomic : require
layout(local_size_x = 16, local_size_y = 8) in;
layout(std430, binding = 0) buffer Results { vec4 results[]; };
layout(r32f, binding = 1) uniform coherent highp image2D heights;

void main() {
    ivec2 upper = ivec2(gl_LocalInvocationID.xy), lower = upper + ivec2(0, imageSize(heights).y / 2);
    float old = imageAtomicExchange(heights, upper, float(upper.x) * -0.37);
    vec4 texel = imageLoad(heights, lower);
    imageStore(heights, lower, texel * 1.5 + old);
    results[gl_LocalInvocationIndex] = texel + vec4(old, 0.0, 0.0, 0.0);
}
