// For a GEMM that normalises its rows as it loads them, with a known matrix layout. find_totals() makes the
// reductions of this lane's rows. The four lanes of a row each take their own terms, as do the WK subgroups that split
// its sum, and then they combine their parts. Before a row is loaded, `totals` must be set to that row's.
//
// Generated: TOTALS, without which this text does nothing; TM, WK, BK, STEPS and SLICES. Each reduction has a COMBINE,
// an IDENTITY and a load_terms(), which may use the totals before it. normalise() makes 8 terms of the operand from
// what hold_terms() has loaded. It follows matrix-layout.glsl.

#ifdef TOTALS
float row_totals[TM][2][TOTALS];

uint operand_row(uint i, uint side);
uint own_slice(uint step, uint s);

uvec4 load_a(uint g, uint m, uint slice, uint place)
{
  return normalise(g, m, slice, place, hold_terms(g, m, slice, place));
}

#if WK > 1
shared float parts_of_totals[TOTALS][THREADS / 32u][TM * 2u][8];
#define GATHER_PARTS(stage, combine)                                                                       \
  UNROLL for (uint i = 0u; i < TM * 2u; i++)                                                               \
    if (place_in_row() == 0u)                                                                              \
      parts_of_totals[stage][subgroup_index()][i][row_in_block()] = own[i];                                \
  barrier();                                                                                               \
  UNROLL for (uint i = 0u; i < TM * 2u; i++) {                                                             \
    own[i] = parts_of_totals[stage][subgroup_index() / WK * WK][i][row_in_block()];                        \
    UNROLL for (uint part = 1u; part < WK; part++)                                                         \
      own[i] = combine(own[i], parts_of_totals[stage][subgroup_index() / WK * WK + part][i][row_in_block()]); \
  }
#else
#define GATHER_PARTS(stage, combine)
#endif

#define REDUCE_STEP(step, load_terms, combine)                                                             \
  UNROLL for (uint s = 0u; s < BK / 32u; s++)                                                              \
    UNROLL for (uint i = 0u; i < TM * 2u; i++) {                                                           \
      totals = row_totals[i / 2u][i % 2u];                                                                 \
      uint slice = own_slice(step, s);                                                                     \
      vec8 terms = load_terms(0u, operand_row(i / 2u, i % 2u), min(slice, SLICES - 1u), place_in_row());   \
      vec4 four = combine(terms[0], terms[1]);                                                             \
      vec2 two = combine(four.xy, four.zw);                                                                \
      float one = combine(two.x, two.y);                                                                   \
      own[i] = WITHIN(slice, SLICES, WK * BK / 32u) ? combine(own[i], one) : own[i];                       \
    }

#define REDUCE(stage, load_terms, combine, identity)                                                       \
  UNROLL for (uint i = 0u; i < TM * 2u; i++)                                                               \
    own[i] = identity;                                                                                     \
  REDUCE_STEP(0u, load_terms, combine)                                                                     \
  [[dont_unroll]] for (uint step = 1u; step < STEPS; step++)                                               \
    REDUCE_STEP(step, load_terms, combine)                                                                 \
  UNROLL for (uint i = 0u; i < TM * 4u; i++) {                                                             \
    float other = subgroupShuffleXor(own[i / 2u], 1u + i % 2u);                                            \
    own[i / 2u] = combine(own[i / 2u], other);                                                             \
  }                                                                                                        \
  GATHER_PARTS(stage, combine)                                                                             \
  UNROLL for (uint i = 0u; i < TM * 2u; i++)                                                               \
    row_totals[i / 2u][i % 2u][stage] = own[i];

void find_totals()
{
  float own[TM * 2u];
  REDUCE(0, load_terms0, COMBINE0, IDENTITY0)
#if TOTALS > 1
  REDUCE(1, load_terms1, COMBINE1, IDENTITY1)
#endif
}
#endif
