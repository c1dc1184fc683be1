#version 450
// Blurs the bright parts of a picture along one axis. bloom.spvasm is this file, compiled by glslang.
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) uniform sampler2D scene;
layout(binding = 1, rgba16f) uniform writeonly image2D glow;
layout(push_constant) uniform Settings { vec2 direction; float threshold; float knee; };

struct Tap { vec3 colour; float weight; };

float luminance(vec3 colour) { return dot(colour, vec3(0.2126, 0.7152, 0.0722)); }

float gaussian(float x, float sigma) { return exp(-x * x / (2.0 * sigma * sigma)) / (sigma * sqrt(6.2831853)); }

vec3 bright(vec3 colour) {
    float level = luminance(colour);
    if (level <= threshold) return vec3(0.0);
    return colour * smoothstep(threshold, threshold + knee, level);
}

Tap tap(vec2 centre, vec2 texel, int offset) {
    Tap result;
    result.weight = gaussian(float(offset), 1.2);
    result.colour = bright(textureLod(scene, centre + direction * texel * float(offset), 0.0).rgb);
    return result;
}

void main() {
    vec2 texel = 1.0 / vec2(imageSize(glow));
    vec2 centre = (vec2(gl_GlobalInvocationID.xy) + 0.5) * texel;
    Tap sum = Tap(vec3(0.0), 0.0);
    for (int offset = -3; offset <= 3; ++offset) {
        Tap next = tap(centre, texel, offset);
        sum.colour += next.colour * next.weight;
        sum.weight += next.weight;
    }
    imageStore(glow, ivec2(gl_GlobalInvocationID.xy), vec4(sum.colour / sum.weight, 1.0));
}
