// An implicit GEMM of bytes, by dot products of four, for GPUs with no matrix units. A workgroup of WM x WN x WK
// invocations makes BM x BN of the result; each sums TM rows, WM apart, of 8 columns, and takes every WK-th vector of
// a step. With PREFETCHES, the next step's operands are fetched into registers during this one.
//
// Generated: M, N, TM, WM, WN, WK, BM, BN, STEPS, PREFETCHES. store() finishes and writes 8 results. It follows
// sums.glsl and staging.glsl.

// OpSDot on packed bytes, which this GLSL compiler has no name for.
spirv_instruction(extensions = ["SPV_KHR_integer_dot_product"], capabilities = [6019, 6018], id = 4450)
int signed_dot(uint a, uint b, spirv_literal uint format);

int add_dots(int sum, uvec4 a, uvec4 b)
{
  UNROLL for (uint i = 0u; i < 4u; i++)
    sum = signed_dot(a[i], b[i], 0u) + sum;
  return sum;
}

Sum4 accumulators[TM][2];
int row_sums[TM];

uint own_vector() { return gl_LocalInvocationID.x % WN; }
uint own_place() { return gl_LocalInvocationID.x / WN % WM; }
uint part_of_sum() { return WK > 1u ? gl_LocalInvocationID.x / (WM * WN) : 0u; }

void multiply_staged()
{
  SLICE_LOOP for (uint turn = 0u; turn < STEP_VECTORS / WK; turn++) {
    uint vector = turn * WK + part_of_sum();
    uvec4 a[TM];
    UNROLL for (uint i = 0u; i < TM; i++) {
      a[i] = stage[(i * WM + own_place()) * PITCH + vector];
      if (HAS_SHIFTS != 0)
        row_sums[i] = add_dots(row_sums[i], a[i], uvec4(0x01010101u));
    }
    UNROLL for (uint j = 0u; j < 8u; j++) {
      uvec4 b = stage[(BM + j * WN + own_vector()) * PITCH + vector];
      UNROLL for (uint i = 0u; i < TM; i++)
        accumulators[i][j / 4u][j % 4u] = add_dots(accumulators[i][j / 4u][j % 4u], a[i], b);
    }
  }
}

// Through the stage, which the last step has finished with.
void join_parts()
{
  UNROLL for (uint i = 0u; i < TM * 2u; i++)
    stage[i * THREADS + gl_LocalInvocationID.x] = uvec4(accumulators[i / 2u][i % 2u]);
  barrier();
  if (part_of_sum() == 0u)
    for (uint part = 1u; part < WK; part++)
      UNROLL for (uint i = 0u; i < TM * 2u; i++)
        accumulators[i / 2u][i % 2u] += ivec4(stage[i * THREADS + part * WM * WN + gl_LocalInvocationID.x]);
}

void main()
{
  if (!find_tile())
    return;
  uint n8 = first_column / 8u + own_vector();
  if (PREFETCHES != 0)
    fetch(0u);
  UNROLL for (uint i = 0u; i < TM; i++) {
    accumulators[i] = part_of_sum() == 0u ? first_sums(g, n8) : Sums(Sum4(0), Sum4(0));
    row_sums[i] = 0;
  }
  [[dont_unroll]] for (uint step = 0u; step < STEPS; step++) {
    if (PREFETCHES == 0)
      fetch(step);
    stage_fetched();
    barrier();
    if (PREFETCHES != 0 && step + 1u < STEPS)
      fetch(step + 1u);
    multiply_staged();
    barrier();
  }
#if HAS_SHIFTS
  UNROLL for (uint i = 0u; i < TM; i++)
    accumulators[i] = shifted(accumulators[i], g, n8, row_sums[i]);
#endif
  if (WK > 1u)
    join_parts();
  UNROLL for (uint i = 0u; i < TM; i++) {
    uint m = first_row + i * WM + own_place();
    if (part_of_sum() == 0u && WITHIN(m, M, BM) && WITHIN(8u * n8, N, BN))
      store(g, m, n8, as_floats(accumulators[i]));
  }
}
