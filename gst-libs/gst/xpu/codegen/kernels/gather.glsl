// An implicit GEMM on cooperative matrices, for any convolution. A workgroup makes BM x BN of the
// result. Each step stages BK of both operands in shared memory, and with PREFETCHES fetches the next step's
// into registers.
//
// Generated: M, TM, TN, WK, BM, BK, FM, FN, FK, STEPS, PREFETCHES. It follows staging.glsl.

uint result_row(uint fragment, uint row)
{
  uint m = first_row + fragment * FM + row;
  return WITHIN(m, M, BM) ? m : NO_ROW;
}

void multiply_staged()
{
  SLICE_LOOP for (uint turn = 0u; turn < BK / FK / WK; turn++) {
    uint vector = (turn * WK + part_of_sum()) * (FK / 8u);
    FragmentA a[TM];
    UNROLL for (uint i = 0u; i < TM; i++)
      coopMatLoad(a[i], stage, (first_row_fragment() + i) * FM * PITCH + vector, PITCH,
                  gl_CooperativeMatrixLayoutRowMajor);
    UNROLL for (uint i = 0u; i < TM; i++)
      add_to_row_sums(i, a[i]);
    UNROLL for (uint j = 0u; j < TN; j++) {
      FragmentB b;
      coopMatLoad(b, stage, (BM + (first_column_fragment() + j) * FN) * PITCH + vector, PITCH,
                  gl_CooperativeMatrixLayoutColumnMajor);
      UNROLL for (uint i = 0u; i < TM; i++)
        accumulators[i][j] = coopMatMulAdd(a[i], b, accumulators[i][j]);
    }
  }
}

void main()
{
  if (!find_tile())
    return;
  if (PREFETCHES != 0)
    fetch(0u);
  begin_sums(g, first_column);
  STEP_LOOP for (uint step = 0u; step < STEPS; step++) {
    if (PREFETCHES == 0)
      fetch(step);
    stage_fetched();
    barrier();
    if (PREFETCHES != 0 && step + 1u < STEPS)
      fetch(step + 1u);
    multiply_staged();
    barrier();
  }
  store_sums(g, first_column);
}
