// An implicit GEMM on cooperative matrices, for any convolution. A workgroup makes BM x BN of the
// result. Each step stages BK of both operands in shared memory, and with PREFETCHES fetches the next step's
// into registers.
//
// Generated: M, N, K, TM, TN, WK, BM, BN, BK, FM, FN, FK, STEPS, COLUMN_TILES, PREFETCHES. load_a() gives 8 terms of a
// row. load_b() is generated or is in weights.glsl.

const uint A_VECTORS = BM * STEP_VECTORS, B_VECTORS = BN * STEP_VECTORS;
uvec4 next_a[DIV_UP(A_VECTORS, THREADS)], next_b[DIV_UP(B_VECTORS, THREADS)];
uint g, first_row, first_column;

uint result_row(uint fragment, uint row)
{
  uint m = first_row + fragment * FM + row;
  return WITHIN(m, M, BM) ? m : NO_ROW;
}

void fetch(uint step)
{
  UNROLL for (uint i = 0u; i < next_a.length(); i++) {
    uint item = i * THREADS + gl_LocalInvocationID.x;
    uint m = first_row + item / STEP_VECTORS, k8 = step * STEP_VECTORS + item % STEP_VECTORS;
    next_a[i] = uvec4(0u);
    if (WITHIN(item, A_VECTORS, THREADS) && WITHIN(m, M, BM) && WITHIN(k8, K / 8u, STEP_VECTORS))
      next_a[i] = load_a(g, m, k8);
  }
  UNROLL for (uint i = 0u; i < next_b.length(); i++) {
    uint item = i * THREADS + gl_LocalInvocationID.x;
    uint n = first_column + item / STEP_VECTORS, k8 = step * STEP_VECTORS + item % STEP_VECTORS;
    next_b[i] = uvec4(0u);
    if (WITHIN(item, B_VECTORS, THREADS) && WITHIN(n, N, BN) && WITHIN(k8, K / 8u, STEP_VECTORS))
      next_b[i] = load_b(g, n, k8);
  }
}

void stage_fetched()
{
  UNROLL for (uint i = 0u; i < next_a.length(); i++) {
    uint item = i * THREADS + gl_LocalInvocationID.x;
    if (WITHIN(item, A_VECTORS, THREADS))
      stage[item / STEP_VECTORS * PITCH + item % STEP_VECTORS] = next_a[i];
  }
  UNROLL for (uint i = 0u; i < next_b.length(); i++) {
    uint item = i * THREADS + gl_LocalInvocationID.x;
    if (WITHIN(item, B_VECTORS, THREADS))
      stage[(BM + item / STEP_VECTORS) * PITCH + item % STEP_VECTORS] = next_b[i];
  }
}

void multiply_staged()
{
  SLICE_LOOP for (uint turn = 0u; turn < BK / FK / WK; turn++) {
    uint vector = (turn * WK + part_of_sum()) * (FK / 8u);
    FragmentA a[TM];
    UNROLL for (uint i = 0u; i < TM; i++)
      coopMatLoad(a[i], stage, (first_row_fragment() + i) * FM * PITCH + vector, PITCH,
                  gl_CooperativeMatrixLayoutRowMajor);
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
  const uint ROW_TILES = DIV_UP(M, BM);
  uint tile = workgroup_index();
  if (tile >= WORKGROUPS)
    return;
  first_column = tile % COLUMN_TILES * BN;
  first_row = tile / COLUMN_TILES % ROW_TILES * BM;
  g = tile / (COLUMN_TILES * ROW_TILES);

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
