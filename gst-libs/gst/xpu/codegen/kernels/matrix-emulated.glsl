// multiply_add() for matrix-layout.glsl in plain arithmetic, so that any device can test the kernels that use it.
// The lanes lend one another their operands through shared memory, and so the whole workgroup must call it.
//
// Generated: EXCHANGED_ACCUMULATOR, BYTES.

shared uvec4 lent[THREADS][6];

Sum word_product(uint a, uint b)
{
#ifdef BYTES
  const ivec4 TO_THE_TOP = ivec4(24, 16, 8, 0);
  ivec4 products = (ivec4(a) << TO_THE_TOP >> 24) * (ivec4(b) << TO_THE_TOP >> 24);
  return products.x + products.y + products.z + products.w;
#else
  return dot(unpackHalf2x16(a), unpackHalf2x16(b));
#endif
}

// Returns the place of the subgroup's first lane.
uint lend(uvec4 upper, uvec4 lower, uvec4 b[4])
{
  barrier();
  lent[gl_LocalInvocationID.x] = uvec4[6](b[0], b[1], b[2], b[3], upper, lower);
  barrier();
  return subgroup_index() * 32u;
}

void multiply_add(uvec4 upper, uvec4 lower, uvec4 b[4], inout Accumulator block[2])
{
  uint first = lend(upper, lower, b);
  for (uint i = 0u; i < 16u; i++)
    for (uint k = 0u; k < 16u; k++)
      block[i / 8u][ELEMENT(i % 8u, EXCHANGED_ACCUMULATOR)] +=
          word_product(lent[first + row_in_block() * 4u + k / 4u][4u + i / 2u % 2u][k % 4u],
                       lent[first + (place_in_row() * 2u + i % 2u) * 4u + k / 4u][i / 4u][k % 4u]);
}

void multiply_add_transposed(uvec4 upper, uvec4 lower, uvec4 weights[4], inout Accumulator block[2])
{
  uint first = lend(upper, lower, weights);
  for (uint i = 0u; i < 16u; i++)
    for (uint k = 0u; k < 16u; k++)
      block[i / 8u][ELEMENT(i % 8u, EXCHANGED_ACCUMULATOR)] += word_product(
          lent[first + row_in_block() * 4u + k / 4u][i / 8u * 2u + k / 2u % 2u][k % 2u * 2u + i / 2u % 2u],
          lent[first + (place_in_row() * 2u + i % 2u) * 4u + k / 4u][4u + i / 4u % 2u][k % 4u]);
}
