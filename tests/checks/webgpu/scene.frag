#version 460
layout(push_constant) uniform Push { float weights[6]; mat2 rotation; } push;
layout(binding = 0) uniform Material { mat3x2 mixer; layout(row_major) mat4 grade; float gains[4]; } material;
layout(binding = 1) uniform sampler2D tiles[2];
layout(binding = 2) uniform sampler2D heights;
struct Surface { vec2 uv; vec3 tints[2]; };
layout(location = 0) in Surface surface;
layout(location = 3) flat in int instance;
layout(location = 0) out vec4 color;

void main() {
    int column = int(gl_FragCoord.x);
    vec4 texel = texture(tiles[instance & 1], surface.uv) + texelFetchOffset(heights, ivec2(column & 1), 0, ivec2(1, 2));
    texel += texture(heights, surface.uv);
    vec2 mixed = material.mixer * surface.tints[column & 1];
    color = material.grade * texel * push.weights[column % 6] + vec4(mixed, material.gains[column & 3], instance);
}
