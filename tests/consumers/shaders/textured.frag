// What naga's reader refuses until it is split: combined image samplers, one of them as a parameter.
#version 450
layout(binding = 0) uniform sampler2D albedo;
layout(binding = 1) uniform sampler2D detail;
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 color;

vec4 twice(sampler2D image) { return texture(image, uv * 2.0); }

void main() {
    color = texture(albedo, uv) * twice(detail) + texelFetch(albedo, textureSize(albedo, 0) / 2, 0);
}
