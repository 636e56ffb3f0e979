// Cooperative matrices whose layout, which is the element that each lane holds, is known. Operands then go from
// memory straight into them, and results straight out. A block is 16 rows by 32 columns, in two accumulators of
// 16 x 16, and the sum is taken in slices of 32 terms. These are the lanes that hold a block, or a slice of A:
//
//                      columns or terms:  0-7   8-15  16-23  24-31
//   row_in_block() = 0, rows 0 and 8        0      1      2      3
//   row_in_block() = 1, rows 1 and 9        4      5      6      7
//   ...
//   row_in_block() = 7, rows 7 and 15      28     29     30     31
//                       place_in_row():     0      1      2      3
//
// The hardware gives a lane pairs of neighbours, 8 apart, and not 8 in a row. That does not matter for terms, since any
// order gives the same sum. For columns, column_for() feeds B in the order that undoes it:
//
//   row_in_block():   0   1   2   3   4   5   6   7
//   b[0] is column    0   1   8   9  16  17  24  25
//   b[1]              2   3  10  11  18  19  26  27
//   b[2]              4   5  12  13  20  21  28  29
//   b[3]              6   7  14  15  22  23  30  31
//
// With BYTES, each word of A and B holds four bytes in place of two halves, and lies where that word would.
//
// multiply_add() and its transposed form follow this text, from matrix-native.glsl or matrix-emulated.glsl.
//
// Generated: EMULATED, EXCHANGED_ACCUMULATOR. It follows fill.glsl.

#if EMULATED
uint subgroup_index() { return gl_LocalInvocationID.x / 32u; }
uint lane_index() { return gl_LocalInvocationID.x % 32u; }
#else
uint subgroup_index() { return gl_SubgroupID; }
uint lane_index() { return gl_SubgroupInvocationID % 32u; }
#endif

uint row_in_block() { return lane_index() / 4u; }
uint place_in_row() { return lane_index() % 4u; }
// The column whose terms this lane must give as b[i].
uint column_for(uint i) { return row_in_block() / 2u * 8u + i * 2u + row_in_block() % 2u; }

#if EMULATED
#define Accumulator Sum[8]
#define ZERO_ACCUMULATOR Sum[8](0, 0, 0, 0, 0, 0, 0, 0)
#else
#define Accumulator coopmat<Sum, gl_ScopeSubgroup, 16, 16, gl_MatrixUseAccumulator>
#define ZERO_ACCUMULATOR Accumulator(0)
#endif

uint element_of_row(uint i, uint side) { return ELEMENT(i % 4u / 2u * 4u + side * 2u + i % 2u, EXCHANGED_ACCUMULATOR); }

// This lane's 8 columns of its upper row, for a `side` of 0, or of its lower one.
Sums row_of(Accumulator block[2], uint side)
{
  Sums row;
  UNROLL for (uint i = 0u; i < 8u; i++)
    row[i / 4u][i % 4u] = block[i / 4u][element_of_row(i, side)];
  return row;
}

void set_row(inout Accumulator block[2], uint side, Sums row)
{
  UNROLL for (uint i = 0u; i < 8u; i++)
    block[i / 4u][element_of_row(i, side)] = row[i / 4u][i % 4u];
}

void scale_row(inout Accumulator block[2], uint side, Sum scale)
{
  UNROLL for (uint i = 0u; i < 8u; i++)
    block[i / 4u][element_of_row(i, side)] *= scale;
}
