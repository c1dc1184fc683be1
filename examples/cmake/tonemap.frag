#version 450

layout(binding = 0) uniform sampler2D scene;
layout(location = 0) in vec2 position;
layout(location = 0) out vec4 color;

vec3 reinhard(vec3 light) {
  return light / (light + 1.0);
}

void main() {
  vec3 light = texture(scene, position).rgb;
  color = vec4(reinhard(light), 1.0);
}
