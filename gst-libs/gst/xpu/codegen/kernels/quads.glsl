// Cooperative matrices whose order of elements is known, so that operands go from memory straight into them,
// and results straight out. Each four lanes, a quad, share two of a block's 16 rows: row_in_block(), and the
// one 8 below. Of the block's 32 columns, and of the 32 terms of a slice of the sum, a lane has the 8 at
// 8 * place_in_quad(). Any order of terms gives the same sum, and column_for() makes the columns fall so.

#if EMULATED
uint subgroup_index() { return gl_LocalInvocationID.x / 32u; }
uint lane_index() { return gl_LocalInvocationID.x % 32u; }
#else
uint subgroup_index() { return gl_SubgroupID; }
uint lane_index() { return gl_SubgroupInvocationID % 32u; }
#endif

uint row_in_block() { return lane_index() / 4u; }
uint place_in_quad() { return lane_index() % 4u; }
// The column whose terms this lane must give as b[i].
uint column_for(uint i) { return row_in_block() / 2u * 8u + i * 2u + row_in_block() % 2u; }

// A block is two of Sums. In the hardware's order, the bits of an element's index are, from the lowest: its
// neighbour, the lower row, and the right half. Some drivers exchange the last two.
#define ELEMENT(i, exchanged) ((exchanged) != 0 ? (i) & 1u | (i) >> 1 & 2u | (i) << 1 & 4u : (i))

#if EMULATED
#define Sums float[8]
#define NO_SUMS float[8](0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
shared uvec4 lent[THREADS][6];

// The whole workgroup must call it.
void multiply_add(uvec4 upper, uvec4 lower, uvec4 b[4], inout Sums block[2])
{
  uint first = subgroup_index() * 32u;
  barrier();
  lent[gl_LocalInvocationID.x] = uvec4[6](b[0], b[1], b[2], b[3], upper, lower);
  barrier();
  for (uint i = 0u; i < 16u; i++)
    for (uint k = 0u; k < 16u; k++)
      block[i / 8u][ELEMENT(i % 8u, EXCHANGED_SUMS)] +=
          dot(unpackHalf2x16(lent[first + row_in_block() * 4u + k / 4u][4u + i / 2u % 2u][k % 4u]),
              unpackHalf2x16(lent[first + (place_in_quad() * 2u + i % 2u) * 4u + k / 4u][i / 4u][k % 4u]));
}
#else
#define Sums coopmat<float, gl_ScopeSubgroup, 16, 16, gl_MatrixUseAccumulator>
#define NO_SUMS Sums(0.0)
#define FILL(fragment, words, exchanged)                                    \
  UNROLL for (uint e = 0u; e < 8u; e++)                                     \
    fragment[ELEMENT(e, exchanged)] = unpackFloat2x16(words[e / 2u])[e % 2u]

void multiply_add(uvec4 upper, uvec4 lower, uvec4 b[4], inout Sums block[2])
{
  UNROLL for (uint k = 0u; k < 4u; k += 2u) {
    coopmat<float16_t, gl_ScopeSubgroup, 16, 16, gl_MatrixUseA> rows;
    uvec4 words = uvec4(upper[k], lower[k], upper[k + 1u], lower[k + 1u]);
    FILL(rows, words, EXCHANGED_A);
    UNROLL for (uint j = 0u; j < 2u; j++) {
      coopmat<float16_t, gl_ScopeSubgroup, 16, 16, gl_MatrixUseB> columns;
      words = uvec4(b[2u * j][k], b[2u * j][k + 1u], b[2u * j + 1u][k], b[2u * j + 1u][k + 1u]);
      FILL(columns, words, EXCHANGED_B);
      block[j] = coopMatMulAdd(rows, columns, block[j]);
    }
  }
}
#endif

uint element_of_row(uint i, uint side) { return ELEMENT(i % 4u / 2u * 4u + side * 2u + i % 2u, EXCHANGED_SUMS); }

// This lane's 8 columns of its upper row, for a `side` of 0, or of its lower one.
vec8 row_of(Sums block[2], uint side)
{
  vec8 row;
  UNROLL for (uint i = 0u; i < 8u; i++)
    row[i / 4u][i % 4u] = block[i / 4u][element_of_row(i, side)];
  return row;
}

void scale_row(inout Sums block[2], uint side, float scale)
{
  UNROLL for (uint i = 0u; i < 8u; i++)
    block[i / 4u][element_of_row(i, side)] *= scale;
}
