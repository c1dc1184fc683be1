#version 450
// benchmark: groups=2048 words=1048576 exact=1
// Inclusive prefix sums of 256 words per workgroup, by doubling strides in workgroup memory.
const uint N = 1u << 19, SIZE = 256u;
layout(local_size_x = SIZE) in;
layout(std430, binding = 0) buffer Data { uint source[N], result[N]; };
shared uint sums[SIZE];

void main() {
  uint lane = gl_LocalInvocationID.x, sum = source[gl_GlobalInvocationID.x] * 2654435761u >> 20;
  for (uint stride = 1u; stride < SIZE; stride <<= 1) {
    sums[lane] = sum;
    barrier();
    if (lane >= stride) sum += sums[lane - stride];
    barrier();
  }
  result[gl_GlobalInvocationID.x] = sum;
}
