#version 450
// A coiled shell, drawn with a logarithmic spiral.
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 color;

void main() {
  const float TAU = 6.2831853;
  vec2 p = (uv - vec2(0.56, 0.47)) * 2.0;
  float angle = atan(p.y, p.x) / TAU, whorl = log2(length(p)) * 0.8 - angle;
  float across = fract(whorl), along = angle + floor(whorl);
  float tube = 1.0 - pow(abs(across - 0.6) / 0.4, 2.0);
  float edge = smoothstep(0.0, 0.015 / length(p), tube) * smoothstep(-0.62, -0.625, along);
  float chamber = smoothstep(0.0, 0.18, abs(fract(along * 20.0 + 0.5 * tube) - 0.5));
  vec3 shell = mix(vec3(0.85, 0.5, 0.3), vec3(1.0, 0.96, 0.86), chamber) * (0.45 + 0.55 * sqrt(max(tube, 0.0)));
  color = vec4(mix(mix(vec3(0.02, 0.2, 0.3), vec3(0.01, 0.04, 0.12), uv.y), shell, edge), 1.0);
}
