#version 450
// A layered material in which most layers are switched off. Code that is moved out of their branches runs in vain.
layout(local_size_x = 64) in;
layout(std430, binding = 0) buffer Data { uint settings; vec4 colours[]; };

vec3 interference(vec3 direction) {
  vec3 sum = cos(direction * 7.0) * exp(-direction * direction);
  vec3 phase = atan(sum, direction + 2.0);
  return sqrt(abs(sin(phase * 3.0) / (1.5 + cos(phase)))) * pow(abs(sum) + 0.1, vec3(2.2));
}

vec3 layer(vec3 direction, float weight, bool has_film) {
  if (weight == 0.0) return vec3(0.0);
  return weight * (has_film ? interference(direction) : direction * direction);
}

void main() {
  vec3 direction = normalize(vec3(gl_GlobalInvocationID.x % 97u, gl_GlobalInvocationID.x % 89u, 40.0));
  // The driver cannot know that these are all false.
  bvec4 is_on = equal(uvec4(settings), uvec4(1, 2, 3, 4));
  vec3 colour = vec3(0.0);
  for (int light = 0; light < 16; ++light) {
    vec3 halfway = normalize(direction + vec3(light, 1.0, 2.0));
    colour += layer(halfway, 1.0, is_on.x) + layer(halfway, float(is_on.y), is_on.w) + layer(halfway, float(is_on.z), true);
  }
  colours[gl_GlobalInvocationID.x] = vec4(colour, 1.0);
}
