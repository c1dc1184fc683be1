#version 450
// benchmark: groups=1024 words=131072 exact=1
// A range query per invocation in an implicit binary tree of 65,535 keys, with a private stack and divergent paths.
const uint N = 1u << 16;
layout(local_size_x = 64) in;
layout(std430, binding = 0) buffer Data { uint keys[N], result[N]; };

void main() {
  uint low = gl_GlobalInvocationID.x * 2654435761u >> 16, high = low + 12u, sum = 0u;
  uint stack[20], depth = 0u;
  stack[depth++] = N / 2u;
  while (depth > 0u) {
    uint node = stack[--depth], key = keys[node], distance = (node & -node) >> 1;
    if (key >= low && key <= high) sum = sum * 31u + key;
    if (distance == 0u) continue;
    if (key > low) stack[depth++] = node - distance;
    if (key < high) stack[depth++] = node + distance;
  }
  result[gl_GlobalInvocationID.x] = sum;
}
