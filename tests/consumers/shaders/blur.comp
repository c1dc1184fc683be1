// Loads and stores on a float image, in functions and a loop, beside an integer image type that is declared already.
#version 450
layout(local_size_x = 16) in;
layout(std430, binding = 0) buffer Results { vec4 results[]; };
layout(r32f, binding = 1) uniform image2D heights;
layout(r32ui, binding = 2) uniform uimage2D unused;

vec4 at(int y) { return imageLoad(heights, ivec2(gl_LocalInvocationIndex, y)); }

void main() {
    vec4 sum = vec4(0.0);
    for (int y = 0; y < 15; ++y) {
        sum += at(y);
        imageStore(heights, ivec2(gl_LocalInvocationIndex, y), (at(y) + at(y + 1)) * 0.5);
    }
    results[gl_LocalInvocationIndex] = sum;
}
