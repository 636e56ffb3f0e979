// What the cooperative-matrix kernels share. Each subgroup sums TM x TN fragments of FM x FN. The workgroup's
// subgroups lie WM along the rows, WN along the columns, and WK along the sum.
//
// Generated: M, N, TM, TN, WM, WN, WK, BN, FM, FN, SUBGROUP, HOLDS_EARLY, ROLLS_STEPS, COLUMN_TABLES. hold() loads what
// the epilogue needs, as a struct Held; store() runs the epilogue and writes 8 results. It follows sums.glsl and
// stage.glsl.

#if ROLLS_STEPS
#define STEP_LOOP [[dont_unroll]]
#else
#define STEP_LOOP
#endif

const uint NO_ROW = ~0u;

Accumulator accumulators[TM][TN];

uint part_of_sum() { return gl_SubgroupID % WK; }
uint first_row_fragment() { return gl_SubgroupID / WK % WM * TM; }
uint first_column_fragment() { return gl_SubgroupID / (WK * WM) * TN; }

// The row of the result for a row of one of the workgroup's fragments, or NO_ROW.
uint result_row(uint fragment, uint row);

#if HAS_SHIFTS
Accumulator row_sums[TM]; // Each column has the same.
void add_to_row_sums(uint i, FragmentA a) { row_sums[i] = coopMatMulAdd(a, FragmentB(1), row_sums[i]); }

void add_shifts(uint g, uint first_column, uint i, uint j)
{
  Accumulator shifts;
  uint n = first_column + (first_column_fragment() + j) * FN;
  coopMatLoad(shifts, COLUMN_TABLES, shifts_place(g, n / 8u), 0u, gl_CooperativeMatrixLayoutRowMajor);
  accumulators[i][j] = ADD_ELEMENTS(accumulators[i][j], MULTIPLY_ELEMENTS(shifts, row_sums[i]));
}
#else
#define add_to_row_sums(i, a)
#define add_shifts(g, first_column, i, j)
#endif

// The subgroups along the columns that store together. Where there are many, each has only part of a line of the cache.
const uint JOINED = WN >= 4u ? WN : 1u;
uint place_among_joined() { return gl_SubgroupID / (WK * WM) % JOINED; }

void meet_partners()
{
  if (WK * JOINED > 1u)
    barrier();
  else
    subgroupBarrier();
}

// The order of a fragment's elements is hidden, so the sums go out through shared memory, a row of fragments
// at a time. An item is one of its vectors of 8. The subgroups that split a sum, or are joined, share the items out.
const uint ROW_VECTORS = JOINED * TN * FN / 8u, SUM_PITCH = 2u * ROW_VECTORS + 1u, ITEMS = FM * ROW_VECTORS;
const uint PASSES = DIV_UP(ITEMS, JOINED * WK * SUBGROUP);
Held held[TM][PASSES];

// Neighbouring lanes take long rows two at a time, which spreads them over the banks of shared memory.
uint item_of(uint pass)
{
  uint turn = ((pass * JOINED + place_among_joined()) * WK + part_of_sum()) * SUBGROUP + gl_SubgroupInvocationID;
  return JOINED > 1u ? (turn / (2u * ROW_VECTORS) * 2u + turn % 2u) * ROW_VECTORS + turn / 2u % ROW_VECTORS : turn;
}

uint item_row(uint i, uint item) { return result_row(first_row_fragment() + i, item / ROW_VECTORS); }
uint item_vector(uint first_column, uint item)
{
  return (first_column + (JOINED > 1u ? 0u : first_column_fragment() * FN)) / 8u + item % ROW_VECTORS;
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
#if HAS_SHIFTS
    row_sums[i] = EMPTY_SUM;
#endif
  }
}

void store_sums(uint g, uint first_column)
{
  uint own = JOINED > 1u ? gl_SubgroupID % (WK * WM) : gl_SubgroupID, first_partner = own - part_of_sum();
  UNROLL for (uint i = 0u; i < TM; i++) {
    UNROLL for (uint j = 0u; j < TN; j++) {
      add_shifts(g, first_column, i, j);
      coopMatStore(accumulators[i][j], stage, own * FM * SUM_PITCH + (place_among_joined() * TN + j) * (FN / 4u),
                   SUM_PITCH, gl_CooperativeMatrixLayoutRowMajor);
    }
    if (HOLDS_EARLY == 0)
      hold_row(g, first_column, i);
    meet_partners();
    UNROLL for (uint pass = 0u; pass < PASSES; pass++) {
      uint item = item_of(pass), m = item_row(i, item), n8 = item_vector(first_column, item);
      if (WITHIN(item, ITEMS, JOINED * WK * SUBGROUP) && m != NO_ROW && WITHIN(8u * n8, N, BN)) {
        Sums total = first_sums(g, n8);
        UNROLL for (uint partner = 0u; partner < WK; partner++) {
          uint at = ((first_partner + partner) * FM + item / ROW_VECTORS) * SUM_PITCH + 2u * (item % ROW_VECTORS);
          Sums part = Sums(SUMS_FROM_BITS(stage[at]), SUMS_FROM_BITS(stage[at + 1u]));
          total = partner == 0u && HAS_ZERO_POINT == 0 ? part : add_sums(total, part);
        }
        store(g, m, n8, as_floats(total), held[i][pass]);
      }
    }
    if (i + 1u < TM)
      meet_partners();
  }
}
