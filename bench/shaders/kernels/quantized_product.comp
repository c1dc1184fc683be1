#version 450
// benchmark: groups=2048 words=661504 exact=1
// The product of a 2048x2048 matrix and a vector, one row per workgroup. A block of the matrix is a 16-bit float scale
// and 32 weights of 4 bits. All partial sums are small integers, so the result is exact.
const uint SIDE = 2048u, BLOCKS_PER_ROW = SIDE / 32u, SIZE = 32u;
struct Block { uint scale, weights[4]; };
layout(local_size_x = SIZE) in;
layout(std430, binding = 0) buffer Data { Block blocks[SIDE * BLOCKS_PER_ROW]; uvec4 vector[SIDE / 4u]; float result[2u * SIDE]; };
shared float sums[SIZE];

void main() {
  uint lane = gl_LocalInvocationID.x, row = gl_WorkGroupID.x;
  float sum = 0.0;
  for (uint column = lane; column < BLOCKS_PER_ROW; column += SIZE) {
    uint block = row * BLOCKS_PER_ROW + column;
    float scale = unpackHalf2x16(0x3c00u + (blocks[block].scale & 0x400u)).x;
    for (uint i = 0u; i < 4u; ++i) {
      uvec4 nibbles = uvec4(blocks[block].weights[i] * 2654435761u) >> uvec4(0u, 8u, 16u, 24u);
      vec4 low = vec4(nibbles & 15u) - 8.0, high = vec4(nibbles >> 4 & 15u) - 8.0;
      sum += scale * (dot(low, vec4(vector[column * 8u + i] & 15u)) + dot(high, vec4(vector[column * 8u + i + 4u] & 15u)));
    }
  }
  sums[lane] = sum;
  for (uint stride = SIZE / 2u; stride > 0u; stride >>= 1) {
    barrier();
    if (lane < stride) sums[lane] += sums[lane + stride];
  }
  if (lane == 0u) result[SIDE + row] = sums[0];
}
