#version 460
layout(push_constant) uniform Push { float weights[6]; mat2 rotation; } push;
layout(binding = 2) uniform sampler2D heights;
struct Surface { vec2 uv; vec3 tints[2]; };
layout(location = 0) out Surface surface;
layout(location = 3) flat out int instance;

void main() {
    vec2 corner = vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) * 2.0;
    surface.uv = push.rotation * corner;
    surface.tints[0] = vec3(corner, push.weights[gl_VertexIndex]);
    surface.tints[1] = textureLod(heights, corner * 0.3 + 0.1, 0.0).rgb;
    instance = gl_BaseInstance;
    gl_PointSize = 3.0;
    gl_Position = vec4(corner * 2.0 - 1.0, 0.5, 1.0);
}
