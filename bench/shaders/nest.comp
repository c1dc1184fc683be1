#version 450
#extension GL_EXT_control_flow_attributes : require
// A nest of hinted loops with a break and a continue, around a search that stays a loop.
layout(local_size_x = 64) in;
layout(std430, binding = 0) buffer Data { uint words[]; };

uint root(uint x) {
  uint low = 0u, high = 256u;
  while (high - low > 1u) {
    uint middle = (low + high) / 2u;
    if (middle * middle > x) high = middle; else low = middle;
  }
  return low;
}

void main() {
  uint x = words[gl_GlobalInvocationID.x], sums[4] = uint[](0u, 0u, 0u, 0u);
  [[unroll]] for (uint row = 0u; row < 4u; ++row) {
    [[unroll]] for (uint column = 0u; column < 4u; ++column) {
      if (row == column) continue;
      x = x * 1664525u + 1013904223u;
      if (x < 1000000u) break;
      sums[column] += root(x >> 16);
    }
  }
  words[gl_GlobalInvocationID.x] = sums[0] ^ sums[1] << 8 ^ sums[2] << 16 ^ sums[3] << 24;
}
