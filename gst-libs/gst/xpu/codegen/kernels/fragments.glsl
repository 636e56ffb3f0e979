// What the cooperative-matrix kernels share. Each subgroup sums TM x TN fragments of FM x FN. The workgroup's
// subgroups lie WM along the rows, WN along the columns, and WK along the sum.
//
// Generated: N, TM, TN, WM, WK, BN, BK, FM, FN, FK, SUBGROUP, SHARED_VECTORS. store() finishes and writes 8 results.

#define FragmentA coopmat<float16_t, gl_ScopeSubgroup, FM, FK, gl_MatrixUseA>
#define FragmentB coopmat<float16_t, gl_ScopeSubgroup, FK, FN, gl_MatrixUseB>
#define Accumulator coopmat<float, gl_ScopeSubgroup, FM, FN, gl_MatrixUseAccumulator>

const uint STEP_VECTORS = BK / 8u;    // in a staged row
const uint PITCH = STEP_VECTORS + 1u; // the spare vector spreads a column over the banks
const uint NO_ROW = ~0u;

shared uvec4 stage[SHARED_VECTORS];
Accumulator accumulators[TM][TN];

uint part_of_sum() { return gl_SubgroupID % WK; }
uint first_row_fragment() { return gl_SubgroupID / WK % WM * TM; }
uint first_column_fragment() { return gl_SubgroupID / (WK * WM) * TN; }

void clear_sums()
{
  UNROLL for (uint i = 0u; i < TM; i++)
    UNROLL for (uint j = 0u; j < TN; j++)
      accumulators[i][j] = Accumulator(0.0);
}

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
// at a time. The subgroups that split a sum also share the work of adding it up.
void store_sums(uint g, uint first_column)
{
  const uint ROW_VECTORS = TN * FN / 8u, SUM_PITCH = 2u * ROW_VECTORS + 1u, ITEMS = FM * ROW_VECTORS;
  uint first_partner = gl_SubgroupID - part_of_sum();
  UNROLL for (uint i = 0u; i < TM; i++) {
    UNROLL for (uint j = 0u; j < TN; j++)
      coopMatStore(accumulators[i][j], stage, gl_SubgroupID * FM * SUM_PITCH + j * (FN / 4u), SUM_PITCH,
                   gl_CooperativeMatrixLayoutRowMajor);
    meet_partners();
    UNROLL for (uint pass = 0u; pass < DIV_UP(ITEMS, WK * SUBGROUP); pass++) {
      uint item = (pass * WK + part_of_sum()) * SUBGROUP + gl_SubgroupInvocationID;
      uint row = item / ROW_VECTORS, vector = item % ROW_VECTORS;
      uint m = result_row(first_row_fragment() + i, row);
      uint n8 = (first_column + first_column_fragment() * FN) / 8u + vector;
      if (WITHIN(item, ITEMS, WK * SUBGROUP) && m != NO_ROW && WITHIN(8u * n8, N, BN)) {
        vec8 total;
        UNROLL for (uint partner = 0u; partner < WK; partner++) {
          uint at = ((first_partner + partner) * FM + row) * SUM_PITCH + 2u * vector;
          vec8 part = vec8(uintBitsToFloat(stage[at]), uintBitsToFloat(stage[at + 1u]));
          total = partner == 0u ? part : total + part;
        }
        store(g, m, n8, total);
      }
    }
    if (i + 1u < TM)
      meet_partners();
  }
}
