// What the cooperative-matrix kernels share. Each subgroup sums TM x TN fragments of FM x FN. The workgroup's
// subgroups lie WM along the rows, WN along the columns, and WK along the sum.
//
// Generated: M, N, TM, TN, WM, WK, BN, BK, FM, FN, FK, SUBGROUP, SHARED_VECTORS, HOLDS_EARLY, ROLLS_STEPS. hold() loads
// what the epilogue needs, as a struct Held; store() runs the epilogue and writes 8 results.

#if ROLLS_STEPS
#define STEP_LOOP [[dont_unroll]]
#else
#define STEP_LOOP
#endif

const uint STEP_VECTORS = BK / 8u;    // in a staged row
const uint PITCH = STEP_VECTORS + 1u; // the spare vector spreads a column over the banks
const uint NO_ROW = ~0u;

shared uvec4 stage[SHARED_VECTORS];
Accumulator accumulators[TM][TN];

uint part_of_sum() { return gl_SubgroupID % WK; }
uint first_row_fragment() { return gl_SubgroupID / WK % WM * TM; }
uint first_column_fragment() { return gl_SubgroupID / (WK * WM) * TN; }

// The row of the result for a row of one of the workgroup's fragments, or NO_ROW.
uint result_row(uint fragment, uint row);

void meet_partners()
{
  if (WK > 1u)
    barrier();
  else
    subgroupBarrier();
}

// The order of a fragment's elements is hidden, so the sums go out through shared memory, a row of fragments
// at a time. An item is one of its vectors of 8. The subgroups that split a sum share the items out.
const uint ROW_VECTORS = TN * FN / 8u, SUM_PITCH = 2u * ROW_VECTORS + 1u, ITEMS = FM * ROW_VECTORS;
const uint PASSES = DIV_UP(ITEMS, WK * SUBGROUP);
Held held[TM][PASSES];

uint item_of(uint pass) { return (pass * WK + part_of_sum()) * SUBGROUP + gl_SubgroupInvocationID; }
uint item_row(uint i, uint item) { return result_row(first_row_fragment() + i, item / ROW_VECTORS); }
uint item_vector(uint first_column, uint item)
{
  return (first_column + first_column_fragment() * FN) / 8u + item % ROW_VECTORS;
}

void hold_row(uint g, uint first_column, uint i)
{
  UNROLL for (uint pass = 0u; pass < PASSES; pass++)
    held[i][pass] = hold(g, min(item_row(i, item_of(pass)), M - 1u),
                         LIMITED(item_vector(first_column, item_of(pass)), DIV_UP(N, 8u), BN / 8u));
}

void begin_sums(uint g, uint first_column)
{
  UNROLL for (uint i = 0u; i < TM; i++) {
    if (HOLDS_EARLY != 0)
      hold_row(g, first_column, i);
    UNROLL for (uint j = 0u; j < TN; j++)
      accumulators[i][j] = EMPTY_SUM;
  }
}

void store_sums(uint g, uint first_column)
{
  uint first_partner = gl_SubgroupID - part_of_sum();
  UNROLL for (uint i = 0u; i < TM; i++) {
    UNROLL for (uint j = 0u; j < TN; j++)
      coopMatStore(accumulators[i][j], stage, gl_SubgroupID * FM * SUM_PITCH + j * (FN / 4u), SUM_PITCH,
                   gl_CooperativeMatrixLayoutRowMajor);
    if (HOLDS_EARLY == 0)
      hold_row(g, first_column, i);
    meet_partners();
    UNROLL for (uint pass = 0u; pass < PASSES; pass++) {
      uint item = item_of(pass), m = item_row(i, item), n8 = item_vector(first_column, item);
      if (WITHIN(item, ITEMS, WK * SUBGROUP) && m != NO_ROW && WITHIN(8u * n8, N, BN)) {
        vec8 total;
        UNROLL for (uint partner = 0u; partner < WK; partner++) {
          uint at = ((first_partner + partner) * FM + item / ROW_VECTORS) * SUM_PITCH + 2u * (item % ROW_VECTORS);
          vec8 part = vec8(uintBitsToFloat(stage[at]), uintBitsToFloat(stage[at + 1u]));
          total = partner == 0u ? part : total + part;
        }
        store(g, m, n8, total, held[i][pass]);
      }
    }
    if (i + 1u < TM)
      meet_partners();
  }
}
